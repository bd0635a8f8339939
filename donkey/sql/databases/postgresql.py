"""PostgreSQL, through psycopg. Rows go in and out by COPY."""

import logging
import re
import select
from collections.abc import Iterable, Sequence
from contextlib import suppress
from functools import partial
from typing import Any

import polars as pl

from donkey.core.extras import needing
from donkey.core.schema import Column
from donkey.sql.blame import Blame, blame_of
from donkey.sql.connection import Call, Connection, Purpose
from donkey.sql.databases import postgresql_catalog as catalog
from donkey.sql.databases import tabbed
from donkey.sql.databases.cells import CHUNK_BYTES
from donkey.sql.dialects import Table, dialect_named
from donkey.sql.packing import form_of
from donkey.sql.queries import Bound, Cells, Chunks, Result, narrowed
from donkey.sql.stored import StoredTable, grouped
from donkey.types.names import TIMESTAMP

with needing("postgresql"):
    import psycopg

# It warns whenever a refused row ends a pipeline, which Python would otherwise print.
logging.getLogger("psycopg").addHandler(logging.NullHandler())

CONNECT_SECONDS = 10
SETTINGS = (
    "set datestyle = 'ISO'; set intervalstyle = 'iso_8601'; set extra_float_digits = 3;"
    " set bytea_output = 'hex'; set standard_conforming_strings = on"
)
# A failure to connect comes with no SQLSTATE.
PASSING_REFUSAL = re.compile("starting up|shutting down|recovery|too many|slots|not yet accepting")
UNTYPED_PARAMETER = re.compile(rb"^.*could not determine data type of parameter \$(\d+)")
WRONG_LOGIN = re.compile("FATAL|password|certificate|invalid .* value")


