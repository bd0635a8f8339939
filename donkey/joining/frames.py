"""Columns of frames picked, hashed and compared, whatever their names."""

from collections.abc import Sequence
from functools import reduce
from operator import or_

import numpy as np
import polars as pl
from numpy.typing import NDArray

from donkey.core.errors import shown
from donkey.core.schema import unnamed
from donkey.core.views import chunks_of

Hashes = NDArray[np.uint64]
Mask = NDArray[np.bool_]


def columns_of(rows: pl.DataFrame, names: list[str]) -> pl.DataFrame:
    """`select`, without the cost of a query, and for names that look like patterns."""
    if rows.columns == names:
        return rows
    return pl.DataFrame([rows.get_column(name) for name in names] or None, height=rows.height)


def text_held(texts: pl.Series) -> int:
    """The bytes that a column's views keep alive, which may be those of its whole batch."""
    return sum(buffer.nbytes for chunk in chunks_of(texts) for buffer in chunk.buffers)


def hashes_of(keys: pl.DataFrame) -> Hashes:
    return (unnamed(keys.to_series()).hash() if keys.width == 1 else keys.hash_rows()).to_numpy()


def differing(these: pl.DataFrame, those: pl.DataFrame, names: list[str]) -> Mask:
    """Whether each row differs in any of these columns. Null equals null."""
    if not names:
        return np.zeros(these.height, np.bool_)
    mine, theirs = (columns_of(rows, names).to_struct("_") for rows in (these, those))
    return mine.ne_missing(theirs).to_numpy(writable=True)


def any_null(columns: Sequence[pl.Series]) -> pl.Series:
    return reduce(or_, (unnamed(column).is_null() for column in columns))


def key_shown(keys: pl.DataFrame, row: int) -> str:
    return ", ".join(shown(value) for value in keys.row(row))
