"""Numbering what a block repeats, so that Python need look at each different thing only once."""

from functools import reduce

import numpy as np
import polars as pl
from numpy.typing import NDArray

from donkey.core.views import Cutter

Numbers = NDArray[np.int64]

LARGEST_TABLE = 1 << 18
MOST_WORDS, SLOT_BITS = 6, 14
MIXERS = np.arange(1, 2 * MOST_WORDS, 2, dtype=np.uint64) ** 19 * np.uint64(0x9E3779B97F4A7C15)


def numbered(texts: pl.Series) -> tuple[list[str], Numbers]:
    """The different texts, and which of them each one is."""
    different = texts.unique()
    numbers = texts.cast(pl.Enum(different)).to_physical()
    return different.to_list(), numbers.to_numpy().astype(np.int64)


def numbered_spans(text: bytes, starts: Numbers, ends: Numbers) -> tuple[list[str], Numbers]:
    """`numbered`, for spans that end in no NUL. Short ones are compared as a few machine words.

    >>> different, numbers = numbered_spans(b"<a><b><a>", np.array([0, 3, 6]), np.array([3, 6, 9]))
    >>> len(different), [different[number] for number in numbers]
    (2, ['<a>', '<b>', '<a>'])
    """
    sizes = ends - starts
    count = min((int(sizes.max(initial=1)) + 7) // 8, MOST_WORDS)
    most = count * 8
    windows: NDArray[np.void] = np.ndarray(len(text), f"V{most}", text + bytes(most), strides=1)
    masks = (np.tri(most + 1, most, -1, np.uint8) * np.uint8(255)).view(np.uint64)
    words = windows[starts].view(np.uint64).reshape(-1, count)
    words &= masks.take(sizes, axis=0, mode="clip")
    hashes = reduce(np.add, map(np.multiply, words.T, MIXERS))
    slots = (hashes >> np.uint64(64 - SLOT_BITS)).view(np.int64)
    table = np.full(1 << SLOT_BITS, -1)
    table[slots] = np.arange(len(starts))
    models = table[table >= 0]
    numbers = ((table >= 0).cumsum() - 1)[slots]
    different = [text[starts[model] : ends[model]].decode() for model in models]
    is_other = np.maximum(sizes, sizes[models][numbers]) > most
    is_other[np.flatnonzero(words[models].take(numbers, axis=0) != words) // count] = True
    if len(others := np.flatnonzero(is_other)):
        more, own = numbered(Cutter(text).cut(starts[others], sizes[others]))
        numbers[others] = own + len(different)
        different += more
    return different, numbers


def paired(left: Numbers, right: Numbers) -> tuple[list[tuple[int, int]], Numbers]:
    """The different pairs, and which of them each one is.

    >>> paired(np.array([5, 7, 5]), np.array([1, 0, 1]))
    ([(5, 1), (7, 0)], array([0, 1, 0]))
    """
    width = int(right.max(initial=0)) + 1
    keys = left * width + right
    if keys.max(initial=0) > LARGEST_TABLE:
        different, numbers = np.unique(keys, return_inverse=True)
    else:
        seen = np.bincount(keys) > 0
        different, numbers = np.flatnonzero(seen), (seen.cumsum() - 1)[keys]
    return [divmod(key, width) for key in different.tolist()], numbers
