"""Rows in memory, found by key in a table of hashes that is searched a batch at a time.

A hash only proposes a row. The keys themselves decide.
"""

from collections.abc import Callable

import numpy as np
import polars as pl
from numpy.typing import NDArray

from donkey.joining.keys import duplicate_key_error, first_repeat
from donkey.joining.locations import Positions

Hashes = NDArray[np.uint64]

ABSENT = -1


class KeyIndex:
    """An entry is a key's hash with its row's position in the low bits, and entries are sorted.

    Any thread may `find`. The columns of the keys must have plain names.
    """

    def __init__(self, keys: pl.DataFrame, place: Callable[[int], str]) -> None:
        """A key that comes twice is an error. `place` names the row at a position."""
        self._keys, self._count = keys, keys.height
        bits = max(self._count.bit_length(), 1)
        self._position_mask = np.uint64((1 << bits) - 1)
        self._bucket_shift = np.uint64(64 - bits)
        # A last entry that is greater than any hash ends every search.
        self._entries = np.append(hashes_of(keys), np.iinfo(np.uint64).max)
        entries = self._entries[:-1]
        entries &= ~self._position_mask
        entries |= np.arange(self._count, dtype=np.uint32)
        entries.sort()
        self._refuse_repeats(place)
        # For each value of a hash's high bits, the first entry that is not below it.
        self._starts = np.zeros((1 << bits) + 1, np.int32)
        np.add.at(self._starts[1:], self._buckets(entries), np.int32(1))
        np.cumsum(self._starts, out=self._starts)

    def find(self, keys: pl.DataFrame) -> Positions:
        """For each of these keys, the position of the row that has it, or -1."""
        hashes = hashes_of(keys) & ~self._position_mask
        slots = self._starts.take(self._buckets(hashes)).astype(np.intp)
        at = self._probe_slots(hashes, slots)
        wrong = self._mistaken(keys, at)
        while len(wrong):
            further = slots[wrong] + 1
            at[wrong] = self._probe_slots(hashes[wrong], further)
            slots[wrong] = further
            wrong = wrong[self._mistaken(keys.gather(pl.Series(wrong)), at[wrong])]
        return at

    def _probe_slots(self, hashes: Hashes, slots: Positions) -> Positions:
        """Move each slot past the smaller hashes, and return its row if it has this one."""
        entries = self._entries.take(slots)
        going = np.flatnonzero(entries < hashes)
        while len(going):
            slots[going] = further = slots.take(going) + 1
            entries[going] = found = self._entries.take(further)
            going = going.compress(found < hashes.take(going))
        entries -= hashes
        return np.where(entries < self._count, entries.view(np.int64), ABSENT)

    def _mistaken(self, keys: pl.DataFrame, at: Positions) -> Positions:
        differs = keys.to_struct().ne_missing(rows_at(self._keys, at).to_struct())
        return np.flatnonzero(differs.to_numpy() & (at != ABSENT))

    def _buckets(self, hashes: Hashes) -> Positions:
        return (hashes >> self._bucket_shift).view(np.int64)

    def _refuse_repeats(self, place: Callable[[int], str]) -> None:
        entries = self._entries[:-1]
        collisions = np.flatnonzero((entries[:-1] ^ entries[1:]) <= self._position_mask)
        at = np.unique(entries[np.append(collisions, collisions + 1)] & self._position_mask)
        suspects = self._keys.gather(pl.Series(at))
        if repeat := first_repeat(suspects):
            raise duplicate_key_error(suspects.slice(repeat[0], 1), at[repeat].tolist(), place)


def hashes_of(keys: pl.DataFrame) -> Hashes:
    return (keys.to_series().hash() if keys.width == 1 else keys.hash_rows()).to_numpy()


def rows_at(rows: pl.DataFrame, at: Positions) -> pl.DataFrame:
    """The rows at these positions. -1 gives nulls."""
    return rows[pl.Series(at.astype(np.uint32)).scatter(np.flatnonzero(at == ABSENT), None)]
