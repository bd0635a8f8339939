"""Making tables and adding columns, and taking them back where a rollback does not."""

from __future__ import annotations

import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING, Any

import sqlalchemy as sa

from donkey.core.errors import ConfigError
from donkey.sql.bulk import mysql_columns
from donkey.sql.bulk.loader import Loader
from donkey.sql.catalog import UNFINISHED
from donkey.sql.connection import module_name
from donkey.sql.dialects import Table
from donkey.sql.stored import StoredColumn
from donkey.sql.structure.model import ColumnDefinition, TableStructure

if TYPE_CHECKING:
    from donkey.sql.bulk.mysql import MysqlLoader

ALTER_WAIT_SECONDS = 10
NEW_TYPES: dict[str, sa.types.TypeEngine[Any]] = {
    "integer": sa.BigInteger(),
    "double": sa.Double(),
    "boolean": sa.Boolean(),
    "date": sa.Date(),
    "time": sa.Time(),
    "datetime": sa.DateTime(),
    "timestamp": sa.DateTime(timezone=True),
    "binary": sa.LargeBinary(),
}
KEY_CHARACTERS = 255


class SchemaEditor:
    """For a database whose rollback takes such changes back."""

    copies_structure = True
    """Whether new tables can be given the keys and indexes of their sources."""
    undoes_creation = True

    def __init__(self, loader: Loader) -> None:
        self.loader, self.connection, self.dialect = loader, loader.connection, loader.dialect

    def refuse_creation(self, table: Table) -> None:
        """Fail if making a table would commit the caller's transaction."""

    def create(self, table: Table, structure: TableStructure) -> None:
        self._create(table, structure)
        self.connection.catalog.add(table)

    def _create(self, table: Table, structure: TableStructure) -> None:
        self.loader.execute_all(self.dialect.create_statements(table, structure))

    def expect_new_columns(self) -> None:
        """Before any other work: pick a level at which a column can be added after other rows."""

    def add_columns(
        self, table: Table, new: TableStructure, *, is_shared: bool
    ) -> dict[str, StoredColumn]:
        """Returns all of the table's columns. `is_shared`: the transaction must not be ended."""
        definitions = map(self.dialect.column_definition, new.columns.values())
        self.loader.execute_all(self.dialect.add(table, definition) for definition in definitions)
        self.connection.catalog.forget()
        return self.loader.read_columns(table)

    def undo(self) -> None:
        """After a rollback: remove the tables and columns that were made, where that did not."""


class MysqlSchemaEditor(SchemaEditor):
    """Here each such statement commits."""

    loader: MysqlLoader
    undoes_creation = False

    def __init__(self, loader: Loader) -> None:
        super().__init__(loader)
        self._made: list[Table] = []
        self._added: list[Table] = []
        """Each with the columns that it has gained."""

    def refuse_creation(self, table: Table) -> None:
        if self.connection.is_nested:
            raise ConfigError(
                f"there is no table {table.name}, and making it would commit your transaction",
                "Make the table first, or give Donkey the Engine in place of the connection.",
            )

    def _create(self, table: Table, structure: TableStructure) -> None:
        self.refuse_creation(table)
        self.loader.create_wide(self.dialect.create_table(table, structure))
        self._made.append(table)

    def expect_new_columns(self) -> None:
        """MySQL refuses to write to a table that has changed since the transaction's snapshot."""
        if not self.connection.address.lent:
            self.loader.execute_all(["rollback", "set transaction isolation level read committed"])

    def add_columns(
        self, table: Table, new: TableStructure, *, is_shared: bool
    ) -> dict[str, StoredColumn]:
        if self.connection.is_nested:
            raise ConfigError(
                f"adding a column to {table.name} would commit your transaction",
                "Add it first, or give Donkey the Engine in place of the connection.",
            )
        definitions = map(self.dialect.column_definition, new.columns.values())
        alter = self.dialect.add(table, f"({', '.join(definitions)})")
        if not is_shared:
            self.connection.execute(alter)
            self._added.append(table)
            return self.loader.read_columns(table)
        with self._connect_to_alter() as other:
            other.exec_driver_sql(alter, execution_options={"no_parameters": True})
            self._added.append(table)
            # Our own snapshot of the catalog is older.
            return mysql_columns.read_columns(other, table)

    def undo(self) -> None:
        """On other connections, since ours may be lost."""
        for table in self._added:
            with suppress(ConfigError, *self.connection.errors), self._connect_to_alter() as other:
                self._drop_columns(other, table)
        for table in reversed(self._made):
            with suppress(*self.connection.errors), self.connection.engine.connect() as other:
                self._drop_table(other, table)

    @contextmanager
    def _connect_to_alter(self) -> Iterator[sa.Connection]:
        """Another connection. It does not wait long, since ours may be what holds the table."""
        if self.connection.address.has_one_connection:
            raise ConfigError("adding a column now takes a second connection", "Add it first.")
        with self.connection.engine.connect() as other:
            other.detach()
            other.exec_driver_sql(f"set lock_wait_timeout = {ALTER_WAIT_SECONDS}")
            yield other

    def _drop_columns(self, other: sa.Connection, table: Table) -> None:
        name = self.dialect.qualify(table)
        run = other.execution_options(no_parameters=True).exec_driver_sql
        for column in map(self.dialect.quote, table.columns):
            # Values that someone else has put there since are theirs to keep.
            if not run(f"select 1 from {name} where {column} is not null limit 1").all():
                run(f"alter table {name} drop {column}")

    def _drop_table(self, other: sa.Connection, table: Table) -> None:
        name = self.dialect.qualify(table)
        run = other.execution_options(no_parameters=True).exec_driver_sql
        if table.name.startswith(UNFINISHED):
            other.detach()  # It must not go back to a pool with its checks off.
            run("set foreign_key_checks = 0")
            run(f"drop table {name}")
        # Rows that someone else has put there since are theirs to keep.
        elif not run(f"select 1 from {name} limit 1").all():
            run(f"drop table {name}")


class GenericSchemaEditor(SchemaEditor):
    copies_structure = undoes_creation = False

    def _create(self, table: Table, structure: TableStructure) -> None:
        if self.dialect.name != "ansi":
            super()._create(table, structure)
            return
        columns = (_new_column(c, c.name in table.keys) for c in structure.columns.values())
        made = sa.Table(table.name, sa.MetaData(), *columns, schema=table.schema)
        made.create(self.connection.sqlalchemy)

    def add_columns(
        self, table: Table, new: TableStructure, *, is_shared: bool
    ) -> dict[str, StoredColumn]:
        raise ConfigError(
            f"adding a column to {table.name} might not be undone in this database",
            f"Add {', '.join(new.columns)} yourself.",
        )


def _new_column(column: ColumnDefinition, is_key: bool) -> sa.Column[Any]:
    kind, digits = column.kind or "", map(int, re.findall(r"\d+", column.declared))
    text = sa.Unicode(KEY_CHARACTERS) if is_key else sa.UnicodeText()
    made = (
        sa.Numeric(next(digits), next(digits))
        if column.declared.startswith("decimal")
        else NEW_TYPES.get(kind, text)
    )
    return sa.Column(column.name, made, primary_key=is_key, autoincrement=False)


def schema_editor_for(loader: Loader) -> SchemaEditor:
    kinds = {"mysql": MysqlSchemaEditor, "generic": GenericSchemaEditor}
    return kinds.get(module_name(loader.connection.address), SchemaEditor)(loader)
