"""Rows that can be fetched by position, and that go to disk, in pages, beyond a limit."""

from collections import deque
from collections.abc import Callable, Iterator
from functools import lru_cache, partial
from itertools import compress
from threading import Lock

import numpy as np
import polars as pl

from donkey.garglers.diff.frame_spool import FrameSpool, Ticket
from donkey.joining.frames import columns_of, text_held
from donkey.joining.row_store import Positions, RowStore

MOST_HELD_BYTES = 256 << 20
PAGE_BYTES = 16 << 20
PAGES_AT_HAND = 2
# One more, since the pool works on neighbouring batches.
PAGES_KEPT = PAGES_AT_HAND + 1
# Keys in memory are joined in blocks, since joining them all would hold them twice.
PAGES_IN_A_BLOCK = 16
BYTES_PER_CELL = 16

Picker = Callable[[Positions], pl.DataFrame]


class RowPages:
    """`add` the rows and `seal` it. After that, any thread may fetch."""

    def __init__(self, schema: pl.Schema, keys: list[str], *, hold: bool) -> None:
        """Unless it is to `hold` rows, they go to disk from the first full page on."""
        self.starts = [0]
        self._schema, self._keys = schema, keys
        self._most_held = MOST_HELD_BYTES if hold else PAGE_BYTES
        self._spool = FrameSpool()
        self._added = Pile()
        self._in_memory = RowStore(schema)
        self._pages: list[Ticket] = []
        self._kept = lru_cache(PAGES_KEPT)(self.page)
        self._fetching = Lock()
        self._stray_reads = 0
        self._key_blocks: list[Picker] = []

    @property
    def page_count(self) -> int:
        return len(self._pages)

    def add(self, rows: pl.DataFrame) -> None:
        self._added.add(columns_of(rows, self._schema.names()))
        if self._added.size > (PAGE_BYTES if self._pages else self._most_held):
            self._write()

    def seal(self) -> None:
        if self._pages:
            self._write()
        self._in_memory.seal(list(self._added.drained()))

    def page(self, number: int, only: Positions | None = None) -> pl.DataFrame:
        return self._spool.get(self._pages[number], only=only)

    def near(self, at: Positions, names: list[str]) -> pl.DataFrame | None:
        """These columns of the rows at these positions, unless they lie on too many pages."""
        if not self._pages or not len(found := at[at >= 0]):
            return self._in_memory.gather(at, names)
        first, last = _part_of(self.starts, np.array([found.min(), found.max()]))
        if last - first >= PAGES_AT_HAND + len(at) * len(self._pages) // self.starts[-1]:
            return None
        with self._fetching:
            pages = [self._kept(number) for number in range(first, last + 1)]
        store = RowStore(self._schema)
        store.seal([columns_of(page, names) for page in pages])
        return store.gather(at - self.starts[first])

    def keys_at(self, at: Positions) -> pl.DataFrame:
        """Stray keys are read from their pages, until that has cost about as much as reading all.

        Then all keys are brought into memory, to stay.
        """
        if (keys := self.near(at, self._keys)) is not None:
            return keys
        with self._fetching:
            if not self._key_blocks:
                touched = np.bincount(_part_of(self.starts, at[at >= 0]))
                self._stray_reads += int(np.count_nonzero(touched))
                if self._stray_reads > len(self._pages) * 3 // 4:
                    self._key_blocks = [
                        self._spool.held(self._pages[n : n + PAGES_IN_A_BLOCK], self._keys)
                        for n in range(0, len(self._pages), PAGES_IN_A_BLOCK)
                    ]
        if self._key_blocks:
            return _picked(at, self.starts[:-1:PAGES_IN_A_BLOCK], self._key_blocks)
        pages: list[Picker] = [partial(self.page, n) for n in range(len(self._pages))]
        return columns_of(_picked(at, self.starts, pages), self._keys)

    def runs(self, rising: Positions, most: int) -> Iterator[tuple[Positions, pl.DataFrame]]:
        """The rows at these positions, in runs that are on one page and at most so long."""
        for page, on_page in enumerate(np.split(rising, np.searchsorted(rising, self.starts[1:]))):
            for start in range(0, len(on_page), most):
                at = on_page[start : start + most]
                inside = at - self.starts[page]
                yield at, self.page(page, inside) if self._pages else self._in_memory.gather(at)

    def forget(self) -> None:
        """Let go of what was fetched."""
        self._key_blocks = []
        self._kept.cache_clear()

    def close(self) -> None:
        self.forget()
        self._spool.close()
        self._in_memory.close()

    def _write(self) -> None:
        self._pages += map(self._spool.put, self._paged(self._added.drained()))

    def _paged(self, frames: Iterator[pl.DataFrame]) -> Iterator[pl.DataFrame]:
        for first in frames:
            page = Pile()
            page.add(first)
            while page.size <= PAGE_BYTES and (rows := next(frames, None)) is not None:
                page.add(rows)
            rows = pl.concat(page.drained())
            self.starts.append(self.starts[-1] + rows.height)
            yield rows


def _part_of(starts: list[int], at: Positions) -> Positions:
    return np.searchsorted(starts, at, "right") - 1


def _picked(at: Positions, starts: list[int], parts: list[Picker]) -> pl.DataFrame:
    """The rows at these positions, from parts that start there. A negative one gives nulls."""
    order, rising = in_order(at)
    cuts = np.split(rising, np.searchsorted(rising, starts))[1:]
    asked = zip(parts, cuts, starts, strict=False)
    rows = pl.concat([pick(some - start) for pick, some, start in asked if len(some)], rechunk=True)
    back = np.zeros(len(at), np.uint32)
    back[order] = np.arange(len(order))
    return rows[pl.Series(back).scatter(np.flatnonzero(at < 0), None)]


def in_order(at: Positions) -> tuple[Positions, Positions]:
    """The order that sorts the positions, and the sorted ones, without those that are negative."""
    # Sorting the two numbers as one is several times as fast as an argsort.
    pairs = np.sort(at.astype(np.int64) << 32 | np.arange(len(at)))
    pairs = pairs[np.searchsorted(pairs, 0) :]
    return pairs.astype(np.uint32), pairs >> 32


class Pile:
    """Frames, and about how much memory they take."""

    def __init__(self) -> None:
        self._frames: deque[pl.DataFrame] = deque()
        self.size = 0

    def add(self, rows: pl.DataFrame) -> None:
        self._frames.append(rows)
        self.size += size_of(rows)

    def drained(self) -> Iterator[pl.DataFrame]:
        """It lets go of each frame as it gives it."""
        self.size = 0
        while self._frames:
            yield self._frames.popleft()


def size_of(rows: pl.DataFrame) -> int:
    """Polars' own estimate leaves out the views of text, and the rest of what they point into."""
    dtypes = rows.dtypes
    texts = compress(rows.get_columns(), (isinstance(dtype, pl.String) for dtype in dtypes))
    longest = max(texts, key=pl.Series.estimated_size, default=None)
    held = 0 if longest is None else text_held(longest)
    cells = sum(len(dtype.fields) if isinstance(dtype, pl.Struct) else 1 for dtype in dtypes)
    return max(int(rows.estimated_size()), held) + BYTES_PER_CELL * rows.height * cells
