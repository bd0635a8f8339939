"""Reading one CSV file, block by block."""

import re
from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import BinaryIO

from donkey.core.batch import BadRow
from donkey.core.errors import DataError
from donkey.core.paths import display
from donkey.files.decoding import Undecodable, utf8_chunks
from donkey.formats import strays
from donkey.formats.csv.blocks import Block, Part
from donkey.formats.csv.dialect import CsvKeys, delimiter_of
from donkey.formats.csv.grammar import LINE, Kind, grammar_of, start_of_line
from donkey.formats.csv.layout import Layout, find_layout
from donkey.formats.csv.lines import Skipping, count_lines, start_of_footer
from donkey.formats.csv.mending import cut, whole_lines
from donkey.formats.csv.nulls import nulls_that_quotes_undo
from donkey.formats.header import SAMPLE_ROWS
from donkey.formats.lines import MOST_RECORD_BYTES, too_long
from donkey.formats.signs import Cells, filled

# Each block costs Polars a plan and a hand-over between threads, so they are larger than usual.
BLOCK_BYTES = 3 << 20
HEAD_BYTES = 1 << 18
TAIL_BYTES = 1 << 16
NUMBER = re.compile(rb"[^\r\n]*?(?<!\w)\d")
"""A line that holds one, which `m2` or `Q1` is not."""


