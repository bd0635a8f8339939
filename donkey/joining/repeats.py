"""Finding the rows whose key an earlier row has, in bounded memory."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing

import polars as pl

from donkey.core.batch import Batch
from donkey.joining.keys import has_repeats
from donkey.joining.locations import POSITION, RowLocations
from donkey.joining.partitions import HashPartitions, SortedRows

FIRST = "first"
"""The column with the position of the first row that has the key."""


class Repeats:
    """`add` all the rows, and then `find` them. As in SQL, a key with a null equals no other."""

    def __init__(self, keys: pl.Schema, cleanup: ExitStack) -> None:
        """The columns of the keys must have plain names."""
        self._keys, self._cleanup = keys.names(), cleanup
        schema = pl.Schema(keys | {POSITION: pl.Int64()})
        self._rows = cleanup.enter_context(closing(HashPartitions(schema, self._keys)))
        self.locations = RowLocations()
        self._thread = cleanup.enter_context(ThreadPoolExecutor(1, "donkey-keys"))
        self._adding = self._thread.submit(lambda: None)

    def add(self, batch: Batch, keys: pl.DataFrame) -> None:
        """The keys are put away while the caller writes the rows, which takes as long."""
        self._adding.result()
        self._adding = self._thread.submit(self._store, batch, keys)

    def find(self) -> SortedRows:
        """Each repeat's key, its POSITION and the FIRST, in the order of the rows."""
        self._adding.result()
        keys, size = self._keys, self._rows.size
        schema = pl.Schema(self._rows.schema | {FIRST: pl.Int64()})
        repeats = SortedRows(schema, POSITION, self.locations.count, size)
        self._cleanup.callback(repeats.close)
        for rows in self._rows.read_in_parts(size):
            if has_repeats(rows[keys]):
                first = pl.col(POSITION).min().over(keys).alias(FIRST)
                keyed = rows.drop_nulls(keys).with_columns(first)
                repeats.add(keyed.filter(pl.col(POSITION) != pl.col(FIRST)))
        self._rows.close()
        return repeats

    def _store(self, batch: Batch, keys: pl.DataFrame) -> None:
        self._rows.add(keys.hstack([self.locations.add(batch)]))
