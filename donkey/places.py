"""Where tables are kept: a file, a folder, a workbook or a database, and which tables one holds."""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field, replace
from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, TypeVar
from urllib.parse import unquote

from donkey.config.filling import Config, find_storage
from donkey.config.keys import Keys, literal
from donkey.core.errors import ConfigError, DataError
from donkey.core.paths import (
    AnyPath,
    RemotePath,
    ZipMember,
    display,
    is_remote,
    parse_location,
    with_storage,
)
from donkey.core.secrets import MASK, hide_secrets
from donkey.files.archives import data_files, note_others
from donkey.files.names import (
    DATA_EXTENSIONS,
    DATABASE_FILES,
    FORMATS,
    REJECTS_ENDING,
    compression,
    extension,
    glob_root,
    inner_extension,
    is_glob,
    is_zip,
    refuse_remote_database,
    split_name,
)
from donkey.files.reading import InputFile, open_input
from donkey.files.services import InputFiles
from donkey.sql.address import Db, join_table_name

if TYPE_CHECKING:
    from donkey.sql.connection import Connection

Note = Callable[[str], None]
F = TypeVar("F", bound=AnyPath)

DATABASE_URL = re.compile(
    r"[\w+]+://|(?:sqlite|postgres|mysql|mariadb)[\w+]*:",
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
        path = re.sub(r"[%?]", lambda mark: _escape(mark[0]), os.path.expanduser(text))
        return Place("database", f"sqlite:///{literal(path)}")
    return Place("script" if inner_extension(location) == "sql" else "file", text)


def reach_place(place: Place, keys: Keys, prefix: str) -> Place:
    """With its `storage.` keys, which it takes to see whether a remote name is a folder's."""
    if place.kind not in ("file", "script") or isinstance(place.path, Path):
        return place
    place = replace(place, storage=find_storage(Config(keys), prefix))
    path = place.path
    assert isinstance(path, RemotePath)
    if path.is_http or is_zip(path) or place.format in (*FORMATS, "sql") or "*" in path.path:
        return place
    with _browsing() as files:
        found = files.stores.store_of(path).look_before_writing(path)
    return replace(place, kind="folder") if not path.path or (found and found.is_folder) else place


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
        SourceTable(name, {"table": join_table_name(None, name)}, kind, tuple(heirs.get(name, ())))
        for name, kind in sorted(kinds.items())
    ]


def list_folder(folder: Path | RemotePath, ext: str | None, note: Note) -> list[SourceTable]:
    """A table for each file that has this extension or, by default, that of any format."""
    wanted = {inner_extension(Path(f"_.{ext}"))} if ext else DATA_EXTENSIONS
    files, others = [], []
    for path, is_file in _list_entries(folder):
        if path.name.startswith((".", "~$")) or path.name.endswith(REJECTS_ENDING):
            continue
        if is_file and inner_extension(path) in wanted:
            files.append(path)
        else:
            others.append(path.name)
    if others:
        note(f"not read in {display(folder)}: {', '.join(others)}")
    named = _name_tables(files, "To read only one kind of file, set input.ext.")
    return [
        SourceTable(name, {"filename": path, **_as_one_of_many(path)})
        for name, path in named.items()
    ]


def _as_one_of_many(file: AnyPath) -> dict[str, object]:
    """In JSON Lines, a table with no rows is an empty file."""
    return {"allow_empty": True} if FORMATS.get(inner_extension(file)) == "jsonl" else {}


def _list_entries(folder: Path | RemotePath) -> Sequence[tuple[Path | RemotePath, bool]]:
    """Each with whether it is a file."""
    if isinstance(folder, RemotePath):
        with _browsing() as files:
            store = files.stores.store_of(folder)
            if (found := store.list_folder(folder)) or store.stat(folder):
                return [(file, not file.is_folder) for file in found]
    elif folder.is_dir():
        return [(path, path.is_file()) for path in sorted(folder.iterdir())]
    raise ConfigError(f"there is no folder {display(folder)}")


