"""A database's file that does not exist yet."""

import os
import sqlite3
import zlib
from contextlib import ExitStack, closing, suppress
from pathlib import Path

from donkey.core.errors import PassingError
from donkey.core.paths import display
from donkey.files.staging import remove_durably, sync_folder, writing

JOURNALS = ("-journal", "-wal", "-shm")


class NewFile:
    """Filled under a hidden name, and given its own by `publish`: a killed run leaves no database.

    Runs that would make the same file take turns, and each clears what a killed one has left.
    """

    def __init__(self, path: Path, seconds: float) -> None:
        self._path, self._seconds = path, seconds
        self._stem = f".donkey-{zlib.crc32(os.fsencode(path.name)):08x}"
        self.temporary = path.with_name(f"{self._stem}-{os.urandom(8).hex()}.tmp")
        with ExitStack() as cleanup, writing(path):
            while not self._try_lock(cleanup):
                pass
            cleanup.callback(self._clear)
            self._clear()
            self.close = cleanup.pop_all().close

    def _try_lock(self, cleanup: ExitStack) -> bool:
        """False if the run that we waited for removed its lock, and perhaps its new folders."""
        for folder in reversed([folder for folder in self._path.parents if not folder.exists()]):
            folder.mkdir(exist_ok=True)
            cleanup.callback(_remove, folder)
        lock_file = self._path.with_name(f"{self._stem}.lock")
        lock = cleanup.enter_context(self._connect(lock_file))
        with suppress(FileNotFoundError):
            opened = lock_file.stat()
            lock.executescript("pragma journal_mode = off; begin immediate")
            if os.path.samestat(opened, lock_file.stat()):
                cleanup.callback(_remove, lock_file)
                if os.name == "nt":  # It removes no file that is open.
                    cleanup.callback(lock.close)
                return True
        lock.close()
        return False

    def publish(self) -> None:
        """Once its transaction has committed. What another program has made meanwhile stays."""
        with writing(self._path):
            if not self._try_rename():
                self._copy()
        _remove(self.temporary)
        with suppress(OSError):
            sync_folder(self._path.parent)

    def _try_rename(self) -> bool:
        if self._path.exists():
            return False
        # SQLite would play what a deleted database has left over our rows.
        for ending in JOURNALS:
            if (journal := Path(f"{self._path}{ending}")).exists():
                remove_durably(journal)
        try:
            os.link(self.temporary, self._path)
        except FileExistsError:
            return False
        except OSError:
            self.temporary.rename(self._path)  # Not every file system has links.
        return True

    def _copy(self) -> None:
        """A program that only looks into a missing database makes it, empty, and may hold it."""
        with self._connect(self._path) as theirs, self._connect(self.temporary) as ours:
            theirs.execute("begin exclusive")
            if self._path.stat().st_size:
                raise PassingError(f"{display(self._path)}: another program has made it meanwhile")
            # A copy can't start inside a transaction, so the lock must outlast this one.
            theirs.execute("pragma locking_mode = exclusive")
            theirs.rollback()
            ours.backup(theirs)

    def _connect(self, path: Path) -> "closing[sqlite3.Connection]":
        return closing(sqlite3.connect(path, timeout=self._seconds, check_same_thread=False))

    def _clear(self) -> None:
        for left in self._path.parent.glob(f"{self._stem}-*"):
            _remove(left)


def _remove(path: Path) -> None:
    """A folder stays if it holds anything."""
    with suppress(OSError):
        path.rmdir() if path.is_dir() else path.unlink()
