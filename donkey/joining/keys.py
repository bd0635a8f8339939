"""Small jobs on frames of keys."""

from collections.abc import Callable, Iterable, Sequence
from functools import reduce
from operator import or_

import numpy as np
import polars as pl

from donkey.core.errors import DataError, quote_value
from donkey.core.schema import drop_name


def compact(rows: pl.DataFrame) -> pl.DataFrame:
    """With its text copied. A few rows taken from a batch would keep all of its text in memory."""
    return rows.with_columns(pl.col(pl.String) + "")


def any_null(columns: Sequence[pl.Series]) -> pl.Series:
    return reduce(or_, (drop_name(column).is_null() for column in columns))


def has_repeats(keys: pl.DataFrame) -> bool:
    """Hashes are quicker to count than rows, and usually show that there are none."""
    return has_equal_hashes(keys.hash_rows()) and keys.n_unique() < keys.height


def has_equal_hashes(hashes: pl.Series) -> bool:
    # NumPy sorts them in a quarter of the time that `n_unique` takes.
    return not np.diff(np.sort(hashes.to_numpy())).all()


def find_first_repeat(keys: pl.DataFrame) -> list[int]:
    """The two rows of the first key that comes again, or none."""
    rows = keys.with_row_index("at").select("at", first=pl.col("at").first().over(keys.columns))
    repeats = rows.filter(pl.col("at") != pl.col("first")).select("first", "at")
    return list(repeats.row(0)) if repeats.height else []


def format_key(keys: pl.DataFrame, row: int) -> str:
    return ", ".join(quote_value(value) for value in keys.row(row))


def duplicate_key_error(
    key: pl.DataFrame, rows: Iterable[int], place: Callable[[int], str]
) -> DataError:
    """`rows` has the positions of the two, and `place` names the row at a position."""
    first, second = map(place, sorted(rows))
    return DataError(
        f"{second}: the key {format_key(key, 0)} comes twice; first at {first}",
        "Remove one of the rows, or add a column to the key.",
    )
