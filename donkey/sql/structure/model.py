"""A table's structure as plain values. Any SQL in it is in the dialect of its database."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Literal, TypeVar

from donkey.core.errors import ConfigError, did_you_mean
from donkey.core.schema import Column, fold_name, match_name

T = TypeVar("T")
Counter = Literal["by default", "always"]
"""`always` is the stricter kind: an identity that takes no values, or SQLite's `autoincrement`."""


@dataclass(frozen=True)
class ColumnDefinition:
    name: str
    declared: str
    """Its type, such as `varchar(10)`."""
    nullable: bool = True
    default: str | None = None
    collation: str | None = None
    """If it is not the database's default."""
    counter: Counter | None = None
    """Whether the database numbers new rows in it."""
    generated: str | None = None
    """The clause that computes it, such as `generated always as (a + b) stored`."""
    on_update: str | None = None
    """What MySQL sets it to when its row changes."""
    length: int | None = None
    """The most characters, where the database enforces that."""
    own_types: Sequence[str] = ()
    """Statements that make the enums, domains or extensions that its type needs, if missing."""
    restriction: str | None = None
    """A rule of its type that other databases' types lack, as a summary names it."""
    kind: str | None = None
    """Its key in `Dialect.types`, in a source only where its values can't show it."""


@dataclass(frozen=True)
class Index:
    """An index, or a unique constraint."""

    name: str | None
    columns: Sequence[str]
    """Empty unless it is an ordinary index on whole columns and all rows."""
    unique: bool = False
    is_constraint: bool = False
    descending: Sequence[str] = ()
    definition: str | None = None
    """All that follows the table's name, or the constraint's, where the rest does not say it."""
    prefix: str = ""
    """MySQL's word before `index`, such as `fulltext`."""


@dataclass(frozen=True)
class ForeignKey:
    columns: Sequence[str]
    parent: str
    parent_columns: Sequence[str]
    parent_schema: str | None = None
    """Only if it is not the schema of the table that refers to it."""
    name: str | None = None
    on_delete: str = "no action"
    on_update: str = "no action"
    initially: Literal["deferred", "immediate"] | None = None
    """None if its check can't be deferred."""
    match_full: bool = False
    is_declared: bool = True
    """False if only the job states it."""

    def without_actions(self, *actions: str) -> "ForeignKey":
        on_delete, on_update = (
            "no action" if a in actions else a for a in (self.on_delete, self.on_update)
        )
        return replace(self, on_delete=on_delete, on_update=on_update)

    def __str__(self) -> str:
        parent = ".".join(filter(None, (self.parent_schema, self.parent)))
        return f"({', '.join(self.columns)}) to {parent} ({', '.join(self.parent_columns)})"


@dataclass(frozen=True)
class Check:
    name: str | None
    definition: str
    """Such as `check (price > 0)`."""


@dataclass(frozen=True)
class TableStructure:
    name: str
    columns: Mapping[str, ColumnDefinition]
    primary_key: Sequence[str] = ()
    indexes: Sequence[Index] = ()
    foreign_keys: Sequence[ForeignKey] = ()
    checks: Sequence[Check] = ()
    options: str = ""
    """What follows the columns in `create table`, such as SQLite's `strict`."""
    extras: Sequence[str] = ()
    """What no copy gets, as a summary names it: `the trigger audit`."""
    dialect: str = ""

    @property
    def parents(self) -> list[str]:
        """The tables of its own schema that it refers to, perhaps itself among them."""
        return [key.parent for key in self.foreign_keys if key.parent_schema is None]


Structure = Mapping[str, TableStructure]
"""The tables of one schema, by name."""


def list_foreign_keys(structure: Structure) -> Iterator[tuple[str, ForeignKey]]:
    """Those that lead to columns within the schema, each after the name of its table."""
    for table in structure.values():
        for key in table.foreign_keys:
            if key.parent_schema is None and key.parent in structure and key.parent_columns:
                yield table.name, key


def add_references(structure: Structure, table: str, stated: Mapping[str, str]) -> Structure:
    """With the foreign keys of `table.TABLE.references.COLUMN=parent.id`, given by column."""
    child, keys = structure[_require(table, structure, f"table.{table}", "table")], []
    for column, target in stated.items():
        key = f"table.{table}.references.{column}"
        parent_name, _, parent_column = target.strip().rpartition(".")
        if not parent_name:
            raise ConfigError(f"{key} must name a table and its column, as in customer.id")
        parent = structure[_require(parent_name, structure, key, "table")]
        ours = _require(column, child.columns, key, "column")
        theirs = _require(parent_column, parent.columns, key, "column")
        keys.append(ForeignKey([ours], parent.name, [theirs], is_declared=False))
    return {**structure, child.name: replace(child, foreign_keys=[*child.foreign_keys, *keys])}


def _require(name: str, known: Iterable[str], key: str, what: str) -> str:
    if found := match_name(name, known):
        return found
    raise ConfigError(f"{key}: there is no {what} {name}", did_you_mean(name, known))


def match_columns(source: Iterable[str], columns: Sequence[Column]) -> dict[str, Column]:
    """The column that each of a source table's has become, if it arrives."""
    known = set(source)
    matched: dict[str, Column] = {}
    for column in columns:
        if column.read_as and column.read_as.name in known:
            matched.setdefault(column.read_as.name, column)
    # A step may copy a column, or make one anew under its old name.
    for column in columns:
        old = column.read_as.name if column.read_as else match_name(column.name, known)
        if old in known and fold_name(old) == fold_name(column.name):
            matched[old] = column
    return matched


def parents_first(parents: Mapping[T, Iterable[T]]) -> list[T]:
    """The tables in their own order, but each after its parents, as far as cycles allow.

    >>> parents_first({"item": ["order"], "note": [], "order": ["order", "elsewhere"]})
    ['order', 'item', 'note']
    """
    ordered: list[T] = []
    seen: set[T] = set()
    path: list[tuple[list[T], Iterator[T]]] = [([], iter(parents))]
    while path:
        parent = next((p for p in path[-1][1] if p in parents and p not in seen), None)
        if parent is None:
            ordered += path.pop()[0]
        else:
            seen.add(parent)
            path.append(([parent], iter(parents[parent])))
    return ordered
