"""Python values become a column, exactly: a value that the column can't hold is a fault.

>>> held = series_of([1, 2.0, 2.75, True], Column("N", pl.Int64()))
>>> held.series.to_list()
[1, 2, None, None]
>>> held.faults[2].reason
'the float "2.75" is not a whole number'
"""

import json
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from itertools import chain
from types import NoneType
from typing import Any, NamedTuple

import polars as pl

from donkey.core.batch import Fault
from donkey.core.errors import quote_value
from donkey.core.schema import Column, Spelling, element_of
from donkey.types.lists import build_lists
from donkey.types.names import LARGEST_EXACT_DOUBLE, MOST_DIGITS, fields_of
from donkey.types.numbers import DecimalReader
from donkey.types.object_checks import (
    EPOCH,
    KNOWN,
    MICROSECOND,
    NUMBERS,
    UTC_EPOCH,
    Misfit,
    checker,
    decimal_of,
    json_text,
    to_builtin,
)

SCALARS: dict[type, pl.DataType] = {
    str: pl.String(),
    bool: pl.Boolean(),
    bytes: pl.Binary(),
    date: pl.Date(),
    time: pl.Time(),
    timedelta: pl.Duration("us"),
}
# Polars takes these as they are, or raises.
DIRECT: dict[pl.DataType, type] = {
    pl.String(): str,
    pl.Int64(): int,
    pl.Float64(): float,
    pl.Boolean(): bool,
    pl.Binary(): bytes,
    pl.Date(): date,
}
DEEPEST_TYPE = 32


class Held(NamedTuple):
    """`series` has a null at each position that `faults` names."""

    column: Column
    series: pl.Series
    faults: dict[int, Fault]


def values_of(series: pl.Series, column: Column) -> list[Any]:
    """A column's Python values. JSON is parsed, with its fractions as Decimals."""
    if not column.json:
        return series.to_list()
    parse = json.JSONDecoder(parse_float=Decimal).decode
    return [text and parse(text) for text in series.to_list()]


def infer_series(name: str, values: Sequence[Any], hint: str = "") -> Held:
    """The values, in a column of the type that they call for."""
    return series_of(values, column_for(name, values), hint)


def column_for(name: str, values: Sequence[Any]) -> Column:
    """The first value tells the kind, and all values of that kind the width.

    Nulls alone give untyped text. Lists and dicts that have no one shape give JSON.
    """
    dtype = _dtype_for(values, 0)
    if dtype is None:
        return Column(name, json=True)
    return Column(name, untyped=True) if dtype == pl.Null else Column(name, dtype)


def series_of(values: Sequence[Any], column: Column, hint: str = "") -> Held:
    """The values, held to the column's type. Text is not parsed, and nothing becomes text."""
    if not column.json and (series := _build_directly(values, column.dtype)) is not None:
        return Held(column, series.alias(column.name), {})
    check: Callable[[Any], Any] = json_text if column.json else checker(column.dtype)
    checked: list[Any] = []
    faults = {}
    for at, value in enumerate(values):
        try:
            checked.append(None if value is None else check(value))
        except Misfit as misfit:
            checked.append(None)
            faults[at] = Fault(f"{describe_value(misfit.value)} {misfit.reason}", column.name, hint)
        except RecursionError:
            checked.append(None)
            faults[at] = Fault("the value is nested too deeply", column.name)
    return Held(column, _build_checked(checked, column.dtype).alias(column.name), faults)


def describe_value(value: Any) -> str:
    """A value and its Python type, as a message shows them."""
    exact = Decimal(value) if type(value) is int else value  # str() refuses a very long int
    return f"the {type(value).__name__} {quote_value(exact)}"


