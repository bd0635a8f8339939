"""The table in a sheet: its header, and its cells column by column."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from datetime import time
from itertools import chain, count, islice
from types import NoneType
from typing import Any

import polars as pl

from donkey.core.batch import Fault
from donkey.core.errors import DataError
from donkey.formats import strays
from donkey.formats.header import SAMPLE_ROWS, RowKeys, skipped_title
from donkey.formats.signs import Cells, filled
from donkey.formats.xlsx.cells import piece_of, spelt
from donkey.formats.xlsx.package import letters
from donkey.formats.xlsx.sheet import NO_VALUE, Row, Sheet, Unreadable

CHUNK_CELLS = 100_000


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
        header, sample, rows = self._below_header(self._sheet.rows(), note)
        header = list(header)
        pieces: list[list[pl.Series]] = [[] for _ in header]
        bad: dict[int, tuple[int, Any]] = {}
        last: tuple[int, Row] = (0, [])
        if self._keys.skip_footer:
            rows = _without_footer(rows, self._keys.skip_footer)
        while chunk := list(islice(rows, CHUNK_CELLS // len(header) + 1)):
            for _ in range(len(header), max(map(len, chunk))):
                header.append(None)
                pieces.append([pl.Series(dtype=pl.Null).clear(self.height)])
            for column, cells in enumerate(zip(*_padded(chunk, len(header)), strict=True)):
                pieces[column].append(self._piece(cells, column, bad))
            numbered = zip(count(self.height + len(chunk) - 1, -1), reversed(chunk))
            last = next((pair for pair in numbered if not _is_empty(pair[1])), last)
            self.height += len(chunk)
        above = list(filter(filled, _padded([list(row) for row in sample[: last[0]]], len(header))))
        if self._keys.skip_footer is None and strays.is_total(
            list(map(spelt, _padded([last[1]], len(header))[0])), above
        ):
            self.faults[last[0]] = strays.total_fault(self._keys.prefix)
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
    ) -> tuple[Cells, Sequence[Cells], Iterator[Row]]:
        """The header, the first rows under it as text, and all the rows."""
        keys = self._keys
        numbered = islice(enumerate(rows, 1), keys.skip_lines or 0, None)
        top, first = next(((n, row) for n, row in numbered if not _is_empty(row)), (0, []))
        if not first:
            raise DataError(
                f"{self.source}: the sheet {self._sheet.name} has no header and no rows"
            )
        head = [first, *islice(rows, SAMPLE_ROWS)]
        texts = [[spelt(cell) for cell in row] for row in _padded(head, max(map(len, head)))]
        header = keys.header_in(texts)
        heading = keys.heading(texts, header, self.source, lambda at: top + at)
        if header.at:
            note(skipped_title(self.source, top + header.at - 1))
        if heading.stray:
            at, fault = heading.stray
            self.faults[at - heading.body] = fault
        self.first_row = top + heading.body
        return heading.cells, texts[heading.body :], chain(head[heading.body :], rows)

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


def _padded(rows: list[Row], width: int) -> list[Row]:
    return (
        rows
        if min(map(len, rows), default=width) == width
        else [row + [None] * (width - len(row)) for row in rows]
    )


def _filled(piece: pl.Series) -> int:
    if piece.dtype == pl.Object:
        return sum(not _is_empty([cell]) for cell in piece.to_list())
    return int((piece.str.strip_chars() != "").sum()) if piece.dtype == pl.String else piece.count()


def _is_empty(row: Row) -> bool:
    return all(cell is None or (type(cell) is str and not cell.strip()) for cell in row)


def _without_footer(rows: Iterable[Row], lines: int) -> Iterator[Row]:
    held: deque[list[Row]] = deque([[]])
    for row in rows:
        if _is_empty(row):
            held[-1].append(row)
        else:
            held.append([row])
            if len(held) > lines:
                yield from held.popleft()
