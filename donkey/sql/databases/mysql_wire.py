"""The two exchanges that PyMySQL's own methods would make unsafe or slow.

Its LOAD DATA LOCAL sends whatever file the server names; ours sends only the rows at hand. It
decodes a result cell by cell in Python; we decode a column at a time.

Neither can be done through its public methods. So only this module uses its private ones, and the
`mysql` extra allows only the minor version that the tests have run on.
"""

import socket
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from struct import Struct
from typing import Any

import numpy as np
import polars as pl
from pymysql import OperationalError, connections, err
from pymysql.constants import CLIENT, COMMAND, CR
from pymysql.protocol import OKPacketWrapper

from donkey.core.schema import Column
from donkey.sql.databases.cells import CHUNK_BYTES
from donkey.sql.databases.mysql_catalog import BIT
from donkey.sql.queries import Cells

PACKET_BYTES = 128 * 1024
HEADER = 4
CONTINUED = 0xFFFFFF
"""A packet of this length goes on in the next."""
NULL, END, ERROR = 0xFB, 0xFE, 0xFF
LONGER_LENGTHS = {0xFC: 2, 0xFD: 3, 0xFE: 8}
"""A cell's first byte is its length, or says how many bytes give that."""
SHORTEST_HUGE_ROW = 9
_header_and_first_byte = Struct("<IB").unpack_from


class Driver(connections.Connection):  # type: ignore[misc]
    def __init__(self, **options: Any) -> None:
        # With `local_infile` off, PyMySQL itself refuses any request for a file.
        super().__init__(
            charset="utf8mb4", autocommit=True, client_flag=CLIENT.LOCAL_FILES, **options
        )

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

    def stream(
        self, query: str, columns: Sequence[Column]
    ) -> Iterator[tuple[int, Callable[[], Cells]]]:
        self.query(query, unbuffered=True)
        self._result.unbuffered_active = False
        bits = [field.type_code == BIT for field in self._result.fields]
        data, at = bytearray(), 0
        starts: list[int] = []
        ended = False
        while not ended:
            data += self._received()
            at, ended = _find_rows(data, at, starts)
            if starts and (ended or at >= CHUNK_BYTES):
                yield len(starts), partial(_parsed, bytes(data[:at]), starts, columns, bits)
                data, at, starts = data[at:], 0, []

    def _received(self) -> bytes:
        with suppress(OSError, AttributeError, ValueError):
            if data := self._rfile.read1(CHUNK_BYTES):
                return bytes(data)
        raise OperationalError(CR.CR_SERVER_LOST, "Lost connection to MySQL server during query")


def _find_rows(data: bytearray, at: int, starts: list[int]) -> tuple[int, bool]:
    """Add the start of each whole row. Gives where they end, and whether the result does too."""
    size = len(data)
    while at + HEADER < size:
        header, first = _header_and_first_byte(data, at)
        length = header & CONTINUED
        end = at + HEADER + length
        if length == CONTINUED:
            end = _joined(data, end)
            size = len(data)
        if end > size:
            break
        if first >= END:
            if first == ERROR:
                err.raise_mysql_exception(bytes(data[at + HEADER : end]))
            if length < SHORTEST_HUGE_ROW:
                return at, True
        starts.append(at + HEADER)
        at = end
    return at, False


def _joined(data: bytearray, end: int) -> int:
    """Once all packets of a long row have come, cut out the headers within it. Gives its end."""
    headers, length = [], CONTINUED
    while length == CONTINUED:
        headers.append(end)
        length = int.from_bytes(data[end : end + HEADER - 1], "little")
        end += HEADER + length
    if end > len(data):
        return end
    for header in reversed(headers):
        del data[header : header + HEADER]
    return end - HEADER * len(headers)


def _parsed(data: bytes, starts: list[int], columns: Sequence[Column], bits: list[bool]) -> Cells:
    octets, at = np.frombuffer(data, np.uint8), np.array(starts)
    # Each row gets a view of the same bytes, where a literal would be copied for each column.
    whole = pl.Series([data]).new_from_index(0, len(starts))
    parsed = []
    for column, is_bits in zip(columns, bits, strict=True):
        first = octets[at]
        at = at + 1
        lengths = np.where(first < NULL, first, 0).astype(np.int64)
        for mark, count in LONGER_LENGTHS.items():
            if (longer := np.flatnonzero(first == mark)).size:
                places = at[longer, None] + np.arange(count)
                lengths[longer] = octets[places] @ 256 ** np.arange(count)
                at[longer] += count
        spans = pl.DataFrame({"data": whole, "at": at, "length": lengths, "held": first != NULL})
        cells: pl.Expr = pl.when("held").then(
            pl.col("data").bin.slice(pl.col("at"), pl.col("length"))
        )
        if is_bits:
            cells = cells.bin.encode("hex").str.to_integer(base=16, dtype=pl.UInt64)
        elif column.dtype != pl.Binary:
            cells = cells.cast(pl.String)
        if column.dtype == pl.Float32:
            cells = cells.cast(pl.Float64).cast(pl.Float32)
        parsed.append(spans.select(cells).to_series())
        at = at + lengths
    return parsed, {}
