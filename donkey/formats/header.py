"""What formats made of rows of cells share: the keys about rows, and finding the header."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from donkey.core.errors import ConfigError, DataError
from donkey.core.fields import Prefix
from donkey.formats.signs import Cells, filled, holds_data
from donkey.formats.titles import Candidate

MOST_COLUMNS = 20_000
MOST_TITLE_ROWS = 50
SAMPLE_ROWS = 200
"""How many of a file's first rows `find_header` needs."""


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
        renames = self.header and named(first_row) != list(self.columns)
        if renames and self.skip_lines is None and holds_data(first_row):
            raise DataError(
                f"{source}: {self.prefix}.columns would replace a header that looks like a row",
                f"If the file has no header, set {self.prefix}.header=false",
                f"If it has one, set {self.prefix}.skip_lines to the lines above it, or to 0",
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
    plainly a title above a table that starts with names of its own.

    >>> find_header([["Staff list"], [], ["id", "name"], ["1", "Fred"]])
    Header(at=2, rival=None)
    >>> find_header([["name"], ["Flint", "Fred"], ["Rubble", "Barney"]])
    Header(at=0, rival=1)
    """
    used = [at for at, row in enumerate(rows) if filled(row)]
    if not used:
        return None
    table = [rows[at] for at in used]
    rival = None
    for place, at in enumerate(used[1 : MOST_TITLE_ROWS + 1], 1):
        candidate = Candidate(table[:place], rows[at], table[place + 1 :], used[place - 1] < at - 1)
        possible = candidate.is_possible()
        if possible and candidate.is_header():
            return Header(at)
        if (possible and candidate.is_rival()) or candidate.opens_a_table():
            rival = rival or at
            if candidate.has_names:
                break
    return Header(used[0], rival)


def check_width(row: Cells, source: str) -> None:
    if len(row) > MOST_COLUMNS:
        raise DataError(f"{source} has more columns than the limit of {MOST_COLUMNS:,}")


def in_doubt(source: str, line: int, rival_line: int, prefix: str) -> DataError:
    """The error for a `Header` that has a rival."""
    return DataError(
        f"{source}, line {rival_line}: it may be the header, under a title, or a row",
        f"If line {rival_line} is the header, set {prefix}.skip_lines={rival_line - 1}",
        f"If line {line} is, set {prefix}.skip_lines={line - 1}",
    )


def skipped_title(source: str, lines: int) -> str:
    """The summary's note on the lines above a header that was found."""
    which = "line 1" if lines == 1 else f"lines 1 to {lines}"
    return f"{source}: skipped {which}, above the header"


def likely_total(source: str, prefix: str) -> str:
    """The summary's note on a last row that was kept."""
    return f"{source}: the last row looks like a total ({prefix}.skip_footer=1 drops it)"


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
