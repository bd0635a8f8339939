"""Where tables are kept: a file, a folder, a workbook or a database, and which tables one holds."""

from __future__ import annotations

import glob
import os
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import ExitStack
from dataclasses import dataclass, field
from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal
from urllib.parse import unquote

from donkey.config.keys import literal
from donkey.core.errors import ConfigError
from donkey.core.paths import display
from donkey.files.names import (
    DATABASE_FILES,
    FORMATS,
    REJECTS_ENDING,
    extension,
    glob_root,
    split_name,
)
from donkey.files.reading import open_input
from donkey.sql.address import Db
from donkey.sql.names import join_name

if TYPE_CHECKING:
    from donkey.sql.connection import Connection

Note = Callable[[str], None]

DATABASE_URL = re.compile(
    r"(?!(?:https?|s3|gs|az|sftp)://)[\w+]+://|(?:sqlite|postgres|mysql|mariadb)[\w+]*:",
    re.IGNORECASE,
)
DATABASE_NAME = re.compile(r"sqlite3?|postgres(ql)?|mysql|mariadb", re.IGNORECASE)
# What some file system or the `filename` key would refuse, or take for something else.
UNSAFE_IN_A_FILE_NAME = re.compile(
    r'[\x00-\x1f/\\<>:"|?*@]|%(?=[0-9a-f]{2})|^[.~ ]|[. ]$|\.(?=rejects$)'
    r"|^(?=(?:con|prn|aux|nul|com\d|lpt\d)$).",
    re.IGNORECASE,
)
UNSAFE_IN_A_SHEET_NAME = re.compile(r"[\[\]:*?/\\\x00-\x1f]|^'|'$")
LONGEST_SHEET_NAME = 31


@dataclass(frozen=True)
class Place:
    """A source or a target, as a command or a call names it."""

    kind: Literal["file", "folder", "script", "database", "rows"]
    value: Any = field(repr=False)
    """A path or a URL as text, or else the caller's own object."""

    @property
    def path(self) -> Path:
        return Path(self.value).expanduser()

    @property
    def format(self) -> str:
        """A file's extension."""
        return extension(self.path) if self.kind in ("file", "script") else ""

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
        return {
            f"{prefix}.{'dirname' if self.kind == 'folder' else 'filename'}": literal(self.value)
        }

    def slots(self, prefix: str) -> dict[str, Any]:
        """What no key can hold goes into a slot of the Wirer."""
        if isinstance(self.value, str):
            return {}
        return {"slurper" if self.kind == "rows" else f"{prefix}_db": self.value}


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
    if DATABASE_URL.match(text):
        return Place("database", text)
    if not text:
        raise ConfigError("a place can't be empty", "Give a path or a URL.")
    if text.endswith(("/", os.sep)) or os.path.isdir(os.path.expanduser(text)):
        return Place("folder", text)
    if DATABASE_NAME.fullmatch(text):
        raise ConfigError(
            f"{text} would be a CSV file of that name",
            "Give a URL, such as sqlite:///shop.db or postgresql://user@host/shop",
        )
    if (suffix := extension(Path(text))) in DATABASE_FILES:
        path = re.sub(r"[%?]", lambda mark: _escape(mark[0]), os.path.expanduser(text))
        return Place("database", f"sqlite:///{literal(path)}")
    return Place("script" if suffix == "sql" else "file", text)


@dataclass(frozen=True)
class SourceTable:
    name: str
    options: Mapping[str, object]
    """The keys that make a Slurper read it, without their prefix."""
    kind: str = ""
    """What it is, if no pattern is to pick it: a view, a partition or a hidden sheet."""
    heirs: tuple[str, ...] = ()
    """The tables that inherit from it, whose rows a query of it returns too."""


def list_database(connection: Connection, schema: str | None) -> list[SourceTable]:
    with connection.translate_errors():
        kinds, heirs = connection.catalog.table_kinds(schema), connection.catalog.heirs(schema)
    return [
        SourceTable(name, {"table": join_name(None, name)}, kind, tuple(heirs.get(name, ())))
        for name, kind in sorted(kinds.items())
    ]


