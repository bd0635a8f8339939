"""Rows into JSON Lines."""

from dataclasses import dataclass

from donkey.core.batch import Batch
from donkey.core.schema import Schema
from donkey.files.staging import DirectFile
from donkey.formats.json.writing import encode_objects
from donkey.formats.pieces import join_utf8
from donkey.spitters.base import FileOutput, FileWriter


@dataclass(frozen=True, kw_only=True)
class JsonlSpitter(FileOutput):
    """Writes a JSON object on each line. Numbers keep every digit."""

    keeps_mixed = True

    usual_extension = "jsonl"

    def open(self, schema: Schema) -> "JsonlWriter":
        return JsonlWriter(self.stage(), schema)


class JsonlWriter(FileWriter):
    def __init__(self, file: DirectFile, schema: Schema) -> None:
        super().__init__(file)
        self._schema = schema

    def encode(self, batch: Batch) -> Batch:
        return batch.with_rows(encode_objects(batch.rows, self._schema))

    def append(self, encoded: Batch) -> None:
        self.stream.writelines([join_utf8(encoded.rows.to_series(), "\n"), b"\n"])