class CsvFile:
    """An open file, read as far as its header.

    `usual` is the likeliest delimiter, and `like` the file before it in a glob.
    """

    def __init__(
        self, stream: BinaryIO, path: Path, keys: CsvKeys, usual: str, like: "CsvFile | None"
    ) -> None:
        self.source = display(path)
        self._keys = keys
        self._skipping = Skipping(
            utf8_chunks(stream, keys.encoding, BLOCK_BYTES), keys.skip_lines or 0
        )
        self._chunks = iter(self._skipping)
        self._held = b""
        self._lines_given = 0
        self._undecodable: Undecodable | None = None
        self.ended = False
        self._fill(HEAD_BYTES)
        self.layout: Layout = self._find_layout(usual, like)
        self._top: bytes = self._held[: self.layout.size]
        self._held = self._held[self.layout.size :]
        self._first_rows = self._held[:HEAD_BYTES]
        self._lines_given = count_lines(self._top)

    @property
    def line(self) -> int:
        """The number of the next line."""
        return self._skipping.skipped + self._lines_given + 1

    def blocks(self) -> Iterator[Block | BadRow]:
        """Its rows, between the strays that may stand at either end."""
        if self.layout.stray:
            yield self.layout.stray
        size = BLOCK_BYTES // 2
        while True:
            self._fill(size)
            text = self._held[: self._start_of_footer()]
            footer = self._held[len(text) :]
            records = cut(text, self.layout.dialect, last=self.ended)
            if records.size:
                yield Block(text, records, self.layout, [Part(self.source, self.line)])
                self._held = self._held[records.size :]
                self._lines_given += records.lines
            if self.ended:
                break
            self._check_held()
            size = max(BLOCK_BYTES * 3 // 4, min(len(self._held) * 2, MOST_RECORD_BYTES) + 1)
        if footer and self._keys.skip_footer is None:
            fault = strays.total_fault(self._keys.prefix)
            yield BadRow(0, self.source, "line", self.line, footer.splitlines()[0].decode(), fault)

    def all_rows(self) -> bytes | None:
        """The text of its rows, if it has all been read and has no strays."""
        if not self.ended or self.layout.stray:
            return None
        end = self._start_of_footer()
        has_total = end < len(self._held) and self._keys.skip_footer is None
        return None if has_total else self._held[:end]

    def text_in_quotes(self, nulls: Sequence[str], before: tuple[str, ...]) -> tuple[str, ...]:
        """The spellings of null that are text when quoted. `before`: those of the file before."""
        quote = self.layout.dialect.quote
        if self.ended and not any(f"{quote}{t}{quote}".encode() in self._held for t in nulls):
            return before  # It makes no difference, and lets small files be parsed as one.
        rows = whole_lines(self._first_rows)
        return nulls_that_quotes_undo(nulls, self.layout.dialect, self._top, rows)

    def _start_of_footer(self) -> int:
        """Unless a key states the footer, it is a last line that looks like a total."""
        held, dialect = self._held, self.layout.dialect
        blank = b" \t\r\n" + dialect.delimiter.encode()
        if self._keys.skip_footer is not None:
            return start_of_footer(held, self._keys.skip_footer, blank)
        tail = held[-TAIL_BYTES:]
        start = start_of_line(held, 0, len(held) - len(tail) + len(tail.rstrip(blank)))
        line = found[0] if (found := LINE.match(held, start)) else b""
        ends_a_cell = dialect.quote and line.count(dialect.quote.encode()) % 2
        last = [] if ends_a_cell else next(self._rows_in(line), [])
        if not strays.has_total_label(last):
            return len(held)
        above = list(islice(self._rows_in(self._first_rows), SAMPLE_ROWS))[:-1]
        return start if strays.is_total(last, above) else len(held)

    def _rows_in(self, text: bytes) -> Iterator[Cells]:
        grammar = grammar_of(self.layout.dialect)
        for kind, start, end in grammar.records(whole_lines(text), 0, last=True):
            cells = grammar.cells(text[start:end]) if kind is Kind.RECORD else []
            if filled(row := [(cell or b"").decode() for cell in cells]):
                yield row

    def _fill(self, size: int) -> None:
        """Read until so many bytes are held. A file that has ended ends with a line end."""
        pieces, held = [self._held], len(self._held)
        try:
            while held < size and not (self.ended or self._undecodable):
                chunk = next(self._chunks, None)
                if chunk is None:
                    self.ended = True
                    chunk = b"\n" if held and not pieces[-1].endswith((b"\n", b"\r")) else b""
                if chunk:
                    pieces.append(chunk)
                    held += len(chunk)
        except Undecodable as fault:
            self._undecodable = fault  # The rows before it may be all that is wanted.
        self._held = b"".join(filter(None, pieces))

    def _check_held(self) -> None:
        """Refuse to read on, if what is held can't become a record."""
        prefix = self._keys.prefix
        if self._undecodable:
            raise self._undecodable.at(self.source, self.line + count_lines(self._held), prefix)
        if len(self._held) > MOST_RECORD_BYTES:
            error = too_long(self.source, self.line)
            error.add_hint(f"Is a quote never closed? If it is plain text, set {prefix}.quote=none")
            raise error

    def _find_layout(self, usual: str, like: "CsvFile | None") -> Layout:
        if like and like._is_a_model() and self._held.startswith(like._top):
            # Units may stand where the file before had its first numbers.
            row = LINE.match(self._held, len(like._top))
            if not row or NUMBER.match(row[0]) or not NUMBER.match(like._first_rows):
                return like.layout
        while True:
            head = whole_lines(self._held)
            layout = find_layout(head, self._keys, self.source, usual=usual, whole=self.ended)
            if layout:
                return layout
            if self.ended:
                return self._layout_of_nothing(usual)
            self._check_held()
            self._fill(min(len(self._held) * 4, MOST_RECORD_BYTES) + 1)

    def _is_a_model(self) -> bool:
        """Whether a file that starts with the same header needs no finding out."""
        plain = not (self.layout.padding or self.layout.dialect.spaced or self.layout.stray)
        delimiter = self.layout.dialect.delimiter.encode()
        whole = self._top.endswith(b"\n") and not self._top.rstrip(b" \r\n").endswith(delimiter)
        return plain and whole and self._keys.has_header and len(self.layout.names) > 1

    def _layout_of_nothing(self, usual: str) -> Layout:
        keys = self._keys
        if keys.columns and not keys.has_header:
            return Layout(
                keys.dialect(delimiter_of(keys.delimiter, keys.prefix) or usual), keys.columns
            )
        skipped = f" after {keys.prefix}.skip_lines={keys.skip_lines}" if keys.skip_lines else ""
        raise DataError(f"{self.source} is empty{skipped}: it has no header and no rows")
