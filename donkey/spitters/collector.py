"""Keeps a job's rows in memory, for a test or a notebook."""

from dataclasses import dataclass, field
from typing import Any

import polars as pl

from donkey.core.batch import Batch
from donkey.core.roles import Spitter, Writer
from donkey.core.schema import Schema
from donkey.types.json_values import unquote_json
from donkey.types.objects import values_of


class Collector(Spitter):
    """A Spitter that holds the rows of the last job that committed to it."""

    idempotent = True
    keeps_mixed = True

    def __init__(self) -> None:
        self._schema = Schema([])
        self._frame = pl.DataFrame()

    @property
    def rows(self) -> list[dict[str, Any]]:
        """A dict for each row, with the values that a function would get."""
        columns = [values_of(self._frame.get_column(c.name), c) for c in self._schema]
        names = self._schema.names
        return [dict(zip(names, cells, strict=True)) for cells in zip(*columns, strict=True)]

    @property
    def frame(self) -> pl.DataFrame:
        """As a Polars DataFrame, in which JSON, and a mix of strings and numbers, are text."""
        mixed = (self._frame.get_column(c.name) for c in self._schema if c.mixed and c.json)
        return self._frame.with_columns(map(unquote_json, mixed))

    def open(self, schema: Schema) -> Writer:
        return _CollectorWriter(self, schema)

    def store(self, schema: Schema, frame: pl.DataFrame) -> None:
        self._schema, self._frame = schema, frame


@dataclass
class _CollectorWriter:
    collector: Collector
    schema: Schema
    frames: list[pl.DataFrame] = field(default_factory=list)

    def write(self, batch: Batch) -> None:
        self.frames.append(batch.rows)

    def prepare(self) -> None:
        self.frames = [pl.concat(self.frames or [pl.DataFrame(schema=self.schema.dtypes)])]

    def commit(self) -> None:
        self.collector.store(self.schema, self.frames[0])

    def abort(self) -> None:
        self.frames = []
