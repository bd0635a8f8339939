"""The older side of a diff, which need not fit in memory, and the new rows compared with it.

Beyond a limit the old rows lie on disk, in pages. New rows that come in the same order need a page
or two at a time. Those in another order would need them all, so a hash stands in: where it differs
the row has changed, and where it is equal the row is put aside with its page and compared last.
"""

from collections import deque
from collections.abc import Iterator, Sequence
from functools import cached_property, lru_cache
from itertools import chain, compress
from threading import Lock

import numpy as np
import polars as pl
from numpy.typing import NDArray

from donkey.core import pool
from donkey.core.schema import Column
from donkey.garglers.diff.frame_spool import FrameSpool, Ticket
from donkey.garglers.diff.json_cells import differing_json
from donkey.garglers.shared.joining.frames import Mask, columns_of, differing, hashes_of, text_held
from donkey.garglers.shared.joining.row_store import Positions, RowStore

MOST_HELD_BYTES = 256 << 20
WAITING_BYTES = 32 << 20
# Waiting rows are cut into a part for each page. With no least size, the number of parts would
# grow with the square of the rows.
PART_BYTES = 128 << 10
PAGE_BYTES = 16 << 20
PAGES_AT_HAND = 2
# One more, since the pool works on neighbouring batches.
PAGES_KEPT = PAGES_AT_HAND + 1
BYTES_PER_CELL = 16


