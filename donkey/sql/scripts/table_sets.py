"""The layout of a script of several tables, in each dialect.

A script can't know whether its tables exist, so each works both ways: it gives keys only to the
tables that it makes, and takes rows in any order where the tables have keys already.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

from donkey.sql.dialects import Dialect, Table
from donkey.sql.dialects.mssql import DIALECT as MSSQL
from donkey.sql.dialects.mssql import if_block
from donkey.sql.dialects.postgresql import DIALECT as POSTGRESQL
from donkey.sql.dialects.postgresql import do_block
from donkey.sql.dialects.tables import Alias
from donkey.sql.scripts.layout import Layout, Section
from donkey.sql.structure.model import ForeignKey, Index

# The rows of a table whose parents have not all come go to a temporary table of its name.
POSTGRESQL_WAIT = """\
begin
  if exists (select from pg_constraint, donkey_waiting as parent, donkey_waiting as child
    where child.n = {n} and conrelid = child.target and confrelid = parent.target)
  then
    create temp table {name} as table {view} with no data;{index}
    update donkey_waiting set move = {move} where n = {n};
  else
    create temp view {name} as table {view};
    delete from donkey_waiting where n = {n};
  end if;
end"""
# Foreign keys are checked at the end of a statement, so one moves all the rows that wait.
POSTGRESQL_MOVE = """\
begin
  execute (select concat('with ' || string_agg(format('m%s as (%s)', n, move), ', '), ' select')
    from donkey_waiting);
end"""
SQLITE_ORPHANS = """\
select json_extract('{{}}', 'a row of ' || "table" || ' has no parent in ' || parent)
from pragma_foreign_key_check({}, {})"""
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
  where referenced_table_name is not null and ({involved})
  group by table_schema, table_name, constraint_name,
    referenced_table_schema, referenced_table_name) as probes)"""
CHECKS_OFF = "set foreign_key_checks = 0"
CHECKS_AS_BEFORE = "set foreign_key_checks = @donkey_checks"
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
            forward, unique = (
                self._forward_keys(section),
                (i for i in structure.indexes if i.unique),
            )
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
                table, column = self.dialect.qualified(section.table), self.dialect.quoted(name)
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
            f"alter table {self.dialect.qualified(section.table)}"
            f" modify {self.dialect.quoted(name)}"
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
        names = (MSSQL.qualified(section.table) for section in self.sections if section.is_circular)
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
    """No row needs a right beyond `insert`, even in a cycle."""

    def __init__(self, dialect: Dialect) -> None:
        super().__init__(dialect)
        self._waiting: dict[str, Section] = {}
        """The tables that may have to wait for their parents, by name."""

    def alias(self, section: Section) -> Alias:
        table, n = section.table, len(self._waiting)
        if section.is_circular is False or section.mode == "changes":
            return super().alias(section)
        stand_in, view = replace(table, schema=None), self._view(table, n)
        if self._waiting.setdefault(table.name, section) is not section:
            return Alias(stand_in)
        name, is_upsert = POSTGRESQL.quoted(table.name), section.mode == "upsert"
        index = f"\n    create unique index on {name} ({POSTGRESQL.listed(table.keys)});"
        wait = POSTGRESQL_WAIT.format(
            n=n,
            name=name,
            view=view.name,
            index=index if is_upsert else "",
            move=POSTGRESQL.string(POSTGRESQL.move(stand_in, view, is_upsert)),
        )
        return Alias(stand_in, [POSTGRESQL.make_alias(table, view.name), do_block(wait)])

    def _view(self, table: Table, n: int) -> Table:
        return replace(table, name=f"donkey_target_{n}", schema=None)

    def _keys_first(self, section: Section) -> bool:
        return section.mode in ("upsert", "changes")

    def create(self) -> list[str]:
        rows = (f"({n}, {POSTGRESQL.is_missing(s.table)})" for n, (s, _) in enumerate(self.made))
        listed = ",\n  ".join(rows)
        statements = [
            f"create temp table donkey_made (n, is_made) on commit drop as values\n  {listed}"
        ]
        for section, structure in self.made:
            key = structure.primary_key if self._keys_first(section) else ()
            first = replace(structure, primary_key=key, indexes=(), foreign_keys=())
            statements += self.dialect.create_statements(section.table, first)
        return list(dict.fromkeys(statements)) if self.made else []

    def defer_keys(self) -> list[str]:
        found = (POSTGRESQL.find(section.table) for section in self._waiting.values())
        rows = ",\n  ".join(f"({n}, ({name})::regclass, '')" for n, name in enumerate(found))
        create = (
            f"create temp table donkey_waiting (n, target, move) on commit drop as values\n  {rows}"
        )
        return [create] if rows else []

    def after_rows(self, section: Section) -> list[str]:
        return [] if section.table.name in self._waiting else super().after_rows(section)

    def complete(self) -> list[str]:
        statements = []
        if self._waiting:
            statements += [do_block(POSTGRESQL_MOVE), "set local client_min_messages = warning"]
        for n, (name, section) in enumerate(self._waiting.items()):
            statements.append(f"drop view {self._view(section.table, n).name} cascade")
            statements.append(f"drop table if exists pg_temp.{self.dialect.quoted(name)}")
            statements += self.dialect.after_rows(section.table)
        indexes, keys = [], []
        for n, (section, structure) in enumerate(self.made):
            table, adding = section.table, []
            if structure.primary_key and not self._keys_first(section):
                adding.append(self.dialect.add(table, self.dialect.primary_key(structure)))
            indexes += self._if_made(n, adding + self.dialect.add_indexes(table, structure.indexes))
            keys += self._if_made(n, self._add_keys(table, structure.foreign_keys))
        return statements + indexes + keys

    def _if_made(self, n: int, statements: list[str]) -> list[str]:
        body = "".join(f"  {statement};\n" for statement in statements)
        made = f"(select is_made from donkey_made where n = {n})"
        return [do_block(f"begin if {made} then\n{body}end if; end")] if statements else []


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
        """The shell checks no foreign keys. A wrong JSON path raises an error, and is shown."""
        text = self.dialect.string
        checks = (
            SQLITE_ORPHANS.format(text(section.table.name), text(section.table.schema or "main"))
            for section in self.sections
        )
        return [*self._add_indexes(lambda index: not index.unique), *checks]


