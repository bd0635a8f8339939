"""Writing to PostgreSQL, by COPY."""

import io
import os
import re
from collections import ChainMap
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import polars as pl

from donkey.sql.bulk.loader import Call, Loader, TablesWithKeys
from donkey.sql.bulk.packing import packed_form
from donkey.sql.connection import driver_error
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
from donkey.sql.dialects.postgresql import DIALECT
from donkey.sql.round_trip import RoundTrip, has_same_tokens, is_same_json, may_repeat_members
from donkey.sql.stored import StoredColumn, StoredTable
from donkey.sql.structure.model import ForeignKey
from donkey.types.number_grammar import CANONICAL_INTEGER

# A domain stands for the type below it.
COLUMN_TYPES = """
with recursive typed as (
  select attname, attnum, attcollation, atttypid as type, atttypmod as modifier
  from pg_attribute where attrelid = cast(:table as regclass) and attnum > 0 and not attisdropped
  union all
  select attname, attnum, attcollation, typbasetype, typtypmod
  from typed join pg_type on oid = type where typtype = 'd')
select attname, type::int8, modifier, format_type(type, modifier), format_type(type, -1),
  typcategory = 'A', exists (select from pg_enum where enumtypid in (type, typelem)),
  exists (select from pg_collation c where not collisdeterministic and (c.oid = attcollation
    or c.oid in (select indcollation[array_position(indkey::int2[], attnum)] from pg_index
      where indrelid = cast(:table as regclass) and indisunique)))
from typed join pg_type on oid = type where typtype <> 'd'"""
# Of two indexes on one key, the one that equates more texts comes first.
INDEX_COLLATIONS = """
select indexrelid::int8, attname, (
  select collnamespace::regnamespace || '.' || quote_ident(collname)
  from pg_collation where oid = own and own <> attcollation)
from pg_index, unnest(indkey::int2[], indcollation::oid[]) as k (number, own), pg_attribute
where indrelid = cast(:table as regclass) and indisunique and indpred is null and own is not null
  and attrelid = indrelid and attnum = number
order by exists (
  select from pg_collation where oid = any(indcollation) and not collisdeterministic) desc"""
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
MAY_KEEP_ROWS = """
select case relkind when 'r' then 'only' else '' end from pg_class c
where oid = cast(:table as regclass) and has_table_privilege(oid, 'select') and (
  relhasrules or row_security_active(oid)
  or exists (select from pg_trigger where tgrelid = c.oid and not tgisinternal))"""
HAS_DEFERRABLE_KEY = """
select 1 from pg_index where indrelid = cast(:table as regclass) and not indimmediate"""

# Types, and arrays of them, that keep the value of any text that they accept.
EXACT = re.compile(
    r"(\S+\.)?(boolean|smallint|integer|bigint|numeric|text|character varying|citext|bytea|uuid"
    r"|json|jsonpath|xml|inet|cidr|macaddr8?|bit.*|ltree|tsvector|tsquery|reg[a-z]+|pg_lsn"
    r"|(int4|int8|num)(multi)?range|geometry.*|geography.*)(\[\])?"
)
TEMPORAL = re.compile(r"(interval|time|timestamp|date)\b.*|(ts|tstz|date)(multi)?range(\[\])?")
# What these types drop while they read a text, so that no cast can show it.
DROPPED = {
    r".*": {r"\.\d{6}\d*[1-9]": "would be rounded"},
    r".*without time zone.*|ts(multi)?range.*": {
        r":\d\d(\.\d+)?\s*([zZ]|[+-]\d)": "would lose its offset"
    },
    r"date.*": {r"[1-9]\d?:\d\d|:\d?[1-9]": "would lose its time of day"},
}
CANONICAL = {
    r"text|character varying.*": "",
    "uuid": r"^[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}$",
    r"numeric.*": f"^{CANONICAL_INTEGER}$",
}
MOST_STATEMENT_ROWS = 1000
UNTYPED_PARAMETER = re.compile(rb"^.*could not determine data type of parameter \$(\d+)")
FOREIGN_KEY_VIOLATION = "23503"
NAME_BYTES = 63
HEADER_BYTES = 4  # A type's modifier counts them too.


