"""Opening an input: a file, stdin, a remote file or a member of a zip, compressed or not."""

import io
import os
import shutil
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any, BinaryIO, cast

from donkey.core.errors import DataError, DonkeyError
from donkey.core.paths import STANDARD_STREAM, display
from donkey.core.services import Progress
from donkey.files.archives import PackedFile
from donkey.files.compression import open_compressed
from donkey.files.names import compression
from donkey.files.remote.store import RemoteFile
from donkey.files.streams import ReadAhead

InputFile = Path | RemoteFile | PackedFile


def size_of(file: InputFile) -> int:
    if isinstance(file, Path):
        return file.stat().st_size if file.is_file() else 0
    return file.size


def close_connections(files: Iterable[InputFile]) -> None:
    """For files that were found in another process, and so belong to no commit of this one."""
    for file in files:
        if isinstance(file, PackedFile):
            file.archives.close()
        if isinstance(whole := file.archive if isinstance(file, PackedFile) else file, RemoteFile):
            whole.store.close()


@contextmanager
def open_input(
    path: InputFile, progress: Progress | None = None, *, seekable: bool = False
) -> Iterator[BinaryIO]:
    """The plain bytes of an input. With `progress`, they count towards the progress bar.

    A format that reads twice or from the end asks for `seekable`: a pipe or a compressed file is
    then copied to a temporary file first.
    """
    with ExitStack() as stack:
        suffix = compression(path)
        stream = stack.enter_context(
            _open_raw(path, progress or Progress(), seekable and not suffix)
        )
        if suffix:
            plain = stack.enter_context(open_compressed(stream, suffix, "rb"))
            stream = cast(BinaryIO, io.BufferedReader(_Decompressor(plain, display(path))))
        if seekable and (path == STANDARD_STREAM or not stream.seekable()):
            copy = stack.enter_context(tempfile.TemporaryFile())
            shutil.copyfileobj(stream, copy)
            copy.seek(0)
            stream = copy
        yield stream


@contextmanager
def _open_raw(path: InputFile, progress: Progress, seekable: bool) -> Iterator[BinaryIO]:
    raw: io.RawIOBase
    if isinstance(path, PackedFile):
        raw = ReadAhead(path.archives.unpack(path))
    elif isinstance(path, RemoteFile):
        raw = path.store.open(path, seekable=seekable)
    else:
        raw = _open_local(path)
    # Only the raw file is closed: closing its buffer would wait for the feeder's read.
    with raw:
        if isinstance(raw, _Pipe):
            progress.repeatable = False
            yield io.BufferedReader(raw)
            return
        progress.position, stream = raw.tell, io.BufferedReader(raw)
        try:
            yield stream
        finally:
            progress.position = None
            progress.finished += 0 if raw.closed else raw.tell()


def _open_local(path: Path) -> io.RawIOBase:
    try:
        # Not sys.stdin.buffer, whose lock a waiting feeder would hold while Python shuts down.
        raw = io.FileIO(os.dup(0) if path == STANDARD_STREAM else path)
    except OSError as error:
        raise DataError(f"{display(path)} can't be read: {error.strerror}") from error
    return _Pipe(raw) if path == STANDARD_STREAM or not raw.seekable() else raw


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


class _Decompressor(io.RawIOBase):
    """A decompressor whose faults, of which each library has its own, name the file."""

    def __init__(self, plain: BinaryIO, name: str) -> None:
        self._plain = plain
        self._name = name

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        try:
            return cast(io.BufferedIOBase, self._plain).readinto(buffer)
        except DonkeyError:
            raise
        except Exception as error:
            raise DataError(f"{self._name} is cut off or corrupt: {error}") from error
