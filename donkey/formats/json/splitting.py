"""Finds the borders between a container's items, without parsing them."""

import numpy as np

from donkey.formats import bits
from donkey.formats.json.text import (
    BACKSLASH,
    CLOSE_OBJECT,
    COMMA,
    NEWLINE,
    OPEN_OBJECT,
    QUOTE,
    RETURN,
    SPACE,
    TAB,
)
from donkey.formats.json.tokens import BRACE

STEPS = np.zeros(256, np.int8)
STEPS[list(b"[{")], STEPS[list(b"]}")] = 1, -1
# Like a line end, each of these may stand between tokens but not within a string.
WITHIN_A_LINE = bytes.maketrans(b"\r\n", b"\t\r")


def top_level_marks(data: bytes) -> np.ndarray:
    """Where the items end: at commas, and at the closing bracket if `data` reaches it.

    >>> top_level_marks(b'{"a":[1,2]},"],",3],4').tolist()
    [11, 16, 18]
    """
    at, marks, depth = _marks(data)
    is_end = (marks == COMMA) & (depth == 0)
    if len(closed := np.flatnonzero(depth < 0)):
        is_end[closed[0]], is_end[closed[0] + 1 :] = True, False
    return at[np.flatnonzero(is_end)]


def object_ends(data: bytes) -> np.ndarray:
    """Where each of a run of objects has its closing brace.

    >>> object_ends(b'{"a":{"b":"}"}} {} {').tolist()
    [14, 17]
    """
    at, marks, depth = _marks(data)
    return at[np.flatnonzero((marks != COMMA) & (depth == 0))]


def _marks(data: bytes) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The brackets and commas outside strings: their places, themselves, and the depth after."""
    raw = np.frombuffer(data, np.uint8)
    quotes, backslashes, commas = bits.find(raw, QUOTE, BACKSLASH, COMMA)
    if (backslashes & bits.after(backslashes)).any():
        return _marks(data.replace(b"\\\\", b"__"))
    opens, closes = bits.find(raw | np.uint8(BRACE), OPEN_OBJECT, CLOSE_OBJECT)
    in_text = bits.between(quotes & ~bits.after(backslashes))
    at = bits.positions((commas | opens | closes) & ~in_text)
    marks = raw.take(at)
    return at, marks, np.cumsum(STEPS.take(marks), dtype=np.int32)


def one_to_a_line(data: bytes, ends: np.ndarray) -> tuple[bytes, np.ndarray, int | None]:
    """The items as lines, how many line ends stood before each, and the first that is missing."""
    raw = np.frombuffer(data, np.uint8)
    starts = np.concatenate(([0], ends[:-1] + 1))
    starts += raw[starts] <= SPACE
    if len(spaced := np.flatnonzero(raw[starts] <= SPACE)):
        solid = raw > SPACE
        words = np.flatnonzero(solid[1:] > solid[:-1]) + 1
        starts[spaced] = words[np.searchsorted(words, starts[spaced])]
    text, line_ends = raw.copy(), _places(data, NEWLINE)
    text[_places(data, RETURN)], text[line_ends], text[ends] = TAB, RETURN, NEWLINE
    missing = np.flatnonzero(starts == ends)
    below = np.searchsorted(line_ends, starts)
    return text.tobytes(), below, int(missing[0]) if len(missing) else None


def _places(data: bytes, byte: int) -> np.ndarray:
    if byte not in data:
        return np.zeros(0, np.int64)
    return bits.positions(bits.find(np.frombuffer(data, np.uint8), byte)[0])
