"""Many small files as one block, since each block has a cost that a small file does not repay."""

from collections.abc import Iterable, Iterator
from itertools import accumulate

import numpy as np

from donkey.core.errors import DataError
from donkey.formats.csv.blocks import Block, Part
from donkey.formats.csv.mending import cut
from donkey.formats.csv.reading import BLOCK_BYTES, CsvFile


def blocks_of(files: Iterable[CsvFile]) -> Iterator[Block]:
    """The blocks of all the files, in order. Each file need be open only until the next."""
    small: list[CsvFile] = []
    size = 0
    try:
        for file in files:
            if small and (not file.ended or file.layout != small[0].layout or size > BLOCK_BYTES):
                yield from _merged(small)
                small, size = [], 0
            if file.ended:
                small.append(file)
                size += len(file.rows_text())
            else:
                yield from file.blocks()
    except DataError:
        yield from _merged(small)  # Their rows, and their faults, come first.
        raise
    yield from _merged(small)


def _merged(files: list[CsvFile]) -> Iterator[Block]:
    if len(files) < 2:
        for file in files:
            yield from file.blocks()
        return
    layout, texts = files[0].layout, [file.rows_text() for file in files]
    starts = list(accumulate(map(len, texts), initial=0))
    parts = [Part(f.source, f.line, start) for f, start in zip(files, starts, strict=False)]
    text = b"".join(texts)
    block = Block(text, cut(text, layout.dialect, last=True), layout, parts)
    if np.array_equal(block.borders[np.searchsorted(block.borders, starts)], starts):
        yield block
    else:  # A quote that one file leaves open ran on into the next.
        yield from _merged(files[: len(files) // 2])
        yield from _merged(files[len(files) // 2 :])
