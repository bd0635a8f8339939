"""Sending one Job's rows to a database's table."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

import polars as pl

from donkey.core.batch import BadRow, Batch, Fault
from donkey.core.errors import quote_value
from donkey.core.report import format_count
from donkey.core.schema import cell
from donkey.spitters.database_writer import PARENT_MAY_COME, DatabaseWriter
from donkey.spitters.inserted_keys import InsertedKeys
from donkey.spitters.table_keys import Load
from donkey.sql.column_limits import ColumnConversion
from donkey.sql.dialects import Table
from donkey.sql.new_tables import NewTable
from donkey.sql.orphans import SentKeys, find_orphans
from donkey.sql.round_trip import is_same_number
from donkey.sql.stored import StoredTable
from donkey.sql.transaction import Transaction

if TYPE_CHECKING:
    from donkey.spitters.table import TableSpitter


class TableWriter(DatabaseWriter):
    def __init__(
        self,
        spitter: TableSpitter,
        transaction: Transaction,
        load: Load,
        stored: StoredTable,
        table: Table,
        after: Callable[[], None],
        new: NewTable | None,
    ) -> None:
        self._main, self._new = transaction, new
        if new and transaction.new_tables:
            transaction = transaction.new_tables.transaction
        super().__init__(transaction, spitter.rejects, spitter.target)
        self._spitter, self.load, self.stored, self.table = spitter, load, stored, table
        self._conversions = [
            ColumnConversion(column, stored.columns[name], transaction.loader.encode)
            for column, name in zip(load.columns, table.columns, strict=True)
        ]
        self.count, self._after = 0, after
        self._names = dict(zip(table.columns, load.table.columns, strict=True))
        """The rows' name for each of the table's columns."""
        updated = table.updated if spitter.mode in ("upsert", "changes") else ()
        self._identities = [name for name in updated if stored.columns[name].is_identity]
        self.table = replace(table, updated=[c for c in table.updated if c not in self._identities])
        self._count_overwritten = self.loader.watch_overwrites(table)
        self.is_upsert = spitter.mode == "upsert"
        self._destination, self._may_wait, self._is_prepared = self.table, not load.change, False
        self.rejected_late: list[BadRow] = []
        found = not load.is_unknown or self.connection.catalog.find(table.schema, table.name)
        self.has_table = bool(found)
        self.is_new = new is not None
        is_cleared = (
            new or table.slice or transaction.foreign_keys.identify(table) in transaction.cleared
        )
        if spitter.mode == "replace" and self.has_table and not is_cleared:
            transaction.clearings.append(partial(transaction.clear, [table], spitter.prefix))
        self._sent = self._watch_late_keys() if transaction.live and not load.is_unknown else None
        self._inserted = InsertedKeys(transaction, stored, table) if load.keeps_inserts else None

    def _watch_late_keys(self) -> SentKeys | None:
        """To name the line of a row that a foreign key refuses only after the last one."""
        transaction, table, new = self.transaction, self.table, self._new
        late = transaction.foreign_keys.find_deferred(table)
        columns = [*(name for key in late for name in key.columns), *(new.unchecked if new else ())]
        if not columns:
            return None
        sent = SentKeys(self.stored, table, columns, transaction.cleanup)
        if new:
            new.sent = sent
        for key in late:
            transaction.late_checks.append(partial(sent.refuse_stored_orphans, self.loader, key))
        return sent

    def encode(self, batch: Batch) -> Batch:
        batch = self.convert(batch)
        if not batch or self.load.change:
            return batch
        return batch.with_rows(self.loader.format_ahead(batch.rows))

    def convert(self, batch: Batch, kept_columns: Sequence[str] = ()) -> Batch:
        """The columns that are written, in the form in which they are sent; then the others."""
        load = self.load
        batch = load.with_whole_keys(load.with_known_changes(batch))
        rows = batch.rows
        if load.change:
            # Only the keys of a row that is deleted need to fit.
            others = [name for name in load.table.columns if name not in load.table.keys]
            kept = pl.when(cell(load.change) != "delete")
            rows = rows.with_columns(kept.then(cell(name)).alias(name) for name in others)
        columns = []
        faults: dict[int, Fault] = {}
        for convert in self._conversions:
            values, found = convert(rows.get_column(convert.source.name))
            columns.append(values)
            faults = found | faults
        columns += [rows[name] for name in (load.change, *kept_columns) if name]
        return batch.with_rows(pl.DataFrame(columns)).reject(faults)

    def put(self, encoded: Batch) -> None:
        bad = len(encoded.ledger.bad)
        self.transaction.start()
        if self.transaction.live:
            with self.connection.translate_errors():
                self._put(encoded)
        self.count += len(encoded) - (len(encoded.ledger.bad) - bad)

    def _put(self, batch: Batch) -> None:
        waiting = self.transaction.waiting
        faults = {0: PARENT_MAY_COME} if waiting.holds(self) else self.find_refused_rows(batch.rows)
        if faults and faults[first := max(faults)] is PARENT_MAY_COME:
            waiting.add(self, batch.slice(first))
            batch = batch.slice(0, first)
            del faults[first]
        batch = batch.reject(faults)
        if self._sent:
            self._sent.add(batch)

    def explain(self, rows: pl.DataFrame, error: Exception) -> Fault | None:
        if not self.transaction.foreign_keys.is_missing_parent(error):
            return None
        if self._may_wait and self.transaction.waiting.may_wait(self.table):
            return PARENT_MAY_COME
        # The servers name the key, and SQLite does not.
        if rows.height > 1 or self.connection.dialect.name != "sqlite":
            return None
        row = rows.select(map(cell, self.load.table.columns))
        found = find_orphans(
            self.loader, self.stored, self.table, row, self.transaction.foreign_keys.of(self.table)
        )
        return found.get(0)

    def send_to(self, table: Table, rows: pl.DataFrame) -> dict[int, Fault]:
        self._destination, self._may_wait = table, False
        return self.find_refused_rows(rows)

    def reject_late(self, row: BadRow) -> None:
        if self._is_prepared or len(self.rejected_late) >= self._spitter.rejects.tolerated:
            raise row.error()
        self.rejected_late.append(row)

    def check(self, rows: pl.DataFrame) -> Fault | None:
        for name, ours in self._names.items():
            if ours in self.load.sometimes_absent and self._would_erase(rows, name):
                raise self._spitter.erasure_error(ours)
            if reason := self._find_change(rows[ours], name):
                return Fault(reason, ours)
            if name in self._identities and self._has_match(rows, name, "s.{0} <> t.{0}"):
                return Fault("differs from the stored identity, which can't be updated", ours)
        return None

    def _find_change(self, values: pl.Series, name: str) -> str | None:
        """How the database would change one of a column's values, if it would."""
        stored = self.stored.columns[name]
        if not stored.round_trip or values.dtype not in (pl.String, pl.Decimal):
            return None
        source = self.load.columns[self.table.columns.index(name)]
        if source.verbatim:
            return None
        texts = values.cast(pl.String).alias("v")
        for sent, changed in stored.round_trip.find_changes(self.connection, texts):
            if not (source.dtype.is_numeric() and is_same_number(sent, changed)):
                return (
                    f"{quote_value(sent)} would become {quote_value(changed)}"
                    f" in the table's {stored.declared}"
                )
        return None

    def _would_erase(self, rows: pl.DataFrame, name: str) -> bool:
        """Whether a null would replace a value: of the table, or of an earlier one of the rows."""
        values, keys = cell(self._names[name]), map(cell, self.load.table.keys)
        erases = values.is_null() & values.shift().over(list(keys)).is_not_null()
        nulls = rows.filter(values.is_null())
        return rows.select(erases.any()).item() or self._has_match(nulls, name, "t.{0} is not null")

    def _has_match(self, rows: pl.DataFrame, name: str, condition: str) -> bool:
        table = replace(self.table, columns=list(dict.fromkeys([*self.table.keys, name])))
        rows = rows.select(cell(self._names[column]) for column in table.columns)
        condition = condition.format(self.connection.dialect.quote(name))
        return bool(rows.height) and self.loader.has_match(self.stored, table, rows, condition)

    def send(self, rows: pl.DataFrame) -> None:
        stored, table, change = self.stored, self._destination, self.load.change
        if self._spitter.mode in ("append", "replace"):
            taken = self.loader.insert(stored, table, rows)
        elif change:
            taken = self._apply_changes(rows, rows[change])
        else:
            taken = self.loader.apply(stored, table, rows, pl.repeat(False, len(rows), eager=True))
        self.dropped += max(rows.height - taken, 0)

    def _apply_changes(self, rows: pl.DataFrame, changes: pl.Series) -> int:
        ours, deletes = self.load.table, changes == "delete"
        if self._inserted and deletes.any():
            self._inserted.expect_deletes()
        written = rows.select(map(cell, ours.columns))
        taken = self.loader.apply(self.stored, self._destination, written, deletes)
        if self._inserted:
            self._inserted.add(rows.filter(changes == "insert").select(map(cell, ours.keys)))
        return taken

    def prepare(self) -> None:
        self._spitter.check_not_emptied(self.count)
        super().prepare()
        waiting = self._main.waiting
        waiting.to_come.pop(self._spitter.table_set.current or "", None)
        is_waiting = waiting.holds(self)
        with self.connection.translate_errors():
            if self._new and self._main.new_tables and self.transaction.live:
                self._main.new_tables.index(self._new)
            waiting.release()
        if not is_waiting:
            self.finish()
        self._is_prepared = True

    def finish(self) -> None:
        with self.connection.translate_errors():
            if self._inserted:
                self._inserted.refuse_lost_rows()
            self._note_dropped_rows()
            if not (self.load.is_unknown or self.transaction.dry_run):
                for column in self.loader.advance_sequences(self.table):
                    self._spitter.report.note(
                        f"this user may not advance the sequence of {self._spitter.table}.{column},"
                        " so a later insert may get an id that is taken"
                    )
        self._after()

    def _note_dropped_rows(self) -> None:
        note, table = self._spitter.report.note, self._spitter.table
        if self.dropped:
            rows = format_count(self.dropped, "row")
            note(f"a trigger or a conflict rule of {table} skipped {rows}")
        if self._count_overwritten and (overwritten := self._count_overwritten()):
            rows = format_count(overwritten, "row")
            note(f"the rule `on conflict replace` of {table} overwrote {rows}")
            self.dropped += overwritten
