"""Rows from a workbook."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from typing import ClassVar

import polars as pl

from donkey.core.batch import Batch
from donkey.core.paths import display
from donkey.core.roles import Source
from donkey.core.schema import Column, Schema, Spelling
from donkey.core.services import injected
from donkey.files.reading import InputFile
from donkey.formats.xlsx.cells import build_column
from donkey.formats.xlsx.reading import Table
from donkey.formats.xlsx.workbook import Workbook, Workbooks, workbook_errors
from donkey.slurpers.base import FileInput
from donkey.sniffing.cells import SAMPLE_ROWS
from donkey.sniffing.keys import RowKeys

BATCH_ROWS = 25_000


@dataclass(frozen=True, kw_only=True)
class XlsxSlurper(RowKeys, FileInput):
    """Reads one sheet of an xlsx, xls or ods file. A column of mixed cells is read as text."""

    sheet: str | None = None
    """The sheet's name, or its number from 1. Default: the only visible sheet with a table."""
    workbooks: Workbooks = injected(Workbooks)

    merges_files: ClassVar[bool] = True

    def __post_init__(self) -> None:
        super().__post_init__()
        self.check_row_keys()

    @contextmanager
    def read(self) -> Iterator[Source]:
        tables: list[Table] = []
        pieces: dict[str, list[pl.Series]] = {}
        known, height = self.glob_columns(), 0
        for path in self.files():
            tables.append(table := self._read_table(path))
            own = dict(zip(known.add(table.names, table.source), table.pieces, strict=True))
            for name in known.names:
                earlier = pieces.setdefault(name, [_nulls(height)])
                earlier.extend(own.get(name, [_nulls(table.height)]))
            height += table.height
            if self.max_rows is not None and sum(t.sure_rows for t in tables) >= self.max_rows:
                break
        columns = [self._column(name, own) for name, own in pieces.items()]
        rows = pl.DataFrame({column.name: values for column, values in columns})
        yield Source(Schema((c for c, _ in columns), known.notes), self._batches(tables, rows))

    def _column(self, name: str, pieces: list[pl.Series]) -> tuple[Column, pl.Series]:
        spelling = Spelling(format=self.stated_for(name, self.format), decimal=self.decimal)
        return build_column(name, pieces, spelling, text=self.is_typed_as_text(name))

    def _read_table(self, path: InputFile) -> Table:
        with (
            self.workbooks.open(path, self.sheet, self.prefix) as load,
            workbook_errors(display(path), self.prefix),
        ):
            if self.max_rows is not None:
                around = SAMPLE_ROWS + (self.skip_lines or 0) + (self.skip_footer or 0)
                table = self._read_sheet(load(self.max_rows + around))
                if table.sure_rows >= self.max_rows:
                    return table
            return self._read_sheet(load(None))

    def _read_sheet(self, book: Workbook) -> Table:
        sheet = book.pick_sheet(self.sheet, f"{self.prefix}.sheet", self.report.note)
        table = Table(sheet, self, self.null)
        table.read(self.report.note)
        return table

    def _batches(self, tables: list[Table], rows: pl.DataFrame) -> Iterator[Callable[[], Batch]]:
        for table in tables:
            own, rows = rows.head(table.height), rows.slice(table.height)
            for start in range(0, table.height, BATCH_ROWS):
                yield partial(self._batch, table, own.slice(start, BATCH_ROWS), start)
            if table.footer:
                yield partial(self._footer_batch, table, own.clear())

    def _footer_batch(self, table: Table, no_rows: pl.DataFrame) -> Batch:
        return table.footer_batch().with_rows(no_rows)

    def _batch(self, table: Table, rows: pl.DataFrame, start: int) -> Batch:
        trimmed = rows.with_columns(pl.selectors.string().str.strip_chars().replace("", None))
        batch = Batch.of(trimmed if self.trim else rows, table.source, table.first_row + start)
        faults = {n - start: f for n, f in table.faults.items() if 0 <= n - start < len(rows)}
        batch = batch.reject(faults)
        if self.empty_rows == "skip":
            filled = trimmed.select(filled=pl.any_horizontal(pl.all().is_not_null())).to_series()
            batch = batch.filter(filled.gather(batch.ids))
        elif table.repeats:
            batch = batch.filter(~(batch.ids + start).is_in(table.repeats))
        batch.ledger.skipped = len(rows) - len(batch) - len(faults)
        return batch


def _nulls(count: int) -> pl.Series:
    return pl.Series(dtype=pl.String).clear(count)
