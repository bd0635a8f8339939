"""Which tables a database has, and their columns' types. `structure` reads their definitions."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from threading import RLock
from typing import Any

import sqlalchemy as sa
from sqlalchemy.engine.interfaces import ReflectedColumn

from donkey.core.errors import ConfigError
from donkey.core.schema import fold_name, match_name
from donkey.sql.dialects import Table

# Python's filters for warnings are global, so two threads must not swap them at once.
_FILTERS = RLock()

UNFINISHED = "donkey_unfinished_"
"""How the name of a new table starts while it is filled, where it can't have its own yet."""

IN_SCHEMA = """
    join pg_catalog.pg_namespace n on n.oid = c.relnamespace
    where n.nspname = coalesce(cast(:schema as text), current_schema())
"""
POSTGRESQL_KINDS = f"""
    select c.relname, case
        when c.relispartition then 'partition'
        when c.relkind in ('v', 'm') then 'view'
        when c.relkind = 'f' then 'foreign table'
        else '' end
    from pg_catalog.pg_class c {IN_SCHEMA} and c.relkind in ('r', 'p', 'v', 'm', 'f')
"""
POSTGRESQL_HEIRS = f"""
    select c.relname, array_agg(cast(heir.relname as text))
    from pg_catalog.pg_class c
    join pg_catalog.pg_inherits i on i.inhparent = c.oid
    join pg_catalog.pg_class heir on heir.oid = i.inhrelid and heir.relnamespace = c.relnamespace
    {IN_SCHEMA} and c.relkind = 'r' group by c.relname
"""
# What a schema holds beside tables and views. A column's own sequence goes with its table.
OTHER_OBJECTS = {
    "postgresql": """
    with n as (select oid from pg_catalog.pg_namespace
      where nspname = coalesce(cast(:schema as text), current_schema()))
    select case prokind when 'p' then 'procedure' else 'function' end, cast(proname as text)
    from pg_catalog.pg_proc p where pronamespace = (table n)
      and not exists (select from pg_catalog.pg_depend where deptype in ('e', 'i')
        and classid = cast('pg_proc' as regclass) and objid = p.oid)
    union select 'sequence', relname from pg_catalog.pg_class c
    where relkind = 'S' and relnamespace = (table n)
      and not exists (select from pg_catalog.pg_depend where deptype in ('a', 'e', 'i')
        and classid = cast('pg_class' as regclass) and objid = c.oid)
      and not exists (select from pg_catalog.pg_depend
        where refclassid = cast('pg_class' as regclass) and refobjid = c.oid)
    order by 1, 2""",
    "mysql": """
    select lower(routine_type), routine_name from information_schema.routines
    where routine_schema = coalesce(:schema, database())
    union select 'event', event_name from information_schema.events
    where event_schema = coalesce(:schema, database())
    union select 'sequence', table_name from information_schema.tables
    where table_schema = coalesce(:schema, database()) and table_type = 'SEQUENCE'
    order by 1, 2""",
}


