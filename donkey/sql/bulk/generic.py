"""Writing to any other database or driver, by plain `executemany`."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from datetime import datetime
from decimal import Decimal
from typing import Any

import polars as pl
import sqlalchemy as sa
from sqlalchemy.engine.interfaces import ReflectedColumn

from donkey.core.schema import cell
from donkey.sql.bulk.loader import Loader
from donkey.sql.databases.generic import DTYPES, column_of, python_type
from donkey.sql.dialects import Table
from donkey.sql.stored import StoredColumn, StoredTable
from donkey.types.text import as_text


class GenericLoader(Loader):
    def read_columns(self, table: Table) -> dict[str, StoredColumn]:
        found = self.connection.catalog.columns(table)
        return {column["name"]: _describe_column(column) for column in found}

    def encode(self, values: pl.Series) -> pl.Series:
        plain = values.dtype.is_numeric() or values.dtype in (*DTYPES.values(), pl.Datetime)
        return values if plain else as_text(values)

    def insert(self, stored: StoredTable, table: Table, rows: pl.DataFrame) -> int:
        head = f"{self.dialect.insert_into(table)} values ("
        self.execute_each(
            self.connection.join_placeholders([head, *[", "] * (rows.width - 1), ")"]), rows.rows()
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

    def find_stored_keys(self, stored: StoredTable, table: Table, keys: pl.DataFrame) -> list[int]:
        return [at for at, row in enumerate(keys.iter_rows()) if self.count_equal(table, row)]

    def upsert(self, stored: StoredTable, table: Table, rows: pl.DataFrame) -> int:
        target, by_key = _clause(table), replace(table, columns=table.keys)
        for at, values in enumerate(rows.iter_rows()):
            row = dict(zip(table.columns, values, strict=True))
            keys = [row[key] for key in table.keys]
            if not self.count_equal(by_key, keys):
                self.insert(stored, table, rows.slice(at, 1))
            elif table.updated:
                same = _same_values(target, table.keys, keys)
                changes = {name: _untyped_parameter(row[name]) for name in table.updated}
                self.connection.sqlalchemy.execute(target.update().where(*same).values(changes))
        return rows.height

    def delete(self, stored: StoredTable, table: Table, keys: pl.DataFrame) -> None:
        for values in keys.iter_rows():
            self.delete_equal(replace(table, columns=table.keys), values)

    def count_equal(self, table: Table, values: Sequence[object]) -> int:
        """The rows that have these values in `table.columns`."""
        same = _same_values(target := _clause(table), table.columns, values)
        count = sa.select(sa.func.count()).select_from(target).where(*same)
        return self.connection.sqlalchemy.execute(count).scalar_one()

    def delete_equal(self, table: Table, values: Sequence[object]) -> None:
        same = _same_values(target := _clause(table), table.columns, values)
        self.connection.sqlalchemy.execute(target.delete().where(*same))

    def execute_each(self, sql: str, rows: Iterable[Sequence[object]]) -> None:
        self.connection.sqlalchemy.exec_driver_sql(sql, [tuple(row) for row in rows])


def _clause(table: Table) -> sa.TableClause:
    return sa.table(table.name, *map(sa.column, table.columns), schema=table.schema)


def _same_values(
    target: sa.TableClause, names: Sequence[str], values: Sequence[object]
) -> list[sa.ColumnElement[bool]]:
    return [
        target.c[name].is_(None) if value is None else target.c[name] == _untyped_parameter(value)
        for name, value in zip(names, values, strict=True)
    ]


def _untyped_parameter(value: object) -> sa.BindParameter[Any]:
    return sa.bindparam(None, value, sa.types.NullType())


def _describe_column(found: ReflectedColumn) -> StoredColumn:
    kind: Any = found["type"]
    column, python = column_of(found["name"], kind), python_type(kind)
    limits: dict[str, Any] = {}
    if python is datetime:
        limits["second_digits"] = getattr(kind, "precision", None)
    elif python is Decimal and column.untyped:
        limits = {"numeric": True, "scale": kind.scale}
    elif python is str:
        limits["most_characters"] = getattr(kind, "length", None)
    is_filled = found["default"] is not None or {"identity", "computed"} & found.keys()
    return StoredColumn(
        column,
        str(kind).lower(),
        required=not (found["nullable"] or is_filled),
        is_computed="computed" in found,
        is_identity=bool("identity" in found and found["identity"]["always"]),
        **limits,
    )


LOADER = GenericLoader
