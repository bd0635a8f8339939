"""Text to dates, times, datetimes and timestamps."""

import math
import re
from collections.abc import Iterable
from dataclasses import dataclass
from decimal import Decimal
from functools import cached_property, partial

import polars as pl

from donkey.core.errors import ConfigError, shown
from donkey.core.far_dates import PYTHON_DAYS
from donkey.core.schema import UNIT_DIGITS
from donkey.types import zones
from donkey.types.calendar import (
    DAY,
    EPOCHS,
    SECOND,
    Moment,
    date_hint,
    moment_of,
    usual_format,
)
from donkey.types.hints import null_hint
from donkey.types.names import dtype_name
from donkey.types.numbers import ROOMY
from donkey.types.numerals import Numerals
from donkey.types.patterns import Pattern, pattern_of
from donkey.types.quick_moments import QuickMoments, tidied
from donkey.types.reader import Inexact, Pass, Reader, unproven
from donkey.types.rounding import rounding_of
from donkey.types.spelling import zone_of

SAMPLES = 7
MOST_SPELLINGS = 4
"""How many spellings in one batch get a pass of their own."""


@dataclass
class MomentReader(Reader):
    of_instants: bool = False
    """The text comes from timestamps, whose clock time is that of the spelling's zone."""

    def __post_init__(self) -> None:
        self.zone = zone_of(self.spelling.timezone)
        self.instant = isinstance(self.dtype, pl.Datetime) and bool(self.dtype.time_zone)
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
        quick = QuickMoments(self.dtype, self.zone, self.digits, rounding_of(self.spelling))
        if self.epoch:
            return [partial(quick.counted, unit=self.epoch)]

        def like_most(texts: pl.Series, *, by_bytes: bool = False) -> pl.Series:
            if not (usual := self._usual(texts)):
                return unproven(texts, self.dtype)
            pattern, example = usual
            laid_out = quick.laid_out(texts, pattern, example) if by_bytes and example else None
            return quick.spelt(texts, pattern) if laid_out is None else laid_out

        spellings = 1 if self.stated else MOST_SPELLINGS
        return [
            partial(like_most, by_bytes=True),
            lambda texts: like_most(texts.str.strip_chars(), by_bytes=True),
            *[lambda texts: like_most(tidied(texts))] * spellings,
        ]

    @property
    def reads_as_passes(self) -> bool:
        return True

    def read(self, text: str) -> int | None:
        if not (text := text.strip()):
            return None
        if self.epoch:
            count = Numerals(self.name, self.spelling).number(text)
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
                f"{self.key('format')}: {shown(self.spelling.format)} has no {lacks}",
                "A format is strftime's, such as %d/%m/%Y %H:%M:%S, or epoch or epoch_ms.",
            )

    def _usual(self, texts: pl.Series) -> tuple[Pattern, re.Match[str] | None] | None:
        """The spelling that most of a sample has; and an example, if nearly all are as wide."""
        present = texts.drop_nulls() if texts.has_nulls() else texts
        samples = [
            present[at].strip() for at in range(0, len(present), len(present) // SAMPLES + 1)
        ]
        found: dict[Pattern, list[re.Match[str]]] = {}
        for sample in samples:
            if (pattern := self._pattern_for(sample)) and (fit := pattern.spelt.fullmatch(sample)):
                found.setdefault(pattern, []).append(fit)
        if not found:
            return None
        pattern = max(found, key=lambda one: len(found[one]))
        spans = [fit.regs for fit in found[pattern]]
        example = max(found[pattern], key=lambda fit: spans.count(fit.regs))
        return pattern, example if spans.count(example.regs) >= len(spans) - 1 else None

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
            return self._rounded(clock, DAY)
        if self.instant:
            clock -= (zones.offset_at(clock, self.zone) if offset is None else offset) * SECOND
        count = self._rounded(clock, 10 ** (9 - self.digits))
        if self.dtype == pl.Time and not 0 <= count < DAY:
            raise Inexact("is not a time of day")
        if not -(2**63) < count < 2**63:
            raise Inexact("is outside the years 1678 to 2261, which nanoseconds can count")
        return count

    def _rounded(self, nanoseconds: Decimal | int, unit: int) -> int:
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
