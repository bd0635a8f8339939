"""The rows of each table that a subset holds, for the Slurper that reads them."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from threading import Lock
from typing import TYPE_CHECKING

import polars as pl

from donkey.core.batch import Fault
from donkey.core.schema import Column, unnamed
from donkey.core.services import Service
from donkey.joining.key_set import KeySet
from donkey.sql.results import Bound, Cells, Result

if TYPE_CHECKING:
    from donkey.sql.connection import Connection
    from donkey.subset.row_keys import RowKeys

REASONS = ("chosen", "child", "parent")


class Selection:
    """Some rows of one table. Each is kept under the first reason for which it came."""

    def __init__(self, keys: RowKeys) -> None:
        self.keys = keys
        self.counts = Counter[str]()
        """How many rows were read for each reason."""
        self._by_reason = {reason: KeySet() for reason in REASONS}
        self._counting = Lock()

    def add(self, keys: pl.Series, reason: str) -> pl.Series:
        """Returns those that are new."""
        for other, known in self._by_reason.items():
            if other != reason and known:
                keys = keys.filter(~known.contains(keys))
        return self._by_reason[reason].add(keys)

    def select(
        self, connection: Connection, columns: Sequence[Column], order: str, bound: Bound | None
    ) -> Result:
        """These rows and some others, each followed by its key, for `sift`."""
        keys = self.keys
        cells = (f"{cell} as donkey_key{at}" for at, cell in enumerate(keys.cells(keys.name)))
        own = connection.dialect.listed([column.name for column in columns], f"{keys.name}.")
        query = f"select {own}, {', '.join(cells)} from {keys.source(keys.name)}"
        described = [*columns, *connection.describe(query)[len(columns) :]]
        runs = [run for known in self._by_reason.values() for run in known.runs]
        condition = keys.find_at_least(keys.names(keys.name), runs)
        result = connection.select(f"{query} where {condition}{order}", described, bound, None)
        return replace(result, columns=result.columns[: len(columns)])

    def sift(self, cells: list[pl.Series], faults: dict[int, Fault]) -> Cells:
        """Only the rows that belong, without their keys. Any thread may call it."""
        width = len(self.keys.described)
        keys = self.keys.parse(cells[width:])
        belongs = pl.repeat(False, len(keys), eager=True)
        for reason, known in self._by_reason.items():
            if known:
                belongs |= (found := known.contains(keys))
                with self._counting:
                    self.counts[reason] += int(found.sum())
        places = belongs.cum_sum()
        kept = {places[at] - 1: fault for at, fault in faults.items() if belongs[at]}
        return [unnamed(values).filter(belongs) for values in cells[:width]], kept


@dataclass(eq=False)
class Subset(Service):
    selections: dict[str, Selection] = field(default_factory=dict)
    """By `input.table`. A table that comes whole has none."""
