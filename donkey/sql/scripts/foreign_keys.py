"""The layouts that mind foreign keys, in each dialect.

A script can't know whether its tables exist, so each works both ways. Only the tables whose rows
may come before their parents' get more than plain inserts.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property

from donkey.sql.dialects import Dialect, Table
from donkey.sql.dialects.mssql import DIALECT as MSSQL
from donkey.sql.dialects.mssql import if_block
from donkey.sql.dialects.mysql import DIALECT as MYSQL
from donkey.sql.dialects.postgresql import DIALECT as POSTGRESQL
from donkey.sql.dialects.postgresql import do_block, has_capitals
from donkey.sql.dialects.tables import parent_of
from donkey.sql.scripts.layout import Layout, Section
from donkey.sql.structure.model import ForeignKey, Index

POSTGRESQL_NAMESAKES = """\
declare name text; begin
  foreach name in array array[{names}] loop
    if to_regclass(name) is null and to_regclass(lower(name)) is not null then
      raise '% exists in small letters: write this script with --no-create', name;
    end if;
  end loop;
end"""
POSTGRESQL_UNLESS_KEYED = """\
begin
  if not exists (select from pg_constraint
    where conrelid = {table}::regclass and confrelid = {parent}::regclass)
  then
    {additions};
  end if;
