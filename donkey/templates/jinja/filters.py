"""Jinja2's filters, mended where they would turn null into `None` or a typing slip into 0."""

import json
import re
from collections.abc import Callable
from decimal import MAX_PREC, ROUND_CEILING, ROUND_FLOOR, ROUND_HALF_UP, Context, Decimal
from functools import wraps
from typing import Any

from jinja2 import Undefined
from jinja2.filters import FILTERS as DEFAULT_FILTERS

from donkey.core.errors import shown
from donkey.core.schema import Spelling
from donkey.types.objects import json_text

NO_DEFAULT: Any = object()
ROUNDINGS = {"common": ROUND_HALF_UP, "ceil": ROUND_CEILING, "floor": ROUND_FLOOR}
EVERY_DIGIT = Context(prec=MAX_PREC)
PERCENT_FIELD = re.compile(
    r"%(?:\((?P<name>[^)]*)\))?(?P<flags>[-+ #0]*)(?P<width>\d*)(?:\.(?P<places>\d+))?(?P<kind>.)"
)


class JsonText(str):
    """What `tojson` gives: it may stand bare in JSON."""


class Spelt(str):
    """A cell of a job that spells numbers its own way, as in `1.234,50`."""

    number: str | None
    spelling: Spelling

    @classmethod
    def of(cls, text: str, number: str | None, spelling: Spelling) -> "Spelt":
        spelt = cls(text)
        spelt.number, spelt.spelling = number, spelling
        return spelt


def plain(value: Any) -> Any:
    """A value that is about to be read as a number. Empty text stands for one that is none."""
    return (value.number or "") if isinstance(value, Spelt) else value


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
    try:
        if not isinstance(value, str):
            return int(value)
        if base != 10:
            return int(value, base)
        whole, _, fraction = plain(value).strip().partition(".")
        if not fraction.strip("0"):
            return int(whole)
    except (TypeError, ValueError, OverflowError):
        pass
    return _fallback(value, default, "a whole number")


def to_number(kind: Callable[[Any], Any]) -> Callable[..., Any]:
    def convert(value: Any, default: Any = NO_DEFAULT) -> Any:
        try:
            return kind(plain(value))
        except (TypeError, ValueError, ArithmeticError):
            return _fallback(value, default, "a number")

    return convert


to_decimal = to_number(lambda value: Decimal(str(value)))


def rounded(value: Any, precision: int = 0, method: str = "common") -> Any:
    """Text and decimals are rounded exactly, and a half away from zero, as in SQL."""
    if not isinstance(value, str | Decimal):
        return DEFAULT_FILTERS["round"](value, precision, method)
    return to_decimal(value).quantize(Decimal(1).scaleb(-precision), ROUNDINGS[method], EVERY_DIGIT)


def percent_format(layout: str, *values: Any, **named: Any) -> str | None:
    """Python's `%`. Null is empty, unless it is all there is; a decimal keeps its digits."""
    if len(values) == 1 and isinstance(values[0], dict) and "%(" in layout:
        return percent_format(layout, **values[0])
    left = list(values)

    def filled(field: re.Match[str]) -> str:
        if field[0] == "%%":
            return "%"
        if not (field["name"] or left):
            raise TypeError(f"{shown(layout)} needs more values")
        return _formatted(named[field["name"]] if field["name"] else left.pop(0), field)

    text = PERCENT_FIELD.sub(filled, layout)
    if left:
        raise TypeError(f"{shown(layout)} has no place for {shown(left[0])}")
    return None if not text and None in values else text


def _formatted(value: Any, field: re.Match[str]) -> str:
    flags, width, places, kind = field.group("flags", "width", "places", "kind")
    if value is None:
        return " " * int(width or 0) if kind == "s" else ""
    if kind == "f" and isinstance(value, str | Decimal):
        marks = "".join(mark for mark in "<+ 0" if mark in flags.replace("-", "<"))
        return format(rounded(value, int(places or 6)), f"{marks}{width}f")
    if kind in "di":
        value = to_int(value)
    spec = f"%{flags}{width}{'.' + places if places else ''}{kind}"
    return spec % (as_raw_text(value) if kind == "s" else value,)


def trim(value: Any, chars: str | None = None) -> str:
    text = as_raw_text(value).strip(chars)
    if isinstance(value, Spelt) and text and not chars:
        return Spelt.of(text, value.number, value.spelling)
    return text


def replace(value: Any, old: Any, new: Any, count: int = -1) -> str:
    text = as_raw_text(value)
    return text if old is None else text.replace(as_raw_text(old), as_raw_text(new), count)


def _fallback(value: Any, default: Any, wanted: str) -> Any:
    if default is not NO_DEFAULT:
        return default
    if value is not None:
        raise ValueError(f"{shown(value)} is not {wanted}")
    return None


def keeping_null(function: Callable[..., Any]) -> Callable[..., Any]:
    place = 1 if hasattr(function, "jinja_pass_arg") else 0

    @wraps(function)
    def guarded(*arguments: Any, **options: Any) -> Any:
        return None if arguments[place] is None else function(*arguments, **options)

    return guarded


def join(values: Any, d: str = "", attribute: str | None = None) -> str | None:
    if values is None:
        return None
    return d.join(as_raw_text(v if attribute is None else v[attribute]) for v in values)


def unchanged(value: Any) -> Any:
    return value


FILTERS: dict[str, Callable[..., Any]] = {
    **{name: keeping_null(function) for name, function in DEFAULT_FILTERS.items()},
    "default": default,
    "d": default,
    "int": to_int,
    "float": to_number(float),
    "decimal": to_decimal,
    "round": keeping_null(rounded),
    "abs": keeping_null(lambda value: abs(to_decimal(value) if isinstance(value, str) else value)),
    "format": keeping_null(percent_format),
    "replace": keeping_null(replace),
    "trim": keeping_null(trim),
    "split": keeping_null(str.split),
    "join": join,
    "tojson": lambda value: JsonText(json_text(value)),
    "fromjson": keeping_null(lambda text: json.loads(text, parse_float=Decimal)),
    # All that `{{ }}` gives is escaped, and once is enough.
    "escape": unchanged,
    "e": unchanged,
}
