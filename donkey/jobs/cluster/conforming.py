"""A share of the files may give other columns than all of them would: this evens that out."""

from dataclasses import dataclass

import polars as pl

from donkey.core.batch import Batch
from donkey.core.convert import Conversion, convert_batch
from donkey.core.errors import DataError
from donkey.core.roles import Step
from donkey.core.schema import Column, Schema
from donkey.core.text import as_json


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
        own = {column.name: self._match(schema, column) for column in self.whole}
        matched = {column.name for column in own.values() if column}
        if extra := [name for name in schema.names if name not in matched]:
            raise DataError(f"{self.source} has a column {extra[0]}, which earlier files lack")
        pairs = [(own[column.name], column) for column in self.whole]
        conversions = [
            Conversion(mine, wanted)
            for mine, wanted in pairs
            if mine and mine.dtype != wanted.dtype and not wanted.json
        ]

        def apply(batch: Batch) -> Batch:
            batch = convert_batch(batch, conversions)
            return batch.with_rows(pl.DataFrame([_values(batch, *pair) for pair in pairs]))

        return Step(self.whole, apply, pure=True)

    def _match(self, schema: Schema, wanted: Column) -> Column | None:
        if self.may_lack:
            return next((column for column in schema if column.name == wanted.name), None)
        if found := schema.find(wanted.name):
            return found
        raise DataError(f"{self.source} has no column {wanted.name}, which earlier files have")


def _values(batch: Batch, mine: Column | None, wanted: Column) -> pl.Series:
    if mine is None:
        return pl.Series(wanted.name, dtype=wanted.dtype).clear(len(batch))
    values = batch.rows[mine.name]
    if wanted.json and not mine.json:
        values = as_json(values, mine).set(values.is_null(), None)
    return values.alias(wanted.name)
