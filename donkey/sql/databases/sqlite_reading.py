"""Reading SQLite, in which any cell may hold any type.

The result is first copied into a temporary table. That frees the file, which the same job may
write; shows what all of an expression's values are; and lets whole columns be fetched as JSON,
several times as fast as their cells one by one.
"""

import re
import sqlite3
from collections.abc import Generator, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import partial
from typing import Any

import polars as pl

from donkey.core.batch import Fault
from donkey.core.schema import Column
from donkey.sql.dialects.sqlite import FLOAT_DIGITS
from donkey.sql.results import (
    ANY_CELL,
    CHUNK_BYTES,
    FIRST_ROWS,
    MOST_ROWS,
    NOT_UTF8,
    Cells,
    Chunk,
    Result,
    decode_text,
    estimate_bytes,
    format_values,
    next_size,
)
from donkey.types.names import DATETIME, MOST_DIGITS, TIMESTAMP

ROWS = "temp.donkey_rows"
# Stands for a cell that JSON would not carry exactly. Text that looks like it only costs time.
ODD = "~odd~"
STORAGE: dict[str, pl.DataType] = {"integer": pl.Int64(), "real": pl.Float64(), "blob": pl.Binary()}
KEEPS_ANY_TYPE = ("", "any", "blob")
DECIMAL = re.compile(
    r"(?:decimal|numeric|dec|num|number|money|smallmoney|currency)"
    r"\s*(?:\(\s*(\d+)\s*(?:,\s*(\d+)\s*)?\))?"
)
# In SQLite's own order.
AFFINITIES: dict[str, pl.DataType] = {
    "int": pl.Int64(),
    "char|clob|text": pl.String(),
    "blob": pl.Binary(),
    "real|floa|doub": pl.Float64(),
    "^bool": pl.Boolean(),
    "^date$": pl.Date(),
    "^datetime|^timestamp": DATETIME,
    "^time": pl.Time(),
}


def dtype_of(declared: str) -> pl.DataType | None:
    """SQLite takes any name for a type, and goes by the letters in it."""
    declared = declared.lower()
    if (found := DECIMAL.fullmatch(declared)) and found[1]:
        precision, scale = int(found[1]), int(found[2] or 0)
        return pl.Decimal(precision, scale) if scale <= precision <= MOST_DIGITS else None
    return next((dtype for name, dtype in AFFINITIES.items() if re.search(name, declared)), None)


def _declared_types(driver: sqlite3.Connection, query: str) -> list[tuple[str, str]]:
    """The name and the declared type of each column."""
    driver.execute(f"create temp view donkey_query as {query}")
    found = driver.execute("select name, type from pragma_table_info('donkey_query')").fetchall()
    driver.execute("drop view temp.donkey_query")
    return found


def describe(driver: sqlite3.Connection, query: str) -> list[Column]:
    """Until the cells are seen, times are untyped text, since files spell them in many ways."""
    found = _declared_types(driver, query)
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
    wanted: str,
    values: Sequence[object],
) -> Result:
    """`wanted` selects the rows of `query` that are to be read, and takes the `values`."""
    cells, types = [f"c{at}" for at in range(len(columns))], _declared_types(driver, query)
    driver.execute(f"drop table if exists {ROWS}")
    driver.execute(f"create table {ROWS} ({', '.join(cells)})")
    count = driver.execute(f"insert into {ROWS} {wanted}", values).rowcount
    typed, mixed = [], []
    for column, cell, (_, declared) in zip(columns, cells, types, strict=True):
        if column.verbatim:
            dtype = _stored_type(driver, cell)
            typed.append(replace(column, dtype=ANY_CELL if dtype is None else dtype))
            continue
        timed = _type_timestamps(driver, column, cell) if dtype_of(declared) == DATETIME else column
        typed.append(_type_by_cells(driver, timed, cell))
        keeps_any = declared.lower() in KEEPS_ANY_TYPE
        if keeps_any and typed[-1].untyped and _stored_type(driver, cell) is None:
            mixed.append(column.name)
    is_small = _measure_temporary_tables(driver) <= CHUNK_BYTES and count <= MOST_ROWS
    chunks = _fetch_chunks(driver, typed, count, count if is_small else FIRST_ROWS)
    return Result(typed, chunks, mixed, is_small)


def _measure_temporary_tables(driver: sqlite3.Connection) -> int:
    """In bytes."""
    pragmas = ("page_count", "freelist_count", "page_size")
    pages, free, size = (driver.execute(f"pragma temp.{name}").fetchall()[0][0] for name in pragmas)
    return int((pages - free) * size)


def _stored_type(driver: sqlite3.Connection, cell: str) -> pl.DataType | None:
    """The type that all cells have, if they agree."""
    first = f"select typeof({cell}) from {ROWS} where {cell} is not null limit 1"
    for (kind,) in driver.execute(first).fetchall():
        is_mixed = _exists(driver, f"typeof({cell}) <> '{kind}' and {cell} is not null")
        return None if is_mixed else STORAGE.get(kind, pl.String())
    return pl.String()


def _exists(driver: sqlite3.Connection, condition: str) -> bool:
    return bool(driver.execute(f"select 1 from {ROWS} where {condition} limit 1").fetchall())


