"""Telling a title from a short header. A wrong guess costs a row, so any doubt is reported."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from donkey.sniffing import cells
from donkey.sniffing.cells import Cells, extent, filled_cells

MOST_TITLE_ROWS = 50
FEW_ROWS = 3
"""A longer title that is as wide as the table ends with an empty row."""
TITLE_WORD = re.compile(r"\b(report|list|export(ed)?|generated|overview|ltd|inc|gmbh)\b", re.I)


@dataclass(frozen=True)
class HeaderRow:
    at: int
    """Its position among the rows."""
    rival: int | None = None
    """A later row that may as well be the header, with a title above it."""


def find_header(rows: Sequence[Cells]) -> HeaderRow | None:
    """The header among a file's first rows, or None if all are empty.

    Rows may be ragged or padded. The first that holds anything is the header, unless it is
    plainly a title above a table that starts with names of its own.

    >>> find_header([["Staff list"], [], ["id", "name"], ["1", "Fred"]])
    HeaderRow(at=2, rival=None)
    >>> find_header([["name"], ["Flint", "Fred"], ["Rubble", "Barney"]])
    HeaderRow(at=0, rival=1)
    """
    used = [at for at, row in enumerate(rows) if extent(row)]
    if not used:
        return None
    rival = None
    for place, at in enumerate(used[1 : MOST_TITLE_ROWS + 1], 1):
        row, apart = rows[at], used[place - 1] < at - 1
        if place > FEW_ROWS and not apart and cells.holds_data(row):
            continue
        if row in (above := [rows[other] for other in used[:place]]):
            continue
        below = [rows[other] for other in used[place + 1 :] if rows[other] != row]
        candidate = _Candidate(above, row, below, apart)
        if candidate.is_header():
            return HeaderRow(at - 1, at) if candidate.is_under_more_names() else HeaderRow(at)
        if candidate.may_be_header():
            rival = rival or at
            if candidate.has_names:
                break
    return HeaderRow(used[0], rival)


@dataclass(frozen=True)
class _Candidate:
    """A row that is the header if those above it are a title. None of the rows is empty."""

    above: Sequence[Cells]
    row: Cells
    below: Sequence[Cells]
    apart: bool
    """Whether an empty row stands right above it."""

    def is_header(self) -> bool:
        """Names under narrower lines need one sign, and one more for each reason to doubt."""
        if not (self._is_wider and self.has_names and self._fits) or self._may_cost_a_row:
            return False
        signs = [
            self.apart,
            self._reads_as_title,
            cells.is_labelled(self.above[0]),
            self._has_common_names,
            self._stands_out,
        ]
        doubts = [
            len(filled_cells(self.row)) == 2 and not self._is_over_values,
            not self.below,
            cells.is_prose(self.row) and not self._is_over_values,
            2 * self._top_reads_as_names,
            2 * self._is_under_list,
        ]
        return sum(signs) > sum(doubts)

    def may_be_header(self) -> bool:
        """Whether it is too much like a header to pass for a row."""
        if not self.below:
            return self.has_names and self.apart and self._is_wider and self._reads_as_title
        if self._is_wider and (self.apart or self.has_names):
            return self._fits and (self.apart or self._stands_out or not self._is_under_list)
        if len(self.above) > FEW_ROWS and not self.apart:
            return False
        if cells.holds_data(self.row) or self._top_reads_as_names:
            return False
        if not (self.apart or all(map(cells.is_remark, self.above[1:]))):
            return False
        title = self.apart + self._reads_as_title
        names = self._has_common_names + self._stands_out
        # A word such as `name` is a cell in many clean tables, but several side by side are not.
        several = self._has_common_names and cells.count_common_names(self.row) > 1
        is_plain_header = several and (self._is_over_values or len(self.row) > 2)
        return (is_plain_header or (title > 0 and title + names > 1)) and self._fits

    def is_under_more_names(self) -> bool:
        """Whether the row right above names groups of its columns, as in `Sales,,Cost,`."""
        upper = self.above[-1]
        if self.apart or cells.is_prose(upper) or cells.is_remark(upper):
            return False
        first, *others = texts = filled_cells(upper)
        if cells.holds_data(upper) or TITLE_WORD.search(first):
            return False
        if len(texts) == extent(upper):  # All at the left, as a title's lines are.
            return bool(others) and len(self.above) == 1
        return bool(others) or first.count(" ") < 2

    @cached_property
    def has_names(self) -> bool:
        return len(filled_cells(self.row)) > 1 and cells.are_names(self.row)

    @cached_property
    def _fits(self) -> bool:
        """Whether most of the rows below are as wide as it is."""
        least, most = extent(self.row), len(self.row)
        regular_rows = sum(len(other) >= least and extent(other) <= most for other in self.below)
        return regular_rows * 3 >= len(self.below) * 2

    @cached_property
    def _is_wider(self) -> bool:
        """Whether each row above is too narrow for this table's header, or is no names at all."""
        width = len(filled_cells(self.row))

        def is_narrow(row: Cells) -> bool:
            count = len(filled_cells(row))
            if self._is_phrase(row):
                return self.apart or count != width
            if count >= width:
                return self.apart and self._is_over_values and cells.is_remark(row)
            if len(row) != len(self.row) or cells.is_remark(row):
                return True
            # As wide as the table, it may be a header that leaves a column or two unnamed.
            return count * 2 <= width and not (width == 2 and not filled_cells(row[:1]))

        title, *details = self.above
        others = (row for row in details if not cells.is_labelled(row))
        return width > 1 and is_narrow(title) and all(map(is_narrow, others))

    @property
    def _may_cost_a_row(self) -> bool:
        """Whether a row above, or this one, may be the table's, under a header with few names."""
        if self._has_common_names:
            return False
        title, *details = self.above
        if any(len(row) == len(self.row) != len(title) for row in details):
            return not all(len(filled_cells(r)) > 1 and cells.is_remark(r) for r in details)
        may_be_rows = len(filled_cells(self.row)) == 2 and len(title) == len(self.row)
        is_typed = self._is_over_values and len(self.below) > 1
        return may_be_rows and not (is_typed or TITLE_WORD.search(filled_cells(title)[0]))

    @cached_property
    def _reads_as_title(self) -> bool:
        top = self.above[0]
        if cells.is_labelled(top):
            return not any(map(cells.is_labelled, [self.row, *self.below]))
        first, *others = filled_cells(top)
        word = TITLE_WORD.search(first) and (self.apart or not others)
        return bool(word) or self._is_phrase(top) or (self._is_wider and cells.is_remark(top))

    @property
    def _top_reads_as_names(self) -> bool:
        """Whether the first row is spelt as programs name columns, or has a word such as `id`."""
        top = self.above[0]
        identifiers = all(text.isidentifier() and text[0].islower() for text in filled_cells(top))
        return identifiers or (bool(cells.count_common_names(top)) and not cells.is_remark(top))

    @cached_property
    def _is_under_list(self) -> bool:
        """Whether the rows above read as one column: single words, or more rows than below."""
        if len(self.above) < 2 or any(len(filled_cells(row)) > 1 for row in self.above):
            return False
        words = not any(" " in filled_cells(row)[0] for row in self.above)
        return words or len(self.above) > len(self.below) + 2

    @cached_property
    def _has_common_names(self) -> bool:
        names = (row for row in self.above if not cells.is_remark(row))
        return cells.has_common_names(self.row, [*names, *self.below])

    @cached_property
    def _is_over_values(self) -> bool:
        return cells.stands_over_values(self.row, self.below)

    @cached_property
    def _stands_out(self) -> bool:
        """Whether a cell is a word over values, or is in another style than all under it."""
        if self._is_over_values:
            return True
        return not cells.is_prose(self.row) and any(
            len(texts) > 1 and cells.differs_in_style(name, texts)
            for name, texts in cells.named_columns(self.row, self.below)
        )

    def _is_phrase(self, row: Cells) -> bool:
        """Whether its commas are punctuation, which can't be told where the table is spaced too."""
        if not cells.is_prose(row) or cells.is_prose(self.row):
            return False
        return sum(map(cells.is_prose, [*self.above[1:], *self.below])) * 2 <= len(self.below)
