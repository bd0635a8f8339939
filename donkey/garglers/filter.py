"""Keeps the rows that meet a condition."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import polars as pl

from donkey.cache.service import Cache
from donkey.core.batch import Batch, Fault
from donkey.core.errors import ConfigError
from donkey.core.fields import Prefix, Sql, may_call
from donkey.core.roles import Gargler, Names, Step
from donkey.core.schema import Schema
from donkey.core.services import Clock, injected
from donkey.user_code.calls import Call

Sieve = Callable[[Batch], Batch]


@dataclass(frozen=True, kw_only=True)
class FilterGargler(Gargler):
    """Keeps the rows that meet a condition. With several keys, a row must meet them all."""

    where: Sql | None = None
    """A SQL condition. A row for which it is false or null is dropped."""
    cached: str | None = None
    """Keep the rows whose value in this column is a key in the cache."""
    call: Callable[..., Any] | None = None
    """A `module:function` of `(row)` or `(row, cache)` that returns true to keep the row."""
    prefix: Prefix = "filter"
    cache: Cache = injected(Cache)
    clock: Clock = injected(Clock)

    def __post_init__(self) -> None:
        if not (self.where or self.cached or self.call):
            raise ConfigError(
                f"{self.prefix} has no condition",
                f"Set {self.prefix}.where, {self.prefix}.call or {self.prefix}.cached.",
            )

    @property
    def shareable(self) -> bool:
        return not may_call("row_number", [self.where])

    def bind(self, schema: Schema) -> Step:
        bound = [
            *([self._where(self.where, schema)] if self.where else ()),
            *([self._bind_cached(self.cached, schema)] if self.cached else ()),
            *([self._call(self.call, schema)] if self.call else ()),
        ]
        used = frozenset(name for _, names in bound for name in names)

        def apply(batch: Batch) -> Batch:
            for sieve, _ in bound:
                batch = sieve(batch) if batch else batch
            return batch

        pure = self.shareable and not (self.cached or self.call)
        return Step(schema, apply, pure=pure, needs=used.union)

    def _where(self, where: str, schema: Schema) -> tuple[Sieve, Names]:
        from donkey.expressions import Expression

        condition = Expression(where, schema, f"{self.prefix}.where", self.clock, condition=True)
        return lambda batch: _keep_rows(batch, *condition(batch)), condition.needs

    def _bind_cached(self, name: str, schema: Schema) -> tuple[Sieve, Names]:
        name = schema.require(name, f"{self.prefix}.cached").name
        cache = self.cache.view()
        cache.require()

        def sieve(batch: Batch) -> Batch:
            return batch.filter(cache.contains(batch.rows.get_column(name), batch))

        return sieve, frozenset([name])

    def _call(self, function: Callable[..., Any], schema: Schema) -> tuple[Sieve, Names]:
        call = Call(function, f"{self.prefix}.call")
        rows, caches = call.rows(schema), call.caches(self.cache)

        def sieve(batch: Batch) -> Batch:
            answers, faults = call.over(rows.of(batch), bool, caches(batch))
            return _keep_rows(batch, pl.Series(list(map(bool, answers)), dtype=pl.Boolean), faults)

        return sieve, frozenset(rows.schema.names)


def _keep_rows(batch: Batch, keep: pl.Series, faults: dict[int, Fault]) -> Batch:
    if faults:
        batch.record(batch.ids.gather(list(faults)), list(faults.values()))
        keep = keep.clone().scatter(list(faults), False)
    return batch.filter(keep)
