"""The `lookup` step: adds columns from the row of another source that has the same key."""

from dataclasses import dataclass, replace
from typing import Literal

import polars as pl

from donkey.core.batch import Batch, Fault
from donkey.core.errors import ColumnError, ConfigError
from donkey.core.fields import Prefix
from donkey.core.roles import Gargler, Slurper, Step
from donkey.core.schema import Column, Schema, fold_name
from donkey.core.services import Progress, injected
from donkey.joining.common_types import Comparison, convert_columns
from donkey.joining.key_index import KeyIndex, rows_at
from donkey.joining.keys import any_null, compact, format_key
from donkey.joining.locations import RowLocations
from donkey.joining.other_side import OtherSide, open_other_side
from donkey.types import Conversion


@dataclass(frozen=True, kw_only=True)
class LookupGargler(Gargler):
    """Adds columns from another source, which has at most one row for each key."""

    input: Slurper
    """The source to look in. It takes the keys of `input.`."""
    on: tuple[str, ...]
    """The columns to match on: `COLUMN`, or `COLUMN=OTHER` if the other source's name differs."""
    take: tuple[str, ...] | None = None
    """The columns to add: `COLUMN`, or `NEW=OTHER` to rename one. Default: all but the key."""
    missing: Literal["reject", "null", "drop"] = "reject"
    """What to do with a row that has no match: `reject` it, add `null` columns, or `drop` it."""
    prefix: Prefix = "lookup"
    progress: Progress = injected(Progress)

    def __post_init__(self) -> None:
        if not self.on:
            raise ConfigError(f"{self.prefix}.on is empty", "Name the key's columns.")

    def bind(self, schema: Schema) -> Step:
        with open_other_side(self.input, self.progress, f"{self.prefix}.input") as other:
            keys = [self._pair_key(pair, schema, other) for pair in self.on]
            taken = self._take(schema, other, keys)
            # Numbered, since a column may be both a key and taken, and in two types.
            key_columns = {f"key {n}": key.theirs for n, key in enumerate(keys)}
            values = {str(n): Conversion(c, c) for n, c in enumerate(taken.values())}
            rows, locations = _read_rows(other, key_columns, values)
        index = KeyIndex(rows.select(list(key_columns)), locations.describe)
        rows = rows.select(list(values))

        def apply(batch: Batch) -> Batch:
            batch, asked = convert_columns(batch, [key.mine for key in keys])
            at = index.find(pl.DataFrame(dict(zip(key_columns, asked, strict=True))))
            found = zip(rows_at(rows, at) if taken else (), taken, strict=True)
            batch = batch.with_rows(batch.rows.hstack([c.alias(name) for c, name in found]))
            if self.missing == "null" or at.min(initial=0) >= 0:
                return batch
            missing = pl.Series(at < 0) & ~any_null(asked)
            if self.missing == "drop":
                return batch.filter(~missing)
            return batch.reject(self._describe_missing(batch, missing, keys, other.name))

        added = [replace(column, name=name) for name, column in taken.items()]
        used = {key.mine.source.name for key in keys}
        return Step(
            Schema([*schema, *added], schema.notes),
            apply,
            pure=True,
            needs=lambda wanted: wanted.intersection(schema.names) | used,
        )

    def _pair_key(self, pair: str, schema: Schema, other: OtherSide) -> Comparison:
        key = f"{self.prefix}.on"
        mine, theirs = _split_names(pair, other.schema)
        return Comparison.of(schema.require(mine, key), other.require(theirs, key), key)

    def _take(self, schema: Schema, other: OtherSide, keys: list[Comparison]) -> dict[str, Column]:
        key = f"{self.prefix}.take"
        in_key = [comparison.theirs.source for comparison in keys]
        pairs = (
            [c.name for c in other.schema if c not in in_key] if self.take is None else self.take
        )
        names, taken = {fold_name(name) for name in schema.names}, {}
        for pair in pairs:
            name, theirs = _split_names(pair, other.schema)
            column = other.require(theirs, key)
            name = column.name if name == theirs else name
            if fold_name(name) in names:
                raise ColumnError(
                    f"{key}: there is already a column {name}",
                    f"Give it another name: {key}=NEW={column.name}",
                )
            names.add(fold_name(name))
            taken[name] = column
        return taken

    def _describe_missing(
        self, batch: Batch, missing: pl.Series, keys: list[Comparison], source: str
    ) -> dict[int, Fault]:
        names = list(dict.fromkeys(key.mine.source.name for key in keys))
        values = batch.rows[:, names]
        hint = f"To keep such rows set {self.prefix}.missing=null; to leave them out, drop."
        return {
            at: Fault(f"{format_key(values, at)} is not in {source}", ", ".join(names), hint)
            for at in missing.arg_true()
        }


def _read_rows(
    other: OtherSide, keys: dict[str, Conversion], values: dict[str, Conversion]
) -> tuple[pl.DataFrame, RowLocations]:
    columns, locations = keys | values, RowLocations()
    frames = [pl.DataFrame(schema={name: c.target.dtype for name, c in columns.items()})]
    for batch in other.read_batches(columns, list(keys), skip_null_keys=True):
        frames.append(compact(batch.rows))
        locations.add(batch)
    return pl.concat(frames, rechunk=True), locations


def _split_names(pair: str, theirs: Schema) -> tuple[str, str]:
    """`A=B` gives both names; `A` gives it twice."""
    left, equals, right = pair.partition("=")
    return (left.strip(), right.strip()) if equals and pair not in theirs.names else (pair, pair)
