"""Splitting more rows than fit in memory into partitions that do.

Rows wait in Arrow's plain form, which is compact and quick to cut. Their columns must have plain
names, such as numbers.
"""

from collections.abc import Callable, Iterator
from contextlib import closing
from typing import Any

import numpy as np
import polars as pl
import pyarrow as pa

from donkey.files.spooling import ByteSpool, Span
from donkey.formats.arrow import import_array

HELD_BYTES = 32 << 20
"""Whenever so much has gathered, it spills to disk."""
READ_BYTES = 6 << 20
"""Small partitions are read together, up to this size."""
PARTITIONS = 128
MOST_PARTITION_BYTES = 12 << 20
"""A hash partition that would be larger is split again."""
SHORT_OFFSETS = {pa.large_string(): pa.string(), pa.large_binary(): pa.binary()}
"""They save a fifth of the bytes of usual rows, and spilling costs by the byte."""

Numbering = Callable[[pl.DataFrame], pl.Series]
"""Returns the number of each row's partition."""


class ArrowCodec:
    """Between frames of one schema and Arrow's record batches."""

    def __init__(self, schema: pl.Schema) -> None:
        self._schema = schema
        self._plain = pl.Schema({name: _arrow_dtype(dtype) for name, dtype in schema.items()})
        fields = self._plain.to_frame().to_arrow().schema
        self._arrow_schema = pa.schema((f.name, SHORT_OFFSETS.get(f.type, f.type)) for f in fields)

    def encode(self, rows: pl.DataFrame) -> Any:
        batches = _cast(rows, self._plain).to_arrow().cast(self._arrow_schema).to_batches()
        return batches[0] if len(batches) == 1 else pa.concat_batches(batches)

    def parse(self, serialized: bytes) -> Any:
        return pa.ipc.read_record_batch(serialized, self._arrow_schema)

    def decode(self, batches: list[Any]) -> pl.DataFrame:
        if not batches:
            return self._schema.to_frame()
        columns = zip(self._schema, pa.concat_batches(batches).columns, strict=True)
        rows = pl.DataFrame({name: import_array(array) for name, array in columns})
        return _cast(rows, self._schema)


class Partitions:
    """`add` the rows, and then `read` any partitions. Each has its rows in the order of adding."""

    def __init__(self, schema: pl.Schema, count: int, number_rows: Numbering) -> None:
        self.schema, self.count = schema, count
        self.height = 0
        self.size = 0
        """How many bytes all the rows take."""
        self._number_rows, self._codec = number_rows, ArrowCodec(schema)
        # Each batch is sorted by partition, and comes with the bounds of these.
        self._held: list[tuple[Any, list[int]]] = []
        self._spilled_size = 0
        self._spool = ByteSpool()
        self._spilled: list[list[Span]] = [[] for _ in range(count)]

    def add(self, rows: pl.DataFrame) -> None:
        if not rows.height:
            return
        numbers = self._number_rows(rows).to_numpy().astype(np.min_scalar_type(self.count))
        order = pl.Series(np.argsort(numbers, kind="stable").astype(np.uint32))
        batch = self._codec.encode(rows.rechunk()[order])
        self._held.append((batch, [0, *np.bincount(numbers, minlength=self.count).cumsum()]))
        self.height += rows.height
        self.size += batch.get_total_buffer_size()
        if self.size - self._spilled_size > HELD_BYTES:
            self._spill()

    def groups(self, size: int) -> Iterator[range]:
        """Neighbouring partitions that may be read at once, if all of them take so many bytes."""
        step = max(self.count // (size // READ_BYTES + 1), 1)
        return (range(self.count)[first : first + step] for first in range(0, self.count, step))

    def read(self, numbers: range) -> pl.DataFrame:
        return self._codec.decode(list(self._batches(numbers)))

    def close(self) -> None:
        self._held = []
        self._spool.close()

    def _batches(self, numbers: range) -> Iterator[Any]:
        for number in numbers:
            for span in self._spilled[number]:
                yield self._codec.parse(self._spool.get(span))
        if self._held:
            yield self._gather_held(numbers.start, numbers.stop)

    def _gather_held(self, first: int, end: int) -> Any:
        return pa.concat_batches([batch[at[first] : at[end]] for batch, at in self._held])

    def _spill(self) -> None:
        for number, spans in enumerate(self._spilled):
            if batch := self._gather_held(number, number + 1):
                spans.append(self._spool.put(batch.serialize()))
        self._held, self._spilled_size = [], self.size


class HashPartitions(Partitions):
    """Rows with equal keys lie together."""

    def __init__(self, schema: pl.Schema, keys: list[str]) -> None:
        super().__init__(schema, PARTITIONS, lambda rows: rows[keys].hash_rows(0) % PARTITIONS)
        self._keys = keys

    def read_in_parts(self, size: int) -> Iterator[pl.DataFrame]:
        """All rows, if they take at most so many bytes. One size cuts any two stores alike."""
        count = size // (self.count * MOST_PARTITION_BYTES) + 1
        for numbers in self.groups(size):
            yield from self._split(numbers, count) if count > 1 else [self.read(numbers)]

    def _split(self, numbers: range, count: int) -> Iterator[pl.DataFrame]:
        parts = Partitions(self.schema, count, lambda rows: rows[self._keys].hash_rows(1) % count)
        with closing(parts):
            for batch in self._batches(numbers):
                parts.add(self._codec.decode([batch]))
            for number in range(count):
                yield parts.read(range(number, number + 1))


class SortedRows(Partitions):
    """Returns its rows in the order of a column of positions."""

    def __init__(self, schema: pl.Schema, by: str, end: int, most_bytes: int) -> None:
        """The positions lie below `end`. Rows for all of them would take `most_bytes`."""
        count = most_bytes // HELD_BYTES + 1
        super().__init__(schema, count, lambda rows: rows[by] // (end // count + 1))
        self._by = by
        self._untaken = iter(self)
        self._next = schema.to_frame()

    def __iter__(self) -> Iterator[pl.DataFrame]:
        for numbers in self.groups(self.size):
            yield self.read(numbers).sort(self._by)

    def take_below(self, end: int) -> pl.DataFrame:
        """The next rows, up to this position."""
        while not (self._next.height and self._next[self._by][-1] >= end):
            if (more := next(self._untaken, None)) is None:
                break
            self._next = pl.concat([self._next, more])
        cut = self._next[self._by].search_sorted(end)
        taken, self._next = self._next.head(cut), self._next.slice(cut)
        return taken


def _cast(rows: pl.DataFrame, schema: pl.Schema) -> pl.DataFrame:
    return rows if rows.schema == schema else rows.cast(schema)


def _arrow_dtype(dtype: Any) -> Any:
    """Text stands in for the types that Arrow lacks, or keeps apart in dictionaries."""
    if isinstance(dtype, pl.Struct):
        return pl.Struct({field.name: _arrow_dtype(field.dtype) for field in dtype.fields})
    if isinstance(dtype, pl.List | pl.Array):
        return pl.List(_arrow_dtype(dtype.inner))
    return pl.String if dtype in (pl.Int128, pl.UInt128, pl.Categorical, pl.Enum) else dtype
