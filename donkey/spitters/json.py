"""Rows into a JSON array."""

from dataclasses import dataclass

from donkey.core.batch import Batch
from donkey.core.schema import Schema
from donkey.formats.pieces import join_utf8
from donkey.spitters.base import FileOutput
from donkey.spitters.jsonl import JsonlWriter


@dataclass(frozen=True, kw_only=True)
class JsonSpitter(FileOutput):
    """Writes a JSON array, with an object on each line. Numbers keep every digit."""

    keeps_mixed = True

    usual_extension = "json"

    def open(self, schema: Schema) -> "JsonWriter":
        return JsonWriter(self.stage(), schema)


class JsonWriter(JsonlWriter):
    _started = False

    def append(self, encoded: Batch) -> None:
        lead, self._started = b",\n" if self._started else b"[\n", True
        self.stream.writelines([lead, join_utf8(encoded.rows.to_series(), ",\n")])

    def finish(self) -> None:
        self.stream.write(b"\n]\n" if self._started else b"[]\n")
