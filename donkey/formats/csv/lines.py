"""Dropping physical lines from the start and the end of a stream of chunks."""

from collections.abc import Iterator

from donkey.formats.csv.grammar import LINE, start_of_line


def count_lines(text: bytes) -> int:
    return text.count(b"\n") + text.count(b"\r") - text.count(b"\r\n")


def start_of_footer(text: bytes, lines: int, blank: bytes) -> int:
    """Where the last so many lines start. Those made only of `blank` bytes are not counted."""
    start = len(text)
    for _ in range(lines):
        while start and text[start - 1] in blank:
            start -= 1
        start = start_of_line(text, 0, start)
        if not start:
            break
    return start


class Skipping:
    """The chunks that follow the first so many lines."""

    def __init__(self, chunks: Iterator[bytes], lines: int) -> None:
        self._chunks = chunks
        self._lines = lines
        self.skipped = 0

    def __iter__(self) -> Iterator[bytes]:
        for chunk in self._chunks:
            start = 0
            while self.skipped < self._lines and (line := LINE.match(chunk, start)):
                self.skipped += 1
                start = line.end()
            if self.skipped == self._lines:
                yield chunk[start:]
