"""The parts of dates, and arithmetic on them."""

import operator
from collections.abc import Callable, Collection
from dataclasses import dataclass, replace

import polars as pl

from donkey.core.errors import ConfigError, did_you_mean, quote_value
from donkey.core.schema import UNIT_DIGITS, Column
from donkey.expressions import casts, logic, strings
from donkey.expressions.coercion import coerce_for_comparison
from donkey.expressions.terms import (
    BOOLEAN,
    LONG,
    Kind,
    Term,
    constant_text,
    derive_term,
    literal,
    polars_term,
    refuse_where,
)
from donkey.types.date_formats import ENDS_IN_ZONE, has_clock, has_zone
from donkey.types.names import DATETIME, TIMESTAMP, is_timestamp
from donkey.types.text import format_column
from donkey.types.zones import zone_of

PARTS: dict[str, Callable[[pl.Expr], pl.Expr]] = {
    "year": lambda at: at.dt.year(),
    "quarter": lambda at: at.dt.quarter(),
    "month": lambda at: at.dt.month(),
    "week": lambda at: at.dt.week(),
    "day": lambda at: at.dt.day(),
    "dow": lambda at: at.dt.weekday() % 7,
    "isodow": lambda at: at.dt.weekday(),
    "doy": lambda at: at.dt.ordinal_day(),
    "hour": lambda at: at.dt.hour(),
    "minute": lambda at: at.dt.minute(),
    "second": lambda at: at.dt.second(),
}
MONTHS_IN = {"year": 12, "quarter": 3, "month": 1}
SECONDS_IN = {"week": 604_800, "day": 86_400, "hour": 3_600, "minute": 60, "second": 1}
CLOCK_UNITS = ("hour", "minute", "second")
PERIODS = {"year": "1y", "quarter": "1q", "month": "1mo", "week": "1w", "day": "1d"}
PERIODS |= {"hour": "1h", "minute": "1m", "second": "1s"}
OUT_OF_RANGE = "overflow: the date is outside the years 1 to 9999"


@dataclass(frozen=True)
class Span:
    """So many of one unit: a part of an interval."""

    count: Term
    unit: str


def parse_spans(amount: Term, unit: str) -> list[Span]:
    """Of `interval 3 day`, `interval DAYS day` or `interval '1 year 2 months'`."""
    if unit:
        return [Span(casts.whole(amount), _parse_unit(unit, PERIODS))]
    words = constant_text(amount, "an interval with no unit").split()
    if not words or len(words) % 2:
        raise ConfigError(
            f"{quote_value(amount.value)} is no interval", "Write it as: interval 3 days"
        )
    pairs = zip(words[::2], words[1::2], strict=True)
    return [span for n, unit in pairs for span in parse_spans(literal(n, pl.String()), unit)]


def duration(parts: list[Span]) -> Term:
    """An interval that stands alone, as it does when compared with a difference of times."""
    if len(parts) > 1 or parts[0].unit in MONTHS_IN:
        raise ConfigError("an interval of months or of several units can only be added to a date")
    [span] = parts
    return polars_term(pl.Duration("us"), lambda n: _to_duration(n, span), _limit_span(span))


def part(name: str, term: Term) -> Term:
    if (name := _parse_unit(name, [*PARTS, "epoch"])) == "epoch":
        return epoch(term)
    if term.column.dtype != pl.Time or name not in CLOCK_UNITS:
        term = casts.clock(term)
        term = _as_datetime(term) if name in CLOCK_UNITS else term
    return polars_term(LONG, lambda at: PARTS[name](at).cast(LONG), term)


def date_part(name: Term, term: Term) -> Term:
    return part(constant_text(name, "the part"), term)


def date_trunc(name: Term, term: Term) -> Term:
    """The start of a day or a longer period is a date."""
    unit, clock = _parse_unit(constant_text(name, "the period"), PERIODS), casts.clock(term)
    if unit not in CLOCK_UNITS:
        column = _column_like(clock, pl.Date())
        return polars_term(column, lambda at: at.dt.date().dt.truncate(PERIODS[unit]), clock)
    clock = _as_datetime(clock)
    return _restore_zone(
        polars_term(clock.column, lambda at: at.dt.truncate(PERIODS[unit]), clock), term
    )


def date(term: Term) -> Term:
    """The day, less any time of day."""
    return date_trunc(literal("day", pl.String()), term)


