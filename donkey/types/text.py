"""Any column as text that `donkey.types` reads back to the same values, or as JSON.

>>> rows = pl.DataFrame({"at": [{"x": 0.1, "tags": ["a", None]}, None]})
>>> rows.select(text_of(Column("at", rows["at"].dtype)))["at"].to_list()
['{"x":0.1,"tags":["a",null]}', None]
"""

import json
import re
from collections.abc import Mapping
from functools import lru_cache

import polars as pl

from donkey.core.errors import ColumnError, ConfigError, quote_value
from donkey.core.schema import UNIT_DIGITS, Column, cell, drop_name, element_of, instance
from donkey.types.date_formats import EPOCHS, letter_of, tokens_of
from donkey.types.names import dtype_name, fields_of, type_name
from donkey.types.number_grammar import JSON_NUMBER
from donkey.types.scalars import pair_of

UUID_GROUPS = ((0, 8), (8, 4), (12, 4), (16, 4), (20, 12))
ISO_DATETIME = "%Y-%m-%dT%H:%M:%S%.f"

CLOCK_LETTERS = "HIMSpf"
DATE_LETTERS = "YymdjbBaAuwUWVGgCq"
ZONE_LETTERS = "zZs"
FRACTION_DIGITS = {"f": 6, "N": 9, "L": 3}

FIRST_DAY, LAST_DAY = -7_305, 25_566
"""The years 1950 to 2039. Other days are spelt one by one."""


def text_of(column: Column, format: str | None = None, key: str = "") -> pl.Expr:
    """The column as text, under its own name. Null stays null. `key` states the `format`."""
    if format:
        return format_column(column, format, key).alias(column.name)
    return _text(cell(column.name), column.dtype).alias(column.name)


def json_of(column: Column) -> pl.Expr:
    """Each value of the column as JSON, under its own name. Null becomes the text `null`."""
    values = cell(column.name)
    return _json_cells(values, column).fill_null("null").alias(column.name)


def as_text(values: pl.Series) -> pl.Series:
    """`text_of`, for a Series."""
    if values.dtype == pl.String:
        return values
    text = values.to_frame("_").select(_text(pl.col("_"), values.dtype))
    return text.to_series().alias(values.name)


def as_json(values: pl.Series, column: Column | None = None) -> pl.Series:
    """`json_of`, for a Series. Give the column if it may be a `json` one."""
    column = column or Column(values.name, values.dtype)
    return values.to_frame(column.name).select(json_of(column)).to_series()


def as_json_or_null(values: pl.Series) -> pl.Series:
    """The cells of a `json` column: as `as_json`, but null stays null."""
    return (
        values.to_frame("_").select(_json(pl.col("_"), values.dtype).alias(values.name)).to_series()
    )


def as_uuid(values: pl.Series) -> pl.Series:
    """Cells of 16 bytes as a UUID's usual text."""
    digits = drop_name(values).bin.encode("hex")
    groups = (digits.str.slice(*group) for group in UUID_GROUPS)
    return pl.select(pl.concat_str(groups, separator="-").alias(values.name)).to_series()


def is_json_number(texts: pl.Expr) -> pl.Expr:
    """Not every value of a `numeric` column is one: a database may have `NaN` there."""
    return texts.str.contains(f"^{JSON_NUMBER}$")


def _json_cells(values: pl.Expr, column: Column) -> pl.Expr:
    if column.spells_numbers:
        return pl.when(is_json_number(values)).then(values).otherwise(_quote_json(values))
    # JSON can hold a line end only as a space between its tokens.
    return values.str.replace_all("[\r\n]", " ") if column.json else _json(values, column.dtype)


def _text(values: pl.Expr, dtype: pl.DataType) -> pl.Expr:
    match dtype:
        case pl.BaseExtension():
            return _text(values.ext.storage(), instance(dtype.ext_storage()))
        case pl.String():
            return values
        case pl.Date():
            return format_days(values)
        case pl.Datetime(time_zone=None):
            return values.dt.to_string(ISO_DATETIME)
        case pl.Datetime():
            # In UTC, since old local offsets hold seconds, which ISO 8601 can't state.
            in_utc = values.dt.convert_time_zone("UTC").dt.replace_time_zone(None)
            return in_utc.dt.to_string(f"{ISO_DATETIME}+00:00")
        case pl.Time():
            return values.dt.to_string("%H:%M:%S%.f")
        case pl.Duration():
            return values.dt.to_string("iso")
        case pl.Binary():
            return "\\x" + values.bin.encode("hex")
        case pl.Object():
            raise ConfigError(f"a column of type {dtype_name(dtype)} has no text")
    return _json(values, dtype) if dtype.is_nested() else values.cast(pl.String)


def _json(values: pl.Expr, dtype: pl.DataType) -> pl.Expr:
    """JSON text, or null for null."""
    match dtype:
        case pl.Struct():
            # Polars would take a field's name such as * for a pattern.
            numbered = values.struct.rename_fields([str(at) for at, _ in enumerate(dtype.fields)])
            members = {
                name: _json(numbered.struct[at], inner).fill_null("null")
                for at, (name, inner) in enumerate(fields_of(dtype).items())
            }
            return pl.when(values.is_not_null()).then(object_text(members))
        case pl.BaseExtension():
            return _json(values.ext.storage(), instance(dtype.ext_storage()))
        case pl.Map():
            key, value = instance(dtype.key), instance(dtype.value)
            name = _quote_json(_text(pl.element().struct[0], key))
            member = name + ":" + _json(pl.element().struct[1], value).fill_null("null")
            return "{" + values.map.entries().list.eval(member).list.join(",") + "}"
        case pl.Array():
            return _json(values.arr.to_list(), pl.List(dtype.inner))
        case pl.List():
            elements = values.list.eval(_json(pl.element(), element_of(dtype)).fill_null("null"))
            return "[" + elements.list.join(",") + "]"
        case pl.String() | pl.Categorical() | pl.Enum() | pl.Binary():
            return _quote_json(_text(values, dtype))
    text = _text(values, dtype)
    if dtype.is_float():
        return pl.when(values.is_finite()).then(text).otherwise('"' + text + '"')
    return '"' + text + '"' if dtype.is_temporal() else text


