"""The `diff` step: what changed between an older source and the job's rows.

Both sides are read whole and compared. The changed rows then go back into the batches that they
came in, so that each keeps its line and its text.
"""

from collections.abc import Generator, Iterator
from contextlib import closing
from dataclasses import dataclass, replace

import polars as pl

from donkey.config.values import Limit
from donkey.core.batch import Batch
from donkey.core.errors import ColumnError, ConfigError, DataError
from donkey.core.fields import Prefix
from donkey.core.origin import excerpt_origin
from donkey.core.pool import map_in_order
from donkey.core.report import Report
from donkey.core.roles import Gargler, Slurper, Step
from donkey.core.schema import CHANGE, KEYS_AS_TEXT, RESPELT_KEYS, Column, Schema
from donkey.core.services import Cleanup, Progress, injected
from donkey.files.spooling import BatchSpool
from donkey.joining.common_types import Comparison, convert_columns
from donkey.joining.differences import Comparer, Match
from donkey.joining.equal_keys import match_as_stored
from donkey.joining.locations import POSITION
from donkey.joining.other_side import OtherSide, open_other_side, reject_null_keys
from donkey.joining.partitions import SortedRows
from donkey.joining.similar_keys import hash_loosely

DEFAULT_MAX_DELETES = "50%"
FEW_ROWS = 100
SPARSE = 0.1
"""Up to this share of a batch, it is quicker to spill the rows' texts than their whole origin."""
ROWS_AT_ONCE = 1 << 16


@dataclass(frozen=True, kw_only=True)
class DiffGargler(Gargler):
    """Keeps the rows that changed, and adds the column CHANGE: insert, update or delete."""

    input: Slurper
    """The older rows. It takes the keys of `input.`."""
    keys: tuple[str, ...]
    """The columns that identify a row."""
    max_deletes: str | None = None
    """The most rows to delete, as `10` or `5%`. Default: 50% if there are over 100 older rows."""
    prefix: Prefix = "diff"
    cleanup: Cleanup = injected(Cleanup)
    progress: Progress = injected(Progress)
    report: Report = injected(Report)

    shareable = False

    def __post_init__(self) -> None:
        if not self.keys:
            raise ConfigError(f"{self.prefix}.keys is empty", "Name the key's columns.")
        self.parse_limit()

    def parse_limit(self) -> Limit:
        return Limit(self.max_deletes or DEFAULT_MAX_DELETES, f"{self.prefix}.max_deletes")

    def bind(self, schema: Schema) -> Step:
        if schema.find(CHANGE):
            raise ColumnError(
                f"{self.prefix}: there is already a column {CHANGE}",
                "Rename it in an earlier step.",
            )
        key = f"{self.prefix}.keys"
        keys = list({schema.require(name, key).name: 0 for name in self.keys})
        with open_other_side(self.input, self.progress, f"{self.prefix}.input") as old:
            if old.is_limited:
                raise ConfigError(
                    f"{self.prefix}.input.max_rows: the rows beyond it would be taken for inserts",
                    "To try the job on a few rows, set input.max_rows.",
                )
            if schema.is_unknown:  # Only deletes can come, and they have the older columns.
                found = [old.require(name, key) for name in keys]
                schema = Schema(old.schema.with_columns(found))
                keys = [column.name for column in found]
            compared = [self._pair_column(column, old, keys) for column in schema]
            common = [comparison.mine.target for comparison in compared]
            comparer = Comparer(common, keys, self.cleanup, copy_keys=bool(old.equalities))
            columns = {c.theirs.target.name: c.theirs for c in compared}
            for batch in map_in_order(comparer.prepare, old.read_batches(columns, keys)):
                comparer.add_old(batch)

        def convert(batch: Batch) -> Batch:
            batch, values = convert_columns(batch, [comparison.mine for comparison in compared])
            return comparer.prepare(reject_null_keys(batch.with_rows(pl.DataFrame(values)), keys))

        def finish(rejected: int) -> Iterator[Batch]:
            if not old.equalities:
                return differ.release(comparer.matches(), rejected)
            theirs = {name: conversion.source.name for name, conversion in columns.items()}
            return differ.release(match_as_stored(comparer, old.equalities, theirs), rejected)

        def changes() -> Schema:
            respelt = [key for key in keys if key in differ.updated_columns]
            has_text = any(column.dtype == pl.String for column in common if column.name in keys)
            notes = {**schema.notes, RESPELT_KEYS: respelt, KEYS_AS_TEXT: has_text}
            return Schema([*common, Column(CHANGE)], notes)

        differ = Differ(self, comparer)
        return Step(
            # Being late also keeps the outputs shut, whose locks could block the database.
            changes if old.equalities else changes(),
            differ.hold,
            finish=finish,
            before=Step(Schema(common, schema.notes), convert, pure=True),
        )

    def _pair_column(self, mine: Column, old: OtherSide, keys: list[str]) -> Comparison:
        theirs = old.require(mine.name, self.prefix)
        # A table's text keys stay text: it would not find its `007` by 7.
        as_text = bool(old.equalities) and theirs.is_declared_text and mine.name in keys
        return Comparison.of(mine, theirs, self.prefix, as_text=as_text)


