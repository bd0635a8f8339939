"""Comparing JSON by its value: a database may store it with other spaces, in another order."""

from typing import Any

import polars as pl

from donkey.core.schema import Column
from donkey.joining.frames import Mask, any_null, differing
from donkey.types.objects import values_of


def differing_json(new: pl.DataFrame, old: pl.DataFrame, column: Column, known: Mask) -> Mask:
    """Whether each row's cells differ. Rows that are `known` to differ are not looked at."""
    differs = differing(new, old, [column.name]) & ~known
    at = pl.Series(differs.nonzero()[0])
    texts = [rows.get_column(column.name).gather(at) for rows in (new, old)]
    pairs = zip(*(values_of(side, column) for side in texts), strict=True)
    unlike = pl.Series([not _same_json(*pair) for pair in pairs], dtype=pl.Boolean)
    differs[at.to_numpy()] = (unlike | any_null(texts)).to_numpy()
    return differs


def _same_json(a: Any, b: Any) -> bool:
    if isinstance(a, dict) and isinstance(b, dict):
        return a.keys() == b.keys() and all(_same_json(a[name], b[name]) for name in a)
    if isinstance(a, list) and isinstance(b, list):
        return len(a) == len(b) and all(map(_same_json, a, b))
    return isinstance(a, bool) == isinstance(b, bool) and bool(a == b)
