"""Writing to any database. Each module beside this one says where its own differs."""

import os
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from importlib import import_module
from typing import Any

import polars as pl

from donkey.core.schema import Column
from donkey.sql.connection import Connection, module_name
from donkey.sql.dialects import Table
from donkey.sql.stored import StoredColumn, StoredTable
from donkey.types.text import as_text

Call = tuple[str, Sequence[object]]
"""A statement with marks, and the values for them."""


class Loader(ABC):
    """Methods raise the database's errors: call them in the connection's `translate_errors`."""

    clear_stage = "delete from"
    drop_stage = "drop table if exists"
    undoes_creation = False
    """Whether a rollback is known to remove a table that was made."""
    undoes_everything = False
    """Whether a rollback leaves no trace of any statement. On a server, counters stay moved."""

    def __init__(self, connection: Connection) -> None:
        self.connection, self.dialect = connection, connection.dialect
        self._stages: dict[str, str] = {}

    def check_deferred(self) -> None:  # noqa: B027
        """Have the constraints that wait for the commit checked now, where that can be done."""

    def drop_new_tables(self) -> None:  # noqa: B027
        """After a rollback: remove the tables that `create` made, where that did not."""

    # Tables.

    def reflect(self, table: Table) -> StoredTable:
        catalog, limits = self.connection.catalog, self.column_limits(table)
        columns, computed = {}, []
        for column in catalog.columns(table):
            name = column["name"]
            is_filled = column["default"] is not None or {"identity", "computed"} & column.keys()
            columns[name] = replace(limits[name], required=not (column["nullable"] or is_filled))
            computed += [name] if "computed" in column else []
        return StoredTable(table, columns, catalog.unique_keys(table), computed=computed)

    @abstractmethod
    def column_limits(self, table: Table) -> dict[str, StoredColumn]:
        """What each column can hold. Reflection takes several declared types for one."""

    @abstractmethod
    def cascades(self, table: Table) -> list[Table]:
        """The other tables that deleting a row would change, each with its referring columns."""

    def create(self, table: Table, columns: Sequence[Column]) -> None:
        self.connection.execute(self.dialect.create_table(table, columns))
        self.connection.catalog.add(table)

    def check_writable(self, stored: StoredTable) -> None:  # noqa: B027
        """Refuse a table whose changes could not be undone."""

    def undoes_a_load(self, table: Table) -> bool:
        """Whether rolling back a load of these columns leaves no trace, such as a moved counter."""
        return self.undoes_everything

    # Writing.

    def sendable(self, values: pl.Series) -> pl.Series:
        """Values in the form that `insert` takes."""
        dtype = values.dtype
        if isinstance(dtype, pl.Datetime):
            clock = values.dt.convert_time_zone("UTC") if dtype.time_zone else values
            zone = self.dialect.zone if dtype.time_zone else ""
            return clock.dt.replace_time_zone(None).dt.to_string(f"%Y-%m-%d %H:%M:%S%.f{zone}")
        if dtype == pl.Boolean:
            return values.cast(pl.Int8)
        plain = dtype.is_integer() or dtype in (pl.Decimal, pl.Date)
        return values if plain else as_text(values)

    def pack(self, rows: pl.DataFrame) -> Any:
        """What `insert` makes of sendable rows before it sends them. Any thread may ask."""
        return None

    @abstractmethod
    def insert(self, stored: StoredTable, table: Table, rows: pl.DataFrame) -> None:
        """Add the rows by the quickest way. They have the columns of `table`, in its order."""

    def upsert(self, stored: StoredTable, table: Table, rows: pl.DataFrame) -> None:
        """No key comes twice among the rows."""
        dialect = self.dialect
        if rows.height > 1 and self._are_all_new(stored, table, rows):
            self.insert(stored, table, rows)
            return
        with self.staged(stored, table, rows) as stage:
            insert = (
                f"{dialect.insert_into(table)} select {dialect.listed(table.columns, 's.')}"
                f" from {stage} as s"
            )
            if self.upserts_at_once(stored, table):
                self.connection.execute(f"{insert} {self.on_conflict(table)}")
                return
            if table.updated:
                self.connection.execute(self.update_from(table, stage))
            same = f"select 1 from {dialect.qualified(table)} as t where {self.same_keys(table)}"
            # MySQL refuses an insert that lacks a required column even if it has no rows.
            if self.connection.execute(
                f"select 1 from {stage} as s where not exists ({same}) limit 1"
            ):
                self.connection.execute(f"{insert} where not exists ({same})")

    def _are_all_new(self, stored: StoredTable, table: Table, rows: pl.DataFrame) -> bool:
        """A quick proof, for rising ids. If a key arrives meanwhile, the halves are tried anew."""
        key, *others = table.keys
        ids, held = rows.to_series(table.columns.index(key)), stored.columns[key].column
        if others or not (held and held.dtype.is_integer() and ids.dtype.is_integer()):
            return False
        name, key = self.dialect.qualified(table), self.dialect.quoted(key)
        among = f"{key} between {ids.min()!r} and {ids.max()!r}"
        # Without the order, a planner may hope to meet such a row early in the table.
        return not self.connection.execute(
            f"select {key} from {name} where {among} order by 1 limit 1"
        )

    def upserts_at_once(self, stored: StoredTable, table: Table) -> bool:
        """An insert is checked before its conflict, and fails without a required column."""
        return not stored.requires_more_than(table.columns)

    def on_conflict(self, table: Table) -> str:
        return self.dialect.on_conflict(table)

    def update_from(self, table: Table, stage: str) -> str:
        changes = ", ".join(f"{c} = s.{c}" for c in map(self.dialect.quoted, table.updated))
        return (
            f"update {self.dialect.qualified(table)} as t set {changes}"
            f" from {stage} as s where {self.same_keys(table)}"
        )

    def clear(self, table: Table) -> None:
        self.connection.execute(self.dialect.delete(table))

    def is_referring(self, child: Table) -> bool:
        """Whether one of the `cascades` has a row that refers to another."""
        where = f"{self.dialect.listed(child.columns)} is not null"
        count = f"select count(*) from {self.dialect.qualified(child)} where {where}"
        return bool(self.connection.execute(count)[0][0])

    def delete(self, stored: StoredTable, table: Table, keys: pl.DataFrame) -> None:
        with self.staged(stored, replace(table, columns=table.keys), keys) as stage:
            self.connection.execute(self.delete_from(table, stage))

    def delete_from(self, table: Table, stage: str) -> str:
        keys = self.dialect.listed(table.keys)
        return f"{self.dialect.delete(table)} where ({keys}) in (select {keys} from {stage})"

    def same_keys(self, table: Table) -> str:
        return " and ".join(f"t.{key} = s.{key}" for key in map(self.dialect.quoted, table.keys))

    @contextmanager
    def staged(self, stored: StoredTable, table: Table, rows: pl.DataFrame) -> Iterator[str]:
        """The rows in a temporary table with the types of `table`. Gives its name."""
        cells = f"select {self.dialect.listed(table.columns)} from {self.dialect.qualified(table)}"
        # One serves all batches: PostgreSQL keeps a lock on each table that it has made.
        if not (stage := self._stages.get(cells)):
            stage = self._stages[cells] = f"donkey_stage_{os.urandom(8).hex()}"
            self.connection.resets.append(f"{self.drop_stage} {stage}")
        self.connection.execute(f"create temporary table if not exists {stage} as {cells} limit 0")
        self.insert(replace(stored, bulk=True), Table(stage, table.columns), rows)
        yield stage
        self.connection.execute(f"{self.clear_stage} {stage}")

    def finish(self, table: Table) -> None:
        """After the last row."""
        for statement in self.dialect.after_rows(table):
            self.connection.execute(statement)

    # Users' statements.

    def statement(self, between: Sequence[str]) -> str:
        """A user's statement, with a parameter between each two of these pieces of SQL."""
        return self.connection.with_marks(between)

    def parameters(self, values: pl.Series) -> pl.Series:
        """Values in the form that `execute_each` takes."""
        return self.sendable(values)

    def execute_each(self, sql: str, rows: Iterable[Sequence[object]]) -> None:
        self.connection.driver.cursor().executemany(sql, list(rows))

    def execute_in_turn(self, calls: Iterable[Call]) -> None:
        for sql, values in calls:
            self.execute_each(sql, [values])


def loader_for(connection: Connection) -> Loader:
    module = import_module(f"donkey.sql.bulk.{module_name(connection.address)}")
    loader: Loader = module.LOADER(connection)
    return loader
