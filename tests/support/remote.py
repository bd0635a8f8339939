"""An S3 server and an SFTP server on loopback, with made-up credentials."""

import getpass
import itertools
import logging
import os
import socket
import subprocess
import threading
import time
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import pytest

from tests.support.servers import PATIENCE, NotInstalled, program

KEY, SECRET = "made-up-key", "made-up-secret"
# With these, no library looks for a cloud's metadata address or at the user's own settings.
NO_CLOUD = {
    "AWS_EC2_METADATA_DISABLED": "true",
    "AWS_CONFIG_FILE": os.devnull,
    "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
    "AWS_DEFAULT_REGION": "us-east-1",
    "AWS_MAX_ATTEMPTS": "1",
    "NO_GCE_CHECK": "true",
    "GCSFS_NO_TELEMETRY": "true",
    "no_proxy": "127.0.0.1",
}
OWN_SETTINGS = ("AWS_", "AZURE_", "GOOGLE_", "SSH_AUTH_SOCK")
NUMBERS = itertools.count()


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def wait_for_port(port, process):
    deadline = time.monotonic() + PATIENCE
    while True:
        with socket.socket() as probe:
            if probe.connect_ex(("127.0.0.1", port)) == 0:
                return
        assert process.poll() is None, "the server has stopped"
        assert time.monotonic() < deadline, "the server does not answer"
        time.sleep(0.02)


@contextmanager
def without_cloud():
    with pytest.MonkeyPatch.context() as patch:
        for name in [name for name in os.environ if name.startswith(OWN_SETTINGS)]:
            patch.delenv(name)
        for name, value in NO_CLOUD.items():
            patch.setenv(name, value)
        yield patch


class Remote:
    """A folder on a server. `url` ends in a slash."""

    url: str
    storage: dict

    def keys(self, *prefixes):
        prefixes = prefixes or ("input",)
        return {f"{p}.storage.{name}": v for p in prefixes for name, v in self.storage.items()}

    def source(self, name):
        return {"input.filename": self.url + name, **self.keys()}

    def target(self, name):
        return {"output.filename": self.url + name, **self.keys("output")}

    def options(self, *prefixes):
        return [word for pair in self.keys(*prefixes).items() for word in ("--set", "=".join(pair))]


class Bucket(Remote):
    def __init__(self, server):
        self.server, self._client, self._name = server, server.client, f"bucket-{next(NUMBERS)}"
        self.url = f"s3://{self._name}/"
        self.storage = {"endpoint_url": server.url, "key": KEY, "secret": SECRET}
        self._client.create_bucket(Bucket=self._name)

    def put(self, name, data):
        self._client.put_object(Bucket=self._name, Key=name, Body=data)

    def contents(self):
        """All that it holds, unfinished uploads too."""
        listed = self._client.list_objects_v2(Bucket=self._name).get("Contents", [])
        uploads = self._client.list_multipart_uploads(Bucket=self._name).get("Uploads", [])
        return {f"upload of {upload['Key']}": b"" for upload in uploads} | {
            key: self._client.get_object(Bucket=self._name, Key=key)["Body"].read()
            for key in (each["Key"] for each in listed)
        }


class S3Server:
    """moto, behind a `meddle(environ, start_response)` that may answer in its place."""

    def __init__(self):
        import boto3
        from moto.server import create_backend_app
        from werkzeug.serving import make_server

        self.moto, self.meddle, self.requests = create_backend_app("s3"), None, []
        logging.getLogger("werkzeug").setLevel(logging.ERROR)
        self.http = make_server("127.0.0.1", 0, self._answer, threaded=True)
        self.url = f"http://127.0.0.1:{self.http.server_port}"
        self.client = boto3.Session(KEY, SECRET).client("s3", endpoint_url=self.url)
        threading.Thread(target=self.http.serve_forever, args=(0.01,), daemon=True).start()

    def _answer(self, environ, start_response):
        self.requests.append((environ["REQUEST_METHOD"], environ.get("HTTP_RANGE")))
        body = self.meddle and self.meddle(environ, start_response)
        return self.moto(environ, start_response) if body is None else body


@pytest.fixture(scope="session")
def s3_server():
    pytest.importorskip("s3fs")
    with without_cloud():
        pytest.importorskip("moto.server")
        server = S3Server()
    yield server
    server.http.shutdown()
    server.http.server_close()


@pytest.fixture
def s3(s3_server):
    with without_cloud() as patch:
        patch.setenv("AWS_ENDPOINT_URL", s3_server.url)
        s3_server.meddle = None
        s3_server.requests.clear()
        yield Bucket(s3_server)


@dataclass
class SshServer:
    port: int
    folder: Path

    def known_host(self, kind="ed25519"):
        return f"[127.0.0.1]:{self.port} {(self.folder / f'{kind}.pub').read_text()}"


class SftpFolder(Remote):
    def __init__(self, server, folder):
        self.server, self.folder = server, folder
        self.url = f"sftp://{getpass.getuser()}@127.0.0.1:{server.port}{folder}/"
        self.storage = {"key_filename": str(server.folder / "user")}

    def put(self, name, data):
        (self.folder / name).parent.mkdir(parents=True, exist_ok=True)
        (self.folder / name).write_bytes(data)

    def contents(self):
        """All that it holds, empty folders too."""
        return {
            str(path.relative_to(self.folder)): path.read_bytes() if path.is_file() else None
            for path in self.folder.rglob("*")
            if path.is_file() or not any(path.iterdir())
        }


@pytest.fixture(scope="session")
def ssh_server(tmp_path_factory):
    pytest.importorskip("paramiko")
    try:
        sshd, keygen = program("sshd", "openssh-server"), program("ssh-keygen", "openssh-client")
    except NotInstalled as error:
        pytest.skip(str(error))
    server = SshServer(free_port(), folder := tmp_path_factory.mktemp("sshd"))
    for name, kind in {"ed25519": "ed25519", "ecdsa": "ecdsa", "user": "ed25519"}.items():
        subprocess.run([keygen, "-q", "-N", "", "-t", kind, "-f", folder / name], check=True)
    if os.getuid() == 0:
        Path("/run/sshd").mkdir(exist_ok=True)  # As root, it starts only if this exists.
    (folder / "config").write_text(
        f"ListenAddress 127.0.0.1:{server.port}\nHostKey {folder}/ed25519\nHostKey {folder}/ecdsa\n"
        f"AuthorizedKeysFile {folder}/user.pub\nPidFile none\nStrictModes no\nUsePAM no\n"
        "PasswordAuthentication no\nKbdInteractiveAuthentication no\nDisableForwarding yes\n"
        "Subsystem sftp internal-sftp\nForceCommand internal-sftp\n"
    )
    with subprocess.Popen([sshd, "-D", "-f", folder / "config", "-E", folder / "log"]) as process:
        try:
            wait_for_port(server.port, process)
            yield server
        finally:
            process.terminate()


@pytest.fixture
def sftp(ssh_server, tmp_path_factory, monkeypatch):
    """With a home of its own, whose known_hosts has the server."""
    home = tmp_path_factory.mktemp("home")
    (home / ".ssh").mkdir()
    (home / ".ssh" / "known_hosts").write_text(ssh_server.known_host())
    monkeypatch.setenv("HOME", str(home))
    monkeypatch.delenv("SSH_AUTH_SOCK", raising=False)
    return SftpFolder(ssh_server, tmp_path_factory.mktemp("served"))


@pytest.fixture(params=["s3", "sftp", "gs", "az"])
def remote(request):
    return request.getfixturevalue(request.param)
