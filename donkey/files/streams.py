"""Streams over bytes that are slow to come: fetched ahead of the reader, or by ranges."""

import io
import os
import threading
from collections.abc import Callable, Generator
from contextlib import closing, suppress
from queue import Empty, Queue
from typing import Any

CHUNK_BYTES = 4 << 20
CHUNKS_AHEAD = 4
SMALLEST_RANGE_BYTES = 64 << 10
# Ctrl-C must not wait for a server that has stopped answering.
CLOSING_SECONDS = 1

Chunks = Generator[bytes, None, None]


class ReadAhead(io.RawIOBase):
    """Draws the chunks on a thread of its own, a few ahead of the reader."""

    def __init__(self, chunks: Chunks) -> None:
        self._queue: Queue[bytes | Exception] = Queue(CHUNKS_AHEAD)
        self._rest = memoryview(b"")
        self._position = 0
        self._has_ended = False
        self._thread = threading.Thread(target=self._fetch, args=[chunks], daemon=True)
        self._thread.start()

    def readable(self) -> bool:
        return True

    def tell(self) -> int:
        return self._position

    def readinto(self, buffer: Any) -> int:
        if not self._rest and not self._has_ended:
            if isinstance(chunk := self._queue.get(), Exception):
                self._queue.put(chunk)  # A later read must not take it for the end.
                raise chunk
            self._rest, self._has_ended = memoryview(chunk), not chunk
        count = min(len(buffer), len(self._rest))
        buffer[:count], self._rest = self._rest[:count], self._rest[count:]
        self._position += count
        return count

    def close(self) -> None:
        super().close()
        with suppress(Empty):
            while True:
                self._queue.get_nowait()
        self._queue.put(ValueError("read of a closed file"))
        self._thread.join(CLOSING_SECONDS)

    def _fetch(self, chunks: Chunks) -> None:
        try:
            with closing(chunks):
                for chunk in filter(None, chunks):
                    self._queue.put(chunk)
                    if self.closed:
                        return
            self._queue.put(b"")
        except Exception as error:
            self._queue.put(error)


class RangeReader(io.RawIOBase):
    """A seekable file. The ranges that it fetches grow while it is read from front to back."""

    def __init__(self, size: int, read_range: Callable[[int, int], bytes]) -> None:
        self._size = size
        self._read_range = read_range
        self._position = 0
        self._start, self._held = 0, memoryview(b"")

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def tell(self) -> int:
        return self._position

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        position = offset + (0, self._position, self._size)[whence]
        if position < 0:
            raise OSError("seek before the start of the file")
        self._position = position
        return position

    def readinto(self, buffer: Any) -> int:
        if self._position >= self._size:
            return 0
        if not 0 <= (at := self._position - self._start) < len(self._held):
            grown = min(2 * at, CHUNK_BYTES) if at == len(self._held) else 0
            end = min(self._position + max(len(buffer), grown, SMALLEST_RANGE_BYTES), self._size)
            self._held = memoryview(self._read_range(self._position, end))
            self._start, at = self._position, 0
        count = min(len(buffer), len(self._held) - at)
        buffer[:count] = self._held[at : at + count]
        self._position += count
        return count
