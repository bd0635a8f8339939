"""Deleting the rows that a replace replaces, without changing any other table."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from functools import cache
from typing import TYPE_CHECKING

import polars as pl
import sqlalchemy as sa

from donkey.core.errors import ConfigError
from donkey.core.schema import fold_name
from donkey.sql.bulk.loader import POSITION, Loader
from donkey.sql.connection import driver_error, module_name
from donkey.sql.dialects import Table
from donkey.sql.dialects.tables import parent_of
from donkey.sql.foreign_keys import ForeignKeys
from donkey.sql.stored import StoredTable
from donkey.sql.structure.reflection import reflect_foreign_keys

if TYPE_CHECKING:
    from donkey.sql.bulk.generic import GenericLoader
    from donkey.sql.databases.mysql import Mysql
    from donkey.sql.dialects import mysql

Children = Mapping[str, Sequence[tuple[Table, bool]]]
"""By a parent's folded name: each table that refers to it, with a referring column, and whether
a delete may change that table."""

POSTGRESQL_MAY_KEEP_ROWS = """
select case relkind when 'r' then 'only' else '' end from pg_class c
where oid = cast(:table as regclass) and has_table_privilege(oid, 'select') and (
  relhasrules or row_security_active(oid)
  or exists (select from pg_trigger where tgrelid = c.oid and not tgisinternal))"""
# Unlike reflection, it finds the children that are in other schemas.
MYSQL_CHILDREN = """
select referenced_table_name, table_schema, table_name, column_name
from information_schema.key_column_usage
where referenced_table_schema = coalesce(:schema, database()) and ordinal_position = 1"""
MYSQL_DENIED = 1142


class Emptier:
    """Make one for each use: it reads the catalog once, and a user's statement may change that."""

    def __init__(self, loader: Loader, foreign_keys: ForeignKeys) -> None:
        self.loader, self.foreign_keys = loader, foreign_keys
        self.connection, self.dialect = loader.connection, loader.dialect
        self._children = cache(self._read_children)
        self._kinds = cache(self.connection.catalog.table_kinds)

    def clear(self, tables: Sequence[Table]) -> None:
        """Empty tables, each before those that it refers to."""
        ordered, has_cycle = self.foreign_keys.order(tables) if tables[1:] else (tables, False)
        if has_cycle:
            self._clear_cycle(ordered)
        else:
            for table in reversed(ordered):
                self._delete(table)

    def count_undeleted(self, table: Table) -> int:
        """The rows that are left after `clear`, in a database where a trigger can keep some."""
        return 0

    def refuse_cascades(self, table: Table, together: Sequence[Table] = ()) -> None:
        """Fail if a delete would change a table that is not emptied `together` with this one."""
        self._refuse_children(table, self._find_cascades(table), together, "would cascade into")

    def lock(self, table: Table) -> None:
        """Have a second replace wait until our transaction ends, where a delete alone does not."""
        self.loader.execute_all(self.dialect.lock(table))

    def find_slices(self, stored: StoredTable, table: Table, values: pl.DataFrame) -> list[int]:
        """The positions of the values that rows have. A column is all null, or has no null."""
        names, _ = self._split_by_nulls(table, values)
        same = " and ".join(f"t.{name} = c.{name}" for name in names) or "1 = 1"
        with self.loader.stage_with_positions(stored, table, values) as stage:
            # With `exists` and no index, SQLite would scan the table for each value that it lacks.
            filled = (
                f"select distinct {', '.join(names) or 1} from {self.dialect.qualify(table)}"
                f" where {self._match_slices(table, values, stage)}"
            )
            sql = f"select {POSITION} from ({filled}) t join {stage} c on {same} order by 1"
            found = self.connection.execute(sql)
        return [at for (at,) in found]

    def clear_slices(
        self, stored: StoredTable, table: Table, values: pl.DataFrame, children: Sequence[Table]
    ) -> None:
        """Delete the rows that have these values, as in `find_slices`, and first their children."""
        with self.loader.stage(stored, table, values) as stage:
            where = self._match_slices(table, values, stage)
            for child in children:
                self._delete(child, self.dialect.has_parent(child, table, where))
            self._delete(table, where)

    def _match_slices(self, table: Table, values: pl.DataFrame, stage: str) -> str:
        """A condition on the table's row: it has some of the values, which `stage` holds."""
        names, nulls = self._split_by_nulls(table, values)
        conditions = [f"{name} is null" for name in nulls]
        if listed := ", ".join(names):
            conditions.append(f"({listed}) in (select {listed} from {stage})")
        return " and ".join(conditions)

    def _split_by_nulls(self, table: Table, values: pl.DataFrame) -> tuple[list[str], list[str]]:
        """The quoted names of the columns that have values, and of the others."""
        pairs = list(zip(map(self.dialect.quote, table.columns), values, strict=True))
        nulls = [name for name, own in pairs if own.has_nulls()]
        return [name for name, _ in pairs if name not in nulls], nulls

    def _delete(self, table: Table, where: str = "") -> None:
        self.lock(table)
        self.refuse_cascades(table)
        self.loader.execute_all(self.dialect.clear(table, where))

    def _clear_cycle(self, tables: Sequence[Table]) -> None:
        """With the database's checks off, so no other table may refer to them."""
        for table in tables:
            self.refuse_cascades(table, tables)
            children = self._find_children(table)
            self._refuse_children(table, children, tables, "would leave orphans in")
        with self.foreign_keys.suspend_checks(tables):
            self.loader.execute_all(map(self.dialect.delete, tables))

    def _read_children(self, schema: str | None) -> Children:
        children = defaultdict(list)
        for name, keys in reflect_foreign_keys(self.connection, schema).items():
            for key in keys:
                child = Table(name, key.columns[:1], schema=schema)
                cascades = key.on_delete not in ("no action", "restrict")
                children[fold_name(key.parent)].append((child, cascades))
        return children

    def _find_children(self, table: Table) -> list[Table]:
        return [child for child, _ in self._children(table.schema).get(fold_name(table.name), ())]

    def _is_view(self, table: Table) -> bool:
        return self._kinds(table.schema).get(table.name) == "view"

    def _find_cascades(self, table: Table) -> list[Table]:
        """The other tables that deleting a row would change. A view's triggers may reach any."""
        children = self._children(table.schema)
        parents = children if children and self._is_view(table) else [fold_name(table.name)]
        return [
            child
            for parent in parents
            for child, cascades in children.get(parent, ())
            if cascades and (table.slice or child.name != table.name)
        ]

    def _refuse_children(
        self, table: Table, children: Iterable[Table], together: Sequence[Table], harm: str
    ) -> None:
        for child in self._exclude(children, together):
            where = f"{self.dialect.quote_all(child.columns)} is not null"
            count = f"select count(*) from {self.dialect.qualify(child)} where {where}"
            if self.connection.execute(count)[0][0]:
                raise ConfigError(f"replacing the rows of {table.name} {harm} {child.name}")

    def _exclude(self, tables: Iterable[Table], others: Sequence[Table]) -> list[Table]:
        default = self.connection.engine.dialect.default_schema_name
        excluded = {(other.schema or default, other.name) for other in others}
        return [table for table in tables if (table.schema or default, table.name) not in excluded]


