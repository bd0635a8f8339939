"""Frames put aside on disk and fetched in any order, so that memory stays flat."""

import io
import tempfile
from threading import Lock
from typing import NamedTuple

import polars as pl

HELD_BYTES = 1 << 20


class Ticket(NamedTuple):
    start: int
    length: int


class FrameSpool:
    """A nameless temporary file, which any thread may use. Even a killed run leaves nothing."""

    def __init__(self) -> None:
        self._file = tempfile.SpooledTemporaryFile(HELD_BYTES)  # noqa: SIM115
        self._lock = Lock()

    def put(self, frame: pl.DataFrame) -> Ticket:
        stream = io.BytesIO()
        # The oldest format has no views, which would bring along all the text that they point into.
        frame.write_ipc(stream, compat_level=pl.CompatLevel.oldest())
        with self._lock:
            return Ticket(self._file.seek(0, io.SEEK_END), self._file.write(stream.getbuffer()))

    def get(self, ticket: Ticket) -> pl.DataFrame:
        with self._lock:
            self._file.seek(ticket.start)
            stream = self._file.read(ticket.length)
        return pl.read_ipc(stream)

    def close(self) -> None:
        self._file.close()
