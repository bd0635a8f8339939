"""Reading SQLite, in which any cell may hold any type.

The result is first copied into a temporary table. That frees the file, which the same job may
write; shows what all of an expression's values are; and lets whole columns be fetched as JSON,
several times as fast as their cells one by one.
"""

import sqlite3
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any

import polars as pl

from donkey.core.batch import Fault
from donkey.core.schema import Column
from donkey.sql.databases.cells import FIRST_ROWS, next_size, texts_of
from donkey.sql.databases.sqlite_types import dtype_of
from donkey.sql.dialects.sqlite import FLOAT_DIGITS
from donkey.sql.queries import Cells, Chunks, Result, narrowed
from donkey.types.names import DATETIME, MOST_DIGITS, TIMESTAMP

ROWS = "temp.donkey_rows"
# Stands for a cell that JSON would not carry exactly. Text that looks like it only costs time.
ODD = "~odd~"
STORAGE: dict[str, pl.DataType] = {"integer": pl.Int64(), "real": pl.Float64(), "blob": pl.Binary()}


def _declared(driver: sqlite3.Connection, query: str) -> list[tuple[str, str]]:
    """The name and the declared type of each column."""
    # Both take effect only before the first temporary object.
    driver.executescript("pragma temp.page_size = 32768; pragma temp.journal_mode = off")
    driver.execute(f"create temp view donkey_query as {query}")
    found = driver.execute("select name, type from pragma_table_info('donkey_query')").fetchall()
    driver.execute("drop view temp.donkey_query")
    return found


def describe(driver: sqlite3.Connection, query: str) -> list[Column]:
    """Until the cells are seen, times are untyped text, since files spell them in many ways."""
    found = _declared(driver, query)
    names = {name for name, _ in found}
    columns = []
    for name, declared in found:
        dtype = dtype_of(declared)
        # A view numbers a name that comes twice, which must be refused as it is elsewhere.
        stem, _, number = name.rpartition(":")
        name = stem if number.isdigit() and stem in names else name
        if dtype is None or dtype in (pl.Datetime, pl.Time):
            columns.append(Column(name, untyped=True))
        else:
            columns.append(Column(name, dtype))
    return columns


def select(
    driver: sqlite3.Connection,
    query: str,
    columns: Sequence[Column],
    condition: str,
    values: Sequence[object],
    limit: int | None,
) -> Result:
    cells, types = [f"c{at}" for at in range(len(columns))], _declared(driver, query)
    driver.execute(f"create table {ROWS} ({', '.join(cells)})")
    copy = f"insert into {ROWS} {narrowed(query, '*', condition, limit)}"
    count = driver.execute(copy, values).rowcount
    driver.text_factory = _decoded
    columns = [
        _as_moment(driver, column, cell) if dtype_of(declared) == DATETIME else column
        for column, cell, (_, declared) in zip(columns, cells, types, strict=True)
    ]
    columns = [_as_held(driver, *pair) for pair in zip(columns, cells, strict=True)]
    return Result(columns, _chunks(driver, columns, count))


def _as_moment(driver: sqlite3.Connection, column: Column, cell: str) -> Column:
    """Clock times if all cells are such in ISO 8601, and instants if all of them are in UTC."""
    clock = f"replace(substr({cell}, 1, 19), 'T', ' ')"
    real = f"datetime({clock}, '+0 days') is {clock} and {cell} >= '0001'"
    rest = f"substr({cell}, 20)"
    fraction = f"{rest} not glob '.[0-9][0-9][0-9][0-9][0-9][0-9][0-9]*'"
    zone = f"iif({rest} glob '.[0-9]*', ltrim(substr({cell}, 21), '0123456789'), {rest})"
    spellings = f"select distinct iif({real} and {fraction}, {zone}, '?') from {ROWS}"
    zones = {z for (z,) in driver.execute(f"{spellings} where {cell} is not null limit 3")}
    if zones == {""}:
        return Column(column.name, DATETIME)
    return Column(column.name, TIMESTAMP) if zones and zones <= {"Z", "+00:00"} else column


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


def _chunks(driver: sqlite3.Connection, columns: Sequence[Column], count: int) -> Chunks:
    done, size = 0, FIRST_ROWS
    carried = {at: cell for at, c in enumerate(columns) if (cell := _carried(f"c{at}", c.dtype))}
    while done < count:
        size = min(size, count - done)
        rows = f"from {ROWS} where rowid between {done + 1} and {done + size}"
        arrays = _arrays(driver, carried, rows)
        fetched: list[Any] = [
            arrays.get(at) or [value for (value,) in driver.execute(f"select c{at} {rows}")]
            for at in range(len(columns))
        ]
        yield size, partial(_parsed, columns, fetched)
        done += size
        weight = sum(len(cells) if isinstance(cells, str) else _weight(cells) for cells in fetched)
        size = next_size(size, weight)


def _carried(cell: str, dtype: pl.DataType) -> str | None:
    """A cell as JSON can carry it: that would round a float, and refuses a blob."""
    if dtype in (pl.Float64, pl.Binary):
        return None
    if dtype == pl.Date:
        return cell  # `_as_held` has seen them all.
    if isinstance(dtype, pl.Decimal):
        unit, most = 10**dtype.scale, 10 ** min(dtype.precision or 0, FLOAT_DIGITS)
        units = f"cast(round({cell} * {unit}) as integer)"
        # The float may also be the one that SQLite itself makes of the decimal's text.
        its_own = f"cast({units} || 'e-{dtype.scale}' as real)"
        finer = f"{units} / {unit}.0 <> {cell} and {its_own} <> {cell}"
        odd = f"{finer} or {cell} >= {most / unit} or {cell} <= -{most / unit}"
        return f"case when {odd} then '{ODD}' else {units} end" if unit < most else None
    if dtype in (pl.Int64, pl.Boolean):
        usual = f"typeof({cell}) = 'integer'"
    else:
        # Numbers sort before all text, and blobs after it.
        usual = f"{cell} between '' and '\U0010ffff'"
    return f"case when {usual} then {cell} when {cell} is not null then '{ODD}' end"


def _arrays(driver: sqlite3.Connection, carried: dict[int, str], rows: str) -> dict[int, str]:
    """The columns that have no odd cell in these rows, each as one JSON array."""
    listed = ", ".join(f"json_group_array({cell})" for cell in carried.values())
    with suppress(sqlite3.DataError):
        for arrays in driver.execute(f"select {listed} {rows}") if carried else ():
            found = zip(carried, arrays, strict=True)
            return {at: text for at, text in found if isinstance(text, str) and ODD not in text}
    return {}


def _from_json(array: str, dtype: pl.DataType) -> pl.Series:
    whole = dtype in (pl.Int64, pl.Boolean, pl.Decimal)
    cells: pl.Series = pl.Series([array]).str.json_decode(
        pl.List(pl.Int64 if whole else pl.String)
    )[0]
    if isinstance(dtype, pl.Decimal):
        unit: int = 10**dtype.scale
        return (cells.cast(pl.Decimal(MOST_DIGITS, dtype.scale)) / unit).cast(dtype)
    return cells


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
            parsed.append(_from_json(cells, column.dtype))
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
