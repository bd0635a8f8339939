"""Rows that can be fetched by position, and the place in its source of each."""

import tempfile
from bisect import bisect_right
from threading import Lock

import numpy as np
import polars as pl
from numpy.typing import NDArray

from donkey.core.batch import Batch

Positions = NDArray[np.integer]

MOST_HELD_BYTES = 256 << 20
BYTES_PER_CELL = 16
# Rows lie together if they are spread over less than this many times their number.
NEAR = 4
# Reading past this much costs less than another call to the system.
WIDEST_GAP = 4096
LONGEST_READ = 1 << 20


class RowStore:
    """In memory while the rows fit, and beyond that in a temporary file.

    `add` the rows and `seal` it. After that, any thread may `gather`.
    """

    def __init__(self, schema: pl.Schema) -> None:
        self.schema = schema
        self._frames = [schema.to_frame()]
        self._size = 0
        self._lock = Lock()
        self._file: RowFile | None = None

    def add(self, rows: pl.DataFrame) -> None:
        self._frames.append(rows)
        self._size += int(rows.estimated_size()) + BYTES_PER_CELL * rows.height * rows.width
        if self._size > MOST_HELD_BYTES:
            self._file = self._file or RowFile(self.schema)
            for frame in self._frames:
                self._file.add(frame)
            self._frames = []

    def seal(self) -> None:
        if self._file:
            self._file.seal()
        else:
            self._frames = [pl.concat(self._frames, rechunk=False)]

    def gather(self, at: Positions) -> pl.DataFrame:
        """The rows at these positions. A negative one gives nulls."""
        absent = np.flatnonzero(at < 0)
        if len(absent) == len(at):
            return self.schema.to_frame().clear(len(at))
        last = int(at.max())
        if len(absent):
            at = np.where(at < 0, last, at)
        if self._file:
            wanted, at = np.unique(at, return_inverse=True)
            rows = self._file.read(wanted)
        elif last - (first := int(at.min())) < NEAR * len(at):
            rows, at = self._frames[0].slice(first, last + 1 - first).rechunk(), at - first
        elif (at[:-1] <= at[1:]).all():
            rows = self._frames[0]
        else:
            rows = self._in_one_piece()
        positions = pl.Series(at.astype(np.uint32))
        return rows.gather(positions.scatter(absent, None) if len(absent) else positions)

    def close(self) -> None:
        self._frames = []
        if self._file:
            self._file.close()

    def _in_one_piece(self) -> pl.DataFrame:
        """A copy that rows asked for in their own order never need."""
        with self._lock:
            if self._frames[0].n_chunks() > 1:
                self._frames = [self._frames[0].rechunk()]
            return self._frames[0]


class RowFile:
    """Rows end to end in the encoding that Polars sorts by, which holds any type exactly."""

    def __init__(self, schema: pl.Schema) -> None:
        self._schema = schema
        self._file = tempfile.TemporaryFile()  # noqa: SIM115
        self._lock = Lock()
        self._sizes = [np.zeros(1, np.uint32)]

    def add(self, rows: pl.DataFrame) -> None:
        encoded = rows._row_encode(unordered=True, output="binary")
        self._sizes.append(encoded.bin.size().to_numpy())
        self._file.write(b"".join(encoded.to_list()))

    def seal(self) -> None:
        self._offsets = np.concatenate(self._sizes, dtype=np.int64)
        np.cumsum(self._offsets, out=self._offsets)
        self._sizes = []
        self._file.flush()

    def read(self, rising: Positions) -> pl.DataFrame:
        starts, ends = self._offsets[rising], self._offsets[rising + 1]
        apart = (starts[1:] - ends[:-1] > WIDEST_GAP) | (np.diff(starts // LONGEST_READ) > 0)
        borders = [0, *(np.flatnonzero(apart) + 1).tolist(), len(rising)]
        start, end, raw = starts.tolist(), ends.tolist(), self._file.raw
        rows: list[bytes] = []
        with self._lock:
            for first, stop in zip(borders, borders[1:], strict=False):  # noqa: RUF007
                base = raw.seek(start[first])
                span = raw.read(end[stop - 1] - base)
                if stop - first == 1:
                    rows.append(span)
                else:
                    rows += [span[start[n] - base : end[n] - base] for n in range(first, stop)]
        encoded = pl.Series(rows, dtype=pl.Binary)
        names, dtypes = self._schema.names(), self._schema.dtypes()
        return encoded._row_decode(names, dtypes, unordered=True, output="binary").struct.unnest()

    def close(self) -> None:
        self._file.close()


class Places:
    """The source and line of each row of a stream, by the row's position in the stream."""

    def __init__(self) -> None:
        self.count = 0
        self._unit = "row"
        self._starts: list[int] = []
        # For each run of rows from one source: where the lines jump, and to which line.
        self._runs: list[tuple[str, Positions, Positions]] = []

    def add(self, batch: Batch) -> None:
        self._unit = batch.origin.unit
        sources, located = batch.origin.locate(batch.ids)
        start = 0
        one_source = len(batch) and sources[0] == sources[-1]
        runs = [(len(batch), sources[0])] if one_source else sources.rle().struct.unnest().rows()
        for length, source in runs:
            lines = located.slice(start, length).to_numpy()
            jumps = np.append(0, np.flatnonzero(np.diff(lines) != 1) + 1).astype(np.uint32)
            self._starts.append(self.count)
            self._runs.append((source, jumps, lines[jumps]))
            self.count += length
            start += length

    def name(self, position: int) -> str:
        source, line = self._place(position)
        return f"{source}, {self._unit} {line}"

    def batches(self, rows: pl.DataFrame, rising: Positions) -> list[Batch]:
        """The rows at these positions, in a batch for each source."""
        runs, firsts = np.unique(np.searchsorted(self._starts, rising, "right") - 1, True)
        by_source: list[tuple[str, int, list[Positions]]] = []
        for run, first, some in zip(runs, firsts, np.split(rising, firsts[1:]), strict=True):
            if not by_source or by_source[-1][0] != self._runs[run][0]:
                by_source.append((self._runs[run][0], first, []))
            by_source[-1][2].append(self._lines(run, some))
        batches = []
        for source, first, parts in by_source:
            lines = pl.Series(np.concatenate(parts))
            batches.append(Batch.of(rows.slice(first, len(lines)), source, lines, self._unit))
        return batches

    def _place(self, position: int) -> tuple[str, int]:
        run = bisect_right(self._starts, position) - 1
        return self._runs[run][0], int(self._lines(run, np.array([position]))[0])

    def _lines(self, run: int, positions: Positions) -> Positions:
        _, jumps, lines = self._runs[run]
        inside = positions - self._starts[run]
        jump = np.searchsorted(jumps, inside, "right") - 1
        found: Positions = lines[jump] + inside - jumps[jump]
        return found
