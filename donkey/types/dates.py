"""Text to dates, times, datetimes and timestamps."""

import math
import re
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import tzinfo
from decimal import Decimal
from functools import cached_property, partial
from typing import Literal

import polars as pl

from donkey.core.errors import ConfigError, quote_value
from donkey.core.far_dates import PYTHON_DAYS
from donkey.core.schema import UNIT_DIGITS
from donkey.types import zones
from donkey.types.date_formats import (
    DAY,
    DIRECTIVES,
    EPOCHS,
    SECOND,
    Moment,
    Pattern,
    date_hint,
    moment_of,
    pattern_of,
    usual_format,
)
from donkey.types.names import MOST_DIGITS, dtype_name, is_timestamp
from donkey.types.number_grammar import NumberFormat
from donkey.types.numbers import ROOMY, exact_decimals
from donkey.types.reader import Inexact, Pass, Reader, all_null, null_hint, null_unless
from donkey.types.rounding import in_units, rounding_of
from donkey.types.zones import zone_of

SAMPLES = 7
MOST_SPELLINGS = 4
"""How many spellings in one batch get a pass of their own."""

NANOSECOND_YEARS = "(?:1[7-9]|2[01])[0-9]{2}"
CLOCK_FIELDS = {"hour", "half_day_hour", "half_day", "minute", "second", "fraction"}
MOST_NANOSECONDS = 9 * 10**18


