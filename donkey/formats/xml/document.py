"""One document, read once: by the Shortcut where it can, and by the Parser where it can't."""

import codecs
import re
from collections.abc import Callable, Iterable
from contextlib import suppress

from donkey.files.decoding import Undecodable
from donkey.formats.lines import BLOCK_BYTES, with_line_feeds
from donkey.formats.xml.parsing import Enough, Parser, Shape
from donkey.formats.xml.shortcut import Shortcut
from donkey.formats.xml.tree import Piece

SHORTEST_STEP = 8 << 10
# After a shorter run, the Shortcut is tried less and less often: each try has a cost.
SHORTEST_RUN = 32 << 10
# Each pattern costs time to build, and the time to match one grows with its size.
MOST_PATHS = 500
DECLARED = re.compile(rb"""<\?xml[^>]*?\sencoding\s*=\s*["']([\w.-]+)""")


def stated_encoding(start: bytes) -> str:
    if start.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return "utf-16"
    declared = DECLARED.match(start)
    return declared[1].decode() if declared else "utf-8"


class Document:
    def __init__(
        self, source: str, record: str | None, shape: Shape, keep: Callable[[Piece], None]
    ) -> None:
        self.parser = Parser(source, record, shape, keep)
        self._shape, self._keep = shape, keep
        self._shortcut: tuple[object, Shortcut] | None = None
        self._step = SHORTEST_STEP

    def read(self, chunks: Iterable[bytes], most: float) -> None:
        """Read to the end, or until `most` records are in. What lies beyond them can't fail."""
        parser, text = self.parser, b""
        parser.most = most
        with suppress(Enough):
            try:
                for chunk in chunks:
                    text = self._take(text + with_line_feeds(chunk))
            except Undecodable:
                parser.feed(text)
                raise
            parser.feed(text, last=True)
        parser.flush()

    def _take(self, text: bytes) -> bytes:
        """Read most of the text, and give what is better read with the next block."""
        while len(text) > SHORTEST_RUN:
            taken = self._by_shortcut(text)
            if taken > SHORTEST_RUN:
                self._step = SHORTEST_STEP
            text = text[taken:]
            if len(text) <= SHORTEST_RUN:
                break
            end = text.find(f"<{self.parser.last_tag}".encode(), self._step)
            end = len(text) if end < 0 else end
            self.parser.feed(text[:end])
            self._step = min(self._step * 2, BLOCK_BYTES // 4)
            text = text[end:]
        return text

    def _by_shortcut(self, text: bytes) -> int:
        parser, shape = self.parser, self._shape
        if not parser.between_records or shape.paths > MOST_PATHS:
            return 0
        comments = b"!" in text and b"<!--" in text
        state = (shape.changes, parser.last_tag, dict(parser.scope), parser.last_declared, comments)
        if not self._shortcut or self._shortcut[0] != state:
            self._shortcut = state, Shortcut(shape.record, *state[1:])
        run = self._shortcut[1].match(text)
        if not run or parser.records + run.records >= parser.most:
            return 0
        parser.flush()
        line = parser.line
        parser.check(run.unproved(), run.records)
        self._keep(run.piece(line))
        return len(run.text)
