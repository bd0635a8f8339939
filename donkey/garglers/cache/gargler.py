"""The `cache` step: keeps entries on disk, for later rows, later steps and later runs."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from donkey.cache.service import Cache
from donkey.core.errors import ConfigError
from donkey.core.fields import Prefix
from donkey.core.roles import Gargler, Step
from donkey.core.schema import Schema
from donkey.core.services import injected
from donkey.garglers.cache.entries import BoundEntry, Entry
from donkey.garglers.cache.storing import Storing


@dataclass(frozen=True, kw_only=True)
class CacheGargler(Gargler):
    """Stores each row's entries in the cache, in the order stated. Rows pass on unchanged."""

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
        if any(entry.key_call or entry.value_call for entry in entries):
            return Step(schema, Storing(entries, schema, self.cache).by_row)
        used = {c.name for entry in entries for c in (entry.key, entry.value) if c}
        return Step(
            schema, Storing(entries, schema, self.cache).by_column, needs=lambda w: w | used
        )
