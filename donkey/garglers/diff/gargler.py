"""The `diff` step: what changed between an older source and the job's rows.

The older rows are indexed first. The new ones then stream past, so each keeps its own line, and
the old rows that none of them matched come last, as deletes.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from donkey.core.batch import Batch
from donkey.core.errors import ColumnError, ConfigError, DataError
from donkey.core.fields import Prefix
from donkey.core.limits import Limit
from donkey.core.report import Report
from donkey.core.roles import Gargler, Slurper, Step
from donkey.core.schema import CHANGE, Column, Schema
from donkey.core.services import Cleanup, Progress, injected
from donkey.garglers.diff.old_rows import OldRows
from donkey.garglers.diff.row_pages import RowPages
from donkey.joining.comparing import Comparison, converted
from donkey.joining.frames import Mask, columns_of
from donkey.joining.key_index import ROWS_AT_ONCE, KeyIndex, key_twice
from donkey.joining.other_side import other_side, without_null_keys
from donkey.joining.places import Places
from donkey.joining.row_store import Positions, lean
from donkey.types import Conversion

KINDS = pl.Series(CHANGE, ["update", "insert"])
DEFAULT_MAX_DELETES = "50%"
FEW_ROWS = 100
UNMATCHED = -1


@dataclass(frozen=True, kw_only=True)
class DiffGargler(Gargler):
    """Keeps the rows that changed, and adds the column CHANGE: insert, update or delete."""

    input: Slurper
    """The older rows. It takes the keys of `input.`."""
    keys: tuple[str, ...]
    """The columns that tell a row from all others."""
    max_deletes: str | None = None
    """The most deletes: `10`, or `5%` of the old rows. Default: 50%, if they are more than 100."""
    prefix: Prefix = "diff"
    cleanup: Cleanup = injected(Cleanup)
    progress: Progress = injected(Progress)
    report: Report = injected(Report)

    shareable = False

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
        key = f"{self.prefix}.keys"
        keys = list({schema.require(name, key).name: 0 for name in self.keys})
        with other_side(self.input, self.progress, f"{self.prefix}.input") as old:
            if schema.is_unknown:  # Only deletes can come, and they have the older columns.
                found = [old.require(name, key) for name in keys]
                schema = Schema(old.schema.with_columns(found))
                keys = [column.name for column in found]
            compared = {
                column.name: Comparison.of(
                    column, old.require(column.name, self.prefix), self.prefix
                )
                for column in schema
            }
            columns = {name: comparison.theirs for name, comparison in compared.items()}
            key_columns = {name: columns.pop(name) for name in keys}
            dtypes = pl.Schema({name: c.theirs.target.dtype for name, c in compared.items()})
            pages = RowPages(dtypes, keys, hold=True)
            self.cleanup.callback(pages.close)
            index = KeyIndex(keys, pages.keys_at)
            old.indexed(key_columns, columns, pages, index)
        rows = OldRows(pages, [conversion.target for conversion in columns.values()])
        self.cleanup.callback(rows.close)
        conversions = [comparison.mine for comparison in compared.values()]
        differ = Differ(self, conversions, index, rows, old.places)
        common = [conversion.target for conversion in conversions]
        return Step(
            Schema([*common, Column(CHANGE)], schema.notes),
            differ.changed,
            finish=differ.rest,
            before=Step(Schema(common, schema.notes), differ.found, pure=True),
        )


@dataclass(frozen=True, kw_only=True)
class Found(Batch):
    at: Positions
    """For each row, the position of the old one with its key, or -1."""
    differs: Mask | None
    """Unless those old rows are spread over the disk."""


class Differ:
    """A diff at work."""

    def __init__(
        self,
        diff: DiffGargler,
        conversions: Sequence[Conversion],
        index: KeyIndex,
        old: OldRows,
        old_places: Places,
    ) -> None:
        self._diff = diff
        self._conversions = conversions
        self._names = [conversion.source.name for conversion in conversions]
        self._index, self._keys = index, index.names
        self._old, self._old_places = old, old_places
        self._places = Places()
        # For each old row, the position of the new row that has its key.
        self._matches = np.full(old_places.count, UNMATCHED, np.int32)
        dtypes = {c.source.name: c.target.dtype for c in conversions}
        key_dtypes = pl.Schema({name: dtypes[name] for name in self._keys})
        self._inserts = RowPages(key_dtypes, self._keys, hold=False)
        self._insert_index = KeyIndex(self._keys, self._inserts.keys_at)
        self._inserted_at: list[Positions] = []
        diff.cleanup.callback(self._inserts.close)

    def found(self, batch: Batch) -> Found:
        batch, values = converted(batch, self._conversions)
        batch = without_null_keys(batch.with_rows(pl.DataFrame(values)), self._keys)
        at = self._index.find(batch.rows)
        differs = self._old.differs(batch.rows, at)
        return Found(batch.rows, batch.ids, batch.origin, batch.ledger, at=at, differs=differs)

    def changed(self, batch: Batch) -> Batch:
        assert isinstance(batch, Found)
        at, differs = batch.at, batch.differs
        self._match(batch, at)
        kept = np.flatnonzero(self._old.by_hash(batch.rows, at) if differs is None else differs)
        kinds = KINDS[(at[kept] < 0).astype(np.uint32)]
        batch = batch.take(pl.Series(kept))
        return batch.with_rows(batch.rows.hstack([kinds]))

    def rest(self, rejected: int) -> Iterator[Batch]:
        """The changes that only show at the end."""
        del self._index  # Its memory is wanted for what follows.
        self._old.pages.forget()
        self._inserts.seal()
        self._insert_index.seal(self._insert_place)  # It refuses a key that comes twice.
        del self._insert_index
        self._inserts.close()
        for at, values in self._old.overlooked():
            order = self._matches[at].argsort()
            rows = self._changes(values, "update").gather(pl.Series(order))
            yield from self._places.batches(rows, self._matches[at][order])
        absent = np.flatnonzero(self._matches == UNMATCHED)
        if self._may_delete(len(absent), rejected):
            for at, rows in self._old.pages.runs(absent, ROWS_AT_ONCE):
                yield from self._old_places.batches(self._changes(rows, "delete"), at)

    def _changes(self, rows: pl.DataFrame, change: str) -> pl.DataFrame:
        return columns_of(rows, self._names).with_columns(pl.lit(change).alias(CHANGE))

    def _match(self, batch: Batch, at: Positions) -> None:
        """Note which old rows these new ones match, none of which may be matched twice."""
        start = self._places.count
        self._places.add(batch)
        if len(inserted := np.flatnonzero(at < 0)):
            keys = columns_of(batch.rows, self._keys)[inserted]
            self._inserts.add(lean(keys))
            self._insert_index.add(keys)
            self._inserted_at.append((inserted + start).astype(np.int32))
        found = np.flatnonzero(at >= 0)
        old, new = at[found], found + start
        before = self._matches.take(old)
        self._matches[old] = new
        rivals = np.where(before == UNMATCHED, self._matches.take(old), before)
        if len(twice := np.flatnonzero(rivals != new)):
            key = columns_of(batch.rows, self._keys).slice(found[twice[0]], 1)
            raise key_twice(key, [rivals[twice[0]], new[twice[0]]], self._places.name)

    def _insert_place(self, insert: int) -> str:
        return self._places.name(int(np.concatenate(self._inserted_at)[insert]))

    def _may_delete(self, count: int, rejected: int) -> bool:
        diff, old = self._diff, self._old_places.count
        if count and (rejected or diff.progress.cut_short):
            reason = "a row was rejected" if rejected else "not all the input was read"
            rows = "1 absent row was" if count == 1 else f"{count:,} absent rows were"
            diff.report.note(f"{rows} not deleted, since {reason}")
            return False
        limit = diff.limit()
        if (diff.max_deletes or old > FEW_ROWS) and count > limit.allowed(old):
            raise DataError(
                f"{count:,} of {old:,} rows would be deleted, more than {limit.key}={limit.text}",
                f"Is the input cut off? If they are really gone, set {limit.key}={count}",
            )
        return True
