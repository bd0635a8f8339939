"""Checks the spelling of a block's numbers and bare words, and measures the numbers."""

import numpy as np

from donkey.core.views import Integers
from donkey.formats.json.numbers import Numbers
from donkey.formats.json.text import Text, refuse
from donkey.formats.json.tokens import BOOLEAN, NULL, NUMBER
from donkey.formats.json.values import Values

WORDS = (b"null", b"true", b"false")


def check_scalars(text: Text, columns: list[Values], *, finite: bool) -> None:
    """Gives each column its `digits`, or raises Broken. If `finite`, NaN is no number."""
    if worded := [values for values in columns if values.seen & (NULL | BOOLEAN)]:
        starts, sizes, _ = _together(worded, NULL | BOOLEAN)
        found = text.windows(starts, 8).view("<u8")
        known = np.zeros(len(starts), np.bool_)
        for word in WORDS:
            spelt = found & np.uint64(256 ** len(word) - 1) == int.from_bytes(word, "little")
            known |= spelt & (sizes == len(word))
        refuse(starts[~known])
    if numbered := [values for values in columns if values.seen & NUMBER]:
        starts, sizes, firsts = _together(numbered, NUMBER)
        numbers = Numbers(text, starts, sizes, finite=finite)
        for values, digits in zip(numbered, numbers.digits(firsts), strict=True):
            values.digits = digits


def _together(columns: list[Values], kinds: int) -> tuple[Integers, Integers, Integers]:
    """The starts and sizes of the values of these kinds, and where each column's begin."""
    picks = [(v, slice(None) if (v.kinds == kinds).all() else v.where(kinds)) for v in columns]
    starts, sizes = [v.starts[at] for v, at in picks], [v.sizes[at] for v, at in picks]
    return np.concatenate(starts), np.concatenate(sizes), np.cumsum([0, *map(len, starts[:-1])])
