"""The members and the elements of a column of JSON texts."""

from typing import Any

import polars as pl

from donkey.core.batch import Fault
from donkey.core.errors import DataError
from donkey.core.json_values import json_cells, parsed_cells
from donkey.core.lists import listed, spread
from donkey.formats.shapes import MOST_FIELDS
from donkey.garglers.shared.json_skeleton import FieldPath, Skeleton


def members_of(texts: pl.Series) -> tuple[dict[FieldPath, pl.Series], dict[int, Fault]]:
    """The JSON at each path into the objects. What is no object stands at the empty path."""
    skeleton = Skeleton.of(texts)
    if not skeleton.paths:
        return _parsed_members(texts)
    leaves = skeleton.leaves(texts)
    left = leaves[skeleton.paths[0]].is_null().arg_true()
    others, faults = _parsed_members(texts.gather(left))
    members = {path: cells.replace("null", None) for path, cells in leaves.items()}
    for path, cells in others.items():
        whole = members.get(path, texts.clear(len(texts)))
        members[path] = whole.scatter(left, cells)
    return members, {left[at]: fault for at, fault in faults.items()}


def _parsed_members(texts: pl.Series) -> tuple[dict[FieldPath, pl.Series], dict[int, Fault]]:
    values, faults = parsed_cells(texts, texts.name)
    found: dict[FieldPath, tuple[list[int], list[Any]]] = {}

    def walk(path: FieldPath, rows: list[int], values: list[Any]) -> None:
        own_rows, own_values = found[path] = [], []
        check_width(len(found))
        inner: dict[str, tuple[list[int], list[Any]]] = {}
        for row, value in zip(rows, values, strict=True):
            if value and type(value) is dict:
                for key, member in value.items():
                    member_rows, members = inner.get(key) or inner.setdefault(key, ([], []))
                    member_rows.append(row)
                    members.append(member)
            elif value is not None:
                own_rows.append(row)
                own_values.append(value)
        if path and inner and not own_rows:
            del found[path]
        for key, held in inner.items():
            walk((*path, key), *held)

    walk((), list(range(len(values))), values)
    return {
        path: spread(json_cells(held), pl.Series(rows, dtype=pl.UInt32), len(texts))
        for path, (rows, held) in found.items()
    }, faults


def elements_of(texts: pl.Series) -> tuple[pl.Series, dict[int, Fault]]:
    """Each array as a list of JSON texts. Any other value stands for a list of itself."""
    values, faults = parsed_cells(texts, texts.name)
    arrays = [value if type(value) is list else [value] for value in values]
    elements = json_cells([element for array in arrays for element in array])
    lengths = pl.Series(map(len, arrays), dtype=pl.UInt32)
    return listed(elements, lengths).alias(texts.name), faults


def check_width(count: int) -> None:
    if count > MOST_FIELDS:
        raise DataError(
            f"flattening would spread JSON into more than {MOST_FIELDS:,} columns",
            "If its keys are data, leave it whole: name only the other columns to flatten.",
        )
