"""PostgreSQL, through `psql`."""

from collections.abc import Mapping

import polars as pl

from donkey.sql.dialects.base import Dialect, Statement, Table

REFUSE_CASCADE = """\
declare child regclass := (
  select conrelid from pg_constraint
  where confrelid = {table}::regclass and conrelid <> confrelid and confdeltype in ('c', 'n', 'd')
  limit 1);
begin
  if child is not null then
    raise 'replacing these rows would cascade into %', child;
  end if;
end"""

# A sequence never goes back, and is left alone by a user who may not move it.
ADVANCE_SEQUENCES = """\
declare serial record; highest bigint;
begin
  for serial in
    select attname, seqrelid, seqstart from pg_attribute
    join pg_sequence
      on seqrelid = pg_get_serial_sequence(attrelid::regclass::text, attname)::regclass
    where attrelid = {table}::regclass and attname in ({columns})
      and not attisdropped and seqincrement > 0 and has_sequence_privilege(seqrelid, 'update')
  loop
    execute format('select max(%I) from %s', serial.attname, {table}) into highest;
    if highest > coalesce(pg_sequence_last_value(serial.seqrelid), serial.seqstart - 1) then
      perform setval(serial.seqrelid, greatest(highest, nextval(serial.seqrelid) - 1));
    end if;
  end loop;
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

    def unusual_strings(self, texts: pl.Series) -> pl.Series:
        return "E'" + texts.str.replace_many(["\\", "'", "\r"], ["\\\\", "''", "\\r"]) + "'"

    def insert_into(self, table: Table) -> str:
        return f"{super().insert_into(table)} overriding system value"

    def upsert(self, table: Table) -> Statement:
        return Statement(self.insert(table).head, f"\n{self.on_conflict(table)}")

    def guards(self, table: Table, mode: str) -> list[str]:
        return [self._block(REFUSE_CASCADE, table)] if mode == "replace" else []

    def after_rows(self, table: Table) -> list[str]:
        return [self._block(ADVANCE_SEQUENCES, table)]

    def _block(self, code: str, table: Table) -> str:
        columns = ", ".join(map(self.string, table.columns))
        code = code.format(table=self.string(self.qualified(table)), columns=columns)
        tag = "$$"
        while tag in code:
            tag = f"$_{tag[1:]}"
        return f"do {tag}\n{code}\n{tag}"


DIALECT = Postgresql()
