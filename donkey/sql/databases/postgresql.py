"""PostgreSQL, through psycopg, psycopg2 or pg8000. Rows are read by COPY."""

import re
import selectors
import tempfile
from collections.abc import Collection, Generator, Iterable, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from dataclasses import replace
from functools import partial
from typing import IO, Any

import polars as pl
import sqlalchemy as sa

from donkey.core.errors import needing
from donkey.core.schema import Column
from donkey.sql.address import Address
from donkey.sql.connection import Cause, Connection, Purpose, cause_of
from donkey.sql.copy_text import parse_rows
from donkey.sql.dialects import Table
from donkey.sql.results import CHUNK_BYTES, Bound, Chunk, Result, wrap_query
from donkey.types.names import DATETIME, MOST_DIGITS, TIMESTAMP
from donkey.types.text import as_text

CONNECT_SECONDS = 10
PREPARE_AFTER = 5
SNAPSHOT_LEVELS = ("repeatable read", "serializable")
SETTINGS = {
    "datestyle": "ISO",
    "intervalstyle": "iso_8601",
    "extra_float_digits": "3",
    "bytea_output": "hex",
    "standard_conforming_strings": "on",
    "client_encoding": "UTF8",
}
SCANS = ("enable_seqscan", "jit")
JOINS_OF_SCANS = ("enable_hashjoin", "enable_mergejoin")
# A failure to connect comes with no SQLSTATE.
TRANSIENT_REFUSAL = re.compile(
    "starting up|shutting down|recovery|too many|slots|not yet accepting"
)
WRONG_LOGIN = re.compile("FATAL|password|certificate|invalid .* value")

NAME, CHAR, VARCHAR, NUMERIC, MONEY = 19, 1042, 1043, 1700, 790
JSON = (114, 3802)
DTYPES: dict[int, pl.DataType] = {
    16: pl.Boolean(),
    17: pl.Binary(),
    20: pl.Int64(),
    21: pl.Int64(),
    23: pl.Int64(),
    700: pl.Float32(),
    701: pl.Float64(),
    1082: pl.Date(),
    1083: pl.Time(),
    1114: DATETIME,
    1184: TIMESTAMP,
    **dict.fromkeys((NAME, 25, CHAR, VARCHAR, *JSON), pl.String()),
}


