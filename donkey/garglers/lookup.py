"""The `lookup` step: adds columns from the row of another source that has the same key."""

from dataclasses import dataclass, replace
from typing import Literal

import polars as pl

from donkey.core.batch import Batch, Fault
from donkey.core.errors import ColumnError, ConfigError
from donkey.core.fields import Prefix
from donkey.core.roles import Gargler, Slurper, Step
from donkey.core.schema import Column, Schema, folded
from donkey.core.services import Cleanup, Progress, injected
from donkey.joining.comparing import Comparison, converted
from donkey.joining.frames import any_null, key_shown
from donkey.joining.key_index import KeyIndex
from donkey.joining.other_side import OtherSide, other_side
from donkey.joining.row_store import RowStore
from donkey.types import Conversion


@dataclass(frozen=True, kw_only=True)
class LookupGargler(Gargler):
    """Adds columns from another source, which has at most one row for each key."""

    input: Slurper
    """The source to look in. It takes the keys of `input.`."""
    on: tuple[str, ...]
    """The key: `COLUMN`, or `MINE=THEIRS` where the names differ. Several make one key."""
    take: tuple[str, ...] | None = None
    """The columns to add: `COLUMN`, or `NEW=THEIRS`. Default: all but the key."""
    missing: Literal["reject", "null", "drop"] = "reject"
    """What becomes of a row whose key is not there. A null key always gives nulls."""
    prefix: Prefix = "lookup"
    cleanup: Cleanup = injected(Cleanup)
    progress: Progress = injected(Progress)

    def __post_init__(self) -> None:
        if not self.on:
            raise ConfigError(f"{self.prefix}.on is empty", "Name the key's columns.")

    def bind(self, schema: Schema) -> Step:
        with other_side(self.input, self.progress, f"{self.prefix}.input") as other:
            keys = [self._key(pair, schema, other) for pair in self.on]
            taken = self._taken(schema, other, keys)
            # Numbered, since a column may be both a key and taken, and in two types.
            columns = {str(n): key.theirs for n, key in enumerate(keys)}
            as_they_are = {f"={name}": Conversion(column, column) for name, column in taken.items()}
            kept = columns | as_they_are
            store = RowStore(pl.Schema({name: c.target.dtype for name, c in kept.items()}))
            self.cleanup.callback(store.close)
            index = KeyIndex(list(columns), lambda at: store.gather(at, list(columns)))
            other.indexed(columns, as_they_are, store, index, skip_null_keys=True)

        def apply(batch: Batch) -> Batch:
            batch, values = converted(batch, [key.mine for key in keys])
            asked = pl.DataFrame(dict(zip(columns, values, strict=True)))
            at = index.find(asked)
            found = store.gather(at, list(as_they_are))
            added = [found.get_column(f"={name}").alias(name) for name in taken]
            batch = batch.with_rows(batch.rows.hstack(added))
            if self.missing == "null" or at.min(initial=0) >= 0:
                return batch
            lost = pl.Series(at < 0) & ~any_null(values)
            if self.missing == "drop":
                return batch.filter(~lost)
            return batch.reject(self._faults(batch, lost, keys, other.name))

        added = [replace(column, name=name) for name, column in taken.items()]
        used = {key.mine.source.name for key in keys}
        return Step(
            Schema([*schema, *added], schema.notes),
            apply,
            pure=True,
            needs=lambda wanted: wanted.intersection(schema.names) | used,
        )

    def _key(self, pair: str, schema: Schema, other: OtherSide) -> Comparison:
        key = f"{self.prefix}.on"
        mine, theirs = _sides(pair, other.schema)
        return Comparison.of(schema.require(mine, key), other.require(theirs, key), key)

    def _taken(self, schema: Schema, other: OtherSide, keys: list[Comparison]) -> dict[str, Column]:
        key = f"{self.prefix}.take"
        in_key = [comparison.theirs.source for comparison in keys]
        pairs = (
            [c.name for c in other.schema if c not in in_key] if self.take is None else self.take
        )
        names, taken = {folded(name) for name in schema.names}, {}
        for pair in pairs:
            name, theirs = _sides(pair, other.schema)
            column = other.require(theirs, key)
            name = column.name if name == theirs else name
            if folded(name) in names:
                raise ColumnError(
                    f"{key}: there is already a column {name}",
                    f"Give it another name: {key}=NEW={column.name}",
                )
            names.add(folded(name))
            taken[name] = column
        return taken

    def _faults(
        self, batch: Batch, lost: pl.Series, keys: list[Comparison], source: str
    ) -> dict[int, Fault]:
        names = list(dict.fromkeys(key.mine.source.name for key in keys))
        values = batch.rows[:, names]
        hint = f"To keep such rows set {self.prefix}.missing=null; to leave them out, drop."
        return {
            at: Fault(f"{key_shown(values, at)} is not in {source}", ", ".join(names), hint)
            for at in lost.arg_true()
        }


def _sides(pair: str, theirs: Schema) -> tuple[str, str]:
    """`A=B` gives both names; `A` gives it twice."""
    left, equals, right = pair.partition("=")
    return (left.strip(), right.strip()) if equals and pair not in theirs.names else (pair, pair)
