"""Keeping a CSV cell from becoming a formula when a spreadsheet opens it.

The patterns mean the same to Python and to Polars.

>>> [is_formula(text) for text in ("=1+1", "@SUM(A1)", "-5", "+44 (0)20", "@name", "===")]
[True, True, False, False, False, False]
"""

import re
from typing import cast

import polars as pl

from donkey.formats.pieces import Refusals
from donkey.types.number_grammar import EXPONENT

TEXT_MARK = "'"
MAY_BE_FORMULA = r"^\s*[=+\-@]|^[\t\r]"
NEGATIVE_NUMBER = rf"^-[0-9]*[.,]?[0-9]+{EXPONENT}?$"

CALL = r"(?:.*[-+@=(,;&*/^<>])?\s*[^\W\d][\w.]*\(|.*\w\(\s*\""
OTHER_PROGRAM = r".*(?:\S\|.*!\S|\|\s*')"
CELL_OR_SUM = r"[-+\s(]*(?:\$?[A-Z]{1,3}\$?[0-9]+\b|[0-9.,]+[\s)]*[+*^&=][-+\s(]*[\w\"])"
FORMULA = (
    r"(?s)^\s*(?:==?(?:[\w\"]|[^=].*[\w\"])"
    rf"|[-+@](?:{CALL}|{OTHER_PROGRAM})|[-+]{CELL_OR_SUM})"
)
"""Text that a spreadsheet would run: not all that starts with a sign, as phone numbers do."""
REASON = "would run as a formula in a spreadsheet"


def is_formula(text: str) -> bool:
    return bool(re.match(FORMULA, text))


def as_plain_text(text: str) -> str:
    return TEXT_MARK + text if re.match(MAY_BE_FORMULA, text) else text


def may_hold_formulas(texts: pl.Series, least: str | None) -> bool:
    """Nearly all columns of words or of digits are cleared by their least and greatest text."""
    if least is None or least >= "A":
        return False
    return least < "." or str(texts.max()) >= "="


def least_text(texts: pl.Series) -> str | None:
    return cast("str | None", texts.min())


def mark_as_text(texts: pl.Series) -> pl.Series:
    """As `as_plain_text`, but a negative number stays one."""
    marked = texts.str.contains(MAY_BE_FORMULA) & ~texts.str.contains(NEGATIVE_NUMBER)
    return (TEXT_MARK + texts).zip_with(marked.fill_null(False), texts).alias(texts.name)


def refuse_formulas(texts: pl.Series, refusals: Refusals, prefix: str) -> None:
    refusals.add(texts.str.contains(FORMULA).fill_null(False), texts, REASON, formula_hint(prefix))


def formula_hint(prefix: str) -> str:
    return f"To make it text there, set {prefix}.spreadsheet=true; to write it as it is, false"
