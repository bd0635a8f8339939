"""The spellings of dates and times that leave no doubt, and what their parts add up to."""

import re
from collections.abc import Mapping
from datetime import date, time, timedelta
from decimal import Decimal
from typing import NamedTuple

import polars as pl

from donkey.types.patterns import MONTHS, WEEKDAYS, pattern_of

SECOND = 10**9
DAY = 86_400 * SECOND
EPOCHS = {
    "epoch": SECOND,
    "%s": SECOND,
    "epoch_ms": 10**6,
    "%Q": 10**6,
    "epoch_us": 10**3,
    "epoch_ns": 1,
}
MONTH_NUMBERS = {name[:3]: number for number, name in enumerate(MONTHS, 1)}

USUAL_DATES = (
    *("%Y-%m-%d", "%Y/%m/%d", "%Y.%m.%d", "%Y%m%d", "%Y年%m月%d日"),
    *("%d %B %Y", "%d-%b-%Y", "%d/%b/%Y", "%d%b%Y", "%d. %B %Y", "%d %B, %Y", "%Y-%b-%d"),
    *("%B %d, %Y", "%B %d %Y", "%b. %d, %Y", "%a, %d %B %Y", "%A, %B %d, %Y", "%a %b %d %Y"),
)
DOUBTFUL_DATES = tuple(
    mark.join(parts)
    for year in ("%Y", "%y")
    for mark in "/.-"
    for parts in (("%d", "%m", year), ("%m", "%d", year), ("%d", "%b", year))
)
CLOCKS = (
    "%H:%M:%S%.f",
    "%H:%M",
    "%I:%M:%S%.f %p",
    "%I:%M %p",
    "%I:%M:%S%p",
    "%I:%M%p",
    "%H%M%S%.f",
)
JOINTS = ("T", " ", ", ")
ZONES = ("%z", " %z")


class Moment(NamedTuple):
    clock: Decimal | int
    """Nanoseconds since 1970, or since midnight, on the clock as it was spelt."""
    offset: int | None
    """That clock's seconds ahead of UTC, if the text states them."""


def moment_of(parts: Mapping[str, str | None]) -> Moment:
    """From the groups of a Pattern. A day or time that does not exist is a ValueError."""
    hour = int(parts.get("hour") or 0)
    if half_day := parts.get("half_day"):
        hour = int(parts["half_day_hour"] or 0) % 12 + (12 if half_day.lower() == "pm" else 0)
    _check_agreed(parts, hour=hour)
    clock = time(hour, int(parts.get("minute") or 0), int(parts.get("second") or 0))
    seconds = _days(parts) * 86_400 + clock.hour * 3600 + clock.minute * 60 + clock.second
    fraction = parts.get("fraction") or ""
    nanoseconds: Decimal | int = seconds * SECOND + int(fraction[:9].ljust(9, "0"))
    if finer := fraction[9:].rstrip("0"):
        nanoseconds += Decimal(f"0.{finer[:3]}{'1' if finer[3:] else ''}")
    return Moment(nanoseconds, offset_of(parts.get("offset")))


def usual_format(text: str, clock_only: bool = False) -> str | None:
    """The format of a date or time whose spelling leaves no doubt."""
    return next(iter(formats_of(text, ("",) if clock_only else USUAL_DATES)), None)


def formats_of(text: str, dates: tuple[str, ...]) -> list[str]:
    """The formats that spell the text as one of these dates, with any usual time after it."""
    found = []
    for day in dates:
        if not (start := pattern_of(day).spelt.match(text)):
            continue
        if day and start.end() == len(text):
            found.append(day)
        elif clock := _clock_format(text[start.end() :], JOINTS if day else ("",)):
            found.append(day + clock)
        if found and dates is USUAL_DATES:
            break
    return found


def date_hint(text: str, key: str, dtype: pl.DataType) -> str:
    """Offers each format in which the text is a real date."""
    if re.fullmatch(r"[0-9]{10}(?:[0-9]{3})?", text):
        return f"If it counts from 1970, set {key}={'epoch' if len(text) == 10 else 'epoch_ms'}"
    fitting = []
    for format in formats_of(text, DOUBTFUL_DATES + USUAL_DATES):
        found = pattern_of(format).spelt.fullmatch(text)
        try:
            moment_of(found.groupdict() if found else {})
        except ValueError:
            continue
        fraction = ".%f" if found and found.groupdict().get("fraction") else ""
        fitting.append(f"{key}={format.replace('%.f', fraction)}")
    if fitting:
        return f"Set {' or '.join(fitting)}"
    example = "%H.%M" if dtype == pl.Time else "%d/%m/%Y"
    return f"If it is spelt another way, set {key}, as in {example}"


def _clock_format(text: str, joints: tuple[str, ...]) -> str | None:
    for joint in joints:
        for clock in CLOCKS:
            if start := pattern_of(joint + clock).spelt.match(text):
                rest = text[start.end() :]
                for zone in ("", *ZONES):
                    if pattern_of(zone).spelt.fullmatch(rest):
                        return joint + clock + zone
    return None


def _days(parts: Mapping[str, str | None]) -> int:
    if parts.get("year"):
        year = int(parts["year"] or 0)
    elif short := parts.get("short_year"):
        year = int(short) + (1900 if int(short) >= 69 else 2000)
    else:
        return 0
    name = (parts.get("month_name") or "").lower()
    month = MONTH_NUMBERS.get(name[:3], 0) if name else int(parts.get("month") or 1)
    day = date(year, month, int(parts.get("day") or 1))
    if ordinal := parts.get("day_of_year"):
        day = date(year, 1, 1) + timedelta(int(ordinal) - 1)
    _check_agreed(parts, short_year=year % 100, month=day.month, day=day.day)
    weekday = (parts.get("weekday") or "").lower()
    if day.year != year or not WEEKDAYS[day.weekday()].startswith(weekday):
        raise ValueError("the parts disagree")
    return (day - date(1970, 1, 1)).days


def _check_agreed(parts: Mapping[str, str | None], **read: int) -> None:
    """A format may state a part in two ways, as `%m` and `%b` do."""
    if any(int(parts.get(name) or value) != value for name, value in read.items()):
        raise ValueError("the parts disagree")


def offset_of(text: str | None) -> int | None:
    if text is None:
        return None
    hours, minutes, seconds = map(int, [*re.findall("[0-9]{2}", text), 0, 0, 0][:3])
    if hours > 23:
        raise ValueError("no zone is that far off")
    return (hours * 3600 + minutes * 60 + seconds) * (-1 if "-" in text else 1)
