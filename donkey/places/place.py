"""A source or a target, as a command or a call names it."""

import os
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Literal
from urllib.parse import quote

from donkey.config.filling import Config, find_storage
from donkey.config.keys import Keys, literal
from donkey.core.errors import ConfigError
from donkey.core.paths import RemotePath, is_remote, parse_location, with_storage
from donkey.core.secrets import MASK, hide_secrets
from donkey.files.names import (
    DATABASE_FILES,
    FORMATS,
    compression,
    extension,
    inner_extension,
    is_zip,
    refuse_remote_database,
)
from donkey.places.listing import browse_files
from donkey.sql.address import Db

DATABASE_URL = re.compile(r"[\w+]+://|(?:sqlite|postgres|mysql|mariadb)[\w+]*:", re.IGNORECASE)
DATABASE_NAME = re.compile(r"sqlite3?|postgres(ql)?|mysql|mariadb", re.IGNORECASE)


@dataclass(frozen=True)
class Place:
    kind: Literal["file", "folder", "script", "database", "rows"]
    value: Any = field(repr=False)
    """A path or a URL as text, or else the caller's own object."""
    storage: Mapping[str, str] = field(default_factory=dict, repr=False)

    @property
    def path(self) -> Path | RemotePath:
        return with_storage(parse_location(os.path.expanduser(self.value)), self.storage)

    @property
    def format(self) -> str:
        """A file's extension."""
        return inner_extension(self.path) if self.kind in ("file", "script") else ""

    @property
    def dialect(self) -> str | None:
        if self.kind != "database":
            return None
        return Db(url=self.value).address("input").dialect_name

    def keys(self, prefix: str) -> dict[str, str]:
        if not isinstance(self.value, str):
            return {}
        if self.kind == "database":
            return {f"{prefix}.db.url": self.value}
        if is_api(self.value):
            return {f"{prefix}.url": self.value}
        return {
            f"{prefix}.{'dirname' if self.kind == 'folder' else 'filename'}": literal(self.value)
        }

    def slots(self, prefix: str) -> dict[str, Any]:
        """What no key can hold goes into a slot of the Wirer."""
        if isinstance(self.value, str):
            return {}
        return {"slurper" if self.kind == "rows" else f"{prefix}_db": self.value}


def is_api(place: str) -> bool:
    """Whether it is on the web, and no file of another format. Even `.json` may be one page."""
    if not re.match("https?://", place, re.IGNORECASE):
        return False
    path = api_path(place)
    is_packed = compression(path) or is_zip(path)
    return not is_packed and FORMATS.get(extension(path), "json") == "json"


def api_path(url: str) -> Path:
    """Its table is named as a file of this path would be."""
    path = hide_secrets(url).replace(f"/{MASK}", "").partition("://")[2].partition("/")[2]
    return Path(path or "data")


def parse_place(given: Any) -> Place:
    """
    >>> [parse_place(p).kind for p in ("a.csv", "new/", "a.sql.gz", "shop.db", "mysql://h/shop")]
    ['file', 'folder', 'script', 'database', 'database']
    """
    if not isinstance(given, str | os.PathLike):
        is_sqlalchemy = any(k.__module__.startswith("sqlalchemy.") for k in type(given).__mro__)
        is_database = is_sqlalchemy and not isinstance(given, Iterator)
        return Place("database" if is_database else "rows", given)
    text = os.fspath(given)
    if DATABASE_URL.match(text) and not is_remote(text):
        return Place("database", text)
    if is_api(text):
        return Place("file", text)
    if not text:
        raise ConfigError("a source or a target can't be empty", "Give a path or a URL.")
    if text.endswith(("/", os.sep)) or os.path.isdir(os.path.expanduser(text)):
        return Place("folder", text)
    if DATABASE_NAME.fullmatch(text):
        raise ConfigError(
            f"{text} would be a CSV file of that name",
            "Give a URL, such as sqlite:///shop.db or postgresql://user@host/shop",
        )
    refuse_remote_database(location := parse_location(text))
    if extension(location) in DATABASE_FILES:
        path = re.sub(r"[%?]", lambda mark: quote(mark[0]), os.path.expanduser(text))
        return Place("database", f"sqlite:///{literal(path)}")
    return Place("script" if inner_extension(location) == "sql" else "file", text)


def resolve_remote_place(place: Place, keys: Keys, prefix: str) -> Place:
    """With its `storage.` keys, which it takes to see whether a remote name is a folder's."""
    if place.kind not in ("file", "script") or isinstance(place.path, Path):
        return place
    place = replace(place, storage=find_storage(Config(keys), prefix))
    path = place.path
    assert isinstance(path, RemotePath)
    if path.is_http or is_zip(path) or place.format in (*FORMATS, "sql") or "*" in path.path:
        return place
    with browse_files() as files:
        found = files.stores.store_of(path).look_before_writing(path)
    return replace(place, kind="folder") if not path.path or (found and found.is_folder) else place
