"""Exact decimal arithmetic on columns.

Polars' own decimals round a product, and have one scale for a whole batch, so that a result would
depend on its neighbours. Here each row has a scale of its own, as in Python's Decimal:

>>> price = Exact.parse(pl.Series(["10.50", "3"]))
>>> price.times(Exact.parse(pl.Series(["1.1"])))[0].text().to_list()
['11.550', '3.3']
"""

from dataclasses import dataclass
from typing import Literal

import polars as pl

from donkey.types.lists import place_parts
from donkey.types.names import MOST_DIGITS
from donkey.types.numbers import as_decimals, largest
from donkey.types.rounding import POWERS

QUOTIENT_DIGITS = 18
QUOTIENT_PLACES = 4
LIMIT = POWERS[MOST_DIGITS:]
MINUS_ONE = pl.Series([-1], dtype=pl.Int128)

Rounding = Literal["round", "trunc", "floor", "ceil"]


def pick(where: pl.Series, then: pl.Series | None, otherwise: pl.Series | None) -> pl.Series:
    """A choice for each row, in which a series of one value stands for every row."""
    return pl.select(pl.when(where).then(then).otherwise(otherwise)).to_series()


def scale_of(places: int) -> pl.Series:
    return pl.Series([places], dtype=pl.Int32)


@dataclass(frozen=True)
class Exact:
    """The numbers `digits / 10 ** scale`. Either series may have one value that serves all rows.

    An operation that can overflow also returns a mask of the rows where it did.
    """

    digits: pl.Series
    scale: pl.Series

    @classmethod
    def of(cls, numbers: pl.Series) -> "Exact":
        """From integers or decimals."""
        places = getattr(numbers.dtype, "scale", 0)
        return cls(numbers.to_physical().cast(pl.Int128), scale_of(places))

    @classmethod
    def parse(cls, texts: pl.Series) -> "Exact":
        """From at most 38 digits, with perhaps a minus and a point."""
        point = texts.str.find(".", literal=True)
        scale = (texts.str.len_bytes() - point - 1).cast(pl.Int32).fill_null(0)
        digits = texts.str.replace(".", "", literal=True).cast(pl.Int128)
        return cls(digits, scale[:1] if scale.min() == scale.max() else scale)

    def filter(self, keep: pl.Series) -> "Exact":
        parts = (self.digits, self.scale)
        return Exact(*(part.filter(keep) if len(part) == len(keep) else part for part in parts))

    def text(self) -> pl.Series:
        if len(self.scale) == 1:
            return self.decimals(self.scale[0]).cast(pl.String)
        # A scale at a time: there are few, and Polars spells decimals quickly.
        scale, digits, parts = self.scale.fill_null(0), self.digits, []
        digits = digits if len(digits) > 1 else digits.new_from_index(0, len(scale))
        for places in scale.unique():
            at = (scale == places).arg_true()
            parts.append((as_decimals(digits.gather(at), MOST_DIGITS, places).cast(pl.String), at))
        return place_parts(parts, len(digits)) if parts else pl.Series(dtype=pl.String)

    def decimals(self, places: int) -> pl.Series:
        """As Polars' decimals. The scale must be `places` already."""
        return as_decimals(self.digits, MOST_DIGITS, places)

    def negate(self) -> "Exact":
        return Exact(self.digits * MINUS_ONE, self.scale)

    def widen(self, scale: pl.Series) -> tuple["Exact", pl.Series]:
        """With more places. Digits that overflow stop just past the limit, to keep their order."""
        more = scale - self.scale
        if not more.max():
            return Exact(self.digits, scale), pl.Series([False])
        digits = self.digits * _power(more)
        if largest(self.digits) * 10 ** largest(more) < 10**MOST_DIGITS:
            return Exact(digits, scale), pl.Series([False])
        over = self.digits.abs() >= _power(MOST_DIGITS - more)
        if over.any():
            digits = pick(over, self.digits.sign() * LIMIT, digits)
        return Exact(digits, scale), over

    def align(self, other: "Exact") -> tuple["Exact", "Exact", pl.Series]:
        scale = _larger(self.scale, other.scale)
        (mine, over), (theirs, also_over) = self.widen(scale), other.widen(scale)
        return mine, theirs, over | also_over

    def plus(self, other: "Exact") -> tuple["Exact", pl.Series]:
        mine, theirs, over = self.align(other)
        # A sum that wraps around 128 bits still lands beyond the limit.
        digits = mine.digits + theirs.digits
        return Exact(digits, mine.scale), (over & digits.is_not_null()) | ~_fits(digits)

    def minus(self, other: "Exact") -> tuple["Exact", pl.Series]:
        return self.plus(other.negate())

    def times(self, other: "Exact") -> tuple["Exact", pl.Series]:
        digits, scale = self.digits * other.digits, self.scale + other.scale
        over = scale > MOST_DIGITS
        if largest(self.digits) * largest(other.digits) >= LIMIT[0]:
            near = self.digits.cast(pl.Float64) * other.digits.cast(pl.Float64)
            over = over | (near.abs() > 1.5 * LIMIT[0]) | ~_fits(digits)
        if over.any():
            over = over & digits.is_not_null()
        return Exact(digits, scale.clip(0, MOST_DIGITS)), over

    def modulo(self, other: "Exact") -> tuple["Exact", pl.Series]:
        """The remainder has the sign of the dividend, as in SQL."""
        mine, theirs, over = self.align(other)
        digits = mine.digits.abs() % theirs.digits.abs() * mine.digits.sign()
        return Exact(digits, mine.scale), over & digits.is_not_null()

    def divide(self, other: "Exact") -> tuple["Exact", pl.Series]:
        """Rounded to 18 digits or 4 places more than the dividend has, whichever keeps more."""
        top, bottom = self.digits.abs(), other.digits.abs()
        top_length, bottom_length = _length(top), _length(bottom)
        carries = top * _power(MOST_DIGITS - top_length) >= bottom * _power(
            MOST_DIGITS - bottom_length
        )
        natural = self.scale - other.scale
        whole = top_length - bottom_length - natural + carries.cast(pl.Int32).fill_null(0)
        wanted = _larger(QUOTIENT_DIGITS - whole, self.scale + QUOTIENT_PLACES)
        places = (-_larger(-wanted, whole - MOST_DIGITS)).clip(0, MOST_DIGITS)
        digits = _quotient(top, places - natural, bottom, top_length)
        lost = (digits == 0) & (top != 0)
        over = lost | ~_fits(digits)
        signed = digits * self.digits.sign() * other.digits.sign()
        return Exact(signed, places).trim_zeros(natural.clip(0, MOST_DIGITS)), over

    def round_to(self, places: int, how: Rounding) -> tuple["Exact", pl.Series]:
        """To so many places, which may be negative. Halves go away from zero."""
        surplus = (self.scale - places).clip(0, None)
        unit, size = _power(surplus), self.digits.abs()
        kept, rest = size // unit, size % unit
        if how == "round":
            kept += ((rest >= unit - rest) & (surplus <= MOST_DIGITS)).cast(pl.Int128)
        elif how != "trunc":
            outward = self.digits < 0 if how == "floor" else self.digits > 0
            kept += ((rest > 0) & outward).cast(pl.Int128)
        cut = Exact(kept * self.digits.sign(), self.scale - surplus)
        return cut.widen(scale_of(max(places, 0)))

    def trim_zeros(self, least: pl.Series) -> "Exact":
        """Less its trailing zeros, down to so many places."""
        digits, scale = self.digits, self.scale
        for zeros in (32, 16, 8, 4, 2, 1):
            if (room := scale - least >= zeros).any():
                shorter = digits // POWERS[zeros : zeros + 1]
                spare = (room & (shorter * POWERS[zeros : zeros + 1] == digits)).fill_null(False)
                digits, scale = pick(spare, shorter, digits), scale - spare.cast(pl.Int32) * zeros
        return Exact(digits, scale)


