"""What a MySQL URL's TLS options check, on a server with a certificate for `localhost`."""

import subprocess
from pathlib import Path

import pytest

from donkey.core.errors import ConfigError
from tests.support.loading import reading
from tests.support.servers import MariadbServer, NotInstalled, program

CIPHER = "select variable_value <> '' as tls from information_schema.session_status"
CIPHER += " where variable_name = 'Ssl_cipher'"


class TlsServer(MariadbServer):
    def start_command(self):
        for name in ("own", "other"):
            files = ["-keyout", f"{name}.key", "-out", f"{name}.pem"]
            kind = ["-x509", "-nodes", "-newkey", "rsa:2048", "-subj", "/CN=localhost"]
            command = [program("openssl", "openssl"), "req", *kind, *files]
            subprocess.run(command, cwd=self.folder, check=True, **self.account)
        files = [f"--ssl-cert={self.folder}/own.pem", f"--ssl-key={self.folder}/own.key"]
        return [*super().start_command(), *files]


@pytest.fixture(scope="module")
def server():
    pytest.importorskip("pymysql")
    try:
        with TlsServer() as server:
            yield server
    except NotInstalled as missing:
        pytest.skip(str(missing))


@pytest.fixture
def export(launch, server, monkeypatch):
    monkeypatch.setenv("SSL_CERT_FILE", f"{server.folder}/own.pem")

    def export(options, host="localhost", sql=CIPHER):
        """The socket is the same, whatever the host is called."""
        database = server.admin
        database.url = f"{database.url}&{options.format(server.folder)}".replace("localhost", host)
        launch(reading(database, sql))
        return Path("out.csv").read_text().split()[1:]

    return export


@pytest.mark.parametrize(
    ("options", "encrypted"),
    [
        ("", "1"),
        ("ssl_disabled=true", "0"),
        ("ssl_ca={}/own.pem", "1"),
        ("ssl_ca={}/other.pem&ssl_verify_cert=false", "1"),
        ("ssl_verify_identity=true", "1"),
    ],
)
def test_a_connection_is_encrypted_unless_that_is_turned_off(export, options, encrypted):
    assert export(options) == [encrypted]


@pytest.mark.parametrize(
    "options",
    [
        "ssl_ca={}/other.pem",
        "ssl_verify_identity=on",
        "ssl_ca={}/own.pem&ssl_verify_identity=true",
    ],
)
def test_a_certificate_that_is_not_the_one_asked_for_is_refused(export, options):
    with pytest.raises(ConfigError, match="certificate verify failed"):
        export(options, host="shop.invalid")


@pytest.mark.parametrize("options", ["ssl_verify_cert=required", "ssl_ca={}/missing.pem"])
def test_an_option_that_cannot_be_followed_is_refused(export, options):
    with pytest.raises(ConfigError, match="ssl_"):
        export(options)


def test_a_long_result_comes_whole(export):
    assert export("", sql="select * from seq_1_to_300000") == [str(n + 1) for n in range(300_000)]
