"""Amazon S3, and the stores that speak its protocol."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache, partial
from typing import Any, BinaryIO

from donkey.core.errors import ConfigError, DonkeyError, needing
from donkey.core.paths import RemotePath
from donkey.files.remote.filesystem import FsspecStore
from donkey.files.remote.store import (
    RemoteFile,
    Upload,
    causes_of,
    changed_error,
    cut_off_error,
    resume_stream,
    undoing_on_error,
)
from donkey.files.streams import CHUNK_BYTES, Chunks

with needing("s3"):
    from aiobotocore.session import AioSession
    from botocore import exceptions as boto
    from botocore.loaders import create_loader
    from fsspec.asyn import sync

PART_BYTES = 16 << 20
MOST_PARTS = 9000


class S3Store(FsspecStore):
    def stream(self, file: RemoteFile) -> Chunks:
        """In one request, where s3fs would wait for an answer to each block."""
        return resume_stream(partial(self._download, file, end=file.size))

    def read_range(self, file: RemoteFile, start: int, end: int) -> bytes:
        return b"".join(self._download(file, start, end))

    def upload(self, path: RemotePath, source: BinaryIO, size: int) -> Upload:
        """A multipart upload, which the commit completes."""
        part = max(PART_BYTES, size // MOST_PARTS)
        with self._using(path, "written") as fs:
            file = fs.open(self._address(path), "wb", part, autocommit=False)

        def commit() -> None:
            with self._using(path, "written"):
                file.commit()

        def abort() -> None:
            file.closed = True  # Or collecting it would send what is in its buffer.
            with self._using(path, "written"):
                file.discard()

        with undoing_on_error(abort), self._using(path, "written"):
            shutil.copyfileobj(source, file, part)
            file.close()
        return Upload(commit, abort)

    def _download(self, file: RemoteFile, start: int, end: int) -> Chunks:
        if start == end:
            return
        with self._using(file) as fs, self._refusing_change(file):
            reply = fs.call_s3(
                "get_object",
                Bucket=file.host,
                Key=file.path,
                **({"Range": f"bytes={start}-{end - 1}"} if end - start < file.size else {}),
                **({"IfMatch": f'"{file.version}"'} if file.version else {}),
                **fs.req_kw,
            )
            try:
                # Not every server heeds If-Match.
                if reply.get("ETag", file.version).strip('"') != file.version:
                    raise changed_error(file)
                if reply["ContentLength"] != end - start:
                    raise cut_off_error(file)
                while chunk := sync(fs.loop, _read_chunk, reply["Body"]):
                    yield chunk
            finally:
                fs.loop.call_soon_threadsafe(reply["Body"].close)

    @contextmanager
    def _refusing_change(self, file: RemoteFile) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            if 412 in map(self._status, causes_of(error)):
                raise changed_error(file) from error
            raise

    def _connect(self, options: dict[str, Any]) -> Any:
        if "region_name" in options:
            options.setdefault("client_kwargs", {})["region_name"] = options.pop("region_name")
        options.setdefault("config_kwargs", {}).setdefault("retries", {"mode": "standard"})
        fs = super()._connect(options)
        fs.retries = 1  # botocore tries three times, and s3fs would multiply that by five.
        fs.session = AioSession(**fs.kwargs)
        fs.session.register_component("data_loader", _shared_loader())
        self._cleanup.callback(fs.close_session, fs.loop, fs.connect())
        return fs

    def _translate(self, error: Exception, what: str) -> DonkeyError:
        if isinstance(error, boto.NoCredentialsError):
            return ConfigError(
                f"{what}: no credentials were found",
                "Set AWS_PROFILE, or storage.key and storage.secret."
                " For a public bucket, set storage.anon=true.",
            )
        return super()._translate(error, what)

    def _is_transient(self, error: BaseException) -> bool:
        lost = boto.ConnectionError, boto.HTTPClientError, boto.IncompleteReadError
        if isinstance(error, lost):
            return not isinstance(error, boto.SSLError)
        return super()._is_transient(error)

    def _status(self, error: BaseException) -> object:
        if not isinstance(error, boto.ClientError):
            return None
        return error.response.get("ResponseMetadata", {}).get("HTTPStatusCode")


@cache
def _shared_loader() -> Any:
    """It holds only botocore's description of S3, which each session would parse again."""
    return create_loader()


async def _read_chunk(body: Any) -> bytes:
    """Handing each small piece from thread to thread would double the download's cost."""
    pieces, size = [], 0
    while size < CHUNK_BYTES and (piece := await body.read(CHUNK_BYTES - size)):
        pieces.append(piece)
        size += len(piece)
    return b"".join(pieces)
