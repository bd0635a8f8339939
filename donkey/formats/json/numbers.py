"""What type holds a column of JSON's numbers exactly.

>>> Digits.of(pl.Series(["1", "0.5"])).dtype(), Digits.of(pl.Series(["1.0000000000000001"])).dtype()
(Float64, Decimal(precision=38, scale=16))
"""

from dataclasses import dataclass

import numpy as np
import polars as pl

from donkey.core.json_values import NOT_FINITE, NUMBER
from donkey.core.types import MOST_DIGITS
from donkey.core.views import Flags, Integers

DOUBLE_DIGITS = 15
LONG_DIGITS = 18
PLAIN = r"^-?(?:0|[1-9][0-9]*)(?:\.[0-9]+)?$"
SAMPLE_STEP = 64


@dataclass(frozen=True)
class Digits:
    """What a type needs if it is to hold all the numbers seen."""

    whole: int = 1
    scale: int = 0
    exponent: bool = False
    fits_long: bool = True
    fits_double: bool = True
    finite: bool = True

    @classmethod
    def of(cls, numbers: pl.Series) -> "Digits":
        return Numbers(numbers).digits(np.zeros(1, np.int64))[0] if len(numbers) else cls()

    def __or__(self, other: "Digits") -> "Digits":
        return Digits(
            max(self.whole, other.whole),
            max(self.scale, other.scale),
            self.exponent or other.exponent,
            self.fits_long and other.fits_long,
            self.fits_double and other.fits_double,
            self.finite and other.finite,
        )

    def dtype(self) -> pl.DataType | None:
        if self.fits_long:
            return pl.Int64()
        fractional = self.scale or self.exponent or not self.finite
        if self.fits_double and fractional:
            return pl.Float64()
        if self.finite and not self.exponent and self.whole + self.scale <= MOST_DIGITS:
            return pl.Decimal(MOST_DIGITS, self.scale)
        return None


class Numbers:
    """The texts of several columns' numbers, end to end, so that one call measures them all."""

    def __init__(self, texts: pl.Series) -> None:
        self._texts = texts
        self._exponent = np.zeros(len(texts), np.bool_)
        self.finite = ~self._exponent
        self.misspelt = ~texts.str.contains(PLAIN).to_numpy()
        self._ends = _counts(texts.str.len_bytes())
        if len(odd := np.flatnonzero(self.misspelt)):
            texts = texts.gather(odd)
            self._exponent[odd] = texts.str.contains(f"^{NUMBER}$").to_numpy()
            self.finite[odd] = ~texts.is_in(NOT_FINITE).to_numpy()
            self.misspelt = self.misspelt & self.finite & ~self._exponent
            self._ends[odd] = _counts(texts.str.find("[eE]").fill_null(0))

    def digits(self, firsts: Integers) -> list[Digits]:
        """For each column, given where it starts."""
        texts, ends = self._texts, self._ends
        points = np.minimum(_counts(texts.str.find(".", literal=True).fill_null(2**30)), ends)
        whole = points - texts.str.starts_with("-").to_numpy()
        scale = np.maximum(ends - points - 1, 0)
        long = (scale == 0) & ~self._exponent & self.finite
        if len(large := np.flatnonzero(long & (whole > LONG_DIGITS))):
            long[large] = texts.gather(large).cast(pl.Int64, strict=False).is_not_null().to_numpy()
        columns = (
            np.maximum.reduceat(whole, firsts),
            np.maximum.reduceat(scale, firsts),
            np.logical_or.reduceat(self._exponent, firsts),
            np.logical_and.reduceat(long, firsts),
            self._fit_doubles(self._exponent | (whole + scale > DOUBLE_DIGITS), firsts),
            np.logical_and.reduceat(self.finite, firsts),
        )
        return [Digits(*facts) for facts in zip(*(c.tolist() for c in columns), strict=True)]

    def _fit_doubles(self, doubtful: Flags, firsts: Integers) -> Flags:
        fit = np.ones(len(firsts), np.bool_)
        at = np.flatnonzero(doubtful)
        columns = np.searchsorted(firsts, at, "right") - 1
        # One number settles that a column does not fit, and a sample mostly holds it.
        for step in (SAMPLE_STEP, 1):
            if len(tried := np.flatnonzero(fit[columns])[::step]):
                fit[columns[tried][_changed_by_a_double(self._texts.gather(at[tried]))]] = False
        return fit


def _changed_by_a_double(texts: pl.Series) -> Integers:
    shortest = texts.cast(pl.Float64).cast(pl.String)
    respelt = np.flatnonzero((shortest != texts).to_numpy())
    if not len(respelt):
        return respelt
    before, after = (_significant(each.gather(respelt)) for each in (texts, shortest))
    return respelt[(before != after).to_numpy()]


def _significant(texts: pl.Series) -> pl.Series:
    mantissas = texts.str.head(texts.str.find("[eE]").fill_null(2**30))
    return mantissas.str.replace(".", "", literal=True).str.strip_chars("-0")


def _counts(values: pl.Series) -> Integers:
    return values.to_numpy().astype(np.int32)
