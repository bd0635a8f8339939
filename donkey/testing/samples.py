"""Sample rows, and parts that stand in for the two ends of a job."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

import polars as pl

from donkey.core.batch import Batch
from donkey.core.roles import Source
from donkey.core.schema import Schema

NAMES = ("Fred", "O'Brien", 'the "early" shift', "Zoë 🐴", None, "00742", "NA", "a,b;<c>&", "=1+1")
MANY = 3_000


def sample(count: int = len(NAMES)) -> pl.DataFrame:
    """Two columns of text: ID, which counts from `r1`, and NAME, which is hard to quote."""
    rows = [(f"r{at + 1}", NAMES[at % len(NAMES)]) for at in range(count)]
    return pl.DataFrame(rows, {"ID": pl.String, "NAME": pl.String}, orient="row")


@dataclass(frozen=True)
class FrameSlurper:
    """Yields the rows of a DataFrame."""

    rows: pl.DataFrame
    schema: Schema | None = None
    batch_rows: int = 1_000

    @contextmanager
    def open(self) -> Iterator[Source]:
        starts = range(0, self.rows.height, self.batch_rows)
        batches = (Batch.of(self.rows.slice(at, self.batch_rows), "frame", at + 1) for at in starts)
        yield Source(self.schema or Schema.of(self.rows.schema), batches)


@dataclass
class RowsSpitter:
    """Keeps what a job writes: its `schema`, and the `batches` as they came."""

    schema: Schema = field(default_factory=lambda: Schema([]))
    batches: list[Batch] = field(default_factory=list)

    @property
    def frame(self) -> pl.DataFrame:
        return pl.concat([pl.DataFrame(schema=self.schema.dtypes), *(b.rows for b in self.batches)])

    @property
    def rows(self) -> list[tuple[Any, ...]]:
        return self.frame.rows()

    def open(self, schema: Schema) -> "RowsSpitter":
        self.schema, self.batches = schema, []
        return self

    def write(self, batch: Batch) -> None:
        self.batches.append(batch)

    def prepare(self) -> None:
        """Nothing can fail."""

    def commit(self) -> None:
        """The rows are already in place."""

    def abort(self) -> None:
        self.batches = []