class OldRows:
    """`fill` it first. It keeps and compares only `columns`."""

    def __init__(self, columns: Sequence[Column]) -> None:
        self._schema = pl.Schema({column.name: column.dtype for column in columns})
        self._plain = [column.name for column in columns if not column.json]
        self._json = [column for column in columns if column.json]
        self._spool = FrameSpool()
        self._in_memory = RowStore(self._schema)
        self._pages: list[Ticket] = []
        self._starts = [0]
        self._page = lru_cache(PAGES_KEPT)(lambda number: self._spool.get(self._pages[number]))
        self._fetching = Lock()
        self._waiting = Pile()
        # The old row that each waiting one seems to equal, or -1.
        self._waiting_at: list[Positions] = []
        self._aside: list[list[Ticket]] = []

    def fill(self, frames: Iterator[pl.DataFrame]) -> None:
        frames = (columns_of(rows, self._schema.names()) for rows in frames)
        held = Pile()
        for rows in frames:
            held.add(rows)
            if self._schema and held.size > MOST_HELD_BYTES:
                pages = self._paged(chain(held.drained(), frames))
                self._pages += pool.mapped(self._spool.put, pages)
        self._in_memory.seal(list(held.drained()))

    def differs(self, new: pl.DataFrame, at: Positions) -> Mask | None:
        """Whether each new row differs from the old one at its position, if that is not -1.

        Any thread may ask. None if those rows lie on too many pages: ask `by_hash` then.
        """
        if not self._pages:
            return self._differing(new, self._in_memory.gather(at), known=at < 0)
        if not len(found := at[at >= 0]):
            return at < 0
        first, last = self._page_of(np.array([found.min(), found.max()]))
        if last - first >= PAGES_AT_HAND + size_of(new) // PAGE_BYTES:
            return None
        old = self._between(first, last).gather(at - self._starts[first])
        return self._differing(new, old, known=at < 0)

    def by_hash(self, new: pl.DataFrame, at: Positions) -> Mask:
        """The rows that surely differ. Ask `overlooked` at the end for those that do after all."""
        new = columns_of(new, self._schema.names())
        differs: Mask = (at < 0) | (self._hashed(new) != self._hashes.take(at))
        self._waiting.add(new)
        self._waiting_at.append(np.where(differs, -1, at).astype(np.int32))
        if self._waiting.size > max(WAITING_BYTES, PART_BYTES * len(self._pages)):
            self._put_aside()
        return differs

    def overlooked(self) -> Iterator[tuple[Positions, pl.DataFrame]]:
        """The changes that the hashes hid: the old rows' positions, and the new values."""
        self._put_aside()
        found = pool.mapped(self._overlooked_on, range(len(self._pages)) if self._aside else ())
        return ((at, new) for at, new in found if len(at))

    def gather(self, rising: Positions) -> pl.DataFrame:
        """The rows at these positions, which `runs` has put together."""
        if not self._pages:
            return self._in_memory.gather(rising)
        (page,) = self._page_of(rising[:1])
        return self._spool.get(self._pages[page], only=rising - self._starts[page])

    def runs(self, rising: Positions, most: int) -> Iterator[Positions]:
        """The positions, in runs that are on one page and at most so long."""
        for on_page in np.split(rising, np.searchsorted(rising, self._starts[1:])):
            for start in range(0, len(on_page), most):
                yield on_page[start : start + most]

    def close(self) -> None:
        self._spool.close()
        self._in_memory.close()
        self._page.cache_clear()

    def _differing(self, new: pl.DataFrame, old: pl.DataFrame, known: Mask) -> Mask:
        differs = known | differing(new, old, self._plain)
        for column in self._json:
            differs |= differing_json(new, old, column, known=differs)
        return differs

    def _overlooked_on(self, page: int) -> tuple[Positions, pl.DataFrame]:
        *columns, at = self._spool.get(*(parts[page] for parts in self._aside))
        new = pl.DataFrame(columns)
        old = self._spool.get(self._pages[page])[at - self._starts[page]]
        changed = self._differing(new, old, known=np.zeros(len(at), np.bool_))
        return at.to_numpy()[changed], new.filter(changed)

    def _paged(self, frames: Iterator[pl.DataFrame]) -> Iterator[pl.DataFrame]:
        for first in frames:
            page = Pile()
            page.add(first)
            while page.size <= PAGE_BYTES and (rows := next(frames, None)) is not None:
                page.add(rows)
            rows = pl.concat(page.drained())
            self._starts.append(self._starts[-1] + rows.height)
            yield rows

    def _page_of(self, at: Positions) -> Positions:
        return np.searchsorted(self._starts, at, "right") - 1

    def _between(self, first: int, last: int) -> RowStore:
        """The rows of these pages and of those between them."""
        with self._fetching:
            pages = [self._page(number) for number in range(first, last + 1)]
        store = RowStore(self._schema)
        store.seal(pages)
        return store

    @cached_property
    def _hashes(self) -> NDArray[np.uint32]:
        hashes = np.empty(self._starts[-1], np.uint32)
        pages = pool.mapped(lambda page: self._hashed(self._spool.get(page)), self._pages)
        for start, some in zip(self._starts[:-1], pages, strict=True):
            hashes[start : start + len(some)] = some
        return hashes

    def _hashed(self, rows: pl.DataFrame) -> NDArray[np.uint32]:
        """Equal for equal rows. JSON is left out, since one value has many spellings."""
        if not self._plain:
            return np.zeros(rows.height, np.uint32)
        return hashes_of(columns_of(rows, self._plain)).astype(np.uint32)

    def _put_aside(self) -> None:
        if not (frames := list(self._waiting.drained())):
            return
        at, self._waiting_at = np.concatenate(self._waiting_at), []
        # Sorting the two numbers as one is several times as fast as an argsort.
        pairs = np.sort(at.astype(np.int64) << 32 | np.arange(len(at)))
        pairs = pairs[np.searchsorted(pairs, 0) :]
        order, bounds = pl.Series(pairs.astype(np.uint32)), np.array(self._starts) << 32
        # No user's column has this name, which is longer than them all.
        positions = pl.Series(max(self._schema, key=len) + "_", at)
        rows = pl.concat(frames).hstack([positions])
        self._aside.append(self._spool.put_parts(rows, order, np.searchsorted(pairs, bounds)))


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
