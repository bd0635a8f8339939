"""A job's connection to a database, and its transaction there. `databases` has what differs."""

from abc import ABC, abstractmethod
from collections.abc import Generator, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, closing, contextmanager, nullcontext, suppress
from enum import Enum, auto
from functools import cached_property
from importlib import import_module
from threading import Lock
from typing import Any, Literal

import sqlalchemy as sa

from donkey.core.errors import (
    ConfigError,
    DataError,
    DonkeyError,
    PassingError,
    describe,
    on_one_line,
)
from donkey.core.schema import Column
from donkey.sql.address import Address
from donkey.sql.catalog import Catalog
from donkey.sql.dialects import Table, dialect_named
from donkey.sql.results import Bound, Chunk, Result

Purpose = Literal["read", "rehearse", "write"]
"""Only `write` may make a new file, for a database that is one."""

# The drivers for which a database's module has bulk paths. MySQL's works with any.
BULK_DRIVERS = {"sqlite": ("pysqlite",), "postgresql": ("psycopg", "psycopg2", "pg8000")}
PLACEHOLDERS = {"qmark": "?", "format": "%s", "pyformat": "%s", "numeric_dollar": "${}"}
CANCEL_SECONDS = 0.2


class Cause(Enum):
    """What an error is due to, which decides whether rows are rejected or the job is retried."""

    ROWS = auto()
    JOB = auto()
    """A wrong password, name or statement."""
    TRANSIENT = auto()
    """A lock, or a server that takes no connections now."""
    CONNECTION = auto()
    """It is lost, so what became of the last statement is unknown."""
    OTHER = auto()


ERRORS = {
    Cause.ROWS: DataError,
    Cause.JOB: ConfigError,
    Cause.TRANSIENT: PassingError,
    Cause.CONNECTION: PassingError,
    Cause.OTHER: DonkeyError,
}
# By the start of the SQLSTATE: first the standard's classes, then each server's own.
STATES = {
    ("08", "40003", "57P", "25P03"): Cause.CONNECTION,
    # P0001 and 45 are a trigger's complaint; 54000, a value too big to index.
    ("21", "22", "23", "44", "45", "P0001", "54000"): Cause.ROWS,
    ("40", "55P03", "53300"): Cause.TRANSIENT,
    ("0A", "25", "28", "3D", "3F", "42"): Cause.JOB,
}


