"""Jinja2's filters, changed where they would turn null into `None` or a typing slip into 0."""

import json
import math
import re
from collections.abc import Callable
from contextlib import suppress
from decimal import MAX_PREC, ROUND_CEILING, ROUND_FLOOR, ROUND_HALF_UP, Context, Decimal
from functools import wraps
from typing import Any

from jinja2 import Environment, Undefined, nodes, runtime

from donkey.core.errors import quote_value
from donkey.core.schema import Spelling
from donkey.types.number_grammar import parse_number
from donkey.types.numbers import NOT_FINITE
from donkey.types.object_checks import decimal_of, json_text

DEFAULT_FILTERS: dict[str, Callable[..., Any]] = Environment().filters
PASSED_FIRST = (Environment, nodes.EvalContext, runtime.Context)
"""What Jinja2 hands some filters before the value."""
LARGEST_EXPONENT = 4_000
"""Beyond it, a short cell such as `1e999999999` would be written out as gigabytes."""
NO_DEFAULT: Any = object()
ROUNDINGS = {"common": ROUND_HALF_UP, "ceil": ROUND_CEILING, "floor": ROUND_FLOOR}
EVERY_DIGIT = Context(prec=MAX_PREC)
PERCENT_FIELD = re.compile(
    r"%(?:\((?P<name>[^)]*)\))?(?P<flags>[-+ #0]*)(?P<width>\d*)(?:\.(?P<places>\d+))?(?P<kind>.)"
)


class JsonText(str):
    """What `tojson` returns: it may stand bare in JSON."""


class LocalText(str):
    """A cell of a job that spells numbers its own way, as in `1.234,50`."""

    number: str | None
    spelling: Spelling

    @classmethod
    def of(cls, text: str, number: str | None, spelling: Spelling) -> "LocalText":
        cell = cls(text)
        cell.number, cell.spelling = number, spelling
        return cell


def number_in(text: str) -> Decimal | None:
    """The number that the text spells, as `input.type` would read it."""
    number = parse_number((text.number or "") if isinstance(text, LocalText) else text)
    return None if number is None or abs(number.adjusted()) > LARGEST_EXPONENT else number


class Blank:
    """Null, for `str.format`."""

    def __format__(self, spec: str) -> str:
        return ""


def as_raw_text(value: object) -> str:
    """A value inside a longer one."""
    if isinstance(value, str):
        return value
    if isinstance(value, Decimal):
        return f"{value:f}"
    if isinstance(value, bool | list | dict):
        return json_text(value)
    return "" if value is None else str(value)


def default(value: Any, default_value: Any = "", boolean: bool = False) -> Any:
    missing = value is None or isinstance(value, Undefined)
    return default_value if missing or (boolean and not value) else value


def to_int(value: Any, default: Any = NO_DEFAULT, base: int = 10) -> Any:
    """Text must spell a whole number. A number is cut, as in Jinja2."""
    with suppress(TypeError, ValueError, OverflowError):
        if not isinstance(value, str):
            return int(value)
        if base != 10:
            return int(value, base)
        if (number := number_in(value)) is not None and (whole := int(number)) == number:
            return whole
    return _fallback(value, default, "a whole number")


def to_decimal(value: Any, default: Any = NO_DEFAULT) -> Any:
    if isinstance(value, float | Decimal):
        return decimal_of(value)
    number = number_in(as_raw_text(value))
    return _fallback(value, default, "a number") if number is None else number


def to_float(value: Any, default: Any = NO_DEFAULT) -> Any:
    if isinstance(value, int | float) or NOT_FINITE.fullmatch(as_raw_text(value).strip()):
        return float(value)
    number = to_decimal(value, None)
    if number is None or math.isinf(near := float(number)):
        return _fallback(value, default, "a number")
    return near


def round_number(value: Any, precision: int = 0, method: str = "common") -> Any:
    """Text and decimals are rounded exactly, and a half away from zero, as in SQL."""
    if not isinstance(value, str | Decimal):
        return DEFAULT_FILTERS["round"](value, precision, method)
    return to_decimal(value).quantize(Decimal(1).scaleb(-precision), ROUNDINGS[method], EVERY_DIGIT)


def percent_format(layout: str, *values: Any, **named: Any) -> str | None:
    """Python's `%`. Null is empty, unless it is all there is; a decimal keeps its digits."""
    if len(values) == 1 and isinstance(values[0], dict) and "%(" in layout:
        return percent_format(layout, **values[0])
    left = list(values)

    def fill(field: re.Match[str]) -> str:
        if field[0] == "%%":
            return "%"
        if not (field["name"] or left):
            raise TypeError(f"{quote_value(layout)} needs more values")
        return _format_field(named[field["name"]] if field["name"] else left.pop(0), field)

    text = PERCENT_FIELD.sub(fill, layout)
    if left:
        raise TypeError(f"{quote_value(layout)} has no place for {quote_value(left[0])}")
    return None if not text and None in values else text


def _format_field(value: Any, field: re.Match[str]) -> str:
    flags, width, places, kind = field.group("flags", "width", "places", "kind")
    if value is None:
        return " " * int(width or 0) if kind == "s" else ""
    if kind == "f" and isinstance(value, str | Decimal):
        marks = "".join(mark for mark in "<+ 0" if mark in flags.replace("-", "<"))
        return format(round_number(value, int(places or 6)), f"{marks}{width}f")
    if kind in "di":
        value = to_int(value)
    spec = f"%{flags}{width}{'.' + places if places else ''}{kind}"
    return spec % (as_raw_text(value) if kind == "s" else value,)


def trim(value: Any, chars: str | None = None) -> str:
    text = as_raw_text(value).strip(chars)
    if isinstance(value, LocalText) and text and not chars:
        return LocalText.of(text, value.number, value.spelling)
    return text


def replace(value: Any, old: Any, new: Any, count: int = -1) -> str:
    text = as_raw_text(value)
    return text if old is None else text.replace(as_raw_text(old), as_raw_text(new), count)


def _fallback(value: Any, default: Any, wanted: str) -> Any:
    if default is not NO_DEFAULT:
        return default
    if value is not None:
        raise ValueError(f"{quote_value(value)} is not {wanted}")
    return None


def keep_null(function: Callable[..., Any]) -> Callable[..., Any]:
    @wraps(function)
    def guarded(value: Any, *arguments: Any, **options: Any) -> Any:
        if value is None or (
            arguments and arguments[0] is None and isinstance(value, PASSED_FIRST)
        ):
            return None
        return function(value, *arguments, **options)

    return guarded


def join(values: Any, d: str = "", attribute: str | None = None) -> str | None:
    if values is None:
        return None
    return d.join(as_raw_text(v if attribute is None else v[attribute]) for v in values)


def unchanged(value: Any) -> Any:
    return value


FILTERS: dict[str, Callable[..., Any]] = {
    **{name: keep_null(function) for name, function in DEFAULT_FILTERS.items()},
    "default": default,
    "d": default,
    "int": to_int,
    "float": to_float,
    "decimal": to_decimal,
    "round": keep_null(round_number),
    "abs": keep_null(lambda value: abs(to_decimal(value) if isinstance(value, str) else value)),
    "format": keep_null(percent_format),
    "replace": keep_null(replace),
    "trim": keep_null(trim),
    "split": keep_null(str.split),
    "join": join,
    "tojson": lambda value: JsonText(json_text(value)),
    "fromjson": keep_null(lambda text: json.loads(text, parse_float=Decimal)),
    # All that `{{ }}` gives is escaped, and once is enough.
    "escape": unchanged,
    "e": unchanged,
}
