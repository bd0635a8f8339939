"""One run at a time. The system holds the lock, so a killed run leaves none behind."""

import os
import socket
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import datetime
from pathlib import Path

from donkey.core.errors import ConfigError, DonkeyError
from donkey.core.paths import display

HOLDERS = ("process ", "another run")


@contextmanager
def hold_lock(path: Path, what: str) -> Iterator[None]:
    """Hold the lock file `path`, or say who does. `what` names the thing that it guards."""
    from filelock import FileLock, Timeout

    if path.is_file() and path.stat().st_size and not _holder(path).startswith(HOLDERS):
        raise ConfigError(
            f"{display(path)} is not a lock file, and locking it would empty it",
            "Name a file that does not exist yet.",
        )
    lock = FileLock(path, blocking=False, thread_local=False)
    try:
        lock.acquire()
    except Timeout:
        raise DonkeyError(
            f"{what} is in use by {_holder(path)}", "Wait until that run has ended."
        ) from None
    except OSError as error:
        raise DonkeyError(f"{display(path)} can't be locked: {error.strerror}") from error
    try:
        since = datetime.now().isoformat(" ", "seconds")
        with suppress(OSError):  # Windows lets nobody write to a locked file.
            path.write_text(f"process {os.getpid()} on {socket.gethostname()}, since {since}")
        yield
    finally:
        lock.release()


def _holder(path: Path) -> str:
    with suppress(OSError), path.open(errors="replace") as file:
        return file.read(200) or "another run"
    return "another run"
