"""Writing to any database. Each module beside this one says where its own differs."""

import os
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import replace
from functools import cache, partial
from importlib import import_module
from typing import Any

import polars as pl

from donkey.core.schema import cell
from donkey.sql.connection import Connection, module_name
from donkey.sql.dialects import Table
from donkey.sql.stored import StoredColumn, StoredTable
from donkey.sql.structure.reflection import reflect_unique_keys
from donkey.types.text import as_text

Call = tuple[str, Sequence[object]]
"""A statement with placeholders, and the values for them."""
POSITION = "donkey_position"


class Loader(ABC):
    """Methods raise the database's errors: call them in the connection's `translate_errors`."""

    clear_stage = "delete from"
    drop_stage = "drop table if exists"
    undoes_everything = False
    """Whether a rollback leaves no trace of any statement. On a server, counters stay moved."""

    def __init__(self, connection: Connection) -> None:
        self.connection, self.dialect = connection, connection.dialect
        self._stages: dict[str, str] = {}
        self._collations = cache(self.read_collations)

    def isolate_replace(self) -> None:  # noqa: B027
        """Before any other work: pick an isolation level at which two replaces can't add up."""

    def execute_all(self, statements: Iterable[str]) -> None:
        for statement in statements:
            self.connection.execute(statement)

    # The table.

    def reflect(self, table: Table) -> StoredTable:
        self._collations.cache_clear()  # A user's statement may have changed an index.
        unique_keys = cache(partial(reflect_unique_keys, self.connection, table))
        return StoredTable(table, self.read_columns(table), unique_keys)

    @abstractmethod
    def read_columns(self, table: Table) -> dict[str, StoredColumn]:
        """What each column can hold. Reflection takes several declared types for one."""

    def check_writable(self, table: Table, events: Collection[str]) -> None:  # noqa: B027
        """Refuse a table in which these changes, such as `insert`, could not be undone."""

    def undoes_a_load(self, table: Table) -> bool:
        """Whether rolling back a load of these columns leaves no trace, such as a moved counter."""
        return self.undoes_everything

    # Inserting.

    def encode(self, values: pl.Series) -> pl.Series:
        """Values in the form that `insert` takes."""
        dtype = values.dtype
        if isinstance(dtype, pl.Datetime):
            clock = values.dt.convert_time_zone("UTC") if dtype.time_zone else values
            zone = self.dialect.zone if dtype.time_zone else ""
            return clock.dt.replace_time_zone(None).dt.to_string(f"%Y-%m-%d %H:%M:%S%.f{zone}")
        if dtype == pl.Boolean:
            return values.cast(pl.Int8)
        plain = dtype.is_integer() or dtype in (pl.Decimal, pl.Date)
        return values if plain else as_text(values)

    def format_ahead(self, rows: pl.DataFrame) -> pl.DataFrame:
        """The same encoded rows, ready for `insert`. Any thread may ask."""
        return rows

    @abstractmethod
    def insert(self, stored: StoredTable, table: Table, rows: pl.DataFrame) -> int:
        """Add the rows by the quickest way. They have the columns of `table`, in its order.

        Returns how many the table took, as `apply` and `upsert` do: a trigger may skip some.
        """

    def watch_overwrites(self, table: Table) -> Callable[[], int] | None:
        """For a table that lets a new row displace an old one: counts ours that were displaced."""
        return None

    def advance_sequences(self, table: Table) -> list[str]:
        """After the last row. Returns the columns whose sequences the user may not move."""
        self.execute_all(self.dialect.after_rows(table))
        return []

    # Upserting and deleting by key.

    def apply(
        self, stored: StoredTable, table: Table, rows: pl.DataFrame, deletes: pl.Series
    ) -> int:
        """Leave what upserting the rows one by one would, or deleting those in `deletes`."""
        given = rows.height
        keys = rows.select(cell(rows.columns[table.columns.index(key)]) for key in table.keys)
        if has_deletes := deletes.any():
            self.delete(stored, table, keys.filter(deletes))
        groups = self.group_equal_keys(stored, table, keys, has_deletes)
        if groups is not None:
            rows = _merge_groups(table, rows, groups, deletes)
        elif has_deletes:
            rows = rows.filter(~deletes)
        skipped = rows.height - self.upsert(stored, table, rows) if rows.height else 0
        return given - skipped

    def group_equal_keys(
        self, stored: StoredTable, table: Table, keys: pl.DataFrame, has_deletes: bool
    ) -> pl.Series | None:
        """A number for each row, the same where the table takes the keys for one.

        None, if the rows need no merging.
        """
        repeats = keys.n_unique() < keys.height
        if keys.height == 1 or self.compares_exactly(stored, table, keys):
            return keys.to_struct().rank("dense") if repeats else None
        in_order = self.dialect.upserts_in_order and self.upserts_at_once(stored, table)
        if in_order and not (repeats or has_deletes):
            return None
        by_key = ", ".join(self.collate_key(table, key) for key in table.keys)
        with self.stage_with_positions(stored, replace(table, columns=table.keys), keys) as stage:
            later = self.connection.execute(
                f"select n, earliest from (select {POSITION} as n,"
                f" min({POSITION}) over (partition by {by_key}) as earliest from {stage}) as g"
                " where n <> earliest"
            )
        if not later:
            return None
        found, earliest = zip(*sorted(map(tuple, later)), strict=True)
        return pl.int_range(keys.height, eager=True).scatter(found, earliest)

    def compares_exactly(self, stored: StoredTable, table: Table, keys: pl.DataFrame) -> bool:
        pairs = zip(table.keys, keys, strict=True)
        return all(stored.columns[key].compares_exactly(values) for key, values in pairs)

    def find_loose_keys(self, stored: StoredTable, table: Table) -> list[str]:
        """The key columns that may find `ann` for `Ann`, so that an update can respell them."""
        columns = ((key, stored.columns[key]) for key in table.keys)
        return [
            key
            for key, found in columns
            if found.canonical is None and found.column and found.column.dtype == pl.String
        ]

    def collate_key(self, table: Table, key: str) -> str:
        """A key column in SQL, such that it compares as in the table's unique index."""
        collation = self.index_collation(table, key)
        return self.dialect.quote(key) + (collation and f" collate {collation}")

    def index_collation(self, table: Table, key: str) -> str:
        """An index may have another than its column, and a temporary copy may have none."""
        indexes: dict[object, dict[str, str]] = {}
        found = self._collations(Table(table.name, (), schema=table.schema))
        for index, column, collation in found:
            indexes.setdefault(index, {})[column] = collation or ""
        return next((own[key] for own in indexes.values() if own.keys() == set(table.keys)), "")

    def read_collations(self, table: Table) -> Sequence[Sequence[Any]]:
        """Rows of a unique index, a column in it, and its collation there as SQL, if any."""
        return []

    def upsert(self, stored: StoredTable, table: Table, rows: pl.DataFrame) -> int:
        """No key comes twice among the rows, unless the dialect `upserts_in_order`."""
        dialect, run = self.dialect, self.connection.run
        if rows.height > 1 and self._are_all_new(stored, table, rows):
            return self.insert(stored, table, rows)
        with self.stage(stored, table, rows) as stage:
            insert = (
                f"{dialect.insert_into(table)} select {dialect.quote_all(table.columns, 's.')}"
                f" from {stage} as s"
            )
            if self.upserts_at_once(stored, table):
                taken = run(f"{insert} {self.on_conflict(table)}").rowcount
            else:
                taken = run(self.update_from(table, stage)).rowcount if table.updated else 0
                name = dialect.qualify(table)
                new = f"where not exists (select 1 from {name} as t where {self.same_keys(table)})"
                # MySQL refuses an insert that lacks a required column even if it has no rows.
                if self.connection.execute(f"select 1 from {stage} as s {new} limit 1"):
                    taken += run(f"{insert} {new}").rowcount
        # With nothing to update, a row that is there already counts as taken.
        return min(taken, rows.height) if table.updated else rows.height

    def has_match(
        self, stored: StoredTable, table: Table, rows: pl.DataFrame, condition: str
    ) -> bool:
        """Whether one of the rows, `s`, and the table's row of the same key, `t`, meet it."""
        with self.stage(stored, table, rows) as stage:
            joined = f"{stage} as s join {self.dialect.qualify(table)} as t"
            sql = f"select 1 from {joined} on {self.same_keys(table)} where {condition} limit 1"
            found = self.connection.execute(sql)
        return bool(found)

    def find_stored_keys(self, stored: StoredTable, table: Table, keys: pl.DataFrame) -> list[int]:
        """The positions of the keys that the table has."""
        same = f"from {self.dialect.qualify(table)} t where {self.same_keys(table)}"
        return self.find_rows(stored, table, keys, f"exists (select 1 {same})", alias="s")

    def _are_all_new(self, stored: StoredTable, table: Table, rows: pl.DataFrame) -> bool:
        """A quick proof, for rising ids. If a key arrives meanwhile, the halves are tried anew."""
        key, *others = table.keys
        ids, held = rows.to_series(table.columns.index(key)), stored.columns[key].column
        if others or not (held and held.dtype.is_integer() and ids.dtype.is_integer()):
            return False
        name, key = self.dialect.qualify(table), self.dialect.quote(key)
        among = f"{key} between {ids.min()!r} and {ids.max()!r}"
        # Without the order, a planner may hope to meet such a row early in the table.
        return not self.connection.execute(
            f"select {key} from {name} where {among} order by 1 limit 1"
        )

    def upserts_at_once(self, stored: StoredTable, table: Table) -> bool:
        """An insert is checked before its conflict, and fails without a required column."""
        return not stored.requires_more_than(table.columns)

    def on_conflict(self, table: Table) -> str:
        return self.dialect.on_conflict(table)

    def update_from(self, table: Table, stage: str) -> str:
        changes = ", ".join(f"{c} = s.{c}" for c in map(self.dialect.quote, table.updated))
        return (
            f"update {self.dialect.qualify(table)} as t set {changes}"
            f" from {stage} as s where {self.same_keys(table)}"
        )

    def delete(self, stored: StoredTable, table: Table, keys: pl.DataFrame) -> None:
        with self.stage(stored, replace(table, columns=table.keys), keys) as stage:
            self.connection.execute(self.delete_from(table, stage))

    def delete_from(self, table: Table, stage: str) -> str:
        compared = ", ".join(self.collate_key(table, key) for key in table.keys)
        staged = f"select {self.dialect.quote_all(table.keys)} from {stage}"
        return f"{self.dialect.delete(table)} where ({compared}) in ({staged})"

    def same_keys(self, table: Table) -> str:
        quote = self.dialect.quote
        return " and ".join(f"t.{self.collate_key(table, k)} = s.{quote(k)}" for k in table.keys)

    # Temporary tables.

    @contextmanager
    def stage(self, stored: StoredTable, table: Table, rows: pl.DataFrame) -> Iterator[str]:
        """The rows in a temporary table with the types of `table`. Yields its name."""
        cells = (f"0 as {c}" if c == POSITION else self.dialect.quote(c) for c in table.columns)
        query = f"select {', '.join(cells)} from {self.dialect.qualify(table)} limit 0"
        # One serves all batches: PostgreSQL keeps a lock on each table that it has made.
        if not (stage := self._stages.get(query)):
            stage = self._stages[query] = f"donkey_stage_{os.urandom(8).hex()}"
            self.connection.resets.append(f"{self.drop_stage} {stage}")
        self.create_stage(stage, query)
        self.insert(replace(stored, takes_bulk=True), Table(stage, table.columns), rows)
        yield stage
        self.connection.execute(f"{self.clear_stage} {stage}")

    def stage_with_positions(
        self, stored: StoredTable, table: Table, rows: pl.DataFrame
    ) -> AbstractContextManager[str]:
        """As `stage`, with each row's position in the column POSITION."""
        stored = replace(stored, columns={**stored.columns, POSITION: StoredColumn(None, "")})
        positions = pl.int_range(rows.height, eager=True).alias(POSITION)
        numbered = replace(table, columns=[*table.columns, POSITION])
        return self.stage(stored, numbered, rows.with_columns(positions))

    def find_rows(
        self,
        stored: StoredTable,
        table: Table,
        rows: pl.DataFrame,
        condition: str,
        alias: str = "c",
    ) -> list[int]:
        """The positions of the rows that meet a condition, in which each is `alias`."""
        with self.stage_with_positions(stored, table, rows) as stage:
            sql = f"select {POSITION} from {stage} {alias} where {condition} order by 1"
            found = self.connection.execute(sql)
        return [at for (at,) in found]

    def create_stage(self, stage: str, query: str) -> None:
        self.connection.execute(f"create temporary table if not exists {stage} as {query}")

    # Users' statements.

    def check_statement(self, sql: str, key: str) -> None:  # noqa: B027
        """Refuse one that a rollback would not undo, for a reason that its text does not show."""

    def add_placeholders(self, between: Sequence[str]) -> str:
        """A user's statement, with a parameter between each two of these pieces of SQL."""
        return self.connection.join_placeholders(between)

    def encode_parameters(self, values: pl.Series) -> pl.Series:
        """Values in the form that `execute_each` takes."""
        return self.encode(values)

    def execute_each(self, sql: str, rows: Iterable[Sequence[object]]) -> None:
        self.connection.driver.cursor().executemany(sql, list(rows))

    def execute_in_turn(self, calls: Iterable[Call]) -> None:
        for sql, values in calls:
            self.execute_each(sql, [values])


def _merge_groups(
    table: Table, rows: pl.DataFrame, groups: pl.Series, deletes: pl.Series
) -> pl.DataFrame:
    """A delete undoes what came before it. Then a group's first row adds, and its last updates."""
    marks = pl.DataFrame({"group": groups, "delete": deletes}).with_row_index("at")
    kept = marks.filter(pl.col("delete").cum_sum(reverse=True).over("group") == 0)
    ends = kept.group_by("group", maintain_order=True).agg(
        first=pl.col("at").first(), last=pl.col("at").last()
    )
    return pl.DataFrame(
        values.gather(ends["last" if name in table.updated else "first"])
        for name, values in zip(table.columns, rows, strict=True)
    )


def loader_for(connection: Connection) -> Loader:
    module = import_module(f"donkey.sql.bulk.{module_name(connection.address)}")
    loader: Loader = module.LOADER(connection)
    return loader