class PostgresqlLoader(Loader):
    connection: Postgresql
    clear_stage = "truncate"
    undoes_creation = True

    def isolate_replace(self) -> None:
        """At a higher level, the delete would not see the rows of a replace that it waited for."""
        connection = self.connection
        level = connection.execute("show transaction_isolation")[0][0]
        if level != "read committed" and not connection.address.lent:
            connection.execute("rollback and chain")
            connection.execute("set transaction isolation level read committed")
            connection.begin()

    def check_deferred(self) -> bool:
        with self.connection.savepoint():
            self.connection.execute("set constraints all immediate")
            if self.connection.is_nested:  # The caller's transaction keeps its own timing.
                self.connection.execute("rollback to savepoint donkey")
        return True

    def reflect(self, table: Table) -> StoredTable:
        name, execute = self.dialect.qualified(table), self.connection.execute
        ((bulk,),) = execute(TAKES_COPY, table=name)
        deferrable = execute(HAS_DEFERRABLE_KEY, table=name)
        self.note_collations(table, execute(INDEX_COLLATIONS, table=name))
        return replace(super().reflect(table), bulk=bulk, has_deferrable_key=bool(deferrable))

    def column_limits(self, table: Table) -> dict[str, StoredColumn]:
        found = self.connection.execute(COLUMN_TYPES, table=self.dialect.qualified(table))
        return {row[0]: stored_column(*row) for row in found}

    def undoes_a_load(self, table: Table) -> bool:
        name, columns = self.dialect.qualified(table), list(table.columns)
        return bool(self.connection.execute(UNDOES_A_LOAD, table=name, columns=columns)[0][0])

    def refuse_cascades(self, table: Table, together: Sequence[Table] = ()) -> None:
        self.execute_all(self.dialect.guards(table, "replace", together))

    def clear_together(self, tables: TablesWithKeys) -> None:
        together = [table for table, _ in tables]
        for table in together:
            self.execute_all(self.dialect.lock(table))
            self.refuse_cascades(table, together)
        self.execute_all(self.dialect.clear_together(together))

    def is_missing_parent(self, error: BaseException) -> bool:
        return self.connection.state_and_words(driver_error(error))[0] == FOREIGN_KEY_VIOLATION

    def late_keys(self, keys: Callable[[], Sequence[ForeignKey]]) -> list[ForeignKey]:
        return [key for key in keys() if key.initially == "deferred"]

    def stand_in(self, table: Table) -> Table:
        """Only a superuser may switch foreign keys off, and only an owner may defer them."""
        copy = replace(table, name=f"donkey_stand_in_{os.urandom(8).hex()}", schema=None)
        like = f"like {self.dialect.qualified(table)} including all"
        self.connection.execute(f"create temporary table {copy.name} ({like})")
        return copy

    def move_together(self, moves: Sequence[tuple[Table, Table, bool]]) -> None:
        """Foreign keys are checked at the end of a statement, so one fills all the tables."""
        steps = (f"m{at} as ({DIALECT.move(*move)})" for at, move in enumerate(moves))
        self.connection.execute(f"with {', '.join(steps)} select")
        self.execute_all(f"drop table {stand_in.name}" for stand_in, _, _ in moves)

    def count_undeleted(self, table: Table) -> int:
        name, execute = self.dialect.qualified(table), self.connection.execute
        found = execute(MAY_KEEP_ROWS, table=name)
        return execute(f"select count(*) from {found[0][0]} {name}")[0][0] if found else 0

    def upserts_at_once(self, stored: StoredTable, table: Table) -> bool:
        """`on conflict` can't use a key whose check may be deferred."""
        return not stored.has_deferrable_key and super().upserts_at_once(stored, table)

    def advance_sequences(self, table: Table) -> list[str]:
        super().advance_sequences(table)
        return [name for (name,) in self.connection.execute(DIALECT.fixed_sequences(table))]

    def pack(self, rows: pl.DataFrame) -> bytes:
        return format_rows(rows)

    def insert(self, stored: StoredTable, table: Table, rows: pl.DataFrame) -> int:
        if not stored.bulk:
            pieces = rows.iter_slices(MOST_STATEMENT_ROWS)
            return sum(self._insert_literals(table, piece) for piece in pieces)
        name, listed = self.dialect.qualified(table), self.dialect.listed(table.columns)
        sql, data = f"copy {name} ({listed}) from stdin", packed_form(rows, self.pack)
        if not self.connection.is_psycopg:
            return self.connection.copy(sql, io.BytesIO(data))
        with self.connection.driver.cursor() as cursor:
            with cursor.copy(sql.encode()) as copy:
                copy.write(data)
            return int(cursor.rowcount)

    def _insert_literals(self, table: Table, rows: pl.DataFrame) -> int:
        """Where COPY is refused. It needs no right but to insert, and the columns type the text."""
        literals = (
            # The server can name a row with NUL only if that arrives as an escape.
            self.dialect.escaped_strings(values.cast(pl.String).alias("v"))
            .str.replace_all("\0", "\\000", literal=True)
            .fill_null("null")
            .to_list()
            for values in rows
        )
        sql = self.dialect.insert(table).of(*zip(*literals, strict=True))
        return self.connection.run(sql).rowcount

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


def stored_column(
    name: str,
    oid: int,
    modifier: int,
    declared: str,
    bare: str,
    array: bool,
    enum: bool,
    loose: bool,
) -> StoredColumn:
    """`bare` is the type without its modifier. `loose`: its collation equates different texts."""
    column = column_of(name, oid, *(_digits(modifier) if modifier >= 0 else (None, None)))
    patterns = (pattern for types, pattern in CANONICAL.items() if re.fullmatch(types, bare))
    canonical = None if loose or array else next(patterns, None)
    stored = StoredColumn(column, declared, array=array, canonical=canonical)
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
    stored_text = f"format('%s', cast(v as {declared}))"
    if declared == "jsonb":
        return replace(stored, round_trip=RoundTrip(stored_text, is_same_json, may_repeat_members))
    if not column.untyped or enum or EXACT.fullmatch(declared):
        return stored
    if is_temporal := TEMPORAL.fullmatch(declared):
        dropped = (found for types, found in DROPPED.items() if re.fullmatch(types, declared))
        stored = replace(stored, refused=dict(ChainMap(*dropped)))
    if is_temporal or bare == "character varying[]":
        same = f"cast(v as {declared}) = cast(v as {bare})"
        round_trip = RoundTrip(f"case when {same} then v else {stored_text} end")
        return stored if declared == bare else replace(stored, round_trip=round_trip)
    is_same = str.__eq__ if declared == '"char"' else has_same_tokens
    return replace(stored, round_trip=RoundTrip(stored_text, is_same))


def _digits(modifier: int) -> tuple[int, int]:
    """The precision, and the scale, which is 11 bits with a sign."""
    packed = modifier - HEADER_BYTES
    return packed >> 16, ((packed & 0x7FF) ^ 0x400) - 0x400


LOADER = PostgresqlLoader
