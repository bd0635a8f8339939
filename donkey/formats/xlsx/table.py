"""The table in a sheet: its header, and its cells column by column."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from datetime import time
from itertools import chain, islice
from types import NoneType
from typing import Any

import polars as pl

from donkey.core.batch import Fault
from donkey.core.errors import DataError
from donkey.formats.header import (
    SAMPLE_ROWS,
    RowKeys,
    find_header,
    in_doubt,
    likely_total,
    skipped_title,
)
from donkey.formats.signs import is_total
from donkey.formats.xlsx.cells import piece_of, spelt
from donkey.formats.xlsx.package import letters
from donkey.formats.xlsx.workbook import NO_VALUE, Sheet, Unreadable

CHUNK_CELLS = 100_000

Row = list[Any]


class Table:
    """`pieces` has each column's values, `faults` the bad rows by position."""

    def __init__(self, sheet: Sheet, keys: RowKeys, nulls: Sequence[str]) -> None:
        self.source = sheet.source
        self.first_row = 1
        self.height = 0
        self.names: list[str] = []
        self.pieces: list[list[pl.Series]] = []
        self.faults: dict[int, Fault] = {}
        self._sheet, self._keys, self._nulls = sheet, keys, nulls

    @property
    def sure_rows(self) -> int:
        """At least so many of its rows are not empty."""
        return max(sum(map(_filled, pieces)) for pieces in self.pieces)

    def read(self, note: Callable[[str], None]) -> None:
        header, rows = self._below_header(self._sheet.rows(), note)
        pieces: list[list[pl.Series]] = [[] for _ in header]
        bad: dict[int, tuple[int, Any]] = {}
        last: Row = []
        if self._keys.skip_footer:
            rows = _without_footer(rows, self._keys.skip_footer)
        while chunk := list(islice(rows, CHUNK_CELLS // len(header) + 1)):
            for column, cells in enumerate(zip(*chunk, strict=True)):
                pieces[column].append(self._piece(cells, column, bad))
            self.height += len(chunk)
            last = next((row for row in reversed(chunk) if not _is_empty(row)), last)
        if not self._keys.skip_footer and is_total([spelt(cell) for cell in last]):
            note(likely_total(self.source, self._keys.prefix))
        used = [at for at, name in enumerate(header) if name or any(p.count() for p in pieces[at])]
        used += [column for column, _ in bad.values()]
        start, end = min(used, default=0), max(used, default=0) + 1
        self.names = self._keys.column_names(header[start:end], self.source)
        self.pieces = pieces[start:end]
        if len(self.names) != len(self.pieces):
            raise DataError(
                f"{self.source} has {len(self.pieces)} columns,"
                f" but {self._keys.prefix}.columns names {len(self.names)}"
            )
        for at, (column, cell) in sorted(bad.items()):
            self.faults[at] = self._fault(cell, at, column, self.names[column - start])

    def _below_header(
        self, rows: Iterator[Row], note: Callable[[str], None]
    ) -> tuple[list[str | None], Iterator[Row]]:
        keys = self._keys
        numbered = islice(enumerate(rows, 1), keys.skip_lines or 0, None)
        top, first = next(((n, row) for n, row in numbered if not _is_empty(row)), (0, []))
        if not first:
            raise DataError(
                f"{self.source}: the sheet {self._sheet.name} has no header and no rows"
            )
        head = [first, *islice(rows, SAMPLE_ROWS)]
        texts = [[spelt(cell) for cell in row] for row in head]
        found = find_header(texts) if keys.header and keys.skip_lines is None else None
        if found and found.rival is not None:
            raise in_doubt(self.source, top + found.at, top + found.rival, keys.prefix)
        at = found.at if found else 0
        if at:
            note(skipped_title(self.source, top + at - 1))
        self.first_row = top + at + keys.header
        return texts[at], chain(head[at + keys.header :], rows)

    def _piece(self, cells: Sequence[Any], column: int, bad: dict[int, Any]) -> pl.Series:
        kinds = frozenset(map(type, cells)) - {NoneType}
        if (mended := self._sheet.mended_early_dates(cells, kinds)) is not cells:
            cells, kinds = mended, kinds | {Unreadable}
        if not kinds.isdisjoint((time, *NO_VALUE)) or (str in kinds and len(kinds) > 1):
            cells = list(cells)
            self._sheet.mend_midnights(cells, self.first_row + self.height, column)
            for at, cell in enumerate(cells):
                if isinstance(cell, NO_VALUE):
                    cells[at] = None
                    if cell.value not in self._nulls:
                        bad.setdefault(self.height + at, (column, cell))
                elif type(cell) is str and (not cell or cell in self._nulls):
                    cells[at] = None  # It need not turn the numbers around it into text.
            kinds = frozenset(map(type, cells)) - {NoneType}
        return piece_of(cells, kinds)

    def _fault(self, cell: Any, at: int, column: int, name: str) -> Fault:
        place = f"cell {letters(self._sheet.left + column)}{self.first_row + at}"
        if isinstance(cell, Unreadable):
            return Fault(f"{place} {cell.reason}", name, cell.hint)
        hint = f"To read it as null, set {self._keys.prefix}.null={cell.value}"
        return Fault(f"{place} holds the error {cell.value}", name, hint)


def _filled(piece: pl.Series) -> int:
    if piece.dtype == pl.Object:
        return sum(not _is_empty([cell]) for cell in piece.to_list())
    return int((piece.str.strip_chars() != "").sum()) if piece.dtype == pl.String else piece.count()


def _is_empty(row: Row) -> bool:
    return all(cell is None or (type(cell) is str and not cell.strip()) for cell in row)


def _without_footer(rows: Iterable[Row], count: int) -> Iterator[Row]:
    held: deque[list[Row]] = deque([[]])
    for row in rows:
        if _is_empty(row):
            held[-1].append(row)
        else:
            held.append([row])
            if len(held) > count:
                yield from held.popleft()