end"""
# The server needs some hundred times a statement's size to parse it.
MOST_JOINED_CHARACTERS = 2_000_000
SQLITE_ORPHANS = """\
-- The shell checks no foreign keys, so raise an error for a row that breaks one.
select json_extract('{{}}', 'a row of ' || "table" || ' has no parent in ' || parent)
from (values {tables}), pragma_foreign_key_check(column1, column2)"""
# Makes a query that names the first broken key, from the keys that the tables really have.
MYSQL_ORPHANS = """\
set @donkey_orphans = (
  select concat('select coalesce(', coalesce(group_concat(probe), 'null'),
    ', null) into @donkey_fault')
  from (select concat(
    '(select ', quote(concat('a row of ', table_name, ' breaks its foreign key ', constraint_name)),
    ' from ', {table_schema}, '.', {table_name}, ' c where ',
    group_concat('c.', {column_name}, ' is not null' separator ' and '),
    ' and not exists (select 1 from ', {referenced_table_schema}, '.', {referenced_table_name},
    ' p where ',
    group_concat('p.', {referenced_column_name}, ' = c.', {column_name} separator ' and '),
    ') limit 1)') as probe
  from information_schema.key_column_usage
  where referenced_table_name is not null
  group by table_schema, table_name, constraint_name, referenced_table_schema, referenced_table_name
  having max({involved})) as probes)"""
REMEMBER_CHECKS = "set @donkey_had_checks = @@foreign_key_checks"
CHECKS_OFF = "set foreign_key_checks = 0"
CHECKS_AS_BEFORE = "set foreign_key_checks = @donkey_had_checks"
MYSQL_NAMES = ("table_schema", "table_name", "column_name")


class StandardLayout(Layout):
    """A key to a table that comes earlier is made with its own table, and the others later."""

    def _forward_keys(self, section: Section) -> list[ForeignKey]:
        names = [other.table.name for other in self.sections]
        later = names[names.index(section.table.name) :]
        keys = section.structure.foreign_keys if section.structure and section.is_circular else ()
        return [key for key in keys if key.parent in later]

    def _add_keys(self, table: Table, keys: Sequence[ForeignKey]) -> list[str]:
        return [self.dialect.add(table, self.dialect.foreign_key(table, key)) for key in keys]

    def _add_indexes(self, is_wanted: Callable[[Index], bool]) -> list[str]:
        return [
            statement
            for section, structure in self.made
            for statement in self.dialect.add_indexes(
                section.table, [*filter(is_wanted, structure.indexes)]
            )
        ]

    def create(self) -> list[str]:
        statements = []
        for section, structure in self.made:
            forward = self._forward_keys(section)
            unique = (index for index in structure.indexes if index.unique)
            first = replace(
                structure,
                indexes=[replace(index, is_constraint=True) for index in unique],
                foreign_keys=[key for key in structure.foreign_keys if key not in forward],
            )
            statements += self.dialect.create_statements(section.table, first)
        return statements

    def defer_keys(self) -> list[str]:
        return ["set constraints all deferred"] * any(s.is_circular for s in self.sections)

    def complete(self) -> list[str]:
        statements = self._add_indexes(lambda index: not index.unique)
        for section, _ in self.made:
            statements += self._add_keys(section.table, self._forward_keys(section))
            for name, highest in sorted(section.highest_ids)[-1:]:
                table, column = self.dialect.qualify(section.table), self.dialect.quote(name)
                statements.append(f"alter table {table} alter {column} restart with {highest + 1}")
        return statements


class OracleLayout(StandardLayout):
    """Adding a key would commit the rows, so those of a cycle come first, and are deferred."""

    def create(self) -> list[str]:
        statements = super().create()
        for section, _ in self.made:
            keys = [
                replace(k, initially=k.initially or "immediate")
                for k in self._forward_keys(section)
            ]
            statements += self._add_keys(section.table, keys)
        return statements

    def complete(self) -> list[str]:
        return []

    def after_commit(self) -> list[str]:
        counters = (
            f"alter table {self.dialect.qualify(section.table)}"
            f" modify {self.dialect.quote(name)}"
            " generated by default as identity (start with limit value)"
            for section, _ in self.made
            for name, _ in section.highest_ids[:1]
        )
        return [*self._add_indexes(lambda index: not index.unique), *counters]


class MssqlLayout(StandardLayout):
    def create(self) -> list[str]:
        statements = ["create table #donkey_made (n int)"] if self.made else []
        for n, (section, structure) in enumerate(self.made):
            missing = f"{MSSQL.object_id(section.table)} is null"
            statements.append(if_block(missing, f"insert into #donkey_made values ({n})"))
            first = replace(structure, indexes=(), foreign_keys=())
            statements += self.dialect.create_statements(section.table, first)
        return statements

    def _alter_circular(self, how: str) -> list[str]:
        names = (MSSQL.qualify(section.table) for section in self.sections if section.is_circular)
        return [f"alter table {name} {how} constraint all" for name in names]

    def defer_keys(self) -> list[str]:
        return self._alter_circular("nocheck")

    def complete(self) -> list[str]:
        statements = self._alter_circular("with check check")
        for n, additions in self._additions():
            made = f"exists (select 1 from #donkey_made where n = {n})"
            statements.append(if_block(made, ";\n".join(additions)))
        return statements + (["drop table #donkey_made"] if self.made else [])

    def _additions(self) -> Iterator[tuple[int, list[str]]]:
        for n, (section, structure) in enumerate(self.made):
            if structure.indexes:
                yield n, self.dialect.add_indexes(section.table, structure.indexes)
        for n, (section, structure) in enumerate(self.made):
            if structure.foreign_keys:
                yield n, self._add_keys(section.table, structure.foreign_keys)


class PostgresqlLayout(StandardLayout):
    """Foreign keys are checked at the end of a statement, so the tables of a cycle share one.

    That needs no right to alter them, or to switch their checks off.
    """

    def __init__(self, dialect: Dialect) -> None:
        super().__init__(dialect)
        self._groups: dict[Section, list[Section]] = {}
        """For each section that shares a statement, all those that share it."""
        self._statements: dict[Section, str] = {}
        self._characters = 0

    def add(self, section: Section) -> None:
        table = section.table
        if section.is_circular is not False and section.mode != "changes" and table.columns:
            group = self._groups.get(self.sections[-1], []) if self.sections else []
            if any(other.table.name == table.name for other in group):
                group = []
            group.append(section)
            self._groups[section] = group
            section.staging = replace(table, name=f"donkey_rows_{len(self._groups)}", schema=None)
        super().add(section)

    def take_statement(self, section: Section, statement: str) -> bool:
        if self._characters + len(statement) > MOST_JOINED_CHARACTERS:
            return False
        self._characters += len(statement)
        self._statements[section], section.staging = statement, None
        return True

    def create(self) -> list[str]:
        statements = self._refuse_namesakes()
        for section, structure in self.made:
            late = self._late_keys(section)
            first = replace(
                structure,
                indexes=[index for index in structure.indexes if index.is_constraint],
                foreign_keys=[key for key in structure.foreign_keys if key not in late],
            )
            create = (
                POSTGRESQL.create_statements if section.is_own else POSTGRESQL.create_unless_found
            )
            unique = [i for i in structure.indexes if i.unique and not i.is_constraint]
            statements += create(section.table, first) + self._if_missing(section.table, unique)
        return list(dict.fromkeys(statements))

    def _if_missing(self, table: Table, indexes: Sequence[Index]) -> list[str]:
        statements = POSTGRESQL.add_indexes(table, indexes)
        return [sql.replace("index", "index if not exists", 1) for sql in statements]

    def _refuse_namesakes(self) -> list[str]:
        tables = (s.table for s in self.sections if s.is_own and has_capitals(s.table))
        names = ", ".join(POSTGRESQL.string(POSTGRESQL.qualify(table)) for table in tables)
        why = "-- Do not make a second table beside one of the same name in small letters.\n"
        return [why + do_block(POSTGRESQL_NAMESAKES.format(names=names))] if names else []

    def _late_keys(self, section: Section) -> list[ForeignKey]:
        """A table may refer to its own primary key as it is made."""
        own = section.table.name, set(section.structure.primary_key if section.structure else ())
        keys = self._forward_keys(section)
        parents = {key.parent for key in keys if (key.parent, set(key.parent_columns)) != own}
        return [key for key in keys if key.parent in parents]

    def defer_keys(self) -> list[str]:
        return []

    def before_rows(self, section: Section) -> list[str]:
        statements = super().before_rows(section)
        if staging := section.staging:
            name, quote_all = POSTGRESQL.qualify(staging), POSTGRESQL.quote_all
            statements.append(
                "-- These rows may come before those they refer to, so they are gathered first.\n"
                f"create temp table {name} on commit drop as select {quote_all(staging.columns)}"
                f" from {POSTGRESQL.qualify(section.alias.table)} with no data"
            )
            if section.mode == "upsert":
                statements.append(f"create unique index on {name} ({quote_all(staging.keys)})")
        return statements

    def after_rows(self, section: Section) -> list[str]:
        group = self._groups.get(section, [section])
        if section is not group[-1]:
            return []
        closings = [statement for member in group for statement in member.alias.closing]
        return [*self._join(list(filter(None, map(self._insert, group)))), *closings]

    def _insert(self, section: Section) -> str:
        if not section.staging:
            return self._statements.get(section, "")
        return POSTGRESQL.move(
            section.staging, section.alias.table, section.mode == "upsert"
        ).strip()

    def _join(self, inserts: list[str]) -> list[str]:
        if len(inserts) < 2:
            return inserts
        why = "-- These tables may refer to each other, so one statement fills them all."
        steps = ", ".join(f"step_{n} as (\n{sql}\n)" for n, sql in enumerate(inserts[:-1], 1))
        return [f"{why}\nwith {steps}\n{inserts[-1]}"]

    def complete(self) -> list[str]:
        statements = []
        for section, structure in self.made:
            plain = [i for i in structure.indexes if not (i.unique or i.is_constraint)]
            statements += self._if_missing(section.table, plain)
            statements += self._add_late_keys(section.table, self._late_keys(section))
        keys = (key for _, structure in self.made for key in structure.foreign_keys)
        if statements and any(key.initially == "deferred" for key in keys):
            why = "-- A table cannot be altered while its checks are pending."
            statements.insert(0, f"{why}\nset constraints all immediate")
        filled = [section.table for section in self.sections if section.table.columns]
        return [*statements, POSTGRESQL.advance_sequences(filled)] if filled else statements

    def _add_late_keys(self, table: Table, keys: list[ForeignKey]) -> Iterator[str]:
        for name in dict.fromkeys(key.parent for key in keys):
            own = [key for key in keys if key.parent == name]
            ours, theirs = map(POSTGRESQL.qualify, (table, parent_of(table, own[0])))
            code = POSTGRESQL_UNLESS_KEYED.format(
                table=POSTGRESQL.string(ours),
                parent=POSTGRESQL.string(theirs),
                additions=";\n    ".join(self._add_keys(table, own)),
            )
            yield f"-- Close the cycle, unless the table had this key already.\n{do_block(code)}"


class SqliteLayout(StandardLayout):
    def create(self) -> list[str]:
        statements = []
        for section, structure in self.made:
            first = replace(structure, indexes=[i for i in structure.indexes if i.is_constraint])
            statements += self.dialect.create_statements(section.table, first)
        return statements + self._add_indexes(
            lambda index: index.unique and not index.is_constraint
        )

    def defer_keys(self) -> list[str]:
        return ["pragma defer_foreign_keys = on"]

    def complete(self) -> list[str]:
        """Plain statements can't raise an error, but a wrong JSON path does, and is shown."""
        text, tables = self.dialect.string, (section.table for section in self.sections)
        listed = ", ".join(f"({text(t.name)}, {text(t.schema or 'main')})" for t in tables)
        indexes = self._add_indexes(lambda index: not index.unique)
        return [*indexes, SQLITE_ORPHANS.format(tables=listed)] if listed else []


