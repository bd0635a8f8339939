"""A watched folder: which files are ready, and their way through `working` and out."""

import glob
import hashlib
import os
import shutil
import stat
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from pathlib import Path

from donkey.core.commit import Claim
from donkey.files.changes import FileState, file_state
from donkey.files.names import REJECTS_ENDING, numbered_names, temporary_name
from donkey.files.staging import remove_durably, writing
from donkey.jobs.signals import Stop

HIDDEN_STARTS = (".", "~")
HIDDEN_BY_WINDOWS = ("thumbs.db", "desktop.ini")
TEMPORARY_ENDS = ("~", ".tmp", ".temp", ".part", ".partial", ".filepart", ".crdownload", ".swp")
MARKER_START = ".uncommitted."
ERROR_END = ".error.txt"


@dataclass(frozen=True)
class Inbox:
    folder: Path
    patterns: Sequence[str]

    @property
    def working(self) -> Path:
        return self.folder / "working"

    def would_take(self, path: Path) -> bool:
        return self._takes(path.name) and path.parent.resolve() == self.folder.resolve()

    def ready(self, settle: float, stop: Stop) -> dict[Path, FileState]:
        """In name order, the files that have rested for `settle` seconds and have no writer."""
        before = {path: state for path in self._files(self.folder) if (state := file_state(path))}
        newest = max((state.modified_ns for state in before.values()), default=0) / 1e9
        stop.wait(min(settle, max(0, newest + settle - time.time())))
        being_written = set(_open_for_writing(self.folder.resolve())) if before else set()
        return {
            path: earlier
            for path, earlier in before.items()
            if path.name not in being_written and file_state(path) == earlier
        }

    def left_over(self) -> list[Claim]:
        """What a run that was cut off left in `working`."""
        claims = map(self.in_place, self._files(self.working))
        return [replace(claim, in_doubt=not claim.marker.exists()) for claim in claims]

    def in_place(self, path: Path) -> Claim:
        """A claim on a file where it lies."""
        # A name may be as long as the file system allows, so the marker can't just add to it.
        digest = hashlib.sha256(os.fsencode(path.name)).hexdigest()[:16]
        return Claim(path, self.working / f"{MARKER_START}{digest}", self.would_take)

    def claim(self, path: Path) -> Claim:
        claim = self.in_place(self.working / path.name)
        with writing(self.working):
            self.working.mkdir(exist_ok=True)
            if path.is_symlink():
                _make_absolute(path)
            claim.marker.touch()
            path.rename(claim.path)
        return claim

    def put_back(self, claim: Claim) -> None:
        """Let the file wait again. It stays claimed if it is in doubt, or its name is taken."""
        waiting = self.folder / claim.path.name
        if claim.marker.exists() and not os.path.lexists(waiting):
            with suppress(OSError):  # It can wait in `working` too.
                claim.path.rename(waiting)
                remove_durably(claim.marker)

    def file_away(self, claim: Claim, folder: Path, error: str = "") -> None:
        """Move the file into `folder` under a name that is free, with its error beside it."""
        with writing(folder):
            folder.mkdir(parents=True, exist_ok=True)
            target = next(
                p for p in numbered_names(folder / claim.path.name) if not os.path.lexists(p)
            )
            if error:
                reason = f"{error}\n".encode(errors="backslashreplace")
                target.with_name(target.name + ERROR_END).write_bytes(reason)
            shutil.move(claim.path, target)
            claim.marker.unlink(missing_ok=True)

    def _takes(self, name: str) -> bool:
        name = name.lower()
        if name.startswith(HIDDEN_STARTS) or name in HIDDEN_BY_WINDOWS:
            return False
        if name.endswith((*TEMPORARY_ENDS, REJECTS_ENDING)):
            return False
        return any(fnmatchcase(name, pattern.lower()) for pattern in self.patterns)

    def _files(self, folder: Path) -> list[Path]:
        names = sorted(os.listdir(folder)) if folder.is_dir() else []
        return [folder / name for name in names if self._takes(name) and (folder / name).is_file()]


def check_writable(folder: Path) -> None:
    """A file that was loaded and then can't be moved would be in doubt."""
    with writing(folder):
        nearest = next(path for path in (folder, *folder.parents) if path.exists())
        tempfile.TemporaryFile(dir=nearest, prefix=".").close()


def _make_absolute(link: Path) -> None:
    """A relative link would lead nowhere once it is moved."""
    temporary = temporary_name(link.parent)
    temporary.symlink_to(link.resolve())
    temporary.replace(link)


def _open_for_writing(folder: Path) -> Iterator[str]:
    """The files in `folder` that a process is writing, as far as Linux lets us see."""
    for handle in glob.iglob("/proc/[0-9]*/fd/*"):
        with suppress(OSError):
            parent, name = os.path.split(os.readlink(handle))
            if parent == str(folder) and os.lstat(handle).st_mode & stat.S_IWUSR:
                yield name
