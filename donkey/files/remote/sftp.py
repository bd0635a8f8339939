"""SFTP, to hosts that known_hosts vouches for."""

import logging
import os
import posixpath
import shlex
import socket
import stat
import threading
from contextlib import suppress
from pathlib import Path
from typing import Any, BinaryIO
from urllib.parse import unquote, urlsplit

from donkey.core.errors import ConfigError, needing
from donkey.core.paths import RemotePath, display
from donkey.files.names import temporary_name
from donkey.files.remote.filesystem import FsspecStore
from donkey.files.remote.store import RemoteFile, Upload, undoing_on_error

with needing("sftp"):
    import paramiko
    from paramiko.hostkeys import HostKeyEntry, InvalidHostKey

KNOWN_HOSTS = ("~/.ssh/known_hosts", "/etc/ssh/ssh_known_hosts")
REQUEST_BYTES = 32 << 10
SSH_PORT = 22
TIMEOUT_SECONDS = 30
# With no handler, Python would print the traceback that paramiko logs for each lost connection.
LOG = logging.getLogger("paramiko.transport.donkey")
LOG.addHandler(logging.NullHandler())


class SftpStore(FsspecStore):
    def __init__(self, root: RemotePath) -> None:
        super().__init__(root)
        self._lock = threading.Lock()  # paramiko's client serves one thread at a time.

    def read_range(self, file: RemoteFile, start: int, end: int) -> bytes:
        # `readv` sends all its requests at once, where `read` waits for an answer to each.
        pieces = [(at, min(REQUEST_BYTES, end - at)) for at in range(start, end, REQUEST_BYTES)]
        with self._using(file) as fs, fs.open(self._address(file)) as remote:
            return b"".join(remote.readv(pieces))

    def upload(self, path: RemotePath, source: BinaryIO, size: int) -> Upload:
        """Under a hidden name beside it, since fsspec's /tmp may be missing or on another disk."""
        target, temporary = map(self._address, (path, path.with_name(temporary_name(Path()).name)))
        old, folder, new_folders = self.stat(path), path.parent, []
        while folder.path and not self.stat(folder):
            new_folders.append(folder)
            folder = folder.parent

        def commit() -> None:
            with self._using(path, "written") as fs:
                # Only replacing a file needs the extension, which not every server has.
                (fs.ftp.posix_rename if old else fs.ftp.rename)(temporary, target)

        def abort() -> None:
            with self._using(path, "written") as fs, suppress(OSError):
                with suppress(FileNotFoundError):
                    fs.ftp.remove(temporary)
                for folder in new_folders:
                    fs.ftp.rmdir(self._address(folder))

        with undoing_on_error(abort), self._using(path, "written") as fs:
            for folder in reversed(new_folders):
                fs.ftp.mkdir(self._address(folder))
            if old:
                with fs.ftp.open(temporary, "wb") as empty, suppress(OSError):
                    empty.chmod(stat.S_IMODE(fs.ftp.stat(target).st_mode))
            fs.ftp.putfo(source, temporary, size)
        return Upload(commit, abort)

    def _address(self, path: RemotePath) -> str:
        """As for curl, `/~/` is the folder in which a login starts."""
        first, _, rest = path.path.partition("/")
        return posixpath.join(".", rest).removesuffix("/") if first == "~" else f"/{path.path}"

    def _connect(self, options: dict[str, Any]) -> Any:
        server = urlsplit(f"//{self.root.host}")
        user, _, password = map(unquote, self.root.login.partition(":"))
        usual = {"port": server.port or SSH_PORT, "timeout": TIMEOUT_SECONDS}
        options = {**usual, "username": user or None, "password": password or None, **options}
        if "key_filename" in options:
            options["key_filename"] = key_file = os.path.expanduser(options["key_filename"])
            if not os.path.isfile(key_file):
                raise ConfigError("storage.key_filename names no file")
        if "host_key_policy" in options:
            raise ConfigError("a host's key is always checked", "Set storage.known_hosts instead.")
        files = [options.pop("known_hosts")] if "known_hosts" in options else KNOWN_HOSTS
        known = KnownHost(server.hostname or "", options["port"], list(files))

        transports: list[paramiko.Transport] = []

        def make_transport(*arguments: Any, **keywords: Any) -> paramiko.Transport:
            transport = paramiko.Transport(*arguments, **keywords)
            transports.append(transport)
            self._cleanup.callback(transport.close)
            transport.set_log_channel(LOG.name)
            known.prefer_known_keys(transport)
            return transport

        ours = {"host": known.host, "host_key_policy": known, "transport_factory": make_transport}
        with undoing_on_error(self.close):
            try:
                fs = self._kind(**options | ours)
            except paramiko.SSHException as error:
                # It tries a key as each type, and raises the last error, not the server's refusal.
                is_waiting = any(t.is_active() and not t.is_authenticated() for t in transports)
                if is_waiting or isinstance(error, paramiko.AuthenticationException):
                    raise ConfigError(
                        f"{self.root.host} refused the login",
                        "Name the user in the URL, and set storage.key_filename (with"
                        " storage.passphrase, if it has one) or storage.password.",
                    ) from error
                raise
        fs.ftp.get_channel().settimeout(options["timeout"])
        fs.client.get_transport().set_keepalive(TIMEOUT_SECONDS)
        return fs

    def _is_transient(self, error: BaseException) -> bool:
        if isinstance(error, paramiko.SSHException):
            return not isinstance(error, paramiko.ssh_exception.IncompatiblePeer)
        lost = paramiko.ssh_exception.NoValidConnectionsError, socket.gaierror, TimeoutError
        is_closed = str(error) == "Socket is closed"
        return is_closed or isinstance(error, (*lost, ConnectionError, EOFError))


