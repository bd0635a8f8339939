"""What PostgreSQL's catalog says of tables, and what its types are in ours."""

from dataclasses import replace

import polars as pl

from donkey.core.schema import Column
from donkey.sql.stored import StoredColumn
from donkey.types.names import DATETIME, MOST_DIGITS, TIMESTAMP

# A schema that is spelt exactly comes last, and so wins.
TABLES = """
select nspname, relname from pg_class c join pg_namespace n on n.oid = relnamespace
where relkind in ('r', 'p', 'v', 'm', 'f') and case when $1::text is null
  then pg_table_is_visible(c.oid) and nspname <> 'pg_catalog' else lower(nspname) = lower($1) end
order by nspname = $1"""
# A domain stands for the type below it.
COLUMNS = """
with recursive typed as (
  select attnum, attname, atttypid as type, atttypmod as modifier,
    attnotnull and not atthasdef and attidentity = '' as required
  from pg_attribute where attrelid = $1::regclass and attnum > 0 and not attisdropped
  union all
  select attnum, attname, typbasetype, typtypmod, required or typnotnull
  from typed join pg_type on oid = type where typtype = 'd')
select attname, type::int8, modifier, format_type(type, modifier), required, typcategory = 'A'
from typed join pg_type on oid = type where typtype <> 'd' order by attnum"""
UNIQUE_KEYS = """
select indexrelid::int8, attname from pg_index
join pg_attribute on attrelid = indrelid and attnum = any((indkey::int2[])[0:indnkeyatts - 1])
where indrelid = $1::regclass and indisunique and indisvalid
  and indpred is null and indexprs is null"""
TAKES_COPY = """
select relkind <> 'v' and not relhasrules and not row_security_active(oid)
from pg_class where oid = $1::regclass"""
COMPUTED = """
select attname from pg_attribute
where attrelid = $1::regclass and attgenerated <> '' and not attisdropped"""
# Only a plain table, with no code of its own and no default but a constant or the time.
UNDOES_A_LOAD = """
select relkind = 'r' and not relhasrules
  and not exists (select from pg_trigger where tgrelid = c.oid and not tgisinternal)
  and not exists (
    select from pg_attribute left join pg_attrdef on adrelid = attrelid and adnum = attnum
    where attrelid = c.oid and attname <> all($2) and attgenerated = '' and (attidentity <> ''
      or replace(pg_get_expr(adbin, adrelid), 'now()', '') like '%(%'))
from pg_class c where oid = $1::regclass"""
CASCADES = """
select nspname, relname, attname from pg_constraint
join pg_class c on c.oid = conrelid join pg_namespace n on n.oid = relnamespace
join pg_attribute on attrelid = conrelid and attnum = conkey[1]
where confrelid = $1::regclass and conrelid <> confrelid and confdeltype in ('c', 'n', 'd')"""

NAME, CHAR, VARCHAR, NUMERIC, MONEY = 19, 1042, 1043, 1700, 790
NAME_BYTES = 63
JSON = (114, 3802)
DTYPES: dict[int, pl.DataType] = {
    16: pl.Boolean(),
    17: pl.Binary(),
    20: pl.Int64(),
    21: pl.Int64(),
    23: pl.Int64(),
    700: pl.Float32(),
    701: pl.Float64(),
    1082: pl.Date(),
    1083: pl.Time(),
    1114: DATETIME,
    1184: TIMESTAMP,
    **dict.fromkeys((NAME, 25, CHAR, VARCHAR, *JSON), pl.String()),
}
HEADER_BYTES = 4  # A type's modifier counts them too.


def column_of(name: str, oid: int, modifier: int) -> Column:
    """A type that we lack, such as uuid, an array or unbounded numeric, is its own text."""
    if oid == NUMERIC and modifier >= 0:
        precision, scale = _digits(modifier)
        if 0 <= scale <= precision <= MOST_DIGITS:
            return Column(name, pl.Decimal(precision, scale))
    if oid in DTYPES:
        return Column(name, DTYPES[oid], json=oid in JSON)
    return Column(name, untyped=True)


def stored_column(
    name: str, oid: int, modifier: int, declared: str, required: bool, array: bool
) -> StoredColumn:
    column = column_of(name, oid, modifier)
    stored = StoredColumn(column, declared, required, array=array)
    if oid == NUMERIC and column.untyped:
        return replace(stored, numeric=True, scale=_digits(modifier)[1] if modifier >= 0 else None)
    if oid == NAME:
        return replace(stored, most_bytes=NAME_BYTES)
    if oid == MONEY:
        return replace(stored, numeric=True, scale=2)
    if oid in (CHAR, VARCHAR) and modifier >= 0:
        return replace(stored, most_characters=modifier - HEADER_BYTES)
    if column.dtype in (pl.Datetime, pl.Time):
        return replace(stored, second_digits=modifier if modifier >= 0 else 6)
    if array and declared.startswith("numeric("):
        finer = rf"\.\d{{{max(_digits(modifier)[1], 0)}}}0*[1-9]"
        return replace(stored, refused={finer: "would be rounded"})
    return stored


def _digits(modifier: int) -> tuple[int, int]:
    """The precision, and the scale, which is 11 bits with a sign."""
    packed = modifier - HEADER_BYTES
    return packed >> 16, ((packed & 0x7FF) ^ 0x400) - 0x400
