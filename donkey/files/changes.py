"""Noticing that a file has changed."""

import os
import stat
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

from donkey.core.errors import DataError
from donkey.core.paths import STANDARD_STREAM
from donkey.files.archives import PackedFile
from donkey.files.reading import InputFile
from donkey.files.remote.store import RemoteFile, changed_error


class FileState(NamedTuple):
    size: int
    modified_ns: int
    changed_ns: int
    """Unlike the time of modification, a writer can't set it back."""
    inode: int


def file_state(path: Path) -> FileState | None:
    """None for a file that is gone, or that is a pipe or a device."""
    with suppress(OSError):
        status = os.stat(0 if path == STANDARD_STREAM else path)
        if stat.S_ISREG(status.st_mode):
            return FileState(status.st_size, status.st_mtime_ns, status.st_ctime_ns, status.st_ino)
    return None


@contextmanager
def refusing_changes(files: Iterable[InputFile]) -> Iterator[None]:
    """Fail if one of the files is cut, rewritten or appended to meanwhile."""
    whole = dict.fromkeys(f.archive if isinstance(f, PackedFile) else f for f in files)
    before = {
        path: state for path in whole if isinstance(path, Path) and (state := file_state(path))
    }

    def check() -> None:
        for path, state in before.items():
            if file_state(path) not in (state, None):
                raise changed_error(path)
        for file in whole:
            if isinstance(file, RemoteFile) and file.store.has_changed(file):
                raise changed_error(file)

    try:
        yield
    except DataError:
        check()  # The change is then the cause, and the bad row only its sign.
        raise
    check()
