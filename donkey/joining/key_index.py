"""Tables in memory that find rows by their keys, a batch of keys at a time."""

from collections.abc import Callable, Iterator

import numpy as np
import polars as pl
from numpy.typing import NDArray

from donkey.joining.keys import duplicate_key_error, find_first_repeat
from donkey.joining.locations import Positions

Hashes = NDArray[np.uint64]

ABSENT = -1
MOST_BUCKET_BITS = 23
ENTRIES_AT_ONCE = 1 << 18
"""Building in slices needs no second array as long as the entries."""


class HashIndex:
    """An entry is a hash with its position in place of the low bits, and entries are sorted."""

    def __init__(self, hashes: Hashes) -> None:
        """It takes over the array, which has one spare element at its end."""
        self._entries, self._count = hashes, len(hashes) - 1
        bits = max(self._count.bit_length(), 1)
        self._position_mask = np.uint64((1 << bits) - 1)
        bucket_bits = min(bits, MOST_BUCKET_BITS)
        self._bucket_shift = np.uint64(64 - bucket_bits)
        self._entries[-1] = np.iinfo(np.uint64).max  # It ends every search.
        for start, entries in self._slices():
            entries &= ~self._position_mask
            entries |= np.arange(start, start + len(entries), dtype=np.uint64)
        self._entries.sort()
        # For each value of a hash's high bits, the first entry that is not below it.
        self._starts = np.zeros((1 << bucket_bits) + 1, np.int32)
        for _, entries in self._slices():
            np.add.at(self._starts[1:], self._buckets(entries), np.int32(1))
        np.cumsum(self._starts, out=self._starts)

    def find(self, hashes: Hashes, skip: int = 0) -> Positions:
        """For each, the first position whose hash it may be, after so many others; or ABSENT."""
        hashes = hashes & ~self._position_mask
        slots = self._starts.take(self._buckets(hashes)).astype(np.intp)
        entries = self._entries.take(slots)
        going = np.flatnonzero(entries < hashes)
        while len(going):
            slots[going] = further = slots.take(going) + 1
            entries[going] = found = self._entries.take(further)
            going = going.compress(found < hashes.take(going))
        if skip:
            entries = self._entries.take(slots + skip)
        entries -= hashes
        return np.where(entries < self._count, entries.view(np.int64), ABSENT)

    def find_collisions(self) -> Positions:
        """The positions, rising, whose hashes may be those of others."""
        found = [np.empty(0, np.uint64)]
        for _, entries in self._slices(overlap=1):
            firsts = np.flatnonzero((entries[:-1] ^ entries[1:]) <= self._position_mask)
            found += entries[firsts], entries[firsts + 1]
        return np.unique(np.concatenate(found) & self._position_mask)

    def _slices(self, overlap: int = 0) -> Iterator[tuple[int, Hashes]]:
        for start in range(0, self._count, ENTRIES_AT_ONCE):
            yield start, self._entries[:-1][start : start + ENTRIES_AT_ONCE + overlap]

    def _buckets(self, hashes: Hashes) -> Positions:
        return (hashes >> self._bucket_shift).view(np.int64)


class KeyIndex:
    """A hash only proposes a row, and the keys themselves decide.

    Any thread may `find`. The columns of the keys must have plain names.
    """

    def __init__(self, keys: pl.DataFrame, place: Callable[[int], str]) -> None:
        """A key that comes twice is an error. `place` names the row at a position."""
        self._keys, self._index = keys, HashIndex(np.append(hash_keys(keys), np.uint64(0)))
        at = self._index.find_collisions()
        suspects = keys.gather(pl.Series(at))
        if repeat := find_first_repeat(suspects):
            raise duplicate_key_error(suspects.slice(repeat[0], 1), at[repeat].tolist(), place)

    def find(self, keys: pl.DataFrame) -> Positions:
        """For each of these keys, the position of the row that has it, or ABSENT."""
        hashes = hash_keys(keys)
        at = self._index.find(hashes)
        wrong, skip = self._find_mismatches(keys, at), 0
        while len(wrong):
            skip += 1
            at[wrong] = self._index.find(hashes[wrong], skip)
            wrong = wrong[self._find_mismatches(keys.gather(pl.Series(wrong)), at[wrong])]
        return at

    def _find_mismatches(self, keys: pl.DataFrame, at: Positions) -> Positions:
        differs = keys.to_struct().ne_missing(rows_at(self._keys, at).to_struct())
        return np.flatnonzero(differs.to_numpy() & (at != ABSENT))


def hash_keys(keys: pl.DataFrame) -> Hashes:
    return (keys.to_series().hash() if keys.width == 1 else keys.hash_rows()).to_numpy()


def rows_at(rows: pl.DataFrame, at: Positions) -> pl.DataFrame:
    """The rows at these positions. ABSENT gives nulls."""
    return rows[pl.Series(at.astype(np.uint32)).scatter(np.flatnonzero(at == ABSENT), None)]
