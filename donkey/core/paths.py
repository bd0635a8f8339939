"""Paths as users write and read them: on this machine, on another, or inside a zip."""

import os
import posixpath
import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TypeVar
from urllib.parse import unquote

from donkey.core.errors import ConfigError, printable
from donkey.core.secrets import hide_secrets

STANDARD_STREAM = Path("-")
SCHEMES = {
    "s3": "s3",
    "gs": "gs",
    "gcs": "gs",
    "az": "az",
    "abfs": "az",
    "sftp": "sftp",
    "http": "http",
    "https": "https",
}
URL = re.compile(r"(\w[\w+]+)://(?:([^/]*)@)?([^/?#]*)(.*)", re.DOTALL)
HOST = re.compile(r"(?:\[[\w:.%]+\]|[^\s:\[\]]+)(?::\d{1,5})?")
QUERY = re.compile(r"\?[\w-]+=")


@dataclass(frozen=True)
class RemotePath:
    """A URL. It only names a file: `donkey.files.remote` reaches it."""

    scheme: str
    host: str
    """Or the bucket."""
    path: str
    """With no slash at its start."""
    login: str = field(default="", repr=False)
    query: str = field(default="", repr=False)
    options: Mapping[str, str] = field(default_factory=dict, repr=False, hash=False)
    """The `storage.` keys."""

    def __str__(self) -> str:
        """With its secrets, as a key holds it. For a message, use `display`."""
        login = f"{self.login}@" if self.login else ""
        return f"{self.scheme}://{login}{self.host}/{self.path}{self.query}"

    def __truediv__(self, name: str) -> "RemotePath":
        return self.with_path(f"{self.path}/{name}" if self.path else name)

    @property
    def is_http(self) -> bool:
        return self.scheme in ("http", "https")

    @property
    def name(self) -> str:
        name = posixpath.basename(self.path)
        return unquote(name).rpartition("/")[2] if self.is_http else name

    @property
    def parent(self) -> "RemotePath":
        return self.with_path(posixpath.dirname(self.path))

    def with_name(self, name: str) -> "RemotePath":
        return self.parent / name

    def with_path(self, path: str) -> "RemotePath":
        return RemotePath(self.scheme, self.host, path, self.login, self.query, self.options)


@dataclass(frozen=True)
class ZipMember:
    archive: Path | RemotePath
    path: str

    @property
    def name(self) -> str:
        return re.split(r"[/\\]", self.path)[-1]


AnyPath = Path | RemotePath | ZipMember
P = TypeVar("P", bound=Path | RemotePath)


def is_remote(text: str) -> bool:
    return (url := URL.match(text)) is not None and url[1].lower() in SCHEMES


def was_url(text: str) -> bool:
    """Whether it is what `Path` makes of a URL, which as an output would be a local folder."""
    scheme, mark, rest = text.replace(os.sep, "/").partition(":/")
    return bool(mark) and scheme.lower() in SCHEMES and not rest.startswith("/")


def parse_location(text: str | Path | RemotePath) -> Path | RemotePath:
    """
    >>> url = parse_location("https://ann:pw@example.com/a%20b.csv?sig=x#top")
    >>> url.name, url.query, display(url)
    ('a b.csv', '?sig=x', 'https://example.com/a%20b.csv')
    >>> parse_location("s3://bucket/a%20b-?.csv").name
    'a%20b-?.csv'
    """
    if not isinstance(text, str):
        return text
    if not (url := URL.match(text)):
        return Path(text)
    stated, login, host, path = url.groups("")
    if not (scheme := SCHEMES.get(stated.lower())):
        raise ConfigError(
            f"Donkey can't reach files by {stated}://",
            "It takes s3://, gs://, az://, sftp:// and https://. A database's URL goes in db.url.",
        )
    if not HOST.fullmatch(host):
        raise ConfigError(
            "the URL names no host or bucket", "In a password, write / as %2F and @ as %40."
        )
    if scheme in ("http", "https"):
        path, mark, query = path.partition("#")[0].partition("?")
        return RemotePath(scheme, host, path.removeprefix("/"), login, mark + query)
    if QUERY.search(path) or (login and scheme != "sftp"):
        raise ConfigError(
            f"a URL of {scheme}:// can't hold credentials or options",
            "Give them as storage.NAME keys. A signed URL starts with https://",
        )
    return RemotePath(scheme, host, path.strip("/"), login)


def with_storage(path: Path | RemotePath, options: Mapping[str, str]) -> Path | RemotePath:
    return replace(path, options=options) if isinstance(path, RemotePath) else path


def display(path: AnyPath, stream: str = "stdin") -> str:
    """A path as messages show it: from the working directory, if it is inside; with no secret."""
    if isinstance(path, ZipMember):
        return f"{display(path.archive)}/{printable(path.path)}"
    if isinstance(path, RemotePath):
        url = f"{path.scheme}://{path.host}/{path.path}"
        return printable(hide_secrets(url) if path.is_http else url)
    if path == STANDARD_STREAM:
        return stream
    name = os.path.abspath(path).removeprefix(os.path.join(os.getcwd(), ""))
    # A file's name need not be UTF-8, but a message or a column must be.
    return os.fsencode(name).decode(errors="backslashreplace")
