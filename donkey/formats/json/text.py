"""A block of JSON lines, made ready to be scanned with NumPy."""

from collections.abc import Callable
from functools import cached_property, reduce

import numpy as np

from donkey.core.views import Bytes, Cutter, Flags, Integers
from donkey.formats import bits

QUOTE, BACKSLASH, COMMA, COLON, NEWLINE, SPACE, TAB, RETURN = b'"\\,:\n \t\r'
OPEN_OBJECT, CLOSE_OBJECT, OPEN_ARRAY, CLOSE_ARRAY = b"{}[]"
CACHED_BYTES = 1 << 19
ROOM = 256
"""How far a scan may look past the end."""
NO_ESCAPE = 0
STAND_INS = np.full(256, NO_ESCAPE, np.uint8)
"""For each letter after a backslash. Quotes and backslashes get bytes that UTF-8 never has."""
STAND_INS[list(b'"\\/bfnrtu')] = list(b"\xfe\xff/bfnrtu")
NO_DIGIT = 1 << 16
HEX = np.full(256, NO_DIGIT, np.int32)
HEX[list(b"0123456789abcdefABCDEF")] = [*range(16), *range(10, 16)]


class Broken(Exception):
    """The lines that hold these places are not JSON."""

    def __init__(self, places: Integers) -> None:
        self.places = places


def refuse(places: Integers) -> None:
    if len(places):
        raise Broken(places)


class Text:
    """In `raw`, every line has its end, and every quote opens or closes a string."""

    def __init__(self, lines: bytes) -> None:
        self.lines = lines
        self.size = len(lines) + (lines[-1:] not in b"\n")
        self.raw = np.empty(self.size + ROOM + -self.size % 64, np.uint8)
        self.raw[: len(lines)], self.raw[len(lines) :] = np.frombuffer(lines, np.uint8), SPACE
        self.raw[len(lines) : self.size] = NEWLINE
        self.escapes = self._escapes() if BACKSLASH in lines else np.zeros(0, np.int32)
        """At least one place in each string that has any."""

    @cached_property
    def cutter(self) -> Cutter:
        return Cutter(self.lines)

    def sets(self, classes: Callable[[Bytes], tuple[Flags, ...]]) -> list[bits.Bits]:
        """Where the bytes of each class stand. A part at a time stays in the processor's cache."""
        parts = (self.raw[at : at + CACHED_BYTES] for at in range(0, len(self.raw), CACHED_BYTES))
        packed = [[np.packbits(flags, bitorder="little") for flags in classes(p)] for p in parts]
        return [np.concatenate(each).view(bits.WORD) for each in zip(*packed, strict=True)]

    def windows(self, starts: Integers, width: int) -> Bytes:
        """So many bytes from each place, end to end."""
        each = np.ndarray(len(self.raw) - width + 1, f"V{width}", self.raw, strides=(1,))
        return each[starts].view(np.uint8)

    def _escapes(self) -> Integers:
        raw = self.raw
        at = bits.positions(self.sets(lambda part: (part == BACKSLASH,))[0], np.int32)
        if (follows := np.diff(at, prepend=-2) == 1).any():
            at = at[(at - np.maximum.accumulate(at * ~follows)) % 2 == 0]
        letters = STAND_INS.take(raw[1:].take(at))
        refuse(at[letters == NO_ESCAPE])
        raw[1:].put(at, letters)
        if not (is_code := letters == ord("u")).any():
            return at
        coded = at[is_code]
        digits = (HEX.take(raw[2 + n :].take(coded)) << 12 - 4 * n for n in range(4))
        codes: Integers = reduce(np.add, digits)
        refuse(coded[codes >= NO_DIGIT])
        high, low = codes >> 10 == 0xD800 >> 10, codes >> 10 == 0xDC00 >> 10
        runs_on = np.diff(coded) == len(r"\ud800")
        paired = high[:-1] & low[1:] & runs_on
        refuse(coded[(high | low) & ~(np.append(paired, False) | np.append(False, paired))])
        return np.concatenate((at[~is_code], coded[np.append(True, ~runs_on)]))
