"""Finding the rows whose key an earlier row has, in bounded memory."""

from collections.abc import Sequence
from contextlib import ExitStack

import polars as pl

from donkey.core.batch import Batch
from donkey.core.schema import Column
from donkey.joining.differences import POSITION, Comparer
from donkey.joining.keys import has_repeats
from donkey.joining.partitions import SortedRows

FIRST = "first"
"""The column with the position of the first row that has the key."""


class Repeats:
    """`add` all the rows, and then `find` them. As in SQL, a key with a null equals no other."""

    def __init__(self, key: Sequence[Column], cleanup: ExitStack) -> None:
        self._comparer = Comparer(key, [column.name for column in key], cleanup)
        self.locations = self._comparer.new.locations

    def add(self, batch: Batch) -> None:
        self._comparer.new.add(batch)

    def find(self) -> SortedRows:
        """Each repeat's key, its POSITION and the FIRST, in the order of the rows."""
        comparer, keys = self._comparer, self._comparer.keys
        repeats = comparer.sorter(comparer.new, pl.Schema(comparer.schema | {FIRST: pl.Int64()}))
        for rows, _ in comparer.pairs():
            if has_repeats(rows[keys]):
                first = pl.col(POSITION).min().over(keys).alias(FIRST)
                keyed = rows.drop_nulls(keys).with_columns(first)
                repeats.add(keyed.filter(pl.col(POSITION) != pl.col(FIRST)))
        comparer.close()
        return repeats
