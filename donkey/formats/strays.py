"""Rows that fit a table but are none of its own: units under the header, and a total at the end.

Neither can be proved, so each is a bad row until a key says what it is.
"""

import re
from collections.abc import Sequence

import polars as pl

from donkey.core.batch import BadRow, Batch, Fault
from donkey.core.convert.hints import TOTAL
from donkey.formats import signs
from donkey.formats.signs import Cells, filled

UNIT = re.compile(
    r"[(\[](?!none|null|blank|empty|true|false)(1/|[^\W\d]|[-$€£¥%°])[^,]*[)\]]|[$€£¥%‰]|°.?"
    r"|EUR|USD|GBP|CHF|JPY|pcs|days|years|min|sec|ms|k?Wh?|[hk]Pa|k?Hz"
    r"|[kmµ]?g|lbs?|m[lL]|[kcmµ]m|m[23²³]|(k?m|[mµ]?g)/\w{1,3}"
)
RULE = re.compile(r"[-=]{3,}")
MANY_ROWS = 50
"""After so many rows, a last one named Total is hardly a firm of that name."""


def is_subheader(row: Cells, below: Sequence[Cells]) -> bool:
    """Whether the row under the header holds units or more names, where the others hold values.

    >>> below = [["nut", "1"], ["rod", "2"]]
    >>> [is_subheader(row, below) for row in (["", "g"], ["bolt", "many"])]
    [True, False]
    """
    texts = filled(row)
    if not (texts and below) or signs.holds_data(row):
        return False
    if len(texts) > 1 and all(map(RULE.fullmatch, texts)):
        return True
    columns = list(signs.columns(row, below))
    over_values = [(text, under) for text, under in columns if text and signs.are_values(under)]
    if any(signs.is_value(text) for text, _ in over_values):
        return False
    words = {text for text, _ in over_values if not signs.NO_VALUE.fullmatch(text)}
    if any(map(UNIT.fullmatch, words)) or signs.usual_names(list(words)):
        return True
    if len(below) < 2:
        return False
    # Units leave the columns of text blank, while one missing number is nothing odd.
    blank = [under for text, under in columns if not text and len(under) == len(below)]
    gaps = len(blank) > 1 or not all(map(signs.are_values, blank))
    if not words:
        return gaps and bool(over_values) and set(texts) == {"-"}
    # The same word twice may stand for no value, and `<5` or `3 kg` is a value badly spelt.
    names = [word for word in words if word[0].isalpha()]
    return len(names) + gaps > 1


def is_total(row: Cells, above: Sequence[Cells]) -> bool:
    """Whether the last row is a total, to judge by the table's first rows.

    >>> [is_total(["Total", n], [["BP", "5"], ["Shell", "7"]]) for n in ("12", "6")]
    [True, False]
    """
    if not (above and has_total_label(row)):
        return False
    label = filled(row)[0]
    columns = list(signs.columns(row, above))
    labels = next(texts for text, texts in columns if text == label)
    if label in labels:  # One category among others.
        return False
    return (
        (len(above) >= MANY_ROWS and len(filled(row)) > 1)
        or not labels
        or signs.are_values(labels)
        or any(not text and len(texts) == len(above) for text, texts in columns)
        or any(_reaches_the_sum(text, texts) for text, texts in columns if text != label)
    )


def has_total_label(row: Cells) -> bool:
    """Whether it holds a word such as `Total`, and after it only values."""
    label, *rest = filled(row) or [""]
    return bool(TOTAL.fullmatch(label)) and all(
        signs.is_value(text) or signs.NO_VALUE.fullmatch(text) for text in rest
    )


def subheader_fault(line: int, prefix: str) -> Fault:
    return Fault(
        "the row looks like units, or like a part of the header",
        hint=f"To drop it, set {prefix}.subheader=skip; to add it to the names, join;"
        f" if it is a row, keep. If it is the header itself, set {prefix}.skip_lines={line - 1}",
    )


def header_fault(line: int, prefix: str) -> Fault:
    return Fault(
        "the row looks like a header, but does not spell the columns' names",
        hint=f"If line {line} is the header, set {prefix}.header=true; if it is a row, false",
    )


def total_fault(prefix: str) -> Fault:
    return Fault(
        "the last row looks like a total",
        hint=f"If it is a total, set {prefix}.skip_footer=1; if it is a row, set it to 0",
    )


def batch_of(stray: BadRow, names: Sequence[str]) -> Batch:
    """A batch of text columns that holds nothing but this bad row."""
    batch = Batch.of(pl.DataFrame(schema=dict.fromkeys(names, pl.String)), stray.source)
    batch.ledger.bad.append(stray)
    return batch


def _reaches_the_sum(total: str, texts: Sequence[str]) -> bool:
    """Under either decimal mark, and with room for rounding."""
    return any(
        0 < abs(sum(_amount(text, mark) for text in texts)) * 0.99 <= abs(_amount(total, mark))
        for mark in ".,"
    )


def _amount(text: str, decimal: str) -> float:
    digits = re.sub(rf"[^\d{decimal}]", "", text).replace(decimal, ".")
    if not re.fullmatch(r"\d+(\.\d*)?", digits):
        return 0
    return -float(digits) if "-" in text or "(" in text else float(digits)
