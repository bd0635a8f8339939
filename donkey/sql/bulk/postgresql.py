"""Writing to PostgreSQL, by COPY."""

import io
import re
from collections import ChainMap
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import polars as pl

from donkey.sql.bulk.loader import Call, Loader
from donkey.sql.copy_text import FormattedRows, format_rows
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
from donkey.sql.stored import TIME_OF_DAY, StoredColumn, StoredTable
from donkey.types.number_grammar import CANONICAL_INTEGER

# A domain stands for the type below it, and may add a default or `not null`.
COLUMNS = """
with recursive typed as (
  select attname, attnum, attcollation, atttypid as type, atttypmod as modifier, attidentity,
    attgenerated, attnotnull as not_null, atthasdef or attidentity <> '' as filled
  from pg_attribute where attrelid = cast(:table as regclass) and attnum > 0 and not attisdropped
  union all
  select attname, attnum, attcollation, typbasetype, typtypmod, attidentity,
    attgenerated, not_null or typnotnull, filled or typdefault is not null
  from typed join pg_type on oid = type where typtype = 'd')
select not_null and not filled, attgenerated <> '', attidentity = 'a',
  attname, type::int8, modifier, format_type(type, modifier), format_type(type, -1),
  typcategory = 'A', exists (select from pg_enum where enumtypid in (type, typelem)),
  exists (select from pg_collation c where not collisdeterministic and (c.oid = attcollation
    or c.oid in (select indcollation[array_position(indkey::int2[], attnum)] from pg_index
      where indrelid = cast(:table as regclass) and indisunique)))
from typed join pg_type on oid = type where typtype <> 'd' order by attnum"""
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
# Whether it takes COPY, and whether it has a deferrable key.
TRAITS = """
select relkind <> 'v' and not relhasrules and not row_security_active(oid),
  exists (select from pg_index where indrelid = c.oid and not indimmediate)
from pg_class c where oid = cast(:table as regclass)"""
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
    r"date.*": {TIME_OF_DAY: "would lose its time of day"},
}
CANONICAL = {
    r"text|character varying.*": "",
    "uuid": r"^[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}$",
    r"numeric.*": f"^{CANONICAL_INTEGER}$",
}
MOST_STATEMENT_ROWS = 1000
UNTYPED_PARAMETER = re.compile(rb"^.*could not determine data type of parameter \$(\d+)")
NAME_BYTES = 63
HEADER_BYTES = 4  # A type's modifier counts them too.


class PostgresqlLoader(Loader):
    connection: Postgresql
    clear_stage = "truncate"

    def isolate_replace(self) -> None:
        """At a higher level, the delete would not see the rows of a replace that it waited for."""
        connection = self.connection
        level = connection.execute("show transaction_isolation")[0][0]
        if level != "read committed" and not connection.address.lent:
            connection.execute("rollback and chain")
            connection.execute("set transaction isolation level read committed")
            connection.begin()

    def _ask(self, sql: str, table: Table, **more: object) -> Sequence[Sequence[Any]]:
        return self.connection.execute(sql, table=self.dialect.qualify(table), **more)

    def reflect(self, table: Table) -> StoredTable:
        ((bulk, deferrable),) = self._ask(TRAITS, table)
        return replace(super().reflect(table), takes_bulk=bulk, has_deferrable_key=deferrable)

    def read_columns(self, table: Table) -> dict[str, StoredColumn]:
        return {
            name: replace(
                _describe_column(name, *kind),
                required=required,
                is_computed=computed,
                is_identity=identity,
            )
            for required, computed, identity, name, *kind in self._ask(COLUMNS, table)
        }

    def read_collations(self, table: Table) -> Sequence[Sequence[Any]]:
        return self._ask(INDEX_COLLATIONS, table)

    def undoes_a_load(self, table: Table) -> bool:
        return bool(self._ask(UNDOES_A_LOAD, table, columns=list(table.columns))[0][0])

    def upserts_at_once(self, stored: StoredTable, table: Table) -> bool:
        """`on conflict` can't use a key whose check may be deferred."""
        return not stored.has_deferrable_key and super().upserts_at_once(stored, table)

    def advance_sequences(self, table: Table) -> list[str]:
        super().advance_sequences(table)
        return [name for (name,) in self.connection.execute(DIALECT.fixed_sequences(table))]

    def format_ahead(self, rows: pl.DataFrame) -> pl.DataFrame:
        return FormattedRows.of(rows)

    def insert(self, stored: StoredTable, table: Table, rows: pl.DataFrame) -> int:
        if not stored.takes_bulk:
            pieces = rows.iter_slices(MOST_STATEMENT_ROWS)
            return sum(self._insert_literals(table, piece) for piece in pieces)
        name, listed = self.dialect.qualify(table), self.dialect.quote_all(table.columns)
        sql, data = f"copy {name} ({listed}) from stdin", format_rows(rows)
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
            self.dialect.escape_strings(values.cast(pl.String).alias("v"))
            .str.replace_all("\0", "\\000", literal=True)
            .fill_null("null")
            .to_list()
            for values in rows
        )
        sql = self.dialect.insert(table).of(*zip(*literals, strict=True))
        return self.connection.run(sql).rowcount

    def add_placeholders(self, between: Sequence[str]) -> str:
        """A parameter whose place gives it no type, as in `concat`, is text."""
        if not self.connection.is_psycopg:
            return super().add_placeholders(between)
        between = list(between)
        while True:
            sql = between[0] + "".join(f"${at}{sql}" for at, sql in enumerate(between[1:], 1))
            self.connection.execute("savepoint donkey")
            outcome = self.connection.driver.pgconn.prepare(b"", sql.encode())
            self.connection.execute("rollback to savepoint donkey; release savepoint donkey")
            if not (found := UNTYPED_PARAMETER.search(outcome.error_message)):
                return sql
            between[int(found[1])] = "::text " + between[int(found[1])]

    def encode_parameters(self, values: pl.Series) -> pl.Series:
        """Typed values tell the server their type, and it finds one for text."""
        dtype = values.dtype
        typed = dtype in (pl.Boolean, pl.Binary, pl.Float64)
        return values if typed else self.encode(values)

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


def _describe_column(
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
