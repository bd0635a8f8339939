"""Proving that a column of text is all numbers, in a third of the time that a pattern takes."""

import numpy as np
import polars as pl
from numpy.typing import NDArray

from donkey.formats.pieces import join_utf8

GAP, MINUS, POINT, ZERO = b" -.0"


def are_plain_numbers(texts: pl.Series) -> bool:
    """Whether each is null, or a `number_grammar.DECIMAL` such as `-12.50`.

    >>> are_plain_numbers(pl.Series(["0.5", None, "-12"])), are_plain_numbers(pl.Series(["007"]))
    (True, False)
    """
    data = np.frombuffer(b" %b  " % join_utf8(texts, " "), np.uint8)
    before, here, after = slice(-2), slice(1, -1), slice(2, None)
    digit, gap, minus, point = data - ZERO < 10, data == GAP, data == MINUS, data == POINT
    sound = digit[here] & ~((data[here] == ZERO) & (gap | minus)[before] & digit[after])
    sound |= minus[here] & gap[before]
    sound |= (gap | point)[here] & digit[before]
    if not sound.all() or np.count_nonzero(gap[here]) != texts.count():
        return False
    # One added to the digits after a point carries into whatever ends them.
    points = _as_bits(point) if point.any() else 0
    return not (points and (_as_bits(digit) + (points << 1)) & points)


def _as_bits(flags: NDArray[np.bool_]) -> int:
    return int.from_bytes(np.packbits(flags, bitorder="little").tobytes(), "little")
