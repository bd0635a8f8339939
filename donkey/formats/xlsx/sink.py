"""A stream for zipfile, which finishes its file even after a failure."""

from dataclasses import dataclass
from typing import BinaryIO


@dataclass
class Sink:
    """Once closed, it drops what is written: a pipe must not get what looks like a whole file."""

    stream: BinaryIO | None
    closed = False

    def write(self, data: bytes) -> int:
        return self.stream.write(data) if self.stream else len(data)

    def flush(self) -> None:
        """The owner of the stream flushes it."""

    def close(self) -> None:
        self.stream = None
