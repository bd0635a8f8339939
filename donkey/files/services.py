"""The services through which parts find their input files and open their output files."""

from collections.abc import Callable
from dataclasses import dataclass, field
from io import BytesIO
from pathlib import Path
from typing import Any, TypeVar, cast

from donkey.core.commit import Claim, Commit, Staged, Turn
from donkey.core.errors import ConfigError
from donkey.core.paths import STANDARD_STREAM, display
from donkey.core.services import Progress, Service, injected
from donkey.files.names import identity, is_ordinary, matching_files, own_name
from donkey.files.staging import DirectFile, StagedFile, open_output, writing

S = TypeVar("S", bound=Staged)


@dataclass(eq=False, kw_only=True)
class OutputFiles(Service):
    """The files that one commit writes."""

    commit: Commit = injected(Commit)
    claim: Claim | None = None
    """The watched file, after which each output is named."""
    captured: BytesIO | None = field(default=None, init=False)
    """In a preview, where a file's bytes go instead."""
    folder: Path | None = field(default=None, init=False)
    """That of the first output that is an ordinary file."""
    existing: set[tuple[int, int]] = field(default_factory=set, init=False)
    """The identities of the files that will be replaced, which must not be read."""
    _owners: dict[Path, str] = field(default_factory=dict, init=False)
    _opened: set[Path] = field(default_factory=set, init=False)
    _of_this_job: list[StagedFile] = field(default_factory=list, init=False)
    _shared: dict[Path, Any] = field(default_factory=dict, init=False)

    def final_path(self, stated: Path) -> Path:
        return own_name(stated, self.claim) if self.claim else stated

    def reserve(self, path: Path, prefix: str) -> None:
        """Say, before any input is read, that the part with these keys will write a file."""
        if self._owners.setdefault(path.resolve(), prefix) != prefix:
            _refuse_second_output(path)
        if self.claim:
            self.claim.keep_out(path)
        if self.folder is None and is_ordinary(path):
            self.folder = path.parent
        if path != STANDARD_STREAM and path.is_file():
            self.existing.add(identity(path))

    def open(self, path: Path) -> DirectFile:
        """Stage one of the Job's targets. It is discarded unless its Writer commits it."""
        if isinstance(file := self._stage(path), StagedFile):
            self._of_this_job.append(file)
        return file

    def open_shared(self, path: Path, wrap: Callable[[DirectFile], S]) -> S:
        """A file that several Jobs add to. The first opens it; the commit prepares it."""
        if (key := path.resolve()) not in self._shared:
            file = self._stage(path)
            self._shared[key] = wrap(file)
            self.commit.enlist(Turn.FILE, file.name, self._shared[key])
        return cast(S, self._shared[key])

    def close_prepared(self) -> None:
        """Between Jobs, since a thousand of them can't each keep a file open."""
        while self._of_this_job:
            with writing((file := self._of_this_job.pop()).name):
                file.close()

    def _stage(self, path: Path) -> DirectFile:
        if self.captured is not None:
            return DirectFile(display(path, "stdout"), self.captured)
        if path.resolve() in self._opened:
            _refuse_second_output(path)
        self._opened.add(path.resolve())
        file = open_output(path, dry_run=self.commit.dry_run)
        self.commit.cleanup.callback(file.abort)
        self.commit.targets.append(file.name)
        if not self.commit.dry_run and not isinstance(file, StagedFile):
            self.commit.streamed_to.append(file.name)
        return file


@dataclass(eq=False, kw_only=True)
class InputFiles(Service):
    progress: Progress = injected(Progress)
    output_files: OutputFiles = injected(OutputFiles)
    shares: dict[str, list[Path]] = field(default_factory=dict, init=False)
    """On a cluster's worker, the only files that the Slurper of this prefix is to read."""

    def match(self, pattern: Path, prefix: str) -> list[Path]:
        """The files that a path or a glob names, less the job's own outputs."""
        return self.shares.get(prefix) or matching_files(
            pattern, self.output_files.existing, f"{prefix}.filename"
        )

    def find(self, pattern: Path, prefix: str) -> list[Path]:
        """As `match`, for files that are about to be read: they count towards the progress bar."""
        paths = self.match(pattern, prefix)
        self.progress.total += sum(path.stat().st_size for path in paths if path.is_file())
        return paths


def _refuse_second_output(path: Path) -> None:
    """Two outputs on one file would leave only the second."""
    if not path.is_char_device():
        raise ConfigError(f"two outputs would write {display(path, 'stdout')}")
