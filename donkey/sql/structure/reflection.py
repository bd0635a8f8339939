"""Reading tables' structure through SQLAlchemy, with a few queries for a whole schema.

Each module beside this one reads what SQLAlchemy leaves out or misreads in its database.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from importlib import import_module
from typing import Any, TypeVar

from sqlalchemy.engine import Inspector, ObjectKind, ObjectScope
from sqlalchemy.engine.interfaces import ReflectedForeignKeyConstraint

from donkey.sql.connection import Connection
from donkey.sql.dialects import Table
from donkey.sql.structure.model import (
    Check,
    ColumnDefinition,
    ForeignKey,
    Index,
    TableStructure,
)

T = TypeVar("T")
Found = Iterator[tuple[str, T]]
"""Things, each after the name of its table."""


def reflect_structure(
    connection: Connection, schema: str | None, table: str | None = None
) -> dict[str, TableStructure]:
    """One table or view, or else every table of a schema."""
    with connection.translate_errors():
        return _reflector(connection, schema, table).read_tables()


def reflect_primary_key(connection: Connection, table: Table) -> list[str]:
    return [column for _, column in _reflector(connection, table.schema, table.name).primary_keys()]


def reflect_unique_keys(connection: Connection, table: Table) -> list[frozenset[str]]:
    """The primary key, and each unique key that is on whole columns and covers all rows."""
    reflector = _reflector(connection, table.schema, table.name)
    keys: list[Sequence[str]] = [[column for _, column in reflector.primary_keys()]]
    keys += [index.columns for _, index in reflector.indexes() if index.unique]
    return list(dict.fromkeys(frozenset(key) for key in keys if key))


def reflect_foreign_keys(
    connection: Connection, schema: str | None, table: str | None = None
) -> dict[str, list[ForeignKey]]:
    """Those of one table, or of all in the schema, by the table that refers."""
    return by_table(_reflector(connection, schema, table).foreign_keys())


def reflect_taken_names(connection: Connection, schema: str | None) -> list[str]:
    """The names that a new index or constraint in the schema can't have."""
    return _reflector(connection, schema, None).taken_names()


def by_table(found: Iterable[tuple[str, T]]) -> defaultdict[str, list[T]]:
    groups = defaultdict(list)
    for table, thing in found:
        groups[table].append(thing)
    return groups


class Reflector:
    def __init__(self, connection: Connection, schema: str | None, table: str | None) -> None:
        self.connection, self.dialect = connection, connection.dialect
        self.schema, self.table = connection.catalog.schema_named(schema), table
        self.left_out: list[tuple[str, str]] = []
        """The extras that were met among columns and checks."""

    def read_tables(self) -> dict[str, TableStructure]:
        columns_of = by_table(self.columns())
        primary_keys, options = by_table(self.primary_keys()), dict(self.options())
        indexes, foreign_keys = by_table(self.indexes()), by_table(self.foreign_keys())
        checks = by_table(self.checks())
        extras = by_table([*self.extras(), *self.left_out])
        return {
            name: TableStructure(
                name,
                {column.name: column for column in columns},
                primary_keys[name],
                indexes[name],
                foreign_keys[name],
                checks[name],
                options.get(name, ""),
                extras[name],
                self.dialect.name,
            )
            for name, columns in columns_of.items()
        }

    def reflect(self, get_multi: Callable[..., dict[Any, Any]]) -> Found[Any]:
        """`get_multi` is a method of SQLAlchemy's Inspector."""
        found = {}
        every_table = (None, ObjectKind.TABLE, ObjectScope.DEFAULT)
        picked = ([self.table], ObjectKind.ANY, ObjectScope.ANY) if self.table else every_table
        with self.connection.catalog.inspect() as inspector, suppress(NotImplementedError):
            found = get_multi(inspector, self.schema, *picked)
        for (_, table), things in found.items():
            yield from ((table, one) for one in (things if isinstance(things, list) else [things]))

    def columns(self) -> Found[ColumnDefinition]:
        for table, column in self.reflect(Inspector.get_multi_columns):
            definition = ColumnDefinition(
                column["name"],
                declared="",
                nullable=column["nullable"],
                default=column["default"],
                counter="by default" if "identity" in column else None,
                generated=column["computed"]["sqltext"] if "computed" in column else None,
            )
            yield table, definition

    def primary_keys(self) -> Found[str]:
        for table, key in self.reflect(Inspector.get_multi_pk_constraint):
            yield from ((table, column) for column in key["constrained_columns"])

    def indexes(self) -> Found[Index]:
        for table, key in self.reflect(Inspector.get_multi_unique_constraints):
            yield table, Index(key["name"], key["column_names"], unique=True, is_constraint=True)
        for table, index in self.reflect(Inspector.get_multi_indexes):
            names, options = index["column_names"], index.get("dialect_options", {})
            is_plain = None not in names and not any(o.endswith("_where") for o in options)
            if "duplicates_constraint" not in index:
                yield table, Index(index["name"], names if is_plain else (), index["unique"])

    def foreign_keys(self) -> Found[ForeignKey]:
        for table, key in self.reflect(Inspector.get_multi_foreign_keys):
            yield table, self._foreign_key(key)

    def _foreign_key(self, key: ReflectedForeignKeyConstraint) -> ForeignKey:
        options = {name: str(value).lower() for name, value in key.get("options", {}).items()}
        is_deferred = options.get("initially") == "deferred"
        is_deferrable = options.get("deferrable") == "true"
        default = self.connection.engine.dialect.default_schema_name
        parent_schema = key["referred_schema"] or default
        return ForeignKey(
            key["constrained_columns"],
            key["referred_table"],
            key["referred_columns"],
            None if parent_schema == (self.schema or default) else parent_schema,
            key["name"],
            options.get("ondelete", "no action"),
            options.get("onupdate", "no action"),
            "deferred" if is_deferred else "immediate" if is_deferrable else None,
            match_full=options.get("match") == "full",
        )

    def checks(self) -> Found[Check]:
        for table, check in self.reflect(Inspector.get_multi_check_constraints):
            yield table, Check(check["name"], f"check ({check['sqltext']})")

    def taken_names(self) -> list[str]:
        return [index.name for _, index in self.indexes() if index.name]

    def options(self) -> Found[str]:
        return iter(())

    def extras(self) -> Found[str]:
        return iter(())


def group_rows(rows: Iterable[Sequence[Any]], width: int) -> Iterator[tuple[Any, ...]]:
    """For the rows that agree in their first cells: those cells, and a list for each other cell."""
    groups = defaultdict(list)
    for row in rows:
        groups[tuple(row[:width])].append(row[width:])
    return ((*head, *map(list, zip(*rest, strict=True))) for head, rest in groups.items())


def _reflector(connection: Connection, schema: str | None, table: str | None) -> Reflector:
    kind = Reflector
    if (name := connection.dialect.name) in ("sqlite", "postgresql", "mysql"):
        kind = import_module(f"donkey.sql.structure.{name}").REFLECTOR
    return kind(connection, schema, table)