class MysqlLayout(Layout):
    """Adding a key would commit, so all come first. One query checks them after the rows."""

    def alias(self, section: Section) -> Alias:
        """Its deletes must cascade."""
        if section.mode == "changes":
            return Alias(section.table, [CHECKS_AS_BEFORE], [CHECKS_OFF])
        return super().alias(section)

    def create(self) -> list[str]:
        remember = "set @donkey_checks = @@foreign_key_checks"
        return [remember, CHECKS_OFF, *super().create(), CHECKS_AS_BEFORE]

    def defer_keys(self) -> list[str]:
        return [CHECKS_OFF]

    def clear(self) -> list[str]:
        return list(map(self.dialect.delete, reversed(self.emptied)))

    def clear_slices(self) -> list[str]:
        """They overwrite the variable that says how the checks were."""
        if not (statements := super().clear_slices()):
            return []
        keep, restore = "set @donkey_kept = @donkey_checks", "set @donkey_checks = @donkey_kept"
        return [keep, *statements, restore]

    def complete(self) -> list[str]:
        involved = [self._among("", [section.table for section in self.sections])]
        involved += [self._among("referenced_", self.replaced)] if self.replaced else []
        names = [start + name for start in ("", "referenced_") for name in MYSQL_NAMES]
        quoted = {name: f"concat('`', replace({name}, '`', '``'), '`')" for name in names}
        return [
            "set group_concat_max_len = 16777216",
            MYSQL_ORPHANS.format(involved="\n    or ".join(involved), **quoted),
            "prepare donkey_orphans from @donkey_orphans",
            "execute donkey_orphans",
            "deallocate prepare donkey_orphans",
            # Plain statements can't raise an error, but a wrong SQL mode does, and is quoted in it.
            "set sql_mode = coalesce(@donkey_fault, @@sql_mode)",
            CHECKS_AS_BEFORE,
        ]

    def _among(self, start: str, tables: Sequence[Table]) -> str:
        text = self.dialect.string
        pairs = (
            f"({text(t.schema) if t.schema else 'database()'}, {text(t.name)})" for t in tables
        )
        return f"({start}table_schema, {start}table_name) in ({', '.join(pairs)})"


LAYOUTS: dict[str, type[Layout]] = {
    "sqlite": SqliteLayout,
    "postgresql": PostgresqlLayout,
    "mysql": MysqlLayout,
    "mssql": MssqlLayout,
    "oracle": OracleLayout,
}


def layout_for(dialect: Dialect) -> Layout:
    return LAYOUTS.get(dialect.name, StandardLayout)(dialect)
