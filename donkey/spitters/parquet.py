"""Rows into a Parquet file."""

from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from io import BytesIO
from typing import Any, Literal

import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq

from donkey.core.batch import Batch
from donkey.core.errors import DataError
from donkey.core.schema import Schema
from donkey.files.staging import DirectFile
from donkey.formats.arrow import array_of
from donkey.formats.parquet.durations import spell_durations
from donkey.spitters.base import FileOutput, FileWriter

GROUP_ROWS = 120_000
GROUP_BYTES = 32 << 20
BUFFER_BYTES = 1 << 20
# A column of unique values gives up its dictionary at this size, and the sooner the quicker.
DICTIONARY_BYTES = 1 << 17


@dataclass(frozen=True, kw_only=True)
class ParquetSpitter(FileOutput):
    """Writes Parquet, with each column's type and a checksum on each page."""

    codec: Literal["snappy", "zstd", "gzip", "lz4", "brotli", "none"] = "snappy"
    """How the pages are compressed."""
    duration: Literal["arrow", "text"] = "arrow"
    """How to store durations: as the `arrow` type, or as ISO 8601 `text` for DuckDB and Spark."""

    binary = True
    usual_extension = "parquet"
    declares_types = True

    def open(self, schema: Schema) -> "ParquetWriter":
        return ParquetWriter(self.stage(), schema, self)


class ParquetWriter(FileWriter):
    """A thread of its own encodes each row group, in memory, while the next one is gathered."""

    def __init__(self, file: DirectFile, schema: Schema, keys: ParquetSpitter) -> None:
        super().__init__(file)
        self._schema, self._keys = schema, keys
        self._encoder = ThreadPoolExecutor(1, thread_name_prefix="donkey-parquet")
        self._encoding: Future[None] | None = None
        self._encoded = BytesIO()
        # Without a buffer, each page would wait for the GIL.
        self._buffer = pa.BufferedOutputStream(pa.PythonFile(self._encoded, "w"), BUFFER_BYTES)
        self._group: list[Any] = []
        self._rows = self._bytes = 0
        # An interrupt while the thread starts would leave it at work where `abort` can't wait.
        self._encoder.submit(int).result()
        try:
            self._writer = pq.ParquetWriter(
                self._buffer,
                self._records(pl.DataFrame(schema=schema.dtypes)).schema,
                compression=keys.codec,
                dictionary_pagesize_limit=DICTIONARY_BYTES,
                store_decimal_as_integer=True,
                write_page_checksum=True,
            )
        except pa.ArrowException as error:
            raise DataError(f"{file.name} can't hold these columns: {error}") from error

    def append(self, encoded: Batch) -> None:
        self._group.append(records := self._records(encoded.rows))
        self._rows += records.num_rows
        self._bytes += records.get_total_buffer_size()
        if self._rows >= GROUP_ROWS or self._bytes >= GROUP_BYTES:
            self._write_group()

    def finish(self) -> None:
        self._write_group()
        self._encoder.shutdown()
        self._write_encoded()
        self._writer.close()
        self._write_encoded()

    def abort(self) -> None:
        self._encoder.shutdown()
        with suppress(OSError, pa.ArrowException):
            self._writer.close()
        super().abort()

    def _records(self, rows: pl.DataFrame) -> Any:
        arrays = [array_of(rows[column.name], column) for column in self._schema]
        if self._keys.duration == "arrow":
            return pa.record_batch(arrays, names=self._schema.names)
        pairs = list(map(spell_durations, self._schema.names, arrays))
        return pa.record_batch([array for _, array in pairs], pa.schema(f for f, _ in pairs))

    def _write_group(self) -> None:
        if self._group:
            self._write_encoded()
            table = pa.Table.from_batches(self._group)
            self._encoding = self._encoder.submit(self._writer.write_table, table)
        self._group, self._rows, self._bytes = [], 0, 0

    def _write_encoded(self) -> None:
        if self._encoding:
            self._encoding.result()
        self._buffer.flush()
        self.stream.write(self._encoded.getvalue())
        self._encoded.seek(0)
        self._encoded.truncate()
