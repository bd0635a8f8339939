"""Comparing two columns of any types by value and not by spelling, with no value refused.

Columns of different types are compared as text. What can be read in the other column's type is
written as that type writes it. Anything else keeps its own text, and so differs.
"""

import json
from collections.abc import Callable
from dataclasses import dataclass, replace
from decimal import MAX_EMAX, MAX_PREC, MIN_EMIN, Context, Decimal

import polars as pl

from donkey.core.batch import faultless
from donkey.core.schema import Column, Spelling, drop_name
from donkey.joining.common_types import TEXTS, common_type
from donkey.types import Conversion, convert
from donkey.types.json_values import unquote_json
from donkey.types.names import DATETIME, TIMESTAMP
from donkey.types.number_grammar import CODE_START, INTEGER, SCIENTIFIC, NumberFormat
from donkey.types.text import as_text

Respell = Callable[[pl.Series], pl.Series]

UNROUNDED = Context(MAX_PREC, Emin=MIN_EMIN, Emax=MAX_EMAX)
TRUTHS = {case(word): word for word in ("true", "false") for case in (str, str.title, str.upper)}
BITS = {spelt: str(int(word == "true")) for spelt, word in TRUTHS.items()}
CLOCK = r"^[0-9]{4}-[0-9]{2}-[0-9]{2}[T ][0-9]{2}:[0-9]{2}[0-9:.]*"


def _leave_unchanged(values: pl.Series) -> pl.Series:
    return values


@dataclass(frozen=True)
class ColumnPair:
    """A column of the source, and the target's of the same name."""

    source: Column
    target: Column
    dtype: pl.DataType
    read_source: Respell = _leave_unchanged
    read_target: Respell = _leave_unchanged
    """These two return every value of their side in `dtype`."""
    normalize: Respell = _leave_unchanged
    """Gives equal values one spelling. It is slower, so it is for the rows that still differ."""

    @classmethod
    def of(
        cls, source: Column, target: Column, on_unreadable: Callable[[Column], None]
    ) -> "ColumnPair":
        """`on_unreadable` hears of an untyped column that holds what the other's type can't."""
        if source.dtype == target.dtype and source.dtype not in TEXTS:
            return cls(source, target, source.dtype)
        holds_json = any(c.dtype.is_nested() or (c.json and not c.mixed) for c in (source, target))
        if holds_json or (source.json and target.json):
            return cls(source, target, pl.String(), _as_text, _as_text, normalize_json)
        a, b = (replace(c, json=False, untyped=c.untyped or c.json) for c in (source, target))
        dtype = _reading_type(a, b)
        normalize: Respell = _leave_unchanged
        if dtype.is_numeric() or a.spells_numbers or b.spells_numbers:
            normalize = _normalize_numbers
        elif dtype == pl.String and a.untyped and b.untyped:
            normalize = normalize_untyped
        read_source, read_target = (_reader(c, dtype, on_unreadable) for c in (source, target))
        return cls(source, target, pl.String(), read_source, read_target, normalize)

    @property
    def is_text(self) -> bool:
        return all(c.dtype == pl.String and not c.json for c in (self.source, self.target))


def _reading_type(a: Column, b: Column) -> pl.DataType:
    typed = [column.dtype for column in (a, b) if column.dtype not in TEXTS]
    if all(dtype.is_numeric() or dtype == pl.Boolean for dtype in typed):
        if pl.Float32 in typed:  # It reads both 1.1 and 1.100000023841858 as its own 1.1.
            return pl.Float32()
        if len(typed) == 2 and pl.Boolean in typed:
            return next(dtype for dtype in typed if dtype != pl.Boolean)
    common = common_type(a, b)
    return common.dtype if common else pl.String()


def _as_text(values: pl.Series) -> pl.Series:
    return as_text(drop_name(values))


def _reader(column: Column, dtype: pl.DataType, on_unreadable: Callable[[Column], None]) -> Respell:
    is_text = column.dtype in TEXTS
    spelling = column.spelling if is_text else Spelling(timezone=column.spelling.timezone)
    conversion = Conversion(Column(column.name, spelling=spelling), Column("_", dtype))
    is_declared_text = is_text and not (column.untyped or column.json or dtype == pl.Binary)
    has_marks = column.untyped and (spelling.decimal != "." or spelling.thousands)

    def read(values: pl.Series) -> pl.Series:
        texts = unquote_json(drop_name(values)) if column.json else _as_text(values)
        if dtype == pl.String and has_marks:
            return NumberFormat(column.name, spelling).normalize(texts).fill_null(texts)
        if dtype in (column.dtype, pl.String):
            return texts
        typed, faults = conversion(texts.replace(BITS) if dtype.is_numeric() else texts)
        if faults and column.untyped:
            on_unreadable(column)
        keeps_text = ~faultless(len(texts), faults)
        if is_declared_text:
            keeps_text |= texts.str.contains(r"^$|^\s|\s$" + f"|^{CODE_START}" * dtype.is_numeric())
        return texts.zip_with(keeps_text.fill_null(False), as_text(typed))

    return read


def normalize_untyped(texts: pl.Series) -> pl.Series:
    """One spelling for each number, truth value and ISO time.

    >>> normalize_untyped(pl.Series(["1.50", "007", "TRUE", "2024-01-31 09:00", "Ann"])).to_list()
    ['1.5', '007', 'true', '2024-01-31T09:00:00', 'Ann']
    """
    texts = _normalize_numbers(texts).replace(TRUTHS)
    for pattern, dtype in (
        (f"{CLOCK}$", DATETIME),
        (f"{CLOCK} ?(?:Z|UTC|[-+][0-9:]+)$", TIMESTAMP),
    ):
        if len(at := texts.str.contains(pattern).arg_true()):
            moments, _ = convert(texts[at], Column("_"), Column("_", dtype))
            spelt = as_text(moments).str.strip_suffix("T00:00:00")
            texts = texts.scatter(at, spelt.fill_null(texts[at]))
    return texts


def _normalize_numbers(texts: pl.Series) -> pl.Series:
    if len(scientific := texts.filter(texts.str.contains(f"^{SCIENTIFIC}$")).unique()):
        texts = texts.replace({text: f"{Decimal(text):f}" for text in scientific})
    trimmed = texts.str.strip_chars_end("0").str.strip_suffix(".")
    has_fraction = texts.str.contains(rf"^{INTEGER}\.[0-9]+$").fill_null(False)
    return trimmed.zip_with(has_fraction, texts).replace("-0", "0")


def normalize_json(texts: pl.Series) -> pl.Series:
    """Texts that are equal where the values are. What is not JSON stays as it is."""
    parse = json.JSONDecoder(parse_float=Decimal, parse_int=Decimal).decode

    def normalize(text: str) -> str:
        try:
            return _format_json(parse(text))
        except (ValueError, ArithmeticError, RecursionError):
            return text

    return pl.Series(texts.name, [text and normalize(text) for text in texts], pl.String)


def _format_json(value: object) -> str:
    match value:
        case dict():
            members = (f"{json.dumps(name)}:{_format_json(value[name])}" for name in sorted(value))
            return f"{{{','.join(members)}}}"
        case list():
            return f"[{','.join(map(_format_json, value))}]"
        case Decimal():
            number = value.normalize(UNROUNDED) or Decimal(0)
            return f"{number:f}" if 0 <= number.adjusted() < 20 else str(number)
    return json.dumps(value)
