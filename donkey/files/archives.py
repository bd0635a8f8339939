"""Zip files: which members are data, reading one, and writing several."""

import io
import re
import shutil
import stat
import tempfile
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from pathlib import Path
from threading import Lock
from typing import IO, Any, BinaryIO
from weakref import finalize

from donkey.core.errors import (
    ConfigError,
    DataError,
    did_you_mean,
    list_some,
    printable,
)
from donkey.core.paths import ZipMember, display
from donkey.core.report import Note
from donkey.files.names import DATA_EXTENSIONS, extension, is_zip
from donkey.files.remote.store import RemoteFile
from donkey.files.staging import DirectFile, writing
from donkey.files.streams import CHUNK_BYTES, Chunks

FREE_BYTES = 256 << 20
"""Up to this size, what is read from a zip may be packed at any ratio."""
HIGHEST_RATIO = 200
CLUTTER = re.compile(r"(^|[/\\])(__MACOSX[/\\]|\.[^./\\]|~\$|Thumbs\.db$|desktop\.ini$|_SUCCESS$)")
ABOUT_THE_DATA = re.compile(
    r"(.*[-_ ])?read[-_ ]?me([-_. ].*)?|(licen[cs]e|copying|notice)(\.(txt|md))?", re.IGNORECASE
)
ENCRYPTED = 0x1
UNIX = 3
MOST_BYTES_WITHOUT_ZIP64 = 2_000_000_000


@dataclass(frozen=True)
class PackedFile(ZipMember):
    """A member that has been found, and can be read."""

    archive: Path | RemoteFile
    size: int
    packed_size: int
    archives: "Archives" = field(compare=False, repr=False)


class Archives:
    """Reads zips. The last stays open, so that its directory is not parsed for each member."""

    def __init__(self) -> None:
        self._idle: list[tuple[Path | RemoteFile, zipfile.ZipFile, BinaryIO]] = []
        self._lock = Lock()
        finalize(self, _close_all, self._idle)

    def __reduce__(self) -> tuple[Any, ...]:
        return Archives, ()

    def close(self) -> None:
        with self._lock:
            _close_all(self._idle)

    def list_members(self, archive: Path | RemoteFile) -> list[PackedFile]:
        """In name order, less what systems add to a zip unasked."""
        with self._open(archive) as opened:
            entries = sorted(opened.infolist(), key=lambda entry: entry.filename)
        return [
            PackedFile(archive, entry.filename, entry.file_size, entry.compress_size, self)
            for entry in entries
            if not entry.filename.endswith(("/", "\\"))
            and not CLUTTER.search(entry.filename)
            and not stat.S_ISLNK(entry.external_attr >> 16)
        ]

    def unpack(self, member: PackedFile) -> Chunks:
        """zipfile stops at the size that the directory states, and checks the CRC."""
        with self._open(member.archive, member) as opened:
            entry = opened.getinfo(member.path)
            if entry.flag_bits & ENCRYPTED:
                raise DataError(f"{display(member)} is encrypted", "Unpack it first.")
            # zipfile unpacks the other methods without bound before it looks at the size.
            if entry.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
                raise DataError(
                    f"{display(member)} is packed by another method than deflate",
                    "Unpack it first.",
                )
            with opened.open(entry) as stream:
                while chunk := stream.read(CHUNK_BYTES):
                    yield chunk

    @contextmanager
    def _open(
        self, archive: Path | RemoteFile, member: PackedFile | None = None
    ) -> Iterator[zipfile.ZipFile]:
        with self._lock:
            found = self._idle.pop() if self._idle and self._idle[0][0] == archive else None
        with ExitStack() as on_failure, _naming_faults(member or archive):
            stream = on_failure.enter_context(found[2] if found else _open_archive(archive))
            opened = found[1] if found else zipfile.ZipFile(stream)
            yield opened
            on_failure.pop_all()
        with self._lock:
            _close_all(self._idle)
            self._idle.append((archive, opened, stream))


def data_files(members: list[PackedFile]) -> list[PackedFile]:
    """Those of a format that Donkey knows by name or, if there is none, all but the READMEs."""
    files = [m for m in members if not ABOUT_THE_DATA.fullmatch(m.name) and not is_zip(m)]
    return [member for member in files if extension(member) in DATA_EXTENSIONS] or files


def pick_members(
    archive: Path | RemoteFile,
    members: list[PackedFile],
    pattern: str | None,
    key: str,
    note: Note,
) -> list[PackedFile]:
    """Those that a pattern names, with their folder or without. By default, the only data file."""
    name = display(archive)
    if pattern is None:
        if len(picked := data_files(members)) > 1:
            raise DataError(
                f"{name} holds several data files: {_list_names(picked)}",
                f"Set {key} to one of them, or to a pattern such as *.{extension(picked[0])}",
            )
        note_others(members, picked, note)
    else:
        picked = [m for m in members if m.path == pattern] or [
            m
            for m in members
            if (fnmatchcase(m.path, pattern) or fnmatchcase(m.name, pattern))
            and not ABOUT_THE_DATA.fullmatch(m.name)
        ]
    if not picked:
        raise DataError(
            f"{key}: nothing in {name} matches {pattern}" if pattern else f"{name} holds no data",
            did_you_mean(pattern or "", (printable(member.path) for member in members))
            or f"It holds {_list_names(members) or 'no files'}.",
        )
    _check_members(name, picked)
    return picked


