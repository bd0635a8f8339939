"""Following foreign keys from the chosen rows: down to all their children, then up to all parents.

Only keys are held, here and not in the database, which is asked nothing but queries.
"""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, field

import polars as pl

from donkey.core.errors import ConfigError
from donkey.joining.key_set import KeySet
from donkey.sql.connection import Connection
from donkey.sql.dialects import Table
from donkey.sql.equality import refers
from donkey.sql.statements import split_statements
from donkey.sql.structure.model import (
    ForeignKey,
    Structure,
    TableStructure,
    list_foreign_keys,
    parents_first,
)
from donkey.subset.row_keys import Listing, RowKeys, fingerprint
from donkey.subset.selection import Selection

# From so few rows, the database itself follows a table's references to itself, to their end.
MOST_STARTS_OF_CHAINS = 300
# Without an index it scans the table for each row, which pays only where the rows are few and deep.
DEEP = 20


class Starts:
    """The rows from which a foreign key has yet to be followed."""

    def __init__(self) -> None:
        self.listing = Listing()
        self._prints: list[pl.Series] = []

    def __len__(self) -> int:
        return self.listing.count

    def add(self, keys: pl.Series, prints: pl.Series) -> None:
        self.listing.add(keys)
        self._prints.append(prints)

    def to_set(self) -> KeySet:
        (found := KeySet()).add_new(pl.concat(self._prints))
        self._prints.clear()
        return found


@dataclass(eq=False)
class Link:
    """A foreign key, and how far it has been followed."""

    child: str
    key: ForeignKey
    is_indexed: bool
    """Whether an index leads from a parent to its children."""
    times_followed: int = 0
    parents_waiting: Starts = field(default_factory=Starts)
    children_waiting: Starts = field(default_factory=Starts)

    @property
    def parent(self) -> str:
        return self.key.parent


def select_rows(
    connection: Connection,
    schema: str | None,
    structure: Structure,
    conditions: Mapping[str, str],
    wanted: Collection[str],
    without_heirs: Collection[str] = (),
) -> dict[str, Selection]:
    """The rows of each table that foreign keys join to one with a condition.

    Tables that are not `wanted` are read only as far as they lead to others.
    """
    dialect = connection.dialect
    if dialect.name not in ("sqlite", "postgresql", "mysql"):
        raise ConfigError("a subset is taken from SQLite, PostgreSQL, MySQL or MariaDB")
    conditions = {name: _enclose(sql, name, connection) for name, sql in conditions.items()}
    links = _find_links(structure, conditions, wanted)
    linked: dict[str, list[str]] = {name: [] for name in conditions}
    for link in links:
        linked.setdefault(link.child, []).extend(link.key.columns)
    for link in links:
        linked.setdefault(link.parent, []).extend(link.key.parent_columns)
    selections = {}
    for name, columns in linked.items():
        only = "only " if name in without_heirs else ""
        source = only + dialect.qualify(Table(name, (), schema=schema))
        with connection.translate_errors(f"subset: {name}"):
            keys = RowKeys(
                connection, structure[name], source, schema, columns, conditions.get(name)
            )
        selections[name] = Selection(keys)
    _Walk(connection, selections, links).run(conditions)
    return selections


def _enclose(condition: str, table: str, connection: Connection) -> str:
    found = split_statements(condition, connection.dialect)
    if len(found) != 1:
        raise ConfigError(f"subset.{table} must be one SQL condition, such as id < 100")
    return f"(\n{found[0]}\n)"  # It may end in a comment.


def _find_links(
    structure: Structure, chosen: Collection[str], wanted: Collection[str]
) -> list[Link]:
    """Those that can be reached from the chosen tables, from the top down."""
    by_table = defaultdict(list)
    for child, key in list_foreign_keys(structure):
        link = Link(child, key, _is_indexed(structure[child], key.columns))
        by_table[link.child].append(link)
        by_table[link.parent].append(link)
    reached, waiting = set(chosen), list(chosen)
    while waiting:
        ends = {end for link in by_table[waiting.pop()] for end in (link.child, link.parent)}
        waiting += ends - reached
        reached |= ends
    dead_ends = {n for n in reached if len(by_table[n]) == 1 and n not in {*chosen, *wanted}}
    ordered = parents_first({name: t.parents for name, t in structure.items() if name in reached})
    links = (link for name in ordered for link in by_table[name] if link.child == name)
    return [link for link in dict.fromkeys(links) if not {link.child, link.parent} & dead_ends]


def _is_indexed(table: TableStructure, columns: Sequence[str]) -> bool:
    indexed = (table.primary_key, *(index.columns for index in table.indexes))
    return any(set(names[: len(columns)]) == set(columns) for names in indexed)


