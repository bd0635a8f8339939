"""Finds where every value in a block of JSON lines starts and ends, and checks the syntax.

Marks are the brackets, commas, colons and line ends outside strings. Among the marks of one depth,
each is followed by a gap, which holds a key, a whole value or nothing.
"""

from dataclasses import dataclass

import numpy as np

from donkey.core.json_values import MOST_DEPTH
from donkey.core.views import Bytes, Flags, Integers
from donkey.formats import bits
from donkey.formats.bits import Bits

QUOTE, BACKSLASH, COMMA, COLON, NEWLINE, SPACE, TAB, RETURN = b'"\\,:\n \t\r'
OPEN_OBJECT, CLOSE_OBJECT, OPEN_ARRAY, CLOSE_ARRAY = b"{}[]"
CACHED_BYTES = 1 << 17
BRACE = 0x20
"""The bit that makes a brace of a square bracket."""

NOTHING, NULL, BOOLEAN, NUMBER, STRING, ARRAY, OBJECT = 0, 1, 2, 4, 8, 16, 32
ESCAPED = 64
"""Joins the kind of a value that has a backslash in it."""
KINDS = np.full(256, NUMBER, np.uint8)
"""By a gap's first byte."""
KINDS[list(b'ntf"[{')] = NULL, BOOLEAN, BOOLEAN, STRING, ARRAY, OBJECT
KINDS[list(b",:]}\n")] = NOTHING
ESCAPES = np.isin(np.arange(256), list(b'"\\/bfnrtu'))
NO_DIGIT = 1 << 16
HEX = np.full(256, NO_DIGIT, np.int32)
HEX[list(b"0123456789abcdefABCDEF")] = [*range(16), *range(10, 16)]


class Broken(Exception):
    """The lines that hold these places are not JSON. Each may be one byte past its fault."""

    def __init__(self, places: Integers) -> None:
        self.places = places