def note_others(members: list[PackedFile], picked: list[PackedFile], note: Note) -> None:
    read = {member.path for member in picked}
    others = [m for m in members if m.path not in read and not ABOUT_THE_DATA.fullmatch(m.name)]
    if others:
        note(f"not read in {display(others[0].archive)}: {_list_names(others)}")


def _check_members(archive: str, members: list[PackedFile]) -> None:
    if len({member.path for member in members}) < len(members):
        raise DataError(f"{archive} holds two files of one name: {_list_names(members)}")
    if inner := next(filter(is_zip, members), None):
        raise DataError(f"{display(inner)} is a zip inside a zip", "Unpack the outer one first.")
    size, packed = sum(m.size for m in members), sum(m.packed_size for m in members)
    if size > max(FREE_BYTES, packed * HIGHEST_RATIO):
        raise DataError(
            f"{archive} would unpack to {size >> 20:,} MB, which is past the limit of"
            f" {FREE_BYTES >> 20} MB or {HIGHEST_RATIO} times its packed size",
            "If you trust it, unpack it first.",
        )


def _list_names(members: list[PackedFile]) -> str:
    return list_some([printable(member.path) for member in members])


def _open_archive(archive: Path | RemoteFile) -> BinaryIO:
    if isinstance(archive, Path):
        return archive.open("rb")
    return io.BufferedReader(archive.store.open(archive, seekable=True))


def _close_all(idle: list[tuple[Any, zipfile.ZipFile, BinaryIO]]) -> None:
    while idle:
        idle.pop()[2].close()


@contextmanager
def _naming_faults(path: Path | RemoteFile | PackedFile) -> Iterator[None]:
    try:
        yield
    except (zipfile.BadZipFile, zlib.error, EOFError, ValueError, NotImplementedError) as error:
        raise DataError(f"{display(path)} is cut off or corrupt: {error}") from error
    except OSError as error:
        raise DataError(f"{display(path)} can't be read: {error.strerror or error}") from error


class ZipOutput:
    """A zip that takes one member after another. The same members give the same bytes."""

    def __init__(self, file: DirectFile, level: int | None = None) -> None:
        self.file = file
        self._sink = _Sink(file.stream)
        self._zip = zipfile.ZipFile(self._sink, "w", zipfile.ZIP_DEFLATED, compresslevel=level)
        self._member: IO[bytes] = io.BytesIO()

    def open_member(self, path: str, size: int = 0) -> IO[bytes]:
        """One of 2 GB or more must state its size."""
        self._member = self._zip.open(path, "w", force_zip64=size > MOST_BYTES_WITHOUT_ZIP64)
        return self._member

    def prepare(self) -> None:
        for entry in self._zip.infolist():
            entry.create_system, entry.external_attr = UNIX, (stat.S_IFREG | 0o644) << 16
        with writing(self.file.name):
            self._zip.close()
        self.file.prepare()

    def commit(self) -> None:
        self.file.commit()

    def abort(self) -> None:
        self._sink.close()
        with suppress(ValueError):  # An interrupt may have left a member half open.
            self._member.close()
            self._zip.close()
        self.file.abort()


@dataclass
class _Sink:
    """Once closed, it drops what is written: a pipe must not get what looks like a whole file."""

    stream: BinaryIO | None

    def write(self, data: bytes) -> int:
        return self.stream.write(data) if self.stream else len(data)

    def flush(self) -> None:
        """The owner of the stream flushes it."""

    def close(self) -> None:
        self.stream = None


class MemberFile(DirectFile):
    """Written to a temporary file, since a zip takes one member at a time."""

    def __init__(self, member: ZipMember, archive: ZipOutput, suffix: str) -> None:
        super().__init__(display(member), tempfile.TemporaryFile(), suffix)  # noqa: SIM115
        self._member, self._archive = member, archive

    def prepare(self) -> None:
        super().prepare()
        with self._archive.open_member(self._member.path, self._raw.tell()) as member:
            self._raw.seek(0)
            shutil.copyfileobj(self._raw, member, CHUNK_BYTES)
        self._close()


def check_member_name(name: str, key: str) -> None:
    """Whoever unpacks the zip must not be led out of its folder."""
    if {"", ".", ".."} & set(name.split("/")) or re.search(r"^\w:|[\\\0]", name):
        raise ConfigError(f"{key}: {printable(name)} is not a plain path inside a zip")
