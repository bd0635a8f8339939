"""The decimal places in a script's values, which its table must have room for."""

import polars as pl

from donkey.core.schema import Column
from donkey.sql.dialects.kinds import digits_of, kind_of
from donkey.types.text import as_text

KINDS = ("text", "decimal", "double", "time", "datetime", "timestamp")
BEFORE_POINT = r"^ *(?:[-+]?[0-9]*|(?:[0-9/-]+[ T])?[0-9]+:[0-9]+:[0-9]+)"
ZONE = r"(?: *(?:Z|UTC|[-+][0-9][0-9:]+))? *$"
PARTS = rf"{BEFORE_POINT}(?:\.(?<fraction>[0-9]*))?(?:[eE](?<exponent>[-+]?[0-9]{{1,4}}))?{ZONE}"
MOST_SKIPPED_DIGITS = 100
"""A pattern grows with what it counts."""


def count_places(column: Column, values: pl.Series, known: int = 0) -> int:
    """The most that a number or a time's seconds has, less final zeros, if more than `known`.

    >>> texts = pl.Series(["1.2500", "1.2.3456", "12:00:01.125", None])
    >>> count_places(Column("x"), texts), count_places(Column("x"), pl.Series(["1.5e-6"]))
    (3, 7)
    """
    kind = kind_of(column)
    if kind not in KINDS or (kind == "decimal" and digits_of(column.dtype)[1] <= known):
        return known
    texts, skipped = as_text(values), min(known, MOST_SKIPPED_DIGITS)
    may_have_more = rf"{BEFORE_POINT}(?:\.[0-9]{{{skipped},}}[1-9]|[0-9.]+[eE]-)"
    parts = texts.filter(texts.str.contains(may_have_more)).str.extract_groups(PARTS).struct
    digits = parts["fraction"].fill_null("").str.strip_chars_end("0").str.len_bytes()
    places = digits.cast(pl.Int64) - parts["exponent"].cast(pl.Int64).fill_null(0)
    return max(known, *places.unique(), 0)
