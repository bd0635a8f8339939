"""Which tables a file, a folder, a workbook or a database holds."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

from donkey.core.errors import ConfigError, DataError
from donkey.core.paths import AnyPath, RemotePath, display
from donkey.core.report import Note
from donkey.files.archives import data_files, note_others
from donkey.files.names import (
    DATA_EXTENSIONS,
    FORMATS,
    REJECTS_ENDING,
    extension,
    inner_extension,
    is_zip,
)
from donkey.files.reading import InputFile, open_input
from donkey.files.services import InputFiles
from donkey.places.names import table_name
from donkey.sql.address import join_table_name

if TYPE_CHECKING:
    from donkey.sql.connection import Connection

F = TypeVar("F", bound=AnyPath)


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
        with browse_files() as files:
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
def browse_files() -> Iterator[InputFiles]:
    """For a look at files before any Job exists."""
    files = InputFiles()
    with files.stores.commit.cleanup:
        yield files


def list_file(path: Path | RemotePath, member: str | None, note: Note) -> list[SourceTable]:
    """One table; or one for each data file of a zip, or for each sheet of a workbook."""
    whole = [SourceTable(table_name(path), {})]
    if not is_zip(path) and FORMATS.get(extension(path)) != "xlsx":
        return whole
    with browse_files() as files:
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
        book = Workbook(stream, display(path), cleanup, most_rows=1)
        sheets = {sheet.name: book.is_visible[sheet.name] for sheet in book.filled_sheets()}
    if sum(sheets.values()) < 2:
        return whole
    return [
        SourceTable(name, {"sheet": name}, "" if is_visible else "hidden sheet")
        for name, is_visible in sheets.items()
    ]
