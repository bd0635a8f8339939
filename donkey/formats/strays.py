"""Rows that fit a table but are none of its own: units under the header, and a total at the end.

Neither can be proved, so each is a bad row until a key says what it is.
"""

import re
from collections.abc import Sequence
from math import isclose

import polars as pl

from donkey.core.batch import BadRow, Batch, Fault
from donkey.formats import signs
from donkey.formats.signs import Cells, filled
from donkey.types.reader import TOTAL

UNIT = re.compile(
    r"(in )?([$€£¥%‰]|°.?|EUR|USD|GBP|CHF|JPY|CAD|AUD|[smgtlLVAWK]|h|hrs?|min|sec|ms|k?Wh?|[hk]?Pa"
    r"|k?Hz|[kmµ]g|lbs?|oz|m[lL]|[kcmµ]m|ft|mi|mph|rpm|ppm|bar|psi|deg[CF]?|[kc]?m[23²³]|pcs"
    r"|(1|k?m|[mµ]?g|EUR|USD|[$€£])/\w{1,3}|(?i:(unit|piece|percent|euro|dollar|pound|celsius"
    r"|second|minute|hour|day|month|year|(kilo)?(gram|met(er|re))|mile|degree)s?))"
)
TYPE = re.compile(
    r"str(ing)?|text|(var)?char|int(eger)?|long|float|double|decimal|num(ber|eric)|bool(ean)?"
    r"|date|(date)?time(stamp)?|[-/.:YMDH]{8,}|units?",
    re.IGNORECASE,
)
BRACKETED = re.compile(r"[(\[]([^,]+)[)\]]")
RULE = re.compile(r"[-=]{3,}")
SOME_ROWS = 5
"""So many rows show what their table's rows are like."""
MANY_ROWS = 50


def is_subheader(header: Cells, row: Cells, below: Sequence[Cells]) -> bool:
    """Whether the row under the header holds units or more names, where the others hold values.

    A word in place of a number is no sign by itself: it is more often a bad value.

    >>> below = [["nut", "1"], ["rod", "2"]]
    >>> [is_subheader(["part", "n"], row, below) for row in (["", "g"], ["bolt", "many"])]
    [True, False]
    """
    texts = filled(row)
    if not (texts and below) or signs.holds_data(row):
        return False
    if len(texts) > 1 and all(map(RULE.fullmatch, texts)):
        return True
    columns = list(signs.columns(row, below))
    over_values = {
        at: text
        for at, (text, under) in enumerate(columns)
        if not _is_blank(text) and signs.are_values(under)
    }
    words = list(over_values.values())
    if not words or any(map(signs.is_value, words)):
        return False
    labels = [t for at, (t, _) in enumerate(columns) if at not in over_values and not _is_blank(t)]
    units = sum(bool(UNIT.fullmatch(word.strip("()[]"))) for word in words)
    if units > 1 or (units and all(map(_names_a_kind, labels))):
        return len(row) > 1 or len(words[0]) > 1  # A lone `L` may be a size.
    kinds = sum(map(_names_a_kind, {*words, *labels}))
    if len(texts) > 1 and max(kinds, signs.usual_names(texts)) == len(texts):
        return not any(map(signs.usual_names, below))
    # The same word twice may stand for no value, and `<5` or `3 kg` is a value badly spelt.
    names = {word for word in words if word.strip("([")[:1].isalpha()}
    if len(names) < 2:
        return False
    upper = [(name or "").strip() for name in header]
    merged = any(not upper[at] or upper[at] == upper[at - 1] for at in over_values if at)
    unlabelled = not (labels or columns[0][0])
    return merged or unlabelled or len(names) * len(below) >= SOME_ROWS * 3


def is_total(row: Cells, above: Sequence[Cells]) -> bool:
    """Whether the last row is a total, to judge by the table's first rows.

    Its label is no sign by itself: a firm may have that name.

    >>> [is_total(["Total", n], [["BP", "5"], ["Shell", "7"]]) for n in ("12", "6", "20")]
    [True, False, False]
    """
    if not (above and has_total_label(row)):
        return False
    label = filled(row)[0]
    columns = list(signs.columns(row, above))
    labels = next(texts for text, texts in columns if text == label)
    if label in labels:  # One category among others.
        return False
    is_no_name = label.endswith(":") or "grand" in label.lower() or signs.are_values(labels)
    if is_no_name or not labels or any(map(TOTAL.fullmatch, labels)):
        return True
    gaps = sum(not text and len(texts) == len(above) for text, texts in columns)
    return gaps * len(above) >= SOME_ROWS or any(
        _may_be_the_sum(text, texts, mark)
        for text, texts in columns
        if signs.kinds([text]) == {False}
        for mark in ".,"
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


def _is_blank(text: str) -> bool:
    return not text or bool(signs.NO_VALUE.fullmatch(text.strip("()[]")))


def _names_a_kind(text: str) -> bool:
    return bool(TYPE.fullmatch(text) or BRACKETED.fullmatch(text))


def _may_be_the_sum(text: str, texts: Sequence[str], decimal: str) -> bool:
    """With room for rounding. Of a long table, `texts` are only the first."""
    total = _amount(text, decimal)
    amounts = [_amount(other, decimal) for other in texts if signs.is_value(other)]
    if not any(amounts):
        return False
    if isclose(total, sum(amounts), rel_tol=0.011 if len(amounts) > 2 else 1e-4, abs_tol=1e-6):
        return True
    if min(amounts) < 0 < max(amounts):  # Later rows may bring the sum anywhere.
        return len(amounts) >= MANY_ROWS
    return len(amounts) >= SOME_ROWS * 2 and abs(total) > abs(sum(amounts))


def _amount(text: str, decimal: str) -> float:
    digits = re.sub(rf"[^\d{decimal}]", "", text).replace(decimal, ".")
    if not re.fullmatch(r"\d+(\.\d*)?", digits):
        return 0
    return -float(digits) if "-" in text or "(" in text else float(digits)
