"""Dates and times whose parts lie where an example's do, checked and read from their bytes."""

import re
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from donkey.types.calendar import MONTH_NUMBERS
from donkey.types.lists import spread
from donkey.types.patterns import has_twins
from donkey.types.reader import only

Numbers = NDArray[Any]

NUMBERS = {
    "year": (1, 9999),
    "short_year": (0, 99),
    "month": (1, 12),
    "day": (1, 31),
    "hour": (0, 23),
    "half_day_hour": (1, 12),
    "minute": (0, 59),
    "second": (0, 59),
    "fraction": (0, 10**9),
    "offset_hours": (0, 23),
    "offset_minutes": (0, 59),
}
"""The least and the most that each part may be."""
WORDS = {"month_name": MONTH_NUMBERS, "half_day": {"am": 0, "pm": 12}, "sign": {"+": 1, "-": -1}}
OFFSET = re.compile(r"(?P<sign>[+-])(?P<offset_hours>\d\d):?(?P<offset_minutes>\d\d)?|[A-Z]+")
NANOSECOND_YEARS = (1700, 2199)
MONTH_STARTS = np.arange(400 * 12 + 1).astype("M8[M]").astype("M8[D]").astype(np.int32)
MONTH_LENGTHS = np.diff(MONTH_STARTS)


@dataclass(frozen=True)
class Layout:
    example: bytes
    parts: dict[str, range]
    """Where each part's bytes are. All other bytes must be the example's."""

    @classmethod
    def of(cls, found: re.Match[str]) -> "Layout | None":
        """From a Pattern's match, if each part is one that has a fixed width."""
        if has_twins(found.re):
            return None
        text, spans = found.string, _spans(found)
        if "offset" in spans:
            if not (offset := OFFSET.fullmatch(text, *spans.pop("offset"))):
                return None
            spans |= _spans(offset)
        for name, (start, end) in spans.items():
            part = text[start:end]
            if not (len(part) <= 9 if name in NUMBERS else part.lower() in WORDS.get(name, ())):
                return None
        in_bytes = [len(text[:at].encode()) for at in range(len(text) + 1)]
        parts = {name: range(in_bytes[a], in_bytes[b]) for name, (a, b) in spans.items()}
        return cls(text.encode(), parts)

    @property
    def digits(self) -> int:
        """How many digits of a second there are."""
        return len(self.parts.get("fraction", ()))

    def ticks(self, texts: pl.Series, digits: int | None) -> pl.Series:
        """Since 1970, less any offset, in units of that digit of a second; or else in days."""
        width = len(self.example)
        fixed = texts.cast(pl.Binary).bin.reinterpret(dtype=pl.Array(pl.UInt8, width))
        cells = fixed.drop_nulls().to_numpy().T.copy()
        varying = {at for span in self.parts.values() for at in span}
        marks = [at for at in range(width) if at not in varying]
        proven = (cells[marks] == np.frombuffer(self.example, np.uint8)[marks, None]).all(axis=0)
        parts = {
            name: _part(name, cells[at.start : at.stop], proven) for name, at in self.parts.items()
        }
        ticks = _days(parts, proven, NANOSECOND_YEARS if digits == 9 else NUMBERS["year"])
        if digits is not None:
            ticks = (ticks.astype(np.int64) * 86_400 + _seconds(parts)) * 10**digits
            if self.digits:
                ticks += parts["fraction"].astype(np.int64) * 10 ** (digits - self.digits)
        values = pl.Series(ticks) if proven.all() else only(pl.Series(ticks), pl.Series(proven))
        return (
            spread(values, fixed.is_not_null().arg_true(), len(texts))
            if fixed.has_nulls()
            else values
        )


def _spans(found: re.Match[str]) -> dict[str, tuple[int, int]]:
    return {name: found.span(name) for name, text in found.groupdict().items() if text}


def _part(name: str, cells: Numbers, proven: Numbers) -> Numbers:
    """One part's values. It clears `proven` where they are no such part."""
    if name in WORDS:
        lower = cells if name == "sign" else cells | 32
        values, known = np.zeros(len(proven), np.int8), np.zeros_like(proven)
        for word, value in WORDS[name].items():
            spells = (lower == np.frombuffer(word.encode(), np.uint8)[:, None]).all(axis=0)
            values += spells * np.int8(value)
            known |= spells
        proven &= known
        return values.astype(np.int32)
    digits = cells - ord("0")
    number: Numbers = digits[0].astype(np.uint8 if len(digits) <= 2 else np.int32)
    for digit in digits[1:]:
        number = number * 10 + digit
    least, most = NUMBERS[name]
    proven &= (digits.max(axis=0) < 10) & (number >= least) & (number <= most)
    return number.astype(np.int32, copy=False)


def _days(parts: dict[str, Numbers], proven: Numbers, years: tuple[int, int]) -> Numbers:
    """Since 1970. It clears `proven` where a month has no such day."""
    if "day" not in parts:
        return np.zeros(len(proven), np.int32)
    short = parts.get("short_year")
    year = parts["year"] if short is None else short + np.where(short >= 69, 1900, 2000)
    proven &= (year >= years[0]) & (year <= years[1])
    month = parts["month_name" if "month_name" in parts else "month"]
    # By 400 years, which always have the same days, so that the table stays small.
    cycles = (year - 1970) // 400
    months = ((year - 1970 - cycles * 400) * 12 + month - 1).astype(np.intp)
    proven &= parts["day"] <= MONTH_LENGTHS.take(months, mode="clip")
    days: Numbers = MONTH_STARTS.take(months, mode="clip") + cycles * 146_097 + parts["day"] - 1
    return days


def _seconds(parts: dict[str, Numbers]) -> Any:
    hours = parts.get("hour", 0)
    if "half_day" in parts:
        hours = parts["half_day_hour"] % 12 + parts["half_day"]
    ahead = parts.get("offset_hours", 0) * 60 + parts.get("offset_minutes", 0)
    minutes = hours * 60 + parts.get("minute", 0) - parts.get("sign", 0) * ahead
    return minutes * 60 + parts.get("second", 0)
