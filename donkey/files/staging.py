"""Replacing a file all at once, or not at all."""

import io
import os
import re
import stat
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO, cast

from donkey.core.errors import ConfigError, DonkeyError
from donkey.core.paths import STANDARD_STREAM, RemotePath, display
from donkey.files.compression import open_compressed
from donkey.files.names import compression, is_ordinary, temporary_name
from donkey.files.remote.store import Store, Upload

OPEN_FILES = Path("/proc/self/fd")
# The system takes one long write much faster than many short ones.
BUFFER_BYTES = 1 << 20


class DirectFile:
    """An output that can't be taken back: stdout, a pipe or a device."""

    def __init__(self, name: str, raw: BinaryIO, suffix: str = "") -> None:
        self.name = name
        self._raw = raw
        self.stream: BinaryIO = open_compressed(raw, suffix, "wb") if suffix else raw

    def write_behind(self) -> None:
        """Send on what has been written, so that `prepare` has little to wait for."""
        self._raw.flush()

    def prepare(self) -> None:
        with writing(self.name):
            if self.stream is not self._raw:
                self.stream.close()
            self._raw.flush()

    def close(self) -> None:
        """Let a prepared file wait for the commit with nothing open."""
        self._close()

    def commit(self) -> None:
        self._close()

    def abort(self) -> None:
        self._close()

    def _close(self) -> None:
        for stream in (self.stream, self._raw):
            if stream is not getattr(sys.stdout, "buffer", None):
                with suppress(OSError, ValueError):
                    stream.close()


class StagedFile(DirectFile):
    """Written to a temporary file, and renamed over the target by `commit`.

    Where the system allows, it has no name until then, so a killed run leaves nothing behind.
    """

    def __init__(self, path: Path) -> None:
        self._target = Path(os.path.realpath(path))
        self._new_folders = [folder for folder in self._target.parents if not folder.exists()]
        folder = self._target.parents[len(self._new_folders)]
        self._temporary = temporary_name(folder)
        self._old = self._target.stat() if self._target.exists() else None
        self._sent = 0
        file = os.fdopen(self._create(), "wb", BUFFER_BYTES)
        super().__init__(display(path), file, compression(path))

    def write_behind(self) -> None:
        if self._raw.tell() - self._sent < BUFFER_BYTES:
            return
        super().write_behind()
        self._sent = self._raw.tell()
        if sys.platform == "linux":
            # The advice starts the writing to disk without waiting for it, and frees the pages
            # that are written, so that a large output reuses them and evicts nobody else's.
            os.posix_fadvise(self._raw.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)

    def prepare(self) -> None:
        super().prepare()
        descriptor = self._raw.fileno()
        with writing(self.name):
            if self._old and os.name == "posix":
                with suppress(PermissionError):
                    os.fchown(descriptor, self._old.st_uid, self._old.st_gid)
                os.fchmod(descriptor, stat.S_IMODE(self._old.st_mode))
            os.fsync(descriptor)

    def close(self) -> None:
        """Give a prepared file its hidden name, so that it need not stay open."""
        with writing(self.name):
            if not self._temporary.exists():
                with _open_folder(OPEN_FILES) as open_files:
                    os.link(str(self._raw.fileno()), self._temporary, src_dir_fd=open_files)
        self._close()

    def commit(self) -> None:
        self.close()
        with writing(self.name):
            self._target.parent.mkdir(parents=True, exist_ok=True)
            self._temporary.replace(self._target)
        self._new_folders = []
        # The file is in place, so this can no longer fail the job.
        with suppress(OSError):
            sync_folder(self._target.parent)

    def abort(self) -> None:
        self._close()
        self._temporary.unlink(missing_ok=True)
        for folder in self._new_folders:
            with suppress(OSError):
                folder.rmdir()

    def _create(self) -> int:
        mode = 0o600 if self._old else 0o666
        if sys.platform == "linux" and OPEN_FILES.exists():
            with suppress(OSError):  # Not every file system has nameless files.
                return os.open(self._temporary.parent, os.O_TMPFILE | os.O_WRONLY, mode)
        flags = os.O_WRONLY | os.O_CREAT | os.O_EXCL | getattr(os, "O_BINARY", 0)
        return os.open(self._temporary, flags, mode)


class UploadedFile(DirectFile):
    """Written to a temporary file, so that a job that fails before its end has sent nothing."""

    def __init__(self, path: RemotePath, store: Store) -> None:
        spool = cast(BinaryIO, tempfile.TemporaryFile())  # noqa: SIM115
        super().__init__(display(path), spool, compression(path))
        self._path, self._store = path, store
        self._upload: Upload | None = None

    def prepare(self) -> None:
        super().prepare()
        size = self._raw.seek(0, os.SEEK_END)
        self._raw.seek(0)
        with writing(self.name):
            self._upload = self._store.upload(self._path, self._raw, size)
        self._close()

    def commit(self) -> None:
        assert self._upload
        self._upload.commit()
        self._upload = None

    def abort(self) -> None:
        self._close()
        upload, self._upload = self._upload, None
        with suppress(DonkeyError):  # The fault that led here is the one to report.
            if upload:
                upload.abort()


@contextmanager
def writing(target: Path | str) -> Iterator[None]:
    """Name what was being written, if the system refuses."""
    try:
        yield
    except OSError as error:
        name = display(target, "stdout") if isinstance(target, Path) else target
        # Polars returns the system's error as mere text.
        number = re.search(r"^\[Errno (\d+)\] | \(os error (\d+)\)$", str(error))
        if number and error.errno is None:
            error = OSError(code := int(number[1] or number[2]), os.strerror(code))
        raise DonkeyError(f"{name} can't be written: {error.strerror or error}") from error


def open_output(path: Path, *, dry_run: bool = False) -> DirectFile:
    """Stage a file, unless it is of a kind that can only be written directly."""
    name = display(path, "stdout")
    with writing(name):
        if path.is_dir():
            raise ConfigError(f"{name} is a folder", "Give the output a file's name.")
        if dry_run:
            return open_nowhere(name)
        if path == STANDARD_STREAM:
            return DirectFile(name, _stdout())
        if not is_ordinary(path):
            return DirectFile(name, path.open("ab"), compression(path))
        return StagedFile(path)


def open_remote_output(path: RemotePath, store: Store, *, dry_run: bool = False) -> DirectFile:
    name = display(path)
    if not path.path or ((old := store.look_before_writing(path)) and old.is_folder):
        raise ConfigError(f"{name} is a folder", "Give the output a file's name.")
    with writing(name):
        return open_nowhere(name) if dry_run else UploadedFile(path, store)


def open_nowhere(name: str) -> DirectFile:
    """For a dry run."""
    return DirectFile(name, Path(os.devnull).open("wb"))


def remove_durably(path: Path) -> None:
    """Remove a file so that not even a power cut brings it back."""
    path.unlink(missing_ok=True)
    sync_folder(path.parent)


def sync_folder(folder: Path) -> None:
    """Make the changes to a folder outlast a power cut."""
    if os.name == "posix" and os.access(folder, os.R_OK):
        with _open_folder(folder) as descriptor:
            os.fsync(descriptor)


@contextmanager
def _open_folder(folder: Path) -> Iterator[int]:
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        yield descriptor
    finally:
        os.close(descriptor)


def _stdout() -> BinaryIO:
    sys.stdout.flush()
    if isinstance(sys.stdout.buffer, io.FileIO):
        # Under PYTHONUNBUFFERED, a write that a signal interrupts would drop the rest.
        return os.fdopen(sys.stdout.fileno(), "wb", closefd=False)
    return sys.stdout.buffer
