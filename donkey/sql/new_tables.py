"""Making the tables of a job of several, with indexes and foreign keys after the rows."""

from __future__ import annotations

import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache, partial
from typing import TYPE_CHECKING

from donkey.core.errors import CommitError, DataError, DonkeyError
from donkey.core.schema import Column
from donkey.sql.catalog import UNFINISHED
from donkey.sql.dialects import Table
from donkey.sql.dialects.tables import parent_of
from donkey.sql.orphans import SentKeys, has_orphans, orphan_error
from donkey.sql.structure.model import ColumnDefinition, ForeignKey, Structure, TableStructure
from donkey.sql.structure.reflection import reflect_structure, reflect_taken_names
from donkey.sql.structure.translation import Translator

if TYPE_CHECKING:
    from donkey.sql.transaction import Transaction

ONLY_IN_MARIADB = ("uuid", "inet4", "inet6")


@dataclass
class NewTable:
    name: str
    """The source's name for it."""
    table: Table
    structure: TableStructure
    filled: Table
    """Where the rows go: the table itself, or one that takes its name at the end."""
    later: TableStructure
    """The keys and indexes that are added after the rows."""
    unchecked: Sequence[str] = ()
    """The columns of the foreign keys that it gets after the rows."""
    sent: SentKeys | None = None


class NewTables:
    """For a database that can add anything to a table, and take all of it back."""

    def __init__(self, transaction: Transaction, sources: Structure, tables: Sequence[Table]):
        """`tables` are all that the job fills."""
        self.main = self.transaction = transaction
        """The rows of new tables go through `transaction`."""
        self.dialect, connection = transaction.loader.dialect, transaction.connection
        taken = [table.name for table in tables]
        for schema in {table.schema for table in tables}:
            taken += reflect_taken_names(connection, schema)
        self.translator = Translator(
            self.dialect, transaction.report.note, sources, taken, self.adapt
        )
        self._reflect = cache(partial(reflect_structure, connection))
        self._made: list[NewTable] = []
        self._run = f"{UNFINISHED}{os.urandom(6).hex()}"

    def adapt(self, column: ColumnDefinition) -> ColumnDefinition | None:
        return column

    def place(self, name: str, table: Table, columns: Sequence[Column]) -> None:
        """Note a table that is there already."""
        self.translator.place(
            name, table, columns, lambda: self._reflect(table.schema).get(table.name)
        )

    def create(self, name: str, table: Table, columns: Sequence[Column]) -> NewTable:
        structure = self.translator.define(name, table, columns)
        # A key that the source has kept can wait. Any other must be there to name the bad rows.
        kept = {column.name for column in columns if column.is_as_read and not table.keys}
        later = replace(
            structure,
            primary_key=structure.primary_key if kept >= set(structure.primary_key) else (),
            indexes=[i for i in structure.indexes if not i.unique or kept >= set(i.columns)],
        )
        names, source = self.translator.placed[name].names, self.translator.sources.get(name)
        keys = source.foreign_keys if source else ()
        referring = [names[old] for key in keys for old in key.columns if old in names]
        self._made.append(new := NewTable(name, table, structure, table, later, referring))
        if self.main.live:
            self._arrange(new)
            first = replace(
                new.structure,
                primary_key=() if new.later.primary_key else structure.primary_key,
                indexes=[index for index in structure.indexes if index not in new.later.indexes],
            )
            self._create(new.filled, first)
        return new

    def _arrange(self, new: NewTable) -> None:
        """Change where its rows go, and what comes after them."""

    def _create(self, table: Table, structure: TableStructure) -> None:
        inline = [index for index in structure.indexes if index.is_constraint]
        self.transaction.editor.create(table, replace(structure, indexes=inline))
        apart = [index for index in structure.indexes if not index.is_constraint]
        self.transaction.loader.execute_all(self.dialect.add_indexes(table, apart))
        self.transaction.foreign_keys.add(table, structure.foreign_keys)

    def _hide(self, table: Table) -> Table:
        return replace(table, name=f"{self._run}_{len(self._made)}")

    def index(self, new: NewTable) -> None:
        """After the table's last row."""
        execute_all, dialect = self.transaction.loader.execute_all, self.dialect
        if new.later.primary_key:
            execute_all([dialect.add(new.filled, dialect.primary_key(new.later))])
        execute_all(dialect.add_indexes(new.filled, new.later.indexes))

    def finish(self) -> None:
        """After the last row of the last table."""
        connection = self.transaction.connection
        for new in self._made:
            for key in self.translator.foreign_keys(new.name):
                if not self.main.live:
                    continue
                try:
                    with connection.translate_errors(), connection.savepoint():
                        connection.execute(self._add_key(new.table, key))
                except DataError:
                    self._name_orphan(new, key, parent_of(new.table, key), self.transaction)
                    raise

    def _add_key(self, table: Table, key: ForeignKey) -> str:
        return self.dialect.add(table, self.dialect.foreign_key(table, key))

    def _name_orphan(
        self, new: NewTable, key: ForeignKey, parent: Table, asked: Transaction
    ) -> None:
        if new.sent:
            new.sent.refuse_orphans(asked.loader, new.table.name, key, parent)

    def _refuse_orphans(self, new: NewTable, key: ForeignKey, parent: Table) -> None:
        if has_orphans(self.transaction.loader, new.filled, key, parent):
            self._name_orphan(new, key, parent, self.transaction)
            raise orphan_error(new.table.name, key)

    def _by_real_name(self) -> dict[tuple[str | None, str], Table]:
        return {(new.table.schema, new.table.name): new.filled for new in self._made}

    def publish(self) -> None:
        """After the commit."""


