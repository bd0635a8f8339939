"""Dates as text. Looking a day up in a table takes a quarter of the time of spelling it."""

from functools import lru_cache

import polars as pl

FIRST, LAST = -7_305, 25_566
"""The years 1950 to 2039. Other days are spelt one by one."""


def spelt_days(dates: pl.Expr, format: str = "%Y-%m-%d") -> pl.Expr:
    days = dates.to_physical()
    is_usual = days.is_between(FIRST, LAST)
    found = pl.lit(_table(format)).gather(pl.when(is_usual).then(days - FIRST))
    return pl.when(~is_usual).then(dates).dt.to_string(format).fill_null(found)


@lru_cache(16)
def _table(format: str) -> pl.Series:
    days = pl.int_range(FIRST, LAST + 1, dtype=pl.Int32, eager=True)
    return days.cast(pl.Date).dt.to_string(format).rechunk()
