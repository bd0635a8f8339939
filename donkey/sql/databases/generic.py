"""Any other database or driver, through SQLAlchemy alone."""

from collections.abc import Generator, Iterator, Sequence
from contextlib import contextmanager, suppress
from datetime import date, datetime, time
from decimal import Decimal
from functools import partial
from typing import Any

import polars as pl

from donkey.core.schema import Column
from donkey.sql.connection import Connection
from donkey.sql.dialects import Table
from donkey.sql.results import Bound, Cells, Chunk, Result, format_values, wrap_query
from donkey.types.names import DATETIME, MOST_DIGITS, TIMESTAMP

CHUNK_ROWS = 5000
DTYPES: dict[type, pl.DataType] = {
    str: pl.String(),
    int: pl.Int64(),
    float: pl.Float64(),
    bool: pl.Boolean(),
    bytes: pl.Binary(),
    date: pl.Date(),
    time: pl.Time(),
}


class Generic(Connection):
    @contextmanager
    def savepoint(self) -> Iterator[None]:
        with self.sqlalchemy.begin_nested():
            yield

    def describe(self, query: str) -> list[Column]:
        """Drivers share no way to tell types. ODBC's give the class of the values."""
        with self.run(wrap_query(query, "*", "1 = 0")) as result:
            codes = [field[1] for field in result.cursor.description]
            dtypes = [DTYPES.get(code) if isinstance(code, type) else None for code in codes]
            return [
                Column(name, dtype)
                if dtype
                else Column(name, untyped=True, numeric=code is Decimal)
                for name, dtype, code in zip(result.keys(), dtypes, codes, strict=True)
            ]

    def describe_table(self, table: Table) -> list[Column]:
        return [column_of(column["name"], column["type"]) for column in self.catalog.columns(table)]

    def select(
        self, query: str, columns: Sequence[Column], bound: Bound | None, limit: int | None
    ) -> Result:
        if not bound:
            return Result(columns, self._stream_rows(query))
        sql = self.join_placeholders(
            wrap_query(query, "*", self.not_below(bound, "\0")).split("\0")
        )
        return Result(columns, self._stream_rows(sql, bound.value[0]))

    def _stream_rows(self, sql: str, *values: object) -> Generator[Chunk]:
        with self.run(sql, *values, stream=True) as result:
            for rows in result.partitions(CHUNK_ROWS):
                yield (
                    len(rows),
                    partial(_as_cells, list(map(format_values, zip(*rows, strict=True)))),
                )


def _as_cells(columns: list[pl.Series]) -> Cells:
    return columns, {}


def python_type(kind: Any) -> type | None:
    """The class of the values of one of SQLAlchemy's types."""
    with suppress(NotImplementedError):
        return kind.python_type  # type: ignore[no-any-return]
    return None


def column_of(name: str, kind: Any) -> Column:
    """A column of one of SQLAlchemy's types, in ours."""
    python = python_type(kind)
    if python is datetime:
        return Column(name, TIMESTAMP if kind.timezone else DATETIME)
    if python is Decimal and 0 < (kind.precision or 0) <= MOST_DIGITS:
        return Column(name, pl.Decimal(kind.precision, kind.scale or 0))
    return Column(name, DTYPES[python]) if python in DTYPES else Column(name, untyped=True)


CONNECTION = Generic
