"""What each database calls things, and how its own client reads a script. A module for each."""

from importlib import import_module
from typing import Literal

from donkey.sql.dialects.base import Dialect as Dialect
from donkey.sql.dialects.tables import Table as Table

DialectName = Literal["ansi", "sqlite", "postgresql", "mysql", "mssql", "oracle"]


def dialect_named(name: DialectName | None) -> Dialect:
    """A dialect or, for None, the SQL that databases have in common."""
    dialect: Dialect = import_module(f"{__name__}.{name or 'common'}").DIALECT
    return dialect
