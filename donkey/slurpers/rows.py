"""Rows that a Python program hands in: a table, or an iterable of mappings."""

import json
import sys
from collections import ChainMap
from collections.abc import Iterable, Iterator, Mapping
from contextlib import closing, contextmanager
from dataclasses import dataclass
from itertools import chain, islice
from typing import Any, NamedTuple

import polars as pl
import pyarrow as pa

from donkey.core.batch import Batch, Fault, positions
from donkey.core.errors import DataError
from donkey.core.origin import locate_positions
from donkey.core.roles import Source
from donkey.core.schema import NO_RECORDS, Column, Schema
from donkey.files.spooling import ObjectSpool
from donkey.formats.arrow import column_of, series_of
from donkey.slurpers.base import Input
from donkey.types.objects import describe_value
from donkey.user_code.results import NO_ARGUMENTS, InferredColumn
from donkey.user_code.table import RecordedRows, ResultTable

SOURCE = "the input"
UNKNOWN = {NO_RECORDS: True}
FRAME_BATCH_ROWS = 50_000
# As Python's objects, rows take ten times the room.
MAPPING_BATCH_CELLS = 100_000


@dataclass(frozen=True, kw_only=True)
class RowsSlurper(Input):
    """Reads a Polars, pandas or Arrow table, or any iterable of mappings."""

    rows: Any
    """The table or the iterable."""

    @contextmanager
    def read(self) -> Iterator[Source]:
        if isinstance(self.rows, Iterator | pa.RecordBatchReader):
            self.progress.repeatable = False
        if isinstance(self.rows, pl.LazyFrame) or hasattr(self.rows, "__arrow_c_stream__"):
            yield _read_table(self.rows)
        else:
            with closing(ObjectSpool[tuple[int, int, RecordedRows]]()) as spool:
                yield _read_mappings(islice(self.rows, self.max_rows), spool)


def _read_mappings(
    rows: Iterable[Any], spool: ObjectSpool[tuple[int, int, RecordedRows]]
) -> Source:
    """The rows wait on disk until all keys and types are known.

    They are drawn on the launching thread, which a generator over a database's cursor may need.
    """
    table, count = ResultTable(SOURCE, Schema([]), {}), 0
    for chunk in _in_chunks(rows):
        table.add(chunk)
        spool.put((count + 1, len(chunk), table.record()))
        count += len(chunk)
    if count and not table.columns:
        raise DataError(f"the rows of {SOURCE} have no keys")

    def batches() -> Iterator[Batch]:
        for first, length, recorded in spool:
            values = {name: column.values for name, column in recorded.columns.items()}
            batch = Batch(pl.DataFrame(), positions(length), _MappingOrigin(first, values))
            yield table.to_batch(batch, recorded)

    return Source(table.schema() if count else Schema([], UNKNOWN), batches())


def _in_chunks(rows: Iterable[Any]) -> Iterator[list[dict[Any, Any]]]:
    """Each row is copied as it comes, since a generator may yield one dict again and again."""
    chunk, cells = [], 0
    for number, row in enumerate(rows, 1):
        if type(row) is not dict and not isinstance(row, Mapping):
            raise DataError(f"{SOURCE}, row {number}: {describe_value(row)} is not a mapping")
        try:
            chunk.append(NO_ARGUMENTS.snapshot(row))
        except RecursionError:
            raise DataError(f"{SOURCE}, row {number}: it is nested too deeply") from None
        if (cells := cells + len(row) + 10) > MAPPING_BATCH_CELLS:
            yield chunk
            chunk, cells = [], 0
    if chunk:
        yield chunk


@dataclass(frozen=True)
class _MappingOrigin:
    first: int
    values: dict[str, list[Any]]
    unit: str = "row"

    def locate(self, ids: pl.Series) -> tuple[pl.Series, pl.Series]:
        return locate_positions(SOURCE, self.first, ids)

    def texts(self, ids: pl.Series) -> list[str]:
        rows = ({name: own[at] for name, own in self.values.items()} for at in ids)
        return [json.dumps(row, default=str, ensure_ascii=False) for row in rows]


class _Values(NamedTuple):
    """One column of a table, in a type that every part knows."""

    column: Column
    series: pl.Series
    faults: dict[int, Fault]


def _read_table(table: Any) -> Source:
    parts = _split_table(table)
    first = next(parts)

    def batches() -> Iterator[Batch]:
        count = 0
        for columns in chain([first], parts):
            frame = pl.DataFrame({each.column.name: each.series for each in columns})
            faults = dict(ChainMap(*(each.faults for each in columns)))
            for start in range(0, frame.height, FRAME_BATCH_ROWS):
                batch = Batch.of(frame.slice(start, FRAME_BATCH_ROWS), SOURCE, count + start + 1)
                own = range(start, start + len(batch))
                yield batch.reject({at - start: f for at, f in faults.items() if at in own})
            count += frame.height

    return Source(Schema((each.column for each in first), {} if first else UNKNOWN), batches())


def _split_table(table: Any) -> Iterator[list[_Values]]:
    """A table in memory is one part. A stream starts with an empty one, for its columns."""
    pandas = sys.modules.get("pandas")  # If nobody has imported it, this is none of its tables.
    if pandas and isinstance(table, pandas.DataFrame):
        # An index that has a name holds data. One that has none only counts the rows.
        named = [name for name in table.index.names if name not in (None, *table.columns)]
        table = table.reset_index(named) if named else table
        yield [_from_pandas(str(name), values) for name, values in table.items()]
    elif isinstance(table, pl.DataFrame):
        yield list(map(_from_polars, table))
    elif isinstance(table, pl.LazyFrame):
        for frame in chain([pl.DataFrame(schema=table.collect_schema())], table.collect_batches()):
            yield list(map(_from_polars, frame))
    else:
        reader = pa.RecordBatchReader.from_stream(table)
        for part in chain([pa.RecordBatch.from_pylist([], reader.schema)], reader):
            yield list(map(_from_arrow, part.schema, part.columns))


def _from_pandas(name: str, values: Any) -> _Values:
    """NaN is pandas' null. Objects are not left to Arrow, which would cut them to one type."""
    if values.dtype == object:
        pairs = zip(values.tolist(), values.isna().tolist(), strict=True)
        return _from_python(name, [None if is_null else value for value, is_null in pairs])
    if values.dtype.name.startswith(("period", "interval")):  # Arrow has only their codes.
        return _from_pandas(name, values.astype("string"))
    array = pa.array(values, from_pandas=True)
    array = array.combine_chunks() if isinstance(array, pa.ChunkedArray) else array
    return _from_arrow(pa.field(name, array.type), array)


def _from_polars(values: pl.Series) -> _Values:
    if values.dtype == pl.Object:
        return _from_python(values.name, values.to_list())
    if values.dtype in (pl.String, pl.Int128, pl.UInt128):  # Spared a copy, or unknown to Arrow.
        return _Values(Column(values.name, values.dtype), values, {})
    array = values.rechunk().to_arrow()
    return _from_arrow(pa.field(values.name, array.type), array)


def _from_arrow(field: Any, array: Any) -> _Values:
    return _Values(column_of(field), series_of(field.name, array), {})


def _from_python(name: str, values: list[Any]) -> _Values:
    inferred = InferredColumn(name, Schema([]))
    series, faults = inferred.to_series(inferred.record(values), pl.DataFrame())
    return _Values(inferred.column, series, faults)
