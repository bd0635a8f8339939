"""Reading Parquet files.

pyarrow reads them. Polars' own reader ignores checksums, panics on some time zones, and returns the
wrong time for an INT96 outside the years 1678 to 2261.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any, BinaryIO
from urllib.parse import unquote

import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq

from donkey.core.batch import Batch, Fault
from donkey.core.errors import DataError
from donkey.core.far_dates import dates_in
from donkey.core.roles import Names
from donkey.core.schema import Column, Schema, fold_name
from donkey.formats.arrow import column_of, series_of
from donkey.formats.glob_columns import GlobColumns, fill_columns
from donkey.formats.parquet import durations
from donkey.types.names import type_name

BATCH_ROWS = 65_536
BATCH_BYTES = 8 << 20
BATCH_CELLS = 2_000_000
"""A cell may take a few bits in the file, and takes up to 16 bytes in a batch."""
BUFFER_BYTES = 1 << 16
WORTH_DICTIONARIES = 2_000
"""Rows in a row group."""
TEXTS = (pa.string(), pa.large_string(), pa.string_view())
NANOSECOND_RANGE = 2**63 // 1000
NARROW = (pl.Null, pl.Int8, pl.Int16, pl.Int32)
"""Each holds the values of those before it, and a long holds them all."""
NULL_PARTITION = "__HIVE_DEFAULT_PARTITION__"


class ParquetFile:
    def __init__(
        self,
        stream: BinaryIO,
        source: str,
        partitions: dict[str, str | None],
        is_text: Callable[[str], bool],
    ) -> None:
        """`is_text` tells the columns that the job asks for as text."""
        self.source, self._is_text = source, is_text
        self._stream = stream
        with self.naming_faults():
            self._unit, self.reader = "ns", self._open("ns")
            old = [leaf.path for leaf in self.reader.schema if leaf.physical_type == "INT96"]
            if old and not self._has_nanoseconds(old):
                self._unit, self.reader = "us", self._open("us")
            self._durations = self._find_durations()
            columns = list(map(self._column, self.reader.schema_arrow))
        stored = {fold_name(column.name) for column in columns}
        self.partitions = {
            n: value for n, value in partitions.items() if fold_name(n) not in stored
        }
        try:
            self.schema = Schema([*columns, *Schema.of_text(self.partitions)])
        except DataError as error:
            raise DataError(f"{source}: {error}") from None

    @contextmanager
    def naming_faults(self) -> Iterator[None]:
        try:
            yield
        except (pa.ArrowException, OSError, ValueError, pl.exceptions.PolarsError) as error:
            reason = str(error).strip().partition("\n")[0]
            raise DataError(
                f"{self.source} is cut off, corrupt or not Parquet: {reason}"
            ) from error

    def records(self, names: list[str], most_rows: int | None) -> Iterator[Any]:
        """These columns, in Arrow's record batches."""
        facts = self.reader.metadata
        groups = [facts.row_group(at) for at in range(facts.num_row_groups)]
        size = sum(group.total_byte_size for group in groups)
        row_limit = BATCH_BYTES * facts.num_rows // max(size, 1) + 1
        reader = self.reader
        if facts.num_rows >= WORTH_DICTIONARIES * len(groups):
            fields = reader.schema_arrow
            texts = {field.name for field in fields if field.type in TEXTS}.intersection(names)
            as_dictionaries = [
                at
                for at, leaf in enumerate(reader.schema)
                if leaf.name == leaf.path in texts
                and _has_small_dictionary([group.column(at) for group in groups])
            ]
            reader = self._open(self._unit, metadata=facts, read_dictionary=as_dictionaries)
        row_limit = min(row_limit, BATCH_CELLS // max(len(names), 1) + 1)
        rows = min(row_limit, most_rows or BATCH_ROWS, BATCH_ROWS)
        yield from reader.iter_batches(rows, columns=names)

    def values(self, name: str, array: Any) -> tuple[pl.Series, dict[int, Fault]]:
        """A column's values, and the rows in which it has none to return."""
        if not (leaves := self._durations.get(name)):
            return series_of(name, array), {}
        array, with_months = durations.read_durations(array, leaves, as_iso=self._is_text(name))
        fault = Fault(
            "the interval has months, whose length is not fixed",
            name,
            "To read it as ISO 8601 text, such as P1M, give the column the type string.",
        )
        return series_of(name, array), dict.fromkeys(with_months, fault)

    def _column(self, field: Any) -> Column:
        if field.name not in self._durations:
            return column_of(field)
        return Column(field.name, self.values(field.name, pa.nulls(0, field.type))[0].dtype)

    def _find_durations(self) -> dict[str, durations.Leaves]:
        found: dict[str, durations.Leaves] = {}
        stored = iter(self.reader.schema)
        for field in self.reader.schema_arrow:
            own = enumerate(islice(stored, durations.count_leaves(field.type)))
            intervals = {at: "interval" for at, leaf in own if leaf.converted_type == "INTERVAL"}
            if leaves := intervals or durations.read_leaves_note(field):
                found[field.name] = leaves
        return found

    def _open(self, old_unit: str, **options: Any) -> Any:
        return pq.ParquetFile(
            self._stream,
            buffer_size=BUFFER_BYTES,
            pre_buffer=False,
            coerce_int96_timestamp_unit=old_unit,
            page_checksum_verification=True,
            **options,
        )

    def _has_nanoseconds(self, columns: list[str]) -> bool:
        """INT96 holds any year to the nanosecond, and no other type does: see which is needed."""
        fine = far = False
        both = (r.iter_batches(columns=columns) for r in (self.reader, self._open("us")))
        for nano, micro in zip(*both, strict=True):
            for exact, rough in zip(*map(dates_in, map(pl.DataFrame, (nano, micro))), strict=True):
                near = rough.to_physical().abs() < NANOSECOND_RANGE
                fine = fine or ((exact.to_physical() % 1000 != 0) & near).any()
                far = far or not near.all()
        if fine and far:
            raise DataError(
                f"{self.source} has times with nanoseconds and times outside the years"
                " 1678 to 2261, and no type holds both"
            )
        return fine


class DataSet:
    """The files of a glob, read as one."""

    def __init__(self, first: ParquetFile, columns: GlobColumns) -> None:
        self.first, self.schema, self._columns = first, first.schema, columns
        self._sources = dict.fromkeys(self._add_names(first), first.source)
        """The first file that has each column."""
        self._wanted: Names | None = None

    def widen(self, file: ParquetFile) -> None:
        """A column that the first file has as nulls or small integers may need more in another.

        A union also gains the file's new columns.
        """
        known = {column.name: column for column in self.schema}
        theirs = (
            replace(c, name=n) for c, n in zip(file.schema, self._add_names(file), strict=True)
        )
        wider = [c for c in theirs if _holds(c, known.get(c.name, c))]
        self.schema = Schema(self.schema.with_columns(wider), self._columns.notes)
        self._sources = {column.name: file.source for column in wider} | self._sources

    def narrow(self, wanted: Names) -> None:
        self._wanted = wanted

    def batches(self, file: ParquetFile, most_rows: int | None) -> Iterator[Callable[[], Batch]]:
        names, wanted = self._match_columns(file), self._wanted
        names = {own: ours for own, ours in names.items() if wanted is None or ours in wanted}
        facts = file.reader.metadata
        row = 1
        with file.naming_faults():
            stored = [name for name in names if name not in file.partitions]
            for records in file.records(stored, most_rows):
                yield partial(self._batch, file, records, names, row)
                row += records.num_rows
        if row - 1 != facts.num_rows:
            raise DataError(
                f"{file.source} is corrupt: it states {facts.num_rows:,} rows and has {row - 1:,}"
            )

    def _batch(self, file: ParquetFile, records: Any, names: dict[str, str], row: int) -> Batch:
        with file.naming_faults():
            records.validate(full=True)
            read = {}
            faults: dict[int, Fault] = {}
            for own, ours in names.items():
                if own in file.partitions:
                    value = file.partitions[own]
                    read[ours] = pl.repeat(value, records.num_rows, dtype=pl.String, eager=True)
                else:
                    read[ours], own_faults = file.values(own, records[own])
                    faults |= own_faults
        rows = fill_columns(read, self.schema, records.num_rows)
        return Batch.of(rows, file.source, row).reject(faults)

    def _add_names(self, file: ParquetFile) -> list[str]:
        return self._columns.add(file.schema.names, file.source)

    def _match_columns(self, file: ParquetFile) -> dict[str, str]:
        """The first file's name for each of this one's columns, which must be of the same type."""
        names = self._add_names(file)
        known = {column.name: column for column in self.schema}
        for column, name in zip(file.schema, names, strict=True):
            if not _holds(known[name], column):
                raise DataError(
                    f"{file.source}: its column {name} is {type_name(column)},"
                    f" but that of {self._sources[name]} is {type_name(known[name])}"
                )
        return dict(zip(file.schema.names, names, strict=True))


def _has_small_dictionary(chunks: list[Any]) -> bool:
    """Whether a column's cells are numbers in a small dictionary, which is decoded just once.

    Text that has outgrown its dictionary takes over four bytes a cell.
    """
    small = sum(chunk.total_uncompressed_size - 4 * chunk.num_values for chunk in chunks) < 0
    return small and not any(name.startswith("DELTA") for c in chunks for name in c.encodings)


def _holds(ours: Column, other: Column) -> bool:
    widths = (*NARROW, pl.Int64)
    if ours.dtype in widths and other.dtype in widths:
        return widths.index(ours.dtype) >= widths.index(other.dtype)
    return other.dtype == pl.Null or (ours.dtype, ours.json) == (other.dtype, other.json)


def partitions_of(path: Path, root: Path) -> dict[str, str | None]:
    """The columns that a data set keeps in the names of its folders below the root.

    >>> partitions_of(Path("a=0/sales/year=2024/city=New%20York/x=1.parquet"), Path("a=0/sales"))
    {'year': '2024', 'city': 'New York'}
    """
    folders = path.parent.relative_to(root).parts if path.parent.is_relative_to(root) else ()
    pairs = (folder.split("=", 1) for folder in folders if "=" in folder[1:])
    return {
        unquote(name): None if value == NULL_PARTITION else unquote(value) for name, value in pairs
    }
