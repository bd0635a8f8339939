"""Lists element by element, structs field by field, and JSON into either."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import polars as pl

from donkey.core.batch import Fault
from donkey.core.errors import ColumnError, quote_value
from donkey.core.schema import Column, element_of
from donkey.types.json_values import format_json_cells, parse_json_cells
from donkey.types.lists import build_lists
from donkey.types.names import entries_of, fields_of, type_name
from donkey.types.reader import Converted, Converter, null_unless

ConverterFinder = Callable[[Column, Column], Converter]


def find_converter(source: Column, target: Column, find: ConverterFinder) -> Converter:
    """To a nested type, from another or from JSON text. `find` returns each part's converter."""
    have, want = source.dtype, target.dtype
    from_text = have == pl.String

    def part(name: str, had: pl.DataType, wanted: pl.DataType) -> Converter:
        inner = replace(source, name=name, dtype=had, json=from_text)
        return find(inner, Column(name, wanted))

    if isinstance(want, pl.Struct) and (from_text or isinstance(have, pl.Struct)):
        wanted = fields_of(want)
        given = fields_of(have) if isinstance(have, pl.Struct) else dict.fromkeys(wanted, have)
        converters = {
            name: part(f"{source.name}.{name}", given.get(name, pl.Null()), dtype)
            for name, dtype in wanted.items()
        }
        by_field = _convert_objects if from_text else _convert_structs
        return lambda values: by_field(values.alias(source.name), converters)
    if isinstance(want, pl.List | pl.Array) and (from_text or have in (pl.List, pl.Array)):
        had = element_of(have) if isinstance(have, pl.List | pl.Array) else have
        each = part(source.name, had, element_of(want))
        by_element = _convert_arrays if from_text else _convert_lists
        return lambda values: _check_size(
            by_element(values.alias(source.name), each), want, source.name
        )
    if isinstance(want, pl.Map) and isinstance(have, pl.Map):
        entries = part(source.name, entries_of(have), entries_of(want))
        return lambda values: _to_map(entries(values.map.entries()))
    raise impossible(source, target)


def impossible(source: Column, target: Column) -> ColumnError:
    return ColumnError(
        f"column {source.name}: a {type_name(source)} can't be a {type_name(target)}"
    )


def _convert_structs(values: pl.Series, converters: dict[str, Converter]) -> Converted:
    given = values.struct.unnest()
    faults: dict[int, Fault] = {}
    for field in given:
        if field.name not in converters:
            faults |= dict.fromkeys(
                field.is_not_null().arg_true(), _extra_field(field.name, values.name)
            )
    return _convert_fields(given.to_dict(), values.is_not_null(), converters, faults)


def _convert_objects(texts: pl.Series, converters: dict[str, Converter]) -> Converted:
    objects, faults = _parse_as(dict, "an object", texts)
    for at, members in enumerate(objects):
        if members and not members.keys() <= converters.keys():
            for name in members:
                if name not in converters and members[name] is not None:
                    faults.setdefault(at, _extra_field(name, texts.name))
    given = {
        name: format_json_cells([o.get(name) if o else None for o in objects])
        for name in converters
    }
    return _convert_fields(given, pl.Series([o is not None for o in objects]), converters, faults)


def _convert_fields(
    given: dict[str, pl.Series],
    present: pl.Series,
    converters: dict[str, Converter],
    faults: dict[int, Fault],
) -> Converted:
    absent = pl.Series().clear(len(present))
    fields = {}
    for name, each in converters.items():
        fields[name], more = each(given.get(name, absent))
        faults = more | faults
    return _null_where_bad(pl.DataFrame(fields, height=len(present)).to_struct(), present, faults)


def _convert_lists(values: pl.Series, each: Converter) -> Converted:
    lists = values.arr.to_list() if values.dtype == pl.Array else values
    elements = lists.explode(empty_as_null=False, keep_nulls=False)
    return _gather_elements(each(elements), lists.list.len(), {})


def _convert_arrays(texts: pl.Series, each: Converter) -> Converted:
    arrays, faults = _parse_as(list, "an array", texts)
    elements = format_json_cells([element for array in arrays for element in array or ()])
    lengths = pl.Series(
        [None if array is None else len(array) for array in arrays], dtype=pl.UInt32
    )
    return _gather_elements(each(elements), lengths, faults)


def _gather_elements(
    elements: Converted, lengths: pl.Series, faults: dict[int, Fault]
) -> Converted:
    counts = lengths.fill_null(0)
    ends = counts.cum_sum()
    owners = ends.search_sorted(pl.Series(list(elements.faults), dtype=ends.dtype), "right")
    for owner, fault in zip(owners, elements.faults.values(), strict=True):
        faults.setdefault(owner, fault)
    return _null_where_bad(build_lists(elements.values, counts), lengths.is_not_null(), faults)


def _check_size(lists: Converted, dtype: pl.List | pl.Array, name: str) -> Converted:
    if isinstance(dtype, pl.List):
        return lists
    fits = lists.values.list.len() == dtype.size
    fault = Fault(f"the list does not have {dtype.size} elements", name)
    faults = dict.fromkeys((~fits).arg_true(), fault) | lists.faults
    return Converted(null_unless(lists.values, fits).cast(dtype), faults)


def _to_map(entries: Converted) -> Converted:
    maps = entries.values.list.to_map()
    merged = (maps.map.len() != entries.values.list.len()).arg_true()
    faults = dict.fromkeys(merged, Fault("two keys of the map become one", maps.name))
    return _null_where_bad(maps, maps.is_not_null(), faults | entries.faults)


def _parse_as(kind: type, wanted: str, texts: pl.Series) -> tuple[list[Any], dict[int, Fault]]:
    values, faults = parse_json_cells(texts, texts.name)
    for at, value in enumerate(values):
        if value is not None and type(value) is not kind:
            values[at] = None
            faults[at] = Fault(f"{quote_value(texts[at])} is not {wanted}", texts.name)
    return values, faults


def _extra_field(field: str, column: str) -> Fault:
    return Fault(f"the target has no place for the field {quote_value(field)}", column)


def _null_where_bad(values: pl.Series, present: pl.Series, faults: dict[int, Fault]) -> Converted:
    return Converted(null_unless(values, present.scatter(list(faults), False)), faults)
