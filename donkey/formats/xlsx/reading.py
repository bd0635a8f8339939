"""The table in a sheet: its header, and its cells column by column."""

from collections.abc import Iterator, Sequence
from datetime import time
from functools import partial
from itertools import chain, filterfalse, islice
from operator import itemgetter
from types import NoneType
from typing import Any

import polars as pl

from donkey.core.batch import Batch, Fault
from donkey.core.errors import DataError
from donkey.core.report import Note
from donkey.formats.xlsx.cells import build_piece, cell_text
from donkey.formats.xlsx.package import letters
from donkey.formats.xlsx.sheet import NO_VALUE, Row, Sheet, Unreadable
from donkey.sniffing.cells import SAMPLE_ROWS, Cells, extent, filled_cells, is_value
from donkey.sniffing.footer import (
    MOST_FOOTER_LINES,
    FilledRow,
    filled_rows,
    find_footer,
    hold_back_footer,
)
from donkey.sniffing.header import (
    locate_header,
    name_columns,
    read_header,
    title_note,
    unique_names,
)
from donkey.sniffing.keys import RowKeys
from donkey.sniffing.repeats import Repeats, reordered_header_error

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
        self.repeats: list[int] = []
        """The positions of the rows that repeat the header. They are read as empty rows."""
        self.footer: dict[int, tuple[Cells, Fault]] = {}
        """A total and notes, by the numbers of their rows. They are not among the pieces."""
        self._margin = 0
        self._header_rows = Repeats()
        self._sheet, self._keys, self._nulls = sheet, keys, nulls

    @property
    def sure_rows(self) -> int:
        """At least so many of its rows are not empty."""
        return max(sum(map(_count_filled, pieces)) for pieces in self.pieces)

    def read(self, note: Note) -> None:
        header, sample, rows = self._below_header(self._sheet.rows(), note)
        header = list(header)
        pieces: list[list[pl.Series]] = [[] for _ in header]
        bad: dict[int, tuple[int, Any]] = {}
        for chunk in self._above_footer(rows, sample, CHUNK_CELLS // len(header) + 1):
            self._blank_repeats(chunk)
            for _ in range(len(header), max(map(len, chunk))):
                header.append(None)
                pieces.append([pl.Series(dtype=pl.Null).clear(self.height)])
            padded = _pad_rows(chunk, len(header))
            for column, own in enumerate(pieces):
                own.append(self._build_piece(list(map(itemgetter(column), padded)), column, bad))
            self.height += len(chunk)
        used = [at for at, name in enumerate(header) if name or any(p.count() for p in pieces[at])]
        used += [column for column, _ in bad.values()]
        start, end = min(used, default=0), max(used, default=0) + 1
        self.names = name_columns(header[start:end], self._keys, self.source)
        self.pieces = pieces[start:end]
        self._margin = start
        if len(self.names) != len(self.pieces):
            raise DataError(
                f"{self.source} has {len(self.pieces)} columns,"
                f" but {self._keys.prefix}.columns names {len(self.names)}"
            )
        for at, (column, cell) in sorted(bad.items()):
            self.faults[at] = self._fault(cell, at, column, self.names[column - start])

    def _below_header(
        self, rows: Iterator[Row], note: Note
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
        texts = [[cell_text(cell) for cell in row] for row in _pad_rows(head, max(map(len, head)))]
        found = locate_header(texts, keys)
        heading = read_header(texts, found, keys, self.source, lambda at: top + at)
        if found.at:
            note(title_note(self.source, top + found.at - 1))
        if heading.units:
            at, fault = heading.units
            self.faults[at - heading.body] = fault
        self._header_rows = heading.repeats
        self.first_row = top + heading.body
        return heading.cells, texts[heading.body :], chain(head[heading.body :], rows)

    def _above_footer(
        self, rows: Iterator[Row], sample: Sequence[Cells], size: int
    ) -> Iterator[list[Row]]:
        """The table's rows, so many at a time."""
        chunks = iter(lambda: list(islice(rows, size)), [])
        for held, is_last in hold_back_footer(chunks, partial(filterfalse, _is_empty), self._keys):
            rest = list(chain.from_iterable(held))
            end = self._cut_footer(rest, sample) if is_last else len(rest)
            yield from (rest[at : min(at + size, end)] for at in range(0, end, size))

    def _cut_footer(self, rows: list[Row], sample: Sequence[Cells]) -> int:
        """Where the footer starts among the last rows. Unless a key states it, it is bad rows."""
        upwards = (at for at in reversed(range(len(rows))) if not _is_empty(rows[at]))
        if self._keys.skip_footer is not None:
            return min(islice(upwards, self._keys.skip_footer), default=len(rows))
        places = list(islice(upwards, MOST_FOOTER_LINES))
        left = min((_indent(row) for row in sample if filled_cells(row)), default=0)
        last = (
            FilledRow(cells[min(left, _indent(cells)) :], at > 0 and _is_empty(rows[at - 1]))
            for at in places
            if (cells := list(map(cell_text, rows[at])))
        )
        faults = find_footer(last, lambda: filled_rows(row[left:] for row in sample), self._keys)
        for at, fault in zip(reversed(places[: len(faults)]), faults, strict=True):
            self.footer[self.first_row + self.height + at] = list(map(cell_text, rows[at])), fault
        return min(places[: len(faults)], default=len(rows))

    def footer_batch(self) -> Batch:
        """The footer's rows, all of them bad."""
        rows = [[*cells[min(self._margin, _indent(cells)) :]] for cells, _ in self.footer.values()]
        width = max(len(self.names), *map(len, rows))
        names = unique_names([*self.names, *[None] * (width - len(self.names))])
        texts = pl.DataFrame(_pad_rows(rows, width), dict.fromkeys(names, pl.String), orient="row")
        batch = Batch.of(texts, self.source, pl.Series(list(self.footer)))
        return batch.reject(dict(enumerate(fault for _, fault in self.footer.values())))

    def _blank_repeats(self, chunk: list[Row]) -> None:
        """The header's words must not turn a column of numbers into text."""
        for header in self._header_rows.rows:
            # One cell, a word if it has any, rules out nearly all rows.
            place = min(range(len(header)), key=lambda n: (not header[n], is_value(header[n])))
            names, is_number = set(map(str.lower, filled_cells(header))), is_value(header[place])
            for at, row in enumerate(chunk):
                cell = row[place] if len(row) > place else None
                if not (cell.strip().lower() in names if type(cell) is str else is_number):
                    continue
                if (texts := list(map(cell_text, row))) in self._header_rows:
                    chunk[at] = []
                    self.repeats.append(self.height + at)
                elif self._header_rows.is_reordered(texts):
                    where = f"{self.source}, row {self.first_row + self.height + at}"
                    raise reordered_header_error(where, self._keys.prefix)

    def _build_piece(self, cells: Sequence[Any], column: int, bad: dict[int, Any]) -> pl.Series:
        kinds = frozenset(map(type, cells)) - {NoneType}
        if (marked := self._sheet.mark_early_dates(cells, kinds)) is not cells:
            cells, kinds = marked, kinds | {Unreadable}
        if not kinds.isdisjoint((time, *NO_VALUE)) or (str in kinds and len(kinds) > 1):
            cells = list(cells)
            self._sheet.mark_negative_dates(cells, self.first_row + self.height, column)
            for at, cell in enumerate(cells):
                if isinstance(cell, NO_VALUE):
                    cells[at] = None
                    if cell.value not in self._nulls:
                        bad.setdefault(self.height + at, (column, cell))
                elif type(cell) is str and (not cell or cell in self._nulls):
                    cells[at] = None  # It need not turn the numbers around it into text.
            kinds = frozenset(map(type, cells)) - {NoneType}
        return build_piece(cells, kinds)

    def _fault(self, cell: Any, at: int, column: int, name: str) -> Fault:
        place = f"cell {letters(self._sheet.left + column)}{self.first_row + at}"
        if isinstance(cell, Unreadable):
            return Fault(f"{place} {cell.reason}", name, cell.hint)
        hint = f"To read it as null, set {self._keys.prefix}.null={cell.value}"
        return Fault(f"{place} holds the error {cell.value}", name, hint)


def _pad_rows(rows: list[Row], width: int) -> list[Row]:
    return (
        rows
        if min(map(len, rows), default=width) == width
        else [row + [None] * (width - len(row)) for row in rows]
    )


def _count_filled(piece: pl.Series) -> int:
    if piece.dtype == pl.Object:
        return sum(not _is_empty([cell]) for cell in piece.to_list())
    return int((piece.str.strip_chars() != "").sum()) if piece.dtype == pl.String else piece.count()


def _is_empty(row: Row) -> bool:
    return all(cell is None or (type(cell) is str and not cell.strip()) for cell in row)


def _indent(row: Cells) -> int:
    """How many blank cells it starts with."""
    return len(row) - extent(row[::-1])
