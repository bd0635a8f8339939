"""Checking one Python value against a column's type, and turning one into JSON."""

import math
import struct
from collections.abc import Callable, Mapping
from datetime import UTC, date, datetime, time, timedelta
from decimal import Context, Decimal, DecimalException, Inexact, InvalidOperation
from enum import Enum
from functools import partial
from types import NoneType
from typing import Any
from uuid import UUID

import polars as pl

from donkey.types.json_values import MOST_DEPTH, Number, format_json
from donkey.types.names import MOST_DIGITS

NUMBERS: set[type] = {int, float, Decimal}
KNOWN = {*NUMBERS, str, bool, bytes, date, datetime, time, timedelta, list, dict, NoneType}

MICROSECOND = timedelta(microseconds=1)
EPOCH = datetime(1970, 1, 1)
UTC_EPOCH = EPOCH.replace(tzinfo=UTC)
NANOSECONDS_IN = {"ns": 1, "us": 1_000, "ms": 1_000_000}
TO_BUILTIN: list[tuple[Any, Callable[[Any], Any]]] = [
    (Enum, lambda member: to_builtin(member.value)),
    (str, str.__str__),
    (int, int),
    (float, float),
    (UUID, str),
    (bytes | bytearray | memoryview, bytes),
    (list | tuple, list),
    (Mapping, dict),
    (datetime, lambda value: datetime.combine(value.date(), value.timetz())),
]

Check = Callable[[Any], Any]


class Misfit(Exception):
    def __init__(self, value: Any, reason: str) -> None:
        self.value, self.reason = value, reason


def to_builtin(value: Any) -> Any:
    """The built-in value that a subclass, an Enum, a UUID, a tuple or a NumPy value stands for."""
    if type(value) in KNOWN or getattr(value, "nanosecond", False):
        return value
    if type(value).__module__ == "numpy" and value.dtype.kind not in "mM":
        return value.tolist()
    return next((make(value) for kind, make in TO_BUILTIN if isinstance(value, kind)), value)


def checker(dtype: Any) -> Check:
    """A function that readies a value for a column of this type, or raises Misfit."""
    kinds, wanted, check = _rule(dtype)

    def checked(value: Any) -> Any:
        if type(value) not in kinds and type(value := to_builtin(value)) not in kinds:
            if value is None:
                return None
            raise Misfit(value, f"is not {wanted}")
        return check(value)

    return checked


def json_text(value: Any) -> str:
    """JSON with every digit of a Decimal, which the json module can't write."""
    return format_json(_to_json_value(value, 0))


def _to_json_value(value: Any, depth: int) -> Any:
    if type(value) is Number:
        return value
    value = to_builtin(value)
    if depth > MOST_DEPTH:
        raise RecursionError
    if isinstance(value, dict):
        if odd := [key for key in value if not isinstance(key, str)]:
            raise Misfit(odd[0], "can't be a key in JSON")
        return {_text(key): _to_json_value(item, depth + 1) for key, item in value.items()}
    if isinstance(value, list):
        return [_to_json_value(item, depth + 1) for item in value]
    if isinstance(value, str):
        return _text(value)
    if value is None or isinstance(value, bool):
        return value
    if isinstance(value, int | float | Decimal) and decimal_of(value).is_finite():
        return Number(repr(value) if isinstance(value, float) else Decimal(value))
    raise Misfit(value, "is no JSON value")


