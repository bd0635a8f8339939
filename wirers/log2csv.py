import re
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import polars as pl

from donkey import Batch, Schema, Source, Wirer, wire

ENTRY = re.compile(r"(?P<TIME>\S+) \[(?P<LEVEL>\w+)\] (?P<MESSAGE>.*)")
BATCH_LINES = 10_000


@dataclass(frozen=True)
class LogSlurper:
    """Reads a log. Its field is a key, and `input.max_rows` and the like work unasked."""

    filename: Path

    @contextmanager
    def open(self):
        with self.filename.open(encoding="utf-8") as file:
            yield Source(Schema.of_text(ENTRY.groupindex), self._batches(file))

    def _batches(self, file):
        first = 1
        while lines := [line.removesuffix("\n") for line in islice(file, BATCH_LINES)]:
            texts = pl.Series("entry", lines)
            batch = Batch.of(texts.to_frame(), self.filename.name, first, "line")
            rows = texts.str.extract_groups(f"^{ENTRY.pattern}$").struct.unnest()
            yield batch.with_rows(rows).reject_where(rows["TIME"].is_null(), texts, "is no entry")
            first += len(lines)


class LogToCsvWirer(Wirer):
    slurper = wire(LogSlurper, "input")
