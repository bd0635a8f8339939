"""Finding by their hashes the rows that both sides have alike, so that they need no join.

A row is taken for unchanged if 128 bits of hash agree, under seeds that are drawn for each run.
All else is left to the join, which compares values: a row that differs, and every row whose key
may come twice.
"""

import secrets
from collections.abc import Iterator, Sequence
from functools import cached_property

import numpy as np
import polars as pl

from donkey.files.spooling import ByteSpool, Span
from donkey.joining.key_index import ABSENT, Hashes, HashIndex, hash_keys
from donkey.joining.locations import POSITION, Positions
from donkey.joining.partitions import ArrowCodec

MOST_ROWS = 10 << 20
"""Each old row takes 36 bytes of memory. Those beyond are all left to the join."""
KEY_HASH, ROW_HASHES = "key hash", ["row hash 1", "row hash 2"]
NO_TWIN = np.iinfo(np.uint32).max


class UnchangedRows:
    """Filter all the old rows, then all the new ones, and then `release` the rest.

    The rows have the columns of the schema, those of `add_hashes`, and their POSITION. An old
    row's twin is the one new row that was found equal to it.
    """

    def __init__(self, schema: pl.Schema, keys: Sequence[str]) -> None:
        self._codec, self._columns, self._keys = ArrowCodec(schema), schema.names(), list(keys)
        self._seeds = {name: secrets.randbits(64) for name in ROW_HASHES}
        self._spool = ByteSpool()
        self._spans: list[tuple[Span, slice]] = []
        self._count = 0
        # These are by an old row's position. Pages that are never written take no memory.
        self._key_hashes = np.empty(MOST_ROWS + 1, np.uint64)
        self._row_hashes = np.empty((MOST_ROWS, len(ROW_HASHES)), np.uint64)
        self._twins = np.empty(MOST_ROWS, np.uint32)
        self._doubtful = np.zeros(MOST_ROWS, np.bool_)
        """Whether a row other than its twin may have its key."""

    def add_hashes(self, rows: pl.DataFrame) -> pl.DataFrame:
        """Any thread may call it."""
        hashes = [rows.hash_rows(seed).alias(name) for name, seed in self._seeds.items()]
        return rows.hstack([*hashes, pl.Series(KEY_HASH, hash_keys(rows[self._keys]))])

    def filter_old(self, rows: pl.DataFrame) -> pl.DataFrame:
        """Returns the rows that are left to the join. The others wait on disk."""
        if (end := rows[POSITION][-1] + 1) > MOST_ROWS:
            self._mark_doubtful(self._index.find(rows[KEY_HASH].to_numpy()))
            return rows.drop(KEY_HASH, *ROW_HASHES)
        at, self._count = slice(self._count, end), end
        self._key_hashes[at] = rows[KEY_HASH].to_numpy()
        self._row_hashes[at] = _stack_hashes(rows)
        self._twins[at] = NO_TWIN
        encoded = self._codec.encode(rows[self._columns])
        self._spans.append((self._spool.put(encoded.serialize()), at))
        return pl.DataFrame()

    def filter_new(self, rows: pl.DataFrame) -> pl.DataFrame:
        """Returns the rows that are left to the join."""
        found, positions = self._index.find(rows[KEY_HASH].to_numpy()), rows[POSITION].to_numpy()
        equal = self._row_hashes.take(found, axis=0) == _stack_hashes(rows)
        is_twin = equal[:, 0] & equal[:, 1] & (found != ABSENT) & (positions < NO_TWIN)
        is_twin &= self._twins.take(found) == NO_TWIN
        self._twins[found[is_twin]] = positions[is_twin]
        is_twin &= self._twins.take(found) == positions  # Two of these rows may be equal.
        self._mark_doubtful(found[~is_twin])
        return rows[[*self._columns, POSITION]].filter(~is_twin)

    def release(self) -> Iterator[tuple[pl.DataFrame, pl.DataFrame]]:
        """The new rows and the old that were held back, and must be joined after all."""
        for span, at in self._spans:
            twins = self._twins[at]
            if len(wanted := np.flatnonzero((twins == NO_TWIN) | self._doubtful[at])):
                rows = self._codec.decode([self._codec.parse(self._spool.get(span)).take(wanted)])
                new = rows.hstack([pl.Series(POSITION, twins[wanted], pl.Int64)])
                old = rows.hstack([pl.Series(POSITION, wanted + at.start, pl.Int64)])
                yield new.filter(twins[wanted] != NO_TWIN), old

    def close(self) -> None:
        self._spool.close()

    @cached_property
    def _index(self) -> HashIndex:
        index = HashIndex(self._key_hashes[: self._count + 1])
        self._mark_doubtful(index.find_collisions())
        return index

    def _mark_doubtful(self, found: Positions) -> None:
        self._doubtful[found[found != ABSENT]] = True


def _stack_hashes(rows: pl.DataFrame) -> Hashes:
    return np.column_stack([rows[name].to_numpy() for name in ROW_HASHES])
