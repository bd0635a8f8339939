"""Writing to SQLite, by inserts of many rows each."""

import sqlite3
from collections.abc import Iterator
from dataclasses import replace

import polars as pl

from donkey.core.schema import Column
from donkey.sql.bulk.loader import Loader
from donkey.sql.databases.sqlite_reading import DECIMAL, dtype_of
from donkey.sql.dialects import Table
from donkey.sql.dialects.base import Statement
from donkey.sql.dialects.sqlite import FLOAT_DIGITS
from donkey.sql.stored import StoredColumn, StoredTable
from donkey.types.names import DATETIME, TIMESTAMP

MOST_PARAMETERS = 32_000
# The objects of so few rows are still in the processor's cache when SQLite takes them.
MOST_STATEMENT_ROWS = 1000
NOT_A_NUMBER = {r"^[^\d]*$|[^\d\s.eE+-]": "is not a number, as it must be"}
TAKEN_FOR_A_NUMBER = {
    r"^\s*(\+[\d.]+|-?0\d[\d.]*|-0|-?\d*\.\d*\d|-?\d+\.|-?\d{19,}|[+-]?[\d.]+[eE][+-]?\d+)\s*$"
    r"|^\s+-?\d+\s*$|^-?\d+\s+$": "would be turned into a number"
}


class SqliteLoader(Loader):
    undoes_creation = undoes_everything = True

    def column_limits(self, table: Table) -> dict[str, StoredColumn]:
        sql = "select name, type from pragma_table_xinfo(:name, :schema)"
        found = self.connection.execute(sql, name=table.name, schema=table.schema)
        return {name: stored_column(name, declared) for name, declared in found}

    def cascades(self, table: Table) -> list[Table]:
        found = self.connection.execute(
            'select m.name, k."from" from sqlite_master m, pragma_foreign_key_list(m.name) k'
            " where m.type = 'table' and m.name <> :name and k.\"table\" = :name collate nocase"
            " and k.on_delete not in ('NO ACTION', 'RESTRICT')",
            name=table.name,
        )
        return [Table(child, [column]) for child, column in found]

    def sendable(self, values: pl.Series) -> pl.Series:
        if values.dtype in (pl.Float64, pl.Binary):
            return values
        # SQLite's own reading of a decimal's text can miss the nearest float.
        short = isinstance(dtype := values.dtype, pl.Decimal) and dtype.precision <= FLOAT_DIGITS
        if short or dtype == pl.Float32:
            return values.cast(pl.String).cast(pl.Float64)
        sent = super().sendable(values)
        as_text = sent.dtype in (pl.Decimal, pl.Date, pl.UInt64, pl.Int128, pl.UInt128)
        return sent.cast(pl.String) if as_text else sent

    def insert(self, stored: StoredTable, table: Table, rows: pl.DataFrame) -> None:
        self._send(self.dialect.insert(table), rows)

    def upsert(self, stored: StoredTable, table: Table, rows: pl.DataFrame) -> None:
        if self.upserts_at_once(stored, table):
            self._send(self.dialect.upsert(table), rows)
        else:
            super().upsert(stored, table, rows)

    def _pieces(self, rows: pl.DataFrame) -> Iterator[pl.DataFrame]:
        """The rows of each statement. It has one of a few sizes, so each is compiled once."""
        allowed = self.connection.driver.getlimit(sqlite3.SQLITE_LIMIT_VARIABLE_NUMBER)
        most, start = min(min(MOST_PARAMETERS, allowed) // rows.width, MOST_STATEMENT_ROWS), 0
        for size in (max(most // part, 1) for part in (1, 16, 256, MOST_STATEMENT_ROWS)):
            while rows.height - start >= size:
                yield rows.slice(start, size)
                start += size

    def _send(self, statement: Statement, rows: pl.DataFrame) -> None:
        marks = ", ".join("?" * rows.width).join(statement.row)
        for piece in self._pieces(rows):
            listed = ",".join([marks] * piece.height)
            self.connection.driver.execute(statement.head + listed + statement.tail, _flat(piece))

    def parameters(self, values: pl.Series) -> pl.Series:
        """A decimal may be meant for a text column, so it keeps its digits."""
        return values.cast(pl.String) if values.dtype == pl.Decimal else self.sendable(values)


def _flat(rows: pl.DataFrame) -> list[object]:
    """Every cell, row by row."""
    cells: list[object] = [None] * (rows.height * rows.width)
    for at, column in enumerate(rows):
        cells[at :: rows.width] = column.to_list()
    return cells


def stored_column(name: str, declared: str) -> StoredColumn:
    dtype = dtype_of(declared)
    plain = StoredColumn(Column(name, dtype) if dtype else None, declared.lower())
    text = Column(name, untyped=True)
    if dtype == DATETIME:
        return replace(plain, otherwise=Column(name, TIMESTAMP))
    if dtype == pl.Float64:
        return replace(plain, refused={"^NaN$": "would become null"})
    if isinstance(dtype, pl.Decimal):
        return replace(plain, float_digits=dtype.precision > FLOAT_DIGITS)
    if DECIMAL.fullmatch(plain.declared):
        return replace(plain, column=text, numeric=True, float_digits=True, refused=NOT_A_NUMBER)
    if dtype is None and plain.declared not in ("", "any"):
        return replace(plain, column=text, refused=TAKEN_FOR_A_NUMBER)
    return plain


LOADER = SqliteLoader
