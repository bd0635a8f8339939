"""Proves, with one pattern, that a line holds nothing that the records' shape doesn't.

A line that matches has known keys, each once, with values of known kinds and sizes. Only a missing
or spare comma can get by, which Polars' parser then refuses.
"""

import json
from collections.abc import Iterator
from dataclasses import dataclass

import polars as pl

from donkey.core.types import MOST_DIGITS
from donkey.formats.shapes import (
    DOUBLE_DIGITS,
    LONG_DIGITS,
    NOT_FINITE,
    Digits,
    Shape,
)

GAP = r"[ \t\r]*"
HEX = "[0-9a-fA-F]"
WHOLE_CHARACTER = rf"[0-9a-cefA-CEF]{HEX}{{3}}|[dD][0-7]{HEX}{{2}}"
SURROGATE_PAIR = rf"[dD][89abAB]{HEX}{{2}}\\u[dD][c-fC-F]{HEX}{{2}}"
TEXT = rf'"(?:[^"\\\x00-\x1f]|\\["\\/bfnrt]|\\u(?:{WHOLE_CHARACTER}|{SURROGATE_PAIR}))*"'
LONG_NUMBER = rf"-?[0-9.]{{{DOUBLE_DIGITS + 1},}}(?:[eE][-+]?[0-9]+)?"
LONGEST_PATTERN = 32_000
"""About 200 keys. Past that, the matcher outgrows its cache and is slower than parsing."""


@dataclass(frozen=True)
class Proof:
    pattern: str | None
    long_keys: frozenset[str]
    """Keys whose numbers have all fitted a double, though not all of their length would."""

    @classmethod
    def of(cls, records: Shape) -> "Proof":
        if records.fields is None:
            return cls(None, frozenset())
        pattern = f"^{GAP}{_object(records)}{GAP}$"
        long_keys = frozenset(
            key
            for key, shape in places(records)
            if (digits := shape.digits)
            and digits.fits_double
            and digits.whole + digits.scale > DOUBLE_DIGITS
        )
        return cls(pattern if len(pattern) < LONGEST_PATTERN else None, long_keys)

    def doubts(self, lines: pl.Series) -> pl.Series:
        """The positions of the lines that it can't vouch for."""
        try:
            proven = lines.str.contains(self.pattern) if self.pattern else lines.is_null()
        except pl.exceptions.ComputeError:  # The pattern is too large or too deep to compile.
            proven = lines.is_null()
        if self.long_keys and proven.any():
            proven = proven.scatter(self._inexact(lines), False)
        return proven.not_().arg_true()

    def _inexact(self, lines: pl.Series) -> pl.Series:
        """The lines with a long number that is not the shortest spelling of a double."""
        members = rf"{key_pattern(*self.long_keys)}{GAP}:[^\x22}}]*"
        found = pl.col("found")
        shortest = found.cast(pl.Float64, strict=False).cast(pl.String).str.strip_suffix(".0")
        # In a list of mixed values, a number may stand far from its key; that column stays JSON.
        return (
            lines.str.extract_all(members)
            .to_frame("found")
            .with_row_index()
            .explode("found")
            .with_columns(found.str.extract_all(LONG_NUMBER))
            .explode("found")
            .filter(shortest.ne_missing(found.str.strip_suffix(".0")))
            .get_column("index")
        )


def places(shape: Shape, key: str = "") -> Iterator[tuple[str, Shape]]:
    """Every shape within one, with the nearest key above it."""
    yield key, shape
    if shape.item:
        yield from places(shape.item, key)
    for name, inner in (shape.fields or {}).items():
        yield from places(inner, name)


def key_pattern(*names: str) -> str:
    spellings = {json.dumps(name, ensure_ascii=plain) for name in names for plain in (True, False)}
    return f"(?:{'|'.join(map(pl.escape_regex, sorted(spellings)))})"


def _object(shape: Shape) -> str:
    fields = shape.fields or {}
    members = (
        f"(?:{key_pattern(name)}{GAP}:{GAP}{_value(fields[name])}{GAP}(?:,{GAP})?)"
        + "?" * (name in shape.absent)
        for name in shape.order
    )
    return rf"\{{{GAP}{''.join(members)}\}}"


def _value(shape: Shape) -> str:
    return f"(?:{'|'.join([*_scalars(shape), *_containers(shape)])})"


def _scalars(shape: Shape) -> Iterator[str]:
    yield "null"
    if shape.text:
        yield TEXT
    if shape.boolean:
        yield "true|false"
    if shape.digits:
        yield _number(shape.digits)
        yield from () if shape.digits.finite else NOT_FINITE


def _containers(shape: Shape) -> Iterator[str]:
    if shape.fields is not None and not shape.crowded:
        yield _object(shape)
    if shape.item:
        # Without its comma, one long number would pass for two short ones.
        scalar = f"(?:{'|'.join(_scalars(shape.item))}){GAP}"
        items = [f"{scalar},", *(f"{inner}{GAP},?" for inner in _containers(shape.item))]
        yield rf"\[{GAP}(?:(?:{'|'.join(items)}){GAP})*(?:{scalar})?\]"


def _number(digits: Digits) -> str:
    whole = min(digits.whole, LONG_DIGITS if digits.fits_long else MOST_DIGITS)
    longest = f"|[1-8][0-9]{{{LONG_DIGITS}}}" * (digits.fits_long and digits.whole > LONG_DIGITS)
    fraction = rf"(?:\.[0-9]{{1,{min(digits.scale, MOST_DIGITS)}}})?" * bool(digits.scale)
    exponent = "(?:[eE][-+]?[0-9]{1,2})?" * digits.exponent
    return f"-?(?:0|[1-9][0-9]{{0,{whole - 1}}}{longest}){fraction}{exponent}"
