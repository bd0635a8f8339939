"""Rows as JSON objects, each on one line."""

import json
from itertools import groupby

import polars as pl

from donkey.core.schema import Column, Schema, cell, drop_name, fields_in
from donkey.types.text import json_of, text_of


def encode_objects(rows: pl.DataFrame, schema: Schema) -> pl.DataFrame:
    """One column of text. Polars' encoder takes each run of columns that it would get right."""
    if not schema.columns:
        return pl.select(pl.repeat("{}", rows.height))
    pieces = []
    runs = [(plain, list(run)) for plain, run in groupby(schema, lambda c: _is_plain(c, rows))]
    for plain, columns in runs:
        if plain:
            encoded = pl.struct(map(_as_encodable, columns)).struct.json_encode()
            if len(runs) == 1:
                return rows.select(encoded)
            pieces += [pl.lit(","), encoded.str.strip_prefix("{").str.strip_suffix("}")]
        for column in () if plain else columns:
            key = json.dumps(column.name, ensure_ascii=False)
            pieces += [pl.lit(","), pl.lit(f"{key}:"), json_of(column)]
    return rows.select(pl.concat_str(pl.lit("{"), *pieces[1:], pl.lit("}")))


def _is_plain(column: Column, rows: pl.DataFrame) -> bool:
    return column.dtype.is_temporal() or (
        not (column.json or column.spells_numbers)
        and _encodes_exactly(drop_name(rows[column.name]))
    )


def _encodes_exactly(values: pl.Series) -> bool:
    if values.dtype == pl.Float64:
        return values.is_finite().all()
    if values.dtype == pl.List:
        return _encodes_exactly(values.explode())
    if values.dtype == pl.Struct:
        return all(map(_encodes_exactly, fields_in(values)))
    return values.dtype in (pl.String, pl.Boolean, pl.Int64, pl.Int32)


def _as_encodable(column: Column) -> pl.Expr:
    return text_of(column) if column.dtype.is_temporal() else cell(column.name)