class Postgresql(Connection):
    dialect = dialect_named("postgresql")
    errors = (psycopg.Error,)
    driver: psycopg.Connection[Any]
    clear_stage = "truncate"
    undoes_creation = True
    _connected = False

    def open(self, purpose: Purpose) -> None:
        place = self.address
        parts = {"host": place.host, "port": place.port, "dbname": place.database}
        parts |= {"user": place.user, "password": place.password}
        options: dict[str, Any] = {"connect_timeout": CONNECT_SECONDS, **parts, **place.options}
        options |= {"client_encoding": "UTF8", "fallback_application_name": "donkey"}
        self.driver = psycopg.connect(autocommit=True, cursor_factory=psycopg.RawCursor, **options)
        self._connected = True
        self.execute(SETTINGS)

    def diagnosis(self, error: BaseException) -> tuple[Blame, str]:
        assert isinstance(error, psycopg.Error)
        if state := error.sqlstate:
            words = ": ".join(filter(None, (error.diag.message_primary, error.diag.message_detail)))
            return blame_of(state) or Blame.OTHER, words
        words = str(error).partition("\n")[0]
        if isinstance(error, psycopg.DataError):
            return Blame.ROWS, words
        if not isinstance(error, psycopg.OperationalError):
            return Blame.JOB, words
        wrong = not self._connected and WRONG_LOGIN.search(words)
        blame = Blame.JOB if wrong and not PASSING_REFUSAL.search(words) else Blame.CONNECTION
        return blame, words.rpartition("FATAL: ")[2]

    def close(self) -> None:
        with suppress(psycopg.Error):
            if self.driver.info.transaction_status is psycopg.pq.TransactionStatus.ACTIVE:
                self.driver.cancel_safe(timeout=CONNECT_SECONDS)
        # A thread that still reads holds the lock until the cancelled query has failed.
        locked = self.driver.lock.acquire(timeout=1)
        super().close()
        if locked:
            self.driver.lock.release()

    def check_deferred(self) -> None:
        self.execute("set constraints all immediate")

    def table_names(self, schema: str | None) -> Sequence[Sequence[Any]]:
        return self.execute(catalog.TABLES, [schema])

    def reflect(self, table: Table) -> StoredTable:
        name = [self.dialect.qualified(table)]
        found = self.execute(catalog.COLUMNS, name)
        columns = {row[0]: catalog.stored_column(*row) for row in found}
        keys = grouped(self.execute(catalog.UNIQUE_KEYS, name))
        computed = [column for (column,) in self.execute(catalog.COMPUTED, name)]
        bulk = self.execute(catalog.TAKES_COPY, name)[0][0]
        return StoredTable(table, columns, keys, bulk, computed)

    def undoes_a_load(self, table: Table) -> bool:
        names = [self.dialect.qualified(table), list(table.columns)]
        return bool(self.execute(catalog.UNDOES_A_LOAD, names)[0][0])

    def cascades(self, table: Table) -> list[Table]:
        found = self.execute(catalog.CASCADES, [self.dialect.qualified(table)])
        return [Table(child, [column], schema=schema) for schema, child, column in found]

    def pack(self, rows: pl.DataFrame) -> bytes:
        return tabbed.text_of(rows)

    def insert(self, stored: StoredTable, table: Table, rows: pl.DataFrame) -> None:
        if not stored.bulk:
            with self.staged(stored, table, rows) as stage:
                self.execute(f"{self.dialect.insert_into(table)} select * from {stage}")
            return
        name, listed = self.dialect.qualified(table), self.dialect.listed(table.columns)
        with self.driver.cursor().copy(f"copy {name} ({listed}) from stdin".encode()) as copy:
            copy.write(form_of(rows, self.pack))

    def with_marks(self, between: Sequence[str]) -> str:
        return between[0] + "".join(f"${at}{sql}" for at, sql in enumerate(between[1:], 1))

    def statement(self, between: Sequence[str]) -> str:
        """A parameter whose place gives it no type, as in `concat`, is text."""
        between = list(between)
        while True:
            sql = self.with_marks(between)
            self.execute("savepoint donkey")
            outcome = self.driver.pgconn.prepare(b"", sql.encode())
            self.execute("rollback to savepoint donkey; release savepoint donkey")
            if not (found := UNTYPED_PARAMETER.search(outcome.error_message)):
                return sql
            between[int(found[1])] = "::text " + between[int(found[1])]

    def parameters(self, values: pl.Series) -> pl.Series:
        """Typed values tell the server their type, and it finds one for text."""
        dtype = values.dtype
        typed = dtype in (pl.Boolean, pl.Binary, pl.Float64)
        return values if typed else self.sendable(values)

    def execute_in_turn(self, calls: Iterable[Call]) -> None:
        with self.driver.pipeline():
            super().execute_in_turn(calls)

    def describe(self, query: str) -> list[Column]:
        self.execute("set default_transaction_read_only = on")
        result = self.driver.execute(narrowed(query, "*", limit=0).encode()).pgresult
        assert result
        return [
            catalog.column_of((result.fname(at) or b"").decode(), result.ftype(at), result.fmod(at))
            for at in range(result.nfields)
        ]

    def select(
        self, query: str, columns: Sequence[Column], bound: Bound | None, limit: int | None
    ) -> Result:
        condition = ""
        if bound:
            # COPY takes no parameters, so psycopg binds this one as a literal.
            value = psycopg.sql.Literal(str(self.sendable(bound.value)[0])).as_string(self.driver)
            condition = self.not_below(bound, value)
        cells = ", ".join(map(self._as_read, columns))
        copy = f"copy ({narrowed(query, cells, condition, limit)}) to stdout"
        return Result(columns, self._chunks(copy, [column.dtype for column in columns]))

    def _as_read(self, column: Column) -> str:
        name = self.dialect.quoted(column.name)
        # The session keeps its zone, on which the query's meaning may depend.
        return f"({name} at time zone 'UTC') || 'Z'" if column.dtype == TIMESTAMP else name

    def _chunks(self, sql: str, dtypes: Sequence[pl.DataType]) -> Chunks:
        def parsed(data: bytearray) -> Cells:
            return tabbed.parsed(data, dtypes), {}

        with self.driver.lock:
            self._check(self.driver.pgconn.exec_(sql.encode()))
        ended = False
        while not ended:
            with self.driver.lock:
                data, count, ended = self._lines()
            if count:
                yield count, partial(parsed, data)

    def _lines(self) -> tuple[bytearray, int, bool]:
        """Straight from libpq: psycopg's own loop hands the GIL over at every row."""
        libpq, data, count = self.driver.pgconn, bytearray(), 0
        next_line = libpq.get_copy_data
        while len(data) < CHUNK_BYTES:
            size, line = next_line(1)
            while size > 0:
                data += line
                count += 1
                size, line = next_line(1)
            if size < 0:
                while result := libpq.get_result():
                    self._check(result)
                return data, count, True
            select.select([libpq.socket], [], [])
            libpq.consume_input()
        return data, count, False

    def _check(self, result: Any) -> None:
        if result.status == psycopg.pq.ExecStatus.FATAL_ERROR:
            error = psycopg.errors.error_from_result(result)
            raise error if error.sqlstate else psycopg.OperationalError(str(error))


CONNECTION = Postgresql
