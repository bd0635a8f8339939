"""Where a database is, and how a job file names its tables.

SQLAlchemy is imported late, so that a job with no database is spared it.
"""

from __future__ import annotations

import os
import re
from collections.abc import Mapping
from contextlib import closing
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, get_args
from urllib.parse import unquote, urlsplit

from donkey.core.errors import ConfigError
from donkey.core.fields import Url
from donkey.core.paths import display
from donkey.sql.dialects import DialectName
from donkey.types.number_grammar import UNSIGNED

if TYPE_CHECKING:
    import sqlalchemy as sa
    from sqlalchemy.orm import Session

# The drivers that Donkey's extras install.
DEFAULT_DRIVERS = {
    "sqlite": "sqlite+pysqlite",
    "postgres": "postgresql+psycopg",
    "postgresql": "postgresql+psycopg",
    "mysql": "mysql+pymysql",
    "mariadb": "mysql+pymysql",
}
NAME_PART = r'"(?:[^"]|"")+"|`[^`]+`|\[[^\]]+\]|[^."`\[][^.]*'
AT_SIGN_AFTER_THE_HOST = re.compile(r"[^:]*://[^:/]*:[^@]*@[^/?]*[/?][^=]*@")


@dataclass(frozen=True)
class Address:
    """Equal addresses share a transaction."""

    url: sa.URL = field(repr=False)
    engine: sa.Engine | None = field(default=None, repr=False)
    """The caller's Engine, if one was given."""
    lent: sa.Connection | Session | None = field(default=None, repr=False)
    """The caller's Connection or Session, if one was given."""

    @property
    def dialect_name(self) -> DialectName:
        backend = self.url.get_backend_name().replace("mariadb", "mysql")
        return next((name for name in get_args(DialectName) if name == backend), "ansi")

    @cached_property
    def file(self) -> Path | None:
        """A SQLite database's file, unless it is in memory."""
        return _sqlite_file(self.url) if self.dialect_name == "sqlite" else None

    @property
    def has_one_connection(self) -> bool:
        """Whether readers and writers must take turns on one connection, on one thread."""
        from sqlalchemy import NullPool, QueuePool

        if self.lent or not self.engine:
            return bool(self.lent)
        return self.dialect_name == "sqlite" or not isinstance(
            self.engine.pool, QueuePool | NullPool
        )

    def shares_pending_work(self) -> bool:
        """Whether the Engine has only one connection, on which a transaction is open."""
        from sqlalchemy import SingletonThreadPool, StaticPool

        if not self.engine or self.engine.driver != "pysqlite":
            return False
        pool = self.engine.pool
        driver: Any = None
        if isinstance(pool, StaticPool):  # Checking its connection out and in would roll it back.
            driver = pool.connection.dbapi_connection
        elif isinstance(pool, SingletonThreadPool):
            with closing(pool.connect()) as pooled:
                driver = pooled.dbapi_connection
        return bool(driver and driver.in_transaction)

    def __str__(self) -> str:
        """As messages name it, with no password."""
        url = self.url
        if self.dialect_name == "sqlite":
            return display(self.file) if self.file else ":memory:"
        port = f":{url.port}" if url.port else ""
        return f"{url.get_backend_name()}://{url.host or ''}{port}/{url.database or ''}"


@dataclass(frozen=True, kw_only=True)
class Db:
    """A database."""

    url: Url = field(repr=False)
    """The database's URL, such as `sqlite:///shop.db` or `postgresql://user@host/shop`."""
    user: str | None = None
    """The user name. It overrides the one in the URL."""
    password: str | None = field(default=None, repr=False)
    """The password. Unlike one in the URL, it needs no escaping."""
    schema: str | None = None
    """The schema of `table` and `tables`. A query or a statement must name its own."""

    def address(self, prefix: str) -> Address:
        """From Python, `url` may also be a URL object, an Engine, a Connection or a Session."""
        import sqlalchemy as sa

        given: object = self.url
        if not isinstance(given, str | sa.URL):
            return _callers_address(given, prefix)
        url = _parse_url(given, prefix) if isinstance(given, str) else given
        scheme = url.drivername.lower()
        url = url.set(DEFAULT_DRIVERS.get(scheme, scheme))
        for option, text in url.query.items():
            if option.endswith("timeout") and url.get_backend_name() in ("sqlite", "mysql"):
                _check_seconds(str(text), f"{prefix}.db.url: {option}")
        if url.get_backend_name() == "sqlite":
            return Address(_with_real_path(url, prefix))
        return Address(url.set(username=self.user or None, password=self.password or None))

    def split_table(self, stated: str, key: str) -> tuple[str | None, str]:
        """The schema that the name states, or else this `schema`; and the table's own name."""
        schema, name = split_table_name(stated, key)
        return schema or self.schema, name


