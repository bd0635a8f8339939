"""Rows in memory that can be fetched by position."""

from collections.abc import Collection
from threading import Lock

import numpy as np
import polars as pl
from numpy.typing import NDArray

from donkey.core.schema import unnamed
from donkey.joining.frames import columns_of, text_held

Positions = NDArray[np.integer]

# Rows lie together if they are spread over less than this many times their number.
NEAR = 4


class RowStore:
    """`add` the rows and `seal` it. After that, any thread may `gather`."""

    def __init__(self, schema: pl.Schema) -> None:
        self.schema = schema
        self.rows = schema.to_frame()
        self._added: list[pl.DataFrame] = []
        self._lock = Lock()

    def add(self, rows: pl.DataFrame) -> None:
        """Keep those of the columns that the schema names."""
        self._added.append(lean(columns_of(rows, self.schema.names())))

    def seal(self, more: Collection[pl.DataFrame] = ()) -> None:
        """`more` rows are kept as they are."""
        frames, self._added = [*self._added, *more], []
        self.rows = pl.concat(frames, rechunk=not more) if frames else self.schema.to_frame()

    def gather(self, at: Positions, names: list[str] | None = None) -> pl.DataFrame:
        """The rows at these positions, or these columns of them. A negative one gives nulls."""
        absent, names = np.flatnonzero(at < 0), self.rows.columns if names is None else names
        if not names:
            return pl.DataFrame(height=len(at))
        rows = columns_of(self.rows, names)
        if len(absent) == len(at):
            return rows.head(0).gather(pl.Series(dtype=pl.UInt32).clear(len(at)))
        last = int(at.max())
        if len(absent):
            at = np.where(at < 0, last, at)
        if last - (first := int(at.min())) < NEAR * len(at):
            rows, at = rows.slice(first, last + 1 - first).rechunk(), at - first
        elif (at[:-1] > at[1:]).any():
            rows = columns_of(self._in_one_piece(), names)
        positions = pl.Series(at.astype(np.uint32))
        return rows[positions.scatter(absent, None) if len(absent) else positions]

    def close(self) -> None:
        self._added, self.rows = [], self.schema.to_frame()

    def _in_one_piece(self) -> pl.DataFrame:
        """A copy that rows asked for in their own order never need."""
        with self._lock:
            if self.rows.n_chunks() > 1:
                self.rows = self.rows.rechunk()
            return self.rows


def lean(rows: pl.DataFrame) -> pl.DataFrame:
    return pl.DataFrame({column.name: _lean(column) for column in rows})


def _lean(values: pl.Series) -> pl.Series:
    """A copy, if the column keeps much more text alive than its own."""
    wasteful = values.dtype == pl.String and text_held(values) > 2 * values.estimated_size()
    return unnamed(values) + "" if wasteful else values