def _build_directly(values: Sequence[Any], dtype: Any) -> pl.Series | None:
    """The usual case, with little or no Python run for each value; None if it isn't that."""
    kinds = set(map(type, values)) - {NoneType}
    if not kinds or kinds == {DIRECT.get(dtype)}:
        try:
            return pl.Series("", values, dtype)
        except (TypeError, ValueError, OverflowError):
            return None
    if kinds <= {int, float} and dtype == pl.Float64:
        # No integer so small is changed by being a double.
        is_small = all(abs(value) < LARGEST_EXACT_DOUBLE for value in values if type(value) is int)
        return pl.Series("", values, dtype, strict=False) if is_small else None
    if kinds <= {Decimal, float} and isinstance(dtype, pl.Decimal):
        texts = pl.Series([None if v is None else str(v) for v in values], dtype=pl.String)
        decimals, faults = DecimalReader("", dtype, Spelling())(texts)
        return None if faults else decimals
    if kinds == {datetime} and isinstance(dtype, pl.Datetime) and dtype.time_unit == "us":
        epoch = UTC_EPOCH if dtype.time_zone else EPOCH
        with suppress(TypeError):  # one has a zone and the column has none, or the reverse
            return _build_checked(
                [value and (value - epoch) // MICROSECOND for value in values], dtype
            )
    if kinds == {list} and isinstance(dtype, pl.List):
        items = _build_directly(list(chain.from_iterable(filter(None, values))), element_of(dtype))
        return None if items is None else build_lists(items, _lengths(values))
    if kinds == {dict} and isinstance(dtype, pl.Struct):
        return _build_records_directly(values, fields_of(dtype))
    return None


def _build_records_directly(
    values: Sequence[Any], fields: dict[str, pl.DataType]
) -> pl.Series | None:
    if not fields.keys() >= set(chain.from_iterable(filter(None, values))):
        return None
    columns = {}
    for name, dtype in fields.items():
        if (column := _build_directly([v.get(name) if v else None for v in values], dtype)) is None:
            return None
        columns[name] = column
    return _records(columns, values)


def _lengths(lists: Sequence[Any]) -> pl.Series:
    return pl.Series([None if value is None else len(value) for value in lists], dtype=pl.UInt32)


def _build_checked(checked: Sequence[Any], dtype: Any) -> pl.Series:
    """Nested values are built a level at a time: Polars' own way guesses, and rounds."""
    if isinstance(dtype, pl.Struct):
        fields = {
            field.name: _build_checked([v and v[at] for v in checked], field.dtype)
            for at, field in enumerate(dtype.fields)
        }
        return _records(fields, checked)
    if isinstance(dtype, pl.List | pl.Array):
        items = _build_checked([item for value in checked for item in value or ()], dtype.inner)
        return build_lists(items, _lengths(checked)).cast(dtype)
    if isinstance(dtype, pl.Datetime | pl.Duration):
        return pl.Series(checked, dtype=pl.Int64).cast(dtype)
    if isinstance(dtype, pl.Decimal):
        return pl.Series(checked, dtype=pl.String).cast(dtype)
    return pl.Series(checked, dtype=dtype)


def _records(fields: dict[str, pl.Series], values: Sequence[Any]) -> pl.Series:
    """Null where the value is None."""
    series = pl.DataFrame(fields, height=len(values)).to_struct()
    present = pl.Series([value is not None for value in values], dtype=pl.Boolean)
    return pl.select(pl.when(present).then(series)).to_series()


def _dtype_for(values: Sequence[Any], depth: int) -> pl.DataType | None:
    """None where only JSON can hold the values."""
    if not set(map(type, values)) <= KNOWN:
        values = [to_builtin(value) for value in values]
    kinds = set(map(type, values)) - {NoneType}
    first = next((v for v in values if v is not None and type(v) in KNOWN), None)
    if first is None:
        return None if depth else pl.Null()
    family = NUMBERS if type(first) in NUMBERS else {type(first)}
    if depth > DEEPEST_TYPE or (not kinds <= family and (depth or kinds & {list, dict})):
        return None
    if isinstance(first, list):
        inner = _dtype_for([item for value in values for item in value or ()], depth + 1)
        return None if inner is None else pl.List(inner)
    if isinstance(first, dict):
        return _struct_for([value for value in values if value is not None], depth)
    if isinstance(first, datetime):
        return pl.Datetime("us", None if first.utcoffset() is None else "UTC")
    if family is NUMBERS:
        return _number_for([value for value in values if type(value) in NUMBERS], kinds)
    return SCALARS[type(first)]


def _struct_for(values: Sequence[Mapping[Any, Any]], depth: int) -> pl.DataType | None:
    names = values[0].keys()
    if {type(name) for name in names} != {str} or any(value.keys() != names for value in values):
        return None
    fields: dict[str, Any] = {n: _dtype_for([v[n] for v in values], depth + 1) for n in names}
    return None if any(dtype is None for dtype in fields.values()) else pl.Struct(fields)


def _number_for(numbers: Sequence[Any], kinds: set[type]) -> pl.DataType:
    if Decimal not in kinds:
        if float in kinds:
            return pl.Float64()
        narrow = min(numbers) >= -(2**63) and max(numbers) < 2**63
        return pl.Int64() if narrow else pl.Decimal(MOST_DIGITS, 0)
    exact = map(decimal_of, numbers)
    finite = [number for number in exact if number.is_finite()]
    scale = max((-int(number.as_tuple().exponent) for number in finite), default=0)
    whole = max((number.adjusted() + 1 for number in finite if number), default=0)
    return pl.Decimal(MOST_DIGITS, max(min(scale, MOST_DIGITS - max(whole, 0)), 0))
