"""The highest value in an incremental load's target, as the type by which it is to be compared."""

import re
from contextlib import suppress
from dataclasses import replace

import polars as pl

from donkey.core.errors import ConfigError, DataError, did_you_mean
from donkey.core.schema import Column, Spelling, match_name
from donkey.core.stream import slurp
from donkey.slurpers.sql import SqlSlurper
from donkey.spitters.table import TableSpitter
from donkey.sql.bulk.loader import loader_for
from donkey.sql.stored import StoredTable
from donkey.types import convert
from donkey.types.names import MOST_DIGITS, TIMESTAMP
from donkey.types.number_grammar import FIXED_POINT

ISO_MOMENT = re.compile(r"\d{4}-\d\d-\d\d([T ]\d\d:\d\d.*)?")
ANY_NUMBER = pl.Decimal(MOST_DIGITS, 10)


class _WrongTypeError(DataError):
    """The target holds text that is not of the type tried."""


def find_watermark(column: str, source: SqlSlurper, target: TableSpitter) -> pl.Series | None:
    """None where the target has no table yet, or no value."""
    address = target.db.address(target.prefix)
    with (
        target.databases.reading(address) as connection,
        connection.translate_errors("incremental.column"),
    ):
        table = connection.catalog.find(*target.split_table())
        name = _check_column(
            column, target, loader_for(connection).reflect(table) if table else None
        )
    if table is None:
        return None
    cell = connection.dialect.quote(name)
    rows = f"from {connection.dialect.qualify(table)}"
    filled = f"select {cell} {rows} where {cell} is not null"
    every = SqlSlurper(db=target.db, sql=filled, prefix=target.prefix, databases=target.databases)
    # With any condition beside it, MariaDB would scan the table for the highest.
    top = f"select {cell} {rows} where {cell} = (select max({cell}) {rows})"
    highest = _highest(replace(every, sql=top, max_rows=1))
    if highest is None:
        return None
    if highest.dtype == pl.UInt64:
        return highest.cast(pl.Decimal(MOST_DIGITS, 0))
    if highest.dtype != pl.String:
        return highest
    dtype = _type_of_text(highest[0], column, source)
    with suppress(_WrongTypeError):
        if dtype.is_numeric():
            # Text sorts 9 after 10, so the database's highest is not ours.
            return _highest(every, dtype)
        if dtype.is_temporal():
            return _convert(highest, dtype, source.timezone)
    return highest


def _check_column(column: str, target: TableSpitter, stored: StoredTable | None) -> str:
    """The column as the table spells it. To append by it, it must be unique."""
    name = column
    if stored:
        if (found := match_name(column, stored.columns)) is None:
            raise ConfigError(
                f"incremental.column: the table {target.table} has no column {column}",
                did_you_mean(column, stored.columns),
            )
        name = found
    will_be_key = len(target.keys) == 1 and match_name(name, target.keys)
    if target.mode == "append" and not (stored.is_unique([name]) if stored else will_be_key):
        key = target.prefix
        raise ConfigError(
            f"incremental.column: {column} is not unique in {target.table},"
            " so rows that tie with the watermark would be lost",
            f"Set {key}.mode=upsert and {key}.keys, or "
            + ("add a unique key." if stored else f"make it the key: {key}.keys={name}"),
        )
    return name


def _type_of_text(text: str, column: str, source: SqlSlurper) -> pl.DataType:
    """The source's type for the column or, where that is text too, what the text spells."""
    with slurp(replace(source, max_rows=0)) as stream:
        dtype = stream.schema.require(column, "incremental.column").dtype
    if dtype == pl.String and re.fullmatch(FIXED_POINT, text):
        return ANY_NUMBER
    return TIMESTAMP if dtype == pl.String and ISO_MOMENT.fullmatch(text) else dtype


def _convert(values: pl.Series, dtype: pl.DataType, zone: str = "UTC") -> pl.Series:
    held = Column("watermark", values.dtype, spelling=Spelling(timezone=zone))
    converted, faults = convert(values, held, Column("watermark", dtype))
    if faults:
        raise _WrongTypeError
    return converted


def _highest(slurper: SqlSlurper, dtype: pl.DataType | None = None) -> pl.Series | None:
    with slurp(slurper) as stream:
        columns = (batch.rows.to_series() for batch in stream)
        tops = [_convert(values, dtype or values.dtype).top_k(1) for values in columns]
    return pl.concat(tops).top_k(1) if tops else None
