"""Opening an input: a file or stdin, compressed or not."""

import io
import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any, BinaryIO, cast

from donkey.core.errors import DataError
from donkey.core.paths import STANDARD_STREAM, display
from donkey.core.services import Progress
from donkey.files.compression import open_compressed
from donkey.files.names import compression


@contextmanager
def open_input(
    path: Path, progress: Progress | None = None, *, seekable: bool = False
) -> Iterator[BinaryIO]:
    """The plain bytes of an input. With `progress`, they count towards the progress bar.

    A format that reads twice or from the end asks for `seekable`: a pipe or a compressed file is
    then copied to a temporary file first.
    """
    with ExitStack() as stack:
        stream = stack.enter_context(_open_raw(path, progress or Progress()))
        if suffix := compression(path):
            plain = stack.enter_context(open_compressed(stream, suffix, "rb"))
            stream = cast(BinaryIO, io.BufferedReader(_Unpacked(plain, display(path))))
        if seekable and (path == STANDARD_STREAM or not stream.seekable()):
            copy = stack.enter_context(tempfile.TemporaryFile())
            shutil.copyfileobj(stream, copy)
            copy.seek(0)
            stream = copy
        yield stream


@contextmanager
def _open_raw(path: Path, progress: Progress) -> Iterator[BinaryIO]:
    try:
        # Not sys.stdin.buffer, whose lock a waiting feeder would hold while Python shuts down.
        file = open(os.dup(0) if path == STANDARD_STREAM else path, "rb")  # noqa: SIM115
    except OSError as error:
        raise DataError(f"{display(path)} can't be read: {error.strerror}") from error
    if path == STANDARD_STREAM or not file.seekable():
        progress.repeatable = False
        # Only the raw file is closed: closing its buffer would wait for the feeder's read.
        with _Pipe(file.detach()) as pipe:
            yield io.BufferedReader(pipe)
        return
    with file:
        progress.position = file.raw.tell
        try:
            yield file
        finally:
            progress.position = None
            progress.finished += 0 if file.closed else file.raw.tell()


class _Pipe(io.RawIOBase):
    """Returns to Python between reads, so that Ctrl-C is seen before the next one blocks."""

    def __init__(self, raw: io.RawIOBase) -> None:
        self._raw = raw

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int | None:
        return self._raw.readinto(buffer)

    def close(self) -> None:
        self._raw.close()
        super().close()


class _Unpacked(io.RawIOBase):
    """A decompressor whose faults, of which each library has its own, name the file."""

    def __init__(self, plain: BinaryIO, name: str) -> None:
        self._plain = plain
        self._name = name

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        try:
            return cast(io.BufferedIOBase, self._plain).readinto(buffer)
        except Exception as error:
            raise DataError(f"{self._name} is cut off or corrupt: {error}") from error
