"""Dates that a column can hold and a calendar can't, such as a database's `infinity`.

Polars panics when it is asked to spell one, so they are taken out as the rows are read.
"""

from collections.abc import Iterable, Iterator
from datetime import date

import polars as pl

from donkey.core.schema import UNIT_DIGITS, drop_name, element_of, fields_in

POLARS_DAYS = (-95_000_000, 95_000_000)
"""From 1970: about 260,000 years either way."""
PYTHON_DAYS = ((date.min - date(1970, 1, 1)).days, (date.max - date(1970, 1, 1)).days)


def dates_in(columns: Iterable[pl.Series]) -> Iterator[pl.Series]:
    """The dates, datetimes and timestamps among the columns, at any depth."""
    for values in columns:
        dtype = values.dtype
        if isinstance(dtype, pl.Date | pl.Datetime):
            yield drop_name(values)
        elif isinstance(dtype, pl.Struct):
            yield from dates_in(fields_in(values))
        elif isinstance(dtype, pl.Map):
            yield from dates_in([drop_name(values).map.entries()])
        elif may_hold_dates(dtype):
            yield from dates_in([drop_name(values).explode()])


def are_within(dates: pl.Series, days: tuple[int, int]) -> pl.Series:
    """Which lie from the first of these days to the last."""
    unit = dates.dtype.time_unit if isinstance(dates.dtype, pl.Datetime) else None
    per_day = 86_400 * 10 ** UNIT_DIGITS[unit] if unit else 1
    first, last = days[0] * per_day, (days[1] + 1) * per_day - 1
    return dates.to_physical().is_between(max(first, -(2**63)), min(last, 2**63 - 1))


def may_hold_dates(dtype: object) -> bool:
    if isinstance(dtype, pl.List | pl.Array):
        return may_hold_dates(element_of(dtype))
    return isinstance(dtype, pl.Date | pl.Datetime | pl.Struct | pl.Map)
