"""PostgreSQL, through `psql`."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import polars as pl

from donkey.core.schema import Column
from donkey.sql.dialects.base import Alias, Dialect, Table

SYSTEM_COLUMNS = ("cmax", "cmin", "ctid", "tableoid", "xmax", "xmin")

REFUSE_CASCADE = """\
declare target regclass := {table}; child regclass := (
  select conrelid from pg_constraint
  where confrelid = target and conrelid <> confrelid and confdeltype in ('c', 'n', 'd')
  limit 1);
begin
  if child is not null then
    raise 'replacing these rows would cascade into %', child;
  end if;
end"""

# A sequence never goes back, and is left alone by a user who may not move it.
ADVANCE_SEQUENCES = """\
declare target regclass := {table}; serial record; highest bigint;
begin
  for serial in
    select attname, seqrelid, seqstart from pg_attribute
    join pg_sequence
      on seqrelid = pg_get_serial_sequence(attrelid::regclass::text, attname)::regclass
    where attrelid = target and lower(attname) in (select lower(unnest(array[{columns}])))
      and not attisdropped and seqincrement > 0 and has_sequence_privilege(seqrelid, 'update')
  loop
    execute format('select max(%I) from %s', serial.attname, target) into highest;
    if highest > coalesce(pg_sequence_last_value(serial.seqrelid), serial.seqstart - 1) then
      perform setval(serial.seqrelid, greatest(highest, nextval(serial.seqrelid) - 1));
    end if;
  end loop;
end"""

# `create table T (ID int)` makes "t" and "id", but a script must quote "T" and "ID".
MAKE_ALIAS = """\
declare target regclass := {table}; listed text; exact boolean;
begin
  select string_agg(format('%I as %I', own, ours), ', '), bool_and(own = ours) into listed, exact
  from unnest(array[{columns}]) as ours, coalesce(
    (select attname::text from pg_attribute where attrelid = target and attname = ours),
    (select attname from pg_attribute where attrelid = target and lower(attname) = lower(ours)),
    ours) as own;
  if not exact or to_regclass({alias}) is distinct from target then
    execute format('create temp view %s as select %s from %s', {alias}, listed, target);
  end if;
end"""
DROP_ALIAS = """\
begin
  if exists (select from pg_class where oid = to_regclass('pg_temp.' || {alias}) and relkind = 'v')
    then execute 'drop view ' || {alias};
  end if;
end"""


class Postgresql(Dialect):
    name = "postgresql"
    title = "PostgreSQL"
    client = "psql -v ON_ERROR_STOP=1 -f {file} DATABASE"

    dollar_quotes = True

    # What a backslash means in plain quotes depends on a setting of the server.
    unusual = r"[\\\r]"
    suspects = "\0\r\\"
    non_finite: Mapping[str, str] = {
        "NaN": "'NaN'::float8",
        "inf": "'inf'::float8",
        "-inf": "'-inf'::float8",
    }
    binary_quotes = ("decode('", "', 'hex')")

    most_name_bytes = 63
    most_digits = 1000
    types: Mapping[str, str] = {
        **Dialect.types,
        "text": "text",
        "key": "text",
        "json": "json",
        "binary": "bytea",
        "binary key": "bytea",
    }

    settings = ("set client_encoding = 'UTF8'",)
    begin = "begin"
    upserts_on_conflict = True

    def unusual_strings(self, texts: pl.Series) -> pl.Series:
        return "E'" + texts.str.replace_many(["\\", "'", "\r"], ["\\\\", "''", "\\r"]) + "'"

    def name_fault(self, name: str) -> str:
        if name in SYSTEM_COLUMNS:
            return "is that of a system column in PostgreSQL"
        return super().name_fault(name)

    def insert_into(self, table: Table) -> str:
        return f"{super().insert_into(table)} overriding system value"

    def guards(self, table: Table, mode: str) -> list[str]:
        return [self._block(REFUSE_CASCADE, table)] if mode == "replace" else []

    def after_rows(self, table: Table) -> list[str]:
        return [self._block(ADVANCE_SEQUENCES, table)]

    def alias(self, table: Table) -> Alias:
        if _folded(table) == table and all(name == name.lower() for name in table.columns):
            return Alias(table)
        opening, closing = self._block(MAKE_ALIAS, table), self._block(DROP_ALIAS, table)
        return Alias(replace(table, schema=None), [opening], [closing])

    def create_table(self, table: Table, columns: Sequence[Column]) -> str:
        create = super().create_table(table, columns)
        if _folded(table) == table:
            return create
        missing = f"to_regclass({self.string(self.qualified(_folded(table)))}) is null"
        return _do(f"begin if {missing} then\n{create};\nend if; end")

    def _block(self, code: str, table: Table) -> str:
        """The table is the one of that exact name or, failing that, the one in small letters."""
        exact, folded = (self.string(self.qualified(t)) for t in (table, _folded(table)))
        found = exact if exact == folded else f"coalesce(to_regclass({exact})::text, {folded})"
        columns = ", ".join(map(self.string, table.columns))
        return _do(
            code.format(table=found, columns=columns, alias=self.string(self.quoted(table.name)))
        )


def _folded(table: Table) -> Table:
    return replace(table, name=table.name.lower(), schema=table.schema and table.schema.lower())


def _do(code: str) -> str:
    tag = "$$"
    while tag in code:
        tag = f"$_{tag[1:]}"
    return f"do {tag}\n{code}\n{tag}"


DIALECT = Postgresql()
