"""Spilling to disk, so that memory stays flat."""

import io
import pickle
import tempfile
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from threading import Lock
from typing import Any, Generic, NamedTuple, TypeVar

import polars as pl

from donkey.core.batch import Batch, Ledger
from donkey.files.staging import writing

T = TypeVar("T")

HELD_BYTES = 1 << 20


class Span(NamedTuple):
    start: int
    length: int


class ByteSpool:
    """A nameless temporary file, which any thread may use. Even a killed run leaves nothing."""

    def __init__(self) -> None:
        self._file = tempfile.SpooledTemporaryFile(HELD_BYTES)  # noqa: SIM115
        self._lock = Lock()
        self._writer = ThreadPoolExecutor(1, thread_name_prefix="donkey-spool")
        self._last_write: Future[None] | None = None

    def put(self, data: bytes | memoryview) -> Span:
        """Long data is written while the caller works on, so it must not be changed."""
        with self._lock:
            self._await_write()
            span = Span(self._file.seek(0, io.SEEK_END), len(data))
            if span.length > HELD_BYTES:
                self._last_write = self._writer.submit(self._write, data)
            else:
                self._write(data)
            return span

    def get(self, span: Span) -> bytes:
        with self._lock:
            self._await_write()
            self._file.seek(span.start)
            return self._file.read(span.length)

    def close(self) -> None:
        self._writer.shutdown()
        with suppress(OSError):  # It would try again to write what `put` could not.
            self._file.close()

    def _write(self, data: bytes | memoryview) -> None:
        with writing("a temporary file in TMPDIR"):
            self._file.write(data)
            self._file.flush()  # A full disk shows here, where it is named.

    def _await_write(self) -> None:
        if self._last_write:
            self._last_write.result()


class ObjectSpool(Generic[T]):
    """`put` things, and then `get` any of them, or iterate in the same order."""

    def __init__(self) -> None:
        self._bytes = ByteSpool()
        self._spans: list[Span] = []

    def put(self, item: T) -> Span:
        data = io.BytesIO()
        _Pickler(data, pickle.HIGHEST_PROTOCOL).dump(item)
        span = self._bytes.put(data.getbuffer())
        self._spans.append(span)
        return span

    def get(self, span: Span) -> T:
        item: T = pickle.loads(self._bytes.get(span))
        return item

    def __iter__(self) -> Iterator[T]:
        return map(self.get, self._spans)

    def close(self) -> None:
        self._bytes.close()


class BatchSpool(Generic[T]):
    """For a step that must see all rows before it returns any. It keeps the counts true."""

    def __init__(self, *, with_bad_rows: bool = False) -> None:
        """`with_bad_rows`: those wait too, so that the rejects file keeps the input's order."""
        self._spool = ObjectSpool[tuple[Batch, T]]()
        self._with_bad_rows = with_bad_rows

    def hold(self, batch: Batch, extra: T) -> Batch:
        """Spill the rows to disk, with anything that belongs to them. `apply` returns the rest."""
        bad = []
        if self._with_bad_rows:
            bad = [row.without_cause() for row in batch.ledger.bad]
            batch.ledger.bad.clear()
        if waiting := len(batch) + len(bad):
            # Rows that wait are neither filtered now nor added when they leave.
            batch.ledger.filtered -= waiting
            ledger = Ledger(bad, added=-waiting, cache_page=batch.ledger.cache_page)
            span = self._spool.put((Batch(batch.rows, batch.ids, batch.origin, ledger), extra))
            batch.ledger.spilled_bytes += span.length
        return batch.slice(0, 0)

    def release(self) -> Iterator[tuple[Batch, T]]:
        """For the step's `finish`."""
        return iter(self._spool)

    def close(self) -> None:
        self._spool.close()


class _Pickler(pickle.Pickler):
    def reducer_override(self, value: Any) -> Any:
        if type(value) is not pl.DataFrame or not value.width:
            return NotImplemented
        # An IPC file is written and read several times as fast as Polars' own pickle.
        return pl.read_ipc, (value.write_ipc(None).getvalue(),)