class _Walk:
    def __init__(
        self, connection: Connection, selections: Mapping[str, Selection], links: Sequence[Link]
    ) -> None:
        self._connection, self._selections, self._links = connection, selections, links

    def run(self, conditions: Mapping[str, str]) -> None:
        with self._connection.translate_errors("subset"):
            self._connection.allow_deep_recursion()
        for table, condition in conditions.items():
            keys = self._selections[table].keys
            rest = f"from {keys.source(keys.name)} where {condition}"
            with self._connection.translate_errors(f"subset.{table}"):
                for cells in self._fetch(keys.cells(keys.name), rest):
                    self._add(table, keys.parse(cells), "chosen")
        # In this order, most links are followed once, from all their rows.
        while link := next((each for each in self._links if each.parents_waiting), None):
            self._follow(link, down=True)
        while link := next((each for each in self._links[::-1] if each.children_waiting), None):
            self._follow(link, down=False)

    def _add(self, table: str, keys: pl.Series, reason: str, through: Link | None = None) -> None:
        new = self._selections[table].add(keys, reason)
        prints = fingerprint(new)
        for link in self._links if len(new) else ():
            if link.parent == table and reason != "parent":
                link.parents_waiting.add(new, prints)
            # A child has the parent through which it came, but a stated key may refer to several.
            if link.child == table and not (link is through and link.key.is_declared):
                link.children_waiting.add(new, prints)

    def _follow(self, link: Link, *, down: bool) -> None:
        if down:
            starts, link.parents_waiting = link.parents_waiting, Starts()
        else:
            starts, link.children_waiting = link.children_waiting, Starts()
        link.times_followed += 1
        pays = link.is_indexed or not down or link.times_followed > DEEP
        is_chain = link.child == link.parent and len(starts) <= MOST_STARTS_OF_CHAINS and pays
        find = self._find_chains if is_chain else self._find_neighbours
        with self._connection.translate_errors(f"subset: {link.child} {link.key}"):
            for keys in find(link, starts, down):
                if down:
                    self._add(link.child, keys, "child", through=link)
                else:
                    self._add(link.parent, keys, "parent")

    def _find_neighbours(self, link: Link, starts: Starts, down: bool) -> Iterator[pl.Series]:
        (near, near_alias), (far, far_alias) = self._ends(link, down)
        condition = near.find_at_least(near.names(near_alias), starts.listing)
        near_cells, wanted = near.cells(near_alias), starts.to_set()
        with self._connection.prefer_indexes() if " in (" in condition else nullcontext():
            rest = f"from {self._join(link)} where {condition}"
            for cells in self._fetch([*near_cells, *far.cells(far_alias)], rest):
                is_start = wanted.contains(fingerprint(near.parse(cells[: len(near_cells)])))
                yield far.parse(cells[len(near_cells) :]).filter(is_start)

    def _find_chains(self, link: Link, starts: Starts, down: bool) -> Iterator[pl.Series]:
        (keys, near), (_, far) = self._ends(link, down)
        carried = ", ".join(keys.names(far))
        bare = ", ".join(name.partition(".")[2] for name in keys.names(far))
        first = keys.find_exactly(keys.names(near), starts.listing.join())
        pairs = zip(keys.names(near), keys.names("donkey_chain"), strict=True)
        # Only a table with no key has nulls here, and the walk then goes on from where this ends.
        is_reached = " and ".join(f"{ours} = {reached}" for ours, reached in pairs)
        chain = (
            f"with recursive donkey_chain ({bare})"
            f" as (select {carried} from {self._join(link)} where {first}"
            f" union select {carried} from donkey_chain, {self._join(link)} where {is_reached})"
        )
        is_indexed = link.is_indexed or not down
        with self._connection.prefer_indexes(in_joins=True) if is_indexed else nullcontext():
            yield from map(
                keys.parse, self._fetch(keys.cells("donkey_chain"), "from donkey_chain", chain)
            )

    def _ends(self, link: Link, down: bool) -> list[tuple[RowKeys, str]]:
        """The keys and the alias of the table that the link is followed from, then of the other."""
        ends = [(self._selections[link.parent].keys, "p"), (self._selections[link.child].keys, "c")]
        return ends if down else ends[::-1]

    def _join(self, link: Link) -> str:
        parent, child = (keys.source(alias) for keys, alias in self._ends(link, down=True))
        return f"{parent} join {child} on {refers(self._connection.dialect, link.key)}"

    def _fetch(self, cells: Sequence[str], rest: str, head: str = "") -> Iterator[list[pl.Series]]:
        connection = self._connection
        named = ", ".join(f"{cell} as k{at}" for at, cell in enumerate(cells))
        query = f"{head} select {named} {rest}"
        result = connection.select(query, connection.describe(query), None, None)
        for _, parse in connection.fetch(result.chunks):
            yield parse()[0]
