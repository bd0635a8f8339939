"""Text to integers, decimals and floats."""

import decimal
import math
import re
import struct
from abc import abstractmethod
from collections.abc import Iterable
from dataclasses import dataclass
from decimal import Decimal
from functools import cached_property
from typing import Any, cast

import polars as pl

from donkey.core.errors import ConfigError, quote_value
from donkey.types.names import MOST_DIGITS, dtype_name
from donkey.types.number_grammar import NumberFormat
from donkey.types.reader import Inexact, Pass, Reader, all_null, null_unless
from donkey.types.rounding import POWERS, in_units, rounding_of

ROOMY = decimal.Context(prec=2 * MOST_DIGITS + 2, Emin=decimal.MIN_EMIN, Emax=decimal.MAX_EMAX)
ROUNDED_PLACES = 22
"""Enough for the shortest text of most doubles. Longer fractions are rounded one by one."""
MOST_PRINTED_DIGITS = 25
FLOATS: dict[type, tuple[int, float, str]] = {
    pl.Float64: (15, 1e-307, "<d"),
    pl.Float32: (6, 1e-37, "<f"),
    pl.Float16: (3, 1e-4, "<e"),
}
"""The digits that each always holds, the least size at which it does, and its `struct` code."""
NOT_FINITE = re.compile(r"[+-]?(?:nan|inf|infinity)", re.IGNORECASE | re.ASCII)


@dataclass
class NumberReader(Reader):
    def __post_init__(self) -> None:
        if self.spelling.format not in (None, "accounting"):
            raise ConfigError(
                f"{self.key('format')}: {quote_value(self.spelling.format)}"
                " is not a format for a number",
                "Only accounting is. Separators are set by the keys decimal and thousands.",
            )

    @cached_property
    def format(self) -> NumberFormat:
        return NumberFormat(self.name, self.spelling)

    def passes(self) -> Iterable[Pass]:
        if self.format.takes_plain:
            yield self.plain
        yield lambda texts: self.plain(self.format.normalize(texts))
        yield lambda texts: self.thorough(self.format.normalize(texts))

    @property
    def reads_as_passes(self) -> bool:
        return True

    def read(self, text: str) -> Any:
        return self.fit(self.format.parse(text)) if text.strip() else None

    @abstractmethod
    def plain(self, texts: pl.Series) -> pl.Series:
        """The pass for numbers with a point and no grouping."""

    def thorough(self, texts: pl.Series) -> pl.Series:
        """A costlier pass for such numbers, which also rounds them if that is asked for."""
        return all_null(texts, self.dtype)

    @abstractmethod
    def fit(self, number: Decimal) -> Any: ...

    def round_to(self, number: Decimal, scale: int, reason: str, roomier: str) -> Decimal:
        if number and number.adjusted() > MOST_DIGITS:
            raise self.out_of_range()
        rounding = rounding_of(self.spelling)
        near = number.quantize(Decimal(1).scaleb(-scale), rounding, ROOMY)
        if near != number and not rounding:
            raise Inexact(
                reason,
                f"To round it, set {self.key('round')}=half_up; to keep it, use {roomier}."
                + self.format.grouping_hint(number),
            )
        return near

    def out_of_range(self) -> Inexact:
        return Inexact(
            f"is out of range for {dtype_name(self.dtype)}",
            f"Use a wider type: decimal holds {MOST_DIGITS} digits, and string any number.",
        )


class IntegerReader(NumberReader):
    @cached_property
    def bounds(self) -> tuple[int, int]:
        return pl.select(low=self.dtype.min(), high=self.dtype.max()).row(0)  # type: ignore[attr-defined]

    def passes(self) -> Iterable[Pass]:
        if not self.format.takes_plain:
            yield self.plain  # Bare digits mean the same under any marks.
        yield from super().passes()

    def plain(self, texts: pl.Series) -> pl.Series:
        return texts.cast(self.dtype, strict=False)

    def thorough(self, texts: pl.Series) -> pl.Series:
        if rounding := rounding_of(self.spelling):
            return _rounded_units(texts, 0, rounding).cast(self.dtype, strict=False)
        return self.plain(texts.str.replace(r"\.0*$", ""))

    def fit(self, number: Decimal) -> int:
        whole = int(self.round_to(number, 0, "is not a whole number", "decimal or double"))
        if not self.bounds[0] <= whole <= self.bounds[1]:
            raise self.out_of_range()
        return whole


class DecimalReader(NumberReader):
    @property
    def digits(self) -> tuple[int, int]:
        dtype = cast(pl.Decimal, self.dtype)
        return dtype.precision or MOST_DIGITS, dtype.scale

    def plain(self, texts: pl.Series) -> pl.Series:
        return exact_decimals(texts, *self.digits)

    def thorough(self, texts: pl.Series) -> pl.Series:
        rounding, scale = rounding_of(self.spelling), self.digits[1]
        if not rounding or scale >= ROUNDED_PLACES:
            return all_null(texts, self.dtype)
        return as_decimals(_rounded_units(texts, scale, rounding), *self.digits)

    def fit(self, number: Decimal) -> Decimal:
        precision, scale = self.digits
        reason = f"has more decimal places than {dtype_name(self.dtype)} holds"
        near = self.round_to(number, scale, reason, "a decimal with more places")
        if near and near.adjusted() >= precision - scale:
            raise self.out_of_range()
        return near


