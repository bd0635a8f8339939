"""The services through which parts find their input files and open their output files."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from io import BytesIO
from pathlib import Path
from typing import Any, TypeVar, cast

from donkey.core.commit import Claim, Commit, Staged, Turn
from donkey.core.errors import ConfigError, DonkeyError
from donkey.core.paths import STANDARD_STREAM, AnyPath, P, RemotePath, ZipMember, display
from donkey.core.report import Report
from donkey.core.services import Progress, Service, injected
from donkey.files.archives import Archives, MemberFile, PackedFile, ZipOutput, pick_members
from donkey.files.names import (
    compression,
    identity,
    is_ordinary,
    is_zip,
    matching_files,
    own_name,
    own_output_error,
    resolve_path,
)
from donkey.files.reading import InputFile, size_of
from donkey.files.remote.service import Stores
from donkey.files.remote.store import RemoteFile
from donkey.files.staging import DirectFile, open_nowhere, open_output, open_remote_output, writing

S = TypeVar("S", bound=Staged)

MOST_OPEN_FILES = 32


@dataclass(eq=False, kw_only=True)
class OutputFiles(Service):
    """The files that one commit writes."""

    commit: Commit = injected(Commit)
    stores: Stores = injected(Stores)
    claim: Claim | None = None
    """The watched file, after which each output is named."""
    captured: dict[str, BytesIO] | None = None
    """In a preview, where each file's bytes go instead, by its name."""
    folder: Path | None = field(default=None, init=False)
    """That of the first output that is an ordinary file."""
    existing: set[object] = field(default_factory=set, init=False)
    """The identities of the files that will be replaced, which must not be read."""
    inputs: set[object] = field(default_factory=set, init=False)
    """The identities of the files that are read, which no file that rows name may replace."""
    _owners: dict[object, str] = field(default_factory=dict, init=False)
    _opened: set[object] = field(default_factory=set, init=False)
    _open: dict[AnyPath, DirectFile] = field(default_factory=dict, init=False)
    _shared: dict[object, Any] = field(default_factory=dict, init=False)

    def final_path(self, stated: P) -> P:
        return own_name(stated, self.claim, self._modification_time) if self.claim else stated

    def reserve(self, path: AnyPath, prefix: str) -> None:
        """Say, before any input is read, that the part with these keys will write a file."""
        if self._owners.setdefault(resolve_path(path), prefix) != prefix:
            _refuse_second_output(path)
        path = path.archive if isinstance(path, ZipMember) else path
        if isinstance(path, RemotePath):
            if path.is_http:
                raise ConfigError(
                    f"{display(path)} can't be written: {path.scheme}:// is only for reading",
                    "Write to a file, or to s3://, gs://, az:// or sftp://",
                )
            self.stores.store_of(path)  # A library that is missing shows now.
            self._will_replace(path)
            return
        if self.claim:
            self.claim.keep_out(path)
        if self.folder is None and is_ordinary(path):
            self.folder = path.parent
        if path != STANDARD_STREAM and path.is_file():
            self._will_replace(path)

    def open(self, path: AnyPath) -> DirectFile:
        """Stage one of the Job's targets. It is discarded unless its Writer commits it."""
        file = self._stage(path)
        if self.captured is None and is_ordinary(path):
            self._open[path] = file
        return file

    def close(self, path: AnyPath) -> DirectFile | None:
        """Close a prepared file that `open` staged, and return it to be committed."""
        if file := self._open.pop(path, None):
            file.close()
        return file

    def open_shared(self, path: AnyPath, wrap: Callable[[DirectFile], S]) -> S:
        """A file that several Jobs add to. The first opens it; the commit prepares it."""
        if (key := resolve_path(path)) not in self._shared:
            file = self._stage(path)
            self._shared[key] = wrap(file)
            self.commit.enlist(Turn.FILE, file.name, self._shared[key])
        return cast(S, self._shared[key])

    def close_prepared(self) -> None:
        """Between Jobs. An open file has no name for a kill to leave, but few can be open."""
        while len(self._open) > MOST_OPEN_FILES:
            self.close(next(reversed(self._open)))

    def _will_replace(self, path: Path | RemotePath) -> None:
        if identity(path) in self.inputs:
            raise own_output_error(path)
        self.existing.add(identity(path))

    def _stage(self, path: AnyPath) -> DirectFile:
        if self.captured is not None:
            name = display(path, "stdout")
            return DirectFile(name, self.captured.setdefault(name, BytesIO()))
        if (key := resolve_path(path)) in self._opened:
            _refuse_second_output(path)
        self._opened.add(key)
        file = self._open_member(path) if isinstance(path, ZipMember) else self._open_whole(path)
        self.commit.cleanup.callback(file.abort)
        self.commit.targets.append(file.name)
        if not self.commit.dry_run and not is_ordinary(path):
            self.commit.streamed_to.append(file.name)
        return file

    def _open_whole(self, path: Path | RemotePath) -> DirectFile:
        if isinstance(path, Path):
            return open_output(path, dry_run=self.commit.dry_run)
        return open_remote_output(path, self.stores.store_of(path), dry_run=self.commit.dry_run)

    def _open_member(self, member: ZipMember) -> DirectFile:
        if (key := resolve_path(member.archive)) not in self._shared:
            archive = self._shared[key] = ZipOutput(self._open_whole(member.archive))
            self.commit.cleanup.callback(archive.abort)
            self.commit.enlist(Turn.ARCHIVE, archive.file.name, archive)
        if self.commit.dry_run:
            return open_nowhere(display(member))
        with writing(display(member)):
            return MemberFile(member, self._shared[key], compression(member))

    def _modification_time(self, path: Path | RemotePath) -> float | None:
        """None for a file that does not exist."""
        if isinstance(path, Path):
            return path.stat().st_mtime if path.exists() else None
        found = self.stores.store_of(path).stat(path)
        return (found.modified or 0) if found else None


