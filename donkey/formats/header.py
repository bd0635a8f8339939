"""What formats made of rows of cells share: the keys about rows, and finding the header."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from donkey.core.errors import ConfigError, DataError, shown
from donkey.core.fields import Prefix
from donkey.core.schema import folded

Cells = Sequence[str | None]

MOST_COLUMNS = 20_000
MOST_TITLE_ROWS = 50
SAMPLE_ROWS = 200
"""How many of a file's first rows `find_header` needs."""
VALUE = re.compile(r"[-+(]?[$€£]?\s?[.,]?\d[\d\s.,:/+\-TZeE]*[%)€]?|true|false", re.IGNORECASE)
YEAR = re.compile(r"(19|20)\d\d(-\d\d)?")


@dataclass(frozen=True, kw_only=True)
class RowKeys:
    """The keys about rows. A Slurper that mixes them in calls `check_row_keys`."""

    skip_lines: int | None = None
    """How many lines stand above the header. Default: a title is found and skipped."""
    skip_footer: int = 0
    """How many lines to drop from the end, such as totals. Empty ones are not counted."""
    header: bool = True
    """Whether the first row names the columns."""
    columns: tuple[str, ...] = ()
    """Names for the columns, in place of the header's. With neither: `column_1`, `column_2`, …"""
    trim: bool = False
    """Drop the spaces around each value."""
    empty_rows: Literal["skip", "keep"] = "skip"
    """Whether a row with no value is skipped and counted, or kept as nulls."""
    prefix: Prefix = "input"

    def check_row_keys(self) -> None:
        for key in ("skip_lines", "skip_footer"):
            if (getattr(self, key) or 0) < 0:
                raise ConfigError(f"{self.prefix}.{key} can't be negative")
        if twice := [name for name, count in Counter(self.columns).items() if count > 1]:
            raise ConfigError(f"{self.prefix}.columns: {twice[0]} is listed twice")

    def column_names(self, first_row: Cells, source: str) -> list[str]:
        """The columns' names, given the header or, where there is none, the first row."""
        check_width(first_row, source)
        if not self.columns:
            return named(first_row if self.header else [None] * len(first_row))
        if self.header and len(self.columns) != len(first_row):
            raise DataError(
                f"{source}: the header has {len(first_row)} columns,"
                f" but {self.prefix}.columns names {len(self.columns)}",
                "It names every column. To keep only some, use a columns step.",
            )
        return list(self.columns)


@dataclass(frozen=True)
class Header:
    at: int
    """Its position among the rows."""
    rival: int | None = None
    """A later row that may as well be the header, with a title above it."""


def find_header(rows: Sequence[Cells]) -> Header | None:
    """The header among a file's first rows, or None if all are empty.

    Rows may be ragged or padded. The first that holds anything is the header, unless it is
    narrower than the table below it and that table starts with names of its own.

    >>> find_header([["Staff list"], [], ["id", "name"], ["1", "Fred"]])
    Header(at=2, rival=None)
    >>> find_header([["name"], ["Flint", "Fred"], ["Rubble", "Barney"]])
    Header(at=0, rival=1)
    """
    used = [at for at, row in enumerate(rows) if _filled(row)]
    if not used:
        return None
    first = used[0]
    for place, at in enumerate(used[1 : MOST_TITLE_ROWS + 1], 1):
        above = [rows[other] for other in used[:place]]
        if not all(_may_stand_above(row, rows[at]) for row in above):
            continue
        below = [rows[other] for other in used[place + 1 :]]
        if not _heads(rows[at], below):
            continue
        set_apart = used[place - 1] != at - 1
        if _is_title(above, rows[at], below, set_apart=set_apart):
            return Header(at)
        wider = len(_filled(rows[at])) > len(_filled(rows[first]))
        if below and wider and not any(map(_is_value, _filled(rows[at]))):
            return Header(first, rival=at)
    return Header(first)


def check_width(row: Cells, source: str) -> None:
    if len(row) > MOST_COLUMNS:
        raise DataError(f"{source} has more columns than the limit of {MOST_COLUMNS:,}")


def in_doubt(source: str, line: int, rival_line: int, prefix: str) -> DataError:
    """The error for a `Header` that has a rival."""
    return DataError(
        f"{source}, line {rival_line}: it is wider than line {line},"
        " which may be a title or a short header",
        f"If line {rival_line} is the header, set {prefix}.skip_lines={rival_line - 1}",
        f"If line {line} is, set {prefix}.skip_lines={line - 1}",
    )


def skipped_title(source: str, lines: int) -> str:
    """The summary's note on the lines above a header that was found."""
    which = "line 1" if lines == 1 else f"lines 1 to {lines}"
    return f"{source}: skipped {which}, above the header"


