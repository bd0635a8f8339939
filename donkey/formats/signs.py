"""What a row of cells looks like: names, values, a remark or a total."""

import re
from collections.abc import Iterator, Sequence

from donkey.core.convert.hints import TOTAL

Cells = Sequence[str | None]

VALUE = re.compile(r"[-+(]?[$€£]?\s?[.,]?\d[\d\s.,:/+\-TZeE]*[%)€]?|true|false", re.IGNORECASE)
YEAR = re.compile(r"(19|20)\d\d(-\d\d)?")
NO_VALUE = re.compile(r"#?n[/.]?a\.?|nan|null|none|nil|unknown|missing|tb[acd]|\\n|[-?.]+", re.I)


def filled(row: Cells) -> list[str]:
    return [text for cell in row if cell and (text := cell.strip())]


def extent(row: Cells) -> int:
    """A row's width, less its padding."""
    return next((at for at in range(len(row), 0, -1) if (row[at - 1] or "").strip()), 0)


def is_value(text: str) -> bool:
    return bool(VALUE.fullmatch(text.strip()))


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


def is_total(row: Cells) -> bool:
    label, *rest = filled(row) or [""]
    return bool(rest and TOTAL.fullmatch(label)) and all(map(is_value, rest))


def names_values(header: Cells, below: Sequence[Cells]) -> bool:
    """Whether some column holds numbers or dates that are unlike its name."""
    for name, texts in _columns(header, below):
        # Under a year, more years may be just another row.
        values = [t for t in texts if is_value(t) and not all(map(YEAR.fullmatch, (name, t)))]
        if len(values) * 2 > len(texts):
            return True
    return False


def names_texts(header: Cells, below: Sequence[Cells]) -> bool:
    """Whether some column's texts are all in one style and its name in another."""
    return not is_prose(header) and any(
        len(texts) > 1 and len(styles := set(map(_style, texts))) == 1 and {_style(name)} != styles
        for name, texts in _columns(header, below)
    )


def is_like_the_rows(row: Cells, below: Sequence[Cells]) -> bool:
    """Whether it holds data, and does so wherever the rows below it do."""
    return bool(below) and holds_data(row) and not names_values(_without_data(row), below)


def _without_data(row: Cells) -> Cells:
    return [None if holds_data([cell]) else cell for cell in row]


def _columns(header: Cells, below: Sequence[Cells]) -> Iterator[tuple[str, list[str]]]:
    """Each name with the texts under it. A mark such as `n/a` is no name."""
    for at, cell in enumerate(header):
        if (name := (cell or "").strip()) and not NO_VALUE.fullmatch(name):
            yield name, filled([row[at] for row in below if len(row) > at])


def _style(text: str) -> tuple[bool, ...]:
    return text[0].islower(), text.isupper(), "@" in text, any(map(str.isdigit, text))
