"""Text in blocks of whole lines, for formats that hold a record on each."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np
import polars as pl

from donkey.core.batch import positions
from donkey.core.errors import DataError
from donkey.core.origin import locate_positions
from donkey.files.decoding import Undecodable

BLOCK_BYTES = 2 << 20
MOST_RECORD_BYTES = 32 << 20
MOST_CELLS = 2_000_000
"""In one batch. Short lines with many columns would else swell into nulls."""


@dataclass(frozen=True)
class Block:
    """`count` lines. It is the Origin of their rows, and an id is a position among them."""

    source: str | pl.Series
    """Its name, or that of each line's."""
    data: bytes
    count: int
    lines: int | pl.Series
    """The number of the first line in the source, or of each."""
    is_multiline: bool = False
    """Whether a record may have spanned lines, whose ends are now carriage returns."""
    unit = "line"

    def split(self) -> pl.Series:
        return split_lines(self.data)

    def join(self, *later: "Block") -> "Block":
        """With the blocks that follow it, in its own source or in others."""
        blocks = self, *later
        places = [block.locate(positions(block.count)) for block in blocks]
        sources, lines = map(pl.concat, zip(*places, strict=True))
        data = b"".join(block.data.removesuffix(b"\n") + b"\n" for block in blocks)
        is_multiline = any(block.is_multiline for block in blocks)
        return Block(sources, data, len(lines), lines, is_multiline)

    def pieces(self, columns: int) -> Iterator["Block"]:
        """The block, or parts of it, each small enough to be a batch of so many columns."""
        size = MOST_CELLS // columns + 1
        if self.count <= size:
            yield self
            return
        lines = self.data.split(b"\n")
        for start in range(0, self.count, size):
            count = min(size, self.count - start)
            data = b"\n".join(lines[start : start + count]) + b"\n"
            sources, numbers = self.locate(positions(count) + start)
            yield Block(sources, data, count, numbers, self.is_multiline)

    def locate(self, ids: pl.Series) -> tuple[pl.Series, pl.Series]:
        return locate_positions(self.source, self.lines, ids)

    def texts(self, ids: pl.Series) -> list[str]:
        texts = self.split().gather(ids)
        if self.is_multiline:
            texts = texts.str.strip_chars().str.replace_all("\r", "\n")
        return texts.to_list()

    def error(self, at: int, reason: str) -> DataError:
        source, line = (each.item() for each in self.locate(pl.Series([at])))
        return DataError(f"{source}, line {line}: {reason}")


def blocks_of_lines(chunks: Iterable[bytes], source: str, prefix: str) -> Iterator[Block]:
    """Only the last block can lack its last line end."""
    held, line = b"", 1
    try:
        for chunk in chunks:
            chunk = with_line_feeds(chunk)
            end = chunk.rfind(b"\n") + 1
            if len(held) + (chunk.find(b"\n") if end else len(chunk)) > MOST_RECORD_BYTES:
                raise too_long(source, line)
            if not end:
                held += chunk
                continue
            count = line_ends_in(chunk)
            yield Block(source, held + memoryview(chunk)[:end], count, line)
            held, line = chunk[end:], line + count
    except Undecodable as fault:
        raise fault.at(source, line, prefix) from None
    if held:
        yield Block(source, held, 1, line)


def split_lines(data: bytes) -> pl.Series:
    if data.startswith((b"{", b" ")):
        return pl.read_lines(data).to_series()
    # Polars would take some first letters for the mark of compressed data.
    return pl.read_lines(b"\n" + data).to_series().slice(1)


def line_ends_in(data: bytes) -> int:
    """How many line feeds. NumPy counts them several times as fast as `bytes.count`."""
    if b"\n" not in data:
        return 0
    return int(np.count_nonzero(np.frombuffer(data, np.uint8) == ord("\n")))


def with_line_feeds(chunk: bytes) -> bytes:
    """Every kind of line end as a line feed."""
    return chunk.replace(b"\r\n", b"\n").replace(b"\r", b"\n") if b"\r" in chunk else chunk


def too_long(source: str, line: int) -> DataError:
    return DataError(
        f"{source}, line {line}: the record is longer than the limit"
        f" of {MOST_RECORD_BYTES >> 20} MB"
    )
