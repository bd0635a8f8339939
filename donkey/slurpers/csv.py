"""Rows from CSV files."""

import csv
import io
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import islice

import polars as pl

from donkey.core.batch import Batch
from donkey.core.errors import DataError
from donkey.core.fields import Separator
from donkey.core.paths import display
from donkey.core.roles import Source
from donkey.core.schema import Schema
from donkey.files.reading import open_input
from donkey.formats.header import RowKeys
from donkey.slurpers.base import FileInput


@dataclass(frozen=True, kw_only=True)
class CsvSlurper(RowKeys, FileInput):
    """Reads CSV and its kin."""

    delimiter: Separator | None = None
    """What stands between cells."""

    @contextmanager
    def read(self) -> Iterator[Source]:
        tables = self._tables()
        first = next(tables)
        yield Source(Schema.of_text(first.rows.columns), tables)

    def _tables(self) -> Iterator[Batch]:
        for path in self.files():
            with open_input(path, self.run) as stream:
                text = io.TextIOWrapper(stream, "utf-8-sig", newline="")
                reader = csv.reader(text, delimiter=self.delimiter or ",", strict=True)
                schema = dict.fromkeys(self.column_names(next(reader), display(path)), pl.String)
                yield Batch.of(pl.DataFrame(schema=schema), display(path))
                while rows := [(reader.line_num, row) for row in islice(reader, 20_000)]:
                    for line, row in rows:
                        if len(row) != len(schema):
                            raise DataError(f"{display(path)}, line {line}: wrong number of cells")
                    cells = [[cell or None for cell in row] for _, row in rows]
                    lines = pl.Series([line for line, _ in rows])
                    frame = pl.DataFrame(cells, schema, orient="row")
                    yield Batch.of(frame, display(path), lines, "line")
                text.detach()
