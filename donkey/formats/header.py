"""What formats made of rows of cells share: the keys about rows, and finding the header."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import zip_longest
from typing import Literal

from donkey.core.batch import Fault
from donkey.core.errors import ConfigError, DataError
from donkey.core.fields import Prefix
from donkey.formats import strays
from donkey.formats.signs import Cells, extent, filled, holds_data, is_like_the_rows
from donkey.formats.titles import Header, find_header

MOST_COLUMNS = 20_000
SAMPLE_ROWS = 200
"""How many of a file's first rows `RowKeys.header_in` needs."""


class NoHeader(DataError):
    """The first row is like those below it, and no key says whether it is the header."""


@dataclass(frozen=True)
class Heading:
    """What stands above a table's rows. The numbers are positions among the file's first rows."""

    cells: Cells
    """The header or, where there is none, the first row."""
    body: int
    """Where the rows start."""
    stray: tuple[int, Fault] | None = None
    """The first row, if it may as well belong to the header."""


@dataclass(frozen=True, kw_only=True)
class RowKeys:
    """The keys about rows. A Slurper that mixes them in calls `check_row_keys`."""

    skip_lines: int | None = None
    """How many lines stand above the header. Default: a title is found and skipped."""
    skip_footer: int | None = None
    """How many lines to drop from the end, not counting empty ones. Unset, a total is a bad row."""
    header: bool | None = None
    """Whether the first row names the columns. Default: yes, but one like the others is refused."""
    subheader: Literal["skip", "join", "keep"] | None = None
    """Drop the row under the header, add it to the names, or read it. Unset, units are refused."""
    columns: tuple[str, ...] = ()
    """Names for the columns, in place of the header's. With neither: `column_1`, `column_2`, …"""
    trim: bool = False
    """Drop the spaces around each value."""
    empty_rows: Literal["skip", "keep"] = "skip"
    """Whether a row with no value is skipped and counted, or kept as nulls."""
    prefix: Prefix = "input"

    @property
    def has_header(self) -> bool:
        return self.header is not False

    @property
    def has_subheader(self) -> bool:
        return self.subheader in ("skip", "join")

    def check_row_keys(self) -> None:
        for key in ("skip_lines", "skip_footer"):
            if (getattr(self, key) or 0) < 0:
                raise ConfigError(f"{self.prefix}.{key} can't be negative")
        if twice := [name for name, count in Counter(self.columns).items() if count > 1]:
            raise ConfigError(f"{self.prefix}.columns: {twice[0]} is listed twice")
        if self.has_subheader and not self.has_header:
            raise ConfigError(f"{self.prefix}.subheader={self.subheader} needs a header")

    def header_in(self, rows: Sequence[Cells]) -> Header:
        """Among the rows that follow `skip_lines`, of which the first is not empty."""
        if not self.has_header or self.skip_lines is not None:
            return Header(0)
        found = find_header(rows) or Header(0)
        at, under = found.at, rows[found.at + 1 :]
        if self.subheader and found.rival == at + 1:
            return Header(at)
        # The upper of two rows of names may have passed for a title.
        if self.subheader == "join" and at and filled(rows[at - 1]) and not found.rival:
            is_upper = under and strays.is_subheader(rows[at], under[0], under[1:])
            return found if is_upper else Header(at - 1)
        return found

    def heading(
        self, rows: Sequence[Cells], header: Header, source: str, line_of: Callable[[int], int]
    ) -> Heading:
        """What the keys make of the `header` that was found. One that is in doubt is an error."""
        at, top = header.at, rows[header.at]
        if header.rival:
            raise self._in_doubt(source, line_of(at), line_of(header.rival))
        if not self.has_header:
            return Heading(top, at)
        used = [place for place in range(at + 1, len(rows)) if filled(rows[place])]
        below = [rows[place] for place in used]
        if below and self.has_subheader:
            return Heading(_joined(top, below[0]) if self.subheader == "join" else top, used[0] + 1)
        if self.header is None and self.skip_lines is None and is_like_the_rows(top, below):
            raise NoHeader(
                f"{source}, line {line_of(at)}: it may be the header, but it looks like a row",
                f"If the file has no header, set {self.prefix}.header=false; if it has, true",
            )
        fits = bool(below) and extent(below[0]) <= len(top)
        if fits and not self.subheader and strays.is_subheader(top, below[0], below[1:]):
            fault = strays.subheader_fault(line_of(used[0]), self.prefix)
            return Heading(top, at + 1, (used[0], fault))
        return Heading(top, at + 1)

    def column_names(self, first_row: Cells, source: str) -> list[str]:
        """The columns' names, given the header or, where there is none, the first row."""
        check_width(first_row, source)
        if not self.columns:
            return named(first_row if self.has_header else [None] * len(first_row))
        if self.has_header and len(self.columns) != len(first_row):
            raise DataError(
                f"{source}: the header has {len(first_row)} columns,"
                f" but {self.prefix}.columns names {len(self.columns)}",
                "It names every column. To keep only some, use a columns step.",
            )
        renames = self.header is None and named(first_row) != list(self.columns)
        if renames and self.skip_lines is None and holds_data(first_row):
            raise DataError(
                f"{source}: {self.prefix}.columns would replace a header that looks like a row",
                f"If the file has no header, set {self.prefix}.header=false",
                f"If it has one, set {self.prefix}.skip_lines to the lines above it, or to 0",
            )
        return list(self.columns)

    def _in_doubt(self, source: str, line: int, rival: int) -> DataError:
        return DataError(
            f"{source}, line {rival}: it may be the header, under a title, or a row",
            f"If line {rival} is the header, set {self.prefix}.skip_lines={rival - 1}",
            f"If line {line} is, set {self.prefix}.skip_lines={line - 1}",
            f"If both are, set {self.prefix}.subheader=join" if rival == line + 1 else "",
        )


def check_width(row: Cells, source: str) -> None:
    if len(row) > MOST_COLUMNS:
        raise DataError(f"{source} has more columns than the limit of {MOST_COLUMNS:,}")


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


def _joined(upper: Cells, lower: Cells) -> Cells:
    """Two rows of names as one. An upper name also covers the blanks after it, as if merged.

    >>> _joined(["id", "Sales", None], [None, "Q1", "Q2"])
    ['id', 'Sales Q1', 'Sales Q2']
    """
    names, group = [], ""
    for over, under in zip_longest(upper, lower):
        group = "".join(filled([over])) or group if filled([under]) else ""
        names.append(" ".join(filled([group or over, under])))
    return names
