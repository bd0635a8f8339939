"""Finds where every value in a block of JSON lines starts and ends, and checks the syntax.

Marks are the brackets, commas, colons and line ends outside strings. Among the marks of one depth,
each is followed by a gap, which holds a key, a whole value or nothing.
"""

from dataclasses import dataclass

import numpy as np

from donkey.core.views import Bytes, Flags, Integers
from donkey.formats import bits
from donkey.formats.bits import Bits
from donkey.formats.json.text import (
    CLOSE_ARRAY,
    CLOSE_OBJECT,
    COLON,
    COMMA,
    NEWLINE,
    OPEN_ARRAY,
    OPEN_OBJECT,
    QUOTE,
    RETURN,
    SPACE,
    TAB,
    Text,
    refuse,
)
from donkey.types.json_values import MOST_DEPTH

BRACE = 0x20
"""The bit that makes a brace of a square bracket."""

NOTHING, NULL, BOOLEAN, NUMBER, STRING, ARRAY, OBJECT = 0, 1, 2, 4, 8, 16, 32
ESCAPED = 64
"""Joins the kind of a value that has a backslash in it."""
KINDS = np.full(256, NUMBER, np.uint8)
"""By a gap's first byte."""
KINDS[list(b'ntf"[{')] = NULL, BOOLEAN, BOOLEAN, STRING, ARRAY, OBJECT
KINDS[list(b",:]}\n")] = NOTHING


def kinds_at(raw: Bytes, starts: Integers) -> Bytes:
    return KINDS.take(raw.take(starts))


@dataclass(frozen=True)
class Level:
    """The gaps at one depth, without their outer spaces."""

    starts: Integers
    sizes: Integers
    kinds: Bytes
    opens: Integers
    """For each container of this depth, its first gap."""
    closes: Integers
    """And the one past its last."""


class Tokens:
    """Raises Broken, unless all is well but perhaps the spelling of numbers and bare words."""

    def __init__(self, text: Text) -> None:
        self._raw, self._escapes = text.raw, text.escapes
        quotes, marks, spaces, controls = text.sets(_classes)
        inside = bits.between(quotes)
        if (controls & inside).any():
            self._refuse_open_strings(quotes)
            refuse(bits.positions(controls & inside))
        marks &= ~inside
        self._spaces = spaces = spaces & ~inside
        solid = ~(marks | spaces)
        by_a_quote = quotes & inside | bits.after(quotes & ~inside)
        self._scalars = solid & (~bits.after(solid) | by_a_quote)
        """Where each string, number or bare word starts."""
        # The room at the end follows a mark.
        self._spaces_lead = (
            bits.count(spaces & bits.after(marks)) > 1 or _is_space(self._raw[:1])[0]
        )
        self._spaces_trail = bool((spaces & bits.before(marks)).any())
        self.levels = self._levels(bits.positions(marks, np.int32))

    def _refuse_open_strings(self, quotes: Bits) -> None:
        lines = np.flatnonzero(self._raw == NEWLINE)
        refuse(lines[np.diff(bits.count_before(quotes, lines), prepend=0) % 2 == 1])

    def _levels(self, at: Integers) -> list[Level]:
        marks = self._raw.take(at)
        opens, closes = marks | BRACE == OPEN_OBJECT, marks | BRACE == CLOSE_OBJECT
        depths = np.cumsum(opens.view(np.int8) - closes.view(np.int8), dtype=np.int8).view(np.uint8)
        line_ends = np.flatnonzero(marks == NEWLINE)
        lines = at.take(line_ends)
        refuse(lines[np.diff(depths.take(line_ends), prepend=0) != 0])
        refuse(at[depths > MOST_DEPTH])
        depths += closes
        refuse(at[(depths == 0) & (marks != NEWLINE)])
        # The first line has no line end before it.
        levels = [self._level(np.insert(lines, 0, -1), np.full(len(lines) + 1, NEWLINE, np.uint8))]
        for depth in range(1, int(depths.max(initial=0)) + 1):
            here = depths == depth
            levels.append(self._level(at[here], marks[here]))
        tokens = bits.count(self._scalars) + np.count_nonzero(opens)
        if tokens != sum(np.count_nonzero(level.kinds) for level in levels):
            # Some gap holds more than one.
            filled = np.sort(np.concatenate([lv.starts[lv.kinds != NOTHING] for lv in levels]))
            found = bits.count_before(self._scalars, lines) + np.searchsorted(at[opens], lines)
            refuse(lines[np.diff(found - np.searchsorted(filled, lines), prepend=0) != 0])
        return levels

    def _level(self, at: Integers, marks: Bytes) -> Level:
        starts, ends = at[:-1] + 1, at[1:]
        closes = marks | BRACE == CLOSE_OBJECT
        if self._spaces_lead:
            starts = self._past_spaces(starts, 1)
        if self._spaces_trail:
            ends = np.maximum(self._past_spaces(np.maximum(ends - 1, 0), -1) + 1, starts)
        kinds = kinds_at(self._raw, starts)
        kinds *= ~closes[:-1]
        refuse(at[1:][_misplaced(marks, kinds)])
        gaps = np.searchsorted(at, self._escapes) - 1
        gaps = gaps[(gaps >= 0) & (gaps < len(kinds))]
        kinds[gaps[kinds.take(gaps) != NOTHING]] |= ESCAPED
        opens = marks | BRACE == OPEN_OBJECT
        return Level(starts, ends - starts, kinds, np.flatnonzero(opens), np.flatnonzero(closes))

    def _past_spaces(self, at: Integers, step: int) -> Integers:
        """From each place, the nearest that holds no space, going forwards or back."""
        at = at + _is_space(self._raw.take(at)) * np.int32(step)
        if len(further := np.flatnonzero(_is_space(self._raw.take(at)))):
            beside = bits.after if step > 0 else bits.before
            edges = bits.positions(beside(self._spaces) & ~self._spaces)
            edges = np.insert(edges, 0, -1)  # For spaces at the very start.
            at[further] = edges[np.searchsorted(edges, at[further]) - (step < 0)]
        return at


def _classes(part: Bytes) -> tuple[Flags, ...]:
    """Quotes, marks, spaces and control characters."""
    braced = part | BRACE
    marks = braced == OPEN_OBJECT
    marks |= braced == CLOSE_OBJECT
    for mark in (COMMA, COLON, NEWLINE):
        marks |= part == mark
    return part == QUOTE, marks, _is_space(part), part < SPACE


def _is_space(raw: Bytes) -> Flags:
    flags: Flags = (raw == SPACE) | (raw == TAB) | (raw == RETURN)
    return flags


def _misplaced(marks: Bytes, kinds: Bytes) -> Flags:
    """For each gap, whether it, or the mark that ends it, can't stand there."""
    left, right = marks[:-1], marks[1:]
    is_value, is_key = left == COLON, right == COLON
    starts_member = (left == OPEN_OBJECT) | (left == COMMA) & np.roll(is_value, 1)
    starts_item = (left == OPEN_ARRAY) | (left == COMMA) & ~starts_member
    filled, more = kinds != NOTHING, right == COMMA
    in_place: Flags = (
        starts_member & is_key & (kinds == STRING)
        | is_value & filled & (more | (right == CLOSE_OBJECT))
        | starts_item & filled & (more | (right == CLOSE_ARRAY))
        | ~filled & (left == OPEN_OBJECT) & (right == CLOSE_OBJECT)
        | ~filled & (left == OPEN_ARRAY) & (right == CLOSE_ARRAY)
        | (left | BRACE == CLOSE_OBJECT)
        | (left == NEWLINE)
    )
    return ~in_place
