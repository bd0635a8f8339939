"""Whole columns of dates and times. Polars' parser is lax, so it gets only text that is proven."""

import re
from dataclasses import dataclass
from datetime import tzinfo
from typing import Literal

import polars as pl

from donkey.types import zones
from donkey.types.calendar import DAY
from donkey.types.names import MOST_DIGITS
from donkey.types.numbers import exact_decimals
from donkey.types.patterns import DIRECTIVES, Pattern
from donkey.types.reader import only, unproven
from donkey.types.rounding import in_units

NANOSECOND_YEARS = "(?:1[7-9]|2[01])[0-9]{2}"
CLOCK_FIELDS = {"hour", "half_day_hour", "half_day", "minute", "second", "fraction"}
MOST_NANOSECONDS = 9 * 10**18


@dataclass(frozen=True)
class QuickMoments:
    dtype: pl.DataType
    zone: tzinfo
    digits: int
    rounding: str | None

    def laid_out(
        self, texts: pl.Series, pattern: Pattern, example: re.Match[str]
    ) -> pl.Series | None:
        """Only the values whose parts lie where the example's do. None if they can't be read so."""
        from donkey.types.layouts import Layout

        if not self._can_read(pattern) or not (layout := Layout.of(example)):
            return None
        if self.dtype == pl.Date and pattern.fields.isdisjoint({"minute", "offset"}):
            return layout.ticks(texts, None).cast(pl.Date)
        if self.dtype == pl.Time:
            return layout.ticks(texts, 9).cast(pl.Time)
        fine = self.rounding or max(self.digits, layout.digits) > 6
        dtype = pl.Datetime("ns" if fine else "us", "UTC" if "offset" in pattern.fields else None)
        return self._fitted(layout.ticks(texts, 9 if fine else 6).cast(dtype))

    def spelt(self, texts: pl.Series, pattern: Pattern) -> pl.Series:
        """Values of any width."""
        if pattern.proven is None or not self._can_read(pattern):
            return unproven(texts, self.dtype)
        digits = 9 if self.rounding else self.digits or 6
        proof = pattern.proven.replace("FRACTION", f"[0-9]{{1,{digits}}}0{{0,{9 - digits}}}")
        if digits == 9:
            proof = proof.replace(str(DIRECTIVES["Y"].proven), NANOSECOND_YEARS)
        texts = only(texts, texts.str.contains(re.sub(r"\\([ #&~])", r"\1", proof)))
        format = pattern.polars
        # Looking for repeats costs more than parsing does, unless months have names.
        cache = "month_name" in pattern.fields
        if self.dtype == pl.Time:
            return texts.str.to_time(format, strict=False, cache=cache)
        if self.dtype == pl.Date and "minute" not in pattern.fields:
            return texts.str.to_date(format, strict=False, cache=cache)
        unit: Literal["ns", "us"] = "ns" if digits == 9 else "us"
        return self._fitted(
            texts.str.to_datetime(format, time_unit=unit, strict=False, cache=cache)
        )

    def counted(self, texts: pl.Series, unit: int) -> pl.Series:
        """From counts of `unit` nanoseconds since 1970."""
        if self.dtype == pl.Time:
            return unproven(texts, self.dtype)
        counts = texts.cast(pl.Int64, strict=False)
        if counts.null_count() > texts.null_count():
            counts, unit = exact_decimals(texts, MOST_DIGITS, len(str(unit)) - 1).to_physical(), 1
        most = MOST_NANOSECONDS // unit
        nanoseconds = only(counts, (counts > -most) & (counts < most)).cast(pl.Int64) * unit
        return self._fitted(nanoseconds.cast(pl.Datetime("ns", "UTC")))

    def _can_read(self, pattern: Pattern) -> bool:
        fields = pattern.fields
        holds_offset = isinstance(self.dtype, pl.Datetime) and self.dtype.time_zone is not None
        return (
            (holds_offset or "offset" not in fields)
            and ("minute" in fields) == bool(fields & {"hour", "half_day_hour"})
            and ("second" not in fields or "minute" in fields)
            and ("fraction" not in fields or "second" in fields)
            and (fields <= CLOCK_FIELDS if self.dtype == pl.Time else "day" in fields)
        )

    def _fitted(self, moments: pl.Series) -> pl.Series:
        """With a rounding, they come in nanoseconds."""
        if self.rounding:
            zone = self.dtype.time_zone if isinstance(self.dtype, pl.Datetime) else None
            moments = zones.recast(moments, pl.Datetime("ns", zone), self.zone)
            unit = DAY if self.dtype == pl.Date else 10 ** (9 - self.digits)
            counts = in_units(moments.to_physical(), unit, self.rounding, signed=False)
            return counts.cast(self.dtype)
        return zones.recast(moments, self.dtype, self.zone)


def tidied(texts: pl.Series) -> pl.Series:
    return texts.str.strip_chars().str.replace(r"(?:UTC|GMT)$", "Z")
