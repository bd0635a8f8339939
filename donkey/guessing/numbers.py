"""The ways in which a column's texts are all numbers, with nothing lost."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

import polars as pl

from donkey.core.convert import convert
from donkey.core.convert.numbers import significant
from donkey.core.convert.numerals import Numerals
from donkey.core.schema import Column, Spelling
from donkey.core.types import MOST_DIGITS

# A leading zero or plus, and an exponent as in the code 12E3, are more than a number keeps.
INTEGER = r"^(?:0|-?[1-9][0-9]*)$"
DECIMAL = r"0|-?[1-9][0-9]*|-?(?:0|[1-9][0-9]*)?\.[0-9]+"
SCIENTIFIC = r"-?[0-9](?:\.[0-9]+[eE][-+]?|[eE][-+])[0-9]{1,3}"
DOUBLE_DIGITS = 15
MOST_SCALE = 30
"""MySQL's limit."""
PRECISIONS = (10, DOUBLE_DIGITS, 18, MOST_DIGITS)
"""A little room for the next file. Up to 15 digits, SQLite keeps a decimal as a number."""
GLANCE = 20
TEXT = Column("", untyped=True)


class Marks(NamedTuple):
    decimal: str = "."
    thousands: str | None = None
    format: str | None = None

    def includes(self, other: "Marks") -> bool:
        """Whether it reads all that the other does, and alike."""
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

    def __or__(self, other: "Digits") -> "Digits":
        return Digits(
            max(self.whole, other.whole),
            max(self.scale, other.scale),
            self.scientific or other.scientific,
            self.fits_long and other.fits_long,
            self.fits_double and other.fits_double,
        )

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
    if _all_match(texts, INTEGER):
        digits = _digits(texts, whole_numbers=True)
        return dict.fromkeys(tried, digits) if digits else {}
    found: dict[Marks, Digits] = {}
    for marks in tried:
        digits = next((known for plainer, known in found.items() if marks.includes(plainer)), None)
        if not digits and _read(texts.head(GLANCE), marks):
            digits = _read(texts, marks)
        if digits:
            found[marks] = digits
    return found


def _read(texts: pl.Series, marks: Marks) -> Digits | None:
    if marks.decimal == "." and _all_match(texts, f"^(?:{DECIMAL})$"):
        return _digits(texts)
    spelling = Spelling(marks.format, decimal=marks.decimal, thousands=marks.thousands)
    plain = Numerals("", spelling).tidied(texts)
    if plain.has_nulls():
        return None
    if _all_match(plain, f"^(?:{DECIMAL})$"):
        return _digits(plain)
    if _all_match(plain, f"^(?:{DECIMAL}|{SCIENTIFIC})$") and _are_doubles(plain):
        return Digits(scale=int(plain.str.contains(".", literal=True).any()), scientific=True)
    return None


def _digits(plain: pl.Series, *, whole_numbers: bool = False) -> Digits | None:
    sizes = plain.str.len_bytes().cast(pl.Int64)
    wholes, scale = sizes, 0
    if not whole_numbers:
        points = plain.str.find(".", literal=True).cast(pl.Int64)
        wholes, scale = points.fill_null(sizes), _most(sizes - points - 1)
    whole = _most(wholes - plain.str.starts_with("-"))
    if whole + scale > MOST_DIGITS or (scale and not _converts(plain, pl.Decimal(38, scale))):
        return None
    # So few digits always fit, which saves asking.
    long = plain.filter(sizes > DOUBLE_DIGITS) if whole + scale > DOUBLE_DIGITS else plain.clear()
    fits_long = not scale and not plain.cast(pl.Int64, strict=False).has_nulls()
    fits_double = _are_doubles(long.head(GLANCE)) and _are_doubles(long)
    return Digits(whole, scale, False, fits_long, fits_double)


def _are_doubles(plain: pl.Series) -> bool:
    """Whether each would be written again with the digits that it has."""
    if plain.is_empty():
        return True
    written = plain.cast(pl.Float64).cast(pl.String)
    return (significant(written) == significant(plain)).all() and _converts(plain, pl.Float64())


def _converts(plain: pl.Series, dtype: pl.DataType) -> bool:
    return not convert(plain, TEXT, Column("", dtype)).faults


def _all_match(texts: pl.Series, pattern: str) -> bool:
    return all(some.str.contains(pattern).all() for some in (texts.head(GLANCE), texts))


def _most(counts: pl.Series) -> int:
    return int(counts.max() or 0)  # type: ignore[arg-type]
