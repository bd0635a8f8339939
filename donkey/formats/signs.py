"""What a row of cells looks like: names, values or a remark."""

import re
from collections.abc import Iterator, Sequence
from itertools import pairwise

Cells = Sequence[str | None]

VALUE = re.compile(r"[-+(]?[$€£]?\s?[.,]?\d[\d\s.,:/+\-TZeE]*[%)€]?|true|false", re.IGNORECASE)
PLAIN_NUMBER = re.compile(r"(-?[0-9]+(\.[0-9]+)?)%?")
YEAR = re.compile(r"(19|20)\d\d(-\d\d)?")
DATE_OR_RANGE = re.compile(r"\d[-/:]\d|\d\.\d\d?\.\d")
NO_VALUE = re.compile(
    r"#?n[/.]?a\.?|nan|null|none|nil|unknown|missing|pending|tb[acd]|\\n|[-?.]+", re.IGNORECASE
)
USUAL_NAME = re.compile(
    r"(\w+[ _])?(id|name|code|date)|e?-?mail|phone|address|city|country|region|amount|price"
    r"|quantity|qty|count|size|description|category|status|label|tags?|sku|url|customer|product",
    re.IGNORECASE,
)
TITLE_WORD = re.compile(r"\b(report|list|export(ed)?|generated|overview|ltd|inc|gmbh)\b", re.I)


def filled(row: Cells) -> list[str]:
    return [text for cell in row if cell and (text := cell.strip())]


def extent(row: Cells) -> int:
    """A row's width, less its padding."""
    width = len(row)
    while width and not (row[width - 1] or "").strip():
        width -= 1
    return width


def columns(row: Cells, others: Sequence[Cells]) -> Iterator[tuple[str, list[str]]]:
    """Each cell's text, with the texts of its column in the other rows."""
    for at, cell in enumerate(row):
        yield (cell or "").strip(), filled([other[at] for other in others if len(other) > at])


def is_value(text: str) -> bool:
    return bool(VALUE.fullmatch(text.strip()))


def are_values(texts: Sequence[str]) -> bool:
    """Whether some are numbers or dates, and all the others marks such as `n/a`."""
    some = [text for text in texts if not NO_VALUE.fullmatch(text)]
    return bool(some) and all(map(is_value, some))


def kinds(texts: Sequence[str]) -> set[bool]:
    """Which of the two kinds of value are among them: numbers, and dates."""
    return {bool(DATE_OR_RANGE.search(text)) for text in texts if is_value(text)}


def holds_data(row: Cells) -> bool:
    """Whether it holds a number or a date, other than the years that often name columns."""
    return any(is_value(text) and not YEAR.fullmatch(text) for text in filled(row))


def are_names(row: Cells) -> bool:
    return not holds_data(row) and not all(map(is_value, filled(row)))


def is_identifier(text: str) -> bool:
    """Whether it is spelt as programs name a column, and as nobody writes a title."""
    return text.isidentifier() and text[0].islower()


def is_labelled(row: Cells) -> bool:
    """Whether it reads as a comment, or as `Exported:,today`."""
    label, *rest = filled(row)
    if label.startswith(("# ", "//", "--")):
        return True
    if label.endswith(":"):
        return not (rest and all(text.endswith(":") for text in rest))  # Or a form's questions.
    return ": " in label and (not rest or is_prose(row))


def is_remark(row: Cells) -> bool:
    """Whether it is labelled, or reads as a detail such as `Rows,12`."""
    label, *rest = filled(row)
    return is_labelled(row) or (not is_value(label) and len(rest) < 3 and holds_data(rest))


def is_prose(row: Cells) -> bool:
    """Whether it may be one phrase that its commas have cut up, as `Sales, by region`."""
    rest = row[1 : extent(row)]
    return bool(rest) and all(cell and cell.startswith(" ") for cell in rest)


def usual_names(row: Cells) -> int:
    """How many of its cells are words that name columns everywhere, such as `id` or `Last name`."""
    return sum(bool(USUAL_NAME.fullmatch(text)) for text in filled(row))


def names_values(header: Cells, below: Sequence[Cells]) -> bool:
    """Whether some column holds mostly numbers or dates, which are unlike its name."""
    for name, texts in _named_columns(header, below):
        # Under a year, more years may be just another row.
        values = [t for t in texts if is_value(t) and not all(map(YEAR.fullmatch, (name, t)))]
        if len(values) * 2 > len(texts):
            return True
    return False


def names_only_values(header: Cells, below: Sequence[Cells]) -> bool:
    """Whether some word stands over several numbers or dates, and over nothing else."""
    return any(
        len(texts) > 1 and not is_value(name) and are_values(texts)
        for name, texts in _named_columns(header, below)
    )


def names_texts(header: Cells, below: Sequence[Cells]) -> bool:
    """Whether some column's texts are all in one style and its name in another."""
    return not is_prose(header) and any(
        len(texts) > 1 and len(styles := set(map(_style, texts))) == 1 and {_style(name)} != styles
        for name, texts in _named_columns(header, below)
    )


def is_like_the_rows(row: Cells, below: Sequence[Cells]) -> bool:
    """Whether it holds data as the rows below it do, and nothing shows it to be their header.

    >>> [is_like_the_rows(row, [["a", "5"]]) for row in (["b", "7"], ["b", "1/2/24"], ["id", "7"])]
    [True, False, False]
    """
    years = (
        len(texts) > 1 and all(map(YEAR.fullmatch, [text, *texts]))
        for text, texts in columns(row, below)
    )
    if not (holds_data(row) or (any(map(YEAR.fullmatch, filled(row))) and any(years))):
        return False
    if _names_by_numbers(row, below):
        return False
    alike = not below
    for text, texts in _named_columns(row, below):
        if kinds([text]) & kinds(texts):
            alike = True
        elif sum(map(is_value, texts)) * 2 > len(texts):
            return False
    return alike


def _names_by_numbers(row: Cells, below: Sequence[Cells]) -> bool:
    """Whether it reads as `id,10`, as `Store,1,2,3`, or as pandas' `0,1,2` and `,0,1`."""
    texts = filled(row)
    if len(row) > 2 and texts == list(map(str, range(len(texts)))):
        return True
    (corner, labels), *_ = pairs = list(columns(row, below))
    if is_value(corner):
        return False
    if not corner and len(labels) == len(below) > 0 and len(texts) == len(row) - 1:
        return True
    if any(usual_names([text]) and not usual_names(under) for text, under in pairs):
        return True
    # Numbers that rise by even steps, or for longer than chance would have it.
    steps = _steps(row)
    if not (below and len(steps) > 1 and min(steps) > 0):
        return False
    if len(set(steps)) == 1:
        return steps not in map(_steps, below)
    return len(steps) > 4 and not any(min(_steps(other), default=0) > 0 for other in below)


def _steps(row: Cells) -> list[float]:
    numbers = [float(n[1]) for text in filled(row) if (n := PLAIN_NUMBER.fullmatch(text))]
    return [round(later - number, 9) for number, later in pairwise(numbers)]


def _named_columns(header: Cells, below: Sequence[Cells]) -> Iterator[tuple[str, list[str]]]:
    """A mark such as `n/a` is no name."""
    return (pair for pair in columns(header, below) if pair[0] and not NO_VALUE.fullmatch(pair[0]))


def _style(text: str) -> tuple[bool, ...]:
    return text[0].islower(), text.isupper(), "@" in text, any(map(str.isdigit, text))
