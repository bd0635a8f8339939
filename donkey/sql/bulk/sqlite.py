"""Writing to SQLite, by inserts of many rows each."""

import os
import re
import sqlite3
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import lru_cache
from math import nan
from typing import Any

import polars as pl

from donkey.core.schema import Column
from donkey.sql.bulk.loader import Loader
from donkey.sql.connection import Connection
from donkey.sql.databases.sqlite_reading import DECIMAL, dtype_of
from donkey.sql.dialects import Table
from donkey.sql.dialects.sqlite import DIALECT, FLOAT_DIGITS
from donkey.sql.dialects.tables import Statement
from donkey.sql.results import ANY_CELL
from donkey.sql.round_trip import RoundTrip, is_same_number, match_pattern
from donkey.sql.sqlite_times import USUAL, StoredTimes
from donkey.sql.statements import code_of
from donkey.sql.stored import StoredColumn, StoredTable
from donkey.sql.structure.reflection import reflect_primary_key
from donkey.types.names import DATETIME, TIMESTAMP

MOST_PARAMETERS = 32_000
# The objects of so few rows are still in the processor's cache when SQLite takes them.
MOST_STATEMENT_ROWS = 1000
NOT_A_NUMBER = {r"^[^\d]*$|[^\d\s.eE+-]": "is not a number, as it must be"}
# A column of numeric affinity turns any text that looks like a number into one.
AS_STORED = "case when cast(v as numeric) = v then cast(cast(v as numeric) as text) else v end"
TEXT_ROUND_TRIP = RoundTrip(AS_STORED, at_risk=match_pattern(r"^[\s\d.eE+-]+$"))
NUMBER_ROUND_TRIP = RoundTrip(AS_STORED, is_same_number, match_pattern(r"[eE]|0{300}"))
DEFINITION = "select type, sql from {}.sqlite_master where name = :name and type <> 'trigger'"
IS_STRICT = re.compile(r"\)[^)]*\bstrict\b[^)]*$", re.IGNORECASE)
OVERWRITES = re.compile(r"\bon\s+conflict\s+replace\b", re.IGNORECASE)
COLUMNS = """
select name, type, "notnull" and dflt_value is null and not hidden, hidden > 1
from pragma_table_xinfo(:name, :schema) where hidden <> 1"""
BINARY = DIALECT.quote("binary")
INDEX_COLLATIONS = """
select l.name, i.name, i.coll
from pragma_index_list(:name, :schema) l, pragma_index_xinfo(l.name, :schema) i
where l."unique" and not l.partial and i."key" order by l.seq desc"""


