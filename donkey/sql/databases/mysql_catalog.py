"""What MySQL's catalog says of tables, and what its types are in ours."""

import re
from dataclasses import replace
from typing import Any

import polars as pl

from donkey.core.schema import Column
from donkey.sql.stored import StoredColumn
from donkey.types.names import DATETIME, MOST_DIGITS, TIMESTAMP

THIS = "table_schema = %s and table_name = %s"
TABLES = """
select table_schema, table_name from information_schema.tables
where table_schema = coalesce(%s, database())"""
COLUMNS = f"""
select column_name, column_type, is_nullable = 'NO' and column_default is null and extra = ''
from information_schema.columns where {THIS} order by ordinal_position"""
# A key on a column's first characters is not one on the column.
UNIQUE_KEYS = f"""
select index_name, if(sub_part is null, column_name, '') from information_schema.statistics
where {THIS} and non_unique = 0"""
CASCADES = """
select k.table_schema, k.table_name, k.column_name from information_schema.key_column_usage k
where k.referenced_table_schema = %s and k.referenced_table_name = %s and k.ordinal_position = 1
  and (k.table_schema, k.table_name) <> (k.referenced_table_schema, k.referenced_table_name)
  and not exists (
    select 1 from information_schema.referential_constraints r
    where r.constraint_schema = k.constraint_schema and r.constraint_name = k.constraint_name
      and r.table_name = k.table_name and r.delete_rule in ('RESTRICT', 'NO ACTION'))"""
REFERRING = """
select table_schema, table_name, column_name from information_schema.key_column_usage
where referenced_table_schema = %s and referenced_table_name = %s and ordinal_position = 1"""
COMPUTED = f"""
select column_name from information_schema.columns where {THIS} and generation_expression <> ''"""
# A counter, or what may hide one: a view or a trigger.
LEAVES_TRACES = f"""
select 1 from information_schema.tables join information_schema.columns
  using (table_schema, table_name)
where {THIS} and (table_type = 'VIEW' or extra like '%%auto_increment%%'
  or column_default like '%%nextval(%%')
union all select 1 from information_schema.triggers
where event_object_schema = %s and event_object_table = %s"""
CANNOT_ROLL_BACK = f"""
select engine from information_schema.tables join information_schema.engines using (engine)
where {THIS} and transactions <> 'YES'"""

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
# By the number that a result gives its column's type.
BY_NUMBER: dict[int, pl.DataType] = {
    **dict.fromkeys((1, 2, 3, 8, 9, 13), pl.Int64()),
    4: pl.Float32(),
    5: pl.Float64(),
    6: pl.String(),
    7: TIMESTAMP,
    10: pl.Date(),
    11: pl.Time(),
    12: DATETIME,
    16: pl.UInt64(),
}
TEXT_BYTES = {"tinytext": 2**8 - 1, "text": 2**16 - 1, "mediumtext": 2**24 - 1}
TINY, LONGLONG, BIT, JSON, DECIMALS = 1, 8, 16, 245, (0, 246)
UNSIGNED_FLAG, BINARY_CHARSET = 32, 63


def stored_column(name: str, declared: str, required: int) -> StoredColumn:
    found = DECLARED.match(declared)
    assert found
    kind, size, scale = found["name"], int(found["size"] or 0), found["scale"]
    dtypes = (dtype for names, dtype in BY_NAME.items() if re.fullmatch(names, kind))
    dtype = (
        pl.UInt64() if kind == "bigint" and "unsigned" in declared else next(dtypes, pl.String())
    )
    stored = StoredColumn(Column(name, dtype, json=kind == "json"), declared, bool(required))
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
        mask = {r"^\s*\+?\d+$": "would be taken for a mask of members"}
        return replace(stored, refused=mask, spaces_cut_past=0)
    if dtype == pl.Time:
        # It holds spans of time too.
        span = rf"^-?\d{{2,3}}:[0-5]\d:[0-5]\d(\.\d{{0,{size}}}0*)?$"
        return replace(stored, second_digits=size, verbatim=span)
    if dtype == pl.Datetime:
        return replace(stored, second_digits=size)
    return replace(stored, **limits.get(kind, {}))


def column_of(field: Any) -> Column:
    """A result's column, from PyMySQL's description of it."""
    name, number, unsigned = field.name, field.type_code, bool(field.flags & UNSIGNED_FLAG)
    if number in DECIMALS:
        precision = field.length - bool(field.scale) - (not unsigned)
        if field.scale <= precision <= MOST_DIGITS:
            return Column(name, pl.Decimal(precision, field.scale))
        return Column(name, untyped=True)
    if number == TINY and field.length == 1:
        return Column(name, pl.Boolean())
    if number == LONGLONG and unsigned:
        return Column(name, pl.UInt64())
    if number in BY_NUMBER:
        return Column(name, BY_NUMBER[number])
    if number != JSON and field.charsetnr == BINARY_CHARSET:
        return Column(name, pl.Binary())
    return Column(name, json=number == JSON)
