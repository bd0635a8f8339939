"""Telling a title from a short header. A wrong guess costs rows, so it takes several signs."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from donkey.formats import signs
from donkey.formats.signs import Cells, extent, filled

MOST_TITLE_ROWS = 50
FEW_ROWS = 3
"""A longer title that is as wide as the table ends with an empty row."""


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
            if not candidate.may_cost_a_row():
                return Header(at)
            return Header(used[0], rival or at)
        if (possible and candidate.is_rival()) or candidate.opens_a_table():
            rival = rival or at
            if candidate.has_names:
                break
    return Header(used[0], rival)


@dataclass(frozen=True)
class Candidate:
    """A row that is the header if those above it are a title. None of the rows is empty."""

    above: Sequence[Cells]
    row: Cells
    below: Sequence[Cells]
    apart: bool
    """Whether an empty row stands right above it."""

    def is_possible(self) -> bool:
        """Whether the rows above could be a title, and most of those below fit this one."""
        if self._opens_a_lone_column:
            return True
        return all(map(self._may_stand_above, self.above)) and self._fits()

    def is_header(self) -> bool:
        """Whether the rows above can't be a short header and its first rows."""
        if not self.has_names:
            return False
        top, apart, typed, wide = self._top, self.apart, self._typed, self._width > 2
        remark = signs.is_remark(self.above[0])
        if not self.below:
            return apart and (remark or (len(top) == 1 and " " in top[0]))
        if len(top) >= self._width and not self._is_phrase(self.above[0]):
            return apart and typed
        if remark and len(top) < self._width:
            return apart or typed or wide or len(top) == 1
        if self._under_a_list or all(map(signs.is_identifier, top)):
            narrow = len(top) * 2 <= self._width
            return typed and narrow and (apart or (wide and len(top) == 1))
        if len(top) == 1:
            return apart or typed or (wide and self._stands_out)
        if self._is_phrase(self.above[0]):
            return (apart and typed) if len(top) == self._width else (apart or self._stands_out)
        return apart + typed + (len(top) * 2 <= self._width) >= 2

    def is_rival(self) -> bool:
        """Whether it is too much like a header to pass for a row."""
        top = self._top
        if not self.below or (self._under_a_list and not (self.apart or self._stands_out)):
            return False
        if self._opens_a_lone_column:
            return " " in top[0] and signs.are_names(self.row) and self._stands_out
        if not self.has_names:  # Sizes or dates may be names too.
            heading = self.apart or (" " in top[0] and self._width > 2)
            return len(top) == 1 < self._width and heading
        if self._width > len(top):
            return not any(map(signs.is_value, filled(self.row)))
        return self._is_phrase(self.above[0]) and (self.apart or self._typed)

    def may_cost_a_row(self) -> bool:
        """Whether it may still be a row, under a header that leaves columns unnamed."""
        if self._has_usual_names:
            return False
        title, *details = self.above
        full = [row for row in self.above if len(row) == len(self.row) and not signs.is_prose(row)]
        # A sheet pads all of a title. Under one that is not padded, a full row is the table's.
        if len(title) != len(self.row) and not all(
            signs.is_remark(row) and len(filled(row)) > 1 for row in full
        ):
            return True
        if signs.names_only_values(self.row, self.below):
            return False
        words = [row for row in details if not (signs.is_remark(row) or " " in filled(row)[0])]
        if self._width > 2:
            return len(words) > 1 and not self._stands_out
        # Two names are little to go by.
        if words or not self.below:
            return True
        return bool(full) and not (self._has_title_word and (self.apart or self._typed))

    def opens_a_table(self) -> bool:
        """Whether it looks like a header in spite of the rows above, however wide they are."""
        if not self.below or signs.holds_data(self.row) or all(map(signs.is_identifier, self._top)):
            return False
        if len(self._top) >= self._width and signs.usual_names(self._top):
            return False
        if len(self.above) > FEW_ROWS and not self.apart:
            return False
        return self._follows_a_title() and self._fits()

    def _follows_a_title(self) -> bool:
        """A word such as `name` or `Report` is a cell in many clean tables, so it takes more."""
        title, *details = self.above
        if self.apart and self._names_new_values:
            return True
        usual = self._has_usual_names
        if usual and signs.usual_names(self.row) > 1 and self.apart:
            return True
        if not all(map(signs.is_remark, details)):
            return False
        if usual and signs.usual_names(self.row) > 1 and (self._typed or self._width > 2):
            return True
        labelled = signs.is_labelled(title)
        labelled = labelled and not any(map(signs.is_labelled, [self.row, *self.below]))
        if labelled or self._is_phrase(title):
            return self.apart or usual or self._stands_out
        if self.apart:
            return usual or self._has_title_word
        return self._has_title_word and len(self._top) == 1 and (usual or self._typed)

    @cached_property
    def has_names(self) -> bool:
        return self._width > 1 and signs.are_names(self.row)

    @property
    def _has_usual_names(self) -> bool:
        """Whether half of its cells are words such as `id`, of which the other rows have none."""
        if signs.usual_names(self.row) * 2 < self._width:
            return False
        names = (row for row in self.above if not signs.is_remark(row))
        return not any(map(signs.usual_names, [*names, *self.below]))

    @property
    def _has_title_word(self) -> bool:
        return bool(signs.TITLE_WORD.search(self._top[0])) and not signs.usual_names(self._top)

    @property
    def _names_new_values(self) -> bool:
        """Whether it names numbers or dates, in a column that held none of their kind so far."""
        above, below = (signs.columns(self.row, rows) for rows in (self.above, self.below))
        new = [
            None if signs.kinds(over) & signs.kinds(under) else name
            for (name, over), (_, under) in zip(above, below, strict=True)
        ]
        return signs.are_names(self.row) and signs.names_values(new, self.below)

    @cached_property
    def _top(self) -> list[str]:
        return filled(self.above[0])

    @cached_property
    def _width(self) -> int:
        return len(filled(self.row))

    @cached_property
    def _typed(self) -> bool:
        return signs.names_values(self.row, self.below)

    @property
    def _stands_out(self) -> bool:
        return self._typed or signs.names_texts(self.row, self.below)

    @property
    def _opens_a_lone_column(self) -> bool:
        rows = [*self.above, self.row, *self.below]
        return self.apart and len(self.above) == 1 and all(extent(row) == 1 for row in rows)

    @property
    def _under_a_list(self) -> bool:
        """Whether the rows above read as one column: single words, or more rows than below."""
        if len(self.above) < 2 or any(len(filled(row)) > 1 for row in self.above):
            return False
        words = not any(" " in filled(row)[0] for row in self.above)
        return words or len(self.above) > len(self.below) + 2

    def _fits(self) -> bool:
        least, most = extent(self.row), len(self.row)
        fitting = sum(len(other) >= least and extent(other) <= most for other in self.below)
        return fitting * 3 >= len(self.below) * 2

    def _is_phrase(self, row: Cells) -> bool:
        """Whether its commas are punctuation, which can't be told where the table is spaced too."""
        if not signs.is_prose(row) or signs.is_prose(self.row):
            return False
        return sum(map(signs.is_prose, [*self.above[1:], *self.below])) * 2 <= len(self.below)

    def _may_stand_above(self, row: Cells) -> bool:
        count, full = len(filled(row)), self._width
        if self._is_phrase(row):
            return True
        if len(row) != len(self.row):
            return count < full or signs.is_remark(row)
        # As wide as the table, it may be a header that leaves a column or two unnamed.
        if count == len(row) - 1 and not (row[0] or "").strip():
            return False
        if count == full:
            return signs.is_labelled(row) or (self.apart and signs.is_remark(row))
        return count * 2 <= full or (count < full and signs.is_remark(row))
