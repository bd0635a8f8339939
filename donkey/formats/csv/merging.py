"""Many small files as one block, since each block has a cost that a small file does not repay."""

from collections.abc import Iterable, Iterator
from itertools import accumulate

import numpy as np

from donkey.core.batch import BadRow
from donkey.core.errors import DataError
from donkey.formats.csv.blocks import Block, Part
from donkey.formats.csv.mending import cut
from donkey.formats.csv.reading import BLOCK_BYTES, CsvFile


def blocks_of(files: Iterable[CsvFile]) -> Iterator[Block | BadRow]:
    """The blocks and strays of all the files, in order. Each need be open only until the next."""
    small: dict[CsvFile, bytes] = {}
    layout, size = None, 0
    try:
        for file in files:
            text = file.all_rows()
            if small and (text is None or file.layout != layout or size > BLOCK_BYTES):
                yield from _merged(list(small), list(small.values()))
                small, size = {}, 0
            if text is None:
                yield from file.blocks()
            else:
                small[file], layout, size = text, file.layout, size + len(text)
    except DataError:
        yield from _merged(list(small), list(small.values()))  # Their rows and faults come first.
        raise
    yield from _merged(list(small), list(small.values()))


def _merged(files: list[CsvFile], texts: list[bytes]) -> Iterator[Block | BadRow]:
    if len(files) < 2:
        for file in files:
            yield from file.blocks()
        return
    layout = files[0].layout
    starts = list(accumulate(map(len, texts), initial=0))
    parts = [Part(f.source, f.line, start) for f, start in zip(files, starts, strict=False)]
    text = b"".join(texts)
    block = Block(text, cut(text, layout.dialect, last=True), layout, parts)
    if np.array_equal(block.borders[np.searchsorted(block.borders, starts)], starts):
        yield block
    else:  # A quote that one file leaves open ran on into the next.
        half = len(files) // 2
        yield from _merged(files[:half], texts[:half])
        yield from _merged(files[half:], texts[half:])
