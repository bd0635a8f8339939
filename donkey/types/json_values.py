"""One JSON value between its text and Python, with every number as it was spelt.

>>> format_json(parse_json('{"a": [1.10, 12345678901234567890.123]}'))
'{"a":[1.10,12345678901234567890.123]}'
"""

import json
import re
from collections import Counter
from json.encoder import encode_basestring
from typing import Any, NoReturn

import polars as pl

from donkey.core.batch import Fault
from donkey.core.errors import quote_value

MOST_DEPTH = 64
MOST_COLUMNS = 10_000
MOST_FIELDS = 1_000
"""An inner object with more keys than this is a map from data to data, and stays JSON."""
SURROGATE = re.compile(r"\\u[dD][89a-fA-F]")
LITERALS = {None: "null", True: "true", False: "false"}


class Number(str):
    """A number, as its source spelt it."""

    __slots__ = ()


class BadJson(ValueError):
    """The reason follows the text: `"{" is not JSON`."""


def _build_object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    members = dict(pairs)
    if len(members) < len(pairs):
        twice = Counter(name for name, _ in pairs).most_common(1)[0][0]
        raise BadJson(f"has the key {quote_value(twice)} twice in one object")
    return members


def _refuse_constant(word: str) -> NoReturn:
    raise BadJson(f"is not JSON, which has no {word}")


_decode = json.JSONDecoder(
    parse_int=Number,
    parse_float=Number,
    parse_constant=_refuse_constant,
    object_pairs_hook=_build_object,
).decode


def parse_json(text: str) -> Any:
    """None, `str`, `bool`, `Number`, `list` or `dict`."""
    too_deep = f"is nested more than {MOST_DEPTH} deep"
    try:
        value = _decode(text)
    except json.JSONDecodeError as error:
        raise BadJson(f"is not JSON at character {error.pos + 1}") from None
    except RecursionError:
        raise BadJson(too_deep) from None
    if len(text) > 2 * MOST_DEPTH < 2 * (text.count("[") + text.count("{")) and is_too_deep(value):
        raise BadJson(too_deep)
    if "\\" in text and SURROGATE.search(text) and re.search("[\ud800-\udfff]", format_json(value)):
        raise BadJson("has a \\u escape that is half of a character")
    return value


def parse_json_cells(texts: pl.Series, column: str) -> tuple[list[Any], dict[int, Fault]]:
    """The value of each cell, which is None for an empty or a bad one; and the faults."""
    values: list[Any] = []
    faults = {}
    for text in texts.to_list():
        try:
            values.append(parse_json(text) if text else None)
        except BadJson as error:
            faults[len(values)] = Fault(f"{quote_value(text)} {error}", column)
            values.append(None)
    return values, faults


def format_json(value: Any) -> str:
    """A parsed value as compact JSON again."""
    kind = type(value)
    if kind is str:
        return encode_basestring(value)
    if kind is Number:
        return str(value)
    if kind is dict:
        members = [f"{encode_basestring(key)}:{format_json(held)}" for key, held in value.items()]
        return "{" + ",".join(members) + "}"
    if kind is list:
        return "[" + ",".join(map(format_json, value)) + "]"
    return LITERALS[value]


def format_json_cells(values: list[Any]) -> pl.Series:
    """Parsed values as a `json` column, in which JSON's null is a null."""
    return pl.Series([None if v is None else format_json(v) for v in values], dtype=pl.String)


def unquote_json(texts: pl.Series) -> pl.Series:
    """A `json` column as text: strings lose their quotes and escapes, and null is a null."""
    texts = texts.str.strip_chars(" \t\r\n").replace("null", None)
    bare = texts.str.strip_prefix('"').str.strip_suffix('"')
    escaped = (texts.str.starts_with('"') & texts.str.contains("\\", literal=True)).arg_true()
    if not len(escaped):
        return bare
    return bare.scatter(escaped, texts.gather(escaped).str.json_decode(pl.String))


def is_too_deep(value: Any) -> bool:
    level = [value]
    for _ in range(MOST_DEPTH + 1):
        if not (nested := [held for held in level if isinstance(held, dict | list)]):
            return False
        level = [v for held in nested for v in (held.values() if isinstance(held, dict) else held)]
    return True