def last_day(term: Term) -> Term:
    day = date(term)
    return polars_term(day.column, lambda at: at.dt.month_end(), day)


def date_diff(name: Term, start: Term, end: Term) -> Term:
    """How many borders of that period lie between them."""
    unit = _parse_unit(constant_text(name, "the period"), [*MONTHS_IN, "day", *CLOCK_UNITS])
    if unit in CLOCK_UNITS:
        first, last = (_count_since_1970(term, unit) for term in (start, end))
        return polars_term(LONG, operator.sub, last, first)

    def number(at: pl.Expr) -> pl.Expr:
        if unit == "day":
            return at.cast(LONG)
        return (at.dt.year().cast(LONG) * 12 + at.dt.month() - 1) // MONTHS_IN[unit]

    return polars_term(LONG, lambda a, b: number(b) - number(a), date(start), date(end))


def make_date(year: Term, month: Term, day: Term) -> Term:
    def spell(*parts: pl.Expr) -> pl.Expr:
        padded = (n.cast(pl.String).str.zfill(w) for n, w in zip(parts, (4, 2, 2), strict=True))
        return pl.concat_str(padded, separator="-")

    texts = polars_term(Column("", untyped=True), spell, *map(casts.whole, (year, month, day)))
    return casts.convert_term(texts, pl.Date())


def epoch(term: Term) -> Term:
    """The seconds since 1970, or those of a duration, with any fraction."""
    if isinstance(dtype := term.column.dtype, pl.Duration):
        since = pl.Datetime(dtype.time_unit)
        term = polars_term(since, lambda span: span.to_physical().cast(since), term)
    else:
        term = _instant(term)
    seconds = format_column(replace(term.column, name="0"), "epoch", "epoch")
    return casts.exact(polars_term(casts.ANY_SCALE, lambda _: seconds, term))


def at_time_zone(term: Term, zone: Term) -> Term:
    """An instant gives that zone's clock. A time with no zone is taken as that zone's."""
    zone_of(name := constant_text(zone, "the time zone"), "at time zone")
    casts.expect(term, {Kind.MOMENT}, "a date")

    def in_zone(of: Term) -> Term:
        column = replace(of.column, spelling=replace(of.column.spelling, timezone=name))
        return derive_term(column, lambda scope: scope(of), of)

    def change_zone(is_instant: bool) -> Term:
        result = casts.clock(in_zone(_instant(term))) if is_instant else _instant(in_zone(term))
        return derive_term(
            _column_like(term, result.column.dtype), lambda scope: scope(result), result
        )

    if term.kind is Kind.MOMENT:
        return change_zone(is_timestamp(term.column.dtype))
    if format := term.column.spelling.format:
        return change_zone(has_zone(format))
    is_zoned = strings.regexp_like(term, literal(ENDS_IN_ZONE, pl.String()))
    if is_zoned.constant:
        return change_zone(is_zoned.value)
    # Each untyped cell may be either, so the result is untyped too.
    either = logic.if_(is_zoned, casts.text(change_zone(True)), casts.text(change_zone(False)))
    return derive_term(
        replace(_column_like(term, pl.String()), untyped=True), lambda s: s(either), either
    )


def strptime(term: Term, format: Term) -> Term:
    """A date, unless the format has a time of day."""
    term, pattern = casts.text(term), constant_text(format, "the format")
    dtype = TIMESTAMP if has_zone(pattern) else DATETIME
    spelling = replace(term.column.spelling, format=pattern)
    # With no name, its faults name the expression rather than the input's format key.
    texts = derive_term(
        Column("", untyped=True, spelling=spelling), lambda scope: scope(term), term
    )
    return casts.convert_term(texts, dtype if has_clock(pattern) else pl.Date())


def strftime(term: Term, format: Term) -> Term:
    if term.constant and "%" in str(term.value):  # SQLite's order
        term, format = format, term
    clock = term if term.column.dtype == pl.Time else casts.clock(term)
    texts = format_column(
        replace(clock.column, name="0"), constant_text(format, "the format"), "strftime"
    )
    return polars_term(Column("", untyped=True), lambda _: texts, clock)


