"""The exchanges that PyMySQL's own methods would make unsafe or slow.

Its LOAD DATA LOCAL sends whatever file the server names; ours sends only the rows at hand. It
decodes a result cell by cell in Python; we decode a column at a time.

Neither can be done through its public methods. So only this module uses its private ones, and the
`mysql` extra allows only the minor version that the tests have run on.
"""

import select
import socket
import ssl
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import partial
from typing import Any

import numpy as np
from pymysql import OperationalError, connections
from pymysql.constants import CLIENT, COMMAND, CR
from pymysql.protocol import OKPacketWrapper

from donkey.core.errors import ConfigError
from donkey.sql.address import Address
from donkey.sql.connection import Call
from donkey.sql.databases.cells import CHUNK_BYTES
from donkey.sql.databases.mysql_rows import find_rows, parsed
from donkey.sql.queries import Chunks

PACKET_BYTES = 128 * 1024
RECEIVED_BYTES = 512 * 1024
LULL_SECONDS = 0.002
SCRIPT_CHARACTERS = 250_000
OPTIONS = {
    "unix_socket": str,
    "init_command": str,
    "read_default_file": str,
    "read_default_group": str,
    **dict.fromkeys(("ssl_ca", "ssl_cert", "ssl_key", "ssl_key_password"), str),
    **dict.fromkeys(("connect_timeout", "read_timeout", "write_timeout"), float),
    **dict.fromkeys(("ssl_disabled", "ssl_verify_cert", "ssl_verify_identity"), bool),
}
SWITCHES = {
    **dict.fromkeys(("true", "yes", "on", "1"), True),
    **dict.fromkeys(("false", "no", "off", "0"), False),
}


class Driver(connections.Connection):  # type: ignore[misc]
    def __init__(self, address: Address, *, writes: bool) -> None:
        super().__init__(
            host=address.host,
            port=address.port or 0,
            user=address.user,
            password=(address.password or "").encode(),
            database=address.database,
            charset="utf8mb4",
            autocommit=True,
            # With `local_infile` off, PyMySQL itself refuses any request for a file.
            client_flag=CLIENT.LOCAL_FILES | CLIENT.MULTI_STATEMENTS if writes else 0,
            # Left to itself, PyMySQL would check no certificate against `ssl_ca`.
            **{"ssl_verify_cert": "ssl_ca" in address.options, **dict(_options(address))},
        )

    def _create_ssl_ctx(self, options: Any) -> Any:
        """With no options PyMySQL verifies nothing, but would still read every root certificate."""
        if options:
            try:
                context = super()._create_ssl_ctx(options)
            except OSError as error:
                reason = error.strerror
                raise ConfigError(f"ssl_ca, ssl_cert or ssl_key can't be read: {reason}") from error
            # PyMySQL drops this check unless `ssl_ca` is given too.
            context.check_hostname |= options.get("check_hostname", False)
            return context
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        context.check_hostname = False
        context.verify_mode = ssl.CERT_NONE
        return context

    def load(self, statement: str, data: bytes) -> tuple[int, int]:
        """Run a LOAD DATA LOCAL on these bytes. Gives the numbers of rows and of warnings."""
        self._execute_command(COMMAND.COM_QUERY, statement)
        if not self._read_packet().is_load_local_packet():
            raise OperationalError(CR.CR_COMMANDS_OUT_OF_SYNC, "the server asked for no rows")
        for start in range(0, len(data), PACKET_BYTES):
            self.write_packet(data[start : start + PACKET_BYTES])
        self.write_packet(b"")
        outcome = OKPacketWrapper(self._read_packet())
        return outcome.affected_rows, outcome.warning_count

    def run_together(self, calls: Iterable[Call]) -> None:
        """Many go at once, so that the server never waits for us. It stops at the first error."""
        cursor = self.cursor()
        for script in _scripts(cursor.mogrify(sql, values) for sql, values in calls):
            cursor.execute(script)
            while cursor.nextset():
                pass

    def fields(self, query: str) -> list[Any]:
        self.query(query)
        return list(self._result.fields)

    def hang_up(self) -> None:
        """Close, even in mid-result, and wake a thread that waits for more."""
        if self._sock:
            with suppress(OSError):
                self._sock.shutdown(socket.SHUT_RDWR)
        self._force_close()

    def stream(self, query: str) -> Chunks:
        self.query(query, unbuffered=True)
        self._result.unbuffered_active = False
        fields, ended = self._result.fields, False
        data = bytearray()
        while not ended:
            found, at = [], 0
            while not ended and at < CHUNK_BYTES:
                self._receive(data)
                starts, at, ended = find_rows(data, at)
                found.append(starts)
            chunk, data = data, data[at:]
            del chunk[at:]
            if count := sum(map(len, found)):
                yield count, partial(parsed, chunk, np.concatenate(found), fields)

    def _receive(self, data: bytearray) -> None:
        """Add what the server sends until it pauses, as it does at the result's end."""
        enough = len(data) + RECEIVED_BYTES
        with suppress(OSError, AttributeError, TypeError, ValueError):
            came = self._rfile.read1(RECEIVED_BYTES)
            if came:
                data += came
                while came and len(data) < enough and self._has_more():
                    data += (came := self._rfile.read1(RECEIVED_BYTES))
                return
        raise OperationalError(CR.CR_SERVER_LOST, "Lost connection to MySQL server during query")

    def _has_more(self) -> bool:
        return bool(select.select([self._sock], [], [], LULL_SECONDS)[0])


def _options(address: Address) -> Iterator[tuple[str, Any]]:
    for name, text in address.options.items():
        kind = OPTIONS.get(name)
        if kind is float:
            yield name, address.seconds(name)
        elif kind is bool and text.lower() not in SWITCHES:
            raise ConfigError(f"{address}: the URL's {name} is neither true nor false")
        elif kind:
            yield name, SWITCHES[text.lower()] if kind is bool else text
        elif name not in ("charset", "local_infile"):
            known = f"The options are: {', '.join(OPTIONS)}"
            raise ConfigError(f"{address}: the URL has an unknown option, {name}", known)


def _scripts(statements: Iterable[str]) -> Iterator[str]:
    script: list[str] = []
    size = 0
    for statement in statements:
        if script and size + len(statement) > SCRIPT_CHARACTERS:
            yield ";".join(script)
            script, size = [], 0
        script.append(statement)
        size += len(statement)
    if script:
        yield ";".join(script)
