"""Writing to PostgreSQL, by COPY."""

import io
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import polars as pl

from donkey.sql.bulk.loader import Call, Loader
from donkey.sql.copy_text import format_rows
from donkey.sql.databases.postgresql import (
    CHAR,
    MONEY,
    NAME,
    NUMERIC,
    VARCHAR,
    Postgresql,
    column_of,
)
from donkey.sql.dialects import Table
from donkey.sql.packing import form_of
from donkey.sql.stored import StoredColumn, StoredTable

# A domain stands for the type below it.
COLUMN_TYPES = """
with recursive typed as (
  select attname, atttypid as type, atttypmod as modifier
  from pg_attribute where attrelid = cast(:table as regclass) and attnum > 0 and not attisdropped
  union all
  select attname, typbasetype, typtypmod from typed join pg_type on oid = type where typtype = 'd')
select attname, type::int8, modifier, format_type(type, modifier), typcategory = 'A'
from typed join pg_type on oid = type where typtype <> 'd'"""
TAKES_COPY = """
select relkind <> 'v' and not relhasrules and not row_security_active(oid)
from pg_class where oid = cast(:table as regclass)"""
# Only a plain table, with no code of its own and no default but a constant or the time.
UNDOES_A_LOAD = """
select relkind = 'r' and not relhasrules
  and not exists (select from pg_trigger where tgrelid = c.oid and not tgisinternal)
  and not exists (
    select from pg_attribute left join pg_attrdef on adrelid = attrelid and adnum = attnum
    where attrelid = c.oid and attname <> all(cast(:columns as text[]))
      and attgenerated = '' and (attidentity <> ''
      or replace(pg_get_expr(adbin, adrelid), 'now()', '') like '%(%'))
from pg_class c where oid = cast(:table as regclass)"""
CASCADES = """
select nspname, relname, attname from pg_constraint
join pg_class c on c.oid = conrelid join pg_namespace n on n.oid = relnamespace
join pg_attribute on attrelid = conrelid and attnum = conkey[1]
where confrelid = cast(:table as regclass) and conrelid <> confrelid
  and confdeltype in ('c', 'n', 'd')"""
UNTYPED_PARAMETER = re.compile(rb"^.*could not determine data type of parameter \$(\d+)")
NAME_BYTES = 63
HEADER_BYTES = 4  # A type's modifier counts them too.


class PostgresqlLoader(Loader):
    connection: Postgresql
    clear_stage = "truncate"
    undoes_creation = True

    def check_deferred(self) -> None:
        """In a savepoint, so that the caller's transaction keeps its own timing of the checks."""
        self.connection.execute("savepoint donkey")
        self.connection.execute("set constraints all immediate")
        if self.connection.is_nested:
            self.connection.execute("rollback to savepoint donkey")
        self.connection.execute("release savepoint donkey")

    def reflect(self, table: Table) -> StoredTable:
        ((bulk,),) = self.connection.execute(TAKES_COPY, table=self.dialect.qualified(table))
        return replace(super().reflect(table), bulk=bulk)

    def column_limits(self, table: Table) -> dict[str, StoredColumn]:
        found = self.connection.execute(COLUMN_TYPES, table=self.dialect.qualified(table))
        return {row[0]: stored_column(*row) for row in found}

    def undoes_a_load(self, table: Table) -> bool:
        name, columns = self.dialect.qualified(table), list(table.columns)
        return bool(self.connection.execute(UNDOES_A_LOAD, table=name, columns=columns)[0][0])

    def cascades(self, table: Table) -> list[Table]:
        found = self.connection.execute(CASCADES, table=self.dialect.qualified(table))
        return [Table(child, [column], schema=schema) for schema, child, column in found]

    def pack(self, rows: pl.DataFrame) -> bytes:
        return format_rows(rows)

    def insert(self, stored: StoredTable, table: Table, rows: pl.DataFrame) -> None:
        if not stored.bulk:
            with self.staged(stored, table, rows) as stage:
                self.connection.execute(f"{self.dialect.insert_into(table)} select * from {stage}")
            return
        name, listed = self.dialect.qualified(table), self.dialect.listed(table.columns)
        sql, data = f"copy {name} ({listed}) from stdin", form_of(rows, self.pack)
        if self.connection.is_psycopg:
            with self.connection.driver.cursor().copy(sql.encode()) as copy:
                copy.write(data)
        else:
            self.connection.copy(sql, io.BytesIO(data))

    def statement(self, between: Sequence[str]) -> str:
        """A parameter whose place gives it no type, as in `concat`, is text."""
        if not self.connection.is_psycopg:
            return super().statement(between)
        between = list(between)
        while True:
            sql = between[0] + "".join(f"${at}{sql}" for at, sql in enumerate(between[1:], 1))
            self.connection.execute("savepoint donkey")
            outcome = self.connection.driver.pgconn.prepare(b"", sql.encode())
            self.connection.execute("rollback to savepoint donkey; release savepoint donkey")
            if not (found := UNTYPED_PARAMETER.search(outcome.error_message)):
                return sql
            between[int(found[1])] = "::text " + between[int(found[1])]

    def parameters(self, values: pl.Series) -> pl.Series:
        """Typed values tell the server their type, and it finds one for text."""
        dtype = values.dtype
        typed = dtype in (pl.Boolean, pl.Binary, pl.Float64)
        return values if typed else self.sendable(values)

    def execute_each(self, sql: str, rows: Iterable[Sequence[object]]) -> None:
        if not self.connection.is_psycopg:
            super().execute_each(sql, rows)
            return
        with self._pipeline() as cursor:
            cursor.executemany(sql, rows)

    def execute_in_turn(self, calls: Iterable[Call]) -> None:
        if not self.connection.is_psycopg:
            super().execute_in_turn(calls)
            return
        with self._pipeline() as cursor:
            for sql, values in calls:
                cursor.executemany(sql, [values])

    @contextmanager
    def _pipeline(self) -> Iterator[Any]:
        """An error is held until the pipeline has ended, or psycopg would log a warning."""
        import psycopg

        errors = []
        try:
            with self.connection.driver.pipeline():
                try:
                    yield psycopg.RawCursor(self.connection.driver)
                except psycopg.Error as error:
                    errors.append(error)
        except psycopg.Error as error:
            errors.append(error)
        if errors:
            raise errors[0]


def stored_column(name: str, oid: int, modifier: int, declared: str, array: bool) -> StoredColumn:
    column = column_of(name, oid, *(_digits(modifier) if modifier >= 0 else (None, None)))
    stored = StoredColumn(column, declared, array=array)
    if oid == NUMERIC and column.untyped:
        return replace(stored, numeric=True, scale=_digits(modifier)[1] if modifier >= 0 else None)
    if oid == NAME:
        return replace(stored, most_bytes=NAME_BYTES)
    if oid == MONEY:
        return replace(stored, numeric=True, scale=2)
    if oid in (CHAR, VARCHAR) and modifier >= 0:
        return replace(stored, most_characters=modifier - HEADER_BYTES)
    if column.dtype in (pl.Datetime, pl.Time):
        return replace(stored, second_digits=modifier if modifier >= 0 else 6)
    if array and declared.startswith("numeric("):
        finer = rf"\.\d{{{max(_digits(modifier)[1], 0)}}}0*[1-9]"
        return replace(stored, refused={finer: "would be rounded"})
    return stored


def _digits(modifier: int) -> tuple[int, int]:
    """The precision, and the scale, which is 11 bits with a sign."""
    packed = modifier - HEADER_BYTES
    return packed >> 16, ((packed & 0x7FF) ^ 0x400) - 0x400


LOADER = PostgresqlLoader
