"""Reading one CSV file, block by block."""

from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

from donkey.core.errors import DataError
from donkey.core.paths import display
from donkey.files.decoding import Undecodable, utf8_chunks
from donkey.formats.csv.blocks import Block, Part
from donkey.formats.csv.dialect import CsvKeys, delimiter_of
from donkey.formats.csv.grammar import grammar_of
from donkey.formats.csv.layout import Layout, find_layout
from donkey.formats.csv.lines import Skipping, count_lines, start_of_footer
from donkey.formats.csv.mending import cut, whole_lines
from donkey.formats.lines import BLOCK_BYTES, MOST_RECORD_BYTES, too_long
from donkey.formats.signs import is_total

HEAD_BYTES = 1 << 18
TAIL_BYTES = 1 << 12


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
        self._held = self._tail = b""
        self._lines_given = 0
        self._undecodable: Undecodable | None = None
        self.ended = False
        self._fill(HEAD_BYTES)
        self.layout: Layout = self._find_layout(usual, like)
        self._top: bytes = self._held[: self.layout.size]
        self._held = self._held[self.layout.size :]
        self._lines_given = count_lines(self._top)

    @property
    def line(self) -> int:
        """The number of the next line."""
        return self._skipping.skipped + self._lines_given + 1

    def blocks(self) -> Iterator[Block]:
        size = BLOCK_BYTES // 2
        while True:
            self._fill(size)
            text = self.rows_text()
            records = cut(text, self.layout.dialect, last=self.ended)
            if records.size:
                yield Block(text, records, self.layout, [Part(self.source, self.line)])
                self._held = self._held[records.size :]
                self._lines_given += records.lines
            if self.ended:
                return
            self._check_held()
            size = max(BLOCK_BYTES * 3 // 4, min(len(self._held) * 2, MOST_RECORD_BYTES) + 1)

    def rows_text(self) -> bytes:
        """What has been read and not yet given, less what may be the footer."""
        if not self._keys.skip_footer:
            return self._held
        return self._held[: self._start_of_last(self._keys.skip_footer, self._held)]

    def ends_in_total(self) -> bool:
        """Whether the last line, once it has been read, looks like a sum of the others."""
        line = self._tail[self._start_of_last(1, self._tail) :]
        cells = grammar_of(self.layout.dialect).cells(line) if self.ended else []
        return is_total([(cell or b"").decode(errors="replace") for cell in cells])

    def _start_of_last(self, lines: int, text: bytes) -> int:
        return start_of_footer(text, lines, b" \t\r\n" + self.layout.dialect.delimiter.encode())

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
                    self._tail = (self._tail + chunk[-TAIL_BYTES:])[-TAIL_BYTES:]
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
        plain = not (self.layout.padding or self.layout.dialect.spaced)
        delimiter = self.layout.dialect.delimiter.encode()
        whole = self._top.endswith(b"\n") and not self._top.rstrip(b" \r\n").endswith(delimiter)
        return plain and whole and self._keys.header and len(self.layout.names) > 1

    def _layout_of_nothing(self, usual: str) -> Layout:
        keys = self._keys
        if keys.columns and not keys.header:
            return Layout(
                keys.dialect(delimiter_of(keys.delimiter, keys.prefix) or usual), keys.columns
            )
        skipped = f" after {keys.prefix}.skip_lines={keys.skip_lines}" if keys.skip_lines else ""
        raise DataError(f"{self.source} is empty{skipped}: it has no header and no rows")
