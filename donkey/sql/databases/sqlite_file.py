"""A database's file that does not exist yet."""

import os
import sqlite3
import zlib
from contextlib import ExitStack, closing, suppress
from pathlib import Path

from donkey.core.errors import PassingError
from donkey.core.paths import display
from donkey.files.durable import sync_folder
from donkey.files.staging import writing


class NewFile:
    """Filled under a hidden name, and given its own by `publish`: a killed run leaves no database.

    Runs that would make the same file take turns, and each clears what a killed one has left.
    """

    def __init__(self, path: Path, seconds: float) -> None:
        self._path = path
        self._stem = f".donkey-{zlib.crc32(os.fsencode(path.name)):08x}"
        self.aside = path.with_name(f"{self._stem}-{os.urandom(8).hex()}.tmp")
        with ExitStack() as cleanup, writing(path):
            for folder in reversed([folder for folder in path.parents if not folder.exists()]):
                folder.mkdir(exist_ok=True)
                cleanup.callback(_remove, folder)
            turn = path.with_name(f"{self._stem}.lock")
            lock = sqlite3.connect(turn, timeout=seconds, check_same_thread=False)
            cleanup.enter_context(closing(lock))
            lock.executescript("pragma journal_mode = off; begin immediate")
            cleanup.callback(_remove, turn)
            cleanup.callback(lock.close)  # Windows removes no file that is open.
            cleanup.callback(self._clear)
            self._clear()
            self.close = cleanup.pop_all().close

    def publish(self) -> None:
        """Once its transaction has committed. What another program has made meanwhile stays."""
        with writing(self._path):
            try:
                os.link(self.aside, self._path)
            except OSError:
                if self._path.exists():
                    name = display(self._path)
                    raise PassingError(f"{name}: another program has made it meanwhile") from None
                self.aside.rename(self._path)  # Not every file system has links.
        with suppress(OSError):
            sync_folder(self._path.parent)

    def _clear(self) -> None:
        for left in self._path.parent.glob(f"{self._stem}-*"):
            _remove(left)


def _remove(path: Path) -> None:
    """A folder stays if it holds anything."""
    with suppress(OSError):
        path.rmdir() if path.is_dir() else path.unlink()
