"""The rows of each table that a subset holds, for the Slurper that reads them."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from threading import Lock
from typing import TYPE_CHECKING

import polars as pl

from donkey.core.services import Service
from donkey.joining.key_set import KeySet

if TYPE_CHECKING:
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

    def condition(self) -> str:
        """It lets other rows through too, which `sift` then drops."""
        runs = [run for known in self._by_reason.values() for run in known.runs]
        return self.keys.find_at_least(self.keys.names(self.keys.name), runs)

    def sift(self, cells: Sequence[pl.Series]) -> pl.Series:
        """From the cells of rows' keys, whether each row belongs. Any thread may call it."""
        keys = self.keys.parse(cells)
        belongs = pl.repeat(False, len(keys), eager=True)
        for reason, known in self._by_reason.items():
            if known:
                belongs |= (found := known.contains(keys))
                with self._counting:
                    self.counts[reason] += int(found.sum())
        return belongs


@dataclass(eq=False)
class Subset(Service):
    selections: dict[str, Selection] = field(default_factory=dict)
    """By the name of the table's Job. A table that comes whole has none."""
