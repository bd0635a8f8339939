"""Frames in and rows out, for the steps that work by key."""

from contextlib import nullcontext
from dataclasses import dataclass, field

import polars as pl

from donkey import Batch, Schema, Source, Specification, Trebuchet


@dataclass
class Frame:
    """A Slurper of a DataFrame, in batches of `size`. Its text is untyped, as a CSV file's is."""

    rows: pl.DataFrame
    size: int = 1000
    name: str = "frame"

    def open(self):
        texts = [name for name, dtype in self.rows.schema.items() if dtype == pl.String]
        schema = Schema.of(self.rows.schema).with_columns(Schema.of_text(texts))
        starts = range(0, len(self.rows), self.size)
        batches = [Batch.of(self.rows.slice(at, self.size), self.name, at + 1) for at in starts]
        return nullcontext(Source(schema, batches))


@dataclass
class Collector:
    rows: list = field(default_factory=list)

    def open(self, schema):
        return self

    def write(self, batch):
        self.rows += batch.rows.rows()

    def prepare(self):
        pass

    commit = abort = prepare


def rows_of(keys=None, **slots):
    """The rows that a job gives."""
    collector = Collector()
    Trebuchet().launch(Specification(keys or {}), spitter=collector, **slots)
    return collector.rows
