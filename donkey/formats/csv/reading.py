"""Reading CSV files, block by block."""

import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import accumulate

import numpy as np

from donkey.core.batch import BadRow
from donkey.core.errors import DataError
from donkey.formats import table_text
from donkey.formats.csv.dialect import CsvKeys, delimiter_of
from donkey.formats.csv.grammar import Kind, grammar_of
from donkey.formats.csv.layout import Layout, find_layout
from donkey.formats.csv.parsing import Block, FileSpan, find_text_in_quotes
from donkey.formats.csv.scanning import split_records
from donkey.formats.table_text import LINE, TableText, count_lines, whole_lines
from donkey.sniffing.cells import Cells

NUMBER = re.compile(rb"[^\r\n]*?(?<!\w)\d")
"""A line that holds one, which `m2` or `Q1` is not."""


class CsvFile:
    """An open file, read as far as its header.

    `usual` is the likeliest delimiter, and `like` the file before it in a glob.
    """

    def __init__(self, text: TableText, keys: CsvKeys, usual: str, like: "CsvFile | None") -> None:
        self.text, self.source = text, text.source
        self._keys = keys
        self.layout: Layout = self._find_layout(usual, like)
        self._top: bytes = text.held[: self.layout.size]
        text.take(len(self._top), count_lines(self._top))
        self._first_rows: bytes = text.head()
        self._footer: list[BadRow] = []
        self._cut_footer()

    def blocks(self) -> Iterator[Block | BadRow]:
        """Its rows, between the units and the footer that it may have."""
        text = self.text
        if self.layout.units:
            yield self.layout.units
        while True:
            records = split_records(text.held, self.layout.dialect, last=text.ended)
            if records.size:
                yield Block(text.held, records, self.layout, [FileSpan(self.source, text.line)])
                text.take(records.size, records.lines)
            if text.ended:
                break
            self._read_more()
            self._cut_footer()
        yield from self._footer

    def all_rows(self) -> bytes | None:
        """The text of its rows, if it has all been read and has no units or footer."""
        is_plain = self.text.ended and not (self.layout.units or self._footer)
        return self.text.held if is_plain else None

    def text_in_quotes(self, nulls: Sequence[str], before: tuple[str, ...]) -> tuple[str, ...]:
        """The spellings of null that are text when quoted. `before`: those of the file before."""
        text, quote = self.text, self.layout.dialect.quote
        if text.ended and not any(f"{quote}{t}{quote}".encode() in text.held for t in nulls):
            return before  # It makes no difference, and lets small files be parsed as one.
        return find_text_in_quotes(nulls, self.layout.dialect, self._top, self._first_rows)

    def _cut_footer(self) -> None:
        if self.text.ended:
            dialect = self.layout.dialect
            blank, quote = b" \t\r\n" + dialect.delimiter.encode(), dialect.quote.encode()
            self._footer = self.text.cut_footer(self._rows_in, self._first_rows, blank, quote)

    def _rows_in(self, text: bytes) -> Iterator[Cells]:
        grammar = grammar_of(self.layout.dialect)
        for kind, start, end in grammar.records(text, 0, last=True):
            if kind is not Kind.COMMENT:
                cells = grammar.cells(text[start:end]) if kind is Kind.RECORD else []
                yield [(cell or b"").decode() for cell in cells]

    def _read_more(self) -> None:
        key = f"{self._keys.prefix}.quote"
        self.text.read_more(f"Is a quote never closed? If it is plain text, set {key}=none")

    def _find_layout(self, usual: str, like: "CsvFile | None") -> Layout:
        text = self.text
        if like and like._is_a_model_for(text.held):
            return like.layout
        while True:
            head = whole_lines(text.held)
            if layout := find_layout(head, self._keys, self.source, usual=usual, whole=text.ended):
                return layout
            if text.ended:
                return self._layout_of_nothing(usual)
            self._read_more()

    def _is_a_model_for(self, text: bytes) -> bool:
        """Whether a file that starts with this text has the same layout, with no finding out."""
        layout, top = self.layout, self._top
        delimiter = layout.dialect.delimiter.encode()
        plain = not (layout.padding or layout.dialect.spaced or layout.units)
        whole = top.endswith(b"\n") and not top.rstrip(b" \r\n").endswith(delimiter)
        if not (plain and whole and self._keys.has_header and len(layout.names) > 1):
            return False
        if not (text.startswith(top) and (row := LINE.match(text, len(top)))):
            return text == top
        if row[0].count(delimiter) >= len(layout.names) and row[0].rstrip().endswith(delimiter):
            return False
        # Units may stand where this file has its first numbers.
        return bool(NUMBER.match(row[0]) or not NUMBER.match(self._first_rows))

    def _layout_of_nothing(self, usual: str) -> Layout:
        keys = self._keys
        if keys.columns and not keys.has_header:
            return Layout(
                keys.dialect(delimiter_of(keys.delimiter, keys.prefix) or usual), keys.columns
            )
        skipped = f" after {keys.prefix}.skip_lines={keys.skip_lines}" if keys.skip_lines else ""
        raise DataError(f"{self.source} is empty{skipped}: it has no header and no rows")


def blocks_of(files: Iterable[CsvFile]) -> Iterator[Block | BadRow]:
    """The blocks and bad rows of all the files, in order. Each need be open only until the next.

    Small files are merged, since each block has a cost that a small file does not repay.
    """
    small: dict[CsvFile, bytes] = {}
    layout, size = None, 0
    try:
        for file in files:
            text = file.all_rows()
            if small and (text is None or file.layout != layout or size > table_text.BLOCK_BYTES):
                yield from _merge(list(small), list(small.values()))
                small, size = {}, 0
            if text is None:
                yield from file.blocks()
            else:
                small[file], layout, size = text, file.layout, size + len(text)
    except DataError:
        yield from _merge(list(small), list(small.values()))  # Their rows and faults come first.
        raise
    yield from _merge(list(small), list(small.values()))


def _merge(files: list[CsvFile], texts: list[bytes]) -> Iterator[Block | BadRow]:
    if len(files) < 2:
        for file in files:
            yield from file.blocks()
        return
    layout = files[0].layout
    starts = list(accumulate(map(len, texts), initial=0))
    spans = [
        FileSpan(f.source, f.text.line, start) for f, start in zip(files, starts, strict=False)
    ]
    text = b"".join(texts)
    block = Block(text, split_records(text, layout.dialect, last=True), layout, spans)
    if np.array_equal(block.borders[np.searchsorted(block.borders, starts)], starts):
        yield block
    else:  # A quote that one file leaves open ran on into the next.
        half = len(files) // 2
        yield from _merge(files[:half], texts[:half])
        yield from _merge(files[half:], texts[half:])
