"""The `diff` step: what changed between an older source and the job's rows.

The older rows are indexed first. The new ones then stream past, so each keeps its own line, and
the old rows that none of them matched come last, as deletes.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import ClassVar

import numpy as np
import polars as pl

from donkey.core.batch import Batch
from donkey.core.errors import ColumnError, ConfigError, DataError
from donkey.core.fields import Prefix
from donkey.core.limits import Limit
from donkey.core.roles import Slurper, Step
from donkey.core.run import Run
from donkey.core.schema import Column, Schema
from donkey.garglers.comparing import Comparison, converted, differing_json
from donkey.garglers.key_index import ROWS_AT_ONCE, KeyIndex, KeyTwice, differing
from donkey.garglers.other_side import other_side, without_null_keys
from donkey.garglers.row_store import Places, Positions

CHANGE = "CHANGE"
KINDS = pl.Series(CHANGE, ["update", "insert"])
DEFAULT_MAX_DELETES = "50%"
FEW_ROWS = 100
UNMATCHED = -1


@dataclass(frozen=True, kw_only=True)
class DiffGargler:
    """Keeps the rows that changed, and adds the column CHANGE: insert, update or delete."""

    input: Slurper
    """The older rows. It takes the keys of `input.`."""
    keys: tuple[str, ...]
    """The columns that tell a row from all others."""
    max_deletes: str | None = None
    """The most deletes: `10`, or `5%` of the old rows. Default: 50%, if they are more than 100."""
    prefix: Prefix = "diff"
    run: Run = field(default_factory=Run, repr=False)

    shareable: ClassVar[bool] = False

    def __post_init__(self) -> None:
        if not self.keys:
            raise ConfigError(f"{self.prefix}.keys is empty", "Name the key's columns.")
        if getattr(self.input, "max_rows", None) is not None:
            raise ConfigError(
                f"{self.prefix}.input.max_rows: the rows beyond it would be taken for inserts",
                "To try the job on a few rows, set input.max_rows.",
            )
        self.limit()

    def limit(self) -> Limit:
        return Limit(self.max_deletes or DEFAULT_MAX_DELETES, f"{self.prefix}.max_deletes")

    def bind(self, schema: Schema) -> Step:
        if schema.find(CHANGE):
            raise ColumnError(
                f"{self.prefix}: there is already a column {CHANGE}",
                "Rename it in an earlier step.",
            )
        keys = list({schema.require(key, f"{self.prefix}.keys").name: 0 for key in self.keys})
        with other_side(self.input, self.run, f"{self.prefix}.input") as old:
            compared = {
                column.name: Comparison.of(
                    column, old.require(column.name, self.prefix), self.prefix
                )
                for column in schema
            }
            columns = {name: comparison.theirs for name, comparison in compared.items()}
            index, places = old.indexed({key: columns.pop(key) for key in keys}, columns)
        differ = Differ(self, list(compared.values()), keys, index, places)
        common = [comparison.mine.target for comparison in compared.values()]
        return Step(
            Schema([*common, Column(CHANGE)], schema.notes), differ.changed, finish=differ.deleted
        )


class Differ:
    """A diff at work."""

    def __init__(
        self,
        diff: DiffGargler,
        compared: Sequence[Comparison],
        keys: list[str],
        old: KeyIndex,
        old_places: Places,
    ) -> None:
        self._diff = diff
        self._conversions = [comparison.mine for comparison in compared]
        self._names = [comparison.mine.source.name for comparison in compared]
        self._keys = keys
        others = [c.target for c in self._conversions if c.target.name not in keys]
        self._plain = [column.name for column in others if not column.json]
        self._json = [column for column in others if column.json]
        self._old, self._old_places = old, old_places
        self._places, self._insert_places = Places(), Places()
        # For each old row, the position of the new row that has its key.
        self._matches = np.full(old_places.count, UNMATCHED, np.int32)
        self._inserts = KeyIndex(pl.Schema({key: old.rows.schema[key] for key in keys}), keys)
        diff.run.cleanup.callback(self._inserts.close)

    def changed(self, batch: Batch) -> Batch:
        batch, values = converted(batch, self._conversions)
        batch = without_null_keys(batch.with_rows(pl.DataFrame(values)), self._keys)
        at, old = self._old.find(batch.rows)
        self._match(batch, at)
        inserted = pl.Series(at < 0)
        kept = inserted | differing(batch.rows, old, self._plain)
        for column in self._json:
            kept |= differing_json(batch.rows, old, column, known=kept)
        batch, inserted = batch.filter(kept), inserted.filter(kept)
        if inserted.any():
            inserts = batch.filter(inserted)
            self._inserts.add(inserts.rows[:, self._keys])
            self._insert_places.add(inserts)
        return batch.with_rows(batch.rows.hstack([KINDS.gather(inserted.cast(pl.UInt32))]))

    def deleted(self, rejected: int) -> Iterator[Batch]:
        self._old.forget_keys()
        try:
            self._inserts.seal()
        except KeyTwice as twice:
            raise twice.error(self._insert_places) from None
        self._inserts.close()
        absent = np.flatnonzero(self._matches == UNMATCHED)
        if not self._may_delete(len(absent), rejected):
            return
        for start in range(0, len(absent), ROWS_AT_ONCE):
            some = absent[start : start + ROWS_AT_ONCE]
            rows = self._old.rows.gather(some)[:, self._names]
            yield from self._old_places.batches(
                rows.with_columns(pl.lit("delete").alias(CHANGE)), some
            )

    def _match(self, batch: Batch, at: Positions) -> None:
        """Note which old rows these new ones match, none of which may be matched twice."""
        start = self._places.count
        self._places.add(batch)
        found = np.flatnonzero(at >= 0)
        old, new = at[found], found + start
        before = self._matches[old]
        self._matches[old] = new
        rivals = np.where(before == UNMATCHED, self._matches[old], before)
        if len(twice := np.flatnonzero(rivals != new)):
            key = batch.rows[:, self._keys].slice(found[twice[0]], 1)
            raise KeyTwice(key, rivals[twice[0]], new[twice[0]]).error(self._places)

    def _may_delete(self, count: int, rejected: int) -> bool:
        diff, old = self._diff, self._old_places.count
        if count and (rejected or diff.run.cut_short):
            reason = "a row was rejected" if rejected else "not all the input was read"
            rows = "1 absent row was" if count == 1 else f"{count:,} absent rows were"
            diff.run.note(f"{rows} not deleted, since {reason}")
            return False
        limit = diff.limit()
        if (diff.max_deletes or old > FEW_ROWS) and count > limit.allowed(old):
            raise DataError(
                f"{count:,} of {old:,} rows would be deleted, more than {limit.key}={limit.text}",
                f"Is the input cut off? If they are really gone, set {limit.key}={count}",
            )
        return True
