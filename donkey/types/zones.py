"""Time zones, and converting between instants and local times."""

import math
import re
from datetime import UTC, datetime, timedelta, timezone, tzinfo
from decimal import Decimal
from functools import cache
from typing import cast

import polars as pl

from donkey.core.errors import ConfigError, did_you_mean, quote_value
from donkey.core.far_dates import PYTHON_DAYS, are_within
from donkey.core.schema import UNIT_DIGITS
from donkey.types.date_formats import SECOND
from donkey.types.reader import Inexact, null_unless

OFFSET = re.compile(r"(?:UTC|GMT)?([+-])([01]?\d|2[0-3])(?::?([0-5]\d))?")

TABULATED_YEARS = (1970, 2099)
"""Outside them, Polars' tables and the system's differ: it has no summer time after 2099."""


@cache
def zone_of(name: str, key: str = "timezone") -> tzinfo:
    """A zone such as `Europe/Paris`, in any letter case, or an offset such as `+05:30`."""
    if name.upper() in ("UTC", "Z", "GMT"):
        return UTC
    if found := OFFSET.fullmatch(name):
        offset = timedelta(hours=int(found[2]), minutes=int(found[3] or 0))
        return timezone(-offset if found[1] == "-" else offset)
    from zoneinfo import ZoneInfo, available_timezones

    try:
        return ZoneInfo(name)
    except (KeyError, ValueError, OSError):
        known = {zone.lower(): zone for zone in available_timezones()}
    if name.lower() in known:
        return ZoneInfo(known[name.lower()])
    raise ConfigError(
        f"{key}: {quote_value(name)} is not a time zone",
        did_you_mean(name, known.values()) or "Give one such as Europe/Paris, or +05:30.",
    )


def offset_at(clock: Decimal | int, zone: tzinfo) -> int:
    """A zone's seconds ahead of UTC when its clocks showed this, in nanoseconds since 1970."""
    local = datetime(1970, 1, 1) + timedelta(seconds=math.floor(clock) // SECOND)
    before, after = (zone.utcoffset(local.replace(fold=fold)) or timedelta() for fold in (0, 1))
    if before != after:
        what = "happens twice" if before > after else "never happens"
        raise Inexact(
            f"{what} in {zone}, where the clocks change",
            "State its offset from UTC in the data, or use datetime, which has no zone.",
        )
    return int(before.total_seconds())


def offset_of_instant(instant: Decimal | int, zone: tzinfo) -> int:
    at = datetime(1970, 1, 1, tzinfo=UTC) + timedelta(seconds=math.floor(instant) // SECOND)
    return int((at.astimezone(zone).utcoffset() or timedelta()).total_seconds())


def recast(values: pl.Series, dtype: pl.DataType, zone: tzinfo) -> pl.Series:
    """Dates, datetimes or timestamps as another of these; null where that is not proven exact."""
    if values.dtype == pl.Date:
        values = same_after_cast(values, pl.Datetime("us"))
    is_instant = cast(pl.Datetime, values.dtype).time_zone
    to_zone = dtype.time_zone if isinstance(dtype, pl.Datetime) else None
    if is_instant and not to_zone:
        values = _clocks(values, zone)
    elif to_zone:
        values = (values if is_instant else _instants(values, zone)).dt.convert_time_zone(to_zone)
    return _within_the_calendar(same_after_cast(values, dtype))


def same_after_cast(values: pl.Series, dtype: pl.DataType) -> pl.Series:
    """The pass for casts that are exact if casting back gives the same."""
    if values.dtype == dtype:
        return values
    recast = values.cast(dtype, strict=False)
    return null_unless(recast, recast.cast(values.dtype, strict=False).eq_missing(values))


def _shift(clocks: pl.Series, by: timedelta) -> pl.Series:
    """Adding the timedelta itself would cut nanoseconds."""
    per_second = 10 ** UNIT_DIGITS[cast(pl.Datetime, clocks.dtype).time_unit]
    ticks: int = int(by.total_seconds()) * per_second
    return (clocks.to_physical() + ticks).cast(clocks.dtype)


def _within_the_calendar(values: pl.Series) -> pl.Series:
    """An offset can carry 9999-12-31 into a year that Python and most databases lack."""
    return null_unless(values, are_within(values, PYTHON_DAYS))


def _instants(clocks: pl.Series, zone: tzinfo) -> pl.Series:
    if (offset := zone.utcoffset(None)) is not None:
        return _shift(clocks, -offset).dt.replace_time_zone("UTC")
    return _null_outside_table(clocks).dt.replace_time_zone(
        str(zone), ambiguous="null", non_existent="null"
    )


def _clocks(instants: pl.Series, zone: tzinfo) -> pl.Series:
    instants = instants.dt.convert_time_zone("UTC")
    if (offset := zone.utcoffset(None)) is not None:
        return _shift(instants.dt.replace_time_zone(None), offset)
    return _null_outside_table(instants).dt.convert_time_zone(str(zone)).dt.replace_time_zone(None)


def _null_outside_table(values: pl.Series) -> pl.Series:
    return null_unless(values, values.dt.year().is_between(*TABULATED_YEARS))