def _quote_json(text: pl.Expr) -> pl.Expr:
    # Polars encodes only structs as JSON, so the text goes in one and is cut out again.
    encoded = pl.struct(text.alias("_")).struct.json_encode()
    return pl.when(text.is_not_null()).then(encoded.str.strip_prefix('{"_":').str.strip_suffix("}"))


def object_text(members: Mapping[str, pl.Expr]) -> pl.Expr:
    """JSON objects, from each member's JSON."""
    pieces = []
    for at, (name, value) in enumerate(members.items()):
        pieces += [pl.lit(f"{',' if at else '{'}{json.dumps(name, ensure_ascii=False)}:"), value]
    return pl.concat_str(*pieces, pl.lit("}")) if pieces else pl.lit("{}")


def format_column(column: Column, format: str, key: str) -> pl.Expr:
    values, dtype = cell(column.name), column.dtype
    if dtype == pl.Boolean:
        yes, no = pair_of(format, key)
        return pl.when(values).then(pl.lit(yes)).when(~values).then(pl.lit(no))
    if dtype == pl.Binary and format in ("hex", "base64"):
        return values.bin.encode("hex" if format == "hex" else "base64")
    if dtype.is_numeric() and format == "accounting":
        return _format_accounting(values.cast(pl.String))
    if dtype == pl.Time:
        return values.dt.to_string(_strftime(format, CLOCK_LETTERS, column, key))
    if dtype in (pl.Date, pl.Datetime):
        return _format_dates(values, format, column, key)
    prefix = column.spelling.prefix
    raise ColumnError(
        f"{key}: {quote_value(format)} is not a format for {column.name}, a {type_name(column)}",
        f"Give it a type first, with {prefix}.type.{column.name}" if dtype == pl.String else "",
    )


def _format_dates(values: pl.Expr, format: str, column: Column, key: str) -> pl.Expr:
    dtype, letters = column.dtype, CLOCK_LETTERS + DATE_LETTERS
    if not isinstance(dtype, pl.Datetime):
        dtype = pl.Datetime("ms")
        values = values.cast(dtype)
    if format in EPOCHS:
        return _epoch_text(values.to_physical(), UNIT_DIGITS[dtype.time_unit], EPOCHS[format])
    if dtype.time_zone:
        values, letters = values.dt.convert_time_zone("UTC"), letters + ZONE_LETTERS
    format = _strftime(format, letters, column, key)
    if set(map(letter_of, tokens_of(format))) <= {"", *DATE_LETTERS}:
        return format_days(values.dt.date(), format)
    return values.dt.to_string(format)


def _strftime(format: str, letters: str, column: Column, key: str) -> str:
    """The format as Polars spells it."""
    tokens = tokens_of(format)
    if not any(map(letter_of, tokens)):
        raise ConfigError(f"{key}: {quote_value(format)} is not a format such as %d/%m/%Y or epoch")
    for at, token in enumerate(tokens):
        if letter_of(token) not in letters:
            raise ColumnError(f"{key}: a {type_name(column)} has no {token}")
        if letter_of(token) == "f" and token != "%.f":
            digits = re.sub(r"\D", "", token) or FRACTION_DIGITS[token[-1]]
            tokens[at] = f"%{'.' * ('.' in token)}{digits}f"
    return "".join(tokens)


def _epoch_text(ticks: pl.Expr, tick_digits: int, nanoseconds: int) -> pl.Expr:
    """Units since 1970, with a fraction where there is one."""
    places = tick_digits - 10 + len(str(nanoseconds))
    if places <= 0:
        return ticks.cast(pl.Int128).mul(10**-places).cast(pl.String)
    digits = ticks.abs().cast(pl.String).str.zfill(places + 1)
    number = digits.str.head(-places) + "." + digits.str.tail(places)
    sign = pl.when(ticks < 0).then(pl.lit("-")).otherwise(pl.lit(""))
    return sign + number.str.replace(r"\.?0*$", "")


def _format_accounting(numbers: pl.Expr) -> pl.Expr:
    """`-1200.50` as `(1,200.50)`. What is not plain digits, such as `1e+21`, stays as it is."""
    whole = numbers.str.extract(r"^-?(\d+)(?:\.\d+)?$").str.reverse()
    grouped = whole.str.replace_all(r"\d{3}", "$0,").str.strip_suffix(",").str.reverse()
    amount = grouped + numbers.str.extract(r"(\.\d+)$").fill_null("")
    signed = pl.when(numbers.str.starts_with("-")).then("(" + amount + ")").otherwise(amount)
    return signed.fill_null(numbers)


def format_days(dates: pl.Expr, format: str = "%Y-%m-%d") -> pl.Expr:
    """Looking a day up in a table takes a quarter of the time of formatting it."""
    days = dates.to_physical()
    is_usual = days.is_between(FIRST_DAY, LAST_DAY)
    found = pl.lit(_day_table(format)).gather(pl.when(is_usual).then(days - FIRST_DAY))
    return pl.when(~is_usual).then(dates).dt.to_string(format).fill_null(found)


@lru_cache(16)
def _day_table(format: str) -> pl.Series:
    days = pl.int_range(FIRST_DAY, LAST_DAY + 1, dtype=pl.Int32, eager=True)
    return days.cast(pl.Date).dt.to_string(format).rechunk()
