"""The column that holds a stream of Python values, found from a few examples of them.

>>> examples = pick_examples([2.75, None], pick_examples([3, 1, 2]))
>>> examples, infer_column("N", examples).dtype
([2.75, 1, 3], Float64)
"""

from collections.abc import Sequence
from datetime import date, datetime, time
from decimal import Decimal
from itertools import chain
from types import NoneType
from typing import Any

import polars as pl

from donkey.core.batch import Fault
from donkey.core.schema import Column
from donkey.types.json_values import MOST_DEPTH
from donkey.types.names import LARGEST_EXACT_DOUBLE
from donkey.types.object_checks import KNOWN, NUMBERS, Misfit, decimal_of, to_builtin
from donkey.types.objects import column_for, describe_value

SCALARS = KNOWN - {list, dict}
JSON_SCALARS = {str, bool, *NUMBERS}
SPELLABLE = {*JSON_SCALARS, date, datetime, time}
# Dicts with more keys than this are a JSON column, whatever they hold.
MOST_FIELDS = 1_000


def to_builtins(values: list[Any], name: str) -> tuple[list[Any], dict[int, Fault]]:
    """The values as Python's own types. One that has no such form is None, and a fault."""
    if SCALARS.issuperset(map(type, values)):
        return values, {}
    converted, faults = [], {}
    for at, value in enumerate(values):
        try:
            converted.append(_to_builtin_tree(value, 0))
        except Misfit as misfit:
            converted.append(None)
            faults[at] = Fault(f"{describe_value(misfit.value)} {misfit.reason}", name)
    return converted, faults


def _to_builtin_tree(value: Any, depth: int) -> Any:
    if type(value := to_builtin(value)) in SCALARS:
        return value
    if depth > MOST_DEPTH:
        raise Misfit(type(value)(), "is nested too deeply")
    if type(value) is list:
        return [_to_builtin_tree(item, depth + 1) for item in value]
    if type(value) is dict:
        return {_to_key(key): _to_builtin_tree(item, depth + 1) for key, item in value.items()}
    raise Misfit(value, "is of no type that a column can hold")


def _to_key(key: Any) -> str:
    if not isinstance(key, str):
        raise Misfit(key, "can't be a key in JSON")
    return str.__str__(key)


def kind_of(value: Any) -> tuple[str, bool]:
    """Its type, where times with a zone and without are two."""
    return type(value).__name__, getattr(value, "tzinfo", None) is not None


def pick_examples(values: Sequence[Any], earlier: Sequence[Any] = ()) -> list[Any]:
    """A few values that call for the same column as all of these and the earlier examples do."""
    examples: list[Any] = []
    kinds = {*map(type, values), *map(type, earlier)} - {NoneType}
    for kind in sorted(kinds, key=lambda kind: (kind is not str, kind.__name__)):
        of_kind = (value for value in chain(earlier, values) if type(value) is kind)
        pick = PICKERS.get(kind)
        examples += pick(list(of_kind)) if pick else [next(of_kind)]
    return examples


def infer_column(name: str, examples: list[Any]) -> Column:
    kinds = set(map(type, examples))
    if kinds == {int, float} and any(
        abs(n) > LARGEST_EXACT_DOUBLE for n in examples if type(n) is int
    ):
        return column_for(name, list(map(decimal_of, examples)))
    if len(set(map(kind_of, examples))) > 1 and not kinds <= NUMBERS:
        if kinds <= JSON_SCALARS:  # as "n/a" beside 12
            return Column(name, json=True, mixed=True)
        if kinds <= SPELLABLE:
            return Column(name, untyped=True)
    found = column_for(name, examples)
    return Column(name, untyped=True) if found.dtype == pl.String and not found.json else found


def _widest_decimals(numbers: list[Decimal]) -> list[Decimal]:
    finite = list(filter(Decimal.is_finite, numbers)) or [Decimal(0)]
    most_places = finite[0]
    for number in finite:
        if not most_places.same_quantum(number):
            most_places = min(most_places, number, key=lambda n: int(n.as_tuple().exponent))
    return [min(finite), max(finite), most_places]


def _widest_floats(numbers: list[float]) -> list[float]:
    """Their digits matter only beside Decimals, which may yet come."""
    values = pl.Series(numbers, dtype=pl.Float64)
    values = values.filter(values.is_finite()).unique()
    texts = values.cast(pl.String)
    digits = texts.str.extract(r"\.(\d+)").str.len_bytes().cast(pl.Int64).fill_null(0)
    places = digits - texts.str.extract(r"e(.+)").cast(pl.Int64).fill_null(0)
    widest = (places.arg_max(), values.abs().arg_max())
    return sorted({values[at] for at in widest if at is not None}) or [0.0]


def _one_of_each_zone_kind(moments: list[datetime]) -> list[datetime]:
    by_kind = {moment.tzinfo is None: moment for moment in moments}
    return [by_kind[naive] for naive in sorted(by_kind)]


def _example_lists(lists: list[list[Any]]) -> list[list[Any]]:
    return [pick_examples(list(chain.from_iterable(lists)))]


def _example_dicts(dicts: list[dict[str, Any]]) -> list[dict[str, Any]]:
    names = dicts[0].keys()
    if len(names) > MOST_FIELDS or any(each.keys() != names for each in dicts):
        return [{}, {"": None}]  # Two shapes, which only JSON holds.
    fields = {name: pick_examples([each[name] for each in dicts]) for name in names}
    count = max([1, *map(len, fields.values())])
    return [
        {n: own[at] if at < len(own) else None for n, own in fields.items()} for at in range(count)
    ]


PICKERS: dict[type, Any] = {
    int: lambda numbers: [min(numbers), max(numbers)],
    float: _widest_floats,
    Decimal: _widest_decimals,
    datetime: _one_of_each_zone_kind,
    list: _example_lists,
    dict: _example_dicts,
}