def _quotient(top: pl.Series, shift: pl.Series, bottom: pl.Series, length: pl.Series) -> pl.Series:
    """`top * 10 ** shift / bottom`, rounded. Python takes the few rows that 128 bits can't."""
    raised = top * _power(shift)
    rest = raised % bottom
    digits = raised // bottom + (rest >= bottom - rest).cast(pl.Int128)
    wide = (((length + shift > MOST_DIGITS) | (shift < 0)) & digits.is_not_null()).arg_true()
    if len(wide):
        parts = [p.gather(wide) if len(p) > 1 else [p[0]] * len(wide) for p in (top, shift, bottom)]
        found = [
            min((2 * a * 10 ** max(n, 0) // (b * 10 ** max(-n, 0)) + 1) // 2, 10**MOST_DIGITS)
            for a, n, b in zip(*parts, strict=True)
        ]
        digits.scatter(wide, pl.Series(found, dtype=pl.Int128))
    return digits


def _power(exponents: pl.Series) -> pl.Series:
    return POWERS.gather(exponents.clip(0, MOST_DIGITS))


def _length(sizes: pl.Series) -> pl.Series:
    # A logarithm is quick, and near enough for one comparison to settle.
    near = (sizes.cast(pl.Float64).log10() + 0.5).cast(pl.Int32, strict=False).fill_null(0)
    return near + (sizes >= _power(near)).cast(pl.Int32).fill_null(0)


def _larger(one: pl.Series, other: pl.Series) -> pl.Series:
    return one + (other - one).clip(0, None)


def _fits(digits: pl.Series) -> pl.Series:
    return (digits < LIMIT) & (digits > LIMIT * MINUS_ONE)
