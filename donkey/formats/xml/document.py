"""One document, read once: by the Shortcut where it can, and by the Parser where it can't."""

import codecs
import io
import re
from collections.abc import Callable
from contextlib import suppress
from typing import BinaryIO, TextIO

from donkey.formats.xml.parsing import Enough, Parser, Shape
from donkey.formats.xml.shortcut import Shortcut
from donkey.formats.xml.tree import Piece

BLOCK = 2 << 20
SHORTEST_STEP = 8 << 10
# After a shorter run, the Shortcut is tried less and less often: each try has a cost.
SHORTEST_RUN = 32 << 10
# Each pattern costs time to build, and the time to match one grows with its size.
MOST_PATHS = 500
DECLARED = re.compile(rb"""<\?xml[^>]*?\sencoding\s*=\s*["']([\w.-]+)""")


def decoded(stream: BinaryIO, encoding: str | None) -> TextIO:
    """The text, in the encoding that the document states, with line ends as XML reads them."""
    start = stream.peek(200)  # type: ignore[attr-defined]
    if start.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        encoding = encoding or "utf-16"
    declared = DECLARED.match(start)
    return io.TextIOWrapper(stream, encoding or (declared[1].decode() if declared else "utf-8"))


class Document:
    def __init__(
        self, source: str, record: str | None, shape: Shape, keep: Callable[[Piece], None]
    ) -> None:
        self.parser = Parser(source, record, shape, keep)
        self._shape, self._keep = shape, keep
        self._shortcut: tuple[object, Shortcut] | None = None
        self._step = SHORTEST_STEP

    def read(self, stream: TextIO, most: float) -> None:
        """Read to the end, or until `most` records are in. What lies beyond them can't fail."""
        parser, text = self.parser, ""
        parser.most = most
        with suppress(Enough):
            while block := stream.read(BLOCK):
                text = self._take(text + block)
            parser.feed(text, last=True)
        parser.flush()

    def _take(self, text: str) -> str:
        """Read most of the text, and give what is better read with the next block."""
        while len(text) > SHORTEST_RUN:
            taken = self._by_shortcut(text)
            if taken > SHORTEST_RUN:
                self._step = SHORTEST_STEP
            text = text[taken:]
            if len(text) <= SHORTEST_RUN:
                break
            end = text.find(f"<{self.parser.last_tag}", self._step)
            end = len(text) if end < 0 else end
            self.parser.feed(text[:end])
            self._step = min(self._step * 2, BLOCK // 4)
            text = text[end:]
        return text

    def _by_shortcut(self, text: str) -> int:
        parser, shape = self.parser, self._shape
        if not parser.between_records or shape.paths > MOST_PATHS:
            return 0
        state = (shape.changes, parser.last_tag, dict(parser.scope))
        if not self._shortcut or self._shortcut[0] != state:
            self._shortcut = state, Shortcut(shape.record, *state[1:])
        run = self._shortcut[1].match(text)
        if not run or parser.records + len(run.records) >= parser.most:
            return 0
        parser.flush()
        line = parser.line
        parser.check(run.text, len(run.records))
        self._keep(run.piece(line))
        return len(run.text)
