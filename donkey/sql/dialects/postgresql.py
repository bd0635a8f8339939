"""PostgreSQL, through `psql`."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import polars as pl

from donkey.sql.dialects.base import (
    WHY_VALUE_GUARD,
    WOULD_CHANGE,
    Dialect,
    any_slice,
    parent_exists,
)
from donkey.sql.dialects.tables import Alias, ColumnNeeds, Table
from donkey.sql.structure.model import TableStructure

SYSTEM_COLUMNS = ("cmax", "cmin", "ctid", "tableoid", "xmax", "xmin")

# `only` spares the tables that inherit from this one. A partitioned table has no rows of its own.
ON_OWN_ROWS = """\
declare target regclass := {table}; kind text := (select relkind from pg_class where oid = target);
  own text := case kind when 'r' then 'only ' else '' end || target;
begin
  {statement};
end"""
# It lets others read. It also keeps them from adding a row that refers to one of ours.
LOCK = "if kind <> 'f' then execute format('lock table %s in exclusive mode', own); end if"
DELETE = "execute format('delete from %s', own)"
OWN_NAME = """coalesce((select attname::text from pg_attribute where attrelid = {table}
      and lower(attname) = lower({name}) order by attname = {name} desc limit 1), {name})"""
# Foreign keys are checked at the end of a statement.
DELETE_TOGETHER = """\
begin
  execute (select 'with ' || string_agg(format('d%s as (delete from %s %s)', oid,
    case relkind when 'r' then 'only' end, oid::regclass), ', ') || ' select'
  from pg_class where oid = any({tables}));
end"""

# A delete reaches through views and rules, and into partitions. A child may hide its rows.
REFUSE_CASCADE = """\
declare target regclass := {table}; child record; changed boolean;
begin
  for child in
    with recursive reached (id) as (
      select target::oid
      union
      select below from reached join (
        select ev_class, refobjid from pg_rewrite as r join pg_depend on objid = r.oid
        where classid = 'pg_rewrite'::regclass and refclassid = 'pg_class'::regclass
        union all
        select inhparent, inhrelid from pg_inherits join pg_class on oid = inhrelid
        where relispartition) as links (above, below) on above = id)
    select conrelid::regclass as name, attname, row_security_active(conrelid)
      or not has_column_privilege(conrelid, attnum, 'select') as hidden
    from pg_constraint join reached on id = confrelid
    join pg_attribute on attrelid = conrelid and attnum = conkey[1]
    where confdeltype in ('c', 'n', 'd'){spared} and ({own_rows_stay}row_security_active(conrelid)
      or conrelid not in (select target union select relid from pg_partition_tree(target)))
    union all
    select inhrelid::regclass, 'tableoid', false from pg_inherits join reached on id = inhparent
    where inhparent <> target and inhrelid not in (select id from reached)
  loop
    if child.hidden then
      raise feature_not_supported using message = format(
        'replacing these rows would cascade into %s, if it has rows that this user cannot see',
        child.name);
    end if;
    execute format('select exists (select from %s where %I is not null)', child.name, child.attname)
      into changed;
    if changed then
      raise feature_not_supported using message = format(
        'replacing these rows would cascade into %s', child.name);
    end if;
  end loop;
end"""

# The columns that take their ids from a sequence, which they need not own.
SEQUENCES = """\
from pg_attribute left join pg_attrdef on (adrelid, adnum) = (attrelid, attnum)
    and atttypid = any(array['int2', 'int4', 'int8']::regtype[])
  join pg_sequence on seqrelid = coalesce(pg_get_serial_sequence(attrelid::regclass::text, attname),
    substring(pg_get_expr(adbin, adrelid) from '^nextval[(]''([^'']+)''::regclass[)]$'))::regclass
  where attrelid = any({tables}) and not attisdropped and seqincrement > 0{written}"""
MAY_ADVANCE = """\
has_sequence_privilege(seqrelid, 'update') and has_sequence_privilege(seqrelid, 'select, usage')
  and has_column_privilege(attrelid, attnum, 'select')"""
# A sequence never goes back.
ADVANCE_SEQUENCES = """\
declare c record; begin
  for c in select * {sequences}
  loop begin
    execute format('select setval($1, greatest(max(%I), nextval($1) - 1)) from %s
      having max(%1$I) > coalesce(pg_sequence_last_value($1), $2 - 1)',
      c.attname, c.attrelid::regclass) using c.seqrelid, c.seqstart;
  exception when insufficient_privilege then
    raise warning 'this user may not advance the sequence of % past the new ids', c.attname;
  end; end loop;
