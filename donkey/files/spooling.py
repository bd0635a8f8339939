"""Putting things aside on disk, so that memory stays flat."""

import io
import pickle
import tempfile
from collections.abc import Iterator
from contextlib import suppress
from threading import Lock
from typing import Generic, NamedTuple, TypeVar

from donkey.files.staging import writing

T = TypeVar("T")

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


class ObjectSpool(Generic[T]):
    """`put` everything, and then iterate, in the same order."""

    def __init__(self) -> None:
        self._bytes = ByteSpool()
        self._spans: list[Span] = []

    def put(self, item: T) -> None:
        self._spans.append(self._bytes.put(pickle.dumps(item, pickle.HIGHEST_PROTOCOL)))

    def __iter__(self) -> Iterator[T]:
        return (pickle.loads(self._bytes.get(span)) for span in self._spans)

    def close(self) -> None:
        self._bytes.close()
