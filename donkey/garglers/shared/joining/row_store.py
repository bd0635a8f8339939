"""Rows in memory that can be fetched by position."""

from threading import Lock

import numpy as np
import polars as pl
from numpy.typing import NDArray

from donkey.garglers.shared.joining.frames import columns_of

Positions = NDArray[np.integer]

# Rows lie together if they are spread over less than this many times their number.
NEAR = 4


class RowStore:
    """`add` the rows and `seal` it. After that, any thread may `gather`."""

    def __init__(self, schema: pl.Schema) -> None:
        self.schema = schema
        self._frames = [schema.to_frame()]
        self._lock = Lock()

    def add(self, rows: pl.DataFrame) -> None:
        """Keep those of the columns that the schema names."""
        self._frames.append(columns_of(rows, self.schema.names()))

    def seal(self) -> None:
        self._frames = [pl.concat(self._frames, rechunk=False)]

    @property
    def rows(self) -> pl.DataFrame:
        return self._frames[0]

    def gather(self, at: Positions) -> pl.DataFrame:
        """The rows at these positions. A negative one gives nulls."""
        absent = np.flatnonzero(at < 0)
        if len(absent) == len(at) or not self.schema:
            return self.schema.to_frame().clear(len(at))
        last = int(at.max())
        if len(absent):
            at = np.where(at < 0, last, at)
        if last - (first := int(at.min())) < NEAR * len(at):
            rows, at = self.rows.slice(first, last + 1 - first).rechunk(), at - first
        elif (at[:-1] <= at[1:]).all():
            rows = self.rows
        else:
            rows = self._in_one_piece()
        positions = pl.Series(at.astype(np.uint32))
        return rows.gather(positions.scatter(absent, None) if len(absent) else positions)

    def close(self) -> None:
        self._frames = []

    def _in_one_piece(self) -> pl.DataFrame:
        """A copy that rows asked for in their own order never need."""
        with self._lock:
            if self.rows.n_chunks() > 1:
                self._frames = [self.rows.rechunk()]
            return self.rows
