"""The ways in which a column's texts are all numbers, with nothing lost."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

import polars as pl

from donkey.core.schema import Column, Spelling
from donkey.types import convert
from donkey.types.names import DOUBLE_DIGITS, MOST_DIGITS
from donkey.types.number_grammar import DECIMAL, INTEGER, SURELY_SCIENTIFIC, NumberFormat
from donkey.types.numbers import find_inexact_doubles

# A leading zero or plus, and an exponent as in the code 12E3, are more than a number keeps.
INTEGERS = f"^{INTEGER}$"
FIXED = rf"{DECIMAL}|-?\.[0-9]+"
DECIMALS = f"^(?:{FIXED})$"
LETTER = re.compile(r"[^\W\deE]")
MOST_SCALE = 30
"""MySQL's limit."""
PRECISIONS = (10, DOUBLE_DIGITS, 18, MOST_DIGITS)
"""A little room for the next file. Up to 15 digits, SQLite keeps a decimal as a number."""
SAMPLE_SIZE = 20
TEXT = Column("", untyped=True)


class Marks(NamedTuple):
    decimal: str = "."
    thousands: str | None = None
    format: str | None = None

    def normalize(self, texts: pl.Series) -> pl.Series:
        """The numbers that are spelt so, with a point and no grouping; null for the others."""
        spelling = Spelling(self.format, decimal=self.decimal, thousands=self.thousands)
        return NumberFormat("", spelling).normalize(texts)

    def includes(self, other: "Marks") -> bool:
        """Whether it reads all that the other does, as the same numbers."""
        return (
            self.decimal == other.decimal
            and other.thousands in (None, self.thousands)
            and other.format in (None, self.format)
        )


PAIRS = [
    Marks(decimal, thousands)
    for thousands in (None, ",", ".", " ", "'")
    for decimal in ".,"
    if decimal != thousands
]
"""The plainest come first."""


@dataclass(frozen=True)
class Digits:
    """What a type needs to hold some numbers."""

    whole: int = 0
    scale: int = 0
    scientific: bool = False
    fits_long: bool = True
    fits_double: bool = True
    least_scale: int = MOST_DIGITS
    """Of those that have a point."""
    zero_scale: int = 0
    """The longest fraction that ends in 0."""

    def __or__(self, other: "Digits") -> "Digits":
        return Digits(
            max(self.whole, other.whole),
            max(self.scale, other.scale),
            self.scientific or other.scientific,
            self.fits_long and other.fits_long,
            self.fits_double and other.fits_double,
            min(self.least_scale, other.least_scale),
            max(self.zero_scale, other.zero_scale),
        )

    @property
    def like_versions(self) -> bool:
        """Whether a last 0 may count, since it is no padding: `1.10` beside `1.9`."""
        return self.zero_scale > self.least_scale

    @property
    def is_wide_decimal(self) -> bool:
        return self.scale > 0 and not self.scientific and self.whole + self.scale > DOUBLE_DIGITS

    @property
    def type(self) -> str | None:
        if self.scientific:
            return "double" if self.fits_double else None
        if not self.scale:
            return "long" if self.fits_long else None
        precision = next((p for p in PRECISIONS if p >= self.whole + self.scale), None)
        fits = precision and self.scale <= MOST_SCALE
        return f"decimal({precision},{self.scale})" if fits else None


def number_readings(texts: pl.Series, tried: Iterable[Marks]) -> dict[Marks, Digits]:
    """The marks under which every text is a number that some type holds."""
    if any(map(LETTER.search, texts.head(SAMPLE_SIZE))) or (texts.str.strip_chars() == "-0").any():
        return {}
    if _all_match(texts, INTEGERS):
        digits = _digits(texts)
        return dict.fromkeys(tried, digits) if digits else {}
    found: dict[Marks, Digits] = {}
    for marks in tried:
        digits = next((known for plainer, known in found.items() if marks.includes(plainer)), None)
        if not digits and _read(texts.head(SAMPLE_SIZE), marks):
            digits = _read(texts, marks)
        if digits:
            found[marks] = digits
    return found


def shape_of(text: str) -> str | None:
    """A pattern for the texts that have just the readings of this one, if it is short and plain.

    >>> shape_of("-12.50")
    '\\\\-[1-9][0-9]\\\\.[0-9]0'
    """
    if len(text) > DOUBLE_DIGITS or "e" in text.lower():
        return None
    parts = [pl.escape_regex(character) for character in text]
    digits = [found.start() for found in re.finditer("[0-9]", text)]
    for at in digits:
        counts = at == digits[0] or (at == digits[-1] and not text.isdigit())
        parts[at] = "[0-9]" if not counts else "0" if text[at] == "0" else "[1-9]"
    return "".join(parts)


def _read(texts: pl.Series, marks: Marks) -> Digits | None:
    if marks.decimal == "." and _all_match(texts, DECIMALS):
        return _digits(texts)
    plain = marks.normalize(texts)
    if plain.has_nulls():
        return None
    if _all_match(plain, DECIMALS):
        return _digits(plain)
    if _all_match(plain, f"^(?:{FIXED}|{SURELY_SCIENTIFIC})$") and _are_doubles(plain):
        return Digits(scale=int(plain.str.contains(".", literal=True).any()), scientific=True)
    return None


def _digits(plain: pl.Series) -> Digits | None:
    sizes = plain.str.len_bytes().cast(pl.Int64)
    points = plain.str.find(".", literal=True).cast(pl.Int64)
    scales = sizes - points - 1
    whole, scale = _most(points.fill_null(sizes) - plain.str.starts_with("-")), _most(scales)
    if whole + scale > MOST_DIGITS:
        return None
    # So few digits always fit, which saves asking.
    long = plain.filter(sizes > DOUBLE_DIGITS) if whole + scale > DOUBLE_DIGITS else plain.clear()
    if scale and len(long) and not _converts(long, pl.Decimal(MOST_DIGITS, scale)):
        return None
    fits_long = not scale and not plain.cast(pl.Int64, strict=False).has_nulls()
    fits_double = _are_doubles(long.head(SAMPLE_SIZE)) and _are_doubles(long)
    least = -_most(-scales) or MOST_DIGITS
    zero_scale = _most(scales.filter(plain.str.ends_with("0")))
    return Digits(whole, scale, False, fits_long, fits_double, least, zero_scale)


def _are_doubles(plain: pl.Series) -> bool:
    """Whether each would be written again with the digits that it has."""
    if plain.is_empty():
        return True
    return find_inexact_doubles(plain).is_empty() and _converts(plain, pl.Float64())


def _converts(plain: pl.Series, dtype: pl.DataType) -> bool:
    return not convert(plain, TEXT, Column("", dtype)).faults


def _all_match(texts: pl.Series, pattern: str) -> bool:
    return all(some.str.contains(pattern).all() for some in (texts.head(SAMPLE_SIZE), texts))


def _most(counts: pl.Series) -> int:
    return int(counts.max() or 0)  # type: ignore[arg-type]