class Catalog:
    """A schema is listed once, so that finding a table costs the same however many there are."""

    def __init__(self, connection: sa.Connection) -> None:
        self._connection, self._inspector = connection, sa.inspect(connection)
        self._listings: dict[str | None, dict[str, list[str]]] = {}
        self.case_sensitive: set[str] = set()
        """The folded names of tables that one job tells apart only by their letter case."""

    @contextmanager
    def inspect(self) -> Iterator[sa.Inspector]:
        """SQLAlchemy's Inspector, without its warnings about types and indexes that it lacks."""
        with _FILTERS, warnings.catch_warnings(action="ignore", category=sa.exc.SAWarning):
            yield self._inspector

    def forget(self) -> None:
        """Call it after statements that may have made or changed tables."""
        self._inspector.clear_cache()
        self._listings.clear()

    def add(self, table: Table) -> None:
        """Call it after making a table."""
        listing = self._listing(self.schema_named(table.schema))
        listing.setdefault(fold_name(table.name), []).append(table.name)

    def table_names(self, schema: str | None) -> list[str]:
        """The tables and views of a schema or, for None, those that need no schema's name."""
        listing = self._listing(self.schema_named(schema))
        return [name for names in listing.values() for name in names]

    def table_kinds(self, schema: str | None) -> dict[str, str]:
        """What each table of one schema is: "view", "partition", "foreign table", or else ""."""
        inspector, schema = self._inspector, self.schema_named(schema)
        if inspector.dialect.name == "postgresql":
            return dict(self._in_schema(POSTGRESQL_KINDS, schema))
        kinds = {n: "" for n in inspector.get_table_names(schema) if not n.startswith(UNFINISHED)}
        if inspector.dialect.name == "sqlite":
            # The tables in which a virtual table, such as a full-text index, keeps its data.
            listed = self._connection.exec_driver_sql("pragma table_list")
            for _, name, kind, *_ in listed if listed.returns_rows else ():
                if kind == "shadow":
                    kinds.pop(name, None)
        return kinds | dict.fromkeys(inspector.get_view_names(schema), "view")

    def heirs(self, schema: str | None) -> dict[str, list[str]]:
        """For each table, those that inherit from it. Partitions don't count."""
        if self._inspector.dialect.name != "postgresql":
            return {}
        return dict(self._in_schema(POSTGRESQL_HEIRS, self.schema_named(schema)))

    def other_objects(self, schema: str | None) -> list[tuple[str, str]]:
        """The kinds and names of its functions, procedures, events and free sequences."""
        query = OTHER_OBJECTS.get(self._inspector.dialect.name.replace("mariadb", "mysql"))
        return self._in_schema(query, self.schema_named(schema)) if query else []

    def _in_schema(self, query: str, schema: str | None) -> list[Any]:
        found = self._connection.execute(sa.text(query), {"schema": schema})
        return [tuple(row) for row in found]

    def find(self, schema: str | None, name: str) -> Table | None:
        """The table that a user means, in any letter case."""
        schema = self.schema_named(schema)
        alike = self._listing(schema).get(fold_name(name), ())
        found = match_name(name, [n for n in alike if self.identify(n) == self.identify(name)])
        return Table(found, (), schema=schema) if found else None

    def identify(self, name: str) -> str:
        """The same for all spellings of a table's name."""
        return name if fold_name(name) in self.case_sensitive else fold_name(name)

    def columns(self, table: Table) -> list[ReflectedColumn]:
        with self.inspect() as inspector:
            return inspector.get_columns(table.name, table.schema)

    def typed_columns(self, table: Table) -> list[str]:
        """Those that hold numbers, times or booleans."""
        kinds = (sa.Integer, sa.Numeric, sa.Float, sa.Date, sa.Time, sa.DateTime, sa.Boolean)
        return [c["name"] for c in self.columns(table) if isinstance(c["type"], kinds)]

    def has_rows(self, table: Table) -> bool:
        schema = sa.quoted_name(table.schema, True) if table.schema else None
        rows = sa.table(sa.quoted_name(table.name, True), schema=schema)
        query = sa.select(sa.literal(1)).select_from(rows).limit(1)
        return self._connection.execute(query).first() is not None

    def schema_named(self, stated: str | None) -> str | None:
        if stated is None:
            return None
        found = match_name(stated, self._inspector.get_schema_names())
        if not found and self._inspector.dialect.name == "sqlite":
            raise ConfigError(
                f"the database has no schema {stated}", "Quote a table's name that holds a dot."
            )
        return found or stated

    def _listing(self, schema: str | None) -> dict[str, list[str]]:
        """The names of the tables, by their folded names."""
        if schema not in self._listings:
            listing: dict[str, list[str]] = {}
            for name in self._list_tables(schema):
                listing.setdefault(fold_name(name), []).append(name)
            self._listings[schema] = listing
        return self._listings[schema]

    def _list_tables(self, schema: str | None) -> list[str]:
        inspector = self._inspector
        names = inspector.get_table_names(schema) + inspector.get_view_names(schema)
        with suppress(NotImplementedError):
            names += inspector.get_materialized_view_names(schema)
        with suppress(NotImplementedError):
            names += [] if schema else inspector.get_temp_table_names()
        if inspector.dialect.name == "postgresql":
            names += inspector.get_foreign_table_names(schema)  # type: ignore[attr-defined]
        return names
