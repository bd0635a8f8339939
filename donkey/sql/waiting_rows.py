"""Rows that come before the rows that they refer to, as in a cycle of foreign keys.

From the first such row on, its table's rows wait on disk until all tables have come. Then they go
in together with the database's checks put off, and each is checked against its parents.
"""

from collections.abc import Iterator
from contextlib import ExitStack, closing
from dataclasses import dataclass, field, replace
from typing import Protocol

import polars as pl

from donkey.core.batch import BadRow, Batch, Fault, Ledger
from donkey.files.spooling import ObjectSpool
from donkey.sql.bulk.loader import Loader
from donkey.sql.dialects import Table
from donkey.sql.dialects.tables import parent_of
from donkey.sql.foreign_keys import ForeignKeys, TableId
from donkey.sql.orphans import find_orphans, has_orphans, orphan_error
from donkey.sql.stored import StoredTable


class TableSender(Protocol):
    stored: StoredTable
    table: Table
    is_upsert: bool
    dropped: int

    def send_to(self, table: Table, rows: pl.DataFrame) -> dict[int, Fault]:
        """Send rows to its table or to a stand-in, and return those that are refused."""

    def reject_late(self, row: BadRow) -> None:
        """Set aside a row that was counted as written, or fail."""

    def finish(self) -> None:
        """Its last row is in."""


@dataclass
class Queue:
    sender: TableSender
    batches: ObjectSpool[Batch]
    rejected: dict[int, set[int]] = field(default_factory=dict)
    """The positions of bad rows, by the number of their batch."""

    def __iter__(self) -> Iterator[tuple[int, list[int], Batch]]:
        """Each batch's number, the positions of its good rows, and those rows."""
        for number, batch in enumerate(self.batches):
            bad = self.rejected.get(number, ())
            if good := [at for at in range(len(batch)) if at not in bad]:
                yield number, good, batch.take(good) if bad else batch


class WaitingRows:
    def __init__(self, loader: Loader, keys: ForeignKeys, cleanup: ExitStack) -> None:
        self._loader, self._keys, self._cleanup = loader, keys, cleanup
        self._queues: dict[TableSender, Queue] = {}
        self.to_come: dict[str, TableId] = {}
        """The tables whose Jobs have not ended, by the names of those."""

    def may_wait(self, table: Table) -> bool:
        """Whether a parent that is missing now may yet come."""
        waiting = (self._keys.identify(sender.table) for sender in self._queues)
        unfinished = {self._keys.identify(table), *self.to_come.values(), *waiting}
        return not unfinished.isdisjoint(self._keys.parents(table))

    def holds(self, sender: TableSender) -> bool:
        return sender in self._queues

    def add(self, sender: TableSender, batch: Batch) -> None:
        if sender not in self._queues:
            spool = self._cleanup.enter_context(closing(ObjectSpool[Batch]()))
            self._queues[sender] = Queue(sender, spool)
        rows = pl.DataFrame(batch.rows.get_columns())
        self._queues[sender].batches.put(Batch(rows, batch.ids, batch.origin))

    def release(self) -> None:
        """Send all that wait, unless a table is still to come."""
        if self.to_come or not self._queues:
            return
        execute, queues = self._loader.connection.execute, list(self._queues.values())
        dropped = [queue.sender.dropped for queue in queues]
        execute("savepoint donkey_waiting")
        # Setting a row aside makes orphans of those that refer to it.
        while not self._send_all(queues):
            execute("rollback to savepoint donkey_waiting")
            for queue, count in zip(queues, dropped, strict=True):
                queue.sender.dropped = count
        execute("release savepoint donkey_waiting")
        self._queues.clear()
        for queue in queues:
            queue.sender.finish()

    def _send_all(self, queues: list[Queue]) -> bool:
        """Whether all rows went in. If not, some have been rejected."""
        keys, tables = self._keys, [queue.sender.table for queue in queues]
        with keys.suspend_checks(tables):
            stand_ins = list(map(keys.create_stand_in, tables))
            is_whole = True
            for queue, stand_in in zip(queues, stand_ins, strict=True):
                for number, good, batch in queue:
                    faults = queue.sender.send_to(stand_in, batch.rows)
                    is_whole &= self._accept(queue, number, good, batch, faults)
            for queue in queues if is_whole else ():
                for number, good, batch in queue:
                    faults = self._find_orphans(queue.sender, batch, tables, stand_ins)
                    is_whole &= self._accept(queue, number, good, batch, faults)
            if is_whole:
                upserts = (queue.sender.is_upsert for queue in queues)
                keys.move_together(list(zip(stand_ins, tables, upserts, strict=True)))
                for table in tables:
                    self._refuse_orphaned_defaults(table)
        return is_whole

    def _find_orphans(
        self, sender: TableSender, batch: Batch, tables: list[Table], stand_ins: list[Table]
    ) -> dict[int, Fault]:
        table, identify = sender.table, self._keys.identify

        def stand_ins_of(parent: Table) -> list[Table]:
            pairs = zip(tables, stand_ins, strict=True)
            return [s for t, s in pairs if s is not t and identify(t) == identify(parent)]

        keys = self._keys.of(table)
        return find_orphans(self._loader, sender.stored, table, batch.rows, keys, stand_ins_of)

    def _refuse_orphaned_defaults(self, table: Table) -> None:
        for key in self._keys.of(table):
            is_sent = set(key.columns) <= set(table.columns)
            if not is_sent and has_orphans(self._loader, table, key, parent_of(table, key)):
                raise orphan_error(table.name, key)

    def _accept(
        self, queue: Queue, number: int, good: list[int], batch: Batch, faults: dict[int, Fault]
    ) -> bool:
        batch = replace(batch, ledger=Ledger())
        batch.reject(dict(sorted(faults.items())))
        for row in batch.ledger.bad:
            queue.sender.reject_late(row)
        queue.rejected.setdefault(number, set()).update(good[at] for at in faults)
        return not faults