def _type_timestamps(driver: sqlite3.Connection, column: Column, cell: str) -> Column:
    """Clock times if all cells are such in ISO 8601, and instants if all of them are in UTC."""
    clock = f"replace(substr({cell}, 1, 19), 'T', ' ')"
    real = f"datetime({clock}, '+0 days') is {clock} and {cell} >= '0001'"
    rest = f"substr({cell}, 20)"
    fraction = f"{rest} not glob '.[0-9][0-9][0-9][0-9][0-9][0-9][0-9]*'"
    zone = f"iif({rest} glob '.[0-9]*', ltrim(substr({cell}, 21), '0123456789'), {rest})"
    spellings = f"select distinct iif({real} and {fraction}, {zone}, '?') from {ROWS}"
    with _keep_broken_text(driver):
        zones = {z for (z,) in driver.execute(f"{spellings} where {cell} is not null limit 3")}
    if zones == {""}:
        return Column(column.name, DATETIME)
    return Column(column.name, TIMESTAMP) if zones and zones <= {"Z", "+00:00"} else column


def _type_by_cells(driver: sqlite3.Connection, column: Column, cell: str) -> Column:
    """Where the declared type says too little, the type that all of the cells have."""
    loose = Column(column.name, untyped=True)
    if column.dtype == pl.Date:
        return loose if _exists(driver, f"{cell} is not date({cell})") else column
    if column.dtype.is_numeric() or column.dtype == pl.Boolean:
        # A column of that type would have made a number of such text, so this is a union's.
        is_numeric_text = f"{cell} >= '' and {cell} = cast({cell} as numeric)"
        return loose if _exists(driver, is_numeric_text) else column
    if (column.untyped or column.dtype == pl.Binary) and _exists(driver, f"{cell} is not null"):
        dtype = _stored_type(driver, cell)
        if dtype is None or dtype == pl.String:
            return loose
        return replace(column, dtype=dtype, untyped=False)
    return column


def _fetch_chunks(
    driver: sqlite3.Connection, columns: Sequence[Column], count: int, size: int
) -> Generator[Chunk]:
    """`size` is the number of rows in the first."""
    done = 0
    carried = {at: cell for at, c in enumerate(columns) if (cell := _json_cell(f"c{at}", c.dtype))}
    while done < count:
        size = min(size, count - done)
        rows = f"from {ROWS} where rowid between {done + 1} and {done + size}"
        with _keep_broken_text(driver):
            arrays = _fetch_arrays(driver, carried, rows)
            fetched: list[Any] = [
                arrays.get(at) or [value for (value,) in driver.execute(f"select c{at} {rows}")]
                for at in range(len(columns))
            ]
        yield size, partial(_parse_cells, columns, fetched)
        done += size
        sizes = (
            len(cells) if isinstance(cells, str) else estimate_bytes(cells) for cells in fetched
        )
        size = next_size(size, sum(sizes))


@contextmanager
def _keep_broken_text(driver: sqlite3.Connection) -> Iterator[None]:
    """Python would raise at text that is not UTF-8, and name no row."""
    before, driver.text_factory = driver.text_factory, decode_text
    try:
        yield
    finally:
        driver.text_factory = before


def _json_cell(cell: str, dtype: pl.DataType) -> str | None:
    """A cell as JSON can carry it: that would round a float, and refuses a blob."""
    if dtype in (pl.Float64, pl.Binary, ANY_CELL):
        return None
    if dtype == pl.Date:
        return cell  # `_type_by_cells` has seen them all.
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


def _fetch_arrays(driver: sqlite3.Connection, carried: dict[int, str], rows: str) -> dict[int, str]:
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


def _parse_cells(columns: Sequence[Column], fetched: Sequence[Any]) -> Cells:
    parsed, faults = [], dict[int, Fault]()
    for column, cells in zip(columns, fetched, strict=True):
        if isinstance(cells, str):
            parsed.append(_from_json(cells, column.dtype))
            continue
        kinds = set(map(type, cells)) - {type(None)}
        if column.dtype == ANY_CELL:
            broken = (at for at, cell in enumerate(cells) if type(cell) is UnicodeDecodeError)
            faults |= dict.fromkeys(broken, Fault(NOT_UTF8, column.name))
            parsed.append(_sort_by_type(cells))
        elif kinds == {float}:
            parsed.append(pl.Series(cells, dtype=pl.Float64))
        elif kinds == {bytes} and column.dtype == pl.Binary:
            parsed.append(pl.Series(cells, dtype=pl.Binary))
        else:
            for at, cell in enumerate(cells if kinds & {bytes, UnicodeDecodeError} else ()):
                if isinstance(cell, UnicodeDecodeError):
                    faults[at] = Fault(NOT_UTF8, column.name)
                elif isinstance(cell, bytes) and not column.untyped:
                    faults[at] = Fault("it holds bytes, which its type does not", column.name)
            parsed.append(format_values(cells))
    return parsed, faults


def _sort_by_type(cells: Sequence[object]) -> pl.Series:
    fields = {
        field.name: [cell if type(cell) is kind else None for cell in cells]
        for field, kind in zip(ANY_CELL.fields, (int, float, str, bytes), strict=True)
    }
    return pl.DataFrame(fields, schema=ANY_CELL.to_schema()).to_struct()
