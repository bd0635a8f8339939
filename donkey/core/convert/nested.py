"""Lists element by element, structs field by field, and JSON into either."""

from collections.abc import Callable
from dataclasses import replace

import polars as pl

from donkey.core.batch import Fault
from donkey.core.convert.reader import Converted, only
from donkey.core.errors import ConfigError
from donkey.core.schema import Column
from donkey.core.types import element_of, fields_of, type_name

Way = Callable[[pl.Series], Converted]
WayFinder = Callable[[Column, Column], Way]


def way(source: Column, target: Column, find: WayFinder) -> Way:
    have, want = source.dtype, target.dtype
    if isinstance(have, pl.Struct) and isinstance(want, pl.Struct):
        fields = fields_of(have)
        if lost := [name for name in fields if name not in fields_of(want)]:
            raise ConfigError(f"column {source.name}: {type_name(target)} has no field {lost[0]}")
        ways = {
            name: find(
                replace(source, name=f"{source.name}.{name}", dtype=fields.get(name, pl.Null())),
                Column(name, dtype),
            )
            for name, dtype in fields_of(want).items()
        }
        return lambda values: _fields(values, ways)
    if isinstance(have, pl.List | pl.Array) and isinstance(want, pl.List):
        each = find(replace(source, dtype=element_of(have)), Column("", element_of(want)))
        return lambda values: _elements(values.cast(pl.List(have.inner)), each)
    if source.json and not want.is_nested():
        read = find(replace(source, json=False), target)
        return lambda values: read(values.str.strip_chars('"').replace("null", None))
    raise ConfigError(f"column {source.name}: a {type_name(source)} can't be a {type_name(target)}")


def _fields(values: pl.Series, ways: dict[str, Way]) -> Converted:
    given = values.struct.unnest()
    absent = pl.Series().clear(len(values))
    converted = [each(given.get_column(name, default=absent)) for name, each in ways.items()]
    faults = {at: fault for field in reversed(converted) for at, fault in field.faults.items()}
    structs = pl.DataFrame([field.values for field in converted]).to_struct()
    return _less(only(structs, values.is_not_null()), faults)


def _elements(values: pl.Series, each: Way) -> Converted:
    lengths = values.list.len().fill_null(0)
    ends = lengths.cum_sum()
    elements, faults = each(values.explode(empty_as_null=False, keep_nulls=False))
    rows = ends.search_sorted(pl.Series(list(faults), dtype=ends.dtype), "right")
    lists = pl.select(
        pl.lit(elements).implode().list.slice(pl.lit(ends - lengths), pl.lit(lengths))
    )
    by_row = dict(reversed(list(zip(rows, faults.values(), strict=True))))
    return _less(only(lists.to_series(), values.is_not_null()), by_row)


def _less(values: pl.Series, faults: dict[int, Fault]) -> Converted:
    if faults:
        values = only(values, pl.repeat(True, len(values), eager=True).scatter(list(faults), False))
    return Converted(values, faults)
