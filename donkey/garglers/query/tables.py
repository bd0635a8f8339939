"""A query's tables wait on disk, since it may scan one more than once."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

import polars as pl
import pyarrow as pa

from donkey.core.batch import Batch
from donkey.core.schema import Column, drop_name
from donkey.files.spooling import ByteSpool, Span
from donkey.formats.arrow import array_of, import_array
from donkey.garglers.query.texts import Source, Text
from donkey.joining.common_types import convert_columns
from donkey.joining.locations import RowLocations
from donkey.types import Conversion
from donkey.types.names import MOST_DIGITS


class Table:
    """`add` the rows. DuckDB then reads it as an Arrow stream, anew for each scan."""

    def __init__(self, columns: Sequence[Column]) -> None:
        self._conversions = [Conversion(column, _storable(column)) for column in columns]
        # DuckDB has no table without a column, which `count(*)` would ask for.
        self.columns = [each.target for each in self._conversions] or [Column("_", pl.Boolean())]
        self.schema = pa.schema(
            (column.name, array_of(pl.Series(dtype=column.dtype), column).type)
            for column in self.columns
        )
        self.locations = RowLocations()
        self._spool = ByteSpool()
        self._spans: list[list[Span]] = []
        """For each batch, those of its columns. One column can so be read alone."""

    def add(self, batch: Batch) -> Batch:
        """Returns the rows that it took. The others are rejected."""
        batch, columns = convert_columns(batch, self._conversions)
        if batch:
            columns = columns or [pl.repeat(True, len(batch), eager=True)]
            arrays = map(array_of, columns, self.columns)
            parts = (pa.record_batch([array], ["_"]).serialize() for array in arrays)
            self._spans.append(list(map(self._spool.put, parts)))
            self.locations.add(batch)
        return batch

    def text_at(self, at: int) -> Text:
        source = Source(partial(self._pieces, at), partial(self._place_of, at))
        return Text(self.columns[at], [source])

    def close(self) -> None:
        self._spool.close()

    def __arrow_c_stream__(self, requested_schema: object = None) -> object:
        batches = (
            pa.record_batch([self._read(at, span) for at, span in enumerate(spans)], self.schema)
            for spans in self._spans
        )
        return pa.RecordBatchReader.from_batches(self.schema, batches).__arrow_c_stream__()

    def _read(self, at: int, span: Span) -> Any:
        schema = pa.schema([self.schema.field(at)])
        return pa.ipc.read_record_batch(self._spool.get(span), schema).column(0)

    def _pieces(self, at: int) -> Iterator[pl.Series]:
        return (drop_name(import_array(self._read(at, spans[at]))) for spans in self._spans)

    def _place_of(self, at: int, value: str) -> str | None:
        start = 0
        for texts in self._pieces(at):
            if (found := texts.index_of(value)) is not None:
                return self.locations.describe(start + found)
            start += len(texts)
        return None


def _storable(column: Column) -> Column:
    """In a type that Arrow has, and that DuckDB takes without cutting it."""
    if column.dtype in (pl.Categorical, pl.Enum, pl.Null):
        return Column(column.name)
    if column.dtype in (pl.Int128, pl.UInt128):
        return Column(column.name, pl.Decimal(MOST_DIGITS, 0))
    return Column(column.name, pl.Duration("us")) if column.dtype == pl.Duration else column
