"""SQLite, through Python's own copy: a second copy in one process would not see its locks."""

import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import polars as pl

from donkey.core.errors import ConfigError, DataError
from donkey.core.schema import Column
from donkey.sql.blame import Blame
from donkey.sql.connection import Connection, Purpose
from donkey.sql.databases import sqlite_reading
from donkey.sql.databases.sqlite_file import NewFile
from donkey.sql.databases.sqlite_types import stored_column
from donkey.sql.dialects import Table, dialect_named
from donkey.sql.dialects.base import Statement
from donkey.sql.dialects.sqlite import FLOAT_DIGITS
from donkey.sql.queries import Bound, Result, narrowed
from donkey.sql.stored import StoredTable, grouped, meant

BUSY_SECONDS = 5.0
TEMPORARY_FILE = ""
MOST_PARAMETERS = 32_000
# The objects of so few rows are still in the processor's cache when SQLite takes them.
MOST_STATEMENT_ROWS = 1000
CACHE_KIB = 32_000
BLAMES = {
    **dict.fromkeys(
        (sqlite3.SQLITE_CONSTRAINT, sqlite3.SQLITE_MISMATCH, sqlite3.SQLITE_TOOBIG), Blame.ROWS
    ),
    **dict.fromkeys((sqlite3.SQLITE_BUSY, sqlite3.SQLITE_LOCKED), Blame.MOMENT),
    **dict.fromkeys(
        (
            sqlite3.SQLITE_ERROR,
            sqlite3.SQLITE_CANTOPEN,
            sqlite3.SQLITE_NOTADB,
            sqlite3.SQLITE_READONLY,
        ),
        Blame.JOB,
    ),
}


