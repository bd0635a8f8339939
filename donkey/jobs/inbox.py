"""A watched folder: which files are ready, and their way through `working` and out."""

import glob
import hashlib
import os
import shutil
import stat
import time
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path

from donkey.core.run import Claim
from donkey.files.durable import withdraw
from donkey.files.names import REJECTS_ENDING, numbered
from donkey.jobs.signals import stop_requested

HIDDEN_STARTS = (".", "~")
TEMPORARY_ENDS = ("~", ".tmp", ".temp", ".part", ".partial", ".filepart", ".crdownload", ".swp")
MARKER_START = ".uncommitted."
ERROR_END = ".error.txt"


@dataclass(frozen=True)
class Inbox:
    folder: Path
    pattern: str

    @property
    def working(self) -> Path:
        return self.folder / "working"

    def takes(self, name: str) -> bool:
        name = name.lower()
        passed_over = name.startswith(HIDDEN_STARTS) or name.endswith(
            (*TEMPORARY_ENDS, REJECTS_ENDING)
        )
        return not passed_over and fnmatchcase(name, self.pattern.lower())

    def ready(self, settle: float) -> list[Path]:
        """In name order, the files that have rested for `settle` seconds and have no writer."""
        before = {path: stamp(path) for path in self._files(self.folder)}
        newest = max((modified for _, modified in before.values()), default=0) / 1e9
        stop_requested.wait(min(settle, max(0, newest + settle - time.time())))
        being_written = set(_open_for_writing(self.folder.resolve())) if before else set()
        return [
            path
            for path, earlier in before.items()
            if path.name not in being_written and path.exists() and stamp(path) == earlier
        ]

    def left_over(self) -> list[Claim]:
        """What a run that was cut off left in `working`."""
        claims = [self._claim(path.name) for path in self._files(self.working)]
        return [Claim(c.path, c.marker, in_doubt=not c.marker.exists()) for c in claims]

    def claim(self, path: Path) -> Claim:
        claim = self._claim(path.name)
        self.working.mkdir(exist_ok=True)
        claim.marker.touch()
        path.rename(claim.path)
        return claim

    def put_back(self, claim: Claim) -> None:
        """Let the file wait again. It stays claimed if it is in doubt, or its name is taken."""
        waiting = self.folder / claim.path.name
        if claim.marker.exists() and not os.path.lexists(waiting):
            claim.path.rename(waiting)
            withdraw(claim.marker)

    def file_away(self, claim: Claim, folder: Path, error: str = "") -> Path:
        """Move the file into `folder` under a name that is free, with its error beside it."""
        folder.mkdir(parents=True, exist_ok=True)
        target = next(
            path for path in numbered(folder / claim.path.name) if not os.path.lexists(path)
        )
        if error:
            target.with_name(target.name + ERROR_END).write_text(error + "\n", encoding="utf-8")
        shutil.move(claim.path, target)
        claim.marker.unlink(missing_ok=True)
        return target

    def _claim(self, name: str) -> Claim:
        # A name may be as long as the file system allows, so the marker can't just add to it.
        digest = hashlib.sha256(os.fsencode(name)).hexdigest()[:16]
        return Claim(self.working / name, self.working / f"{MARKER_START}{digest}")

    def _files(self, folder: Path) -> list[Path]:
        names = sorted(os.listdir(folder)) if folder.is_dir() else []
        return [folder / name for name in names if self.takes(name) and (folder / name).is_file()]


def stamp(path: Path) -> tuple[int, int]:
    """Changes whenever the file does."""
    with suppress(FileNotFoundError):
        status = path.stat()
        return status.st_size, status.st_mtime_ns
    return 0, 0


def _open_for_writing(folder: Path) -> Iterator[str]:
    """The files in `folder` that a process is writing, as far as Linux lets us see."""
    for handle in glob.iglob("/proc/[0-9]*/fd/*"):
        with suppress(OSError):
            parent, name = os.path.split(os.readlink(handle))
            if parent == str(folder) and os.lstat(handle).st_mode & stat.S_IWUSR:
                yield name
