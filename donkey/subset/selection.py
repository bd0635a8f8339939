"""The rows of each table that a subset holds, for the Slurper that reads them."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from threading import Lock

import polars as pl

from donkey.core.batch import Fault
from donkey.core.schema import Column, drop_name
from donkey.joining.key_set import KeySet
from donkey.sql.connection import Connection
from donkey.sql.results import Bound, Cells, Result
from donkey.subset.row_keys import Listing, RowKeys, fingerprint

REASONS = ("chosen", "child", "parent")


class Selection:
    """Some rows of one table. Each is kept under the first reason for which it came."""

    def __init__(self, keys: RowKeys) -> None:
        self.keys = keys
        self.counts = Counter[str]()
        """How many rows were read for each reason."""
        self._by_reason = {reason: KeySet() for reason in REASONS}
        self._listing = Listing()
        self._counting = Lock()

    def add(self, keys: pl.Series, reason: str) -> pl.Series:
        """Returns those that are new."""
        prints = fingerprint(keys)
        is_new = prints.is_first_distinct()
        for known in self._by_reason.values():
            is_new &= ~known.contains(prints)
        if len(new := keys.filter(is_new)):
            self._by_reason[reason].add_new(prints.filter(is_new))
            self._listing.add(new)
        return new

    def condition(self, alias: str) -> str:
        """One that these rows meet, and perhaps others."""
        return self.keys.find_at_least(self.keys.names(alias), self._listing)

    def select(
        self, connection: Connection, columns: Sequence[Column], order: str, bound: Bound | None
    ) -> Result:
        """These rows and some others, each followed by its key, for `filter_rows`."""
        keys = self.keys
        cells = (f"{cell} as donkey_key{at}" for at, cell in enumerate(keys.cells(keys.name)))
        own = connection.dialect.quote_all([column.name for column in columns], f"{keys.name}.")
        query = f"select {own}, {', '.join(cells)} from {keys.source(keys.name)}"
        described = [*columns, *connection.describe(query)[len(columns) :]]
        condition = self.condition(keys.name)
        result = connection.select(f"{query} where {condition}{order}", described, bound, None)
        return replace(result, columns=result.columns[: len(columns)])

    def filter_rows(self, cells: list[pl.Series], faults: dict[int, Fault]) -> Cells:
        """Only the rows that belong, without their keys. Any thread may call it."""
        width = len(self.keys.described)
        keys = fingerprint(self.keys.parse(cells[width:]))
        belongs = pl.repeat(False, len(keys), eager=True)
        for reason, known in self._by_reason.items():
            if known:
                belongs |= (found := known.contains(keys))
                with self._counting:
                    self.counts[reason] += int(found.sum())
        positions = belongs.cum_sum()
        kept = {positions[at] - 1: fault for at, fault in faults.items() if belongs[at]}
        return [drop_name(values).filter(belongs) for values in cells[:width]], kept
