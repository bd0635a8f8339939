"""What `{{ }}` gave for many rows becomes a column."""

from collections.abc import Iterator, Sequence
from decimal import Decimal
from types import NoneType
from typing import Any

import polars as pl
from jinja2 import Undefined

from donkey.core.batch import Fault
from donkey.core.errors import describe
from donkey.core.schema import Column
from donkey.templates.jinja.filters import JsonText, Spelt, as_raw_text
from donkey.types.objects import SCALARS, Held, infer_series, series_of


def kinds_in(values: Sequence[Any]) -> set[type]:
    return set(map(type, values)) - {NoneType}


def held(name: str, values: Sequence[Any]) -> Held:
    """The values are of one kind, or null. None is written as another in its batch would be."""
    kind = next(iter(kinds_in(values)), str)
    if kind is JsonText:
        return Held(Column(name, json=True), pl.Series(name, values, pl.String), {})
    if kind is Spelt:
        column = Column(name, untyped=True, spelling=next(filter(None, values)).spelling)
        return Held(column, pl.Series(name, values, pl.String), {})
    # An `if` with no `else` gives the lax Undefined, which is empty text.
    if kind is Undefined or (issubclass(kind, str | int | Decimal) and kind is not bool):
        texts = values if kind is str else [v if v is None else as_raw_text(v) for v in values]
        return series_of(texts, Column(name, untyped=True))
    if kind is float or kind.__module__ == "datetime" or kind in SCALARS:
        return infer_series(name, values)
    lists, faults = [], {}
    for at, value in enumerate(values):
        try:
            lists.append(_as_data(value))
        except Exception as error:
            lists.append(None)
            faults[at] = Fault(describe(error), name, cause=error)
    column, series, misfits = series_of(lists, Column(name, json=True))
    return Held(column, series, misfits | faults)


def _as_data(value: Any) -> Any:
    """Some filters work only when their result is drawn. Drawing an undefined name raises."""
    return list(value) if isinstance(value, Iterator | range | Undefined) else value