def _name_tables(files: Iterable[F], hint: str) -> dict[str, F]:
    named: dict[str, F] = {}
    for file in files:
        if (first := named.setdefault(name := table_name(file), file)) is not file:
            raise ConfigError(
                f"both {display(first)} and {display(file)} would be the table {name}", hint
            )
    return named


@contextmanager
def _browsing() -> Iterator[InputFiles]:
    """For a look at files before any Job exists."""
    files = InputFiles()
    with files.stores.commit.cleanup:
        yield files


def list_file(path: Path | RemotePath, member: str | None, note: Note) -> list[SourceTable]:
    """One table; or one for each data file of a zip, or for each sheet of a workbook."""
    whole = [SourceTable(table_name(path), {})]
    if not is_zip(path) and FORMATS.get(extension(path)) != "xlsx":
        return whole
    with _browsing() as files:
        try:
            file, *_ = files.match_whole(path, "input")
        except DataError:  # The Slurper says that it is missing.
            return whole
        if display(file) != display(path):  # A glob is one table.
            return whole
        if not is_zip(file):
            return _list_sheets(file)
        members = files.list_members(file)
        if member is None and len(tables := data_files(members)) > 1:
            note_others(members, tables, note)
            named = _name_tables(tables, "To read one, or both as one table, set input.member.")
            return [
                SourceTable(name, {"member": each.path, **_as_one_of_many(each)})
                for name, each in named.items()
            ]
        first, *others = files.match(path, "input", member)
        return whole if others else _list_sheets(first)


def _list_sheets(path: InputFile) -> list[SourceTable]:
    whole = [SourceTable(table_name(path), {})]
    if FORMATS.get(extension(path)) != "xlsx" or (isinstance(path, Path) and not path.is_file()):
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


def table_name(path: AnyPath) -> str:
    """
    >>> [table_name(Path(p)) for p in ("a%2Fb.csv.gz", "orders-*.json", "-")]
    ['a/b', 'orders', 'data']
    """
    stem = unquote(split_name(path)[0])
    if not isinstance(path, ZipMember) and is_glob(path):
        root = glob_root(path)
        folder = root.absolute().name if isinstance(root, Path) else root.name or root.host
        stem = re.sub(r"\[.*?\]|[*?]", "", stem).strip("-_. ") or folder
    return "data" if stem in ("", "-") else stem


def file_stems(tables: Iterable[str]) -> dict[str, str]:
    """Each table's file name, which `table_name` turns back. No two differ only in letter case.

    >>> list(file_stems(["../x", "user", "User"]).values())
    ['%2E.%2Fx', 'user', '%55ser']
    """
    taken: set[str] = set()
    return {table: pick_file_stem(table, taken) for table in tables}


def pick_file_stem(text: str, taken: set[str]) -> str:
    """`taken` holds the stems so far, casefolded. This one joins them."""
    pieces = list(text)
    for unsafe in UNSAFE_IN_A_FILE_NAME.finditer(text):
        pieces[unsafe.start()] = _escape(unsafe[0])
    for at, character in enumerate(text):
        if "".join(pieces).casefold() in taken:
            pieces[at] = _escape(character)
    taken.add("".join(pieces).casefold())
    return "".join(pieces)


def sheet_names(tables: Iterable[str]) -> dict[str, str]:
    """Each table's sheet: its own name, as far as a workbook allows.

    >>> list(sheet_names(["a/b", "user", "User"]).values())
    ['a_b', 'user', 'User 2']
    """
    taken: set[str] = set()
    return {table: pick_sheet_name(table, taken) for table in tables}


def pick_sheet_name(text: str, taken: set[str]) -> str:
    """`taken` holds the names so far, casefolded. This one joins them."""
    numbers = (f" {number}" if number > 1 else "" for number in count(1))
    names = (text[: LONGEST_SHEET_NAME - len(number)] + number for number in numbers)
    safe = (UNSAFE_IN_A_SHEET_NAME.sub("_", name) for name in names)
    picked = next(name for name in safe if name.casefold() not in taken)
    taken.add(picked.casefold())
    return picked


def _escape(character: str) -> str:
    return "".join(f"%{byte:02X}" for byte in character.encode())
