"""Telling a title from a short header. A wrong guess costs rows, so it takes several signs."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from donkey.formats import signs
from donkey.formats.signs import Cells, extent, filled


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

    def opens_a_table(self) -> bool:
        """Whether, after an empty row, it names numbers in a column that held none so far."""
        if not (self.apart and self.has_names) or all(map(signs.is_identifier, self._top)):
            return False
        new = [
            None if signs.holds_data([row[at] for row in self.above if len(row) > at]) else name
            for at, name in enumerate(self.row)
        ]
        return signs.names_values(new, self.below) and self._fits()

    @cached_property
    def has_names(self) -> bool:
        return self._width > 1 and signs.are_names(self.row)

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
