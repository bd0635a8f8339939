"""Bytes put aside on disk and fetched in any order, so that memory stays flat."""

import io
import tempfile
from contextlib import suppress
from threading import Lock
from typing import NamedTuple

from donkey.files.staging import writing

HELD_BYTES = 1 << 20


class Span(NamedTuple):
    start: int
    length: int


class ByteSpool:
    """A nameless temporary file, which any thread may use. Even a killed run leaves nothing."""

    def __init__(self) -> None:
        self._file = tempfile.SpooledTemporaryFile(HELD_BYTES)  # noqa: SIM115
        self._lock = Lock()

    def put(self, data: bytes | memoryview) -> Span:
        with self._lock, writing("a temporary file in TMPDIR"):
            span = Span(self._file.seek(0, io.SEEK_END), self._file.write(data))
            self._file.flush()  # A full disk shows here, where it is named.
            return span

    def get(self, span: Span) -> bytes:
        with self._lock:
            self._file.seek(span.start)
            return self._file.read(span.length)

    def close(self) -> None:
        with suppress(OSError):  # It would try again to write what `put` could not.
            self._file.close()