class MysqlLayout(Layout):
    """Adding a key would commit, so all come first. In a cycle, a query checks them at the end."""

    @cached_property
    def _puts_off_checks(self) -> bool:
        """Ask it only when all the tables have come."""
        return bool(self.replaced) or any(s.is_circular is not False for s in self.sections)

    def before_rows(self, section: Section) -> list[str]:
        """The deletes of `changes` must cascade."""
        return [CHECKS_AS_BEFORE] * (self._puts_off_checks and section.mode == "changes")

    def after_rows(self, section: Section) -> list[str]:
        return [CHECKS_OFF] * len(self.before_rows(section))

    def create(self) -> list[str]:
        remember = [REMEMBER_CHECKS] * self._puts_off_checks
        if any(section.is_circular for section, _ in self.made):
            return [*remember, CHECKS_OFF, *super().create(), CHECKS_AS_BEFORE]
        return remember + super().create()

    def defer_keys(self) -> list[str]:
        why = "-- Rows may come before those they refer to, so keys are checked before the commit."
        return [f"{why}\n{CHECKS_OFF}"] * self._puts_off_checks

    def clear(self) -> list[str]:
        return list(map(self.dialect.delete, reversed(self.emptied)))

    def complete(self) -> list[str]:
        """Check the keys of these tables, and those that refer to values that may have changed."""
        if not self._puts_off_checks:
            return []
        involved = [MYSQL.among([section.table for section in self.sections])]
        involved += [MYSQL.among(self.replaced, "referenced_")] if self.replaced else []
        for table in (section.table for section in self.sections if section.mode == "upsert"):
            keys = ", ".join(map(MYSQL.string, table.keys))
            is_updated = f"referenced_column_name not in ({keys})"
            involved.append(f"{MYSQL.among([table], 'referenced_')} and {is_updated}")
        names = [start + name for start in ("", "referenced_") for name in MYSQL_NAMES]
        quoted = {name: f"concat('`', replace({name}, '`', '``'), '`')" for name in names}
        return [
            "-- Check the foreign keys that were put off, and raise an error if a row breaks one.\n"
            "set group_concat_max_len = 16777216",
            MYSQL_ORPHANS.format(involved="\n    or ".join(involved), **quoted),
            "prepare donkey_orphans from @donkey_orphans",
            "execute donkey_orphans",
            "deallocate prepare donkey_orphans",
            # Plain statements can't raise an error, but a wrong SQL mode does, and is quoted in it.
            "set sql_mode = coalesce(@donkey_fault, @@sql_mode)",
            CHECKS_AS_BEFORE,
        ]


LAYOUTS: dict[str, type[Layout]] = {
    "sqlite": SqliteLayout,
    "postgresql": PostgresqlLayout,
    "mysql": MysqlLayout,
    "mssql": MssqlLayout,
    "oracle": OracleLayout,
}


def layout_for(dialect: Dialect) -> Layout:
    return LAYOUTS.get(dialect.name, StandardLayout)(dialect)
