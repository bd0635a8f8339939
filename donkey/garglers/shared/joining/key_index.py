"""Finding rows by key, in a hash table that is built once and searched a batch at a time.

A hash only proposes a row. The keys themselves decide.
"""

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
from donkey.garglers.shared.joining.places import Places
from donkey.garglers.shared.joining.row_store import Positions, RowStore

EMPTY = -1
SLOTS_PER_ROW = 2
ROWS_AT_ONCE = 1 << 16


class KeyTwice(Exception):
    """The rows at two positions have one key."""

    def __init__(self, key: pl.DataFrame, first: int, second: int) -> None:
        self.key, self.first, self.second = key, first, second

    def error(self, places: Places) -> DataError:
        first, second = (places.name(int(row)) for row in sorted([self.first, self.second]))
        return DataError(
            f"{second}: the key {key_shown(self.key, 0)} comes twice; first at {first}",
            "Remove one of the rows, or add a column to the key.",
        )


class KeyIndex:
    """`add` the rows and `seal` it. After that, any thread may `find`."""

    def __init__(self, keys: pl.Schema) -> None:
        self.keys = RowStore(keys)
        self._names = keys.names()
        self._added: list[Hashes] = []

    def add(self, rows: pl.DataFrame) -> None:
        self._added.append(hashes_of(columns_of(rows, self._names)))
        self.keys.add(rows)

    def seal(self) -> None:
        """Build the table. Raises `KeyTwice`."""
        self.keys.seal()
        # An empty slot holds -1, which reads the spare hash at the end.
        self._hashes = np.concatenate([*self._added, np.zeros(1, np.uint64)])
        self._added = []
        count = len(self._hashes) - 1
        self._mask = (1 << (SLOTS_PER_ROW * count).bit_length()) - 1
        self._table = np.full(self._mask + 1, EMPTY, np.int32)
        for start in range(0, count, ROWS_AT_ONCE):
            self._insert(np.arange(start, min(start + ROWS_AT_ONCE, count), dtype=np.int32))

    def find(self, rows: pl.DataFrame) -> Positions:
        """For each of these rows' keys, the position of the row that has it, or -1."""
        keys = columns_of(rows, self._names)
        hashes = hashes_of(keys)
        slots, at = self._walk(hashes, self._home(hashes))
        while True:
            found = self.keys.gather(at)
            wrong = np.flatnonzero(differing(keys, found, self._names).to_numpy() & (at != EMPTY))
            if not len(wrong):
                return at
            slots[wrong], at[wrong] = self._walk(hashes[wrong], (slots[wrong] + 1) & self._mask)

    def close(self) -> None:
        self.keys.close()
        self.forget_hashes()

    def forget_hashes(self) -> None:
        """Free the table, and keep only `keys`."""
        self._table, self._hashes = np.empty(0, np.int32), np.empty(0, np.uint64)

    def _home(self, hashes: Hashes) -> Positions:
        return (hashes >> np.uint64(32)).view(np.int64) & self._mask

    def _walk(self, hashes: Hashes, slots: Positions) -> tuple[Positions, Positions]:
        """Move each slot on until it is empty or has that hash, and give what it holds."""
        at = self._table.take(slots)
        going = np.flatnonzero((self._hashes.take(at) != hashes) & (at != EMPTY))
        while len(going):
            slots[going] = further = (slots[going] + 1) & self._mask
            at[going] = held = self._table.take(further)
            going = going[(self._hashes.take(held) != hashes[going]) & (held != EMPTY)]
        return slots, at

    def _insert(self, positions: Positions) -> None:
        slots = self._home(self._hashes[positions])
        while len(positions):
            free = np.flatnonzero(self._table.take(slots) == EMPTY)[::-1]
            self._table[slots[free]] = positions[free]
            holders = self._table.take(slots)
            lost = np.flatnonzero(holders != positions)
            positions, holders = positions[lost], holders[lost]
            alike = self._hashes.take(holders) == self._hashes.take(positions)
            if alike.any():
                self._refuse_twins(holders[alike], positions[alike])
            slots = (slots[lost] + 1) & self._mask

    def _refuse_twins(self, these: Positions, those: Positions) -> None:
        keys = self.keys.gather(these)
        twins = (~differing(keys, self.keys.gather(those), self._names)).arg_true()
        if len(twins):
            twin = twins[0]
            raise KeyTwice(keys.slice(twin, 1), these[twin], those[twin])
