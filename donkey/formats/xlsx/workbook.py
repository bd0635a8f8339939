"""Opening a workbook, picking its sheet, and correcting the cells that calamine returns wrongly."""

import zipfile
import zlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from datetime import date, datetime, time
from functools import cached_property, partial
from itertools import chain, repeat
from pathlib import Path
from tempfile import NamedTemporaryFile
from typing import Any, BinaryIO
from xml.etree.ElementTree import ParseError

from polars.exceptions import PolarsError

from donkey.core.errors import ColumnError, DataError, did_you_mean, needing
from donkey.core.pool import map_reading_ahead
from donkey.core.report import Note
from donkey.core.schema import fold_name
from donkey.formats.xlsx.package import Package, has_sure_early_dates, is_long, write_slices
from donkey.formats.xlsx.repair import repair_workbook
from donkey.types.names import LARGEST_EXACT_DOUBLE

with needing("xlsx"):
    import python_calamine as calamine

Row = list[Any]

MOST_CELLS = 100_000_000
"""From corner to corner. It is calamine's own limit for a sheet that is not cut."""
MIDNIGHT = time()
MARCH_1900 = date(1900, 3, 1).toordinal()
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


@dataclass(frozen=True)
class Unreadable:
    """Stands in for a cell that has no value to give. calamine's errors have a `value` too."""

    value: str
    reason: str
    hint: str


NO_VALUE = (Unreadable, calamine.CellError)
NEVER_CALCULATED = Unreadable(
    "=", "is a formula that was saved with no value", "Open the file in a spreadsheet and save it."
)
BEFORE_1900 = Unreadable(
    "####", "is a negative date or time, which a sheet can't show", "Type it in as text."
)
BEFORE_MARCH_1900 = Unreadable(
    "####",
    "is a date before March 1900, on which spreadsheets differ by a day",
    "Type it in as text, or save the file as ods.",
)


