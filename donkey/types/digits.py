"""A column of numbers, checked and read from its bytes in one go.

>>> found = scanned(pl.Series(["-1.250,50", "7", "1.25", None]), ",", ".")
>>> found.where_proven(found.digits).to_list(), found.places.tolist()[:2]
([-125050, 7, None, None], [2, 0])
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from donkey.core.views import as_one_text
from donkey.types.names import DOUBLE_DIGITS, LONG_DIGITS, MOST_DIGITS
from donkey.types.reader import only
from donkey.types.rounding import POWERS, in_units

WIDEST = 24


@dataclass(frozen=True)
class Digits:
    """The numbers `digits / 10 ** places`. Where one is not `proven`, the others mean nothing."""

    digits: NDArray[np.int64]
    places: NDArray[np.uint8]
    count: NDArray[np.uint8]
    negative: NDArray[np.bool_]
    proven: NDArray[np.bool_]

    def where_proven(self, values: NDArray[Any], fits: Any = True) -> pl.Series:
        proven = self.proven if fits is True else self.proven & fits
        return pl.Series(values) if proven.all() else only(pl.Series(values), pl.Series(proven))

    def units(self, scale: int, rounding: str | None = None) -> pl.Series:
        """Each as a 128-bit count of its `scale`th place. With no rounding, finer ones are null."""
        least, most = self.span_of_places()
        if least == most == scale:
            return self.where_proven(self.digits).cast(pl.Int128)
        finest = max(most, scale)
        missing = (finest - self.places).astype(np.intp)
        fits = missing + self.count <= MOST_DIGITS
        counts = self.where_proven(self.digits, fits).cast(pl.Int128) * POWERS.gather(
            missing * fits
        )
        if finest == scale:
            return counts
        if rounding:
            return in_units(counts, 10 ** (finest - scale), rounding, signed=True)
        unit = POWERS.slice(finest - scale, 1)
        units = counts // unit
        return only(units, units * unit == counts)

    def span_of_places(self) -> tuple[int, int]:
        """The fewest and the most."""
        return int((self.places | ~self.proven * np.uint8(255)).min()), int(self.places.max())

    def doubles(self) -> pl.Series:
        """Both sides of the division are exact, so it gives the nearest double."""
        sizes = np.abs(self.digits) / POWERS.cast(pl.Float64).to_numpy().take(self.places)
        signed = np.copysign(sizes, 0.5 - self.negative)
        return self.where_proven(signed, self.count <= DOUBLE_DIGITS)


def scanned(texts: pl.Series, point: str, gap: str | None) -> Digits:
    """Proves up to 18 digits with perhaps a minus, a point, and gaps between groups of three."""
    counted = texts.str.len_bytes()
    lengths = (counted.fill_null(0) if counted.has_nulls() else counted).to_numpy()
    short = lengths.astype(np.uint8) * (lengths <= WIDEST)
    cells = _from_the_right(texts, lengths, max(int(short.max()), 1))
    place = np.arange(len(cells), dtype=np.uint8)[:, None]
    cells *= place < short
    negative = _any((cells == ord("-")) & (place == short - 1))
    unsigned = short - negative
    values, is_point = cells - ord("0"), cells == ord(point)
    is_digit = values < 10
    count, points, places = _sum(is_digit), _sum(is_point), _sum(is_point * place)
    proven = (count > 0) & (count <= LONG_DIGITS) & (points <= 1)
    marks = points
    if gap and gap.isascii() and (is_gap := cells == ord(gap)).any():
        whole = places + points
        is_due = (place >= whole) & (place < unsigned) & ((place - whole) & 3 == 3)
        leads = _any((place == unsigned - 1) & is_digit & (values > 0))
        marks = points + _sum(is_gap) * (leads & ~_any(is_gap != is_due))
    proven &= count + marks == unsigned
    sizes = _added_up(values * is_digit, is_digit * np.uint8(9) + np.uint8(1))
    digits = sizes * (1 - 2 * negative.view(np.int8)) if negative.any() else sizes
    return Digits(digits, places * proven, count, negative, proven)


def _from_the_right(texts: pl.Series, lengths: NDArray[Any], width: int) -> NDArray[np.uint8]:
    """Row `n` has each text's `n`th byte from its end. Before a text lie the bytes of others."""
    # NumPy has quick ways to gather 8, 16 or 32 bytes.
    window = max(8, 1 << (width - 1).bit_length())
    joined = bytes(window) + as_one_text(texts, "")
    windows = np.ndarray(len(joined) - window + 1, f"V{window}", joined, strides=(1,))
    ends = np.cumsum(lengths, dtype=np.intp)
    return windows[ends].view(np.uint8).reshape(-1, window).T[: -width - 1 : -1].copy()


def _any(rows: NDArray[np.bool_]) -> NDArray[np.bool_]:
    return _sum(rows) > 0


def _sum(rows: NDArray[Any]) -> NDArray[np.uint8]:
    return rows.view(np.uint8).sum(axis=0, dtype=np.uint8)  # type: ignore[no-any-return]


def _added_up(values: NDArray[Any], bases: NDArray[Any]) -> NDArray[np.int64]:
    """Pairs of neighbours are joined, in types that grow only as they must. A mark's base is 1."""
    for dtype in (np.uint8, np.uint16, np.uint32, np.int64, np.int64):
        upper, upper_bases = values[1::2], bases[1::2]
        values, bases = values[::2].astype(dtype), bases[::2].astype(dtype)
        values[: len(upper)] += upper * bases[: len(upper)]
        if len(values) == 1:
            break
        bases[: len(upper)] *= upper_bases
    return values[0].astype(np.int64, copy=False)  # type: ignore[no-any-return]
