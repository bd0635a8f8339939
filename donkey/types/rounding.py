"""The ways to round, for one value and for a column."""

import decimal

import polars as pl

from donkey.core.errors import ConfigError, quote_value
from donkey.core.schema import Spelling
from donkey.types.names import MOST_DIGITS

ROUNDINGS = {
    "half_up": decimal.ROUND_HALF_UP,
    "half_even": decimal.ROUND_HALF_EVEN,
    "half_down": decimal.ROUND_HALF_DOWN,
    "up": decimal.ROUND_UP,
    "down": decimal.ROUND_DOWN,
    "ceiling": decimal.ROUND_CEILING,
    "floor": decimal.ROUND_FLOOR,
}
CHOICES = {**ROUNDINGS, "true": decimal.ROUND_HALF_UP, "false": None}
POWERS = pl.Series([10**n for n in range(MOST_DIGITS + 1)], dtype=pl.Int128)


def rounding_of(spelling: Spelling, key: str = "round") -> str | None:
    """The `decimal` module's name for the rounding asked for, if any is."""
    name = (spelling.round or "false").lower().replace("-", "_")
    if name not in CHOICES:
        raise ConfigError(
            f"{key}: {quote_value(spelling.round)} is not a way to round",
            f"Choose from {', '.join(ROUNDINGS)}. The type says to how many places.",
        )
    return CHOICES[name]


def in_units(counts: pl.Series, unit: int, rounding: str, *, signed: bool) -> pl.Series:
    """Integers divided by `unit`. If `signed`, down is towards zero; if not, it is earlier."""
    size, middle = pl.lit(unit, counts.dtype), pl.lit(unit // 2, counts.dtype)
    whole, rest = pl.lit(counts) // size, pl.lit(counts) % size
    negative = (whole < 0) & signed
    inexact, over_half, half = rest > 0, rest > middle, rest == middle
    rises = {
        decimal.ROUND_HALF_UP: over_half | (half & ~negative),
        decimal.ROUND_HALF_DOWN: over_half | (half & negative),
        decimal.ROUND_HALF_EVEN: over_half | (half & (whole % 2 == 1)),
        decimal.ROUND_UP: ~negative,
        decimal.ROUND_DOWN: negative,
        decimal.ROUND_CEILING: inexact,
        decimal.ROUND_FLOOR: ~inexact,
    }
    return pl.select(whole + (inexact & rises[rounding]).cast(counts.dtype)).to_series()
