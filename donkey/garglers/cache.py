"""The `cache` step: keeps entries on disk, for later rows, later steps and later runs."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import polars as pl

from donkey.cache.service import Cache
from donkey.cache.values import encode_column, encode_value, key_text
from donkey.cache.view import CHANGES
from donkey.core.batch import Batch, Fault
from donkey.core.errors import ConfigError, describe
from donkey.core.fields import Prefix
from donkey.core.roles import Gargler, Step
from donkey.core.schema import Column, Schema, drop_name
from donkey.core.services import injected
from donkey.types.objects import values_of
from donkey.types.text import as_text
from donkey.user_code.calls import Call, fault_of
from donkey.user_code.rows import Rows

COUNT_NANOSECONDS = (pl.Datetime("ns", "UTC"), pl.Datetime("ns"), pl.Duration("ns"), pl.Time())


@dataclass(frozen=True, kw_only=True)
class Entry:
    """What each row stores: one kind of key, and one kind of value."""

    key: str | None = None
    """The column that holds the key. A row whose key is null stores nothing."""
    static_key: str | None = None
    """One key for every row, as for a running total."""
    key_call: Callable[..., Any] | None = None
    """A `module:function` of `(row)` or `(row, cache)` that returns the key, or None for none."""
    value: str | None = None
    """The column that holds the value."""
    value_call: Callable[..., Any] | None = None
    """A `module:function` of `(row)` or `(row, cache)` that returns the value."""
    prefix: Prefix = "cache.entry"

    def __post_init__(self) -> None:
        for options in (("key", "static_key", "key_call"), ("value", "value_call")):
            if sum(getattr(self, option) is not None for option in options) != 1:
                keys = [f"{self.prefix}.{option}" for option in options]
                raise ConfigError(f"set one of {', '.join(keys[:-1])} and {keys[-1]}")


class BoundEntry:
    def __init__(self, entry: Entry, schema: Schema) -> None:
        def column(option: str) -> Column | None:
            name = getattr(entry, option)
            return None if name is None else schema.require(name, f"{entry.prefix}.{option}")

        def call(option: str) -> Call | None:
            function = getattr(entry, option)
            return Call(function, f"{entry.prefix}.{option}") if function else None

        self.static_key = entry.static_key
        self.key, self.key_call = column("key"), call("key_call")
        self.value, self.value_call = column("value"), call("value_call")

    def keys(self, batch: Batch) -> pl.Series:
        """Each row's key, unless a function returns it."""
        if self.key:
            return as_text(drop_name(batch.rows.get_column(self.key.name)))
        return pl.repeat(self.static_key, len(batch), dtype=pl.String, eager=True)

    def values(self, batch: Batch) -> pl.Series:
        """Each row's encoded value, unless a function returns it."""
        if not self.value:
            return pl.repeat(None, len(batch), dtype=pl.String, eager=True)
        values = drop_name(batch.rows.get_column(self.value.name))
        if not self.value.json and (spelt := encode_column(values)) is not None:
            return spelt
        return pl.Series([encode_value(value) for value in values_of(values, self.value)])


@dataclass(frozen=True, kw_only=True)
class CacheGargler(Gargler):
    """Stores values from each row in the cache, in the order listed. Rows pass on unchanged."""

    entries: Mapping[str, Entry] = field(default_factory=dict)
    """The entries, under names of your choice."""
    prefix: Prefix = "cache"
    cache: Cache = injected(Cache)

    idempotent = False
    shareable = False

    def __post_init__(self) -> None:
        if not self.entries:
            raise ConfigError(
                f"{self.prefix} has no entries",
                f"Set, for example, {self.prefix}.names.key=ID and {self.prefix}.names.value=NAME",
            )
        self.cache.will_write = True

    def bind(self, schema: Schema) -> Step:
        entries = [BoundEntry(entry, schema) for entry in self.entries.values()]
        writer = EntryWriter(entries, schema, self.cache)
        if any(entry.key_call or entry.value_call for entry in entries):
            return Step(schema, writer.store_by_row)
        used = {c.name for entry in entries for c in (entry.key, entry.value) if c}
        return Step(schema, writer.store_by_column, needs=lambda wanted: wanted | used)


class EntryWriter:
    def __init__(self, entries: Sequence[BoundEntry], schema: Schema, cache: Cache) -> None:
        self._entries = entries
        self._rows = Rows(schema)
        self._cache = cache
        self._number = len(self._cache.writers)
        self._view = self._cache.view(writing=True)

    def _reject_nanoseconds(self, batch: Batch) -> Batch:
        """The cache holds Python's values, which end at the microsecond."""
        for column in (entry.value for entry in self._entries if entry.value):
            if column.dtype in COUNT_NANOSECONDS:
                values = batch.rows.get_column(column.name)
                is_finer = (drop_name(values).to_physical() % 1_000 != 0).fill_null(False)
                batch = batch.reject_where(is_finer, values, "has nanoseconds, which a cache lacks")
        return batch

    def store_by_column(self, batch: Batch) -> Batch:
        if not (batch := self._reject_nanoseconds(batch)):
            return batch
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

    def store_by_row(self, batch: Batch) -> Batch:
        batch = self._reject_nanoseconds(batch)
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
        stored = view.row_entries
        rows = zip(batch.ids.to_list(), self._rows.of(batch), view.per_row(batch), strict=True)
        for at, (id_, row, _) in enumerate(rows):
            for key_call, keys, value_call, values in plans:
                try:
                    key = keys[at]
                    if call := key_call:
                        key = call.function(row, view) if call.takes_cache else call.function(row)
                        key = None if key is None else _encode_result(key_text, key, call)
                    if key is None:
                        continue
                    if call := value_call:
                        value = call.function(row, view) if call.takes_cache else call.function(row)
                        stored[key] = _encode_result(encode_value, value, call)
                    else:
                        stored[key] = values[at]
                except (Exception, SystemExit) as error:
                    assert call
                    faults[at] = (
                        error.args[0]
                        if isinstance(error, _Unstorable)
                        else fault_of(call.function, error)
                    )
                    stored.clear()
                    break
            if followed:
                changes += [(id_, key, value) for key, value in stored.items()]
            view.keep_row_entries()
        if followed:
            self._cache.journal.add(
                batch, self._number, pl.DataFrame(changes, CHANGES, orient="row")
            )
        return batch.reject(faults)


class _Unstorable(Exception):
    """Holds the Fault of a function's result that the cache can't keep."""


def _encode_result(spell: Callable[[Any], str], result: Any, call: Call) -> str:
    try:
        return spell(result)
    except (TypeError, ValueError, RecursionError) as error:
        reason = f"{call.name} gave what the cache can't hold: {describe(error)}"
        raise _Unstorable(Fault(reason, cause=error)) from error
