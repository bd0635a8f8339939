"""How a subset remembers rows of a table, and asks the database for them again.

A key is compared only with the column that it was read from. Keys of two tables meet in the
database's own joins, so its types and collations decide which are equal.
"""

from collections.abc import Sequence
from math import prod

import polars as pl

from donkey.core.schema import Column
from donkey.sql.connection import Connection
from donkey.sql.dialects import Table
from donkey.sql.structure.model import TableStructure

SEPARATOR = "\0"
NULL = "NULL"
IS_CHOSEN = "donkey_is_chosen"
# Past these, reading the whole table costs no more than looking the keys up.
MOST_LISTED_KEYS = 100_000
MOST_LISTED_BYTES = 2_000_000
# Lists for several columns make the database try every combination.
MOST_TRIES_PER_KEY = 50


class Listing:
    """Keys, for as long as they are few enough to name in a query."""

    def __init__(self) -> None:
        self.count = 0
        self.parts: list[pl.Series] = []
        """Once they are too many, only the lowest and the highest of each part."""

    @property
    def is_whole(self) -> bool:
        return self.count <= MOST_LISTED_KEYS

    def add(self, keys: pl.Series) -> None:
        self.count += len(keys)
        if self.is_whole:
            self.parts.append(keys)
        elif keys.dtype.is_integer():
            self.parts.append(pl.Series([keys.min(), keys.max()], dtype=keys.dtype))

    def join(self) -> pl.Series:
        return pl.concat(self.parts)


def fingerprint(keys: pl.Series) -> pl.Series:
    """What sets hold in place of a text: 128 bits of its hash, which take less memory and time."""
    if keys.dtype.is_integer():
        return keys
    high, low = (keys.hash(seed).cast(pl.UInt128) for seed in (1, 2))
    return high * pl.Series([2**64], dtype=pl.UInt128) + low


class RowKeys:
    """A row's key is a whole number, or else its key columns as literals, in one text.

    Rows of a table with no key are told apart by all that decides whether they belong: their
    `linked` columns, and whether they meet the `condition`.
    """

    def __init__(
        self,
        connection: Connection,
        table: TableStructure,
        source: str,
        schema: str | None,
        linked: Sequence[str],
        condition: str | None,
    ) -> None:
        self._dialect, self._source = connection.dialect, source
        self.name = self._dialect.quote(table.name)
        described = connection.describe_table(Table(table.name, (), schema=schema))
        self.described = {column.name: column for column in described}
        rowid = _find_rowid(connection, table)
        key = [Column(rowid, pl.Int64())] if rowid else [self.described[n] for n in find_key(table)]
        # SQLite lets a column that is declared for numbers hold anything.
        is_strict = rowid or self._dialect.name != "sqlite"
        self.is_number = bool(is_strict and len(key) == 1 and key[0].dtype.is_integer())
        self.columns = key or [self.described[name] for name in dict.fromkeys(linked)]
        self._flags = [IS_CHOSEN] if condition and not key else []
        if self._flags:
            flag = f"case when {condition} then '1' else '0' end as {IS_CHOSEN}"
            self._source = f"(select {self.name}.*, {flag} from {source})"

    def source(self, alias: str) -> str:
        return f"{self._source} as {alias}"

    def names(self, alias: str) -> list[str]:
        """The key's columns, as the table has them."""
        names = [*(column.name for column in self.columns), *self._flags]
        return [f"{alias}.{self._dialect.quote(name)}" for name in names]

    def cells(self, alias: str) -> list[str]:
        """What to select, for `parse`."""
        names = self.names(alias)
        if self.is_number:
            return names
        return [*map(self._as_literal, names, self.columns), *names[len(self.columns) :]]

    def parse(self, cells: Sequence[pl.Series]) -> pl.Series:
        if self.is_number:
            return cells[0].cast(self.columns[0].dtype)
        texts = (cell.cast(pl.String) for cell in cells)
        return pl.select(pl.concat_str(texts, separator=SEPARATOR)).to_series()

    def find_exactly(self, names: Sequence[str], keys: pl.Series) -> str:
        """A condition on these columns, for a few keys."""
        if len(names) == 1:
            return _is_among(names[0], keys.cast(pl.String))
        rows = (zip(names, key.split(SEPARATOR), strict=True) for key in keys)
        terms = ([f"{n} is null" if v == NULL else f"{n} = {v}" for n, v in row] for row in rows)
        return " or ".join(f"({' and '.join(row)})" for row in terms)

    def find_at_least(self, names: Sequence[str], listing: Listing) -> str:
        """A condition that an index can serve. Rows with these keys meet it, and others may."""
        if not listing.count:
            return "1 = 0"
        if not self.columns or not (listing.is_whole or self.is_number):
            return "1 = 1"
        keys = listing.join()
        if not listing.is_whole:
            return f"{names[0]} between {keys.min()!s} and {keys.max()!s}"
        parts = keys.cast(pl.String).str.split(SEPARATOR)
        lists = [parts.list.get(at).unique(maintain_order=True) for at in range(len(self.columns))]
        while len(lists) > 1 and prod(map(len, lists)) > len(keys) * MOST_TRIES_PER_KEY:
            lists.pop()
        condition = " and ".join(map(_is_among, names, lists))
        return condition if len(condition) <= MOST_LISTED_BYTES else "1 = 1"

    def _as_literal(self, cell: str, column: Column) -> str:
        """SQL that has the database spell a value, in such a way that it reads it back."""
        if self._dialect.name == "sqlite":
            return f"quote({cell})"
        if self._dialect.name == "postgresql":
            return f"quote_nullable({cell})"
        if column.dtype == pl.Binary:
            literal = f"concat('x''', hex({cell}), '''')"
        elif column.dtype.is_numeric() or column.numeric:
            literal = f"concat({cell} + {'0e0' if column.dtype.is_float() else '0'})"
        else:
            # What `quote` escapes would be misread in some SQL modes.
            text = f"convert({cell} using utf8mb4)"
            in_hex = f"concat('_utf8mb4 x''', hex({text}), '''')"
            literal = f"if(length(quote({text})) = length({text}) + 2, quote({text}), {in_hex})"
        return f"coalesce(convert({literal} using utf8mb4), '{NULL}')"


def find_key(table: TableStructure) -> Sequence[str]:
    """The primary key, or else a unique key that can't be null, if there is one."""
    unique = (index.columns for index in table.indexes if index.unique and index.columns)
    whole = (names for names in unique if not any(table.columns[n].nullable for n in names))
    return table.primary_key or next(whole, ())


def _find_rowid(connection: Connection, table: TableStructure) -> str | None:
    """The name under which SQLite's own number for each row can be read."""
    if connection.dialect.name != "sqlite" or "without" in table.options.lower():
        return None
    taken = {name.lower() for name in table.columns}
    return next((name for name in ("rowid", "_rowid_", "oid") if name not in taken), None)


def _is_among(name: str, literals: pl.Series) -> str:
    or_null = f" or {name} is null" if NULL in literals else ""
    return f"({name} in ({literals.str.join(',').item()}){or_null})"
