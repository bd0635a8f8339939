"""A `cache` step at work: by column or, where it calls a function, by row."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import polars as pl

from donkey.cache.journal import CHANGES
from donkey.cache.service import Cache
from donkey.cache.values import encoded, key_text
from donkey.core.batch import Batch, Fault
from donkey.core.errors import describe
from donkey.core.schema import Schema
from donkey.garglers.cache.entries import BoundEntry
from donkey.user_code.calls import Call, fault_of
from donkey.user_code.rows import Rows


class Storing:
    def __init__(self, entries: Sequence[BoundEntry], schema: Schema, cache: Cache) -> None:
        self._entries = entries
        self._rows = Rows(schema)
        self._cache = cache
        self._number = len(self._cache.writers)
        self._view = self._cache.view(writing=True)

    def by_column(self, batch: Batch) -> Batch:
        ids = batch.ids.cast(pl.Int64)
        own = pl.concat(
            pl.DataFrame({"id": ids, "key": entry.keys(batch), "value": entry.values(batch)})
            for entry in self._entries
        )
        if len(self._entries) > 1:
            # Row by row, so that the last of several entries for one key is the last row's.
            own = own.gather(np.arange(len(own)).reshape(-1, len(batch)).T.ravel())
        own = own.drop_nulls("key")
        earlier = self._view.reach(batch)
        self._view.put_all(
            pl.concat([earlier, own]).sort("id", maintain_order=True) if len(earlier) else own
        )
        if self._cache.followed:
            self._cache.journal.add(batch, self._number, own)
        return batch

    def by_row(self, batch: Batch) -> Batch:
        view, followed = self._view, self._cache.followed
        plans = [
            (
                entry.key_call,
                entry.keys(batch).to_list(),
                entry.value_call,
                entry.values(batch).to_list(),
            )
            for entry in self._entries
        ]
        faults: dict[int, Fault] = {}
        changes: list[tuple[int, str, str]] = []
        stored = view.of_this_row
        rows = zip(batch.ids.to_list(), self._rows.of(batch), view.per_row(batch), strict=True)
        for at, (id_, row, _) in enumerate(rows):
            for key_call, keys, value_call, values in plans:
                try:
                    key = keys[at]
                    if call := key_call:
                        key = call.function(row, view) if call.takes_cache else call.function(row)
                        key = None if key is None else _kept(key_text, key, call)
                    if key is None:
                        continue
                    if call := value_call:
                        value = call.function(row, view) if call.takes_cache else call.function(row)
                        stored[key] = _kept(encoded, value, call)
                    else:
                        stored[key] = values[at]
                except (Exception, SystemExit) as error:
                    assert call
                    faults[at] = (
                        error.args[0]
                        if isinstance(error, Unfit)
                        else fault_of(call.function, error)
                    )
                    stored.clear()
                    break
            if followed:
                changes += [(id_, key, value) for key, value in stored.items()]
            view.keep_this_row()
        if followed:
            self._cache.journal.add(
                batch, self._number, pl.DataFrame(changes, CHANGES, orient="row")
            )
        return batch.reject(faults)


class Unfit(Exception):
    """Holds the Fault of a function's result that the cache can't keep."""


def _kept(spell: Callable[[Any], str], result: Any, call: Call) -> str:
    try:
        return spell(result)
    except (TypeError, ValueError, RecursionError) as error:
        reason = f"{call.name} gave what the cache can't hold: {describe(error)}"
        raise Unfit(Fault(reason, cause=error)) from error
