"""Finding rows by key, in a table of hashes that is built once and searched a batch at a time.

A hash only proposes a row. The keys themselves decide.
"""

from array import array
from collections.abc import Callable

import numpy as np
import polars as pl

from donkey.core.errors import DataError
from donkey.joining.frames import (
    Hashes,
    columns_of,
    differing,
    hashes_of,
    key_shown,
)
from donkey.joining.row_store import Positions

ABSENT = -1
ROWS_AT_ONCE = 1 << 16


def key_twice(key: pl.DataFrame, rows: list[int], place: Callable[[int], str]) -> DataError:
    first, second = map(place, sorted(rows))
    return DataError(
        f"{second}: the key {key_shown(key, 0)} comes twice; first at {first}",
        "Remove one of the rows, or add a column to the key.",
    )


class KeyIndex:
    """An entry is a key's hash with its row's position in the low bits, and entries are sorted.

    `add` the rows and `seal` it. After that, any thread may `find`.
    """

    def __init__(self, names: list[str], keys_at: Callable[[Positions], pl.DataFrame]) -> None:
        """`keys_at` fetches the keys at some positions, with nulls for a negative one."""
        self.names = names
        self._keys_at = keys_at
        self._hashes = array("Q")  # It grows in place.

    def add(self, rows: pl.DataFrame) -> None:
        self._hashes.frombytes(hashes_of(columns_of(rows, self.names)).tobytes())

    def seal(self, place: Callable[[int], str]) -> None:
        """A key that comes twice is an error. `place` names the row at a position."""
        self._count = len(self._hashes)
        bits = max(self._count.bit_length(), 1)
        self._position_mask = np.uint64((1 << bits) - 1)
        self._bucket_shift = np.uint64(64 - bits)
        # A last entry that is greater than any hash ends every search.
        self._hashes.append(np.iinfo(np.uint64).max)
        self._entries = np.frombuffer(self._hashes, np.uint64)
        # What the positions displace. Without it, keys would often be fetched in vain.
        self._low_bits = self._entries.astype(np.uint32)
        for start in range(0, self._count, ROWS_AT_ONCE):
            some = self._entries[:-1][start : start + ROWS_AT_ONCE]
            some &= ~self._position_mask
            some |= np.arange(start, start + len(some), dtype=np.uint64)
        self._entries.sort()
        self._refuse_twins(place)
        self._starts = self._bucket_starts(1 << bits)

    def find(self, rows: pl.DataFrame) -> Positions:
        """For each of these rows' keys, the position of the row that has it, or -1."""
        keys = columns_of(rows, self.names)
        hashes = hashes_of(keys)
        slots = self._starts.take(self._buckets(hashes)).astype(np.intp)
        at = self._with_hash(hashes, slots)
        wrong = self._mistaken(keys, at)
        while len(wrong):
            further = slots[wrong] + 1
            at[wrong] = self._with_hash(hashes[wrong], further)
            slots[wrong] = further
            wrong = wrong[self._mistaken(keys.gather(pl.Series(wrong)), at[wrong])]
        return at

    def _with_hash(self, hashes: Hashes, slots: Positions) -> Positions:
        """Move each slot on to the next row that has all of this hash, and give that row."""
        at = self._proposed(hashes & ~self._position_mask, slots)
        low_bits = hashes.astype(np.uint32)
        going = np.flatnonzero((self._low_bits.take(at) != low_bits) & (at != ABSENT))
        while len(going):
            further = slots[going] + 1
            at[going] = found = self._proposed(hashes[going] & ~self._position_mask, further)
            slots[going] = further
            going = going[(self._low_bits[found] != low_bits[going]) & (found != ABSENT)]
        return at

    def _proposed(self, hashes: Hashes, slots: Positions) -> Positions:
        """Move each slot past the smaller hashes, and give its row if it has this one."""
        entries = self._entries.take(slots)
        going = np.flatnonzero(entries < hashes)
        while len(going):
            slots[going] = further = slots.take(going) + 1
            entries[going] = found = self._entries.take(further)
            going = going.compress(found < hashes.take(going))
        entries -= hashes
        return np.where(entries < self._count, entries.view(np.int64), ABSENT)

    def _mistaken(self, keys: pl.DataFrame, at: Positions) -> Positions:
        return np.flatnonzero(differing(keys, self._keys_at(at), self.names) & (at != ABSENT))

    def _buckets(self, hashes: Hashes) -> Positions:
        return (hashes >> self._bucket_shift).view(np.int64)

    def _bucket_starts(self, buckets: int) -> Positions:
        """For each value of a hash's high bits, the first entry that is not below it."""
        sizes = np.zeros(buckets + 1, np.int32)
        for start in range(0, self._count, ROWS_AT_ONCE):
            some = self._buckets(self._entries[:-1][start : start + ROWS_AT_ONCE])
            sizes[some[0] + 1 : some[-1] + 2] += np.bincount(some - some[0])
        return np.cumsum(sizes, out=sizes, dtype=np.int32)

    def _refuse_twins(self, place: Callable[[int], str]) -> None:
        suspect = np.zeros(self._count, np.bool_)
        for start in range(0, self._count, ROWS_AT_ONCE):
            some = self._entries[:-1][start : start + ROWS_AT_ONCE + 1]
            alike = np.flatnonzero((some[:-1] ^ some[1:]) <= self._position_mask)
            suspect[some[np.append(alike, alike + 1)] & self._position_mask] = True
        at = np.flatnonzero(suspect)
        if not len(at := at.compress(pl.Series(self._low_bits[at]).is_duplicated().to_numpy())):
            return
        keys = self._keys_at(at)
        numbered = pl.DataFrame({str(n): column for n, column in enumerate(keys)})
        twins = numbered.with_columns(at=at).group_by(numbered.columns).agg(pl.col("at").head(2))
        pairs = twins.filter(pl.col("at").list.len() > 1).get_column("at")
        if len(pairs):
            pair = pairs.gather(pairs.list.last().arg_sort().head(1)).item().to_list()
            raise key_twice(keys.slice(int(at.searchsorted(pair[0])), 1), pair, place)
