"""What the parts of one run share."""

from collections.abc import Callable, Hashable
from contextlib import ExitStack
from dataclasses import dataclass, field
from enum import IntEnum
from io import BytesIO
from pathlib import Path
from typing import Any, TypeVar, cast

from donkey.core.errors import ConfigError
from donkey.core.paths import STANDARD_STREAM, display
from donkey.core.report import Report

T = TypeVar("T")


class Turn(IntEnum):
    """The order of commits: first what is most likely to fail."""

    DATABASE = 1
    FILE = 2
    CACHE = 3


@dataclass
class Progress:
    """How much of the input has been read, in bytes."""

    total: int = 0
    finished: int = 0
    position: Callable[[], int] | None = None
    """How far into the file that is open."""
    drawn: Callable[[], int] = int
    """How many batches have been read. The reading runs ahead of the rest."""
    settled: int = 0
    """How many of them are through."""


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


@dataclass(eq=False)
class Run:
    """The state of one run. A part that needs it declares a field of this type."""

    name: str = "donkey"
    dry_run: bool = False
    """Read, check and render, but leave no trace: no file, folder, table or cache."""
    captured: BytesIO | None = None
    """In a preview, where a file's bytes go instead."""
    cache_folder: Path = Path("__donkeycache")
    claim: Claim | None = None
    secrets: set[str] = field(default_factory=set, repr=False)
    """The job's passwords, to be masked in what it reports."""
    shares: dict[str, list[Path]] = field(default_factory=dict)
    """On a cluster's worker, the only files that the Slurper of this prefix is to read."""
    report: Report = field(default_factory=Report)
    progress: Progress = field(default_factory=Progress)
    outputs: list[Path] = field(default_factory=list)
    """The files that this run will write, which it must not read."""
    targets: list[str] = field(default_factory=list)
    """Where the rows go, as the summary names it."""
    streamed_to: list[str] = field(default_factory=list)
    """The targets that can't be staged, such as stdout."""
    most_rejects: float = float("inf")
    """With more bad rows than this the job is lost, so a costly search for them may stop."""
    cut_short: bool = False
    """A row limit or an incremental mark is in force: a row that did not come may exist."""
    repeatable: bool = True
    """False once something is done that can't be done twice, such as reading stdin."""
    cleanup: ExitStack = field(default_factory=ExitStack)
    """Closed when the run ends, however it ends."""
    enlisted: list[tuple[Turn, str, Any]] = field(default_factory=list)
    _shared: dict[Hashable, Any] = field(default_factory=dict)

    def shared(self, key: Hashable, make: Callable[[], T]) -> T:
        """The run's one thing of this key, such as the transaction on a URL."""
        if key not in self._shared:
            self._shared[key] = make()
        return cast(T, self._shared[key])

    def enlist(self, turn: Turn, name: str, staged: Any) -> None:
        """Have a `Staged` change prepared after the Writers, and committed in its turn."""
        self.enlisted.append((turn, name, staged))

    def release(self) -> None:
        """Let go of what leads back to this Run, so that it is freed without the collector."""
        self.progress.drawn = int
        self.enlisted.clear()
        self._shared.clear()

    def will_write(self, path: Path) -> None:
        """Claim a file. Two outputs on one file would leave only the second."""
        if path.resolve() in map(Path.resolve, self.outputs) and not path.is_char_device():
            raise ConfigError(f"two outputs would write {display(path, 'stdout')}")
        if self.claim:
            self.claim.keep_out(path)
        self.outputs.append(path)

    def note(self, text: str) -> None:
        """Tell the user something in the summary, such as which lines were skipped."""
        if text not in self.report.notes:
            self.report.notes.append(text)