class SqliteEmptier(Emptier):
    def count_undeleted(self, table: Table) -> int:
        count = f"select count(*) from {self.dialect.qualify(table)}"
        return int(self.connection.execute(count)[0][0])


class PostgresqlEmptier(Emptier):
    def count_undeleted(self, table: Table) -> int:
        name, execute = self.dialect.qualify(table), self.connection.execute
        found = execute(POSTGRESQL_MAY_KEEP_ROWS, table=name)
        return execute(f"select count(*) from {found[0][0]} {name}")[0][0] if found else 0

    def refuse_cascades(self, table: Table, together: Sequence[Table] = ()) -> None:
        self.loader.execute_all(self.dialect.guards(table, "replace", together))

    def _clear_cycle(self, tables: Sequence[Table]) -> None:
        for table in tables:
            self.lock(table)
            self.refuse_cascades(table, tables)
        self.loader.execute_all(self.dialect.clear_together(tables))


class MysqlEmptier(Emptier):
    connection: Mysql
    dialect: mysql.Mysql
    _emptied: Sequence[Table] = ()

    def clear(self, tables: Sequence[Table]) -> None:
        self._emptied = tables
        super().clear(tables)

    def refuse_cascades(self, table: Table, together: Sequence[Table] = ()) -> None:
        super().refuse_cascades(table, together)
        if self.connection.execute(f"select {self.dialect.sees_children(table)}")[0][0]:
            return
        try:
            self.connection.execute(self.dialect.probe_schema(table))
        except sa.exc.DBAPIError as error:
            if driver_error(error).args[0] != MYSQL_DENIED:
                raise
            raise ConfigError(
                f"replace cannot see all the tables that may refer to {table.name},"
                " so its delete might cascade into one",
                "Grant this user `references` on the whole database, which shows no rows.",
            ) from None

    def find_slices(self, stored: StoredTable, table: Table, values: pl.DataFrame) -> list[int]:
        """Only a read that locks sees what another run has committed, and waits for the rest."""
        names, nulls = self._split_by_nulls(table, values)
        same = [*(f"t.{name} = c.{name}" for name in names), *(f"t.{n} is null" for n in nulls)]
        with self.loader.stage_with_positions(stored, table, values) as stage:
            joined = f"{stage} c join {self.dialect.qualify(table)} t on {' and '.join(same)}"
            found = self.connection.execute(f"select distinct {POSITION} from {joined} for update")
        return sorted(at for (at,) in found)

    def _delete(self, table: Table, where: str = "") -> None:
        """MySQL checks row by row, so rows that refer to each other can't be deleted together."""
        # The dialect's statements change this, and may fail before they have changed it back.
        self.connection.set_session({"foreign_key_checks": "@@foreign_key_checks"})
        try:
            super()._delete(table, where)
        except sa.exc.IntegrityError:
            identify, keys = self.foreign_keys.identify, self.foreign_keys.of(table)
            own = [k.columns[0] for k in keys if identify(parent_of(table, k)) == identify(table)]
            if where or not own:
                raise
            self.loader.check_writable(table, ["update"])
            nulls = ", ".join(f"{name} = null" for name in map(self.dialect.quote, own))
            try:
                self.connection.execute(f"update {self.dialect.qualify(table)} set {nulls}")
            except sa.exc.IntegrityError:
                self._clear_cycle([table])
            super()._delete(table)

    def _read_children(self, schema: str | None) -> Children:
        children = defaultdict(list)
        for parent, owner, name, column in self.connection.execute(MYSQL_CHILDREN, schema=schema):
            children[fold_name(parent)].append((Table(name, [column], schema=owner), True))
        return children

    def _find_cascades(self, table: Table) -> list[Table]:
        """The query scans all foreign keys. A table whose children are all emptied needs none."""
        is_one_of_many = self._emptied[1:] and not self._is_view(table)
        if is_one_of_many and not self._exclude(self._find_children(table), self._emptied):
            return []
        found = self.connection.execute(self.dialect.cascades(table))
        return [Table(child, [column], schema=schema) for schema, child, column in found]


class GenericEmptier(Emptier):
    """With no temporary tables, and no way to switch checks off."""

    loader: GenericLoader

    def find_slices(self, stored: StoredTable, table: Table, values: pl.DataFrame) -> list[int]:
        return self.loader.find_stored_keys(stored, table, values)

    def clear_slices(
        self, stored: StoredTable, table: Table, values: pl.DataFrame, children: Sequence[Table]
    ) -> None:
        if children:
            raise ConfigError(f"in this database, the slices of {table.name} can't have children")
        self.refuse_cascades(table)
        for row in values.iter_rows():
            self.loader.delete_equal(table, row)

    def _clear_cycle(self, tables: Sequence[Table]) -> None:
        for table in reversed(tables):
            self._delete(table)


def emptier_for(loader: Loader, foreign_keys: ForeignKeys) -> Emptier:
    kinds = {"sqlite": SqliteEmptier, "postgresql": PostgresqlEmptier, "mysql": MysqlEmptier}
    return kinds.get(module_name(loader.connection.address), GenericEmptier)(loader, foreign_keys)
