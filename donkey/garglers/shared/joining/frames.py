"""Columns of frames picked, hashed and compared, whatever their names."""

from collections.abc import Sequence
from functools import reduce
from operator import or_

import numpy as np
import polars as pl
from numpy.typing import NDArray

from donkey.core.errors import shown
from donkey.core.schema import unnamed

Hashes = NDArray[np.uint64]


def columns_of(rows: pl.DataFrame, names: list[str]) -> pl.DataFrame:
    """`select`, without the cost of a query, and for names that look like patterns."""
    return pl.DataFrame([rows.get_column(name) for name in names] or None, height=rows.height)


def hashes_of(keys: pl.DataFrame) -> Hashes:
    return (unnamed(keys.to_series()).hash() if keys.width == 1 else keys.hash_rows()).to_numpy()


def differing(these: pl.DataFrame, those: pl.DataFrame, names: Sequence[str]) -> pl.Series:
    """Whether each row differs in any of these columns. Null equals null."""
    differs = pl.repeat(False, these.height, eager=True)
    for name in names:
        differs |= unnamed(these.get_column(name)).ne_missing(unnamed(those.get_column(name)))
    return differs


def any_null(columns: Sequence[pl.Series]) -> pl.Series:
    return reduce(or_, (unnamed(column).is_null() for column in columns))


def key_shown(keys: pl.DataFrame, row: int) -> str:
    return ", ".join(shown(value) for value in keys.row(row))
