"""What CSV and fixed width share: a table's text, less the lines above and below its rows."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import BinaryIO

import polars as pl

from donkey.core.batch import BadRow, Batch
from donkey.files.decoding import Undecodable, utf8_chunks
from donkey.formats.lines import MOST_RECORD_BYTES, too_long
from donkey.sniffing.cells import Cells
from donkey.sniffing.footer import (
    MOST_FOOTER_LINES,
    FilledRow,
    filled_rows,
    find_footer,
    hold_back_footer,
)
from donkey.sniffing.keys import RowKeys

# Whatever its size, a block costs about 1.5 ms of Polars' plans and hand-overs between threads.
BLOCK_BYTES = 4 << 20
HEAD_BYTES = 1 << 18
NEARBY_BYTES = 1 << 10
LINE = re.compile(rb"[^\r\n]*+(?:\r\n?|\n)")
TEXT_ON_A_LINE = re.compile(rb"[\w\x80-\xff][^\r\n]*+")

RowParser = Callable[[bytes], Iterable[Cells]]
"""The rows in some whole lines, empty ones too."""


class TableText:
    """A file after `skip_lines`. `held` is what has been read and not yet taken."""

    def __init__(self, stream: BinaryIO, source: str, keys: RowKeys, encoding: str) -> None:
        self.source = source
        self.held = b""
        self.line = 1
        """The number of the first line that is held."""
        self.ended = False
        """Whether all the rest is held. It then ends with a line end, and holds any footer."""
        self.lacks_last_line_end = False
        self._keys = keys
        self._undecodable: Undecodable | None = None
        chunks = self._skip_lines(utf8_chunks(stream, encoding, BLOCK_BYTES))
        self._chunks = hold_back_footer(chunks, _filled_lines, keys)
        self._fill(HEAD_BYTES)

    def take(self, size: int, lines: int) -> None:
        """Pass over so many bytes, which are so many lines."""
        self.held, self.line = self.held[size:], self.line + lines

    def head(self) -> bytes:
        """The first lines that are held."""
        return whole_lines(self.held[:HEAD_BYTES])

    def read_more(self, long_record_hint: str = "") -> None:
        """Refuses to, if what is held can't become a record."""
        if self._undecodable:
            line = self.line + count_lines(self.held)
            raise self._undecodable.at(self.source, line, self._keys.prefix)
        if len(self.held) > MOST_RECORD_BYTES:
            error = too_long(self.source, self.line)
            error.add_hint(long_record_hint)
            raise error
        self._fill(max(BLOCK_BYTES * 3 // 4, min(len(self.held) * 2, MOST_RECORD_BYTES) + 1))

    def cut_footer(
        self, parse: RowParser, head: bytes, blank: bytes, quote: bytes = b""
    ) -> list[BadRow]:
        """Drop the footer of a file that has ended. Unless a key states it, it is bad rows.

        `head` has the table's first rows, and a line of `blank` bytes is empty.
        """
        text, keys = self.held, self._keys
        if keys.skip_footer is not None:
            end = len(text)
            for _ in range(min(keys.skip_footer, len(text))):
                end = _last_filled_line(text, end, blank)[0]
            self.held = text[:end]
            return []
        spans: list[tuple[int, int]] = []

        def rows_upwards() -> Iterator[FilledRow]:
            for row, span in _rows_upwards(text, parse, blank, quote):
                spans.append(span)
                yield row

        faults = find_footer(rows_upwards(), lambda: filled_rows(parse(head)), keys)
        if not faults:
            return []
        spans = spans[: len(faults)][::-1]
        self.held = text[: spans[0][0]]
        first = self.line + count_lines(self.held)
        lines = (first + count_lines(text[len(self.held) : start]) for start, _ in spans)
        return [
            BadRow(0, self.source, "line", line, text[start:end].rstrip(b"\r\n").decode(), fault)
            for line, (start, end), fault in zip(lines, spans, faults, strict=True)
        ]

    def _fill(self, size: int) -> None:
        pieces = [self.held]
        try:
            while sum(map(len, pieces)) < size and not (self.ended or self._undecodable):
                chunks, self.ended = next(self._chunks)
                pieces += chunks
        except Undecodable as fault:
            self._undecodable = fault  # The rows before it may be all that is wanted.
        pieces = list(filter(None, pieces))
        if self.ended and pieces and not pieces[-1].endswith((b"\n", b"\r")):
            self.lacks_last_line_end = True
            pieces.append(b"\n")
        self.held = b"".join(pieces)

    def _skip_lines(self, chunks: Iterator[bytes]) -> Iterator[bytes]:
        left = self._keys.skip_lines or 0
        for chunk in chunks:
            start = 0
            while left and (line := LINE.match(chunk, start)):
                left, start, self.line = left - 1, line.end(), self.line + 1
            if not left:
                yield chunk[start:]


def batch_of_bad_row(row: BadRow, names: Sequence[str]) -> Batch:
    """A batch of text columns that holds nothing but this bad row."""
    batch = Batch.of(pl.DataFrame(schema=dict.fromkeys(names, pl.String)), row.source)
    batch.ledger.bad.append(row)
    return batch


def count_lines(text: bytes) -> int:
    return text.count(b"\n") + text.count(b"\r") - text.count(b"\r\n")


def whole_lines(text: bytes) -> bytes:
    return text[: start_of_line(text, 0, len(text))]


def start_of_line(text: bytes, start: int, end: int) -> int:
    """The position after the last line end between the two, or else `start`."""
    while end > start:
        near = max(end - NEARBY_BYTES, start)
        if found := max(text.rfind(b"\n", near, end), text.rfind(b"\r", near, end)) + 1:
            return found
        end = near
    return start


def _filled_lines(chunk: bytes) -> Iterator[object]:
    """Those that end in this chunk, and are empty under no delimiter."""
    return (line for line in TEXT_ON_A_LINE.finditer(chunk) if line.end() < len(chunk))


def _last_filled_line(text: bytes, end: int, blank: bytes) -> tuple[int, int]:
    """Where the last line before `end` that is not empty starts and ends; or 0 and 0."""
    while end:
        near = max(end - NEARBY_BYTES, 0)
        end = near + len(text[near:end].rstrip(blank))
        if end > near:
            line = LINE.match(text, end)
            return start_of_line(text, 0, end), line.end() if line else len(text)
    return 0, 0


def _rows_upwards(
    text: bytes, parse: RowParser, blank: bytes, quote: bytes
) -> Iterator[tuple[FilledRow, tuple[int, int]]]:
    """The last rows, each with its place in the text, for as long as they can be told apart."""
    start, end = _last_filled_line(text, len(text), blank)
    lines = 1
    while end and lines <= MOST_FOOTER_LINES:
        above = _last_filled_line(text, start, blank)
        if quote and text.count(quote, start, end) % 2 and start:  # A cell of several lines.
            start, lines = above[0], lines + 1
            continue
        rows = list(parse(text[start:end]))
        if len(rows) > 1:
            return
        for row in filled_rows(rows):
            yield FilledRow(row.cells, apart=above[1] < start, lines=lines), (start, end)
            lines = 0
        (start, end), lines = above, lines + 1