class Differ:
    """A diff at work."""

    def __init__(self, diff: DiffGargler, comparer: Comparer) -> None:
        self._diff, self._comparer = diff, comparer
        self._batches = diff.cleanup.enter_context(closing(BatchSpool[pl.Series]()))
        """The rows that may have changed, without their columns, and their positions."""
        self.updated_columns: set[str] = set()

    def hold(self, batch: Batch) -> Batch:
        start = self._comparer.new.locations.count
        positions = self._comparer.add_new(batch)
        kept = replace(batch, rows=pl.DataFrame(), ids=batch.ids.gather(positions - start))
        if len(kept) <= len(batch) * SPARSE:
            kept = replace(kept, origin=excerpt_origin(kept.origin, kept.ids))
        return self._batches.hold(kept, positions)

    def release(self, matches: Generator[Match], rejected: int) -> Iterator[Batch]:
        written, absent = self._sort_changes(matches)
        if not (absent.height and self._may_delete(absent.height, rejected)):
            yield from self._restore_batches(written)
            return
        early = self._find_similar_deletes(written, absent)
        is_early = pl.col(POSITION).is_in(early.implode())
        for rows in absent if len(early) else ():
            yield from self._batch_deletes(rows.filter(is_early))
        yield from self._restore_batches(written)
        for rows in absent:
            yield from self._batch_deletes(rows.filter(~is_early))

    def _sort_changes(self, matches: Generator[Match]) -> tuple[SortedRows, SortedRows]:
        """The inserts and updates, and the deletes."""
        comparer = self._comparer
        schema = pl.Schema(comparer.schema | {CHANGE: pl.String()})
        written = comparer.new_sorter(comparer.new, schema)
        absent = comparer.new_sorter(comparer.old, schema)
        with closing(matches):
            for match in matches:
                update = pl.when(match.updated).then(pl.lit("update"))
                change = pl.when(match.inserted).then(pl.lit("insert")).otherwise(update)
                written.add(match.new.with_columns(change.alias(CHANGE)).drop_nulls(CHANGE))
                deleted = match.old.filter(match.deleted)
                absent.add(deleted.with_columns(pl.lit("delete").alias(CHANGE)))
                self.updated_columns.update(comparer.list_updated_columns(match))
        comparer.close()
        return written, absent

    def _find_similar_deletes(self, written: SortedRows, absent: SortedRows) -> pl.Series:
        """The positions of the absent rows whose keys a target may take for inserted ones.

        Their deletes must come first, or they would undo the inserts.
        """
        keys = self._comparer.keys
        inserts = (rows.filter(pl.col(CHANGE) == "insert")[keys] for rows in written)
        inserted = pl.concat([pl.Series(dtype=pl.UInt64), *map(hash_loosely, inserts)])
        gone = pl.concat(rows.select(POSITION, hash=hash_loosely(rows[keys])) for rows in absent)
        return gone.filter(pl.col("hash").is_in(inserted.implode()))[POSITION]

    def _restore_batches(self, written: SortedRows) -> Iterator[Batch]:
        for batch, positions in self._batches.release():
            rows = written.take_below(positions[-1] + 1)
            unchanged = len(batch) - rows.height
            batch.ledger.filtered += unchanged
            batch.ledger.added += unchanged  # The spool expects all its rows to come out.
            ids = batch.ids.gather(positions.search_sorted(rows[POSITION]))
            yield replace(batch, rows=self._restore_names(rows), ids=ids)

    def _batch_deletes(self, absent: pl.DataFrame) -> Iterator[Batch]:
        locations = self._comparer.old.locations
        for rows in absent.iter_slices(ROWS_AT_ONCE):
            yield from locations.make_batches(self._restore_names(rows), rows[POSITION].to_numpy())

    def _restore_names(self, rows: pl.DataFrame) -> pl.DataFrame:
        return self._comparer.restore_names(rows).hstack([rows[CHANGE]])

    def _may_delete(self, count: int, rejected: int) -> bool:
        diff, old = self._diff, self._comparer.old.locations.count
        if rejected or diff.progress.cut_short:
            reason = "a row was rejected" if rejected else "not all the input was read"
            rows = "1 absent row was" if count == 1 else f"{count:,} absent rows were"
            diff.report.note(f"{rows} not deleted, since {reason}")
            return False
        limit = diff.parse_limit()
        if (diff.max_deletes or old > FEW_ROWS) and count > limit.allowed(old):
            raise DataError(
                f"{count:,} of {old:,} rows would be deleted, more than {limit.key}={limit.text}",
                f"Is the input cut off? If they are really gone, set {limit.key}={count}",
            )
        return True
