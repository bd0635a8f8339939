"""Reading SQLite, in which any cell may hold any type.

The result is first copied into a temporary table. That frees the file, which the same job may
write; shows what all of an expression's values are; and lets whole columns be fetched as JSON,
several times as fast as their cells one by one.
"""

import sqlite3
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any

import polars as pl

from donkey.core.batch import Fault
from donkey.core.schema import Column
from donkey.sql.connection import Cells, Result, narrowed
from donkey.sql.databases.cells import FIRST_ROWS, next_size, texts_of
from donkey.sql.databases.sqlite_types import dtype_of

ROWS = "temp.donkey_rows"
# Numbers sort before all text, and blobs after it.
IS_TEXT = "({0} >= '' and {0} < x'') is not 0"
IS_INTEGER = "typeof({0}) in ('integer', 'null')"
STORAGE: dict[str, pl.DataType] = {"integer": pl.Int64(), "real": pl.Float64(), "blob": pl.Binary()}


def describe(driver: sqlite3.Connection, query: str) -> list[Column]:
    """Times are untyped text, since files spell them in many ways."""
    driver.execute(f"create temp view donkey_query as {query}")
    found = driver.execute("select name, type from pragma_table_info('donkey_query')").fetchall()
    driver.execute("drop view temp.donkey_query")
    names = {name for name, _ in found}
    columns = []
    for name, declared in found:
        dtype = dtype_of(declared)
        # A view numbers a name that comes twice, which must be refused as it is elsewhere.
        stem, _, number = name.rpartition(":")
        name = stem if number.isdigit() and stem in names else name
        loose = dtype is None or dtype in (pl.Datetime, pl.Time)
        columns.append(Column(name, untyped=True) if loose or not dtype else Column(name, dtype))
    return columns


def select(
    driver: sqlite3.Connection,
    query: str,
    columns: Sequence[Column],
    condition: str,
    values: Sequence[object],
    limit: int | None,
) -> Result:
    cells = [f"c{at}" for at in range(len(columns))]
    driver.execute("pragma temp.journal_mode = off")
    driver.execute(f"create table {ROWS} ({', '.join(cells)})")
    copy = f"insert into {ROWS} {narrowed(query, '*', condition, limit)}"
    count = driver.execute(copy, values).rowcount
    driver.text_factory = _decoded
    columns = [_as_held(driver, *pair) for pair in zip(columns, cells, strict=True)]
    return Result(columns, _chunks(driver, columns, count))


def _as_held(driver: sqlite3.Connection, column: Column, cell: str) -> Column:
    """Where the declared type says too little, the type that all of the cells have."""
    loose = Column(column.name, untyped=True)

    def exists(condition: str) -> bool:
        return bool(driver.execute(f"select 1 from {ROWS} where {condition} limit 1").fetchall())

    if column.dtype == pl.Date:
        return loose if exists(f"{cell} is not date({cell})") else column
    if column.untyped or column.dtype == pl.Binary:
        first = f"select typeof({cell}) from {ROWS} where {cell} is not null limit 1"
        for (kind,) in driver.execute(first).fetchall():
            if kind in STORAGE and not exists(f"typeof({cell}) not in ('{kind}', 'null')"):
                return replace(column, dtype=STORAGE[kind], untyped=False)
            return loose
    return column


def _chunks(
    driver: sqlite3.Connection, columns: Sequence[Column], count: int
) -> Iterator[tuple[int, Callable[[], Cells]]]:
    done, size = 0, FIRST_ROWS
    guards = {
        at: IS_INTEGER if column.dtype in (pl.Int64, pl.Boolean) else IS_TEXT
        for at, column in enumerate(columns)
        if column.dtype not in (pl.Float64, pl.Binary, pl.Decimal)
    }
    while done < count:
        size = min(size, count - done)
        rows = f"from {ROWS} where rowid between {done + 1} and {done + size}"
        arrays = _arrays(driver, guards, rows)
        fetched: list[Any] = [
            arrays.get(at) or [value for (value,) in driver.execute(f"select c{at} {rows}")]
            for at in range(len(columns))
        ]
        yield size, partial(_parsed, columns, fetched)
        done += size
        weight = sum(len(cells) if isinstance(cells, str) else _weight(cells) for cells in fetched)
        size = next_size(size, weight)


def _arrays(driver: sqlite3.Connection, guards: dict[int, str], rows: str) -> dict[int, str]:
    """The columns whose cells JSON carries exactly: it would round a float and refuse a blob."""
    listed = ", ".join(
        f"json_group_array(case when {guard.format(f'c{at}')} then c{at} else json('[{{}}]') end)"
        for at, guard in guards.items()
    )
    with suppress(sqlite3.DataError):
        for arrays in driver.execute(f"select {listed} {rows}") if guards else ():
            found = zip(guards, arrays, strict=True)
            return {at: text for at, text in found if isinstance(text, str) and "[{}]" not in text}
    return {}


def _weight(cells: list[object]) -> int:
    sample = cells[:: len(cells) // 50 + 1]
    return (
        sum(len(c) if isinstance(c, str | bytes) else 8 for c in sample) * len(cells) // len(sample)
    )


def _decoded(data: bytes) -> str | UnicodeDecodeError:
    try:
        return data.decode()
    except UnicodeDecodeError as error:
        return error


def _parsed(columns: Sequence[Column], fetched: Sequence[Any]) -> Cells:
    parsed, faults = [], {}
    for column, cells in zip(columns, fetched, strict=True):
        if isinstance(cells, str):
            dtype = pl.Int64 if column.dtype in (pl.Int64, pl.Boolean) else pl.String
            parsed.append(pl.Series([cells]).str.json_decode(pl.List(dtype))[0])
            continue
        kinds = set(map(type, cells)) - {type(None)}
        if kinds == {float}:
            parsed.append(pl.Series(cells, dtype=pl.Float64))
        elif kinds == {bytes} and column.dtype == pl.Binary:
            parsed.append(pl.Series(cells, dtype=pl.Binary))
        else:
            for at, cell in enumerate(cells if kinds & {bytes, UnicodeDecodeError} else ()):
                if isinstance(cell, UnicodeDecodeError):
                    faults[at] = Fault("its text is not UTF-8", column.name)
                elif isinstance(cell, bytes) and not column.untyped:
                    faults[at] = Fault("it holds bytes, which its type does not", column.name)
            parsed.append(texts_of(cells))
    return parsed, faults