class SqliteNewTables(NewTables):
    """SQLite can't add a key. So a table whose parents are not all there is made twice."""

    def __init__(self, transaction: Transaction, sources: Structure, tables: Sequence[Table]):
        super().__init__(transaction, sources, tables)
        self._complete: set[str] = set()
        """The tables that have their foreign keys."""

    def place(self, name: str, table: Table, columns: Sequence[Column]) -> None:
        super().place(name, table, columns)
        self._complete.add(name)

    def _arrange(self, new: NewTable) -> None:
        apart = [index for index in new.later.indexes if not index.is_constraint]
        new.later = replace(new.later, primary_key=(), indexes=apart)
        source, to_come = self.translator.sources.get(new.name), self.main.waiting.to_come
        parents = set(source.parents if source else ()) - self._complete
        if any(parent in to_come or parent in self.translator.placed for parent in parents):
            new.filled = self._hide(new.table)
            return
        keys = self.translator.foreign_keys(new.name)
        new.structure, new.unchecked = replace(new.structure, foreign_keys=keys), ()
        self._complete.add(new.name)

    def finish(self) -> None:
        loader, filled = self.transaction.loader, self._by_real_name()
        hidden = [new for new in self._made if new.filled != new.table]
        keys = [self.translator.foreign_keys(new.name) for new in hidden]
        for new, own in zip(hidden, keys, strict=True):
            for key in own:
                parent = parent_of(new.table, key)
                self._refuse_orphans(new, key, filled.get((parent.schema, parent.name), parent))
        for new, own in zip(hidden, keys, strict=True):
            for index in new.structure.indexes:
                if not index.is_constraint:
                    name = self.dialect.qualify(replace(new.table, name=index.name or ""))
                    loader.execute_all([f"drop index {name}"])
            self._create(new.table, replace(new.structure, foreign_keys=own))
        with self.transaction.foreign_keys.suspend_checks([new.table for new in hidden]):
            for new in hidden:
                columns = [c.name for c in new.structure.columns.values() if not c.generated]
                source = self.dialect.qualify(new.filled)
                insert = self.dialect.insert_into(replace(new.table, columns=columns))
                select = f"select {self.dialect.quote_all(columns)} from {source}"
                loader.execute_all([f"{insert} {select}", f"drop table {source}"])


class MysqlNewTables(NewTables):
    """Here making a table commits. So new ones are filled on a second connection, under hidden
    names, and one statement renames them all once the rest is committed.
    """

    def __init__(self, transaction: Transaction, sources: Structure, tables: Sequence[Table]):
        second = transaction if transaction.dry_run else transaction.open_second(tables[0])
        for schema in () if transaction.dry_run else {table.schema for table in tables}:
            _drop_leftovers(second, schema)
        super().__init__(transaction, sources, tables)
        self.transaction, execute = second, second.connection.execute
        if not transaction.dry_run:
            execute(f"select get_lock('{self._run}', 0)")
            second.connection.resets.append(f"do release_lock('{self._run}')")
        self._after_commit: list[str] = []

    def adapt(self, column: ColumnDefinition) -> ColumnDefinition | None:
        is_lacking = column.declared in ONLY_IN_MARIADB and not self.main.connection.is_mariadb
        return None if is_lacking else column

    def _arrange(self, new: NewTable) -> None:
        new.filled, new.later = self._hide(new.table), replace(new.later, primary_key=())

    def finish(self) -> None:
        """Each key is checked by a query first, so that MySQL need not copy the table to add it."""
        keys = [(new, key) for new in self._made for key in self.translator.foreign_keys(new.name)]
        if not self.main.live:
            return
        filled, to_existing = self._by_real_name(), []
        for new, key in keys:
            parent = parent_of(new.table, key)
            if hidden := filled.get((parent.schema, parent.name)):
                self._refuse_orphans(new, key, hidden)
                self._execute_unchecked(
                    [self._add_key(new.filled, replace(key, parent=hidden.name))]
                )
            else:
                to_existing.append((new, key))
        self.transaction.connection.execute("commit")
        # Only the first transaction sees those parents' rows, and it locks what it reads.
        for new, key in to_existing:
            self._name_orphan(new, key, parent_of(new.table, key), self.main)
            self._after_commit.append(self._add_key(new.filled, key))

    def _execute_unchecked(self, statements: Sequence[str]) -> None:
        with self.transaction.foreign_keys.suspend_checks():
            self.transaction.loader.execute_all(statements)

    def publish(self) -> None:
        name = self.dialect.qualify
        pairs = ", ".join(f"{name(new.filled)} to {name(new.table)}" for new in self._made)
        try:
            with self.transaction.connection.translate_errors():
                self._execute_unchecked(self._after_commit)
                self.transaction.connection.execute(f"rename table {pairs}")
        except DonkeyError as error:
            hint = "No new table was made. The rows of the other tables, if any, were committed."
            raise CommitError(*error.args, hint) from error
        self.transaction.commit()


def _drop_leftovers(transaction: Transaction, schema: str | None) -> None:
    """A run holds a lock by the name of its tables, so those of a killed run can be told."""
    connection = transaction.connection
    for name in connection.catalog.table_names(schema):
        run = connection.dialect.string(name.rpartition("_")[0])
        if name.startswith(UNFINISHED) and connection.execute(f"select is_free_lock({run})")[0][0]:
            table = connection.dialect.qualify(Table(name, (), schema=schema))
            with transaction.foreign_keys.suspend_checks():
                connection.execute(f"drop table if exists {table}")


def new_tables_for(
    transaction: Transaction, sources: Structure, tables: Sequence[Table]
) -> NewTables:
    kinds = {"sqlite": SqliteNewTables, "mysql": MysqlNewTables}
    return kinds.get(transaction.loader.dialect.name, NewTables)(transaction, sources, tables)
