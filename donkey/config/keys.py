"""A job's keys: each value, and where it was stated."""

import csv
import io
import os
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

from donkey.config.properties import BACKSLASH_HINT
from donkey.core.commit import Claim
from donkey.core.errors import ConfigError
from donkey.core.secrets import secrets_in

NOT_SHOWN = "unknown key, which is not shown in case it is a password"
VARIABLE = re.compile(r"\$\$\{|\$\{(?P<name>[A-Za-z_]\w*)(?::-(?P<default>[^}]*))?\}|\$\{.*?\}")


@dataclass(frozen=True)
class Setting:
    stated: str
    folder: Path
    """Where a relative path starts."""
    place: str = ""
    """The file and line, for messages."""
    final: bool = False
    """Whether the value is taken as it stands, with no `${NAME}` expanded."""
    exact: bool = False
    """Whether even its trailing spaces stay, as those of a file's name must."""
    may_be_secret: bool = False
    """Whether its line may be no key at all, but a password that has slipped off its own."""
    control_escape: str = ""
    """The first `\\t` or `\\n` in the value as it was typed, which may be a path's backslash."""

    def refuse_control_escape(self) -> None:
        if escape := self.control_escape:
            raise ConfigError(f"the backslash in {escape} would be lost", BACKSLASH_HINT)

    def text_with_spaces(self) -> str:
        return self._expand_variables(self.stated)

    def text(self) -> str:
        """The value as most keys take it: expanded, and without its trailing spaces."""
        return self.stated if self.exact else self._expand_variables(self.stated.rstrip())

    def _expand_variables(self, text: str) -> str:
        return text if self.final else VARIABLE.sub(_read_variable, text)


@dataclass(frozen=True, eq=False)
class Keys(Mapping[str, str]):
    """Frozen. A link of Dna hands on a changed copy: `keys.changed({"input.filename": path})`."""

    settings: Mapping[str, Setting] = field(default_factory=dict)
    name: str = "donkey"
    """The job's name: that of its first file."""
    folders: tuple[Path, ...] = ()
    """Where its `module:name`s are looked for, before the working directory."""
    faults: tuple[str, ...] = ()
    """What is wrong with its files' syntax. They are reported with all other faults."""
    refused: tuple[str, ...] = ()
    """The keys that those faults are about: they are left out, but are not missing."""
    claim: Claim | None = None
    """Set by the watcher."""
    objects: Mapping[str, object] = field(default_factory=dict)
    """What a part gets in place of a key's text, such as the Engine that has this URL."""
    optional: frozenset[str] = frozenset()
    """The keys that several Jobs share, of which this one need not read all."""

    def __getitem__(self, key: str) -> str:
        return self.settings[key].text()

    def __contains__(self, key: object) -> bool:
        return key in self.settings

    def __iter__(self) -> Iterator[str]:
        return iter(self.settings)

    def __len__(self) -> int:
        return len(self.settings)

    def __repr__(self) -> str:
        return f"Keys({list(self)})"

    def under(self, prefix: str) -> list[str]:
        """The keys that start with `prefix.`, less that start, in the order stated."""
        start = f"{prefix}." if prefix else ""
        return [key.removeprefix(start) for key in self if key.startswith(start)]

    def overridden_by(self, later: "Keys") -> "Keys":
        return Keys(
            {**self.settings, **later.settings},
            self.name if self.settings else later.name,
            tuple(dict.fromkeys(self.folders + later.folders)),
            self.faults + later.faults,
            self.refused + later.refused,
        )

    def changed(self, values: Mapping[str, object]) -> "Keys":
        """A copy with these values, taken as they stand. None removes a key."""
        kept = {key: s for key, s in self.settings.items() if values.get(key, s) is not None}
        new = {
            key: Setting(format_setting(value), Path.cwd(), final=True, exact=True)
            for key, value in values.items()
            if value is not None
        }
        objects = {key: value for key, value in self.objects.items() if key not in values}
        return replace(self, settings=kept | new, objects=objects)

    def with_database(self, prefix: str, database: object) -> "Keys":
        """A copy in which a URL, an Engine, a Connection or a Session stands for `prefix.*`."""
        key = f"{prefix}.url"
        others = dict.fromkeys(f"{prefix}.{rest}" for rest in self.under(prefix))
        others.pop(f"{prefix}.schema", None)
        keys = self.changed({**others, key: _url_of(database, prefix)})
        objects = {} if isinstance(database, str) else {key: database}
        return replace(keys, objects={**keys.objects, **objects})

    def secrets(self) -> set[str]:
        found: set[str] = set()
        for key, setting in self.settings.items():
            try:
                found |= secrets_in(key, setting.text())
            except ConfigError:
                continue
        return found


def format_setting(value: object) -> str:
    """A Python value as a job file would spell it."""
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, list | tuple):
        line = io.StringIO()
        csv.writer(line).writerow(value)
        return line.getvalue().removesuffix("\r\n")
    return str(value)


def literal(text: str) -> str:
    """A value that stands for this very text."""
    return text.replace("${", "$${")


def _url_of(database: object, prefix: str) -> str:
    if isinstance(database, str):
        return database
    from sqlalchemy import URL, Connection, Engine

    if not isinstance(database, URL | Engine | Connection):
        from sqlalchemy.orm import Session, scoped_session

        if not isinstance(database, Session | scoped_session):
            raise ConfigError(
                f"{prefix.replace('.', '_')} can't be of type {type(database).__name__}",
                "Give a URL, or SQLAlchemy's Engine, Connection or Session.",
            )
        database = database.get_bind()
    url = database if isinstance(database, URL) else database.engine.url
    return url.render_as_string(hide_password=False)


def _read_variable(match: re.Match[str]) -> str:
    name, default = match["name"], match["default"]
    if match[0] == "$${":
        return "${"
    if name is None:
        raise ConfigError(
            "its ${…} is neither ${NAME} nor ${NAME:-default}",
            "NAME is an environment variable. Write $${ for a literal ${.",
        )
    if default is not None:
        return os.environ.get(name) or default
    if name not in os.environ:
        raise ConfigError(
            f"the environment variable {name} is not set",
            f"Set it, or give a default: ${{{name}:-default}}",
        )
    return os.environ[name]