@dataclass
class DateTimeReader(Reader):
    of_instants: bool = False
    """The text comes from timestamps, whose clock time is that of the spelling's zone."""

    def __post_init__(self) -> None:
        self.zone = zone_of(self.spelling.timezone)
        self.instant = is_timestamp(self.dtype)
        self.epoch = EPOCHS.get(self.spelling.format or "")
        self.stated: Pattern | None = None
        if self.spelling.format and not self.epoch:
            self.stated = pattern_of(self.spelling.format, self.key("format"))
            self._check(self.stated.fields)

    @cached_property
    def digits(self) -> int:
        """How many digits of a second the type holds."""
        if isinstance(self.dtype, pl.Datetime):
            return UNIT_DIGITS[self.dtype.time_unit]
        return 9 if self.dtype == pl.Time else 0

    def passes(self) -> Iterable[Pass]:
        parser = _ColumnParser(self.dtype, self.zone, self.digits, rounding_of(self.spelling))
        if self.epoch:
            return [partial(parser.parse_epoch, unit=self.epoch)]

        def parse_commonest(texts: pl.Series) -> pl.Series:
            pattern = self._commonest_pattern(texts)
            return parser.parse(texts, pattern) if pattern else all_null(texts, self.dtype)

        spellings = 1 if self.stated else MOST_SPELLINGS
        return [parse_commonest, *[lambda texts: parse_commonest(_normalize(texts))] * spellings]

    @property
    def reads_as_passes(self) -> bool:
        return True

    def read(self, text: str) -> int | None:
        if not (text := text.strip()):
            return None
        if self.epoch:
            count = NumberFormat(self.name, self.spelling).parse(text)
            if count.copy_abs() > 10**21:
                raise Inexact("is outside the years 1 to 9999")
            return self._fit(self._on_our_clock(Moment(ROOMY.multiply(count, self.epoch), 0)))
        pattern = self._pattern_for(text)
        if not pattern or not (found := pattern.spelt.fullmatch(text)):
            spelt = f" spelt {self.spelling.format}" if self.stated else ""
            raise Inexact(f"is not a {self._kind}{spelt}", self._hint(text))
        try:
            moment = moment_of(found.groupdict())
            return self._fit(self._on_our_clock(moment) if self.of_instants else moment)
        except (ValueError, OverflowError):
            raise Inexact(f"is not a {self._kind} that exists", self._hint(text)) from None

    @property
    def _kind(self) -> str:
        return dtype_name(self.dtype).removesuffix("(9)")

    def _check(self, fields: set[str]) -> None:
        if self.dtype == pl.Time:
            lacks = "" if fields & {"hour", "half_day_hour"} else "hour (%H)"
        elif not fields & {"year", "short_year"}:
            lacks = "year (%Y)"
        else:
            has_month = fields & {"month", "month_name", "day_of_year"}
            lacks = "month (%m)" if "day" in fields and not has_month else ""
        if ("half_day_hour" in fields) != ("half_day" in fields):
            lacks = "AM or PM (%p)" if "half_day_hour" in fields else "12-hour clock (%I) for %p"
        if lacks:
            raise ConfigError(
                f"{self.key('format')}: {quote_value(self.spelling.format)} has no {lacks}",
                "A format is strftime's, such as %d/%m/%Y %H:%M:%S, or epoch or epoch_ms.",
            )

    def _commonest_pattern(self, texts: pl.Series) -> Pattern | None:
        """The format that most of a sample has."""
        if self.stated:
            return self.stated
        present = texts.drop_nulls()
        sample = present.gather_every(len(present) // SAMPLES + 1)
        found = [pattern for text in sample if (pattern := self._pattern_for(text.strip()))]
        return max(found, key=found.count, default=None)

    def _pattern_for(self, text: str) -> Pattern | None:
        if self.stated:
            return self.stated
        format = usual_format(text, self.dtype == pl.Time)
        return pattern_of(format) if format else None

    def _hint(self, text: str) -> str:
        return null_hint(text, self.spelling) or date_hint(text, self.key("format"), self.dtype)

    def _on_our_clock(self, instant: Moment) -> Moment:
        if self.instant or instant.offset is None:
            return instant
        in_utc = instant.clock - instant.offset * SECOND
        try:
            return Moment(in_utc + zones.offset_of_instant(in_utc, self.zone) * SECOND, None)
        except OverflowError:
            raise Inexact("is outside the years 1 to 9999", self._epoch_hint) from None

    @property
    def _epoch_hint(self) -> str:
        in_seconds = self.epoch == SECOND
        return f"If it counts milliseconds, set {self.key('format')}=epoch_ms" if in_seconds else ""

    def _fit(self, moment: Moment) -> int:
        clock, offset = moment
        if offset is not None and not self.instant and (self.dtype != pl.Date or offset):
            raise Inexact(
                f"has a time zone, which a {self._kind} does not hold",
                f"To keep the instant, set {self.key('type')}=timestamp",
            )
        if self.dtype == pl.Date:
            if clock % DAY and not self.spelling.round:
                raise Inexact(
                    "has a time of day, which a date does not hold",
                    f"Set {self.key('type')}=datetime or, to drop it, {self.key('round')}=down",
                )
            return self._round(clock, DAY)
        if self.instant:
            clock -= (zones.offset_at(clock, self.zone) if offset is None else offset) * SECOND
        count = self._round(clock, 10 ** (9 - self.digits))
        if self.dtype == pl.Time and not 0 <= count < DAY:
            raise Inexact("is not a time of day")
        if not -(2**63) < count < 2**63:
            raise Inexact("is outside the years 1678 to 2261, which nanoseconds can count")
        return count

    def _round(self, nanoseconds: Decimal | int, unit: int) -> int:
        count, rest = divmod(math.floor(nanoseconds), unit)
        if rest or nanoseconds % 1:
            if not (rounding := rounding_of(self.spelling)):
                finer = f"{self.key('type')}={self._kind}(9) or, " if self.digits == 6 else ""
                raise Inexact(
                    f"has more than {self.digits} digits of a second",
                    f"Set {finer}to drop the rest, {self.key('round')}=down",
                )
            # On a clock, down is earlier, also before 1970.
            share = count % 2 + (nanoseconds - count * unit) / Decimal(unit)
            count += int(share.to_integral_value(rounding)) - count % 2
        if not PYTHON_DAYS[0] <= count * unit // DAY <= PYTHON_DAYS[1]:
            raise Inexact("is outside the years 1 to 9999", self._epoch_hint)
        return count


@dataclass(frozen=True)
class _ColumnParser:
    """Reads whole columns. Polars' parser is lax, so a pattern checks the text first."""

    dtype: pl.DataType
    zone: tzinfo
    digits: int
    rounding: str | None

    def parse(self, texts: pl.Series, pattern: Pattern) -> pl.Series:
        """Null for each value that Polars might read otherwise than `DateTimeReader.read`."""
        if pattern.proven is None or not self._can_read(pattern):
            return all_null(texts, self.dtype)
        digits = 9 if self.rounding else self.digits or 6
        proof = pattern.proven.replace("FRACTION", f"[0-9]{{1,{digits}}}0{{0,{9 - digits}}}")
        if digits == 9:
            proof = proof.replace(str(DIRECTIVES["Y"].proven), NANOSECOND_YEARS)
        texts = null_unless(texts, texts.str.contains(re.sub(r"\\([ #&~])", r"\1", proof)))
        format = pattern.polars
        # Looking for repeats costs more than parsing does, unless months have names.
        cache = "month_name" in pattern.fields
        if self.dtype == pl.Time:
            return texts.str.to_time(format, strict=False, cache=cache)
        if self.dtype == pl.Date and "minute" not in pattern.fields:
            return texts.str.to_date(format, strict=False, cache=cache)
        unit: Literal["ns", "us"] = "ns" if digits == 9 else "us"
        return self._to_dtype(
            texts.str.to_datetime(format, time_unit=unit, strict=False, cache=cache)
        )

    def parse_epoch(self, texts: pl.Series, unit: int) -> pl.Series:
        """From counts of `unit` nanoseconds since 1970."""
        if self.dtype == pl.Time:
            return all_null(texts, self.dtype)
        counts = texts.cast(pl.Int64, strict=False)
        if counts.null_count() > texts.null_count():
            counts, unit = exact_decimals(texts, MOST_DIGITS, len(str(unit)) - 1).to_physical(), 1
        most = MOST_NANOSECONDS // unit
        nanoseconds = null_unless(counts, (counts > -most) & (counts < most)).cast(pl.Int64) * unit
        return self._to_dtype(nanoseconds.cast(pl.Datetime("ns", "UTC")))

    def _can_read(self, pattern: Pattern) -> bool:
        fields = pattern.fields
        holds_offset = is_timestamp(self.dtype)
        return (
            (holds_offset or "offset" not in fields)
            and ("minute" in fields) == bool(fields & {"hour", "half_day_hour"})
            and ("second" not in fields or "minute" in fields)
            and ("fraction" not in fields or "second" in fields)
            and (fields <= CLOCK_FIELDS if self.dtype == pl.Time else "day" in fields)
        )

    def _to_dtype(self, moments: pl.Series) -> pl.Series:
        """With a rounding, they come in nanoseconds."""
        if self.rounding:
            zone = self.dtype.time_zone if isinstance(self.dtype, pl.Datetime) else None
            moments = zones.recast(moments, pl.Datetime("ns", zone), self.zone)
            unit = DAY if self.dtype == pl.Date else 10 ** (9 - self.digits)
            counts = in_units(moments.to_physical(), unit, self.rounding, signed=False)
            return counts.cast(self.dtype)
        return zones.recast(moments, self.dtype, self.zone)


def _normalize(texts: pl.Series) -> pl.Series:
    """Respell what Polars does not read: a named UTC, and a comma before a second's fraction."""
    texts = texts.str.strip_chars().str.replace(r"(?:UTC|GMT)$", "Z")
    return texts.str.replace(r"(:[0-9]{2}:[0-9]{2}),([0-9])", "${1}.${2}")