def shift(term: Term, parts: list[Span], sign: int) -> Term:
    casts.expect(term, {Kind.MOMENT}, "a date")
    if term.kind is not Kind.MOMENT:
        timed = has_clock(term.column.spelling.format or "") or (
            term.constant and ":" in (term.value or "")
        )
        whole_days = not timed and all(span.unit not in CLOCK_UNITS for span in parts)
        term = casts.convert_term(term, pl.Date()) if whole_days else casts.clock(term)
    for span in parts:
        if span.unit in CLOCK_UNITS:
            term = _add_span(_as_datetime(term), span, sign)
        else:
            # A day on from an instant is the same time on the local clock.
            term = _restore_zone(_add_span(casts.clock(term), span, sign), term)
    return term


def difference(later: Term, earlier: Term) -> Term:
    """Days between dates; a duration between times."""
    if all(t.kind is not Kind.MOMENT or t.column.dtype == pl.Date for t in (later, earlier)):
        days = [casts.convert_term(term, pl.Date()) for term in (later, earlier)]
        return polars_term(LONG, lambda a, b: a.cast(LONG) - b.cast(LONG), *days)
    one, other = coerce_for_comparison([later, earlier], ordered=True)
    return polars_term(
        pl.Duration(getattr(one.column.dtype, "time_unit", "us")), operator.sub, one, other
    )


def _instant(term: Term) -> Term:
    """A time with no zone is in that of its column."""
    casts.expect(term, {Kind.MOMENT}, "a date")
    dtype = term.column.dtype
    unit = dtype.time_unit if isinstance(dtype, pl.Datetime) else "us"
    return casts.convert_term(term, pl.Datetime(unit, "UTC"))


def _count_since_1970(term: Term, unit: str) -> Term:
    instant = _instant(term)
    digits = UNIT_DIGITS[getattr(instant.column.dtype, "time_unit", "us")]
    ticks = SECONDS_IN[unit] * 10**digits
    return polars_term(LONG, lambda at: at.to_physical() // ticks, instant)


def _add_span(term: Term, span: Span, sign: int) -> Term:
    dtype = term.column.dtype

    def move(at: pl.Expr, count: pl.Expr, fine: bool = False) -> pl.Expr:
        if span.unit in MONTHS_IN:
            return at.dt.offset_by(pl.format("{}mo", count * sign * MONTHS_IN[span.unit]))
        return at + _to_duration(count * sign, span, fine)

    # Nanoseconds count only a few centuries, so the range is checked in microseconds.
    fine = getattr(dtype, "time_unit", "") == "ns"
    first, last = (1678, 2261) if fine else (1, 9999)

    def outside(at: pl.Expr, count: pl.Expr) -> pl.Expr:
        return ~move(at.cast(DATETIME), count).dt.year().is_between(first, last)

    count = _limit_span(span)
    reason = OUT_OF_RANGE.replace("1 to 9999", f"{first} to {last}")
    count = refuse_where(count, polars_term(BOOLEAN, outside, term, count), reason)
    return polars_term(
        _column_like(term, dtype), lambda at, n: move(at, n, fine).cast(dtype), term, count
    )


def _to_duration(count: pl.Expr, span: Span, fine: bool = False) -> pl.Expr:
    seconds = count * SECONDS_IN[span.unit]
    return (seconds * (10**9 if fine else 10**6)).cast(pl.Duration("ns" if fine else "us"))


def _limit_span(span: Span) -> Term:
    """The count, which may not span over 10,000 years."""
    if span.unit in MONTHS_IN:
        most = 120_000 // MONTHS_IN[span.unit]
    else:
        most = 3_660_000 * SECONDS_IN["day"] // SECONDS_IN[span.unit]
    far = polars_term(BOOLEAN, lambda n: ~n.is_between(-most, most), span.count)
    return refuse_where(span.count, far, OUT_OF_RANGE)


def _as_datetime(term: Term) -> Term:
    return casts.convert_term(term, DATETIME) if term.column.dtype == pl.Date else term


def _restore_zone(clock: Term, original: Term) -> Term:
    """An instant again, if the clock was read from one."""
    dtype = original.column.dtype
    return casts.convert_term(clock, dtype) if is_timestamp(dtype) else clock


def _column_like(term: Term, dtype: pl.DataType) -> Column:
    return Column("", dtype, spelling=replace(term.column.spelling, format=None))


def _parse_unit(name: str, known: Collection[str]) -> str:
    if (unit := name.lower().removesuffix("s")) not in known:
        hint = did_you_mean(unit, known) or f"Choose from {', '.join(known)}."
        raise ConfigError(f"{name.lower()} is not a part of a date", hint)
    return unit
