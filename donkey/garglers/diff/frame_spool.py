"""Frames put aside on disk and fetched in any order, so that memory stays flat.

pyarrow writes and reads them, in a third of the time of Polars' own IPC. It is imported with the
first frame, since most runs put none aside.
"""

from collections.abc import Callable, Iterable, Sequence
from functools import partial
from itertools import pairwise
from typing import Any, NamedTuple

import polars as pl

from donkey.core import pool
from donkey.core.schema import unnamed
from donkey.files.spooling import ByteSpool, Span


class Ticket(NamedTuple):
    span: Span
    schema: pl.Schema
    arrow_schema: Any


class FrameSpool:
    """Any thread may `put` and `get`."""

    def __init__(self) -> None:
        self._bytes = ByteSpool()

    def put(self, frame: pl.DataFrame) -> Ticket:
        return self._put(map(_compact, frame), frame.schema, [0, frame.height])[0]

    def put_parts(
        self, frame: pl.DataFrame, order: pl.Series, bounds: Iterable[int]
    ) -> list[Ticket]:
        """The rows at the positions in `order`, cut at the bounds. It waits for the pool."""
        arrays = pool.mapped(lambda column: _compact(unnamed(column).rechunk()[order]), frame)
        return self._put(arrays, frame.schema, bounds)

    def get(self, *tickets: Ticket, only: Any = None) -> pl.DataFrame:
        """As one frame, so they must have the same columns. `only` has the positions wanted."""
        return _frame(_joined([self._records(t) for t in tickets]), tickets[0].schema, only)

    def held(self, tickets: Sequence[Ticket], names: list[str]) -> Callable[[Any], pl.DataFrame]:
        """These columns, packed in memory, as a function from positions to their rows."""
        import pyarrow as pa

        schema = tickets[0].schema
        numbers = [schema.names().index(name) for name in names]
        # Each is copied, so that the other columns can go.
        parts = [pa.concat_batches([self._records(t).select(numbers)]) for t in tickets]
        return partial(_frame, _joined(parts), pl.Schema({name: schema[name] for name in names}))

    def close(self) -> None:
        self._bytes.close()

    def _records(self, ticket: Ticket) -> Any:
        import pyarrow as pa

        return pa.ipc.read_record_batch(self._bytes.get(ticket.span), ticket.arrow_schema)

    def _put(self, arrays: Iterable[Any], schema: pl.Schema, bounds: Iterable[int]) -> list[Ticket]:
        import pyarrow as pa

        records = pa.record_batch({str(n): array for n, array in enumerate(arrays)})
        arrow_schema = records.schema
        messages = (records[first:end].serialize() for first, end in pairwise(bounds))
        return [Ticket(self._bytes.put(message), schema, arrow_schema) for message in messages]


def _joined(parts: list[Any]) -> Any:
    import pyarrow as pa

    return pa.concat_batches(parts) if parts[1:] else parts[0]


def _frame(records: Any, schema: pl.Schema, only: Any) -> pl.DataFrame:
    from donkey.formats.arrow import imported

    records = records if only is None else records.take(pl.Series(only).to_arrow())
    columns = zip(map(imported, records.columns), schema.items(), strict=True)
    return pl.DataFrame(
        {name: c if c.dtype == dtype else c.cast(dtype) for c, (name, dtype) in columns}
    )


def _compact(values: pl.Series) -> Any:
    """Without views, which would bring along all the text that they point into."""
    if values.dtype == pl.String:
        return values.to_arrow(compat_level=pl.CompatLevel.newest()).cast("string")
    plain = unnamed(values).cast(_plain(values.dtype))
    return plain.to_arrow(compat_level=pl.CompatLevel.oldest())


def _plain(dtype: Any) -> Any:
    """Text stands in for the types that Arrow lacks, or keeps apart in dictionaries."""
    if isinstance(dtype, pl.Struct):
        return pl.Struct({field.name: _plain(field.dtype) for field in dtype.fields})
    if isinstance(dtype, pl.List | pl.Array):
        return pl.List(_plain(dtype.inner))
    return pl.String if dtype in (pl.Int128, pl.UInt128, pl.Categorical, pl.Enum) else dtype
