"""The types that a job file can name, to Columns and back.

>>> price = with_type(Column("price", untyped=True), "DECIMAL(10, 2)")
>>> price.dtype, type_name(price)
(Decimal(precision=10, scale=2), 'decimal(10,2)')
"""

import re
from collections.abc import Sequence
from dataclasses import replace
from typing import Literal

import polars as pl

from donkey.core.errors import ConfigError, did_you_mean, quote_value
from donkey.core.schema import Column, element_of

MOST_DIGITS = 38
# Any number of so many digits fits the type.
LONG_DIGITS, DOUBLE_DIGITS = 18, 15
# A double holds every integer up to this one.
LARGEST_EXACT_DOUBLE = 2**53
CALENDAR = (pl.Date, pl.Datetime)
TIMESTAMP = pl.Datetime("us", "UTC")
DATETIME = pl.Datetime("us")

DTYPES: dict[str, pl.DataType] = {
    "string": pl.String(),
    "long": pl.Int64(),
    "double": pl.Float64(),
    "boolean": pl.Boolean(),
    "date": pl.Date(),
    "time": pl.Time(),
    "timestamp": TIMESTAMP,
    "timestamp(9)": pl.Datetime("ns", "UTC"),
    "datetime": DATETIME,
    "datetime(9)": pl.Datetime("ns"),
    "duration": pl.Duration("us"),
    "json": pl.String(),
    "binary": pl.Binary(),
}
SYNONYMS = {
    **dict.fromkeys(("text", "str", "varchar"), "string"),
    **dict.fromkeys(("int", "integer", "bigint"), "long"),
    "float": "double",
    "bool": "boolean",
    "bytes": "binary",
}
DECIMAL = re.compile(r"(?:decimal|numeric)(?:\((\d+)(?:,(\d+))?\))?")


def with_type(column: Column, name: str, key: str = "") -> Column:
    """The column with the type of that name. `key` is the one that states it, for errors."""
    name = "".join(name.lower().split())
    name = SYNONYMS.get(name, name)
    dtype = DTYPES[name] if name in DTYPES else _decimal(name, f"{key}: " if key else "")
    spelling = column.spelling
    if dtype == pl.String and column.dtype not in (pl.String, pl.Binary):
        # Donkey writes this text, so the input's marks would misread it.
        spelling = replace(spelling, format=None, decimal=".", thousands=None)
    json = name == "json"
    return Column(column.name, dtype, json=json, spelling=spelling, read_as=column.read_as)


def type_name(column: Column) -> str:
    """A column's type as messages show it. Where a job file can name it, this is that name."""
    return "json" if column.json else dtype_name(column.dtype)


def dtype_name(dtype: pl.DataType) -> str:
    match dtype:
        case pl.Decimal():
            return f"decimal({dtype.precision},{dtype.scale})"
        case pl.Datetime():
            digits = "(9)" if dtype.time_unit == "ns" else ""
            return ("timestamp" if dtype.time_zone else "datetime") + digits
        case pl.Struct():
            fields = (f"{name}: {dtype_name(inner)}" for name, inner in fields_of(dtype).items())
            return f"struct({', '.join(fields)})"
        case pl.List() | pl.Array():
            return f"list({dtype_name(element_of(dtype))})"
    names = (name for name, known in DTYPES.items() if known == dtype)
    return next(names, dtype.base_type().__name__.lower())


def is_timestamp(dtype: pl.DataType) -> bool:
    """Whether its values are instants. A datetime has no time zone."""
    return isinstance(dtype, pl.Datetime) and dtype.time_zone is not None


def fields_of(dtype: pl.Struct) -> dict[str, pl.DataType]:
    return dict(pl.Schema(dtype.to_schema()))


def entries_of(dtype: pl.Map) -> pl.List:
    return pl.List(pl.Struct({"key": dtype.key, "value": dtype.value}))


def _decimal(name: str, asked: str) -> pl.DataType:
    if not (found := DECIMAL.fullmatch(name)):
        known = [*DTYPES, "decimal(10,2)"]
        raise ConfigError(
            f"{asked}{quote_value(name)} is not a type",
            did_you_mean(name, known) or f"The types are: {', '.join(known)}",
        )
    precision, scale = (int(number or 0) for number in found.groups())
    if not 0 < precision <= MOST_DIGITS or scale > precision:
        raise ConfigError(
            f"{asked}{name} needs its digits in all (1 to {MOST_DIGITS}) and those after the point",
            "For example, decimal(10,2) holds up to 99999999.99.",
        )
    return pl.Decimal(precision, scale)


def common_moment(dtypes: Sequence[pl.DataType]) -> pl.DataType:
    """The type that holds the values of all these dates, datetimes and timestamps."""
    if all(dtype == pl.Date for dtype in dtypes):
        return pl.Date()
    zoned = any(map(is_timestamp, dtypes))
    return pl.Datetime(common_unit(dtypes), "UTC" if zoned else None)


def common_unit(dtypes: Sequence[pl.DataType]) -> Literal["ns", "us"]:
    return "ns" if any(getattr(dtype, "time_unit", None) == "ns" for dtype in dtypes) else "us"
