"""Where the rows of a stream came from, kept after their batches are gone."""

from bisect import bisect_right

import numpy as np
import polars as pl
from numpy.typing import NDArray

from donkey.core.batch import Batch

Positions = NDArray[np.integer]
POSITION = "position"
"""The column that counts a stream's rows from 0."""


class RowLocations:
    """The source and line of each row of a stream, by the row's position in the stream."""

    def __init__(self) -> None:
        self.count = 0
        self._unit = "row"
        self._starts: list[int] = []
        # For each run of rows from one source: where the lines jump, and to which line.
        self._runs: list[tuple[str, Positions, Positions]] = []

    def add(self, batch: Batch) -> pl.Series:
        """Returns the POSITION of each of its rows."""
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
        return pl.int_range(self.count - len(batch), self.count, eager=True).alias(POSITION)

    def describe(self, position: int) -> str:
        source, line = self._locate(position)
        return f"{source}, {self._unit} {line}"

    def make_batches(self, rows: pl.DataFrame, rising: Positions) -> list[Batch]:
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

    def _locate(self, position: int) -> tuple[str, int]:
        run = bisect_right(self._starts, position) - 1
        return self._runs[run][0], int(self._lines(run, np.array([position]))[0])

    def _lines(self, run: int, positions: Positions) -> Positions:
        _, jumps, lines = self._runs[run]
        inside = positions - self._starts[run]
        jump = np.searchsorted(jumps, inside, "right") - 1
        found: Positions = lines[jump] + inside - jumps[jump]
        return found
