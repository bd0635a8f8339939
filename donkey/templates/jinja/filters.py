"""Jinja2's filters, mended where they would turn null into `None` or a typing slip into 0."""

import json
from collections.abc import Callable
from decimal import Decimal
from functools import wraps
from typing import Any

from jinja2 import Undefined
from jinja2.filters import FILTERS as DEFAULT_FILTERS

from donkey.core.errors import shown
from donkey.core.object_checks import json_text

NO_DEFAULT: Any = object()


class JsonText(str):
    """What `tojson` gives: it may stand bare in JSON."""


def as_raw_text(value: object) -> str:
    """A value inside a longer one."""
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
        whole, _, fraction = value.strip().partition(".")
        if not fraction.strip("0"):
            return int(whole)
    except (TypeError, ValueError, OverflowError):
        pass
    return _fallback(value, default, "a whole number")


def to_number(kind: Callable[[Any], Any]) -> Callable[..., Any]:
    def convert(value: Any, default: Any = NO_DEFAULT) -> Any:
        try:
            return kind(value)
        except (TypeError, ValueError, ArithmeticError):
            return _fallback(value, default, "a number")

    return convert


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
    "decimal": to_number(lambda value: Decimal(str(value))),
    "join": join,
    "tojson": lambda value: JsonText(json_text(value)),
    "fromjson": keeping_null(lambda text: json.loads(text, parse_float=Decimal)),
    # All that `{{ }}` gives is escaped, and once is enough.
    "escape": unchanged,
    "e": unchanged,
}
