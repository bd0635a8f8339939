"""Rows into a CSV file."""

from dataclasses import dataclass

import polars as pl

from donkey.core.batch import Batch
from donkey.core.fields import Separator
from donkey.core.schema import Schema
from donkey.spitters.base import FileOutput, FileWriter


@dataclass(frozen=True, kw_only=True)
class CsvSpitter(FileOutput):
    """Writes CSV."""

    delimiter: Separator = ","
    """What stands between cells."""

    def open(self, schema: Schema) -> "CsvWriter":
        writer = CsvWriter(self.stage())
        writer.delimiter = self.delimiter
        writer.stream.write(
            pl.DataFrame(schema=Schema.of_text(schema.names).dtypes)
            .write_csv(separator=self.delimiter)
            .encode()
        )
        return writer


class CsvWriter(FileWriter):
    delimiter = ","

    def append(self, encoded: Batch) -> None:
        text = encoded.rows.write_csv(include_header=False, separator=self.delimiter)
        self.stream.write(text.encode())