def writes_to_sqlite(keys: Mapping[str, str]) -> bool:
    """Whether a job's output is a SQLite database, or a script for one."""
    return keys.get("output.dialect", keys.get("output.db.url", "")).lower().startswith("sqlite")


def _callers_address(given: object, prefix: str) -> Address:
    import sqlalchemy as sa

    if isinstance(given, sa.Engine):
        return Address(given.url, given)
    if isinstance(given, sa.Connection):
        return Address(given.engine.url, given.engine, given)

    from sqlalchemy.orm import Session, scoped_session

    session = given() if isinstance(given, scoped_session) else given
    if not isinstance(session, Session):
        raise ConfigError(
            f"{prefix}_db is of the type {type(given).__name__}",
            "Give a URL, or SQLAlchemy's Engine, Connection or Session.",
        )
    try:
        engine = session.get_bind().engine
    except sa.exc.UnboundExecutionError as error:
        raise ConfigError(f"{prefix}_db is a Session that is bound to no one database") from error
    return Address(engine.url, engine, session)


def _parse_url(text: str, prefix: str) -> sa.URL:
    import sqlalchemy as sa

    if AT_SIGN_AFTER_THE_HOST.match(text):
        # The rest of the password would be taken for the host, and shown in messages.
        raise ConfigError(
            f"{prefix}.db.url: it is unclear where the password ends",
            f"Put it in {prefix}.db.password, or write each other @ in the URL as %40.",
        )
    # So would the rest of a password with a bare @.
    login = re.match(r"([^:]*://[^:/]*:)([^@]*@[^/?]*)(?=@)", text)
    escaped = login[1] + login[2].replace("@", "%40") + text[login.end() :] if login else text
    try:
        url = sa.make_url(escaped)
    except (sa.exc.ArgumentError, ValueError):
        raise ConfigError(
            f"{prefix}.db.url is not a database URL",
            "Write it like sqlite:///shop.db or postgresql://user@host/shop",
        ) from None
    # libpq's URLs spell a socket's folder as %2Frun%2Fpostgresql.
    return url.set(host=unquote(url.host)) if url.host else url


def _check_seconds(text: str, option: str) -> None:
    if not re.fullmatch(UNSIGNED, text):
        raise ConfigError(f"{option} is not a number of seconds")


def _is_uri(url: sa.URL) -> bool:
    """Whether SQLite itself reads the name and the options."""
    switched_on = str(url.query.get("uri")).lower() in ("true", "yes", "on", "y", "t", "1")
    return switched_on and (url.database or "").startswith("file:")


def _sqlite_file(url: sa.URL) -> Path | None:
    name = url.database or ""
    if _is_uri(url):
        name = "" if url.query.get("mode") == "memory" else unquote(urlsplit(name).path)
    return None if name in ("", ":memory:") else Path(os.path.realpath(name))


def _with_real_path(url: sa.URL, prefix: str) -> sa.URL:
    """Two spellings of one file must share a transaction, or each would wait for the other."""
    file = _sqlite_file(url)
    # Only a named database in memory, which the caller holds open, outlives the job's connection.
    is_shared_memory = _is_uri(url) and url.query.get("cache") == "shared"
    if url.host or not (file or is_shared_memory):
        raise ConfigError(
            f"{prefix}.db.url names no file",
            "Write sqlite:///shop.db, or sqlite:////data/shop.db for an absolute path.",
        )
    if not _is_uri(url) and (options := {"mode", "immutable", "cache", "vfs"} & set(url.query)):
        raise ConfigError(
            f"{prefix}.db.url: SQLite would ignore the option {min(options)}",
            "Write the URL like sqlite:///file:shop.db?mode=ro&uri=true",
        )
    return url.set(database=file.as_uri() if _is_uri(url) else str(file)) if file else url


def split_table_name(stated: str, key: str) -> tuple[str | None, str]:
    """The schema, if one is given, and the table's own name."""
    found = re.fullmatch(rf"(?:({NAME_PART})\.)?({NAME_PART})", stated)
    if not found:
        raise ConfigError(f"{key} must be a name, or schema.name")
    return _unquote_part(found[1]) if found[1] else None, _unquote_part(found[2])


def _unquote_part(part: str) -> str:
    if part[0] == '"':
        return part[1:-1].replace('""', '"')
    return part[1:-1] if part[0] in "`[" else part.strip()


def join_table_name(schema: str | None, name: str) -> str:
    """What `split_table_name` takes apart.

    >>> join_table_name("shop", "v1.2")
    'shop."v1.2"'
    """
    parts = (part for part in (schema, name) if part is not None)
    return ".".join(
        part if re.fullmatch(r'[^."`\[\s]([^.]*[^.\s])?', part) else _quote_part(part)
        for part in parts
    )


def _quote_part(part: str) -> str:
    return '"' + part.replace('"', '""') + '"'
