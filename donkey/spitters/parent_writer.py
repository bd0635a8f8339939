"""Sending rows to a table together with their children, so that both are stored or neither."""

from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import replace

import polars as pl

from donkey.core.batch import Batch, Fault
from donkey.core.schema import cell, drop_name
from donkey.spitters.children import Child, nest_rows, unnest_rows
from donkey.spitters.database_writer import DatabaseWriter
from donkey.spitters.table_keys import TableKeys
from donkey.spitters.table_writer import TableWriter
from donkey.sql.dialects import Table


class ParentWriter(DatabaseWriter):
    """An encoded row has the parent's columns, and then a list of encoded rows for each child."""

    def __init__(
        self,
        spitter: TableKeys,
        parent: TableWriter,
        children: Sequence[tuple[Child, TableWriter]],
    ) -> None:
        super().__init__(parent.transaction, parent.rejects, None)
        self._spitter, self._parent, self._children = spitter, parent, children
        self._labels = [f"\0{child.lists.name}" for child, _ in children]
        self._is_by_key = spitter.mode in ("upsert", "changes")

    @property
    def child_tables(self) -> list[Table]:
        """Those that may have rows from before."""
        return [own.table for _, own in self._children if own.has_table and not own.is_new]

    def encode(self, batch: Batch) -> Batch:
        load = self._parent.load
        batch = load.with_whole_keys(load.with_known_changes(batch))
        nested, faults = [], dict[int, Fault]()
        for (child, writer), label in zip(self._children, self._labels, strict=True):
            rows, parents, found = child.encode(batch, load, writer.convert)
            lists = nest_rows(rows, parents, len(batch))
            if child.may_be_absent:
                is_given = drop_name(batch.rows[child.lists.name]).is_not_null()
                lists = pl.select(pl.when(is_given).then(lists)).to_series()
            nested.append(lists.alias(label))
            faults = found | faults
        batch = batch.with_rows(batch.rows.hstack(nested)).reject(faults)
        return self._parent.convert(batch, self._labels)

    def put(self, encoded: Batch) -> None:
        bad = len(encoded.ledger.bad)
        super().put(encoded)
        self._parent.count += len(encoded) - (len(encoded.ledger.bad) - bad)

    def check(self, rows: pl.DataFrame) -> Fault | None:
        for (child, writer), label in zip(self._children, self._labels, strict=True):
            if fault := writer.check(unnest_rows(rows[label], child.schema.names)):
                return replace(fault, column=f"{child.lists.name}.{fault.column}")
            absent = self._keys_of(rows.filter(rows[label].is_null()))
            if absent.height and writer.has_table and self._has_children(child, writer, absent):
                raise self._spitter.erasure_error(child.lists.name)
        return self._parent.check(rows)

    def send(self, rows: pl.DataFrame) -> None:
        parent, dropped = self._parent, self._parent.dropped
        with ExitStack() as savepoints:
            # MySQL fills the new tables of a job of several on a second connection.
            for other in {w.connection for _, w in self._children} - {self.connection}:
                savepoints.enter_context(other.savepoint())
            try:
                self._send_family(rows)
            except BaseException:
                parent.dropped = dropped
                raise

    def prepare(self) -> None:
        for _, writer in self._children:
            writer.prepare()
        self._parent.prepare()
        self.dropped = self._parent.dropped

    def abort(self) -> None:
        for writer in (*(writer for _, writer in self._children), self._parent):
            writer.abort()

    def _send_family(self, rows: pl.DataFrame) -> None:
        parent, keys = self._parent, self._keys_of(rows)
        if parent.load.change:
            self._delete_children(keys)
        parent.send(pl.DataFrame(rows.get_columns()[: -len(self._labels)]))
        if self._is_by_key:
            if not parent.load.change:
                self._delete_children(keys)  # Only now is the parent's row locked.
            groups = self.loader.group_equal_keys(parent.stored, parent.table, keys, True)
            rows = rows if groups is None else rows.filter(groups.is_last_distinct())
        for (child, writer), label in zip(self._children, self._labels, strict=True):
            if (own := unnest_rows(rows[label], child.schema.names)).height:
                writer.send(own)

    def _keys_of(self, rows: pl.DataFrame) -> pl.DataFrame:
        return rows.select(map(cell, self._parent.load.table.keys))

    def _delete_children(self, keys: pl.DataFrame) -> None:
        for child, writer in self._children:
            if writer.has_table:
                table = replace(writer.table, keys=writer.table.keys[: len(child.key.columns)])
                writer.loader.delete(writer.stored, table, keys)

    def _has_children(self, child: Child, writer: TableWriter, keys: pl.DataFrame) -> bool:
        names = writer.table.keys[: len(child.key.columns)]
        table = replace(writer.table, columns=names, keys=names)
        return writer.loader.has_match(writer.stored, table, keys, "1 = 1")
