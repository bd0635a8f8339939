"""What the dialects write SQL for: a table with its columns, and a statement for its rows."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from donkey.sql.structure.model import ColumnDefinition, ForeignKey


@dataclass(frozen=True)
class Parent:
    """What a child table refers to."""

    key: ForeignKey
    columns: Mapping[str, ColumnDefinition]
    """For each of the child's columns in the key, the parent's own, if that is known."""


@dataclass(frozen=True)
class Table:
    """A table and the columns that are written to it. No name is quoted yet."""

    name: str
    columns: Sequence[str]
    keys: Sequence[str] = ()
    updated: Sequence[str] = ()
    """The columns that an upsert or an update changes."""
    schema: str | None = None
    slice: Sequence[str] = ()
    """The columns by which a replace picks the rows to delete. None: it deletes them all."""
    parent: Parent | None = None
    identities: Sequence[str] = ()
    """The columns that a script knows to be `generated always as identity`."""

    def without(self, names: Sequence[str]) -> "Table":
        columns, updated = (
            [c for c in listed if c not in names] for listed in (self.columns, self.updated)
        )
        return replace(self, columns=columns, updated=updated)


@dataclass(frozen=True)
class Statement:
    """A statement for several rows: `head`, the rows with `between` them, and `tail`."""

    head: str
    tail: str = ""
    between: str = ",\n"
    row: tuple[str, str] = ("(", ")")
    """What stands around each row's values."""

    def of(self, *rows: Sequence[str]) -> str:
        """The whole statement for rows of literals or of a driver's parameter marks."""
        listed = self.between.join(", ".join(row).join(self.row) for row in rows)
        return self.head + listed + self.tail


@dataclass(frozen=True)
class ColumnNeeds:
    """What a column must be like to keep the values that a script has for it."""

    table: Table
    name: str
    places: int
    """The decimal places of a number, or of a time's seconds."""
    lossy_types: Sequence[str]
    """The types that it must not have."""


@dataclass(frozen=True)
class Alias:
    """The name under which a script writes to a table, and what makes and drops that name."""

    table: Table
    opening: Sequence[str] = ()
    closing: Sequence[str] = ()


def parent_of(table: Table, key: ForeignKey) -> Table:
    return Table(key.parent, key.parent_columns, schema=key.parent_schema or table.schema)