def named(header: Cells) -> list[str]:
    """A name of its own for each cell of a header.

    >>> named(["a", " ", "a", "a_2"])
    ['a', 'column_2', 'a_3', 'a_2']
    """
    stated = [(cell or "").strip() for cell in header]
    taken = set(stated)
    given: set[str] = set()
    numbers: dict[str, int] = {}
    names = []
    for place, text in enumerate(stated, 1):
        name = stem = text or f"column_{place}"
        while name in given or (name != text and name in taken):
            numbers[stem] = numbers.get(stem, 1) + 1
            name = f"{stem}_{numbers[stem]}"
        given.add(name)
        names.append(name)
    return names


def matched(names: Sequence[str], wanted: Sequence[str], source: str, first: str) -> list[str]:
    """A later file's `names`, in its own order but spelt as `wanted`, those of the `first` file."""
    exact = set(names) & set(wanted)
    left: dict[str, list[str]] = {}
    for name in wanted:
        if name not in exact:
            left.setdefault(folded(name), []).append(name)
    spelt, extra = [], []
    for name in names:
        if name in exact:
            spelt.append(name)
        elif len(left.get(folded(name), ())) == 1:
            spelt.extend(left.pop(folded(name)))
        else:
            extra.append(name)
    if left:
        lacking = next(iter(left.values()))[0]
        raise DataError(
            f"{source} lacks the column {lacking}, which {first} has",
            f"It has {shown(extra[0])} instead." if extra else "",
        )
    if extra:
        raise DataError(f"{source} has a column {extra[0]}, which {first} lacks")
    return spelt


def _filled(row: Cells) -> list[str]:
    return [text for cell in row if cell and (text := cell.strip())]


def extent(row: Cells) -> int:
    """A row's width, less its padding."""
    return next((at for at in range(len(row), 0, -1) if (row[at - 1] or "").strip()), 0)


def _is_value(text: str) -> bool:
    return bool(VALUE.fullmatch(text.strip()))


def _is_year(text: str | None) -> bool:
    return bool(text and YEAR.fullmatch(text.strip()))


def _are_names(row: Cells) -> bool:
    texts = _filled(row)
    values = [text for text in texts if _is_value(text)]
    return len(values) < len(texts) and all(map(_is_year, values))


def _is_remark(row: Cells) -> bool:
    """Whether it reads as a comment or a detail, such as `Exported:,today` or `Rows,12`."""
    label, *rest = _filled(row)
    if label.endswith(":") or ": " in label or label.startswith(("# ", "//", "--")):
        return True
    return not _is_value(label) and 0 < len(rest) < 3 and not _are_names([label, *rest])


def _may_stand_above(row: Cells, header: Cells) -> bool:
    count, full = len(_filled(row)), len(_filled(header))
    if len(row) != len(header):
        return count < full or _is_remark(row)
    # As wide as the table, it may be a header that leaves a column or two unnamed.
    unnamed_index = count == len(row) - 1 and not (row[0] or "").strip()
    return not unnamed_index and (count * 2 <= full or (count <= full and _is_remark(row)))


def _heads(row: Cells, below: Sequence[Cells]) -> bool:
    """Whether the row could be the header of those below it."""
    fitting = sum(len(other) >= extent(row) and extent(other) <= len(row) for other in below)
    return len(_filled(row)) > 1 and _are_names(row) and fitting * 3 >= len(below) * 2


def _is_title(
    above: Sequence[Cells], header: Cells, below: Sequence[Cells], *, set_apart: bool
) -> bool:
    """Whether the rows above can't be a short header and its first rows."""
    top, width = _filled(above[0]), len(_filled(header))
    remark = _is_remark(above[0])
    if not below:
        return set_apart and (remark or (len(top) == 1 and " " in top[0]))
    typed = _names_values(header, below)
    if len(top) == 1:
        return set_apart or typed or remark or (" " in top[0] and width > 2)
    if len(top) >= width:
        return set_apart and typed
    if remark:
        return set_apart or typed or width > 2
    return set_apart + typed + (len(top) * 2 <= width) >= 2


def _names_values(header: Cells, below: Sequence[Cells]) -> bool:
    """Whether some column holds numbers or dates that are unlike its name."""
    for at, name in enumerate(header):
        texts = _filled([row[at] for row in below if len(row) > at])
        # Under a year, more years may be just another row.
        values = [t for t in texts if _is_value(t) and not (_is_year(name) and _is_year(t))]
        if name and name.strip() and len(values) * 2 > len(texts):
            return True
    return False
