"""All or nothing: the staged changes of one Job or of several, and their one commit."""

from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass, field
from enum import IntEnum
from pathlib import Path
from typing import Protocol

from donkey.core.errors import CommitError, ConfigError, DonkeyError, describe
from donkey.core.fields import DryRun
from donkey.core.paths import STANDARD_STREAM, display
from donkey.core.services import Service


class Staged(Protocol):
    """A change that nobody sees until it is committed."""

    def prepare(self) -> None:
        """Do all that can still fail, short of the commit."""

    def commit(self) -> None: ...

    def abort(self) -> None:
        """Undo all that is not committed. It may be called at any point, and more than once."""


class Turn(IntEnum):
    """The order of commits: first what is most likely to fail."""

    DATABASE = 1
    WRITER = 2
    """A Spitter's Writer. Its Job prepares it, so that it need not stay open for later Jobs."""
    FILE = 3
    """A file that several Jobs may write, such as the rejects."""
    ARCHIVE = 4
    """A zip, which is complete only when the files inside it are."""
    CACHE = 5


@dataclass(frozen=True)
class Claim:
    """One file of a watched folder, for which the job is being run."""

    path: Path
    marker: Path
    """A file whose presence shows that nothing has been committed. The Job removes it in time."""
    would_take: Callable[[Path], bool]
    """Whether the watcher would take a file of that path for an input."""
    in_doubt: bool = False
    """An earlier run on this file ended at or after its commit."""

    def keep_out(self, own: Path) -> None:
        """Refuse a file of the job's own that the watcher would take."""
        if own != STANDARD_STREAM and self.would_take(own):
            raise ConfigError(
                f"{display(own)} is in the watched folder, and would be taken for an input",
                "Watch a folder of its own, or set watch.pattern.",
            )


@dataclass(eq=False, kw_only=True)
class Commit(Service):
    dry_run: DryRun = False
    """Read, check and render, but leave no trace: no file, folder, table or cache."""
    cleanup: ExitStack = field(default_factory=ExitStack, init=False)
    """Closed after the commit, or after a failure."""
    targets: list[str] = field(default_factory=list, init=False)
    """Where the rows go, as the summary names it."""
    streamed_to: list[str] = field(default_factory=list, init=False)
    """The targets that can't be staged, such as stdout."""
    committed: list[str] = field(default_factory=list, init=False)
    """The names of the changes that have been committed so far."""
    _changes: dict[Turn, list[tuple[str, Staged]]] = field(default_factory=dict, init=False)

    def enlist(self, turn: Turn, name: str, staged: Staged) -> None:
        """Have a change committed in its turn. To undo it on failure, add to `cleanup`."""
        self._changes.setdefault(turn, []).append((name, staged))

    def has(self, turn: Turn) -> bool:
        return turn in self._changes

    def prepare(self) -> None:
        for turn in (Turn.FILE, Turn.ARCHIVE, Turn.DATABASE, Turn.CACHE):
            # A transaction is enlisted for each of its tables.
            for staged in {id(s): s for _, s in self._changes.get(turn, ())}.values():
                staged.prepare()

    def commit(self) -> None:
        for turn in Turn:
            for name, staged in self._changes.get(turn, ()):
                self._commit(staged)
                if name not in self.committed:
                    self.committed.append(name)

    def close(self) -> None:
        """Let go of the changes, which refer back to this, so that their memory is freed now."""
        self._changes.clear()

    def _commit(self, staged: Staged) -> None:
        try:
            staged.commit()
        except Exception as error:
            if not self.committed:
                raise
            lines = error.args if isinstance(error, DonkeyError) else [describe(error)]
            done = f"Already committed: {', '.join(self.committed)}. The rest was not."
            raise CommitError(*lines, done) from error
