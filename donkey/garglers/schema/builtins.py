"""RecordMapper's built-in functions, each on a whole column. Null goes through as null."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any, Protocol

import polars as pl

from donkey.core.errors import ConfigError, quote_value
from donkey.core.schema import Column, Spelling, drop_name
from donkey.formats.avro.values import Cells, Faults, Objects, Values, by_kind, convert_values
from donkey.garglers.schema import dates
from donkey.types import Converted, convert

FLOORS = dict.fromkeys(("true", "1", "yes", "floor"), True) | dict.fromkeys(
    ("false", "0", "no", "ceil", "ceiling"), False
)


class Context(Protocol):
    @property
    def variables(self) -> Mapping[str, Any]: ...

    def column(self, name: str) -> Values:
        """Another field's or column's values, for the same rows."""


Transform = Callable[[Values, Context], tuple[Values, Faults]]


@dataclass(frozen=True)
class BuiltIn:
    name: str
    apply: Transform


def copy_from(field: str) -> Transform:
    return lambda _, context: (context.column(field), {})


def to_null() -> Transform:
    return lambda values, _: (Cells.nulls(values.name, len(values)), {})


def from_variable(name: str) -> Transform:
    def transform(values: Values, context: Context) -> tuple[Values, Faults]:
        value = context.variables[name]
        if not isinstance(value, str):
            return Objects([value] * len(values), values.name, Spelling()), {}
        return Cells(pl.repeat(value, len(values), eager=True), Column(values.name)), {}

    return transform


def to_string() -> Transform:
    return _for_each_kind(_text)


def to_bool(text: str) -> Transform:
    def transform(cells: Cells) -> Converted:
        wanted = text.title() if cells.column.dtype == pl.Boolean else text
        return Converted(_text(cells).values == wanted, {})

    return _for_each_kind(transform)


def to_float() -> Transform:
    def transform(cells: Cells) -> Converted:
        return convert(cells.series, cells.to_nearest().column, Column(cells.name, pl.Float64()))

    return _for_each_kind(transform)


def to_int() -> Transform:
    return _for_each_kind(lambda cells: _round_to_integer(cells, floor=True, takes_comma=True))


def to_rounded_int(use_floor: str) -> Transform:
    if (floor := FLOORS.get(use_floor.strip().lower())) is None:
        raise ConfigError(f"{quote_value(use_floor)} is not True, for the floor, or False")
    return _for_each_kind(lambda cells: _round_to_integer(cells, floor=floor))


def to_date(format: str, *others: str) -> Transform:
    return _for_each_kind(
        dates.date_reformatter([each.strip() for each in (format, *others)], None)
    )


def timestamp_to_date(format: str) -> Transform:
    return _for_each_kind(dates.from_milliseconds(format))


def between_formats(from_format: str, to_format: str) -> Transform:
    return _for_each_kind(dates.date_reformatter([from_format.strip(), None], to_format))


BUILT_INS: dict[str, Callable[..., Transform]] = {
    "copyFrom": copy_from,
    "toNull": to_null,
    "toString": to_string,
    "toBool": to_bool,
    "toFloat": to_float,
    "toInt": to_int,
    "toRoundedInt": to_rounded_int,
    "toDate": to_date,
    "timestampToDate": timestamp_to_date,
    "transform_date_between_formats": between_formats,
    "get_from_custom_variable": from_variable,
}


def _for_each_kind(transform: Callable[[Cells], Converted]) -> Transform:
    def apply(values: Values, _: Context) -> tuple[Values, Faults]:
        series, faults = by_kind(values, transform)
        spelling = replace(values.spelling, format=None, decimal=".", thousands=None)
        return Cells(series, Column(values.name, series.dtype, spelling=spelling)), faults

    return apply


def _text(cells: Cells) -> Converted:
    """As Python's `str` spells it."""
    texts, faults = convert_values(cells, Column(cells.name))
    if cells.column.dtype == pl.Boolean:
        texts = texts.str.to_titlecase()
    elif cells.column.dtype == pl.Datetime:
        texts = texts.str.replace("T", " ", literal=True)
    return Converted(texts, faults)


def _round_to_integer(cells: Cells, *, floor: bool, takes_comma: bool = False) -> Converted:
    """Exact at any size, since no value goes through a float."""
    target = Column(cells.name, pl.Int64())
    spelling = replace(cells.spelling, round="floor" if floor else "ceiling")
    dtype = cells.column.dtype
    if dtype.is_integer() or dtype == pl.Boolean:
        return convert(cells.series, cells.column, target)
    texts = drop_name(convert_values(cells, Column(cells.name)).values)
    if dtype != pl.String:
        spelling = replace(spelling, decimal=".", thousands=None)
    if takes_comma and spelling.decimal == "." and not (spelling.thousands or spelling.format):
        texts = _with_points(texts)
    return convert(texts, Column(cells.name, spelling=spelling), target)


def _with_points(texts: pl.Series) -> pl.Series:
    if "," not in texts.str.join().item():
        return texts
    return texts.str.replace(r"^(\s*[-+]?[0-9]{0,18}),([0-9]+\s*)$", "$1.$2")
