"""Where a database is. URLs are SQLAlchemy's, read here since importing it would delay each job."""

import os
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import get_args
from urllib.parse import parse_qsl, unquote

from donkey.core.errors import ConfigError
from donkey.core.fields import Url
from donkey.core.paths import display
from donkey.sql.dialects import DialectName

URL = re.compile(
    r"(?P<scheme>[\w+]+)://(?:(?P<user>[^:/]*)(?::(?P<password>[^@]*(?:@[^@/?]*)*))?@)?"
    r"(?:\[(?P<ipv6>[^/?\]]+)\]|(?P<host>[^/:?]*))(?::(?P<port>\d*))?"
    r"(?:/(?P<database>[^?]*))?(?:\?(?P<options>.*))?"
)
SECONDS = re.compile(r"\d+(\.\d+)?")
# The schemes that have a module of their own. Any other is served through SQLAlchemy.
KINDS = {
    "sqlite": re.compile(r"sqlite(\+pysqlite)?"),
    "postgresql": re.compile(r"postgres(ql)?(\+psycopg2?)?"),
    "mysql": re.compile(r"(mysql|mariadb)(\+pymysql|\+mysqldb)?"),
}


@dataclass(frozen=True)
class Address:
    """Equal addresses share a transaction."""

    kind: str
    scheme: str = field(compare=False)
    user: str | None
    password: str | None = field(repr=False)
    host: str | None
    port: int | None
    database: str | None
    option_pairs: tuple[tuple[str, str], ...] = field(repr=False)

    @property
    def options(self) -> Mapping[str, str]:
        return dict(self.option_pairs)

    def seconds(self, option: str) -> float | None:
        """An option that is a span of time."""
        text = self.options.get(option)
        if text is not None and not SECONDS.fullmatch(text):
            raise ConfigError(f"{self}: the URL's {option} is not a number of seconds")
        return None if text is None else float(text)

    @property
    def dialect_name(self) -> DialectName:
        backend = self.kind.partition("+")[0].replace("mariadb", "mysql")
        return next((name for name in get_args(DialectName) if name == backend), "ansi")

    def __str__(self) -> str:
        """As messages name it, with no password."""
        if self.kind == "sqlite":
            return display(Path(self.database or ""))
        port = f":{self.port}" if self.port else ""
        return f"{self.scheme}://{self.host or ''}{port}/{self.database or ''}"


@dataclass(frozen=True, kw_only=True)
class Db:
    """A database."""

    url: Url = field(repr=False)
    """A SQLAlchemy URL. `sqlite:///`, `postgresql://` and `mysql://` need no driver's name."""
    user: str | None = None
    """The user, if the URL has none or another."""
    password: str | None = field(default=None, repr=False)
    """The password, as it is typed: unlike the URL's, it needs no escaping."""

    def address(self, prefix: str) -> Address:
        if not (parts := URL.fullmatch(self.url)):
            raise ConfigError(
                f"{prefix}.db.url is not a database URL",
                "Write it like sqlite:///shop.db or postgresql://user@host/shop",
            )
        scheme, database = parts["scheme"].lower(), parts["database"]
        kind = next((kind for kind, known in KINDS.items() if known.fullmatch(scheme)), scheme)
        after_host = (database or "") + (parts["options"] or "").partition("=")[0]
        if parts["password"] and "@" in after_host:
            # The rest of the password would be taken for the host, and shown in messages.
            raise ConfigError(
                f"{prefix}.db.url: it is unclear where the password ends",
                f"Put it in {prefix}.db.password, or write each other @ in the URL as %40.",
            )
        if kind == "sqlite":
            if parts["host"] or not database or database == ":memory:":
                raise ConfigError(
                    f"{prefix}.db.url names no file",
                    "Write sqlite:///shop.db, or sqlite:////data/shop.db for an absolute path.",
                )
            database = os.path.realpath(database.removeprefix("file:"))
        elif database:
            database = unquote(database)
        return Address(
            kind,
            scheme,
            self.user or unquote(parts["user"] or "") or None,
            self.password or unquote(parts["password"] or "") or None,
            parts["ipv6"] or unquote(parts["host"] or "") or None,
            int(parts["port"]) if parts["port"] else None,
            database or None,
            tuple(sorted(parse_qsl(parts["options"] or ""))),
        )
