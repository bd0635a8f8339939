"""The kinds of column for which each dialect names a type."""

import polars as pl

from donkey.core.schema import Column

INTEGER_DIGITS: dict[type, int] = {pl.UInt64: 20, pl.Int128: 39, pl.UInt128: 39}


def kind_of(column: Column) -> str:
    """A column's key in `Dialect.types`."""
    dtype = column.dtype
    if column.json or dtype.is_nested():
        return "json"
    if dtype.is_decimal() or type(dtype) in INTEGER_DIGITS:
        return "decimal"
    if dtype.is_numeric():
        return "integer" if dtype.is_integer() else "double"
    if isinstance(dtype, pl.Datetime):
        return "timestamp" if dtype.time_zone else "datetime"
    kinds = {pl.Boolean: "boolean", pl.Date: "date", pl.Time: "time", pl.Binary: "binary"}
    return kinds.get(type(dtype), "text")


def digits_of(dtype: pl.DataType) -> tuple[int, int]:
    """The precision and the scale of a column of the kind `decimal`."""
    if isinstance(dtype, pl.Decimal):
        return dtype.precision or 38, dtype.scale
    return INTEGER_DIGITS.get(type(dtype), 0), 0