def list_folder(folder: Path, ext: str | None, note: Note) -> list[SourceTable]:
    """A table for each file that has this extension or, by default, that of any format."""
    if not folder.is_dir():
        raise ConfigError(f"there is no folder {display(folder)}")
    wanted = {extension(Path(f"_.{ext}"))} if ext else FORMATS.keys() - {"properties"}
    files: dict[str, Path] = {}
    others = []
    for path in sorted(folder.iterdir()):
        if path.name.startswith((".", "~$")) or path.name.endswith(REJECTS_ENDING):
            continue
        if extension(path) not in wanted or not path.is_file():
            others.append(path.name)
        elif (first := files.setdefault(name := table_name(path), path)) != path:
            raise ConfigError(
                f"both {display(first)} and {path.name} would be the table {name}",
                "To read only one kind of file, set input.ext.",
            )
    if others:
        note(f"not read in {display(folder)}: {', '.join(others)}")
    return [SourceTable(name, {"filename": path}) for name, path in files.items()]


def list_file(path: Path) -> list[SourceTable]:
    """One table, or one for each sheet of a workbook that has several."""
    whole = [SourceTable(table_name(path), {})]
    if FORMATS.get(extension(path)) != "xlsx" or not path.is_file():
        return whole
    from donkey.formats.xlsx.workbook import Workbook, workbook_errors

    with (
        open_input(path, seekable=True) as stream,
        workbook_errors(display(path), "input"),
        ExitStack() as cleanup,
    ):
        sheets = Workbook(stream, display(path), None, 1, cleanup).filled_sheets()
    if sum(sheets.values()) < 2:
        return whole
    return [
        SourceTable(name, {"sheet": name}, "" if is_visible else "hidden sheet")
        for name, is_visible in sheets.items()
    ]


def table_name(path: Path) -> str:
    """
    >>> [table_name(Path(p)) for p in ("a%2Fb.csv.gz", "orders-*.json", "logs/*.csv", "-")]
    ['a/b', 'orders', 'logs', 'data']
    """
    stem = unquote(split_name(path)[0])
    if glob.has_magic(str(path)) and not path.exists():
        stem = re.sub(r"\[.*?\]|[*?]", "", stem).strip("-_. ") or glob_root(path).absolute().name
    return "data" if stem in ("", "-") else stem


def file_stems(tables: Iterable[str]) -> dict[str, str]:
    """Each table's file name, which `table_name` turns back. No two differ only in letter case.

    >>> list(file_stems(["../x", "user", "User"]).values())
    ['%2E.%2Fx', 'user', '%55ser']
    """
    stems, taken = {}, set()
    for table in tables:
        pieces = list(table)
        for unsafe in UNSAFE_IN_A_FILE_NAME.finditer(table):
            pieces[unsafe.start()] = _escape(unsafe[0])
        for at, character in enumerate(table):
            if "".join(pieces).casefold() in taken:
                pieces[at] = _escape(character)
        stems[table] = "".join(pieces)
        taken.add(stems[table].casefold())
    return stems


def sheet_names(tables: Iterable[str]) -> dict[str, str]:
    """Each table's sheet: its own name, as far as a workbook allows.

    >>> list(sheet_names(["a/b", "user", "User"]).values())
    ['a_b', 'user', 'User 2']
    """
    sheets, taken = {}, set()
    for table in tables:
        numbers = (f" {number}" if number > 1 else "" for number in count(1))
        names = (table[: LONGEST_SHEET_NAME - len(number)] + number for number in numbers)
        safe = (UNSAFE_IN_A_SHEET_NAME.sub("_", name) for name in names)
        sheets[table] = next(name for name in safe if name.casefold() not in taken)
        taken.add(sheets[table].casefold())
    return sheets


def _escape(character: str) -> str:
    return "".join(f"%{byte:02X}" for byte in character.encode())