class FloatReader(NumberReader):
    """A float holds a number if it gives the same digits back when printed to as many."""

    @property
    def reads_as_passes(self) -> bool:
        # Python reaches a narrower float through a double, and so rounds twice.
        return self.dtype == pl.Float64

    def plain(self, texts: pl.Series) -> pl.Series:
        values = texts.cast(self.dtype, strict=False)
        digits, least, _ = FLOATS[type(self.dtype)]
        size = values.abs()
        lengths = texts.str.len_bytes()
        # No text so short is too small for a float, so such a zero is one.
        sized = (size >= least) | (lengths < len("1e-5"))
        safe = (lengths <= digits) & sized & values.is_finite()
        if rounding_of(self.spelling):
            safe = values.is_finite()
        if not len(left := (~safe).arg_true()):
            return values
        spelt = texts.gather(left)
        shortest = values.gather(left).cast(pl.String) == spelt
        return null_unless(values, safe.scatter(left, shortest | spelt.str.contains(r"^[-0.]+$")))

    def thorough(self, texts: pl.Series) -> pl.Series:
        values, digits = texts.cast(self.dtype, strict=False), _significant_digits(texts)
        counts = digits.str.len_bytes()
        proven = pl.repeat(False, len(texts), eager=True)
        for count in counts.filter(counts.is_between(1, MOST_PRINTED_DIGITS)).unique():
            at = (counts == count).arg_true()
            printed = (
                values.gather(at)
                .to_frame()
                .write_csv(include_header=False, float_scientific=True, float_precision=count - 1)
            )
            proven.scatter(
                at, _significant_digits(pl.Series(printed.splitlines())) == digits.gather(at)
            )
        return null_unless(values, proven)

    def read(self, text: str) -> Any:
        return float(text) if NOT_FINITE.fullmatch(text.strip()) else super().read(text)

    def fit(self, number: Decimal) -> float:
        code = FLOATS[type(self.dtype)][2]
        try:
            near: float = struct.unpack(code, struct.pack(code, float(number)))[0]
        except OverflowError:
            near = math.inf
        if math.isinf(near):
            raise self.out_of_range()
        digits = len(bytes(number.as_tuple().digits).strip(b"\0")) or 1
        printed = (Decimal(f"{near:.{digits - 1}e}"), Decimal(repr(near)))
        if number not in printed and not rounding_of(self.spelling):
            raise Inexact(
                f"has no exact {dtype_name(self.dtype)}: the nearest is {near!r}",
                f"To take that, set {self.key('round')}=half_even; to keep it, use decimal.",
            )
        return near


def exact_decimals(texts: pl.Series, precision: int, scale: int) -> pl.Series:
    """Polars rounds what has more places, so that is made null first."""
    fits = texts.str.contains(rf"^[+-]?[0-9]*(?:\.[0-9]{{0,{scale}}}0*)?$")
    return null_unless(texts, fits).cast(pl.Decimal(precision, scale), strict=False)


def as_decimals(units: pl.Series, precision: int, scale: int) -> pl.Series:
    """From 128-bit counts of the last place. What has too many digits is null."""
    if largest(units) >= 10**precision:
        units = null_unless(units, units.abs() < POWERS[precision : precision + 1])
    return units.reinterpret(dtype=pl.Decimal(precision, scale))


def largest(integers: pl.Series) -> int:
    """The greatest size among them."""
    return max(abs(end) for end in (integers.min(), integers.max(), 0) if isinstance(end, int))


def _rounded_units(texts: pl.Series, scale: int, rounding: str) -> pl.Series:
    """Each number as a count of its last place."""
    counts = exact_decimals(texts, MOST_DIGITS, ROUNDED_PLACES).to_physical()
    return in_units(counts, 10 ** (ROUNDED_PLACES - scale), rounding, signed=True)


def find_inexact_doubles(numbers: pl.Series) -> pl.Series:
    """Those of these texts whose digits a double does not give back.

    >>> find_inexact_doubles(pl.Series(["1.50", "1e-400", "9007199254740993"])).to_list()
    ['1e-400', '9007199254740993']
    """
    shortest = numbers.cast(pl.Float64, strict=False).cast(pl.String)
    respelt = shortest != numbers
    numbers, shortest = numbers.filter(respelt), shortest.filter(respelt)
    return numbers.filter(_significant_digits(numbers) != _significant_digits(shortest))


def _significant_digits(texts: pl.Series) -> pl.Series:
    """The digits of each number, from the first to the last that is not 0."""
    mantissas = texts.str.replace(r"[eE].*", "").str.replace(".", "", literal=True)
    return mantissas.str.strip_chars("+-0")
