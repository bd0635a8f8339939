"""Writing to any database. Each module beside this one says where its own differs."""

import os
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import replace
from importlib import import_module
from typing import Any

import polars as pl

from donkey.core.errors import ConfigError
from donkey.core.schema import cell, fold_name
from donkey.sql.connection import Connection, module_name
from donkey.sql.dialects import Table
from donkey.sql.stored import StoredColumn, StoredTable
from donkey.sql.structure.model import ForeignKey, TableStructure
from donkey.sql.structure.reflection import reflect_unique_keys
from donkey.types.text import as_text

Call = tuple[str, Sequence[object]]
"""A statement with marks, and the values for them."""
TablesWithKeys = Sequence[tuple[Table, Sequence[ForeignKey]]]
POSITION = "donkey_position"


class Loader(ABC):
    """Methods raise the database's errors: call them in the connection's `translate_errors`."""

    clear_stage = "delete from"
    drop_stage = "drop table if exists"
    copies_structure = True
    """Whether new tables can be given the keys and indexes of their sources."""
    undoes_creation = False
    """Whether a rollback is known to remove a table that was made."""
    undoes_everything = False
    """Whether a rollback leaves no trace of any statement. On a server, counters stay moved."""

    def __init__(self, connection: Connection) -> None:
        self.connection, self.dialect = connection, connection.dialect
        self._stages: dict[str, str] = {}
        self._self_contained: set[tuple[str | None, str]] = set()
        self._collations: dict[tuple[str | None, str], list[dict[str, str]]] = {}

    def isolate_replace(self) -> None:  # noqa: B027
        """Before any other work: pick an isolation level at which two replaces can't add up."""

    def expect_new_columns(self) -> None:  # noqa: B027
        """Before any other work: pick a level at which a column can be added after other rows."""

    def check_deferred(self) -> bool:
        """Have the constraints that wait for the commit checked now. False if they can't be."""
        return False

    def drop_new_tables(self) -> None:  # noqa: B027
        """After a rollback: remove the tables and columns that were made, where that did not."""

    # Tables.

    def reflect(self, table: Table) -> StoredTable:
        catalog, limits = self.connection.catalog, self.column_limits(table)
        columns, computed = {}, []
        for column in catalog.columns(table):
            name = column["name"]
            is_filled = column["default"] is not None or {"identity", "computed"} & column.keys()
            columns[name] = replace(
                limits[name],
                required=not (column["nullable"] or is_filled),
                is_identity=bool("identity" in column and column["identity"]["always"]),
            )
            computed += [name] if "computed" in column else []
        return StoredTable(
            table, columns, reflect_unique_keys(self.connection, table), computed=computed
        )

    @abstractmethod
    def column_limits(self, table: Table) -> dict[str, StoredColumn]:
        """What each column can hold. Reflection takes several declared types for one."""

    def create(self, table: Table, structure: TableStructure) -> None:
        self.execute_all(self.dialect.create_statements(table, structure))
        self.connection.catalog.add(table)

    def add_columns(
        self, table: Table, new: TableStructure, *, is_shared: bool
    ) -> dict[str, StoredColumn]:
        """Returns the `column_limits`. `is_shared`: the transaction must not be ended."""
        definitions = map(self.dialect.column_definition, new.columns.values())
        self.execute_all(self.dialect.add(table, definition) for definition in definitions)
        self.connection.catalog.forget()
        return self.column_limits(table)

    def refuse_creation(self, table: Table) -> None:  # noqa: B027
        """Fail if making a table would commit the caller's transaction."""

    def check_writable(self, stored: StoredTable) -> None:  # noqa: B027
        """Refuse a table whose changes could not be undone."""

    def undoes_a_load(self, table: Table) -> bool:
        """Whether rolling back a load of these columns leaves no trace, such as a moved counter."""
        return self.undoes_everything

    # Writing.

    def sendable(self, values: pl.Series) -> pl.Series:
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

    def pack(self, rows: pl.DataFrame) -> Any:
        """What `insert` makes of sendable rows before it sends them. Any thread may ask."""
        return None

    @abstractmethod
    def insert(self, stored: StoredTable, table: Table, rows: pl.DataFrame) -> int:
        """Add the rows by the quickest way. They have the columns of `table`, in its order.

        Returns how many the table took, as `apply` and `upsert` do: a trigger may skip some.
        """

    def apply(
        self, stored: StoredTable, table: Table, rows: pl.DataFrame, deletes: pl.Series
    ) -> int:
        """Leave what upserting the rows one by one would, or deleting those in `deletes`."""
        given, names = rows.height, dict(zip(table.columns, rows.columns, strict=True))
        keys = rows.select(cell(names[key]) for key in table.keys)
        if has_deletes := deletes.any():
            self.delete(stored, table, keys.filter(deletes))
        groups = self.group_equal_keys(stored, table, keys, has_deletes)
        if groups is not None:
            marks = pl.DataFrame({"group": groups, "delete": deletes}).with_row_index("at")
            # A delete undoes what came before it. Then the first row adds, and the last updates.
            kept = marks.filter(pl.col("delete").cum_sum(reverse=True).over("group") == 0)
            ends = kept.group_by("group", maintain_order=True).agg(
                first=pl.col("at").first(), last=pl.col("at").last()
            )
            rows = pl.DataFrame(
                rows[ours].gather(ends["last" if theirs in table.updated else "first"])
                for theirs, ours in names.items()
            )
        elif has_deletes:
            rows = rows.filter(~deletes)
        return given - (rows.height and rows.height - self.upsert(stored, table, rows))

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
        by_key = ", ".join(self.comparable(table, key) for key in table.keys)
        with self._stage_with_positions(stored, replace(table, columns=table.keys), keys) as stage:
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

    def loose_text_keys(self, stored: StoredTable, table: Table) -> list[str]:
        """The key columns that may find `ann` for `Ann`, so that an update can respell them."""
        columns = ((key, stored.columns[key]) for key in table.keys)
        return [
            key
            for key, found in columns
            if found.canonical is None and found.column and found.column.dtype == pl.String
        ]

    def comparable(self, table: Table, key: str) -> str:
        """A key column in SQL, such that it compares as in the table's unique index."""
        collation = self.index_collation(table, key)
        return self.dialect.quoted(key) + (collation and f" collate {collation}")

    def note_collations(self, table: Table, found: Iterable[Sequence[Any]]) -> None:
        """From rows of a unique index, a column in it, and its collation there as SQL, if any."""
        indexes: dict[str, dict[str, str]] = {}
        for index, column, collation in found:
            indexes.setdefault(index, {})[column] = collation or ""
        self._collations[table.schema, table.name] = list(indexes.values())

    def index_collation(self, table: Table, key: str) -> str:
        """An index may have another than its column, and a temporary copy may have none."""
        indexes = self._collations.get((table.schema, table.name), [])
        return next((index[key] for index in indexes if index.keys() == set(table.keys)), "")

    def upsert(self, stored: StoredTable, table: Table, rows: pl.DataFrame) -> int:
        """No key comes twice among the rows, unless the dialect `upserts_in_order`."""
        dialect, run = self.dialect, self.connection.run
        if rows.height > 1 and self._are_all_new(stored, table, rows):
            return self.insert(stored, table, rows)
        with self.staged(stored, table, rows) as stage:
            insert = (
                f"{dialect.insert_into(table)} select {dialect.listed(table.columns, 's.')}"
                f" from {stage} as s"
            )
            if self.upserts_at_once(stored, table):
                taken = run(f"{insert} {self.on_conflict(table)}").rowcount
            else:
                taken = run(self.update_from(table, stage)).rowcount if table.updated else 0
                name = dialect.qualified(table)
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
        with self.staged(stored, table, rows) as stage:
            joined = f"{stage} as s join {self.dialect.qualified(table)} as t"
            sql = f"select 1 from {joined} on {self.same_keys(table)} where {condition} limit 1"
            found = self.connection.execute(sql)
        return bool(found)

    def _are_all_new(self, stored: StoredTable, table: Table, rows: pl.DataFrame) -> bool:
        """A quick proof, for rising ids. If a key arrives meanwhile, the halves are tried anew."""
        key, *others = table.keys
        ids, held = rows.to_series(table.columns.index(key)), stored.columns[key].column
        if others or not (held and held.dtype.is_integer() and ids.dtype.is_integer()):
            return False
        name, key = self.dialect.qualified(table), self.dialect.quoted(key)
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
        changes = ", ".join(f"{c} = s.{c}" for c in map(self.dialect.quoted, table.updated))
        return (
            f"update {self.dialect.qualified(table)} as t set {changes}"
            f" from {stage} as s where {self.same_keys(table)}"
        )

    def cascades(self, table: Table) -> list[Table]:
        """The other tables that deleting a row would change, each with a referring column."""
        with self.connection.catalog.inspect() as inspector:
            keys = inspector.get_multi_foreign_keys(table.schema)
            is_view = table.name in inspector.get_view_names(table.schema)
        return [
            Table(child, key["constrained_columns"][:1], schema=schema)
            for (schema, child), its_keys in keys.items()
            for key in its_keys
            if (is_view or key["referred_table"] == table.name)
            and (table.slice or child != table.name)
            and key.get("options", {}).get("ondelete") not in (None, "RESTRICT", "NO ACTION")
        ]

    def refuse_cascades(self, table: Table, together: Sequence[Table] = ()) -> None:
        """Fail if `clear` would change a row of a table that is not emptied `together` with it."""
        if (table.schema, table.name) not in self._self_contained:
            self._refuse_children(table, self.cascades(table), together, "would cascade into")

    @contextmanager
    def emptying(self, tables: Sequence[Table]) -> Iterator[None]:
        """Inside, all these are emptied, so those that only they refer to need no check.

        Each check would scan the foreign keys of all tables.
        """
        catalog, default = (
            self.connection.catalog,
            self.connection.engine.dialect.default_schema_name,
        )
        emptied = {(table.schema or default, table.name) for table in tables}
        for schema in {table.schema for table in tables} if len(tables) > 1 else ():
            if (references := self.list_references(schema)) is not None:
                referred = {
                    fold_name(to) for own, name, to in references if (own, name) not in emptied
                }
                plain = (name for name, kind in catalog.table_kinds(schema).items() if not kind)
                self._self_contained |= {(schema, n) for n in plain if fold_name(n) not in referred}
        try:
            yield
        finally:
            self._self_contained = set()

    def list_references(self, schema: str | None) -> Sequence[Sequence[Any]] | None:
        """For each foreign key into a schema: its table's schema and name, and its parent."""
        return None

    def _refuse_children(
        self, table: Table, children: Iterable[Table], together: Sequence[Table], harm: str
    ) -> None:
        default = self.connection.engine.dialect.default_schema_name
        emptied = {(other.schema or default, other.name) for other in together}
        for child in (c for c in children if (c.schema or default, c.name) not in emptied):
            where = f"{self.dialect.listed(child.columns)} is not null"
            count = f"select count(*) from {self.dialect.qualified(child)} where {where}"
            if self.connection.execute(count)[0][0]:
                raise ConfigError(f"replacing the rows of {table.name} {harm} {child.name}")

    def lock(self, table: Table) -> None:
        """Have a second replace wait until our transaction ends, where `clear` alone does not."""
        self.execute_all(self.dialect.lock(table))

    def clear(self, table: Table, where: str = "") -> None:
        """Empty the table and no other or, with a condition, delete the rows that meet it."""
        self.lock(table)
        self.refuse_cascades(table)
        self.execute_all(self.dialect.clear(table, where))

    def find_slices(self, stored: StoredTable, table: Table, values: pl.DataFrame) -> list[int]:
        """The positions of the values that rows have. A column is all null, or has no null."""
        names, nulls = self._sort_out_nulls(table, values)
        same = " and ".join([*(f"t.{name} = c.{name}" for name in names), *nulls])
        exists = f"exists (select 1 from {self.dialect.qualified(table)} t where {same})"
        return self.find_rows(stored, table, values, exists)

    def clear_slices(
        self, stored: StoredTable, table: Table, values: pl.DataFrame, children: Sequence[Table]
    ) -> None:
        """Delete the rows that have these values, as in `find_slices`, and first their children."""
        names, conditions = self._sort_out_nulls(table, values)
        with self.staged(stored, table, values) as stage:
            if listed := ", ".join(names):
                conditions.append(f"({listed}) in (select {listed} from {stage})")
            where = " and ".join(conditions)
            for child in children:
                self.clear(child, self.dialect.has_parent(child, table, where))
            self.clear(table, where)

    def _sort_out_nulls(self, table: Table, values: pl.DataFrame) -> tuple[list[str], list[str]]:
        """The quoted names of the columns that have values, and a condition for each other."""
        pairs = list(zip(map(self.dialect.quoted, table.columns), values, strict=True))
        nulls = [f"{name} is null" for name, own in pairs if own.has_nulls()]
        return [name for name, own in pairs if not own.has_nulls()], nulls

    def count_undeleted(self, table: Table) -> int:
        """The rows that are left after `clear`, in a database where a trigger can keep some."""
        return 0

    def clear_together(self, tables: TablesWithKeys) -> None:
        """As `clear`, for tables that refer to each other."""
        together = [table for table, _ in tables]
        for table in together:
            self.refuse_cascades(table, together)
            if (table.schema, table.name) not in self._self_contained:
                harm = "would leave orphans in"
                self._refuse_children(table, self.children(table), together, harm)
        with self.unchecked(tables):
            self.execute_all(map(self.dialect.delete, together))

    def execute_all(self, statements: Iterable[str]) -> None:
        for statement in statements:
            self.connection.execute(statement)

    def delete(self, stored: StoredTable, table: Table, keys: pl.DataFrame) -> None:
        with self.staged(stored, replace(table, columns=table.keys), keys) as stage:
            self.connection.execute(self.delete_from(table, stage))

    def delete_from(self, table: Table, stage: str) -> str:
        compared = ", ".join(self.comparable(table, key) for key in table.keys)
        staged = f"select {self.dialect.listed(table.keys)} from {stage}"
        return f"{self.dialect.delete(table)} where ({compared}) in ({staged})"

    def same_keys(self, table: Table) -> str:
        quoted = self.dialect.quoted
        return " and ".join(f"t.{self.comparable(table, k)} = s.{quoted(k)}" for k in table.keys)

    @contextmanager
    def staged(self, stored: StoredTable, table: Table, rows: pl.DataFrame) -> Iterator[str]:
        """The rows in a temporary table with the types of `table`. Yields its name."""
        cells = (f"0 as {c}" if c == POSITION else self.dialect.quoted(c) for c in table.columns)
        query = f"select {', '.join(cells)} from {self.dialect.qualified(table)} limit 0"
        # One serves all batches: PostgreSQL keeps a lock on each table that it has made.
        if not (stage := self._stages.get(query)):
            stage = self._stages[query] = f"donkey_stage_{os.urandom(8).hex()}"
            self.connection.resets.append(f"{self.drop_stage} {stage}")
        self.create_stage(stage, query)
        self.insert(replace(stored, bulk=True), Table(stage, table.columns), rows)
        yield stage
        self.connection.execute(f"{self.clear_stage} {stage}")

    def _stage_with_positions(
        self, stored: StoredTable, table: Table, rows: pl.DataFrame
    ) -> AbstractContextManager[str]:
        """As `staged`, with each row's position in the column POSITION."""
        stored = replace(stored, columns={**stored.columns, POSITION: StoredColumn(None, "")})
        positions = pl.int_range(rows.height, eager=True).alias(POSITION)
        numbered = replace(table, columns=[*table.columns, POSITION])
        return self.staged(stored, numbered, rows.with_columns(positions))

    def find_rows(
        self, stored: StoredTable, table: Table, rows: pl.DataFrame, condition: str
    ) -> list[int]:
        """The positions of the rows that meet a condition, in which each is `c`."""
        with self._stage_with_positions(stored, table, rows) as stage:
            sql = f"select {POSITION} from {stage} c where {condition} order by 1"
            found = self.connection.execute(sql)
        return [at for (at,) in found]

    def create_stage(self, stage: str, query: str) -> None:
        self.connection.execute(f"create temporary table if not exists {stage} as {query}")

    def watch_overwrites(self, table: Table) -> Callable[[], int] | None:
        """For a table that lets a new row displace an old one: counts ours that were displaced."""
        return None

    def advance_sequences(self, table: Table) -> list[str]:
        """After the last row. Returns the columns whose sequences the user may not move."""
        self.execute_all(self.dialect.after_rows(table))
        return []

    # Foreign keys.

    def children(self, table: Table) -> list[Table]:
        """The other tables that refer to it, each with a referring column."""
        return self.cascades(table)

    def is_missing_parent(self, error: BaseException) -> bool:
        """Whether one of the connection's errors is a foreign key's, and its check can wait."""
        return False

    def late_keys(self, keys: Callable[[], Sequence[ForeignKey]]) -> list[ForeignKey]:
        """Those of a table's foreign keys that the database does not check at each statement."""
        return []

    def unchecked(self, tables: TablesWithKeys) -> AbstractContextManager[None]:
        """Inside, each `stand_in` takes rows whose parents are missing. The caller checks them."""
        return nullcontext()

    def stand_in(self, table: Table) -> Table:
        return table

    def move_together(self, moves: Sequence[tuple[Table, Table, bool]]) -> None:  # noqa: B027
        """Move the rows of each stand-in into its table: by an upsert, where that is stated."""

    def has_orphans(self, table: Table, key: ForeignKey, parent: Table) -> bool:
        where = self.dialect.lacks_parent(key, [parent])
        sql = f"select 1 from {self.dialect.qualified(table)} c where {where} limit 1"
        return bool(self.connection.execute(sql))

    # Users' statements.

    def check_statement(self, sql: str, key: str) -> None:  # noqa: B027
        """Refuse one that a rollback would not undo, for a reason that its text does not show."""

    def statement(self, between: Sequence[str]) -> str:
        """A user's statement, with a parameter between each two of these pieces of SQL."""
        return self.connection.with_marks(between)

    def parameters(self, values: pl.Series) -> pl.Series:
        """Values in the form that `execute_each` takes."""
        return self.sendable(values)

    def execute_each(self, sql: str, rows: Iterable[Sequence[object]]) -> None:
        self.connection.driver.cursor().executemany(sql, list(rows))

    def execute_in_turn(self, calls: Iterable[Call]) -> None:
        for sql, values in calls:
            self.execute_each(sql, [values])


def loader_for(connection: Connection) -> Loader:
    module = import_module(f"donkey.sql.bulk.{module_name(connection.address)}")
    loader: Loader = module.LOADER(connection)
    return loader
