"""What every store does, and how its faults become ours."""

import fnmatch
import glob
import io
import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Set
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field
from functools import partial
from typing import Any, BinaryIO, NamedTuple
from weakref import finalize

from donkey.core.errors import DataError, DonkeyError, PassingError, describe
from donkey.core.paths import AnyPath, RemotePath, display
from donkey.files.names import (
    commonest_ending,
    folder_error,
    glob_root,
    identity,
    no_file_error,
    own_output_error,
)
from donkey.files.streams import CHUNK_BYTES, Chunks, RangeReader, ReadAhead

NUMERIC_OPTION = re.compile(r"(port|timeout|size|concurrency|connections|attempts|retries)$")


@dataclass(frozen=True, kw_only=True)
class RemoteFile(RemotePath):
    """A file or a folder, as it was when it was found."""

    store: "Store" = field(compare=False, repr=False)
    size: int = 0
    modified: float | None = field(default=None, compare=False)
    version: str = ""
    """Whatever changes with its content, such as an ETag."""
    is_folder: bool = False


class Upload(NamedTuple):
    """A file that has been sent, and that nobody sees yet."""

    commit: Callable[[], object]
    abort: Callable[[], object]


class Store(ABC):
    """One bucket or server. It connects when it is first used, and again after `close`."""

    def __init__(self, root: RemotePath) -> None:
        self.root = root
        self._cleanup = ExitStack()
        finalize(self, self._cleanup.close)  # A job that is built but never run closes nothing.

    def __reduce__(self) -> tuple[Any, ...]:
        """A cluster's worker makes its own connection."""
        return type(self), (self.root,)

    @abstractmethod
    def stat(self, path: RemotePath) -> RemoteFile | None: ...

    @abstractmethod
    def list_folder(self, folder: RemotePath) -> list[RemoteFile]:
        """In name order. A folder that is missing has nothing in it."""

    @abstractmethod
    def read_range(self, file: RemoteFile, start: int, end: int) -> bytes: ...

    @abstractmethod
    def upload(self, path: RemotePath, source: BinaryIO, size: int) -> Upload: ...

    def close(self) -> None:
        self._cleanup.close()

    def open(self, file: RemoteFile, *, seekable: bool) -> io.RawIOBase:
        if seekable:
            return RangeReader(file.size, partial(self._read_whole_range, file))
        return ReadAhead(self.stream(file))

    def stream(self, file: RemoteFile) -> Chunks:
        for start in range(0, file.size, CHUNK_BYTES):
            yield self._read_whole_range(file, start, min(start + CHUNK_BYTES, file.size))

    def look_before_writing(self, path: RemotePath) -> RemoteFile | None:
        """So that a wrong host or login shows at the start. One may write what one may not read."""
        try:
            return self.stat(path)
        except DonkeyError as error:
            if isinstance(error.__cause__, PermissionError):
                return None
            error.args = (error.args[0].replace("be read", "be written", 1), *error.args[1:])
            raise

    def has_changed(self, file: RemoteFile) -> bool:
        """As with a local file, one that is gone after it was read has not."""
        now = self.stat(file)
        return now is not None and (now.size, now.version) != (file.size, file.version)

    def match(self, pattern: RemotePath, own: Set[object], key: str) -> list[RemoteFile]:
        """The files that a path or a glob names, in name order, less those of these identities."""
        if "*" not in pattern.path and (found := self.stat(pattern)):
            if found.is_folder:
                ending = commonest_ending(f.name for f in self.list_folder(found) if f.size)
                raise folder_error(found, "**/*" if ending is None else f"*{ending}", key)
            if identity(found) in own:
                raise own_output_error(found)
            return [found]
        root = glob_root(pattern)
        if not glob.has_magic(pattern.path):
            raise no_file_error(pattern, (file.name for file in self.list_folder(root)), key)
        below = self._glob(root, pattern.path.removeprefix(root.path).lstrip("/").split("/"))
        if files := {file for file in below if identity(file) not in own}:
            return sorted(files, key=lambda file: file.path)
        raise no_file_error(pattern, (), key)

    def _glob(self, folder: RemotePath, patterns: list[str]) -> Iterator[RemoteFile]:
        """By the rules of a local glob. fsspec's own skips a folder that it fails to list."""
        pattern, *rest = patterns
        if rest and not glob.has_magic(pattern):
            yield from self._glob(folder / pattern, rest)
            return
        if pattern == "**":
            yield from self._glob(folder, rest or ["*"])
        for found in self.list_folder(folder):
            is_hidden = found.name.startswith(".") and not pattern.startswith(".")
            if is_hidden or not fnmatch.fnmatchcase(found.name, pattern):
                continue
            if found.is_folder and (rest or pattern == "**"):
                yield from self._glob(found, patterns if pattern == "**" else rest)
            elif not (found.is_folder or rest or pattern == "**"):
                yield found

    @contextmanager
    def translate_errors(self, path: RemotePath, action: str = "read") -> Iterator[None]:
        try:
            yield
        except DonkeyError:
            raise
        except Exception as error:
            raise self._translate(error, f"{display(path)} can't be {action}") from error

    def _translate(self, error: Exception, what: str) -> DonkeyError:
        kind = PassingError if any(map(self._is_transient, causes_of(error))) else DonkeyError
        reason = error.strerror if isinstance(error, OSError) else None
        return kind(f"{what}: {reason or describe(error)}")

    def _is_transient(self, error: BaseException) -> bool:
        return isinstance(error, ConnectionError | TimeoutError | EOFError)

    def _read_whole_range(self, file: RemoteFile, start: int, end: int) -> bytes:
        if len(data := self.read_range(file, start, end)) == end - start:
            return data
        raise changed_error(file) if self.has_changed(file) else cut_off_error(file)

    def _make_file(self, path: str, **facts: Any) -> RemoteFile:
        root = self.root
        return RemoteFile(
            root.scheme, root.host, path, root.login, root.query, root.options, store=self, **facts
        )

    def _options(self) -> dict[str, Any]:
        """The `storage.` keys as a library takes them: `a.b=true` is `{"a": {"b": True}}`."""
        options: dict[str, Any] = {}
        for key, text in self.root.options.items():
            *groups, name = key.split(".")
            group = options
            for each in groups:
                group = group.setdefault(each, {})
            group[name] = {"true": True, "false": False}.get(text.lower(), text)
            if NUMERIC_OPTION.search(name):
                with suppress(ValueError):
                    group[name] = int(text) if text.isdigit() else float(text)
        return options


def resume_stream(download: Callable[[int], Chunks]) -> Chunks:
    """Servers hang up on a slow reader, so a download that got anywhere goes on from there."""
    position = 0
    while True:
        start = position
        try:
            for chunk in download(start):
                position += len(chunk)
                yield chunk
            return
        except PassingError:
            if position - start < CHUNK_BYTES:
                raise


def causes_of(error: BaseException | None) -> Iterator[BaseException]:
    while error:
        yield error
        error = error.__cause__


def changed_error(file: AnyPath) -> DataError:
    return DataError(
        f"{display(file)} changed while it was being read", "Run the job when the file is complete."
    )


def cut_off_error(file: RemotePath) -> PassingError:
    return PassingError(f"{display(file)} was cut off: the server sent less than its length")


@contextmanager
def undoing_on_error(undo: Callable[[], object]) -> Iterator[None]:
    try:
        yield
    except BaseException:
        with suppress(DonkeyError):  # The first fault is the one to report.
            undo()
        raise
