"""The members and the elements of a column of JSON texts."""

import numpy as np
import polars as pl

from donkey.core.batch import Fault
from donkey.core.errors import DataError
from donkey.core.lists import listed, merged, spread
from donkey.core.views import Integers
from donkey.formats.json.cells import Cells
from donkey.formats.json.tokens import ARRAY, NULL, OBJECT
from donkey.formats.json.values import Values, nulls
from donkey.formats.shapes import MOST_FIELDS

FieldPath = tuple[str, ...]
"""The names of the members on the way down to a value."""


def members_of(texts: pl.Series) -> tuple[dict[FieldPath, pl.Series], dict[int, Fault]]:
    """The JSON at each path into the objects. What is no object stands at the empty path."""
    cells = Cells.of(texts, texts.name)
    found = {}

    def walk(path: FieldPath, values: Values, rows: Integers) -> None:
        objects = values.where(OBJECT)
        own = values.kinds > NULL
        for inner in values.fields.values():
            own[inner.held_by(objects)] = False
        if own.any() or not values.fields:
            leaves = values.picked(own) if values.fields else values
            found[path] = spread(leaves.json(cells.text), pl.Series(rows), len(texts))
        elif not path:
            found[path] = nulls(pl.String, len(texts))
        check_width(len(found))
        for name, inner in values.fields.items():
            walk((*path, name), inner, inner.held_by(rows[objects]))

    walk((), cells.values, np.arange(len(texts)))
    return found, cells.faults


def elements_of(texts: pl.Series) -> tuple[pl.Series, dict[int, Fault]]:
    """Each array as a list of JSON texts. Any other value stands for a list of itself."""
    cells = Cells.of(texts, texts.name, path=())
    values = cells.values
    is_array = values.kinds & ARRAY != 0
    lengths = np.ones(len(texts), np.int64)
    elements = values.picked(~is_array).json(cells.text)
    if values.items is not None:
        lengths[is_array] = values.lengths
        is_item = is_array.repeat(lengths)
        items = values.items.json(cells.text), pl.Series(np.flatnonzero(is_item))
        others = elements.filter(~is_array), pl.Series(np.flatnonzero(~is_item))
        elements = items[0] if is_array.all() else merged([items, others], len(is_item))
    return listed(elements, pl.Series(lengths)).alias(texts.name), cells.faults


def check_width(count: int) -> None:
    if count > MOST_FIELDS:
        raise DataError(
            f"flattening would spread JSON into more than {MOST_FIELDS:,} columns",
            "If its keys are data, leave it whole: name only the other columns to flatten.",
        )
