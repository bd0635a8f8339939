"""A sheet's rows, with the cells that calamine returns wrongly put right."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from datetime import date, datetime, time
from functools import cached_property
from itertools import chain, repeat
from typing import Any

from donkey.core.errors import DataError, needing
from donkey.core.pool import map_reading_ahead
from donkey.formats.xlsx.package import Package
from donkey.types.names import LARGEST_EXACT_DOUBLE

with needing("xlsx"):
    import python_calamine as calamine

Row = list[Any]

MOST_CELLS = 100_000_000
"""From corner to corner. It is calamine's own limit for a sheet that is not cut."""
MIDNIGHT = time()
MARCH_1900 = date(1900, 3, 1).toordinal()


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
        return self.package.find_negatives(self.slices) if self.package else set()

    @cached_property
    def _corrections(self) -> dict[int, dict[int, Any]]:
        corrections: dict[int, dict[int, Any]] = {}
        for cell in self.package.find_misread_cells(self.slices) if self.package else ():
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
