"""The exchanges that PyMySQL's own methods would make unsafe or slow.

Its LOAD DATA LOCAL sends whatever file the server names; ours sends only the rows at hand. It
decodes a result cell by cell in Python; we decode a column at a time.

Neither can be done through its public methods. So only this module uses its private ones, and the
`mysql` extra allows only the minor version that the tests have run on.
"""

import select
import socket
import ssl
from contextlib import suppress
from functools import partial
from typing import Any

import numpy as np
from pymysql import OperationalError, connections
from pymysql.constants import CLIENT, COMMAND, CR
from pymysql.protocol import OKPacketWrapper

from donkey.sql.databases.cells import CHUNK_BYTES
from donkey.sql.databases.mysql_rows import find_rows, parsed
from donkey.sql.queries import Chunks

PACKET_BYTES = 128 * 1024
RECEIVED_BYTES = 512 * 1024
LULL_SECONDS = 0.002


class Driver(connections.Connection):  # type: ignore[misc]
    def __init__(self, *, writes: bool, **options: Any) -> None:
        # With `local_infile` off, PyMySQL itself refuses any request for a file.
        flags = CLIENT.LOCAL_FILES | CLIENT.MULTI_STATEMENTS if writes else 0
        super().__init__(charset="utf8mb4", autocommit=True, client_flag=flags, **options)

    def _create_ssl_ctx(self, options: Any) -> Any:
        """With no options PyMySQL verifies nothing, but would still read every root certificate."""
        if options:
            return super()._create_ssl_ctx(options)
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