class Connection(ABC):
    """One transaction, or one savepoint in the caller's. `close` undoes what is not committed.

    Methods raise SQLAlchemy's errors and the driver's: call them in `translate_errors`.
    """

    sqlalchemy: sa.Connection
    driver: Any
    """The driver's own connection, for the bulk paths."""
    catalog: Catalog
    wants_snapshot = False
    """Whether all its queries are to see the database as it is at one moment."""
    has_snapshot = False

    def __init__(self, address: Address, purpose: Purpose) -> None:
        self.address, self.purpose = address, purpose
        self.dialect = dialect_named(address.dialect_name)
        self.is_private = address.engine is None
        """Whether it was opened from a URL, so that we may configure it."""
        self.engine = address.engine or self._create_engine()
        self.errors: tuple[type[Exception], ...] = (
            sa.exc.SQLAlchemyError,
            self.engine.dialect.loaded_dbapi.Error,
        )
        self.resets: list[str] = []
        """Statements that take back our settings and temporary tables, when the work ends."""
        self._savepoint: sa.NestedTransaction | None = None
        self._began = self._sent_begin = self._committed = False
        self._stream: Generator[Chunk] | None = None
        self._fetching = Lock()

    # Connecting.

    def _create_engine(self) -> sa.Engine:
        try:
            engine = sa.create_engine(
                self.address.url,
                poolclass=sa.NullPool,
                pool_reset_on_return=None,
                hide_parameters=True,
            )
        except (ImportError, sa.exc.NoSuchModuleError) as error:
            message = f"{self.address}: its driver is not installed ({describe(error)})"
            raise ConfigError(message) from error
        except (sa.exc.ArgumentError, ValueError) as error:
            raise ConfigError(f"{self.address}: the URL can't be used: {error}") from error

        @sa.event.listens_for(engine, "do_connect")
        def connect_driver(dialect: sa.Dialect, _: Any, names: Any, options: Any) -> Any:
            names, options = list(names), dict(options)
            self.adjust_arguments(names, options)
            try:
                return dialect.connect(*names, **options)
            except (TypeError, ValueError) as error:
                raise ConfigError(f"{self.address}: the URL has a wrong option: {error}") from error

        return engine

    def adjust_arguments(self, names: list[Any], options: dict[str, Any]) -> None:  # noqa: B027
        """Change what SQLAlchemy has made of a URL, before the driver connects with it."""

    def open(self) -> None:
        lent = self.address.lent
        if lent is None or isinstance(lent, sa.Connection):
            self.sqlalchemy = lent or self.engine.connect()
        else:
            lent.flush()
            self.sqlalchemy = lent.connection()
        try:
            self.driver = self.sqlalchemy.connection.dbapi_connection
            self.catalog = Catalog(self.sqlalchemy)
            if not self.sqlalchemy.in_transaction():
                self.sqlalchemy.begin()
                self._began = True
            self.begin()
        except BaseException:
            self.close()
            raise

    def close(self) -> None:
        with suppress(*self.errors):
            self._stop_fetching()
        if not self._committed:
            with suppress(*self.errors):
                if self._savepoint:
                    self._savepoint.rollback()
            with suppress(*self.errors):
                if self._sent_begin:
                    self.execute("rollback")
            with suppress(*self.errors):
                if self._began:
                    self.sqlalchemy.rollback()
        # Where a rollback does not take them back, and the connection lives on.
        if not (self.dialect.transactional_ddl or self.is_private):
            with suppress(*self.errors):
                self._reset()
        if not self.address.lent:
            with suppress(*self.errors):
                self.sqlalchemy.close()

    # Errors.

    def diagnose(self, error: BaseException) -> tuple[Cause, str]:
        """The cause of one of `errors`, and the database's words for it."""
        if isinstance(error, sa.exc.DBAPIError) and error.orig:
            cause, words = self.diagnose_driver(error.orig)
            is_lost = error.connection_invalidated and cause is Cause.OTHER
            return Cause.CONNECTION if is_lost else cause, words
        if isinstance(error, sa.exc.SQLAlchemyError):
            return Cause.JOB, str(error.args[0])
        return self.diagnose_driver(error)

    def diagnose_driver(self, error: BaseException) -> tuple[Cause, str]:
        """By the classes that all drivers have. ODBC's errors start with their SQLSTATE."""
        api = self.engine.dialect.loaded_dbapi
        if isinstance(error, api.IntegrityError | api.DataError):
            return Cause.ROWS, str(error)
        if cause := cause_of(str(error.args[0]) if error.args else ""):
            return cause, str(error)
        if isinstance(error, api.InterfaceError):
            return Cause.CONNECTION, str(error)
        return Cause.JOB if isinstance(error, api.ProgrammingError) else Cause.OTHER, str(error)

    @contextmanager
    def translate_errors(self, about: str = "") -> Iterator[None]:
        """Turn the database's errors into ours. `about` is the key or the step at fault."""
        try:
            yield
        except self.errors as error:
            cause, words = self.diagnose(error)
            message = ": ".join(filter(None, (about, str(self.address), on_one_line(words))))
            kind = ERRORS[cause]
            # A deadlock may have ended the caller's whole transaction, which a retry would hide.
            is_final = kind is PassingError and self.is_nested
            raise (DonkeyError if is_final else kind)(message) from error

    # Statements.

    def run(self, sql: str, *values: object, stream: bool = False) -> sa.CursorResult[Any]:
        """With no values, `%` and `:` mean nothing. With some, `join_placeholders` made `sql`."""
        options = {"no_parameters": not values, "stream_results": stream}
        return self.sqlalchemy.exec_driver_sql(sql, values or None, options)

    def execute(self, sql: str, **named: object) -> Sequence[Sequence[Any]]:
        """Run a statement and return its rows. Only with `named` is `:name` a parameter."""
        result = self.sqlalchemy.execute(sa.text(sql), named) if named else self.run(sql)
        return [tuple(row) for row in result] if result.returns_rows else []

    def join_placeholders(self, between: Sequence[str]) -> str:
        """A statement with the driver's placeholder between each two pieces of SQL."""
        placeholder = PLACEHOLDERS.get(self.engine.dialect.paramstyle, ":{}")
        percent = str(sa.text("%").compile(self.engine))
        first, *rest = (sql.replace("%", percent) for sql in between)
        return first + "".join(placeholder.format(at) + sql for at, sql in enumerate(rest, 1))

    # The transaction.

    @property
    def is_nested(self) -> bool:
        """Whether the transaction is the caller's, and only a savepoint in it is ours."""
        return self._savepoint is not None

    def begin(self) -> None:
        if not (was_open := self.is_in_transaction()):
            self.send_begin()
        if self.wants_snapshot:
            self.has_snapshot = self.take_snapshot(is_new=self._began or not was_open)
        if was_open and self.address.lent:
            self._savepoint = self.sqlalchemy.begin_nested()

    def take_snapshot(self, *, is_new: bool) -> bool:
        """Whether that could be done. A transaction that is not new keeps its isolation level."""
        return False

    def is_in_transaction(self) -> bool:
        """Whether the next statement would wait for a commit."""
        with suppress(NotImplementedError):
            if self.engine.dialect.detect_autocommit_setting(self.driver):
                try:  # The caller may have sent a `begin` of its own.
                    self.execute("savepoint donkey")
                    self.execute("release savepoint donkey")
                except self.errors:
                    return False
        return True

    def send_begin(self, statement: str | None = None) -> None:
        """Start a transaction that the driver would not."""
        self.execute(statement or self.dialect.begin or "begin")
        self._sent_begin = True

    def commit(self) -> None:
        if self.dialect.transactional_ddl:
            self._reset()  # Behind a pooler, the connection is ours only until the commit.
        if self._savepoint:
            self._savepoint.commit()
        else:
            if self._sent_begin:
                self.execute("commit")
            if self._began:
                self.sqlalchemy.commit()
        self._committed = True

    def _reset(self) -> None:
        """On the driver, since SQLAlchemy would begin another transaction."""
        while self.resets:
            with closing(self.driver.cursor()) as cursor:
                cursor.execute(self.resets.pop())

    @contextmanager
    def savepoint(self) -> Iterator[None]:
        """Undo what was done inside, if rows are the cause of its failure.

        SQLAlchemy's own would not release one that is rolled back, so they would pile up.
        """
        self.execute("savepoint donkey")
        try:
            yield
        except self.errors as error:
            if self.diagnose(error)[0] is Cause.ROWS:
                self.execute("rollback to savepoint donkey")
                self.execute("release savepoint donkey")
            raise
        self.execute("release savepoint donkey")

    # Reading.

    def check_exists(self) -> None:  # noqa: B027
        """Refuse a database that is a file, if that is missing."""

    @cached_property
    def is_mariadb(self) -> bool:
        return self.dialect.name == "mysql" and "MariaDB" in self.execute("select version()")[0][0]

    def describe_table(self, table: Table) -> list[Column]:
        return self.describe(f"select * from {self.dialect.qualify(table)}")

    def as_verbatim(self, column: Column) -> Column:
        """The column with a type that holds whatever the database stores in it."""
        return column

    @abstractmethod
    def describe(self, query: str) -> list[Column]:
        """The columns of a query, which is not run."""

    @abstractmethod
    def select(
        self, query: str, columns: Sequence[Column], bound: Bound | None, limit: int | None
    ) -> Result:
        """Run a query whose columns were the last described. Rows past `limit` are not wanted."""

    def select_table(
        self, table: Table, query: str, columns: Sequence[Column], order: str
    ) -> Result:
        """As `select`, for a whole table. `order` is empty, or sorts by any primary key first."""
        return self.select(query + order, columns, None, None)

    def allow_deep_recursion(self) -> None:  # noqa: B027
        """Lift any limit on the steps of a recursive query, until our work ends."""

    def prefer_indexes(self, *, in_joins: bool = False) -> AbstractContextManager[None]:
        """For the queries inside, which ask for a few rows by their keys."""
        return nullcontext()

    def not_below(self, bound: Bound, value: str) -> str:
        """The condition of a bound, whose value is given as SQL."""
        name = self.dialect.quote(bound.column)
        return f"({name} >= {value} or {name} is null)"

    def fetch(self, chunks: Generator[Chunk]) -> Iterator[Chunk]:
        """Draw a result's chunks on any thread, in such a way that `close` can stop it."""
        self._stream = chunks
        while True:
            with self._fetching:
                if (chunk := next(chunks, None)) is None:
                    self._stream = None
                    return
            yield chunk

    def lock_tables(self, tables: Iterable[Table]) -> None:  # noqa: B027
        """For a snapshot: keep others from what would change these tables even in it."""

    @contextmanager
    def one_reader(self) -> Iterator[None]:
        """For a snapshot: what a reader leaves unfetched is dropped, so that another can follow."""
        try:
            yield
        finally:
            with suppress(*self.errors):
                self._stop_fetching()

    def cancel(self) -> None:  # noqa: B027
        """Have the server stop the query that is being fetched."""

    def _stop_fetching(self) -> None:
        if not (chunks := self._stream):
            return
        while True:
            with suppress(*self.errors):
                self.cancel()
            if self._fetching.acquire(timeout=CANCEL_SECONDS):
                break
        try:
            chunks.close()
        finally:
            self._stream = None
            self._fetching.release()


def driver_error(error: BaseException) -> BaseException:
    """The driver's own error, which SQLAlchemy may have wrapped."""
    return error.orig if isinstance(error, sa.exc.DBAPIError) and error.orig else error


def cause_of(sqlstate: str) -> Cause | None:
    return next((cause for starts, cause in STATES.items() if sqlstate.startswith(starts)), None)


def module_name(address: Address) -> str:
    """Which module of `databases`, and of `bulk`, serves an address."""
    name, driver = address.dialect_name, address.url.drivername.partition("+")[2]
    driver = address.engine.driver if address.engine else driver
    return name if name == "mysql" or driver in BULK_DRIVERS.get(name, ()) else "generic"


def connect(address: Address, purpose: Purpose = "read", *, snapshot: bool = False) -> Connection:
    """Open a connection, or borrow the caller's, and begin."""
    module = import_module(f"donkey.sql.databases.{module_name(address)}")
    connection: Connection = module.CONNECTION(address, purpose)
    connection.wants_snapshot = snapshot
    with connection.translate_errors():
        connection.open()
    return connection
