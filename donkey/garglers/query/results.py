"""A query's result, in Donkey's columns."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import polars as pl

from donkey.core.errors import ConfigError
from donkey.core.schema import Column, Schema, fold_name
from donkey.formats.arrow import column_of, series_of
from donkey.garglers.query.coercion import places_of
from donkey.garglers.query.engine import Engine
from donkey.garglers.query.syntax import quote_text
from donkey.garglers.query.texts import FINE_PLACES
from donkey.types.names import MOST_DIGITS

# Arrow has no type for these, or none that Polars reads.
AS_TEXT = ("BIT", "BIGNUM", "UUID", "TIME WITH TIME ZONE", "VARIANT", "UNION", "GEOMETRY", "ENUM")


def run_query(
    engine: Engine, sql: str, inputs: Sequence[Column]
) -> tuple[Schema, Iterator[pl.DataFrame]]:
    """A column that has the name and the type of one of the `inputs` is taken for that one."""
    types = engine.real_types_of(sql)
    names = [name for name, _ in types]
    if twice := [name for at, name in enumerate(names) if name in names[:at]]:
        raise ConfigError(f"two columns of the result are named {twice[0]}", "Rename one with as.")
    if not (marked_types := engine.types_of(sql)):
        # The rewriting did not know them either, so it may have left text to be ordered as text.
        raise ConfigError(
            "its types can't be worked out", "Cast the text that a lambda or list uses."
        )
    items = (_exportable(f"#{at + 1}", name, kind) for at, (name, kind) in enumerate(types))
    fields, batches = engine.run(f"select {', '.join(items)} from ({sql})")
    given = {(fold_name(column.name), column.dtype, column.json): column for column in inputs}
    columns = []
    for field, (name, kind), (_, marked) in zip(fields, types, marked_types, strict=True):
        dtype = pl.Duration("us") if kind == "INTERVAL" else column_of(field).dtype
        if text := engine.text_of(marked):
            column = text.column
        elif (key := (fold_name(name), dtype, kind == "JSON")) in given:
            column = given[key]
        elif places_of(kind) >= FINE_PLACES:
            column = Column(name, untyped=True, numeric=True)
        else:
            column = Column(name, dtype, json=kind == "JSON")
        columns.append(replace(column, name=name))
    frames = (pl.DataFrame(list(map(_import, rows.columns, columns))) for rows in batches)
    return Schema(columns), frames


def _exportable(sql: str, name: str, kind: str) -> str:
    if kind in ("HUGEINT", "UHUGEINT"):
        return f"{sql}::DECIMAL({MOST_DIGITS},0)"
    if kind == "INTERVAL":
        error = quote_text(f"{name} holds months, which have no fixed length. Use date_diff.")
        has_months = f"year({sql}) <> 0 or month({sql}) <> 0"
        return f"if({has_months}, error({error}), epoch_us({sql}))"
    is_odd = kind.startswith(AS_TEXT) and not kind.endswith("]")
    return f"{sql}::VARCHAR" if is_odd else sql


def _import(array: Any, column: Column) -> pl.Series:
    values = series_of("_", array)
    if values.dtype.is_decimal() and column.numeric:
        # A quotient has the places that it needs.
        values = values.cast(pl.String).str.strip_chars_end("0").str.strip_suffix(".")
    return values.cast(column.dtype).alias(column.name)
