"""A share of the files may give other columns than all of them would: this evens that out."""

from dataclasses import dataclass

import polars as pl

from donkey.core.batch import Batch
from donkey.core.roles import Step
from donkey.core.schema import Column, Schema, match_names
from donkey.types import Conversion, convert_batch
from donkey.types.text import as_json


@dataclass(frozen=True)
class Conform:
    """Gives rows the columns of `whole`, matched by name."""

    whole: Schema
    source: str
    may_lack: bool = False
    """Whether a column that is absent holds nulls, as in JSON, or is an error, as in CSV."""

    def bind(self, schema: Schema) -> Step:
        if schema.columns == self.whole.columns:
            return Step(self.whole, lambda batch: batch, pure=True)
        own = dict(zip(self._names(schema), schema, strict=True))
        pairs = [(own.get(column.name), column) for column in self.whole]
        conversions = [
            Conversion(mine, wanted)
            for mine, wanted in pairs
            if mine and mine.dtype != wanted.dtype and not wanted.json
        ]

        def apply(batch: Batch) -> Batch:
            batch = convert_batch(batch, conversions)
            return batch.with_rows(pl.DataFrame([_values(batch, *pair) for pair in pairs]))

        return Step(self.whole, apply, pure=True)

    def _names(self, schema: Schema) -> list[str]:
        """The share's columns, as the whole spells them."""
        lacking = set(self.whole.names).difference(schema.names) if self.may_lack else ()
        wanted = [name for name in self.whole.names if name not in lacking]
        return match_names(schema.names, wanted, self.source, "an earlier file")


def _values(batch: Batch, mine: Column | None, wanted: Column) -> pl.Series:
    if mine is None:
        return pl.Series(wanted.name, dtype=wanted.dtype).clear(len(batch))
    values = batch.rows[mine.name]
    if wanted.json and not mine.json:
        values = as_json(values, mine).set(values.is_null(), None)
    return values.alias(wanted.name)
