"""Values as text in a format that the user states, such as `%d/%m/%Y` or `Y/N`."""

import re

import polars as pl

from donkey.core.errors import ColumnError, ConfigError, shown
from donkey.core.schema import UNIT_DIGITS, Column, cell
from donkey.types.calendar import EPOCHS
from donkey.types.days import spelt_days
from donkey.types.names import type_name
from donkey.types.patterns import letter_of, tokens_of
from donkey.types.scalars import pair_of

CLOCK_LETTERS = "HIMSpf"
DATE_LETTERS = "YymdjbBaAuwUWVGgCq"
ZONE_LETTERS = "zZs"
FRACTION_DIGITS = {"f": 6, "N": 9, "L": 3}


def formatted(column: Column, format: str, key: str) -> pl.Expr:
    values, dtype = cell(column.name), column.dtype
    if dtype == pl.Boolean:
        yes, no = pair_of(format, key)
        return pl.when(values).then(pl.lit(yes)).when(~values).then(pl.lit(no))
    if dtype == pl.Binary and format in ("hex", "base64"):
        return values.bin.encode("hex" if format == "hex" else "base64")
    if dtype.is_numeric() and format == "accounting":
        return _accounting(values.cast(pl.String))
    if dtype == pl.Time:
        return values.dt.to_string(_strftime(format, CLOCK_LETTERS, column, key))
    if dtype in (pl.Date, pl.Datetime):
        return _moments(values, format, column, key)
    prefix = column.spelling.prefix
    raise ColumnError(
        f"{key}: {shown(format)} is no format for {column.name}, a {type_name(column)}",
        f"Give it a type first, with {prefix}.type.{column.name}" if dtype == pl.String else "",
    )


def _moments(values: pl.Expr, format: str, column: Column, key: str) -> pl.Expr:
    dtype, letters = column.dtype, CLOCK_LETTERS + DATE_LETTERS
    if not isinstance(dtype, pl.Datetime):
        dtype = pl.Datetime("ms")
        values = values.cast(dtype)
    if format in EPOCHS:
        return _counted(values.to_physical(), UNIT_DIGITS[dtype.time_unit], EPOCHS[format])
    if dtype.time_zone:
        values, letters = values.dt.convert_time_zone("UTC"), letters + ZONE_LETTERS
    format = _strftime(format, letters, column, key)
    if set(map(letter_of, tokens_of(format))) <= {"", *DATE_LETTERS}:
        return spelt_days(values.dt.date(), format)
    return values.dt.to_string(format)


def _strftime(format: str, letters: str, column: Column, key: str) -> str:
    """The format as Polars spells it."""
    tokens = tokens_of(format)
    if not any(map(letter_of, tokens)):
        raise ConfigError(f"{key}: {shown(format)} is not a format such as %d/%m/%Y or epoch")
    for at, token in enumerate(tokens):
        if letter_of(token) not in letters:
            raise ColumnError(f"{key}: a {type_name(column)} has no {token}")
        if letter_of(token) == "f" and token != "%.f":
            digits = re.sub(r"\D", "", token) or FRACTION_DIGITS[token[-1]]
            tokens[at] = f"%{'.' * ('.' in token)}{digits}f"
    return "".join(tokens)


def _counted(ticks: pl.Expr, tick_digits: int, nanoseconds: int) -> pl.Expr:
    """Units since 1970, with a fraction where there is one."""
    places = tick_digits - 10 + len(str(nanoseconds))
    if places <= 0:
        return ticks.cast(pl.Int128).mul(10**-places).cast(pl.String)
    digits = ticks.abs().cast(pl.String).str.zfill(places + 1)
    number = digits.str.head(-places) + "." + digits.str.tail(places)
    sign = pl.when(ticks < 0).then(pl.lit("-")).otherwise(pl.lit(""))
    return sign + number.str.replace(r"\.?0*$", "")


def _accounting(numbers: pl.Expr) -> pl.Expr:
    """`-1200.50` as `(1,200.50)`. What is not plain digits, such as `1e+21`, stays as it is."""
    whole = numbers.str.extract(r"^-?(\d+)(?:\.\d+)?$").str.reverse()
    grouped = whole.str.replace_all(r"\d{3}", "$0,").str.strip_suffix(",").str.reverse()
    amount = grouped + numbers.str.extract(r"(\.\d+)$").fill_null("")
    signed = pl.when(numbers.str.starts_with("-")).then("(" + amount + ")").otherwise(amount)
    return signed.fill_null(numbers)
