"""The slow and exact way through one record."""

import json
import re
from json import JSONDecodeError
from json.encoder import encode_basestring as quoted
from typing import Any

import polars as pl

from donkey.core.batch import Fault
from donkey.core.errors import shown
from donkey.core.json_values import BadJson, Number, compact, parsed
from donkey.formats.shapes import NOT_FINITE, Shape

SPACE = " \t\r\n"
STRING_OR_NOT_FINITE = re.compile(r'"(?:[^"\\]++|\\.)*+"?|(?<![-+.\w])(NaN|-?Infinity)')


class BadRecord(Exception):
    def __init__(self, reason: str, broken_at: int | None = None) -> None:
        self.fault = Fault(reason)
        self.broken_at = broken_at
        """Where in the text it stops being JSON, if it does."""


def record_of(text: str) -> dict[str, Any]:
    """One record, with its numbers as they are spelt."""
    finite = _finite(text)
    try:
        record = parsed(finite)
    except BadJson as error:
        if not isinstance(syntax := error.__context__, JSONDecodeError):
            raise BadRecord(f"the record {error}") from None
        rest = text[syntax.pos :].strip().partition("\r")[0]
        fault = syntax.msg[0].lower() + syntax.msg[1:].removesuffix(" at")
        where = shown(rest) if rest else "the end"
        raise BadRecord(f"it is not JSON: {fault} at {where}", syntax.pos) from None
    if not isinstance(record, dict):
        raise BadRecord(f"{shown(text.strip())} is not an object, which a record must be")
    if finite != text:
        record = json.loads(text, parse_int=Number, parse_float=Number, parse_constant=Number)
    return dict(record)


def _finite(text: str) -> str:
    """With a zero for each number that is not finite, and all else in its place."""
    if "NaN" not in text and "Infinity" not in text:
        return text
    return STRING_OR_NOT_FINITE.sub(lambda f: "0".ljust(len(f[1])) if f[1] else f[0], text)


def as_json(value: Any) -> str:
    """A parsed value as strict JSON, in which a number that is not finite is a string."""
    text = compact(value)
    if not any(word in text for word in NOT_FINITE):
        return text
    return STRING_OR_NOT_FINITE.sub(lambda f: f'"{f[1]}"' if f[1] else f[0], text)


def carrier(shape: Shape) -> pl.DataType:
    """The type in which Polars can read a shape's values without changing one."""
    if shape.fields:
        return pl.Struct({name: carrier(inner) for name, inner in shape.fields.items()})
    if shape.item:
        return pl.List(carrier(shape.item))
    dtype = shape.dtype()
    if dtype is None or dtype.is_decimal() or (shape.digits and not shape.digits.plain):
        return pl.String()
    return dtype


def carried(value: Any, dtype: Any) -> str:
    """A parsed value as JSON that Polars will read as its `carrier`."""
    kind = type(value)
    if kind is dict:
        members = [
            f"{quoted(field.name)}:{carried(value[field.name], field.dtype)}"
            for field in dtype.fields
            if field.name in value
        ]
        return "{" + ",".join(members) + "}"
    if kind is list:
        return "[" + ",".join([carried(item, dtype.inner) for item in value]) + "]"
    return f'"{value}"' if kind is Number and isinstance(dtype, pl.String) else compact(value)
