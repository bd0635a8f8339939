"""The members and the elements of a column of JSON texts."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import polars as pl

from donkey.core.batch import Fault
from donkey.core.errors import DataError
from donkey.core.views import Integers
from donkey.formats.json.cells import Cells
from donkey.formats.json.tokens import ARRAY, ESCAPED, NULL, OBJECT, STRING
from donkey.formats.json.values import Values, nulls
from donkey.types.json_values import MOST_FIELDS
from donkey.types.lists import build_lists, place_parts, place_values

FieldPath = tuple[str, ...]
"""The names of the members on the way down to a value."""


class Member(NamedTuple):
    cells: pl.Series
    bare: bool
    """Whether they are all strings, and stand as plain text instead of as JSON."""


def members_of(
    texts: pl.Series, *, bare: bool = False
) -> tuple[dict[FieldPath, Member], dict[int, Fault]]:
    """The JSON at each path into the objects. What is no object stands at the empty path."""
    cells = Cells.of(texts, texts.name)
    found: dict[FieldPath, Member] = {(): Member(nulls(pl.String, len(texts)), bare=False)}
    for path, values, rows in _leaves((), cells.values, np.arange(len(texts))):
        is_bare = bare and values.seen & ~(NULL | ESCAPED) == STRING
        column = values.text(cells.text) if is_bare else values.json(cells.text)
        found[path] = Member(place_values(column, pl.Series(rows), len(texts)), is_bare)
        check_width(len(found))
    return found, cells.faults


def _leaves(
    path: FieldPath, values: Values, rows: Integers
) -> Iterator[tuple[FieldPath, Values, Integers]]:
    """At each path, the values that have no members, and their rows."""
    if values.crowded:
        raise _too_wide()
    if not values.fields:
        yield path, values, rows
        return
    objects, own = values.where(OBJECT), values.kinds > NULL
    for inner in values.fields.values():
        own[inner.held_by(objects)] = False
    if own.any():
        yield path, values.picked(own), rows
    for name, inner in values.fields.items():
        yield from _leaves((*path, name), inner, inner.held_by(rows[objects]))


def elements_of(texts: pl.Series) -> tuple[pl.Series, dict[int, Fault]]:
    """Each array as a list of JSON texts. Any other value stands for a list of itself."""
    cells = Cells.of(texts, texts.name, paths=())
    values = cells.values
    is_array = values.kinds & ARRAY != 0
    lengths = np.ones(len(texts), np.int64)
    elements = values.picked(~is_array).json(cells.text)
    if values.items is not None and values.lengths is not None:
        lengths[is_array] = values.lengths
        is_item = is_array.repeat(lengths)
        items = values.items.json(cells.text), pl.Series(np.flatnonzero(is_item))
        others = elements.filter(~is_array), pl.Series(np.flatnonzero(~is_item))
        elements = items[0] if is_array.all() else place_parts([items, others], len(is_item))
    return build_lists(elements, pl.Series(lengths)).alias(texts.name), cells.faults


def check_width(count: int) -> None:
    if count > MOST_FIELDS:
        raise _too_wide()


def _too_wide() -> DataError:
    return DataError(
        f"flattening would spread JSON into more than {MOST_FIELDS:,} columns",
        "If its keys are data, leave it whole: name only the other columns to flatten.",
    )
