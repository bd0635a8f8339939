"""The foreign keys of the tables that one transaction fills: their order, and putting them off."""

from __future__ import annotations

import os
import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import replace
from typing import TYPE_CHECKING

from donkey.core.schema import fold_name
from donkey.sql.connection import Connection, driver_error, module_name
from donkey.sql.dialects import Table
from donkey.sql.dialects.tables import parent_of
from donkey.sql.structure.model import ForeignKey, Index, parents_first
from donkey.sql.structure.reflection import reflect_foreign_keys

if TYPE_CHECKING:
    from donkey.sql.databases.mysql import Mysql
    from donkey.sql.databases.postgresql import Postgresql
    from donkey.sql.dialects import postgresql

TableId = tuple[str, str]

POSTGRESQL_NO_PARENT = "23503"
MYSQL_NO_PARENT = (1216, 1452)


class ForeignKeys:
    """Reads them once, and only if they are asked for."""

    def __init__(self, connection: Connection) -> None:
        self.connection, self.dialect = connection, connection.dialect
        self._keys: dict[TableId, Sequence[ForeignKey]] = {}

    def identify(self, table: Table) -> TableId:
        """The same for all spellings of a table's name."""
        schema = table.schema or self.connection.engine.dialect.default_schema_name or ""
        return fold_name(schema), self.connection.catalog.identify(table.name)

    def read_all(self, tables: Sequence[Table]) -> None:
        """Quicker than to read those of many tables one by one."""
        schemas = {table.schema for table in tables}
        found = {schema: reflect_foreign_keys(self.connection, schema) for schema in schemas}
        for table in tables:
            self.add(table, found[table.schema].get(table.name, []))

    def add(self, table: Table, keys: Sequence[ForeignKey]) -> None:
        self._keys[self.identify(table)] = keys

    def of(self, table: Table) -> Sequence[ForeignKey]:
        if self.identify(table) not in self._keys:
            found = reflect_foreign_keys(self.connection, table.schema, table.name)
            self.add(table, found.get(table.name, []))
        return self._keys[self.identify(table)]

    def parents(self, table: Table) -> list[TableId]:
        return [self.identify(parent_of(table, key)) for key in self.of(table)]

    def order(self, tables: Sequence[Table]) -> tuple[list[Table], bool]:
        """The tables with parents first, and whether a cycle keeps some from being so."""
        by_id = {self.identify(table): table for table in tables}
        parents = {identity: self.parents(table) for identity, table in by_id.items()}
        places = {identity: at for at, identity in enumerate(parents_first(parents))}
        has_cycle = any(
            places.get(p, -1) > at for child, at in places.items() for p in parents[child]
        )
        return [by_id[identity] for identity in places], has_cycle

    def is_missing_parent(self, error: BaseException) -> bool:
        """Whether one of the connection's errors is a foreign key's, and its check can wait."""
        return False

    def find_deferred(self, table: Table) -> list[ForeignKey]:
        """Those of a table's keys that the database does not check at each statement."""
        return []

    def check_deferred(self) -> bool:
        """Have the constraints that wait for the commit checked now. False if they can't be."""
        return False

    def suspend_checks(self, tables: Sequence[Table] = ()) -> AbstractContextManager[None]:
        """Inside, each table's stand-in takes rows that lack parents. The caller checks them."""
        return nullcontext()

    def create_stand_in(self, table: Table) -> Table:
        """The table itself, where its checks can be switched off."""
        return table

    def move_together(self, moves: Sequence[tuple[Table, Table, bool]]) -> None:
        """Move the rows of each stand-in into its table: by an upsert, where that is stated."""


class SqliteForeignKeys(ForeignKeys):
    _has_deferred = False

    def is_missing_parent(self, error: BaseException) -> bool:
        cause = driver_error(error)
        return isinstance(cause, sqlite3.Error) and "FOREIGN KEY" in str(cause)

    def find_deferred(self, table: Table) -> list[ForeignKey]:
        """A caller's connection may check none."""
        keys = [key for key in self.of(table) if key.parent_columns]
        if keys and self.connection.execute("pragma foreign_keys")[0][0]:
            keys = [key for key in keys if key.initially]
            self._has_deferred |= bool(keys)
        return keys

    @contextmanager
    def suspend_checks(self, tables: Sequence[Table] = ()) -> Iterator[None]:
        """While any parent is missing, each new one has SQLite search for its children."""
        execute, dialect, indexes = self.connection.execute, self.dialect, []
        for table in tables:
            for key in self.of(table):
                indexes.append(replace(table, name=f"donkey_{os.urandom(8).hex()}"))
                execute(dialect.create_index(table, Index(indexes[-1].name, key.columns)))
        ((before,),) = execute("pragma defer_foreign_keys")
        execute("pragma defer_foreign_keys = on")
        try:
            yield
        finally:
            # Switching it off would forget the parents that came for rows with deferred keys.
            execute(f"pragma defer_foreign_keys = {int(before or self._has_deferred)}")
        for index in indexes:
            execute(f"drop index {dialect.qualify(index)}")


class PostgresqlForeignKeys(ForeignKeys):
    connection: Postgresql
    dialect: postgresql.Postgresql

    def is_missing_parent(self, error: BaseException) -> bool:
        return self.connection.state_and_words(driver_error(error))[0] == POSTGRESQL_NO_PARENT

    def find_deferred(self, table: Table) -> list[ForeignKey]:
        return [key for key in self.of(table) if key.initially == "deferred"]

    def check_deferred(self) -> bool:
        with self.connection.savepoint():
            self.connection.execute("set constraints all immediate")
            if self.connection.is_nested:  # The caller's transaction keeps its own timing.
                self.connection.execute("rollback to savepoint donkey")
        return True

    def create_stand_in(self, table: Table) -> Table:
        """Only a superuser may switch foreign keys off, and only an owner may defer them."""
        copy = replace(table, name=f"donkey_stand_in_{os.urandom(8).hex()}", schema=None)
        like = f"like {self.dialect.qualify(table)} including all"
        self.connection.execute(f"create temporary table {copy.name} ({like})")
        return copy

    def move_together(self, moves: Sequence[tuple[Table, Table, bool]]) -> None:
        """Foreign keys are checked at the end of a statement, so one fills all the tables."""
        steps = (f"m{at} as ({self.dialect.move(*move)})" for at, move in enumerate(moves))
        self.connection.execute(f"with {', '.join(steps)} select")
        self.connection.execute(f"drop table {', '.join(copy.name for copy, _, _ in moves)}")


class MysqlForeignKeys(ForeignKeys):
    connection: Mysql

    def is_missing_parent(self, error: BaseException) -> bool:
        return driver_error(error).args[0] in MYSQL_NO_PARENT

    @contextmanager
    def suspend_checks(self, tables: Sequence[Table] = ()) -> Iterator[None]:
        ((before,),) = self.connection.execute("select @@foreign_key_checks")
        self.connection.set_session({"foreign_key_checks": "0"})
        yield
        self.connection.execute(f"set foreign_key_checks = {before}")


def foreign_keys_for(connection: Connection) -> ForeignKeys:
    kinds = {
        "sqlite": SqliteForeignKeys,
        "postgresql": PostgresqlForeignKeys,
        "mysql": MysqlForeignKeys,
    }
    return kinds.get(module_name(connection.address), ForeignKeys)(connection)
