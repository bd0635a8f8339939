"""Cuts one column after another out of the same text, which it copies only once."""

import nanoarrow as na
import numpy as np
import polars as pl

from donkey.core.views import LENGTH, MOST_IN_PLACE, OFFSET, TEXT_MASKS, VIEW, Flags, Integers


class Cutter:
    def __init__(self, text: bytes) -> None:
        padded = b"".join((bytes(4), text, bytes(16)))
        self._windows = np.ndarray(len(text) + 5, VIEW, padded, strides=(1,))
        self._buffers = [memoryview(padded)[4:], np.array([len(padded) - 4], np.int64)]

    def cut(self, starts: Integers, sizes: Integers, present: Flags | None = None) -> pl.Series:
        """A cell must split no character of the UTF-8, and a null's size must be 0."""
        views = self._windows[starts].view(np.int32)
        views &= TEXT_MASKS.take(sizes, mode="clip").view(np.int32)
        views[LENGTH::4] = sizes
        views[OFFSET::4] |= starts * (sizes > MOST_IN_PLACE)
        validity = None if present is None else np.packbits(present, bitorder="little")
        buffers = [validity, views, *self._buffers]
        cells = na.c_array_from_buffers(
            na.string_view(), len(starts), buffers, validation_level="none"
        )
        return pl.Series(cells)
