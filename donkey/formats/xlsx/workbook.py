"""Opening a workbook, and picking its sheet."""

import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field
from functools import cache, partial
from pathlib import Path
from tempfile import NamedTemporaryFile
from typing import BinaryIO
from xml.etree.ElementTree import ParseError

from polars.exceptions import PolarsError

from donkey.core.commit import Commit
from donkey.core.errors import ColumnError, DataError, did_you_mean, needing
from donkey.core.paths import display
from donkey.core.report import Note
from donkey.core.schema import fold_name
from donkey.core.services import Progress, Service, injected
from donkey.files.reading import InputFile, open_input, size_of
from donkey.formats.xlsx.package import Package, has_sure_early_dates, is_long, write_slices
from donkey.formats.xlsx.repair import repair_workbook
from donkey.formats.xlsx.sheet import Sheet

with needing("xlsx"):
    import python_calamine as calamine

FAULTS = (
    *(calamine.CalamineError, zipfile.BadZipFile, zlib.error, ParseError, PolarsError),
    *(KeyError, ValueError, EOFError, OSError, NotImplementedError, RuntimeError),
)
HINTS = {
    "Cannot detect file format": "It is cut off, or only named like one. If it is CSV, set"
    " {}.slurper=csv",
    "Cell limit": "A stray cell may stand far from the table: Ctrl+End in a spreadsheet finds it.",
}
"""By calamine's words."""


@contextmanager
def workbook_errors(source: str, prefix: str) -> Iterator[None]:
    try:
        yield
    except calamine.PasswordError as error:
        raise DataError(f"{source} has a password", "Save a copy without one.") from error
    except FAULTS as error:
        hints = (hint.format(prefix) for words, hint in HINTS.items() if words in str(error))
        raise DataError(f"{source} can't be read as a workbook: {error}", *hints) from error


class Workbook:
    def __init__(
        self,
        stream: BinaryIO,
        source: str,
        cleanup: ExitStack,
        only: str | None = None,
        most_rows: int | None = None,
    ) -> None:
        """`only` is the name or the number of a sheet, if no other will be read."""
        self._source, self._only = source, only
        stream = repair_workbook(stream, cleanup)
        self._package = Package.of(stream)
        self._sure_early_dates = has_sure_early_dates(stream)
        self._slices: dict[str, list[str]] = {}
        if self._package and (most_rows is not None or is_long(self._package)):
            # Windows can neither open an open temporary file again, nor delete an open one.
            with NamedTemporaryFile(suffix=".xlsx", delete=False) as copy:
                path = Path(copy.name)
                cleanup.callback(path.unlink, missing_ok=True)
                self._slices = write_slices(self._package, copy, self._may_be_read, most_rows)
            self._package = Package(cleanup.enter_context(path.open("rb")))
            self._book = cleanup.enter_context(calamine.CalamineWorkbook.from_path(path))
            with suppress(PermissionError):
                path.unlink()
        else:
            stream.seek(0)
            self._book = calamine.CalamineWorkbook.from_filelike(stream)
        further = {name for own in self._slices.values() for name in own[1:]}
        self.is_visible: dict[str, bool] = {
            tab.name: tab.visible == calamine.SheetVisibleEnum.Visible
            for tab in self._book.sheets_metadata
            if tab.typ == calamine.SheetTypeEnum.WorkSheet and tab.name not in further
        }
        """By the name of each sheet, in order."""

    def pick_sheet(self, stated: str | None, key: str, note: Note) -> Sheet:
        """The one that `key` states, or else the first with data, if any others hold only notes."""
        if stated:
            return self._load_sheet(self._find_name(stated, key))
        if not (filled := list(self.filled_sheets())):
            raise DataError(f"{self._source} is empty: it has no header and no rows")
        first, *others = [sheet for sheet in filled if self.is_visible[sheet.name]] or filled
        if others and (not first.is_table or any(sheet.is_table for sheet in others)):
            raise DataError(
                f"{self._source} has data in more than one sheet:"
                f" {', '.join(sheet.name for sheet in (first, *others))}",
                f"Choose one, as in {key}={first.name}",
            )
        names = (sheet.name for sheet in filled if sheet is not first)
        if unread := [name if self.is_visible[name] else f"the hidden {name}" for name in names]:
            note(f"{self._source}: read the sheet {first.name}, not {', '.join(unread)}")
        return first

    def filled_sheets(self) -> Iterator[Sheet]:
        """Those that have a cell."""
        return (sheet for sheet in map(self._load_sheet, self.is_visible) if sheet.is_filled)

    def _find_name(self, stated: str, key: str) -> str:
        if stated in self.is_visible:
            return stated
        names = list(self.is_visible)
        if fits := [name for name in names if fold_name(name) == fold_name(stated)]:
            return fits[0]
        if stated.isdecimal() and 0 < int(stated) <= len(names):
            return names[int(stated) - 1]
        raise ColumnError(
            f"{key}: {self._source} has no sheet {stated}",
            did_you_mean(stated, names) or f"The sheets are: {', '.join(names)}",
        )

    def _may_be_read(self, name: str) -> bool:
        return not self._only or self._only.isdecimal() or fold_name(name) == fold_name(self._only)

    def _load_sheet(self, name: str) -> Sheet:
        load = partial(self._book.get_sheet_by_name, load_merged_cells=False)
        slices = self._slices.get(name, [name])
        return Sheet(self._source, slices, load, self._package, self._sure_early_dates)


Loader = Callable[[int | None], Workbook]
"""Returns a file's Workbook, whose sheets may end soon after so many rows."""


@dataclass(eq=False, kw_only=True)
class Workbooks(Service):
    """Loading a workbook reads the strings of all its sheets, so a Job for each shares it."""

    commit: Commit = injected(Commit)
    progress: Progress = injected(Progress)
    _last: dict[str, tuple[InputFile, str | None]] = field(default_factory=dict, init=False)
    _shared: dict[str, tuple[Loader, ExitStack]] = field(default_factory=dict, init=False)

    @contextmanager
    def open(self, path: InputFile, sheet: str | None, prefix: str) -> Iterator[Loader]:
        """Once a second sheet is asked for, it stays open until `prefix` names another file."""
        last_path, last_sheet = self._last.get(prefix, (None, None))
        self._last[prefix] = path, sheet
        if path != last_path and prefix in self._shared:
            self._shared.pop(prefix)[1].close()
        if path == last_path and sheet != last_sheet and prefix not in self._shared:
            cleanup = self.commit.cleanup.enter_context(ExitStack())
            self._shared[prefix] = _open_loader(path, None, None, cleanup), cleanup
        if prefix in self._shared:
            yield self._shared[prefix][0]
            self.progress.finished += size_of(path)
        else:
            with ExitStack() as cleanup:
                yield _open_loader(path, sheet, self.progress, cleanup)


def _open_loader(
    path: InputFile, only: str | None, progress: Progress | None, cleanup: ExitStack
) -> Loader:
    stream = cleanup.enter_context(open_input(path, progress, seekable=True))
    return cache(partial(Workbook, stream, display(path), cleanup, only))
