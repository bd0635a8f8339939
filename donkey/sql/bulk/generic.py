"""Writing to any other database or driver, by plain `executemany`."""

import re
from collections.abc import Iterable, Sequence
from datetime import datetime
from decimal import Decimal
from typing import Any

import polars as pl
import sqlalchemy as sa

from donkey.core.errors import ConfigError
from donkey.core.schema import cell
from donkey.sql.bulk.loader import Loader
from donkey.sql.databases.generic import DTYPES, column_of, python_type
from donkey.sql.dialects import Table
from donkey.sql.stored import StoredColumn, StoredTable
from donkey.sql.structure.model import ColumnDefinition, TableStructure
from donkey.types.text import as_text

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


class GenericLoader(Loader):
    copies_structure = False

    def column_limits(self, table: Table) -> dict[str, StoredColumn]:
        found = self.connection.catalog.columns(table)
        return {column["name"]: stored_column(column["name"], column["type"]) for column in found}

    def create(self, table: Table, structure: TableStructure) -> None:
        if self.dialect.name != "ansi":
            return super().create(table, structure)
        made = (
            _new_column(column, column.name in table.keys) for column in structure.columns.values()
        )
        sa.Table(table.name, sa.MetaData(), *made, schema=table.schema).create(
            self.connection.sqlalchemy
        )
        return self.connection.catalog.add(table)

    def add_columns(
        self, table: Table, new: TableStructure, *, is_shared: bool
    ) -> dict[str, StoredColumn]:
        raise ConfigError(
            f"adding a column to {table.name} might not be undone in this database",
            f"Add {', '.join(new.columns)} yourself.",
        )

    def find_slices(self, stored: StoredTable, table: Table, values: pl.DataFrame) -> list[int]:
        count = sa.select(sa.func.count()).select_from(target := _clause(table))
        queries = (count.where(*_same_values(target, row)) for row in values.iter_rows())
        return [at for at, query in enumerate(queries) if self.connection.sqlalchemy.scalar(query)]

    def clear_slices(
        self, stored: StoredTable, table: Table, values: pl.DataFrame, children: Sequence[Table]
    ) -> None:
        if children:
            raise ConfigError(f"in this database, the slices of {table.name} can't have children")
        self.refuse_cascades(table)
        target = _clause(table)
        for row in values.iter_rows():
            self.connection.sqlalchemy.execute(target.delete().where(*_same_values(target, row)))

    def sendable(self, values: pl.Series) -> pl.Series:
        plain = values.dtype.is_numeric() or values.dtype in (*DTYPES.values(), pl.Datetime)
        return values if plain else as_text(values)

    def insert(self, stored: StoredTable, table: Table, rows: pl.DataFrame) -> int:
        head = f"{self.dialect.insert_into(table)} values ("
        self.execute_each(
            self.connection.with_marks([head, *[", "] * (rows.width - 1), ")"]), rows.rows()
        )
        return rows.height

    def apply(
        self, stored: StoredTable, table: Table, rows: pl.DataFrame, deletes: pl.Series
    ) -> int:
        keys = [rows.columns[table.columns.index(key)] for key in table.keys]
        for row, is_delete in zip(rows.iter_slices(1), deletes, strict=True):
            if is_delete:
                self.delete(stored, table, row.select(map(cell, keys)))
            else:
                self.upsert(stored, table, row)
        return rows.height

    def group_equal_keys(
        self, stored: StoredTable, table: Table, keys: pl.DataFrame, has_deletes: bool
    ) -> pl.Series | None:
        """With no temporary tables to ask, keys are equal if they are spelt alike."""
        return keys.to_struct().rank("dense")

    def has_match(
        self, stored: StoredTable, table: Table, rows: pl.DataFrame, condition: str
    ) -> bool:
        """With no temporary tables to ask, any row may have one."""
        return True

    def upsert(self, stored: StoredTable, table: Table, rows: pl.DataFrame) -> int:
        target = _clause(table)
        for at, values in enumerate(rows.iter_rows()):
            row = dict(zip(table.columns, values, strict=True))
            same = [target.c[key] == _untyped_parameter(row[key]) for key in table.keys]
            if not self.connection.sqlalchemy.scalar(
                sa.select(sa.func.count()).select_from(target).where(*same)
            ):
                self.insert(stored, table, rows.slice(at, 1))
            elif table.updated:
                changes = {name: _untyped_parameter(row[name]) for name in table.updated}
                self.connection.sqlalchemy.execute(target.update().where(*same).values(changes))
        return rows.height

    def delete(self, stored: StoredTable, table: Table, keys: pl.DataFrame) -> None:
        sql = self.dialect.delete(table, ["= \0"] * keys.width)
        self.execute_each(self.connection.with_marks(sql.split("\0")), keys.rows())

    def execute_each(self, sql: str, rows: Iterable[Sequence[object]]) -> None:
        self.connection.sqlalchemy.exec_driver_sql(sql, [tuple(row) for row in rows])


def _clause(table: Table) -> sa.TableClause:
    return sa.table(table.name, *map(sa.column, table.columns), schema=table.schema)


def _same_values(target: sa.TableClause, row: Sequence[object]) -> list[sa.ColumnElement[bool]]:
    pairs = zip(target.columns, row, strict=True)
    return [
        own.is_(None) if value is None else own == _untyped_parameter(value) for own, value in pairs
    ]


def _untyped_parameter(value: object) -> sa.BindParameter[Any]:
    return sa.bindparam(None, value, sa.types.NullType())


def stored_column(name: str, kind: Any) -> StoredColumn:
    column, python = column_of(name, kind), python_type(kind)
    limits: dict[str, Any] = {}
    if python is datetime:
        limits["second_digits"] = getattr(kind, "precision", None)
    elif python is Decimal and column.untyped:
        limits = {"numeric": True, "scale": kind.scale}
    elif python is str:
        limits["most_characters"] = getattr(kind, "length", None)
    return StoredColumn(column, str(kind).lower(), **limits)


def _new_column(column: ColumnDefinition, is_key: bool) -> sa.Column[Any]:
    kind, digits = column.kind or "", map(int, re.findall(r"\d+", column.declared))
    text = sa.Unicode(KEY_CHARACTERS) if is_key else sa.UnicodeText()
    made = (
        sa.Numeric(next(digits), next(digits))
        if column.declared.startswith("decimal")
        else NEW_TYPES.get(kind, text)
    )
    return sa.Column(column.name, made, primary_key=is_key, autoincrement=False)


LOADER = GenericLoader
