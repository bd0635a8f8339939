"""What a `cache` step stores for each row."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import polars as pl

from donkey.cache.values import encoded, encoded_at_once
from donkey.core.batch import Batch
from donkey.core.errors import ConfigError
from donkey.core.fields import Prefix
from donkey.core.schema import Column, Schema, unnamed
from donkey.types.objects import values_of
from donkey.types.text import as_text
from donkey.user_code.calls import Call


@dataclass(frozen=True, kw_only=True)
class Entry:
    """What each row stores: one kind of key, and one kind of value."""

    key: str | None = None
    """The column that holds the key. A row whose key is null stores nothing."""
    static_key: str | None = None
    """One key for every row, as for a running total."""
    key_call: Callable[..., Any] | None = None
    """A `module:function` of `(row)` or `(row, cache)` that gives the key, or None for no entry."""
    value: str | None = None
    """The column that holds the value."""
    value_call: Callable[..., Any] | None = None
    """A `module:function` of `(row)` or `(row, cache)` that gives the value."""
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
        """Each row's key, unless a function gives it."""
        if self.key:
            return as_text(unnamed(batch.rows.get_column(self.key.name)))
        return pl.repeat(self.static_key, len(batch), dtype=pl.String, eager=True)

    def values(self, batch: Batch) -> pl.Series:
        """Each row's encoded value, unless a function gives it."""
        if not self.value:
            return pl.repeat(None, len(batch), dtype=pl.String, eager=True)
        values = unnamed(batch.rows.get_column(self.value.name))
        if not self.value.json and (spelt := encoded_at_once(values)) is not None:
            return spelt
        return pl.Series([encoded(value) for value in values_of(values, self.value)])