end"""

REFUSE_LOSSES = """\
declare name text; begin
  for name in select relname || '.' || column_name
  from (values {needs}) as sent (t, c, places, lossy)
  join pg_class on oid = t::regclass
  join information_schema.columns on lower(column_name) = lower(c)
    and (quote_ident(table_schema), table_name) = (relnamespace::regnamespace::text, relname)
  where (coalesce(numeric_scale, datetime_precision) < places or udt_name = any(lossy::text[]))
    and not exists (select from pg_attribute
      where attrelid = t::regclass and attname = c and attname <> column_name)
  loop raise '%{complaint}', name; end loop;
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
    needs_escaping = r"[\\\r]"
    special_characters = "\0\r\\"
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
        "short text": "varchar({length})",
        "key": "text",
        "json": "json",
        "any number": "numeric",
        "binary": "bytea",
        "binary key": "bytea",
    }
    limits_keys = False
    has_several_counters = True
    schema_wide_names = ("index",)

    settings = ("set client_encoding = 'UTF8'",)
    begin = "begin"
    # At a higher level, the delete would not see the rows of a replace that it waited for.
    begin_replace = ("begin isolation level read committed",)
    upserts_on_conflict = rounds_places = True
    lossy_types: Mapping[str, Sequence[str]] = {
        "float": ["float4"],
        "double": ["float4", "float8"],
        "day": ["time", "timetz"],
        "time of day": ["date"],
        "offset": ["time", "timestamp"],
    }

    def escape_strings(self, texts: pl.Series) -> pl.Series:
        return "E'" + texts.str.replace_many(["\\", "'", "\r"], ["\\\\", "''", "\\r"]) + "'"

    def name_fault(self, name: str) -> str:
        if name in SYSTEM_COLUMNS:
            return "is that of a system column in PostgreSQL"
        return super().name_fault(name)

    def insert_into(self, table: Table) -> str:
        return f"{super().insert_into(table)} overriding system value"

    def on_conflict(self, table: Table) -> str:
        """An identity can't be updated, even to its own value. One that differs fails a cast."""
        if not (fixed := [name for name in table.updated if name in table.identities]):
            return super().on_conflict(table)
        others = replace(table, updated=table.without(fixed).updated or table.keys)
        stored, sent = (
            self.quote_all(fixed, f"{t}.") for t in (self.quote(table.name), "excluded")
        )
        return (
            f"{super().on_conflict(others)}\nwhere case when ({stored}) = ({sent}) then true\n"
            f"  else concat('an upsert cannot change the identity ', {stored})::boolean end"
        )

    def lock(self, table: Table) -> list[str]:
        why = "-- Make a second replace wait, so that the two do not add up.\n"
        return [why + self._block(ON_OWN_ROWS, table, statement=LOCK)]

    def clear(self, table: Table, where: str = "") -> list[str]:
        condition = where and f" || {self.string(f' where {where}')}"
        why = "-- Delete its own rows, but not those of tables that inherit from it.\n"
        return [why + self._block(ON_OWN_ROWS, table, statement=DELETE + condition)]

    def clear_slices(
        self, table: Table, slices: Sequence[Sequence[str]], child: Table | None = None
    ) -> list[str]:
        """The tables may spell their columns in another letter case, so `format` fills them in."""
        arguments = ["target", f"({self.find(table)})::regclass"]

        def mark(name: str, relation: str = arguments[1]) -> str:
            arguments.append(OWN_NAME.format(name=self.string(name), table=relation))
            return f"%{len(arguments)}$I"

        escaped = ([text.replace("%", "%%") for text in own] for own in slices)
        where = any_slice(list(map(mark, table.slice)), escaped)
        if child:
            pairs = zip(child.keys, table.keys, strict=False)
            keys = [(mark(ours, "target"), mark(theirs)) for ours, theirs in pairs]
            where = parent_exists("%1$s", "%2$s", keys, where)
        listed = ",\n    ".join([self.string(f" where {where}"), *arguments])
        return [self._block(ON_OWN_ROWS, child or table, statement=f"{DELETE} || format({listed})")]

    def guards(self, table: Table, mode: str, together: Sequence[Table] = ()) -> list[str]:
        spared = f" and conrelid <> all({self._regclasses(together)})" if together else ""
        more = {"spared": spared, "own_rows_stay": "true or " if table.slice else ""}
        why = "-- Stop if the delete would change another table, even a hidden one.\n"
        return [why + self._block(REFUSE_CASCADE, table, **more)] if mode == "replace" else []

    def clear_together(self, tables: Sequence[Table]) -> list[str]:
        why = "-- These tables may refer to each other, so one statement empties them all.\n"
        return [why + do_block(DELETE_TOGETHER.format(tables=self._regclasses(tables)))]

    def move(self, source: Table, table: Table, is_upsert: bool) -> str:
        """A statement that copies rows from one table into another with the same columns."""
        select = f"select {self.quote_all(table.columns)} from {self.qualify(source)}"
        return f"{self.insert_into(table)} {select} {self.on_conflict(table) if is_upsert else ''}"

    def _regclasses(self, tables: Sequence[Table]) -> str:
        return f"array[{', '.join(map(self.find, tables))}]::regclass[]"

    def after_rows(self, table: Table) -> list[str]:
        return [self.advance_sequences([table])]

    def advance_sequences(self, tables: Sequence[Table]) -> str:
        block = do_block(ADVANCE_SEQUENCES.format(sequences=self._sequences(tables)))
        return (
            f"-- Move any counter past these ids, so that the next insert gets a new one.\n{block}"
        )

    def value_guards(self, needs: Sequence[ColumnNeeds]) -> list[str]:
        rows = ",\n    ".join(
            f"({self.find(own.table)}, {self.string(own.name)}, {own.places},"
            f" '{{{','.join(own.lossy_types)}}}')"
            for own in needs
        )
        code = REFUSE_LOSSES.format(needs=rows, complaint=WOULD_CHANGE)
        return [WHY_VALUE_GUARD + do_block(code)]

    def fixed_sequences(self, table: Table) -> str:
        """A query for the columns whose sequences `after_rows` may not move."""
        return f"select attname {self._sequences([table])} and not ({MAY_ADVANCE})"

    def _sequences(self, tables: Sequence[Table]) -> str:
        """One table may be large and get few rows, so only its written columns are scanned."""
        columns = ", ".join(self.string(name) for name in tables[0].columns)
        written = f"\n    and lower(attname) in (select lower(unnest(array[{columns}])))"
        return SEQUENCES.format(tables=self._regclasses(tables), written=written * (not tables[1:]))

    def alias(self, table: Table) -> Alias:
        if not has_capitals(table) and all(name == name.lower() for name in table.columns):
            return Alias(table)
        why = "-- The table may spell these names in another letter case.\n"
        opening, closing = why + self._block(MAKE_ALIAS, table), self._block(DROP_ALIAS, table)
        return Alias(replace(table, schema=None), [opening], [closing])

    def create_unless_found(self, table: Table, structure: TableStructure) -> list[str]:
        *types, create = self.create_statements(table, structure)
        if has_capitals(table):
            missing = f"to_regclass({self.find(table)}) is null"
            create = do_block(f"begin if {missing} then\n{create};\nend if; end")
        return [*types, create]

    def _block(self, code: str, table: Table, **more: str) -> str:
        columns, alias = map(self.string, table.columns), self.string(self.quote(table.name))
        return do_block(
            code.format(table=self.find(table), columns=", ".join(columns), alias=alias, **more)
        )

    def find(self, table: Table) -> str:
        """The table is the one of that exact name or, failing that, the one in small letters."""
        exact, folded = (self.string(self.qualify(t)) for t in (table, _fold_table(table)))
        return exact if exact == folded else f"coalesce(to_regclass({exact})::text, {folded})"


def _fold_table(table: Table) -> Table:
    return replace(table, name=table.name.lower(), schema=table.schema and table.schema.lower())


def has_capitals(table: Table) -> bool:
    return _fold_table(table) != table


def do_block(code: str) -> str:
    tag = "$$"
    while tag in code:
        tag = f"$_{tag[1:]}"
    return f"do {tag}\n{code}\n{tag}"


DIALECT = Postgresql()