@dataclass(eq=False, kw_only=True)
class InputFiles(Service):
    progress: Progress = injected(Progress)
    output_files: OutputFiles = injected(OutputFiles)
    report: Report = injected(Report)
    stores: Stores = injected(Stores)
    shares: dict[str, list[InputFile]] = field(default_factory=dict, init=False)
    """On a cluster's worker, the only files that the Slurper of this prefix is to read."""

    def __post_init__(self) -> None:
        self._archives = Archives()
        self.stores.commit.cleanup.callback(self._archives.close)
        self._matches: dict[object, list[InputFile] | DonkeyError] = {}
        self._members: dict[Path | RemoteFile, list[PackedFile]] = {}

    def match(
        self, pattern: Path | RemotePath, prefix: str, member: str | None = None
    ) -> list[InputFile]:
        """The files that a path or a glob names, less the job's own outputs; of a zip, members."""
        if prefix in self.shares:
            return self.shares[prefix]
        if isinstance(pattern, Path) and not is_zip(pattern):
            return self._match(pattern, prefix, member)
        # One answer stands, even a failure, since the Slurper was picked by it.
        if (key := (pattern, prefix, member)) not in self._matches:
            try:
                self._matches[key] = self._match(pattern, prefix, member)
            except DonkeyError as error:
                self._matches[key] = error
        if isinstance(found := self._matches[key], DonkeyError):
            raise found
        return found

    def find(
        self, pattern: Path | RemotePath, prefix: str, member: str | None = None
    ) -> list[InputFile]:
        """As `match`, for files that are about to be read: they count towards the progress bar."""
        files = self.match(pattern, prefix, member)
        self.progress.total += sum(map(size_of, files))
        wholes = (file.archive if isinstance(file, PackedFile) else file for file in files)
        self.output_files.inputs.update(identity(file) for file in wholes if is_ordinary(file))
        return files

    def match_whole(self, pattern: Path | RemotePath, prefix: str) -> Sequence[Path | RemoteFile]:
        """As `match`, but a zip is a file like any other."""
        own, key = self.output_files.existing, f"{prefix}.filename"
        if isinstance(pattern, Path):
            return matching_files(pattern, own, key)
        return self.stores.store_of(pattern).match(pattern, own, key)

    def list_members(self, archive: Path | RemoteFile) -> list[PackedFile]:
        if archive not in self._members:
            self._members[archive] = self._archives.list_members(archive)
        return self._members[archive]

    def _match(
        self, pattern: Path | RemotePath, prefix: str, member: str | None
    ) -> list[InputFile]:
        files: list[InputFile] = []
        for file in self.match_whole(pattern, prefix):
            if is_zip(file):
                members = self.list_members(file)
                files += pick_members(file, members, member, f"{prefix}.member", self.report.note)
            else:
                files.append(file)
        return files


def _refuse_second_output(path: AnyPath) -> None:
    """Two outputs on one file would leave only the second."""
    if not (isinstance(path, Path) and path.is_char_device()):
        raise ConfigError(f"two outputs would write {display(path, 'stdout')}")
