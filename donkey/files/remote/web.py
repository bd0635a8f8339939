"""Files on a web server.

Not through fsspec, whose HTTP sends headers on to any host that a redirect names, takes every
fault for a missing file, and takes a whole body for the range that it asked for.
"""

import gzip
import io
import re
import shutil
import tempfile
from collections.abc import Iterator, Set
from contextlib import contextmanager, suppress
from functools import partial
from typing import BinaryIO

from donkey.core.errors import ConfigError, DataError, DonkeyError, needing
from donkey.core.paths import RemotePath, display
from donkey.files.http import TIMEOUT_SECONDS, HttpClient, Reply
from donkey.files.names import compression, extension
from donkey.files.remote.store import (
    RemoteFile,
    Store,
    Upload,
    changed_error,
    cut_off_error,
    resume_stream,
    undoing_on_error,
)
from donkey.files.streams import CHUNK_BYTES, Chunks, RangeReader

with needing("http"):
    import urllib3  # noqa: F401

CONTENT_RANGE = re.compile(r"bytes (?P<first>\d+)-(?P<last>\d+)/(?P<size>\d+)")
PARTIAL = 206
GZIP_SIGNATURE = b"\x1f\x8b"
MADE_FOR_EACH_REQUEST = re.compile(r"no-store|no-cache|private")


class WebStore(Store):
    """It asks nothing before it reads, as a signed URL allows no HEAD, and may work only once."""

    def __init__(self, root: RemotePath, client: HttpClient | None = None) -> None:
        super().__init__(root)
        self._client = client or HttpClient()  # A cluster's worker makes its own.
        self._versions: dict[str, tuple[str | None, ...]] = {}
        """For each file that has been read, and that the server does not make anew each time."""
        self._headers = {}
        self._timeout = self._options().get("timeout", TIMEOUT_SECONDS)
        for key, value in root.options.items():
            if key.startswith("headers."):
                self._headers[key.removeprefix("headers.")] = value
            elif key != "timeout" or isinstance(self._timeout, str):
                raise ConfigError(
                    f"{root.scheme}:// can't take storage.{key}",
                    "It takes storage.headers.NAME, and storage.timeout in seconds.",
                )

    def match(self, pattern: RemotePath, own: Set[object], key: str) -> list[RemoteFile]:
        return [self.stat(pattern)]

    def stat(self, path: RemotePath) -> RemoteFile:
        return self._make_file(path.path)

    def list_folder(self, folder: RemotePath) -> list[RemoteFile]:
        raise ConfigError(f"{display(folder)}: a web server's folder can't be listed")

    def upload(self, path: RemotePath, source: BinaryIO, size: int) -> Upload:
        raise AssertionError("no output is reserved on a web server")

    def close(self) -> None:
        self._client.close()

    def stream(self, file: RemoteFile) -> Chunks:
        return resume_stream(partial(self._download, file))

    def open(self, file: RemoteFile, *, seekable: bool) -> io.RawIOBase:
        if not seekable:
            return super().open(file, seekable=False)
        with self._get(file, "0-0") as reply:
            if part := _range_of(reply):
                return RangeReader(int(part["size"]), partial(self._read_whole_range, file))
            copy = tempfile.TemporaryFile()  # noqa: SIM115
            with undoing_on_error(copy.close):
                shutil.copyfileobj(reply.body, copy, CHUNK_BYTES)
                copy.seek(0)
            return copy.detach()

    def read_range(self, file: RemoteFile, start: int, end: int) -> bytes:
        with self._get(file, f"{start}-{end - 1}") as reply:
            _require_range(reply, file, start)
            return reply.body.read()

    def has_changed(self, file: RemoteFile) -> bool:
        if file.path in self._versions:
            with suppress(DonkeyError), self._request(file, "0-0") as reply:
                return _version_of(reply) != self._versions[file.path]
        return False

    def _download(self, file: RemoteFile, start: int) -> Chunks:
        if start and not any(self._versions.get(file.path, ())[1:]):
            raise cut_off_error(file)  # Nothing would show that the rest is of the same file.
        with self._get(file, f"{start}-" if start else "") as reply:
            if start or reply.status == PARTIAL:
                _require_range(reply, file, start)
            # Some servers call a .gz file's own compression an encoding, which the client undoes.
            was_unpacked = compression(file) == ".gz" and "content-encoding" in reply.headers
            was_unpacked &= not _peek(reply).startswith(GZIP_SIGNATURE)
            while chunk := reply.body.read(CHUNK_BYTES):
                yield gzip.compress(chunk, 0) if was_unpacked else chunk
            if (part := _range_of(reply)) and int(part["last"]) + 1 < int(part["size"]):
                raise cut_off_error(file)

    @contextmanager
    def _get(self, file: RemoteFile, span: str) -> Iterator[Reply]:
        with self._request(file, span) as reply:
            version = _version_of(reply)
            if _is_stored(reply) and self._versions.setdefault(file.path, version) != version:
                raise changed_error(file)
            _refuse_error_page(reply, file)
            yield reply

    @contextmanager
    def _request(self, file: RemoteFile, span: str) -> Iterator[Reply]:
        headers = {**self._headers, "Accept-Encoding": "identity"}
        if span:
            headers["Range"] = f"bytes={span}"
        with self._client.get(
            str(file), headers, name=display(file), timeout=self._timeout
        ) as reply:
            yield reply


def _range_of(reply: Reply) -> re.Match[str] | None:
    return CONTENT_RANGE.fullmatch(reply.headers.get("content-range", ""))


def _version_of(reply: Reply) -> tuple[str | None, ...]:
    """The whole file's length, its ETag and its time."""
    part = _range_of(reply)
    length = part["size"] if part else reply.headers.get("content-length")
    return length, reply.headers.get("etag"), reply.headers.get("last-modified")


def _is_stored(reply: Reply) -> bool:
    """Whether the same request would get the same bytes, unless the file changes."""
    headers = reply.headers
    has_length = "content-length" in headers and "content-encoding" not in headers
    is_fresh = MADE_FOR_EACH_REQUEST.search(headers.get("cache-control", ""))
    return reply.status == PARTIAL or (has_length and not is_fresh)


def _peek(reply: Reply) -> bytes:
    assert isinstance(reply.body, io.BufferedReader)
    return reply.body.peek()


def _require_range(reply: Reply, file: RemoteFile, start: int) -> None:
    part = _range_of(reply)
    if not part or int(part["first"]) != start:
        raise cut_off_error(file)


def _refuse_error_page(reply: Reply, file: RemoteFile) -> None:
    """A login page or an API's complaint may come with status 200, and would be read as rows."""
    kind, own = reply.headers.get("content-type", ""), extension(file)
    if "html" in kind and own not in ("html", "htm"):
        what, starts = "a web page", [b"<!doctype html", b"<html"]
    elif "json" in kind and own in ("csv", "tsv"):
        what, starts = "JSON", [b"{"]
    else:
        return
    if any(map(_peek(reply).lstrip().lower().startswith, starts)):
        raise DataError(
            f"{display(file)} is {what}, not the file that it names",
            "Give the URL of the download itself. It may need a login.",
        )
