"""A store that fsspec reaches. As it stands, it serves Google Cloud Storage."""

import os
import re
import shutil
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from datetime import datetime
from functools import cached_property, partial
from pkgutil import resolve_name
from typing import Any, BinaryIO

from donkey.core.errors import ConfigError, needing
from donkey.core.paths import RemotePath
from donkey.files.remote.store import RemoteFile, Store, Upload, undoing_on_error

LIBRARIES = {
    "s3": ("s3", "s3fs:S3FileSystem"),
    "gs": ("gcs", "gcsfs:GCSFileSystem"),
    "az": ("azure", "adlfs:AzureBlobFileSystem"),
    "sftp": ("sftp", "fsspec.implementations.sftp:SFTPFileSystem"),
}
"""For each scheme, Donkey's extra and fsspec's class."""
# Each library has its own names for them.
VERSIONS = ("ETag", "generation", "etag", "mtime")
TIMES = ("LastModified", "last_modified", "mtime")


class FsspecStore(Store):
    def __init__(self, root: RemotePath) -> None:
        super().__init__(root)
        extra, name = LIBRARIES[root.scheme]
        with needing(extra):
            self._kind = resolve_name(name)
        self._lock: AbstractContextManager[object] = nullcontext()

    def stat(self, path: RemotePath) -> RemoteFile | None:
        with self._using(path) as fs, suppress(FileNotFoundError):
            return self._describe(path, fs.info(self._address(path)))
        return None

    def list_folder(self, folder: RemotePath) -> list[RemoteFile]:
        start, listed = self._address(folder).rstrip("/") + "/", []
        with self._using(folder) as fs, suppress(FileNotFoundError):
            listed = fs.ls(self._address(folder), detail=True)
        # A store may also list the folder itself, or a file of its name.
        found = (
            self.stat(folder / name)
            if facts["type"] == "link"
            else self._describe(folder / name, facts)
            for facts in listed
            if facts["name"].startswith(start) and (name := facts["name"][len(start) :].rstrip("/"))
        )
        return sorted(filter(None, found), key=lambda file: file.path)

    def read_range(self, file: RemoteFile, start: int, end: int) -> bytes:
        with self._using(file) as fs:
            return bytes(fs.cat_file(self._address(file), start=start, end=end))

    def upload(self, path: RemotePath, source: BinaryIO, size: int) -> Upload:
        """The commit sends it. adlfs ignores `autocommit`, and closing a file publishes it."""
        descriptor, copy = tempfile.mkstemp(prefix="donkey-")
        remove_copy = partial(os.unlink, copy)
        with undoing_on_error(remove_copy), open(descriptor, "wb") as file:
            shutil.copyfileobj(source, file)

        def commit() -> None:
            with self._using(path, "written") as fs:
                fs.put_file(copy, self._address(path))
            remove_copy()

        return Upload(commit, remove_copy)

    def close(self) -> None:
        vars(self).pop("_fs", None)
        super().close()

    @cached_property
    def _fs(self) -> Any:
        try:
            # By default fsspec keeps every instance for as long as the process lives.
            return self._connect(self._options() | {"skip_instance_cache": True})
        except TypeError as error:
            if unknown := re.search(r"unexpected keyword argument '(\w+)'", str(error)):
                message = f"{self.root.scheme}:// has no option storage.{unknown[1]}"
                raise ConfigError(message) from error
            raise

    def _connect(self, options: dict[str, Any]) -> Any:
        return self._kind(**options | {"use_listings_cache": False})

    @contextmanager
    def _using(self, path: RemotePath, action: str = "read") -> Iterator[Any]:
        with self._lock, self.translate_errors(path, action):
            yield self._fs

    def _address(self, path: RemotePath) -> str:
        return f"{path.host}/{path.path}".removesuffix("/")

    def _describe(self, path: RemotePath, facts: Mapping[str, Any]) -> RemoteFile:
        time = next((facts[name] for name in TIMES if facts.get(name)), None)
        return self._make_file(
            path.path,
            size=facts["size"] or 0,
            modified=time.timestamp() if isinstance(time, datetime) else None,
            version=next((str(facts[name]) for name in VERSIONS if facts.get(name)), "").strip('"'),
            is_folder=facts["type"] == "directory",
        )

    def _is_transient(self, error: BaseException) -> bool:
        import aiohttp  # All three clouds' libraries are built on it.

        if isinstance(error, aiohttp.ClientSSLError):
            return False
        status = self._status(error)
        is_busy = isinstance(status, int) and (status in (408, 429) or status >= 500)
        is_lost = isinstance(error, aiohttp.ClientConnectionError | aiohttp.ClientPayloadError)
        return is_busy or is_lost or super()._is_transient(error)

    def _status(self, error: BaseException) -> object:
        """The HTTP status, as Azure's errors and gcsfs's hold it."""
        return vars(error).get("status_code") or vars(error).get("code")


class AzureStore(FsspecStore):
    def _connect(self, options: dict[str, Any]) -> Any:
        """adlfs itself would close the connection only as the process ends."""
        from fsspec.asyn import sync

        fs = super()._connect(options)
        self._cleanup.callback(sync, fs.loop, fs.service_client.close)
        return fs