class Sqlite(Connection):
    dialect = dialect_named("sqlite")
    errors = (sqlite3.Error,)
    undoes_creation = undoes_everything = True
    driver: sqlite3.Connection

    def open(self, purpose: Purpose) -> None:
        path, stated = Path(self.address.database or ""), self.address.seconds("timeout")
        seconds = BUSY_SECONDS if stated is None else stated
        self._new = NewFile(path, seconds) if purpose == "write" and not path.exists() else None
        # To a dry run, a file that it would make is an empty database.
        self._absent = not path.exists()
        if self._new and not self._absent:  # The run that we waited for has made it.
            self._new.close()
            self._new = None
        missing = self._new.aside if self._new else TEMPORARY_FILE
        self.driver = sqlite3.connect(
            missing if self._absent else path,
            timeout=seconds,
            isolation_level=None,
            check_same_thread=False,
        )
        allowed = self.driver.getlimit(sqlite3.SQLITE_LIMIT_VARIABLE_NUMBER)
        self._most_parameters = min(MOST_PARAMETERS, allowed)
        self.execute("pragma foreign_keys = on")
        # Python hears Ctrl-C only while it runs code of its own.
        self.driver.set_progress_handler(lambda: None, 5_000_000)

    def diagnosis(self, error: BaseException) -> tuple[Blame, str]:
        code = getattr(error, "sqlite_errorcode", sqlite3.SQLITE_ERROR) & 0xFF
        if code == sqlite3.SQLITE_INTERRUPT:
            raise KeyboardInterrupt
        return BLAMES.get(code, Blame.OTHER), str(error)

    def close(self) -> None:
        with suppress(sqlite3.Error):
            self.driver.rollback()
        super().close()
        if self._new:
            self._new.close()

    def begin(self) -> None:
        self.execute(f"pragma cache_size = -{CACHE_KIB}")
        self.execute("begin immediate")

    def commit(self) -> None:
        super().commit()
        if self._new:
            self.driver.close()
            self._new.publish()

    @contextmanager
    def savepoint(self) -> Iterator[None]:
        with super().savepoint():
            try:
                yield
            except sqlite3.IntegrityError as error:
                if self.driver.in_transaction:
                    raise
                raise DataError(
                    f"{self.address}: {error}", "The table's own rule rolled the whole load back."
                ) from error

    def table_names(self, schema: str | None) -> Sequence[Sequence[Any]]:
        self._check_schema(schema)
        return self.execute("select null, name from sqlite_master where type in ('table', 'view')")

    def _check_schema(self, schema: str | None) -> None:
        if schema and not meant(schema, ["main"]):
            raise ConfigError(
                f"{self.address} has no schema {schema}", "Quote a table's name that holds a dot."
            )

    def reflect(self, table: Table) -> StoredTable:
        found = self.execute(
            'select name, type, "notnull" and dflt_value is null, pk from pragma_table_info(?)',
            [table.name],
        )
        keys = self.execute(
            "select l.name, i.name from pragma_index_list(?) l, pragma_index_info(l.name) i"
            ' where l."unique" and not l.partial',
            [table.name],
        )
        keys += [(None, name) for name, _, _, in_key in found if in_key]
        columns = {name: stored_column(name, kind, bool(needed)) for name, kind, needed, _ in found}
        computed = self.execute(
            "select name from pragma_table_xinfo(?) where hidden > 1", [table.name]
        )
        return StoredTable(table, columns, grouped(keys), computed=[name for (name,) in computed])

    def cascades(self, table: Table) -> list[Table]:
        found = self.execute(
            'select m.name, k."from" from sqlite_master m, pragma_foreign_key_list(m.name) k'
            " where m.type = 'table' and m.name <> ?1 and k.\"table\" = ?1 collate nocase"
            " and k.on_delete not in ('NO ACTION', 'RESTRICT')",
            [table.name],
        )
        return [Table(child, [column]) for child, column in found]

    def sendable(self, values: pl.Series) -> pl.Series:
        if values.dtype in (pl.Float64, pl.Binary):
            return values
        # SQLite's own reading of a decimal's text can miss the nearest float.
        short = isinstance(dtype := values.dtype, pl.Decimal) and dtype.precision <= FLOAT_DIGITS
        if short or dtype == pl.Float32:
            return values.cast(pl.String).cast(pl.Float64)
        sent = super().sendable(values)
        as_text = sent.dtype in (pl.Decimal, pl.Date, pl.UInt64, pl.Int128, pl.UInt128)
        return sent.cast(pl.String) if as_text else sent

    def insert(self, stored: StoredTable, table: Table, rows: pl.DataFrame) -> None:
        self._send(self.dialect.insert(table), rows)

    def upsert(self, stored: StoredTable, table: Table, rows: pl.DataFrame) -> None:
        if self.upserts_at_once(stored, table):
            self._send(self.dialect.upsert(table), rows)
        else:
            super().upsert(stored, table, rows)

    def _pieces(self, rows: pl.DataFrame) -> Iterator[pl.DataFrame]:
        """The rows of each statement. It has one of a few sizes, so each is compiled once."""
        most, start = min(self._most_parameters // rows.width, MOST_STATEMENT_ROWS), 0
        for size in (max(most // part, 1) for part in (1, 16, 256, MOST_STATEMENT_ROWS)):
            while rows.height - start >= size:
                yield rows.slice(start, size)
                start += size

    def _send(self, statement: Statement, rows: pl.DataFrame) -> None:
        marks = ", ".join("?" * rows.width).join(statement.row)
        for piece in self._pieces(rows):
            listed = ",".join([marks] * piece.height)
            self.driver.execute(statement.head + listed + statement.tail, _flat(piece))

    def with_marks(self, between: Sequence[str]) -> str:
        return "?".join(between)

    def parameters(self, values: pl.Series) -> pl.Series:
        """A decimal may be meant for a text column, so it keeps its digits."""
        return values.cast(pl.String) if values.dtype == pl.Decimal else self.sendable(values)

    def describe(self, query: str) -> list[Column]:
        return sqlite_reading.describe(self.driver, query)

    def check_exists(self) -> None:
        if self._absent:
            raise ConfigError(f"{self.address}: there is no such file")

    def select(
        self, query: str, columns: Sequence[Column], bound: Bound | None, limit: int | None
    ) -> Result:
        condition, values = "", pl.Series()
        if bound:
            # Beside `or … is null`, SQLite would not use the index of a column that can't be null.
            name, value = self.dialect.quoted(bound.column), bound.value
            has_nulls = self.driver.execute(narrowed(query, "1", f"{name} is null", 1)).fetchall()
            condition = self.not_below(bound, "?") if has_nulls else f"{name} >= ?"
            values = self.sendable(value.cast(pl.Float64) if value.dtype == pl.Decimal else value)
        return sqlite_reading.select(self.driver, query, columns, condition, list(values), limit)


def _flat(rows: pl.DataFrame) -> list[object]:
    """Every cell, row by row."""
    cells: list[object] = [None] * (rows.height * rows.width)
    for at, column in enumerate(rows):
        cells[at :: rows.width] = column.to_list()
    return cells


CONNECTION = Sqlite
