"""SQLite, through Python's own copy: a second copy in one process would not see its locks."""

import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import polars as pl

from donkey.core.errors import ConfigError, DataError
from donkey.core.schema import Column
from donkey.sql.connection import Cause, Connection
from donkey.sql.databases import sqlite_reading
from donkey.sql.databases.sqlite_file import NewFile
from donkey.sql.results import Bound, Result, wrap_query
from donkey.types.text import as_text

BUSY_SECONDS = 5.0
TEMPORARY_FILE = ""
CACHE_KIB = 32_000
CAUSES = {
    (sqlite3.SQLITE_CONSTRAINT, sqlite3.SQLITE_MISMATCH, sqlite3.SQLITE_TOOBIG): Cause.ROWS,
    (sqlite3.SQLITE_BUSY, sqlite3.SQLITE_LOCKED): Cause.TRANSIENT,
    (sqlite3.SQLITE_ERROR, sqlite3.SQLITE_CANTOPEN): Cause.JOB,
    (sqlite3.SQLITE_NOTADB, sqlite3.SQLITE_READONLY): Cause.JOB,
}


class Sqlite(Connection):
    driver: sqlite3.Connection
    _new: NewFile | None = None
    _is_missing = False

    def adjust_arguments(self, names: list[Any], options: dict[str, Any]) -> None:
        options.update(isolation_level=None, check_same_thread=False)
        seconds, file = options.setdefault("timeout", BUSY_SECONDS), self.address.file
        may_create = self.address.url.query.get("mode", "rwc") == "rwc"
        if not file or file.exists() or not (may_create or self.purpose == "read"):
            return
        if self.purpose == "write":
            self._new = NewFile(file, seconds)
            if file.exists():  # The run that we waited for has made it.
                self._new.close()
                self._new = None
                return
        # To a dry run, a file that it would make is an empty database.
        self._is_missing = True
        names[0] = self._new.temporary if self._new else TEMPORARY_FILE

    def open(self) -> None:
        try:
            super().open()
        except BaseException:
            if self._new:
                self._new.close()
            raise

    def check_exists(self) -> None:
        if self._is_missing:
            raise ConfigError(f"{self.address}: there is no such file")

    def diagnose_driver(self, error: BaseException) -> tuple[Cause, str]:
        code = getattr(error, "sqlite_errorcode", sqlite3.SQLITE_ERROR) & 0xFF
        if code == sqlite3.SQLITE_INTERRUPT:
            raise KeyboardInterrupt
        causes = (cause for codes, cause in CAUSES.items() if code in codes)
        return next(causes, Cause.OTHER), str(error)

    def begin(self) -> None:
        if self.is_private:
            self._configure()
        if self.driver.in_transaction:
            super().begin()
        elif self.address.lent and not self._autocommits():
            # Python begins only before a change, and releasing a lone savepoint would commit.
            self.send_begin()
            super().begin()
        elif self.purpose != "read":
            self.send_begin("begin immediate")
        elif self.wants_snapshot or not self.is_private:
            self.send_begin()
        # Other readers begin nothing: they would hold the file, which the job may write to.
        self.has_snapshot = self.driver.in_transaction

    def is_in_transaction(self) -> bool:
        return self.driver.in_transaction

    def _autocommits(self) -> bool:
        # Python 3.12 adds `autocommit`.
        switch = getattr(self.driver, "autocommit", None)
        return self.driver.isolation_level is None or switch is True

    def _configure(self) -> None:
        self.execute("pragma foreign_keys = on")
        if self.purpose == "read":
            self.execute("pragma temp.page_size = 32768")
            self.execute("pragma temp.journal_mode = off")
        else:
            self.execute(f"pragma cache_size = -{CACHE_KIB}")
        # Python hears Ctrl-C only while it runs code of its own.
        self.driver.set_progress_handler(lambda: None, 5_000_000)

    def commit(self) -> None:
        super().commit()
        if self._new:
            self.sqlalchemy.close()
            self._new.publish()

    def close(self) -> None:
        super().close()
        if self._new:
            self._new.close()

    @contextmanager
    def savepoint(self) -> Iterator[None]:
        with super().savepoint():
            try:
                yield
            except self.errors as error:
                cause, words = self.diagnose(error)
                if self.driver.in_transaction or cause is not Cause.ROWS:
                    raise
                raise DataError(
                    f"{self.address}: {words}", "The table's own rule rolled the whole load back."
                ) from error

    def describe(self, query: str) -> list[Column]:
        return sqlite_reading.describe(self.driver, query)

    def as_verbatim(self, column: Column) -> Column:
        """Its cells will give it a type."""
        return Column(column.name, verbatim=True)

    def select(
        self, query: str, columns: Sequence[Column], bound: Bound | None, limit: int | None
    ) -> Result:
        condition, values = "", []
        if bound:
            # Beside `or … is null`, SQLite would not use the index of a column that can't be null.
            name = self.dialect.quote(bound.column)
            has_nulls = self.execute(wrap_query(query, "1", f"{name} is null", 1))
            condition = self.not_below(bound, "?") if has_nulls else f"{name} >= ?"
            values = [_as_parameter(bound.value)]
        copy = wrap_query(query, "*", condition, limit)
        return sqlite_reading.select(self.driver, query, columns, copy, values)


def _as_parameter(value: pl.Series) -> object:
    if value.dtype in (pl.Int64, pl.Binary, pl.Boolean):
        return value[0]
    return float(value[0]) if value.dtype.is_numeric() else as_text(value)[0]


CONNECTION = Sqlite
