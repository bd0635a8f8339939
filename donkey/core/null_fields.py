"""A job may name a field that one day's JSON does not show, as when every `items` is `[]`.

`flatten` notes the columns in which it found no values. A part that asks for a field of one is
bound again, to a schema with that field in the column's place, and gets nulls for it.
"""

from collections.abc import Callable
from typing import TypeVar

import polars as pl

from donkey.core.batch import Batch
from donkey.core.errors import MissingColumn
from donkey.core.schema import FIELDS_UNKNOWN, Column, Schema, is_within

T = TypeVar("T")


def bind_with_null_fields(bind: Callable[[Schema], T], schema: Schema) -> tuple[T, Schema]:
    """What `bind` returns, and the schema that it accepted."""
    while True:
        try:
            return bind(schema), schema
        except MissingColumn as missing:
            name = missing.name
            if not schema.may_have(name) or schema.find(name):
                raise
        parents = {outer for outer in schema.notes[FIELDS_UNKNOWN] if is_within(name, outer)}
        kept = [column for column in schema if column.name not in parents]
        schema = Schema([*kept, Column(name, untyped=True)], schema.notes)


def add_null_fields(batch: Batch, schema: Schema) -> Batch:
    rows, nulls = batch.rows.to_dict(), pl.Series(dtype=pl.String).clear(len(batch))
    return batch.with_rows(pl.DataFrame({name: rows.get(name, nulls) for name in schema.names}))
