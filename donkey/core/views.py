"""Columns of text as NumPy sees them, with no copy either way.

Polars keeps text as Arrow's string views: 16 bytes a cell. The first four are its length. Text of
up to 12 bytes follows in place, padded with zeros. Longer text leaves its first four bytes there,
then the number of the buffer that holds it, and its offset in that buffer.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

Bytes = NDArray[np.uint8]
Flags = NDArray[np.bool_]
Integers = NDArray[np.signedinteger]

VIEW = np.dtype("V16")
MOST_IN_PLACE = 12
# Shorter runs take longer to hand on one by one than to copy.
SHORTEST_RUN = 64
WORTH_A_VIEW = 1_000
LENGTH, PREFIX, BUFFER, OFFSET = range(4)
# By a cell's length, the bytes of its view that are text. The last is for every longer cell.
TEXT_MASKS = np.array(
    [bytes(4) + (b"\xff" * length).ljust(12, b"\0") for length in (*range(13), 4)], VIEW
)


class Cutter:
    """Cuts cells out of valid UTF-8. A column with a long cell keeps all of that text alive."""

    def __init__(self, text: bytes) -> None:
        padded = b"".join((bytes(4), text, bytes(16)))
        self._windows = np.ndarray(len(text) + 5, VIEW, padded, strides=(1,))
        self._buffers = [memoryview(padded)[4:], np.array([len(padded) - 4], np.int64)]

    def cut(self, starts: Integers, sizes: Integers, present: Flags | None = None) -> pl.Series:
        """A cell must lie inside the text and split no character, and a null's size must be 0."""
        views = self._windows[starts].view(np.int32)
        views &= TEXT_MASKS.take(sizes, mode="clip").view(np.int32)
        views[LENGTH::4] = sizes
        views[OFFSET::4] |= starts * (sizes > MOST_IN_PLACE)
        validity = None if present is None else np.packbits(present, bitorder="little")
        return _imported("string_view", len(starts), [validity, views, *self._buffers])


def unpacked(bits: NDArray[np.uint64]) -> pl.Series:
    """A boolean for each bit."""
    return _imported("bool_", len(bits) * 64, [None, bits])


def _imported(kind: str, count: int, buffers: list[object]) -> pl.Series:
    import nanoarrow as na

    schema = getattr(na, kind)()
    return pl.Series(na.c_array_from_buffers(schema, count, buffers, validation_level="none"))


class Chunk(NamedTuple):
    views: NDArray[np.int32]
    """Four numbers for each cell. Those of a null mean nothing."""
    buffers: list[memoryview]
    """They may also hold text that no cell refers to."""


def chunks_of(texts: pl.Series) -> Iterator[Chunk]:
    import nanoarrow as na

    for array in na.c_array_stream(texts):
        _, views, *buffers, _ = [memoryview(buffer) for buffer in array.view().buffers]
        numbers = np.frombuffer(views, np.int32).reshape(-1, 4)
        yield Chunk(numbers[array.offset : array.offset + array.length], buffers)


def as_one_text(texts: pl.Series, between: str = "\n") -> bytes:
    """The cells that are not null, as one run of UTF-8."""
    joined: bytes = texts.alias("").str.join(between).cast(pl.Binary).item()
    return joined


def runs_of(texts: pl.Series) -> Sequence[bytes | memoryview]:
    """The cells' UTF-8, end to end. Polars lays new lines so, and they then need no copy."""
    if len(texts) < WORTH_A_VIEW or texts.has_nulls():
        return [as_one_text(texts, "")]
    runs: list[memoryview] = []
    for views, buffers in chunks_of(texts):
        lengths, numbers, starts = views[:, LENGTH], views[:, BUFFER], views[:, OFFSET]
        ends = starts + lengths
        opens = np.ones(len(views), np.bool_)
        opens[1:] = (starts[1:] != ends[:-1]) | (numbers[1:] != numbers[:-1])
        is_scattered = len(runs) + np.count_nonzero(opens) > len(texts) // SHORTEST_RUN
        if is_scattered or (lengths <= MOST_IN_PLACE).any():
            return [as_one_text(texts, "")]
        spans = zip(numbers[opens], starts[opens], ends[np.roll(opens, -1)], strict=True)
        runs += (buffers[number][start:end] for number, start, end in spans)
    return runs


def uncopied(data: bytes) -> pl.Series:
    """A binary column of one cell."""
    return _imported("large_binary", 1, [None, np.array([0, len(data)], np.int64), data])