class SqliteLoader(Loader):
    undoes_everything = True

    def __init__(self, connection: Connection) -> None:
        super().__init__(connection)
        self._definitions: dict[tuple[str | None, str], str] = {}
        """The code of each reflected table's `create` statement."""
        self._times: dict[tuple[str | None, ...], StoredTimes] = {}

    def reflect(self, table: Table) -> StoredTable:
        sql = DEFINITION.format(self.dialect.quote(table.schema or "main"))
        ((kind, text),) = self.connection.execute(sql, name=table.name) or [("table", "")]
        self._definitions[table.schema, table.name] = code_of(text, self.dialect)
        return replace(super().reflect(table), takes_bulk=kind == "table")

    def read_columns(self, table: Table) -> dict[str, StoredColumn]:
        strict = bool(IS_STRICT.search(self._definitions[table.schema, table.name]))
        found = self.connection.execute(COLUMNS, name=table.name, schema=table.schema)
        return {row[0]: _describe_column(*row, strict) for row in found}

    def read_collations(self, table: Table) -> Sequence[Sequence[Any]]:
        found = self.connection.execute(INDEX_COLLATIONS, name=table.name, schema=table.schema)
        return [(index, column, DIALECT.quote(name.lower())) for index, column, name in found]

    def index_collation(self, table: Table, key: str) -> str:
        return super().index_collation(table, key) or BINARY

    def compares_exactly(self, stored: StoredTable, table: Table, keys: pl.DataFrame) -> bool:
        is_loose = bool(self.find_loose_keys(stored, table))
        return not is_loose and super().compares_exactly(stored, table, keys)

    def find_loose_keys(self, stored: StoredTable, table: Table) -> list[str]:
        return [key for key in table.keys if self.index_collation(table, key) != BINARY]

    def watch_overwrites(self, table: Table) -> Callable[[], int] | None:
        """Under `on conflict replace`, SQLite counts a row though a later one displaces it."""
        code, dialect = self._definitions.get((table.schema, table.name), ""), self.dialect
        if not OVERWRITES.search(code):
            return None
        has_rowid = not re.search(r"(?i)\bwithout\s+rowid\b", code)
        ids = ["_rowid_"] if has_rowid else reflect_primary_key(self.connection, table)
        log, name = f"donkey_written_{os.urandom(8).hex()}", dialect.qualify(table)
        self.connection.execute(f"create temp table {log} ({dialect.quote_all(ids)})")
        self.connection.resets.append(f"drop table if exists {log}")
        self.connection.execute(
            f"create temp trigger {log} after insert on {name}"
            f" begin insert into {log} values ({dialect.quote_all(ids, 'new.')}); end"
        )
        self.connection.resets.append(f"drop trigger if exists {log}")
        ours = f"({dialect.quote_all(ids, 't.')}) in (select * from {log})"
        count = f"select (select count(*) from {log}) - count(*) from {name} as t where {ours}"
        return lambda: int(self.connection.execute(count)[0][0])

    def encode(self, values: pl.Series) -> pl.Series:
        if values.dtype in (pl.Float64, pl.Binary, ANY_CELL):
            return values
        # SQLite's own reading of a decimal's text can miss the nearest float.
        short = isinstance(dtype := values.dtype, pl.Decimal) and dtype.precision <= FLOAT_DIGITS
        if short or dtype == pl.Float32:
            return values.cast(pl.String).cast(pl.Float64)
        sent = super().encode(values)
        as_text = sent.dtype in (pl.Decimal, pl.Date, pl.UInt64, pl.Int128, pl.UInt128)
        return sent.cast(pl.String) if as_text else sent

    def insert(self, stored: StoredTable, table: Table, rows: pl.DataFrame) -> int:
        """SQLite does not count the rows that a view's trigger takes."""
        taken = self._send(self.dialect.insert(table), rows)
        return taken if stored.takes_bulk else rows.height

    def apply(
        self, stored: StoredTable, table: Table, rows: pl.DataFrame, deletes: pl.Series
    ) -> int:
        columns = {key: stored.columns[key].column for key in table.keys}
        if times := {key: c.dtype for key, c in columns.items() if c and c.dtype in USUAL}:
            known = table.schema, table.name, *table.columns
            if known not in self._times:
                self._times[known] = StoredTimes(self.connection, table, times)
            rows = self._times[known].respell_keys(rows)
        return super().apply(stored, table, rows, deletes)

    def upsert(self, stored: StoredTable, table: Table, rows: pl.DataFrame) -> int:
        if not self.upserts_at_once(stored, table):
            return super().upsert(stored, table, rows)
        taken = self._send(self.dialect.upsert(table), rows)
        return taken if table.updated else rows.height

    def _send(self, statement: Statement, rows: pl.DataFrame) -> int:
        """Statements have many rows or one, so that only two are ever compiled."""
        driver = self.connection.driver
        allowed = min(MOST_PARAMETERS, driver.getlimit(sqlite3.SQLITE_LIMIT_VARIABLE_NUMBER))
        size = max(min(allowed // rows.width, MOST_STATEMENT_ROWS), 1)
        marks, taken = ", ".join("?" * rows.width).join(statement.row), 0
        one, many = (statement.head + ",".join([marks] * n) + statement.tail for n in (1, size))
        for piece in rows.iter_slices(size):
            if piece.height == size:
                taken += driver.execute(many, _flatten(piece)).rowcount
            else:
                each = zip(*map(_to_python, piece), strict=True)
                taken += driver.executemany(one, each).rowcount
        return taken

    def encode_parameters(self, values: pl.Series) -> pl.Series:
        """A decimal may be meant for a text column, so it keeps its digits."""
        return values.cast(pl.String) if values.dtype == pl.Decimal else self.encode(values)

    def execute_each(self, sql: str, rows: Iterable[Sequence[object]]) -> None:
        self.connection.driver.executemany(sql, rows)


def _flatten(rows: pl.DataFrame) -> list[object]:
    """Every cell, row by row."""
    cells: list[object] = [None] * (rows.height * rows.width)
    for at, column in enumerate(rows):
        cells[at :: rows.width] = _to_python(column)
    return cells


def _to_python(values: pl.Series) -> list[object]:
    """SQLite binds NaN as null, and `sqlite3` takes ten times as long over None."""
    first, *others = values.struct.unnest() if values.dtype == ANY_CELL else [values]
    cells = first.to_list()
    for field in others:
        pairs = zip(cells, field.to_list(), strict=True)
        cells = [old if new is None else new for old, new in pairs]
    return [nan if cell is None else cell for cell in cells] if first.has_nulls() else cells


@lru_cache(maxsize=1024)  # A test suite loads the same tables again and again.
def _describe_column(
    name: str, declared: str, required: int, computed: int, strict: bool
) -> StoredColumn:
    dtype = dtype_of(declared)
    column = Column(name, dtype) if dtype else None
    plain = StoredColumn(column, declared.lower(), bool(required), is_computed=bool(computed))
    plain = replace(plain, is_hidden=plain.is_computed)
    text = Column(name, untyped=True)
    if dtype == DATETIME:
        return replace(plain, otherwise=Column(name, TIMESTAMP))
    if dtype == pl.Float64:
        return replace(plain, refused={"^NaN$": "would become null"})
    if isinstance(dtype, pl.Decimal):
        return replace(plain, float_digits=dtype.precision > FLOAT_DIGITS)
    if DECIMAL.fullmatch(plain.declared):
        number = replace(plain, column=text, numeric=True, float_digits=True, refused=NOT_A_NUMBER)
        return replace(number, round_trip=NUMBER_ROUND_TRIP)
    if dtype is None and declared and not strict:
        column = None if plain.declared == "any" else text
        return replace(plain, column=column, round_trip=TEXT_ROUND_TRIP)
    return replace(plain, canonical="")


LOADER = SqliteLoader
