"""A column's default in another database, where it is a constant or the current time."""

import re

import polars as pl

from donkey.core.schema import Column
from donkey.formats.pieces import Refusals, join_pieces
from donkey.sql.dialects import Dialect
from donkey.sql.dialects.kinds import kind_of
from donkey.sql.literals import Literals
from donkey.types import convert
from donkey.types.number_grammar import SQL_NUMBER

CAST = r'(?:::[\w ."]+(?:\([\d, ]+\))?)*'
CONSTANT = re.compile(
    rf"(?is)\(*(?:(?P<bare>{SQL_NUMBER}|true|false)|b'(?P<bits>[01]+)'"
    rf"|(?:_utf8mb4|n)?'(?P<quoted>(?:[^']|'')*)'){CAST}\)*{CAST}"
)
NULL = re.compile(rf"(?i)\(*null{CAST}\)*")
NOW = re.compile(
    r"(?i)\(*(now|current_(timestamp|date|time)|local(timestamp|time)|cur(date|time)|getdate"
    r"|sysdate|transaction_timestamp|(datetime|date|time)\('now'\))(\(\d?\))?\)*"
)


def translate_default(sql: str, source: str, column: Column, dialect: Dialect) -> str | None:
    """`sql` is in the dialect named `source`. None, if `dialect` can't be told the same.

    >>> from donkey.sql.dialects.mssql import DIALECT
    >>> translate_default("'it''s'::character varying", "postgresql", Column("a"), DIALECT)
    "N'it''s'"
    >>> translate_default("(datetime('now'))", "sqlite", Column("a", pl.Datetime()), DIALECT)
    'sysdatetime()'
    """
    if NULL.fullmatch(sql):
        return "null"
    if NOW.fullmatch(sql):
        return dialect.now.get(kind_of(column)) or None
    if not (found := CONSTANT.fullmatch(sql)) or column.dtype == pl.Binary:
        return None
    bits = found["bits"] and str(int(found["bits"], 2))
    text = found["bare"] or bits or found["quoted"].replace("''", "'")
    if source == "mysql" and "\\" in text:
        return None
    value, faults = convert(pl.Series([text]), Column(column.name, untyped=True), column)
    literals = Literals(dialect, Refusals())
    literal = join_pieces(literals.of(column, value), 1).item()
    return None if faults or literals.refusals.faults else dialect.default.format(literal)
