"""What each of MySQL's column types can hold."""

import re
from dataclasses import replace
from typing import Any

import polars as pl
import sqlalchemy as sa

from donkey.core.schema import Column
from donkey.sql.dialects import Table
from donkey.sql.round_trip import (
    RoundTrip,
    is_same_json,
    is_same_number,
    match_pattern,
    may_repeat_members,
)
from donkey.sql.stored import StoredColumn
from donkey.types.names import DATETIME, MOST_DIGITS, TIMESTAMP

# SQLAlchemy reads `show create table`, which a user who may only insert can be denied.
COLUMNS = """
select column_name, column_type, collation_name,
  is_nullable = 'NO' and column_default is null and extra = '', generation_expression <> '',
  extra like '%INVISIBLE%'
from information_schema.columns
where table_schema = coalesce(:schema, database()) and table_name = :name
order by ordinal_position"""
DECLARED = re.compile(r"(?P<name>\w+)(?:\((?P<size>\d+)(?:,(?P<scale>\d+))?\))?")
BY_NAME: dict[str, pl.DataType] = {
    r"(tiny|small|medium|big)?int|year": pl.Int64(),
    "bit": pl.UInt64(),
    "float": pl.Float32(),
    "double": pl.Float64(),
    "date": pl.Date(),
    "time": pl.Time(),
    "datetime": DATETIME,
    "timestamp": TIMESTAMP,
    r"\w*(blob|binary)|geometry\w*|(multi)?(point|linestring|polygon)": pl.Binary(),
}
SAFE_DIGITS = {"float": 6, "double": 15}
TEXT_BYTES = {"tinytext": 2**8 - 1, "text": 2**16 - 1, "mediumtext": 2**24 - 1}


def read_columns(connection: sa.Connection, table: Table) -> dict[str, StoredColumn]:
    found = connection.execute(sa.text(COLUMNS), {"schema": table.schema, "name": table.name})
    return {
        name: replace(
            _describe_column(name, declared, collation),
            required=bool(required),
            is_computed=bool(computed),
            is_hidden=bool(hidden),
        )
        for name, declared, collation, required, computed, hidden in found
    }


def _json_at_risk(texts: pl.Series) -> pl.Series:
    """A number that is not a 64-bit integer is kept as a double."""
    has_double = texts.str.contains(r"\d(\.?\d){15}|\d[eE][+-]?\d+\s*([,\]}]|$)")
    return has_double | may_repeat_members(texts)


def _describe_column(name: str, declared: str, collation: str | None) -> StoredColumn:
    found = DECLARED.match(declared)
    assert found
    kind, size, scale = found["name"], int(found["size"] or 0), found["scale"]
    dtypes = (dtype for names, dtype in BY_NAME.items() if re.fullmatch(names, kind))
    dtype = (
        pl.UInt64() if kind == "bigint" and "unsigned" in declared else next(dtypes, pl.String())
    )
    stored = StoredColumn(Column(name, dtype, json=kind == "json"), declared)
    if kind == "varchar" and (collation or "").endswith(("0900_bin", "nopad_bin")):
        stored = replace(stored, canonical="")
    if kind == "json":
        sql = "cast(cast(v as json) as char character set utf8mb4)"
        return replace(stored, round_trip=RoundTrip(sql, is_same_json, _json_at_risk))
    if kind in SAFE_DIGITS and scale is not None:
        sql = f"cast(cast(cast(v as {kind}) + 0e0 as decimal(65, {scale})) as char)"
        long = match_pattern(rf"[1-9](\.?\d){{{SAFE_DIGITS[kind]}}}")
        stored = replace(stored, round_trip=RoundTrip(sql, is_same_number, long))
    if scale is not None and size <= MOST_DIGITS:
        return replace(stored, column=Column(name, pl.Decimal(size, int(scale))))
    if scale is not None:
        return replace(stored, column=Column(name, untyped=True), numeric=True, scale=int(scale))
    if kind == "enum":
        listed = re.findall(r"'((?:[^']|'')*)'", declared)
        values = [value.replace("''", "'").replace("\\\\", "\\") for value in listed]
        return replace(stored, column=Column(name, pl.Enum(values)))
    limits: dict[str, dict[str, Any]] = {
        "char": {"most_characters": size, "spaces_cut_past": 0},
        **{text: {"spaces_cut_past": most} for text, most in TEXT_BYTES.items()},
        "varchar": {"most_characters": size},
        "binary": {"exact_bytes": size},
        "year": {"bounds": (1901, 2155)},
        "bit": {"bounds": (0, 2**size - 1), "otherwise": Column(name, pl.Boolean())},
        "tinyint": {"otherwise": Column(name, pl.Boolean())} if size == 1 else {},
    }
    if kind == "set" and not re.search(r"'\d+'", declared):
        mask = {r"^\s*\+?\d+$": "would be read as a bit mask of the set's members"}
        return replace(stored, refused=mask, spaces_cut_past=0)
    if dtype == pl.Time:
        # It holds spans of time too.
        span = rf"^-?\d{{2,3}}:[0-5]\d:[0-5]\d(\.\d{{0,{size}}}0*)?$"
        return replace(stored, second_digits=size, verbatim=span)
    if dtype == pl.Datetime:
        return replace(stored, second_digits=size)
    return replace(stored, **limits.get(kind, {}))
