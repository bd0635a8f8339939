"""Rows from Parquet files.

pyarrow reads them. Polars' own reader ignores checksums, panics on some time zones, and gives the
wrong time for an INT96 outside the years 1678 to 2261.
"""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, BinaryIO

import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq

from donkey.core.batch import Batch
from donkey.core.errors import DataError
from donkey.core.paths import display
from donkey.core.roles import Names, Source
from donkey.core.schema import Column, Schema
from donkey.core.types import type_name
from donkey.files.reading import open_input
from donkey.formats.arrow import column_of, series_of
from donkey.formats.header import matched
from donkey.slurpers.base import FileInput

BATCH_ROWS = 65_536
BATCH_BYTES = 8 << 20
BUFFER_BYTES = 1 << 16
NANOSECOND_RANGE = 2**63 // 1000


@dataclass(frozen=True, kw_only=True)
class ParquetSlurper(FileInput):
    """Reads Parquet, with the types that the file states."""

    @contextmanager
    def read(self) -> Iterator[Source]:
        first, *others = self.files()
        with ExitStack() as cleanup:
            reading = _Reading(cleanup.enter_context(self._opened(first)))

            def batches() -> Iterator[Callable[[], Batch]]:
                yield from reading.batches(reading.first, self.max_rows)
                cleanup.close()
                for path in others:
                    with self._opened(path) as file:
                        yield from reading.batches(file, self.max_rows)

            yield Source(reading.first.schema, batches(), reading.narrow)

    @contextmanager
    def _opened(self, path: Path) -> Iterator["_File"]:
        with open_input(path, self.run, seekable=True) as stream:
            yield _File(stream, display(path))


class _File:
    def __init__(self, stream: BinaryIO, source: str) -> None:
        self.source = source
        self._stream = stream
        with self.named_faults():
            self.reader = self._open("ns")
            old = [leaf.path for leaf in self.reader.schema if leaf.physical_type == "INT96"]
            if old and not self._has_nanoseconds(old):
                self.reader = self._open("us")
            self.schema = Schema(map(column_of, self.reader.schema_arrow))

    @contextmanager
    def named_faults(self) -> Iterator[None]:
        try:
            yield
        except (pa.ArrowException, OSError, ValueError, pl.exceptions.PolarsError) as error:
            reason = str(error).strip().partition("\n")[0]
            raise DataError(
                f"{self.source} is cut off, corrupt or not Parquet: {reason}"
            ) from error

    def _open(self, old_unit: str) -> Any:
        return pq.ParquetFile(
            self._stream,
            buffer_size=BUFFER_BYTES,
            pre_buffer=False,
            coerce_int96_timestamp_unit=old_unit,
            page_checksum_verification=True,
        )

    def _has_nanoseconds(self, columns: list[str]) -> bool:
        """INT96 holds any year to the nanosecond, and no other type does: see which is needed."""
        fine = far = False
        both = (r.iter_batches(columns=columns) for r in (self.reader, self._open("us")))
        for nano, micro in zip(*both, strict=True):
            for exact, rough in zip(*map(_times, map(pl.DataFrame, (nano, micro))), strict=True):
                near = rough.abs() < NANOSECOND_RANGE
                fine, far = fine or ((exact % 1000 != 0) & near).any(), far or not near.all()
        if fine and far:
            raise DataError(
                f"{self.source} has times with nanoseconds and times outside the years"
                " 1678 to 2261, and no type holds both"
            )
        return fine


def _times(columns: pl.DataFrame) -> Iterator[pl.Series]:
    for values in columns:
        if values.dtype == pl.Datetime:
            yield values.to_physical()
        elif values.dtype == pl.Struct:
            yield from _times(values.struct.unnest())
        elif values.dtype.is_nested():
            lists = values.map.entries() if values.dtype == pl.Map else values
            yield from _times(lists.explode().to_frame())


class _Reading:
    def __init__(self, first: _File) -> None:
        self.first = first
        self._wanted = frozenset(first.schema.names)

    def narrow(self, wanted: Names) -> None:
        self._wanted = wanted

    def batches(self, file: _File, most_rows: int | None) -> Iterator[Callable[[], Batch]]:
        names = {own: ours for own, ours in self._matched(file).items() if ours in self._wanted}
        facts = file.reader.metadata
        size = sum(facts.row_group(at).total_byte_size for at in range(facts.num_row_groups))
        fitting = BATCH_BYTES * facts.num_rows // max(size, 1) + 1
        rows = min(fitting, most_rows or BATCH_ROWS, BATCH_ROWS)
        row = 1
        with file.named_faults():
            for records in file.reader.iter_batches(rows, columns=[*names], use_threads=False):
                yield partial(self._batch, file, records, names, row)
                row += records.num_rows
        if row - 1 != facts.num_rows:
            raise DataError(
                f"{file.source} is corrupt: it states {facts.num_rows:,} rows and has {row - 1:,}"
            )

    def _batch(self, file: _File, records: Any, names: dict[str, str], row: int) -> Batch:
        with file.named_faults():
            records.validate(full=True)
            read = {ours: series_of(own, records[own]) for own, ours in names.items()}
        nulls = pl.repeat(None, records.num_rows, eager=True)
        columns = {c.name: read.get(c.name, nulls).cast(c.dtype) for c in self.first.schema}
        return Batch.of(pl.DataFrame(columns), file.source, row)

    def _matched(self, file: _File) -> dict[str, str]:
        """The first file's name for each of this one's columns, which must be of the same type."""
        first = self.first
        names = matched(file.schema.names, first.schema.names, file.source, first.source)
        known = {column.name: column for column in first.schema}
        for column, name in zip(file.schema, names, strict=True):
            if not _holds(known[name], column):
                raise DataError(
                    f"{file.source}: its column {name} is {type_name(column)},"
                    f" but that of {first.source} is {type_name(known[name])}"
                )
        return dict(zip(file.schema.names, names, strict=True))


def _holds(ours: Column, other: Column) -> bool:
    narrower = (ours.dtype == pl.Int64 and other.dtype in (pl.Int8, pl.Int16, pl.Int32)) or (
        other.dtype == pl.Null
    )
    return narrower or (ours.dtype, ours.json) == (other.dtype, other.json)