def _rule(dtype: Any) -> tuple[set[type], str, Check]:
    if dtype.is_integer():
        low, high = pl.select(low=dtype.min(), high=dtype.max()).row(0)
        return NUMBERS, "a number", partial(_integer, low, high)
    if dtype.is_float():
        return NUMBERS, "a number", partial(_float, dtype == pl.Float64)
    if isinstance(dtype, pl.Decimal):
        context = Context(dtype.precision or MOST_DIGITS, traps=[Inexact, InvalidOperation])
        return NUMBERS, "a number", partial(_decimal, context, Decimal(f"1e-{dtype.scale}"))
    if isinstance(dtype, pl.Datetime):
        return {datetime}, "a date and time", partial(_datetime, dtype)
    if isinstance(dtype, pl.Duration):
        return {timedelta}, "a duration", lambda value: _ticks(value, value, dtype.time_unit)
    if isinstance(dtype, pl.Struct):
        fields = {field.name: checker(field.dtype) for field in dtype.fields}
        return {dict}, "a record", partial(_record, fields)
    if isinstance(dtype, pl.List | pl.Array):
        return {list}, "a list", partial(_list, checker(dtype.inner), getattr(dtype, "size", None))
    if isinstance(dtype, pl.Enum):
        return {str}, "text", partial(_choice, set(dtype.categories))
    simple: dict[Any, tuple[set[type], str, Check]] = {
        pl.Boolean: ({bool}, "true or false", bool),
        pl.Binary: ({bytes}, "bytes", bytes),
        pl.Date: ({date}, "a date", to_builtin),
        pl.Time: ({time}, "a time", _time),
        pl.Null: (set(), "null", to_builtin),
    }
    return simple.get(dtype.base_type(), ({str}, "text", _text))


def _text(value: str) -> str:
    try:
        value.encode()
    except UnicodeEncodeError:
        raise Misfit(value, "holds a lone surrogate, which is no character") from None
    return value


def _choice(choices: set[str], value: str) -> str:
    if value not in choices:
        raise Misfit(value, "is not one of the column's choices")
    return value


def decimal_of(number: int | float | Decimal) -> Decimal:
    """A float stands for the digits that it prints as."""
    return Decimal(repr(number) if isinstance(number, float) else number)


def _integer(low: int, high: int, value: Any) -> int:
    if not Decimal(value).is_finite() or not low <= value <= high:
        raise Misfit(value, f"is not a whole number from {low} to {high}")
    if value != int(value):
        raise Misfit(value, "is not a whole number")
    return int(value)


def _float(double: bool, value: Any) -> float:
    try:
        near = float(value) if double else struct.unpack("f", struct.pack("f", value))[0]
    except (OverflowError, ValueError, struct.error):
        raise Misfit(value, "can't be held by a floating-point number") from None
    if math.isnan(near) or value in (near, decimal_of(near)):
        return float(near)
    raise Misfit(value, "would lose digits as a floating-point number")


def _decimal(context: Context, step: Decimal, value: Any) -> str:
    try:
        if (exact := context.quantize(decimal_of(value), step)).is_finite():
            return f"{exact:f}"
    except DecimalException:
        pass
    raise Misfit(value, f"does not fit decimal({context.prec},{-step.adjusted()})")


def _datetime(dtype: pl.Datetime, value: datetime) -> int:
    aware = value.utcoffset() is not None
    if aware and not dtype.time_zone:
        raise Misfit(value, "has a time zone, and the column has none")
    if dtype.time_zone and not aware:
        raise Misfit(value, "has no time zone, and the column holds instants")
    return _ticks(value, value - (UTC_EPOCH if aware else EPOCH), dtype.time_unit)


def _ticks(value: Any, span: timedelta, unit: str) -> int:
    ticks, rest = divmod(span // MICROSECOND * 1_000, NANOSECONDS_IN[unit])
    if rest or abs(ticks) >= 2**63:
        raise Misfit(value, f"does not fit a column that counts in {unit}")
    return ticks


def _time(value: time) -> time:
    if value.tzinfo:
        raise Misfit(value, "has a time zone, and a time has none")
    return value


def _record(fields: Mapping[str, Check], value: dict[Any, Any]) -> list[Any]:
    if extra := [key for key in value if key not in fields]:
        raise Misfit(value, f"has the key {extra[0]!r}, which the column lacks")
    return [check(value.get(name)) for name, check in fields.items()]


def _list(check: Check, size: int | None, value: list[Any]) -> list[Any]:
    if size is not None and len(value) != size:
        raise Misfit(value, f"does not have {size} items")
    return [check(item) for item in value]
