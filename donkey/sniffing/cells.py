"""What a row of cells looks like: names, values or a remark."""

import re
from collections.abc import Iterator, Sequence

Cells = Sequence[str | None]

SAMPLE_ROWS = 200
"""How many of a file's first rows the detector is given."""
# Looser than any type's grammar: it only has to tell a number or a date from a word.
VALUE = re.compile(r"[-+(]?[$€£]?\s?[.,]?\d[\d\s.,:/+\-TZeE]*[%)€]?|true|false", re.IGNORECASE)
YEAR = re.compile(r"(19|20)\d\d(-\d\d)?")
PLACEHOLDER = re.compile(
    r"#?n[/.]?a\.?|nan|null|none|nil|unknown|missing|pending|tb[acd]|\\n|[-–?.]+", re.IGNORECASE
)
UNIT = re.compile(
    r"(in )?([$€£¥%‰]|°.?|EUR|USD|GBP|CHF|JPY|CAD|AUD|[smgtlLVAWK]|h|hrs?|min|sec|ms|k?Wh?|[hk]?Pa"
    r"|k?Hz|[kmµ]g|lbs?|oz|m[lL]|[kcmµ]m|ft|mi|mph|rpm|ppm|bar|psi|deg[CF]?|[kc]?m[23²³]|pcs"
    r"|(1|k?m|[mµ]?g|EUR|USD|[$€£])/\w{1,3}|(?i:(unit|piece|percent|euro|dollar|pound|celsius"
    r"|second|minute|hour|day|month|year|(kilo)?(gram|met(er|re))|mile|degree)s?))"
)
COMMON_NAME = re.compile(
    r"(\w+[ _])?(id|name|code|date)|e?-?mail|phone|address|city|country|region|amount|price"
    r"|quantity|qty|count|size|description|category|status|label|tags?|sku|url|customer|product",
    re.IGNORECASE,
)


def filled_cells(row: Cells) -> list[str]:
    """The texts of the cells that are not blank."""
    return [text for cell in row if cell and (text := cell.strip())]


def extent(row: Cells) -> int:
    """A row's width, less the blank cells that end it."""
    width = len(row)
    while width and not (row[width - 1] or "").strip():
        width -= 1
    return width


def columns(row: Cells, others: Sequence[Cells]) -> Iterator[tuple[str, list[str]]]:
    """Each cell's text, with the texts of its column in the other rows."""
    for at, cell in enumerate(row):
        yield (cell or "").strip(), filled_cells([other[at] for other in others if len(other) > at])


def named_columns(header: Cells, below: Sequence[Cells]) -> Iterator[tuple[str, list[str]]]:
    """As `columns`, less those under a blank or a placeholder such as `n/a`."""
    return (p for p in columns(header, below) if p[0] and not PLACEHOLDER.fullmatch(p[0]))


def is_value(text: str) -> bool:
    """Whether it is a number, a date or a boolean."""
    return bool(VALUE.fullmatch(text.strip()))


def are_values(texts: Sequence[str]) -> bool:
    """Whether some are values, and all the others placeholders."""
    some = [text for text in texts if not PLACEHOLDER.fullmatch(text)]
    return bool(some) and all(map(is_value, some))


def holds_data(row: Cells) -> bool:
    """Whether it holds a value, other than the years that often name columns."""
    return any(cell and is_value(cell) and not YEAR.fullmatch(cell.strip()) for cell in row)


def are_names(row: Cells) -> bool:
    return not holds_data(row) and not all(map(is_value, filled_cells(row)))


def is_labelled(row: Cells) -> bool:
    """Whether it reads as a comment, or as `Exported:,today`."""
    label, *rest = filled_cells(row)
    if label.startswith(("# ", "//", "--")):
        return True
    if label.endswith(":"):
        return not (rest and all(text.endswith(":") for text in rest))  # Or a form's questions.
    return ": " in label and (not rest or is_prose(row))


def is_remark(row: Cells) -> bool:
    """Whether it is labelled, or reads as a detail such as `Rows,12`."""
    label, *rest = filled_cells(row)
    return is_labelled(row) or (not is_value(label) and len(rest) < 3 and holds_data(rest))


def is_prose(row: Cells) -> bool:
    """Whether it may be one phrase that its commas have cut up, as `Sales, by region`."""
    rest = row[1 : extent(row)]
    return bool(rest) and all(cell and cell.startswith(" ") for cell in rest)


def count_common_names(row: Cells) -> int:
    """How many of its cells are words that name columns everywhere, such as `id` or `Last name`."""
    return sum(bool(COMMON_NAME.fullmatch(text)) for text in filled_cells(row))


def has_common_names(row: Cells, others: Sequence[Cells]) -> bool:
    """Whether half of its cells are such words, of which the other rows have none."""
    common = count_common_names(row) * 2 >= len(filled_cells(row))
    return common and not any(map(count_common_names, others))


def stands_over_values(row: Cells, below: Sequence[Cells]) -> bool:
    """Whether some column holds mostly values, which are unlike its cell in this row."""
    for name, texts in named_columns(row, below):
        # Under a year, more years may be just another row.
        values = [t for t in texts if is_value(t) and not all(map(YEAR.fullmatch, (name, t)))]
        if len(values) * 2 > len(texts):
            return True
    return False


def differs_in_style(text: str, others: Sequence[str]) -> bool:
    """Whether the others are all in one style, and it is not."""
    styles = set(map(_style, others))
    return len(styles) == 1 and _style(text) not in styles


def _style(text: str) -> tuple[bool, ...]:
    return text[0].islower(), text.isupper(), "@" in text, any(map(str.isdigit, text))
