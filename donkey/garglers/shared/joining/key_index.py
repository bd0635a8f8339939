"""Finding rows by key, in a table of hashes that is built once and searched a batch at a time.

A hash only proposes a row. The keys themselves decide.
"""

from collections.abc import Callable

import numpy as np
import polars as pl

from donkey.core.errors import DataError
from donkey.garglers.shared.joining.frames import (
    Hashes,
    columns_of,
    differing,
    hashes_of,
    key_shown,
)
from donkey.garglers.shared.joining.row_store import Positions, RowStore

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

    A key that comes twice is an error. Any thread may `find`.
    """

    def __init__(self, keys: RowStore, place: Callable[[int], str]) -> None:
        """`place` names the row at a position."""
        self.keys = keys
        self._names, self._count = keys.schema.names(), keys.rows.height
        bits = max(self._count.bit_length(), 1)
        self._position_mask = np.uint64((1 << bits) - 1)
        self._bucket_shift = np.uint64(64 - bits)
        self._entries = self._sorted_entries()
        self._refuse_twins(place)
        self._starts = self._bucket_starts(1 << bits)

    def find(self, rows: pl.DataFrame) -> Positions:
        """For each of these rows' keys, the position of the row that has it, or -1."""
        keys = columns_of(rows, self._names)
        hashes = hashes_of(keys) & ~self._position_mask
        slots = self._starts.take(self._buckets(hashes)).astype(np.intp)
        at = self._proposed(hashes, slots)
        wrong = self._mistaken(keys, at)
        while len(wrong):
            slots[wrong] += 1
            at[wrong] = self._proposed(hashes[wrong], slots[wrong])
            wrong = wrong[self._mistaken(keys.gather(pl.Series(wrong)), at[wrong])]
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
        return np.flatnonzero(differing(keys, self.keys.gather(at), self._names) & (at != ABSENT))

    def _buckets(self, hashes: Hashes) -> Positions:
        return (hashes >> self._bucket_shift).view(np.int64)

    def _sorted_entries(self) -> Hashes:
        """With a last one that is greater than any hash, and so ends every search."""
        entries = np.empty(self._count + 1, np.uint64)
        entries[-1] = np.iinfo(np.uint64).max
        for start in range(0, self._count, ROWS_AT_ONCE):
            hashes = hashes_of(self.keys.rows.slice(start, ROWS_AT_ONCE)) & ~self._position_mask
            end = start + len(hashes)
            entries[start:end] = hashes | np.arange(start, end, dtype=np.uint64)
        entries.sort()
        return entries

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
        if not len(at := np.flatnonzero(suspect)):
            return
        keys = self.keys.gather(at)
        numbered = pl.DataFrame({str(n): column for n, column in enumerate(keys)})
        twins = numbered.with_columns(at=at).group_by(numbered.columns).agg(pl.col("at").head(2))
        pairs = twins.filter(pl.col("at").list.len() > 1).get_column("at")
        if len(pairs):
            pair = pairs.gather(pairs.list.last().arg_sort().head(1)).item().to_list()
            raise key_twice(self.keys.rows.slice(pair[0], 1), pair, place)
