"""Which branch of a union suits a value best. A branch that refuses it gives way to the next."""

from datetime import date, datetime, time
from decimal import Decimal
from typing import Any

import polars as pl

from donkey.formats.avro.types import Type
from donkey.formats.avro.values import Cells, Values
from donkey.types.json_values import Number
from donkey.types.object_checks import plain

NEVER, CONVERTED, NEAR, OWN, BEST = range(5)
OWN_KINDS: dict[type, tuple[str, ...]] = {
    bool: ("boolean",),
    int: ("int", "long"),
    float: ("double", "float"),
    Decimal: ("decimal",),
    str: ("string", "enum", "uuid"),
    bytes: ("bytes", "fixed"),
    date: ("date",),
    time: ("time",),
    datetime: ("timestamp", "local"),
    list: ("array",),
}
NUMBERS = ("int", "long", "float", "double", "decimal")


def suitability(values: Values, union: Type) -> list[pl.Series]:
    """For each choice of the union, how well it suits each value."""
    if isinstance(values, Cells) and not values.column.dtype.is_nested():
        sample = values.series.drop_nulls().head(1).to_list() or [""]
        return [pl.repeat(_rank(sample[0], t), len(values), eager=True) for t in union.choices]
    objects = values.as_objects().plain_values()
    shapes = [frozenset(each.name for each in t.fields) for t in union.choices if t.fields]
    if len(set(shapes)) < len(shapes):
        return [pl.Series([_deep_rank(value, t) for value in objects]) for t in union.choices]
    # Values that are alike in all that `_rank` looks at are ranked once.
    numbers: dict[Any, int] = {}
    firsts = [numbers.setdefault(_likeness(value), at) for at, value in enumerate(objects)]
    alike = pl.Series(firsts, dtype=pl.Int64)
    return [
        alike.replace_strict({at: _rank(objects[at], t) for at in numbers.values()})
        for t in union.choices
    ]


def _likeness(value: Any) -> Any:
    if type(value) is not dict:
        return _kind(value)
    return tuple(value), None in value.values() and tuple(v is None for v in value.values())


def _kind(value: Any) -> type:
    if type(value) is Number:
        return int if value.lstrip("-").isdigit() else float
    # JSON holds bytes as text that starts so.
    return bytes if type(value) is str and value.startswith("\\x") else type(value)


def _rank(value: Any, type_: Type) -> int:
    kind, label = _kind(value), type_.logical.partition("-")[0] or type_.kind
    if kind is dict and label == "record":
        names = _names(type_)
        if value.keys() <= names:
            return BEST if len(value) == len(type_.fields) else OWN
        if all(name in names for name, member in value.items() if member is not None):
            return NEAR
        return NEVER if names.isdisjoint(value) else CONVERTED
    if kind is dict and label == "map":
        return NEAR
    if label in OWN_KINDS.get(kind, ()):
        return OWN if label == "float" else BEST
    return NEAR if kind in (int, float, Decimal) and label in NUMBERS else CONVERTED


def _deep_rank(value: Any, type_: Type) -> int:
    """Between records with the same fields, the types of the values decide."""
    rank = _rank(value, type_)
    if rank < BEST or not type_.fields:
        return rank
    for each in type_.fields:
        member = value.get(each.name)
        member = member if type(member) is Number else plain(member)
        if member is not None and all(_rank(member, t) < OWN for t in each.type.choices):
            return OWN
    return BEST


def _names(record: Type) -> frozenset[str]:
    return frozenset(name for each in record.fields for name in (each.name, *each.aliases))