@dataclass
class Sheet:
    source: str
    slices: Sequence[str]
    """The names by which `load` returns its parts, from the top. The first is its own."""
    load: Callable[[str], Any]
    package: Package | None
    sure_early_dates: bool

    def __post_init__(self) -> None:
        self.name, self._unloaded = self.slices[0], map(self.load, self.slices)
        self._first: Any = next((cells for cells in self._unloaded if cells.start), None)
        self.is_filled = self._first is not None
        self.is_table = self._first is not None and self._first.width > 1
        """Notes stand in one column."""
        self.left = 0
        """The sheet's column, from 0, in which the rows start."""

    def rows(self) -> Iterator[Row]:
        """From row 1. They need not all be of one width."""
        if self._first is None:
            return iter(())
        if len(self.slices) == 1:
            corrected = (
                column for corrections in self._corrections.values() for column in corrections
            )
            self.left = min(chain([self._first.start[1]], corrected))
        rows = chain.from_iterable(self._runs())
        return self._correct_rows(rows) if self._corrections else rows

    def _runs(self) -> Iterator[Iterable[Row]]:
        done = widest = 0
        # The feeder loads the next slices while Python is busy with the cells of this one.
        for cells in map_reading_ahead(lambda cells: cells, chain([self._first], self._unloaded)):
            if not cells.start:
                continue
            top, left = cells.start
            if top < done:
                raise ValueError("its rows are out of order")
            widest = max(widest, left + cells.width - self.left)
            if (top + cells.height - self._first.start[0]) * widest > MOST_CELLS:
                raise ValueError(f"Cell limit of {MOST_CELLS:,} exceeded")
            yield repeat([], top - done)
            rows = cells.to_python(preserve_errors=True, empty_as_none=True)
            margin = [None] * (left - self.left)
            yield (margin + row for row in rows) if margin else rows
            done = top + len(rows)

    def _correct_rows(self, rows: Iterator[Row]) -> Iterator[Row]:
        number = 0
        for number, row in enumerate(rows, 1):
            yield self._correct_row(row, number) if number in self._corrections else row
        for below in range(number + 1, max(self._corrections) + 1):
            yield self._correct_row([], below)

    def _correct_row(self, row: Row, number: int) -> Row:
        for column, value in self._corrections.get(number, {}).items():
            row = [*row, *repeat(None, column - self.left + 1 - len(row))]
            if value is NEVER_CALCULATED or type(row[column - self.left]) is float:
                row[column - self.left] = value
        return row

    def mark_negative_dates(self, cells: list[Any], first_row: int, column: int) -> None:
        """calamine returns a negative date as the time 00:00."""
        for at, cell in enumerate(cells):
            if cell == MIDNIGHT and (first_row + at, self.left + column) in self._negatives:
                cells[at] = BEFORE_1900

    def mark_early_dates(self, cells: Sequence[Any], kinds: frozenset[type]) -> Sequence[Any]:
        """The same cells, unless some are dates that may be a day out."""
        if self.sure_early_dates or kinds.isdisjoint((date, datetime)):
            return cells
        only_dates = kinds <= {date, datetime}
        dates = filter(None, cells) if only_dates else (c for c in cells if isinstance(c, date))
        # Day 0 comes as the time 00:00, which among dates and no other times it is not.
        has_day_0 = time in kinds and {c for c in cells if type(c) is time} == {MIDNIGHT}
        if min(map(date.toordinal, dates)) >= MARCH_1900 and not has_day_0:
            return cells

        def is_early(cell: Any) -> bool:
            if isinstance(cell, date):
                return cell.toordinal() < MARCH_1900
            return has_day_0 and cell == MIDNIGHT

        return [BEFORE_MARCH_1900 if is_early(cell) else cell for cell in cells]

    @cached_property
    def _negatives(self) -> set[tuple[int, int] | None]:
        return self.package.negatives(self.slices) if self.package else set()

    @cached_property
    def _corrections(self) -> dict[int, dict[int, Any]]:
        corrections: dict[int, dict[int, Any]] = {}
        for cell in self.package.odd_cells(self.slices) if self.package else ():
            if cell.value and abs(int(cell.value)) <= LARGEST_EXACT_DOUBLE:
                continue
            if cell.place is None:
                what = (
                    f"{cell.value}, is too long for a number"
                    if cell.value
                    else "a formula, has no value"
                )
                raise DataError(f"{self.source}: one of its cells, {what}", NEVER_CALCULATED.hint)
            corrections.setdefault(cell.place[0], {})[cell.place[1]] = (
                cell.value or NEVER_CALCULATED
            )
        return corrections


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
        stated: str | None,
        most_rows: int | None,
        cleanup: ExitStack,
    ) -> None:
        """`stated` is the name or the number of the sheet to read, if any."""
        self._source, self._stated = source, stated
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

    def sheet(self, key: str, note: Note) -> Sheet:
        """The one that `key` names, or else the first with data, if any others hold only notes."""
        stated, tabs = self._stated, self._tabs()
        names = [tab.name for tab in tabs]
        if stated:
            return self._sheet(self._find_sheet(stated, names, key))
        filled = [(tab, sheet) for tab in tabs if (sheet := self._sheet(tab.name)).is_filled]
        visible = [s for tab, s in filled if tab.visible == calamine.SheetVisibleEnum.Visible]
        if not filled:
            raise DataError(f"{self._source} is empty: it has no header and no rows")
        first, *others = visible or [sheet for _, sheet in filled]
        if first.is_table and not any(sheet.is_table for sheet in others):
            others = []
        if others:
            raise DataError(
                f"{self._source} has data in more than one sheet:"
                f" {', '.join(sheet.name for sheet in (first, *others))}",
                f"Choose one, as in {key}={first.name}",
            )
        unread = [
            sheet.name if any(sheet is s for s in visible) else f"the hidden {sheet.name}"
            for _, sheet in filled
            if sheet is not first
        ]
        if unread:
            note(f"{self._source}: read the sheet {first.name}, not {', '.join(unread)}")
        return first

    def filled_sheets(self) -> dict[str, bool]:
        """The name of each sheet that has a cell, and whether it is visible."""
        return {
            tab.name: tab.visible == calamine.SheetVisibleEnum.Visible
            for tab in self._tabs()
            if self._sheet(tab.name).is_filled
        }

    def _tabs(self) -> list[Any]:
        further = {name for own in self._slices.values() for name in own[1:]}
        return [
            tab
            for tab in self._book.sheets_metadata
            if tab.typ == calamine.SheetTypeEnum.WorkSheet and tab.name not in further
        ]

    def _find_sheet(self, stated: str, names: list[str], key: str) -> str:
        if fits := [name for name in names if fold_name(name) == fold_name(stated)]:
            return stated if stated in fits else fits[0]
        if stated.isdecimal() and 0 < int(stated) <= len(names):
            return names[int(stated) - 1]
        raise ColumnError(
            f"{key}: {self._source} has no sheet {stated}",
            did_you_mean(stated, names) or f"The sheets are: {', '.join(names)}",
        )

    def _may_be_read(self, name: str) -> bool:
        return (
            not self._stated
            or self._stated.isdecimal()
            or fold_name(name) == fold_name(self._stated)
        )

    def _sheet(self, name: str) -> Sheet:
        load = partial(self._book.get_sheet_by_name, load_merged_cells=False)
        slices = self._slices.get(name, [name])
        return Sheet(self._source, slices, load, self._package, self._sure_early_dates)
