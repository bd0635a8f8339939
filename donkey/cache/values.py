"""How the cache spells keys and values. A value is a letter for its type, and then its text.

Reading one runs no code. The letters are part of the stored format.

>>> encode_value(12), encode_value("12"), encode_value([None, Decimal("1.50")])
('i12', 's12', 'l["n", "D1.50"]')
"""

import json
from collections.abc import Callable, Mapping
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from functools import lru_cache, partial
from typing import Any
from uuid import UUID
from zoneinfo import ZoneInfo

import numpy as np
import polars as pl

from donkey.types.text import as_text

MICROSECOND = timedelta(microseconds=1)


def key_text(key: Any) -> str:
    """A key is its text, so that 7 from a table finds what 7 from a CSV file has stored."""
    if type(key) is str:
        return key
    if type(key) in (int, date, UUID):
        return str(key)
    if isinstance(key, Decimal):
        return f"{key:f}"
    if isinstance(key, tuple | list):
        return json.dumps([None if part is None else key_text(part) for part in key])
    return _text_by_polars(key)


@lru_cache(10_000, typed=True)
def _text_by_polars(key: Any) -> str:
    if (series := pl.Series([key])).dtype == pl.Object:
        raise TypeError(f"a key can't be of type {type(key).__name__}")
    return str(as_text(series)[0])


def encode_value(value: Any) -> str:
    return _WRITERS.get(type(value), _encode_subclass)(value)


def decode_value(text: str) -> Any:
    return _READERS[text[0]](text[1:])


def encode_column(values: pl.Series) -> pl.Series | None:
    """A whole column, if it is of a type that Polars spells as Python does."""
    letter = {pl.String: "s", pl.Int64: "i", pl.Decimal: "D"}.get(type(values.dtype))
    return (letter + values.cast(pl.String)).fill_null("n") if letter else None


def _encode_subclass(value: Any) -> str:
    if isinstance(value, np.generic) and type(plain := value.item()) in _WRITERS:
        return encode_value(plain)
    for kind, builtin in ((Mapping, dict), (list, list), (tuple, tuple), (set, set)):
        if isinstance(value, kind):
            return _encode_container(builtin(value))
    raise TypeError(f"it does not know the type {type(value).__name__}")


def _encode_text(value: str) -> str:
    if not value.isascii():
        value.encode()  # Half a surrogate pair fails here, with its row, and not at the commit.
    return "s" + value


def _encode_container(values: Any) -> str:
    # Nested lists stay lists: as strings, their escapes would double at every level.
    return _CONTAINERS[type(values)] + json.dumps(_build_tree(values), ensure_ascii=False)


def _build_tree(values: Any) -> list[Any]:
    flat = [part for pair in values.items() for part in pair] if type(values) is dict else values
    return [
        {_CONTAINERS[type(item)]: _build_tree(item)}
        if type(item) in _CONTAINERS
        else encode_value(item)
        for item in flat
    ]


def _build_container(letter: str, tree: list[Any]) -> Any:
    items = [
        decode_value(n) if isinstance(n, str) else _build_container(*n.popitem()) for n in tree
    ]
    if letter == "m":
        return dict(zip(items[::2], items[1::2], strict=True))
    return {"l": list, "t": tuple, "e": set, "z": frozenset}[letter](items)


def _decode_container(letter: str, text: str) -> Any:
    return _build_container(letter, json.loads(text))


def _encode_datetime(value: datetime) -> str:
    zone = value.tzinfo.key if isinstance(value.tzinfo, ZoneInfo) else None
    return f"T{value.isoformat()} {value.fold} {zone or ''}"


def _decode_datetime(text: str) -> datetime:
    moment, fold, zone = text.split(" ")
    value = datetime.fromisoformat(moment).replace(fold=int(fold))
    return value.replace(tzinfo=ZoneInfo(zone)) if zone else value


_CONTAINERS: dict[type, str] = {list: "l", tuple: "t", set: "e", frozenset: "z", dict: "m"}
_WRITERS: dict[type, Callable[[Any], str]] = {
    type(None): lambda _: "n",
    str: _encode_text,
    int: "i{}".format,
    float: "f{!r}".format,
    bool: "b{:d}".format,
    Decimal: "D{}".format,
    bytes: lambda value: "x" + value.hex(),
    date: "d{}".format,
    time: "c{}".format,
    datetime: _encode_datetime,
    timedelta: lambda value: f"p{value // MICROSECOND}",
    UUID: "u{}".format,
    **dict.fromkeys(_CONTAINERS, _encode_container),
}
_READERS: dict[str, Callable[[str], Any]] = {
    "n": lambda _: None,
    "s": str,
    "i": int,
    "f": float,
    "b": "1".__eq__,
    "D": Decimal,
    "x": bytes.fromhex,
    "d": date.fromisoformat,
    "c": time.fromisoformat,
    "T": _decode_datetime,
    "p": lambda text: int(text) * MICROSECOND,
    "u": UUID,
    **{letter: partial(_decode_container, letter) for letter in _CONTAINERS.values()},
}
