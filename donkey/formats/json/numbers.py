"""What type holds a column of JSON's numbers exactly."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from donkey.core.views import Flags, Integers
from donkey.formats.json.text import Text, refuse
from donkey.types.json_values import NOT_FINITE
from donkey.types.names import DOUBLE_DIGITS, LONG_DIGITS, MOST_DIGITS
from donkey.types.number_grammar import JSON_NUMBER

WINDOWS = (8, 16, 32)
"""A number that is shorter than one of these is measured in a word of so many bits."""
MINUS, POINT, ZERO = b"-.0"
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
    """Several columns' numbers, end to end. Raises Broken for any that is misspelt."""

    def __init__(self, text: Text, starts: Integers, sizes: Integers, *, finite: bool) -> None:
        self._text, self._starts, self._sizes = text, starts, sizes
        longest = sizes.max()
        width = next((width for width in WINDOWS if width > longest), WINDOWS[-1])
        window, word = text.windows(starts, width), np.dtype(f"<u{width // 8}")
        own = (1 << sizes.astype(word)) - 1
        points = np.packbits(window == POINT, bitorder="little").view(word) & own
        window -= ZERO
        others = np.packbits(window > 9, bitorder="little").view(word) & own
        signs = text.raw.take(starts) == MINUS
        point_at = np.minimum(np.bitwise_count(points - 1), sizes)
        self._whole, self._scale = point_at - signs, np.maximum(sizes - point_at - 1, 0)
        plain = (
            (sizes < width)
            & (others == points | signs)
            & (np.bitwise_count(points) == (self._scale > 0))
            & (self._whole > 0)
            & ((self._whole == 1) | (text.raw.take(starts + signs) != ZERO))
        )
        self._exponent, self._finite = np.zeros_like(plain), np.ones_like(plain)
        if len(odd := np.flatnonzero(~plain)):
            self._measure(odd, finite)

    def _measure(self, at: Integers, finite: bool) -> None:
        texts = self._texts(at)
        spelt = texts.str.contains(f"^{JSON_NUMBER}$").to_numpy()
        refuse(self._starts[at[~(spelt if finite else spelt | texts.is_in(NOT_FINITE).to_numpy())]])
        ends = np.minimum(_found(texts, "[eE]").to_numpy(), self._sizes[at])
        points = np.minimum(_found(texts, r"\.").to_numpy(), ends)
        self._finite[at], self._exponent[at] = spelt, ends < self._sizes[at]
        self._whole[at] = np.where(spelt, points - texts.str.starts_with("-").to_numpy(), 1)
        self._scale[at] = np.maximum(ends - points - 1, 0)

    def _texts(self, at: Integers) -> pl.Series:
        return self._text.cutter.cut(self._starts[at], self._sizes[at])

    def digits(self, firsts: Integers) -> list[Digits]:
        """For each column, given where it starts."""
        whole, scale = self._whole, self._scale
        long = (scale == 0) & ~self._exponent & self._finite
        if len(large := np.flatnonzero(long & (whole > LONG_DIGITS))):
            long[large] = self._texts(large).cast(pl.Int64, strict=False).is_not_null().to_numpy()
        columns = (
            np.maximum.reduceat(whole, firsts),
            np.maximum.reduceat(scale, firsts),
            np.logical_or.reduceat(self._exponent, firsts),
            np.logical_and.reduceat(long, firsts),
            self._fit_doubles(self._exponent | (whole + scale > DOUBLE_DIGITS), firsts),
            np.logical_and.reduceat(self._finite, firsts),
        )
        return [Digits(*facts) for facts in zip(*(c.tolist() for c in columns), strict=True)]

    def _fit_doubles(self, doubtful: Flags, firsts: Integers) -> Flags:
        fit = np.ones(len(firsts), np.bool_)
        at = np.flatnonzero(doubtful)
        columns = np.searchsorted(firsts, at, "right") - 1
        # One number settles that a column does not fit, and a sample mostly holds it.
        for step in (SAMPLE_STEP, 1):
            if len(tried := np.flatnonzero(fit[columns])[::step]):
                fit[columns[tried][_changed_by_a_double(self._texts(at[tried]))]] = False
        return fit


def _changed_by_a_double(texts: pl.Series) -> Integers:
    shortest = texts.cast(pl.Float64).cast(pl.String)
    respelt = np.flatnonzero((shortest != texts).to_numpy())
    if not len(respelt):
        return respelt
    before, after = (_significant(each.gather(respelt)) for each in (texts, shortest))
    return respelt.compress((before != after).to_numpy())


def _significant(texts: pl.Series) -> pl.Series:
    mantissas = texts.str.head(_found(texts, "[eE]"))
    return mantissas.str.replace(".", "", literal=True).str.strip_chars("-0")


def _found(texts: pl.Series, pattern: str) -> pl.Series:
    """Where it first stands, or else a place past any end."""
    return texts.str.find(pattern).cast(pl.Int32).fill_null(2**30)