class Postgresql(Connection):
    def __init__(self, address: Address, purpose: Purpose) -> None:
        if address.url.drivername == "postgresql+psycopg":
            with needing("postgresql"):
                import psycopg  # noqa: F401
        super().__init__(address, purpose)
        self.is_psycopg = self.engine.driver == "psycopg"
        self._connected = False

    def adjust_arguments(self, names: list[Any], options: dict[str, Any]) -> None:
        if self.engine.driver != "pg8000":
            options.setdefault("connect_timeout", CONNECT_SECONDS)
            options.update(client_encoding="UTF8", fallback_application_name="donkey")
        if self.is_psycopg:
            options["prepare_threshold"] = None

    def begin(self) -> None:
        """Every setting is local to the transaction: a pooler hands the connection on."""
        self._connected = True
        super().begin()
        if self.purpose == "read":
            self.execute("set transaction read only")
        if self.is_nested:
            self.resets.append(self._set_locally(self._read_settings(SETTINGS)))
        ((*_, process),) = self.execute(f"{self._set_locally(SETTINGS)}, pg_backend_pid()")
        # A pooler returns its own number. Without one, prepared statements end with our connection.
        if self.is_private and self.is_psycopg and process == self.driver.info.backend_pid:
            self.driver.prepare_threshold = PREPARE_AFTER

    def take_snapshot(self, *, is_new: bool) -> bool:
        if is_new:
            self.execute("set transaction isolation level repeatable read")
        return self.execute("show transaction_isolation")[0][0] in SNAPSHOT_LEVELS

    def lock_tables(self, tables: Iterable[Table]) -> None:
        """After a `truncate`, even a snapshot sees no rows. The lock of a query makes it wait."""
        for table in tables:
            self.execute(f"select from {self.dialect.qualify(table)} limit 0")

    @contextmanager
    def one_reader(self) -> Iterator[None]:
        """A cancelled query would end the transaction."""
        with self.translate_errors():
            self.execute("savepoint donkey_reader")
        try:
            with super().one_reader():
                yield
        finally:
            with suppress(*self.errors):  # The next reader will meet the fault.
                self.execute("rollback to savepoint donkey_reader")
                self.execute("release savepoint donkey_reader")

    @contextmanager
    def prefer_indexes(self, *, in_joins: bool = False) -> Iterator[None]:
        """Without statistics, or in a recursion, it may read a whole table for a few keys."""
        before = self._read_settings([*SCANS, *JOINS_OF_SCANS] if in_joins else SCANS)
        self.execute(self._set_locally(dict.fromkeys(before, "off")))
        yield
        self.execute(self._set_locally(before))

    def _read_settings(self, names: Collection[str]) -> dict[str, str]:
        (values,) = self.execute("select " + ", ".join(f"current_setting('{n}')" for n in names))
        return dict(zip(names, values, strict=True))

    def _set_locally(self, settings: dict[str, str]) -> str:
        text = self.dialect.string
        calls = (f"set_config('{name}', {text(value)}, true)" for name, value in settings.items())
        return f"select {', '.join(calls)}"

    def diagnose_driver(self, error: BaseException) -> tuple[Cause, str]:
        state, words = self.state_and_words(error)
        if state:
            return cause_of(state) or Cause.OTHER, words
        api = self.engine.dialect.loaded_dbapi
        if isinstance(error, api.DataError):
            return Cause.ROWS, words
        if not isinstance(error, api.OperationalError | api.InterfaceError):
            return Cause.JOB, words
        wrong = not self._connected and WRONG_LOGIN.search(words)
        cause = Cause.JOB if wrong and not TRANSIENT_REFUSAL.search(words) else Cause.CONNECTION
        return cause, words.rpartition("FATAL: ")[2]

    def state_and_words(self, error: Any) -> tuple[str | None, str]:
        first_line = str(error).partition("\n")[0]
        if self.engine.driver == "pg8000":
            fields = error.args[0] if error.args and isinstance(error.args[0], dict) else {}
            state, words = fields.get("C"), (fields.get("M"), fields.get("D"))
        else:
            state = error.sqlstate if self.is_psycopg else error.pgcode
            words = (error.diag.message_primary, error.diag.message_detail)
        return state, ": ".join(filter(None, words)) or first_line

    def copy(self, sql: str, file: IO[bytes]) -> int:
        """Run a COPY from or to a file, as psycopg2 and pg8000 do. Returns the number of rows."""
        with closing(self.driver.cursor()) as cursor:
            if self.engine.driver == "pg8000":
                cursor.execute(sql, stream=file)
            else:
                cursor.copy_expert(sql, file, CHUNK_BYTES)
            return int(cursor.rowcount)

    def describe(self, query: str) -> list[Column]:
        with self.run(wrap_query(query, "*", limit=0)) as result:
            described: Any = result.cursor.description
            return [column_of(name, oid, *digits) for name, oid, _, _, *digits, _ in described]

    def as_verbatim(self, column: Column) -> Column:
        """Times may be `infinity`, `24:00` or BC."""
        held = Column(column.name, untyped=True) if column.dtype.is_temporal() else column
        return replace(held, verbatim=True)

    def describe_table(self, table: Table) -> list[Column]:
        columns = super().describe_table(table)
        if self.engine.driver != "pg8000":
            return columns
        # It does not tell a decimal's digits.
        types = (column["type"] for column in self.catalog.columns(table))
        return [
            column_of(column.name, NUMERIC, kind.precision, kind.scale)
            if isinstance(kind, sa.NUMERIC)
            else column
            for column, kind in zip(columns, types, strict=True)
        ]

    def select(
        self, query: str, columns: Sequence[Column], bound: Bound | None, limit: int | None
    ) -> Result:
        # COPY takes no parameters.
        condition = bound and self.not_below(bound, self.dialect.string(as_text(bound.value)[0]))
        cells = ", ".join(map(self._cell, columns))
        sql = f"copy ({wrap_query(query, cells, condition or '', limit)}) to stdout"
        # Such a server holds any bytes, and would end the COPY at the first that are not UTF-8.
        if self.execute("show server_encoding") == [("SQL_ASCII",)]:
            sql += " with (encoding 'SQL_ASCII')"
        chunks = self._stream_copy if self.is_psycopg else self._spool_copy
        return Result(columns, chunks(sql, columns))

    def _cell(self, column: Column) -> str:
        name = self.dialect.quote(column.name)
        if column.dtype != TIMESTAMP:
            return name
        # The session keeps its zone, on which the query's meaning may depend.
        return f"replace(({name} at time zone 'UTC') || 'Z', 'infinityZ', 'infinity')"

    def cancel(self) -> None:
        if self.is_psycopg:
            self.driver.cancel_safe(timeout=CONNECT_SECONDS)
        elif self.engine.driver == "psycopg2":
            self.driver.cancel()

    def _spool_copy(self, sql: str, columns: Sequence[Column]) -> Generator[Chunk]:
        with tempfile.TemporaryFile() as file:
            self.copy(sql, file)
            file.seek(0)
            while lines := file.read(CHUNK_BYTES) + file.readline():
                yield lines.count(b"\n"), partial(parse_rows, lines, columns)

    def _stream_copy(self, sql: str, columns: Sequence[Column]) -> Generator[Chunk]:
        """Straight from libpq: psycopg's own loop hands the GIL over at every row."""
        self._check(self.driver.pgconn.exec_(sql.encode()))
        ended = False
        try:
            while not ended:
                lines, count, ended = self._receive_lines()
                if count:
                    yield count, partial(parse_rows, lines, columns)
        finally:
            # The connection takes no rollback before the COPY has ended.
            with suppress(*self.errors):
                if not ended:
                    self.cancel()
                while not ended:
                    ended = self._receive_lines()[2]

    def _receive_lines(self) -> tuple[bytearray, int, bool]:
        libpq, lines, count = self.driver.pgconn, bytearray(), 0
        next_line = libpq.get_copy_data
        with selectors.DefaultSelector() as socket:
            socket.register(libpq.socket, selectors.EVENT_READ)
            while len(lines) < CHUNK_BYTES:
                size, line = next_line(1)
                while size > 0:
                    lines += line
                    count += 1
                    size, line = next_line(1)
                if size < 0:
                    for result in list(iter(libpq.get_result, None)):
                        self._check(result)
                    return lines, count, True
                socket.select()
                libpq.consume_input()
        return lines, count, False

    def _check(self, result: Any) -> None:
        import psycopg
        from psycopg.pq import DiagnosticField, ExecStatus

        if result.status == ExecStatus.FATAL_ERROR:
            words = result.error_field(DiagnosticField.MESSAGE_PRIMARY) or result.error_message
            error = psycopg.OperationalError(words.decode(errors="replace"))
            error.sqlstate = (result.error_field(DiagnosticField.SQLSTATE) or b"").decode()
            raise error


def column_of(name: str, oid: int, precision: int | None, scale: int | None) -> Column:
    """A type that we lack, such as uuid, an array or unbounded numeric, is its own text."""
    if oid == NUMERIC and precision and 0 <= (scale or 0) <= precision <= MOST_DIGITS:
        return Column(name, pl.Decimal(precision, scale or 0))
    if oid in DTYPES:
        return Column(name, DTYPES[oid], json=oid in JSON)
    return Column(name, untyped=True, numeric=oid == NUMERIC)


CONNECTION = Postgresql
