"""Putting things aside on disk until a whole input has been seen, so that memory stays flat."""

import os
import pickle
import tempfile
from collections.abc import Iterator
from typing import IO, Any, Generic, TypeVar

T = TypeVar("T")


class ObjectSpool(Generic[T]):
    """A nameless temporary file: `put` everything, and then iterate, in the same order."""

    def __init__(self) -> None:
        self._file = tempfile.TemporaryFile()  # noqa: SIM115

    def put(self, item: T) -> None:
        pickle.dump(item, self._file, pickle.HIGHEST_PROTOCOL)

    def __iter__(self) -> Iterator[T]:
        return unpickled(self._file)

    def close(self) -> None:
        self._file.close()


def unpickled(file: IO[bytes]) -> Iterator[Any]:
    """All that this job has pickled into a file."""
    end = file.seek(0, os.SEEK_END)
    file.seek(0)
    while file.tell() < end:
        yield pickle.load(file)
