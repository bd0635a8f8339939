"""One key's text becomes a value of its field's type."""

import csv
import os
import re
from collections.abc import Callable
from dataclasses import dataclass
from decimal import Decimal
from fractions import Fraction
from pathlib import Path
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, Union, get_args, get_origin
from urllib.parse import quote

from donkey.config.keys import Setting
from donkey.config.properties import QUOTES_HINT
from donkey.core.errors import ConfigError, did_you_mean, quote_value
from donkey.core.fields import Reading
from donkey.core.paths import STANDARD_STREAM, URL, RemotePath, parse_location, was_url

Load = Callable[[str, Path], Any]
"""Imports a `module:name` that a file in this folder states."""

BOOLEANS = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}
NUMBERS = {int: "a whole number", float: "a number", Decimal: "a number"}
QUOTED_OR_COMMENTED = re.compile(r"""^["'“‘].*["'”’]$|\.\w+\s+#[^.]*\.?$|\s#\s[^./]*$""")
LIMIT = re.compile(r"\d+|\d*\.?\d+ ?%")
SHELL_VARIABLE = re.compile(r"(?:\$[A-Za-z_]\w*|%\w+%)(?=/)")
RELATIVE_SQLITE_URL = re.compile(r"(sqlite(?:\+\w+)?:///(file:)?+)(?![/?]|:memory:|[A-Za-z]:|$)")


@dataclass(frozen=True)
class Limit:
    """A number of rows or a share of them: `10` or `0.5%`, as `key` states it."""

    text: str
    key: str

    def __post_init__(self) -> None:
        if not LIMIT.fullmatch(self.text):
            raise ConfigError(f"{self.key}: {quote_value(self.text)} is not like 10 or 0.5%")

    def allowed(self, rows: int | None) -> float | Fraction:
        """The most rows out of so many. A share can't be judged until that is known."""
        if not self.text.endswith("%"):
            return int(self.text)
        share = Fraction(self.text[:-1]) / 100
        return float("inf") if rows is None and share else share * (rows or 0)


def required_type(hint: Any) -> Any:
    """`X` from `X | None`."""
    if get_origin(hint) in (Union, UnionType):
        return next(option for option in get_args(hint) if option is not NoneType)
    return hint


def reading_of(hint: Any) -> Reading | None:
    marks = get_args(hint)[1:] if get_origin(hint) is Annotated else ()
    return next((mark for mark in marks if isinstance(mark, Reading)), None)


def parse_setting(setting: Setting, hint: Any, load: Load) -> Any:
    hint = required_type(hint)
    match reading_of(hint):
        case Reading.TEMPLATE:
            return setting.stated
        case Reading.SEPARATOR:
            return setting.text_with_spaces()
        case Reading.SQL:
            return setting.text()
    setting.refuse_control_escape()
    if reading_of(hint) is Reading.URL:
        return _anchor_sqlite_url(setting.text(), setting.folder)
    if reading_of(hint) is Reading.LOCATION:
        return _parse_location(setting.text(), setting.folder)
    return _parse_value(setting.text(), hint, setting.folder, load)


def _anchor_sqlite_url(text: str, folder: Path) -> str:
    if not (url := RELATIVE_SQLITE_URL.match(text)) or "mode=memory" in text:
        return text
    path = quote(str(folder), safe="/:\\ ")
    # SQLAlchemy decodes the path, and SQLite decodes that of a `file:` URI once more.
    return f"{url[1]}{path.replace('%', '%25') if url[2] else path}/{text[url.end() :]}"


def _parse_value(text: str, hint: Any, folder: Path, load: Load) -> Any:
    origin, arguments = get_origin(hint) or hint, get_args(hint)
    if origin in (tuple, list):
        items = next(csv.reader([text.replace("\n", " ")], skipinitialspace=True), [])
        item_type = arguments[0] if arguments else str
        # A stray comma adds no item, but `""` is the empty text.
        stated = [item for item in items if item or '""' in text.replace(" ", "").split(",")]
        return origin(_parse_value(item.strip(), item_type, folder, load) for item in stated)
    if origin is Literal:
        return _parse_choice(text, {str(choice).lower(): choice for choice in arguments})
    if origin is bool:
        return _parse_choice(text, BOOLEANS, "true or false")
    if origin in NUMBERS:
        try:
            return origin(text)
        except (ValueError, ArithmeticError):
            raise ConfigError(f"{quote_value(text)} is not {NUMBERS[origin]}") from None
    if origin is Path:
        return _parse_path(text, folder)
    if origin is Callable:
        if not callable(function := load(text, folder)):
            raise ConfigError(f"{text} is not a function", "Give module:function.")
        return function
    return text


def _parse_choice(text: str, choices: dict[str, Any], wanted: str = "") -> Any:
    if text.lower() not in choices:
        wanted = wanted or f"one of {', '.join(choices)}"
        raise ConfigError(f"{quote_value(text)} is not {wanted}", did_you_mean(text, choices))
    return choices[text.lower()]


def _parse_location(text: str, folder: Path) -> Path | RemotePath:
    return parse_location(text) if URL.match(text) else _parse_path(text, folder)


def _parse_path(text: str, folder: Path) -> Path:
    if not text:
        raise ConfigError("it is empty", "Give a path, or leave the key out.")
    path = STANDARD_STREAM if text == "-" else folder / os.path.expanduser(text)
    if URL.match(text):
        raise ConfigError(
            "it takes a path on this machine, not a URL",
            "Only an input or an output can be remote. A database's URL goes in db.url.",
        )
    if was_url(text):
        raise ConfigError("the URL has lost a slash", "Give a URL as text, not as a Path.")
    if QUOTED_OR_COMMENTED.search(text) and not os.path.exists(path):
        raise ConfigError(f"all of {text.partition('?')[0]} would be the path", QUOTES_HINT)
    if (variable := SHELL_VARIABLE.match(text)) and not os.path.exists(folder / variable[0]):
        raise ConfigError(
            f"{variable[0]} would be a folder's name",
            f"For the environment variable, write ${{{variable[0].strip('$%')}}}",
        )
    return path