def refuse(places: Integers) -> None:
    if len(places):
        raise Broken(places)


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

    def __init__(self, lines: bytes) -> None:
        # A line end on each side, and room to look ahead. Levels count places without the first.
        end = b"\n" if lines and not lines.endswith(b"\n") else b""
        room = -(1 + len(lines) + len(end)) % 64 + 64
        self._data = b"".join((b"\n", lines, end, b" " * room))
        self._raw = np.frombuffer(self._data, np.uint8)
        quotes, backslashes, marks, spaces, controls = _classes(self._raw)
        self._escapes = bits.positions(backslashes, np.int32)
        if len(self._escapes):
            quotes &= ~self._escaped(backslashes)
        inside = bits.between(quotes)
        if (controls & inside).any():
            self._refuse_open_strings(quotes)
            refuse(bits.positions(controls & inside))
        marks &= ~inside
        self._spaces = spaces = spaces & ~inside
        solid = ~(marks | spaces)
        self._scalars = solid & (
            ~bits.after(solid) | quotes & inside | bits.after(quotes & ~inside)
        )
        # The room at the end follows a mark.
        self._spaces_lead = _count(spaces & bits.after(marks)) > 1
        self._spaces_trail = bool((spaces & bits.before(marks)).any())
        self.levels = self._levels(bits.positions(marks, np.int32))

    def _escaped(self, backslashes: Bits) -> Bits:
        """The characters that a backslash escapes, other than backslashes."""
        raw, at = self._raw, self._escapes
        if (backslashes & bits.after(backslashes)).any():
            unpaired = np.frombuffer(self._data.replace(b"\\\\", b"__"), np.uint8)
            (backslashes,) = bits.find(unpaired[:-1], BACKSLASH)
            at = bits.positions(backslashes)
        letters = raw.take(at + 1)
        refuse(at[~ESCAPES.take(letters)])
        if len(at := at[letters == ord("u")]):
            codes = sum(HEX.take(raw[2 + n :].take(at)) << 12 - 4 * n for n in range(4))
            refuse(at[codes >= NO_DIGIT])
            high, low = codes >> 10 == 0xD800 >> 10, codes >> 10 == 0xDC00 >> 10
            paired = high[:-1] & low[1:] & (np.diff(at) == len(r"\ud800"))
            refuse(at[(high | low) & ~(np.append(paired, False) | np.append(False, paired))])
        return bits.after(backslashes)

    def _refuse_open_strings(self, quotes: Bits) -> None:
        lines = np.flatnonzero(self._raw == NEWLINE)
        refuse(lines[:-1][np.diff(bits.count_before(quotes, lines)) % 2 == 1])

    def _levels(self, at: Integers) -> list[Level]:
        marks = self._raw.take(at)
        opens, closes = marks | BRACE == OPEN_OBJECT, marks | BRACE == CLOSE_OBJECT
        depths = np.cumsum(opens.view(np.int8) - closes.view(np.int8), dtype=np.int8).view(np.uint8)
        line_ends = np.flatnonzero(marks == NEWLINE)
        lines = at.take(line_ends)
        refuse(lines[:-1][np.diff(depths.take(line_ends)) != 0])
        refuse(at[depths > MOST_DEPTH])
        depths += closes
        levels = []
        for depth in range(depths.max() + 1):
            here = depths == depth
            levels.append(self._level(at[here], marks[here], nested=depth > 0))
        tokens = _count(self._scalars) + np.count_nonzero(opens)
        if tokens != sum(np.count_nonzero(level.kinds) for level in levels):
            # Some gap holds more than one.
            filled = np.sort(np.concatenate([lv.starts[lv.kinds != NOTHING] for lv in levels])) + 1
            found = bits.count_before(self._scalars, lines) + np.searchsorted(at[opens], lines)
            refuse(lines[:-1][np.diff(found - np.searchsorted(filled, lines)) != 0])
        return levels

    def _level(self, at: Integers, marks: Bytes, *, nested: bool) -> Level:
        starts, ends = at[:-1] + 1, at[1:]
        closes = marks | BRACE == CLOSE_OBJECT
        if self._spaces_lead:
            starts = self._past_spaces(starts, 1)
        if self._spaces_trail:
            ends = np.maximum(self._past_spaces(ends - 1, -1) + 1, starts)
        kinds = np.frombuffer(
            bytearray(self._raw.take(starts).data).translate(KINDS.data), np.uint8
        )
        kinds *= ~closes[:-1]
        refuse(at[:-1][_misplaced(marks, kinds)] if nested else at[marks != NEWLINE])
        gaps = np.searchsorted(at, self._escapes) - 1
        gaps = gaps[(gaps >= 0) & (gaps < len(kinds))]
        kinds[gaps[kinds.take(gaps) != NOTHING]] |= ESCAPED
        opens = marks | BRACE == OPEN_OBJECT
        return Level(
            starts - 1, ends - starts, kinds, np.flatnonzero(opens), np.flatnonzero(closes)
        )

    def _past_spaces(self, at: Integers, step: int) -> Integers:
        """From each place, the nearest that holds no space, going forwards or back."""
        at = at + _is_space(self._raw.take(at)) * np.int32(step)
        if len(further := np.flatnonzero(_is_space(self._raw.take(at)))):
            beside = bits.after if step > 0 else bits.before
            edges = bits.positions(beside(self._spaces) & ~self._spaces)
            at[further] = edges[np.searchsorted(edges, at[further]) - (step < 0)]
        return at


def _classes(raw: Bytes) -> Bits:
    """The sets of quotes, backslashes, marks, spaces and control characters."""
    sets = np.empty((5, len(raw) // 8), np.uint8)
    for start in range(0, len(raw), CACHED_BYTES):
        part = raw[start : start + CACHED_BYTES]
        braced = part | BRACE
        marks = braced == OPEN_OBJECT
        marks |= braced == CLOSE_OBJECT
        for mark in (COMMA, COLON, NEWLINE):
            marks |= part == mark
        classes = (part == QUOTE, part == BACKSLASH, marks, _is_space(part), part < SPACE)
        for found, flags in zip(sets, classes, strict=True):
            found[start // 8 : (start + len(part)) // 8] = np.packbits(flags, bitorder="little")
    return sets.view("<u8")


def _count(places: Bits) -> int:
    return int(np.bitwise_count(places).sum())


def _is_space(raw: Bytes) -> Flags:
    flags: Flags = (raw == SPACE) | (raw == TAB) | (raw == RETURN)
    return flags


def _misplaced(marks: Bytes, kinds: Bytes) -> Flags:
    """For each gap within containers, whether it, or the mark that ends it, can't stand there."""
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
    )
    return ~in_place
