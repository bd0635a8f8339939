"""Noticing that a file has changed."""

import os
import stat
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

from donkey.core.errors import DataError
from donkey.core.paths import STANDARD_STREAM, display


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
def refusing_changes(paths: Iterable[Path]) -> Iterator[None]:
    """Fail if one of the files is cut, rewritten or appended to meanwhile."""
    before = {path: state for path in paths if (state := file_state(path))}

    def check() -> None:
        for path, state in before.items():
            if file_state(path) not in (state, None):
                raise DataError(
                    f"{display(path)} changed while it was being read",
                    "Run the job when the file is complete.",
                )

    try:
        yield
    except DataError:
        check()  # The change is then the cause, and the bad row only its sign.
        raise
    check()
