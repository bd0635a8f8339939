"""What Donkey asks of any database. Each module in `databases` says where its own differs."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from importlib import import_module
from typing import Any, Literal

import polars as pl

from donkey.core.errors import on_one_line
from donkey.core.schema import Column
from donkey.sql.address import KINDS, Address
from donkey.sql.blame import ERRORS, Blame
from donkey.sql.dialects import Dialect, Table
from donkey.sql.queries import Bound, Result
from donkey.sql.stored import StoredTable, meant
from donkey.types.text import as_text

Purpose = Literal["read", "rehearse", "write"]
"""Only `write` may make a new file, for a database that is one."""
Call = tuple[str, Sequence[object]]
"""A statement with marks, and the values for them."""


class Connection(ABC):
    """Used by one thread at a time. Methods raise the driver's errors: call them in `faults`."""

    dialect: Dialect
    errors: tuple[type[BaseException], ...]
    clear_stage = "delete from"
    undoes_creation = False
    """Whether a rollback is known to remove a table that was made."""
    undoes_everything = False
    """Whether a rollback leaves no trace of any statement. On a server, counters stay moved."""
    driver: Any
    """The driver's own connection, on which each transaction is begun by a statement."""

    def __init__(self, address: Address) -> None:
        self.address = address
        self._stages: dict[str, str] = {}

    @abstractmethod
    def open(self, purpose: Purpose) -> None: ...

    @abstractmethod
    def diagnosis(self, error: BaseException) -> tuple[Blame, str]:
        """What is to blame for one of `errors`, and the database's words for it."""

    @contextmanager
    def faults(self, about: str = "") -> Iterator[None]:
        """Turn the driver's errors into ours. `about` is the key or the step at fault."""
        try:
            yield
        except self.errors as error:
            blame, words = self.diagnosis(error)
            message = ": ".join(filter(None, (about, str(self.address), on_one_line(words))))
            raise ERRORS[blame](message) from error

    def execute(self, sql: str, parameters: Sequence[object] | None = None) -> list[Any]:
        """Run a statement and give its rows. Without parameters, `%` and `:` mean nothing."""
        cursor = self.driver.cursor()
        cursor.execute(sql, *([] if parameters is None else [parameters]))
        return list(cursor.fetchall()) if cursor.description else []

    def close(self) -> None:
        """Whatever is not committed is undone."""
        with suppress(*self.errors):
            self.driver.close()

    # Transactions.

    def begin(self) -> None:
        self.execute("begin")

    def check_deferred(self) -> None:  # noqa: B027
        """Have the constraints that wait for the commit checked now, where that can be done."""

    def commit(self) -> None:
        self.execute("commit")

    def keep_tables(self) -> None:  # noqa: B027
        """The commit went through, or may have: `close` must not remove what `create` made."""

    @contextmanager
    def savepoint(self) -> Iterator[None]:
        """Undo what was done inside, if rows are to blame for its failure."""
        self.execute("savepoint donkey")
        try:
            yield
        except self.errors as error:
            if self.diagnosis(error)[0] is Blame.ROWS:
                self.execute("rollback to savepoint donkey")
                self.execute("release savepoint donkey")
            raise
        self.execute("release savepoint donkey")

    # Tables.

    @abstractmethod
    def table_names(self, schema: str | None) -> Sequence[Sequence[Any]]:
        """The schema and the name of each table and view that this schema's name may mean."""

    def find(self, schema: str | None, name: str) -> Table | None:
        """The table that a user means, in any letter case."""
        schemas = {table: owner for owner, table in self.table_names(schema)}
        found = meant(name, schemas)
        return Table(found, (), schema=schemas[found]) if found else None

    @abstractmethod
    def reflect(self, table: Table) -> StoredTable: ...

    @abstractmethod
    def cascades(self, table: Table) -> list[Table]:
        """The other tables that deleting a row would change, each with its referring columns."""

    def create(self, table: Table, columns: Sequence[Column]) -> None:
        self.execute(self.dialect.create_table(table, columns))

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
    def insert(self, stored: StoredTable, table: Table, rows: pl.DataFrame) -> None:
        """Add the rows by the quickest way. They have the columns of `table`, in its order."""

    def upsert(self, stored: StoredTable, table: Table, rows: pl.DataFrame) -> None:
        """No key comes twice among the rows."""
        dialect = self.dialect
        if rows.height > 1 and self._are_all_new(stored, table, rows):
            self.insert(stored, table, rows)
            return
        with self.staged(stored, table, rows) as stage:
            insert = (
                f"{dialect.insert_into(table)} select {dialect.listed(table.columns, 's.')}"
                f" from {stage} as s"
            )
            if self.upserts_at_once(stored, table):
                self.execute(f"{insert} {self.on_conflict(table)}")
                return
            if table.updated:
                self.execute(self.update_from(table, stage))
            same = f"select 1 from {dialect.qualified(table)} as t where {self.same_keys(table)}"
            # MySQL refuses an insert that lacks a required column even if it has no rows.
            if self.execute(f"select 1 from {stage} as s where not exists ({same}) limit 1"):
                self.execute(f"{insert} where not exists ({same})")

    def _are_all_new(self, stored: StoredTable, table: Table, rows: pl.DataFrame) -> bool:
        """A quick proof, for rising ids. If a key arrives meanwhile, the halves are tried anew."""
        key, *others = table.keys
        ids, held = rows.to_series(table.columns.index(key)), stored.columns[key].column
        if others or not (held and held.dtype.is_integer() and ids.dtype.is_integer()):
            return False
        name, key = self.dialect.qualified(table), self.dialect.quoted(key)
        among = f"{key} between {ids.min()!r} and {ids.max()!r}"
        # Without the order, a planner may hope to meet such a row early in the table.
        return not self.execute(f"select {key} from {name} where {among} order by 1 limit 1")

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

    def clear(self, table: Table) -> None:
        self.execute(self.dialect.delete(table))

    def is_referring(self, child: Table) -> bool:
        """Whether one of the `cascades` has a row that refers to another."""
        where = f"{self.dialect.listed(child.columns)} is not null"
        count = f"select count(*) from {self.dialect.qualified(child)} where {where}"
        return bool(self.execute(count)[0][0])

    def delete(self, stored: StoredTable, table: Table, keys: pl.DataFrame) -> None:
        with self.staged(stored, replace(table, columns=table.keys), keys) as stage:
            self.execute(self.delete_from(table, stage))

    def delete_from(self, table: Table, stage: str) -> str:
        keys = self.dialect.listed(table.keys)
        return f"{self.dialect.delete(table)} where ({keys}) in (select {keys} from {stage})"

    def same_keys(self, table: Table) -> str:
        return " and ".join(f"t.{key} = s.{key}" for key in map(self.dialect.quoted, table.keys))

    @contextmanager
    def staged(self, stored: StoredTable, table: Table, rows: pl.DataFrame) -> Iterator[str]:
        """The rows in a temporary table with the types of `table`. Gives its name."""
        cells = f"select {self.dialect.listed(table.columns)} from {self.dialect.qualified(table)}"
        # One serves all batches: PostgreSQL keeps a lock on each table that it has made.
        stage = self._stages.setdefault(cells, f"donkey_stage_{len(self._stages)}")
        self.execute(f"create temporary table if not exists {stage} as {cells} limit 0")
        self.insert(replace(stored, bulk=True), Table(stage, table.columns), rows)
        yield stage
        self.execute(f"{self.clear_stage} {stage}")

    def finish(self, table: Table) -> None:
        """After the last row."""
        for statement in self.dialect.after_rows(table):
            self.execute(statement)

    # Users' statements.

    @abstractmethod
    def with_marks(self, between: Sequence[str]) -> str:
        """A statement with a parameter between each two of these stretches of SQL."""

    def statement(self, between: Sequence[str]) -> str:
        """The same for a user's statement, inside the transaction."""
        return self.with_marks(between)

    def parameters(self, values: pl.Series) -> pl.Series:
        """Values in the form that `execute_each` takes."""
        return self.sendable(values)

    def execute_each(self, sql: str, rows: Iterable[Sequence[object]]) -> None:
        self.driver.cursor().executemany(sql, rows)

    def execute_in_turn(self, calls: Iterable[Call]) -> None:
        for sql, values in calls:
            self.execute_each(sql, [values])

    # Reading.

    def check_exists(self) -> None:  # noqa: B027
        """Refuse a database that is a file, if that is missing."""

    def not_below(self, bound: Bound, value: str) -> str:
        """The condition of a bound, whose value is given as SQL."""
        name = self.dialect.quoted(bound.column)
        return f"{name} >= {value} or {name} is null"

    def describe_table(self, table: Table) -> list[Column]:
        return self.describe(f"select * from {self.dialect.qualified(table)}")

    @abstractmethod
    def describe(self, query: str) -> list[Column]:
        """The columns of a query, which is not run."""

    @abstractmethod
    def select(
        self, query: str, columns: Sequence[Column], bound: Bound | None, limit: int | None
    ) -> Result:
        """Run a query that has these columns. Rows past `limit` are not wanted."""


def connect(address: Address, purpose: Purpose = "read") -> Connection:
    module = address.kind if address.kind in KINDS else "other"
    connection: Connection = import_module(f"donkey.sql.databases.{module}").CONNECTION(address)
    with connection.faults():
        connection.open(purpose)
    return connection