class KnownHost(paramiko.MissingHostKeyPolicy):
    """The keys that known_hosts has for one host. fsspec reads no such file, and trusts any key."""

    def __init__(self, host: str, port: int, files: list[str]) -> None:
        self.host, self._port = host, port
        self._name = host if port == SSH_PORT else f"[{host}]:{port}"
        self._files = [Path(file).expanduser() for file in files]
        texts = (file.read_text(errors="replace") for file in self._files if file.is_file())
        lines = [line.split() for text in texts for line in text.splitlines()]
        revoked = {word for words in lines if words[:1] == ["@revoked"] for word in words}
        self._keys = [
            key
            for words in lines
            if (key := self._own_key(" ".join(words))) and key.get_base64() not in revoked
        ]

    def prefer_known_keys(self, transport: paramiko.Transport) -> None:
        """A server has a key of each type, and shows the first that the client asks for."""
        known, security = {key.get_name() for key in self._keys}, transport.get_security_options()
        security.key_types = sorted(
            security.key_types,
            key=lambda kind: ("ssh-rsa" if kind.startswith("rsa-") else kind) not in known,
        )

    def missing_host_key(
        self, client: paramiko.SSHClient, hostname: str, key: paramiko.PKey
    ) -> None:
        if key in self._keys:
            return
        name, file = self._name, self._files[0]
        if self._keys:
            raise ConfigError(
                f"the key of {name} is not the one in known_hosts: it may be another machine",
                f"If its owner confirms {key.fingerprint}, remove the old key:"
                f" {shlex.join(['ssh-keygen', '-R', name, '-f', str(file)])}",
            )
        scan = shlex.join(["ssh-keyscan", "-p", str(self._port), self.host])
        raise ConfigError(
            f"the host {name} is not in {display(file)}",
            f"If its owner confirms {key.fingerprint}, add it: {scan} >> {shlex.quote(str(file))}",
        )

    def _own_key(self, line: str) -> paramiko.PKey | None:
        """Line by line, since paramiko gives up on a whole file for one that it can't read."""
        with suppress(InvalidHostKey, paramiko.SSHException, ValueError):
            if not line.startswith(("#", "@")) and (entry := HostKeyEntry.from_line(line)):
                for name in entry.hostnames:
                    is_hashed = name.startswith("|1|")
                    own = paramiko.HostKeys.hash_host(self._name, name) if is_hashed else self._name
                    if name == own:
                        return entry.key
        return None
