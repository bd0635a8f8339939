"""Avro's plain and logical types: what fits each, and the form in which a file stores it."""

from collections.abc import Callable
from decimal import Context, Decimal, DecimalException, Inexact, InvalidOperation
from typing import Any

import polars as pl

from donkey.core.batch import Fault, faults_where
from donkey.core.far_dates import POLARS_DAYS
from donkey.formats.avro.types import NANOSECONDS, Type
from donkey.formats.avro.values import Cells
from donkey.types import Conversion, Converted
from donkey.types.date_formats import DAY
from donkey.types.reader import null_unless
from donkey.types.text import as_text, as_uuid

UUID = r"^[0-9a-fA-F]{8}(?:-?[0-9a-fA-F]{4}){3}-?[0-9a-fA-F]{12}$"
COUNTS_A_DAY = {"date": 1, "millis": DAY // 10**6, "micros": DAY // 10**3}


def coerce_scalars(cells: Cells, type_: Type) -> Converted:
    """The values in the type's column. Those that the type can't hold exactly are faults."""
    source, target = cells.column, type_.column("")
    if source.dtype.is_integer() and target.dtype.is_temporal() and not source.spelling.format:
        return _from_counts(cells, type_)
    values, faults = Conversion(source, target, unquote=True)(cells.series)
    if type_.kind == "enum":
        symbols = type_.stated["symbols"]
        good, reason = values.is_in(symbols), f"is not one of: {', '.join(symbols)}"
    elif type_.logical == "uuid":
        good, reason = values.str.contains(UUID), "is not a uuid"
    elif type_.logical == "time-millis" or type_.logical == "time-micros":
        good = values.to_physical() % NANOSECONDS[type_.logical] == 0
        reason = f"is finer than {type_.logical}"
    elif type_.logical == "decimal" and target.dtype == pl.String:
        good = _map_values(
            values, lambda text: _unscale_decimal(text, type_) is not None, pl.Boolean()
        )
        reason = "does not fit decimal({},{})".format(*type_.digits)
    elif type_.kind == "fixed" and not type_.logical:
        size = type_.stated["size"]
        good, reason = values.bin.size() == size, f"is not {size} bytes long"
    else:
        return Converted(values, faults)
    return Converted(
        null_unless(values, good), find_faults(values, ~good, reason, cells.name) | faults
    )


def find_faults(values: pl.Series, bad: pl.Series, reason: str, name: str) -> dict[int, Fault]:
    return faults_where(bad, as_text(values).alias(name), reason) if bad.any() else {}


def to_stored(values: pl.Series, type_: Type) -> pl.Series:
    """Coerced values as the numbers, text or bytes that a file holds."""
    if type_.kind == "enum":
        return values.cast(pl.Enum(type_.stated["symbols"])).to_physical()
    if type_.logical == "uuid" and type_.kind == "fixed":
        return values.str.replace_all("-", "").str.decode("hex")
    if type_.logical in NANOSECONDS:
        return values.to_physical() // NANOSECONDS[type_.logical]
    if type_.logical != "decimal":
        return values.to_physical()

    def pack(value: Any) -> bytes:
        number = _unscale_decimal(value, type_) or 0 if isinstance(value, str) else value
        size = type_.stated.get("size") or (number + (number < 0)).bit_length() // 8 + 1
        return number.to_bytes(size, signed=True)

    return _map_values(values.to_physical(), pack, pl.Binary())


def from_stored(values: pl.Series, type_: Type) -> pl.Series:
    """The reverse of `to_stored`. A value that the type can't have raises."""
    dtype = type_.column("").dtype
    if type_.kind == "enum":
        return pl.Series(type_.stated["symbols"], dtype=dtype).gather(values.cast(pl.UInt32))
    if type_.logical == "uuid" and type_.kind == "fixed":
        return as_uuid(values)
    if dtype.is_temporal() and len(far := values.filter(~_in_range(values, type_))):
        raise ValueError(f"{far[0]} is out of range for a {type_.logical}")
    if type_.logical in NANOSECONDS:
        return (values.cast(pl.Int64) * NANOSECONDS[type_.logical]).cast(dtype)
    if type_.logical == "decimal":
        scale = type_.digits[1]

        def unpack(packed: bytes) -> str:
            return f"{Decimal(f'{int.from_bytes(packed, signed=True)}e-{scale}'):f}"

        values = _map_values(values, unpack, pl.String())
    return values.cast(dtype)


def _from_counts(cells: Cells, type_: Type) -> Converted:
    """A whole number is the count that Avro stores: days, or parts of a second."""
    plain = Type(type_.kind).column("")
    counts, faults = Conversion(cells.column, plain)(cells.series)
    good = _in_range(counts, type_)
    faults |= find_faults(counts, ~good, f"is not a {type_.logical}", cells.name)
    return Converted(from_stored(null_unless(counts, good), type_), faults)


def _in_range(counts: pl.Series, type_: Type) -> pl.Series:
    day = COUNTS_A_DAY.get(type_.logical.rpartition("-")[2])
    if day is None:  # Every count of nanoseconds has a date.
        return pl.repeat(True, len(counts), eager=True)
    if type_.logical in NANOSECONDS:
        return counts.is_between(0, day - 1)
    return counts.is_between(POLARS_DAYS[0] * day, POLARS_DAYS[1] * day)


def _unscale_decimal(text: str, type_: Type) -> int | None:
    precision, scale = type_.digits
    context = Context(precision, traps=[Inexact, InvalidOperation])
    try:
        return int(context.scaleb(context.quantize(Decimal(text), Decimal(f"1e-{scale}")), scale))
    except (DecimalException, ValueError):
        return None


def _map_values(values: pl.Series, function: Callable[[Any], Any], dtype: pl.DataType) -> pl.Series:
    return pl.Series([None if v is None else function(v) for v in values.to_list()], dtype=dtype)
