"""The older side of a diff, which need not fit in memory, and the new rows compared with it.

Beyond a limit the old rows lie on disk, in pages. New rows that come in the same order need a page
or two at a time. Those in another order would need them all, so a hash stands in: where it differs
the row has changed, and where it is equal the row is put aside with its page and compared last.
"""

from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import compress

import numpy as np
import polars as pl
from numpy.typing import NDArray

from donkey.core import pool
from donkey.core.schema import Column
from donkey.core.views import chunks_of
from donkey.garglers.diff.json_cells import differing_json
from donkey.garglers.shared.frame_spool import FrameSpool, Ticket
from donkey.garglers.shared.joining.frames import Mask, columns_of, differing, hashes_of
from donkey.garglers.shared.joining.row_store import Positions, RowStore

MOST_HELD_BYTES = 256 << 20
MOST_WAITING_BYTES = 32 << 20
PAGE_BYTES = 16 << 20
PAGES_AT_HAND = 2
BYTES_PER_CELL = 16


class OldRows:
    """`add` the rows and `seal` it. It keeps and compares only `columns`."""

    def __init__(self, columns: Sequence[Column]) -> None:
        self._schema = pl.Schema({column.name: column.dtype for column in columns})
        self._plain = [column.name for column in columns if not column.json]
        self._json = [column for column in columns if column.json]
        self._spool = FrameSpool()
        self._held = Pile()
        self._in_memory = RowStore(self._schema)
        self._pages: list[Ticket] = []
        self._starts = [0]
        self._at_hand: dict[int, pl.DataFrame] = {}
        self._waiting = Pile()
        # The old row that each waiting one seems to equal, or -1.
        self._waiting_at: list[Positions] = []
        self._aside: list[list[Ticket]] = []

    def add(self, rows: pl.DataFrame) -> None:
        self._held.add(columns_of(rows, self._schema.names()))
        if self._schema and self._held.size > (PAGE_BYTES if self._pages else MOST_HELD_BYTES):
            self._page_out()

    def seal(self) -> None:
        if self._pages:
            self._page_out()
        self._in_memory.seal(self._held.taken())

    @property
    def in_memory(self) -> bool:
        """If so, any thread may ask what `differs`."""
        return not self._pages

    def differs(self, new: pl.DataFrame, at: Positions) -> Mask:
        """Whether each new row differs from the old one at its position, if that is not -1.

        Ask `overlooked` at the end for the rows that differ after all.
        """
        if self.in_memory:
            return self._differing(new, self._in_memory.gather(at), known=at < 0)
        new, found = columns_of(new, self._schema.names()), at[at >= 0]
        ends = self._page_of(np.array([found.min(), found.max()])) if len(found) else (0, 0)
        if ends[1] - ends[0] >= PAGES_AT_HAND + size_of(new) // PAGE_BYTES:
            return self._by_hash(new, at)
        old = self._between(*ends).gather(at - self._starts[ends[0]])
        return self._differing(new, old, known=at < 0)

    def overlooked(self) -> Iterator[tuple[Positions, pl.DataFrame]]:
        """The changes that the hashes hid: the old rows' positions, and the new values."""
        self._put_aside()
        found = pool.mapped(self._overlooked_on, range(len(self._pages)) if self._aside else ())
        return ((at, new) for at, new in found if len(at))

    def gather(self, rising: Positions) -> pl.DataFrame:
        """The rows at these positions, which `runs` has put together."""
        if self.in_memory:
            return self._in_memory.gather(rising)
        first, last = self._page_of(rising[[0, -1]])
        return self._between(first, last).gather(rising - self._starts[first])

    def runs(self, rising: Positions, most: int) -> Iterator[Positions]:
        """The positions, in runs that are on one page and at most so long."""
        for on_page in np.split(rising, np.searchsorted(rising, self._starts[1:])):
            for start in range(0, len(on_page), most):
                yield on_page[start : start + most]

    def close(self) -> None:
        self._spool.close()
        self._in_memory.close()
        self._at_hand = {}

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

    def _page_out(self) -> None:
        frames, page = self._held.taken(), Pile()
        while frames:
            page.add(frames.pop(0))
            if page.size > PAGE_BYTES or not frames:
                rows = pl.concat(page.taken())
                self._pages.append(self._spool.put(rows))
                self._starts.append(self._starts[-1] + rows.height)

    def _page_of(self, at: Positions) -> Positions:
        return np.searchsorted(self._starts, at, "right") - 1

    def _between(self, first: int, last: int) -> RowStore:
        """The rows of these pages and of those between them."""
        self._at_hand = {
            page: self._at_hand[page] if page in self._at_hand else self._spool.get(ticket)
            for page, ticket in enumerate(self._pages[first : last + 1], first)
        }
        store = RowStore(self._schema)
        store.seal(self._at_hand.values())
        return store

    def _by_hash(self, new: pl.DataFrame, at: Positions) -> Mask:
        differs: Mask = (at < 0) | (self._hashed(new) != self._hashes.take(at))
        self._waiting.add(new)
        self._waiting_at.append(np.where(differs, -1, at).astype(np.int32))
        if self._waiting.size > MOST_WAITING_BYTES:
            self._put_aside()
        return differs

    @cached_property
    def _hashes(self) -> NDArray[np.uint32]:
        pages = pool.mapped(lambda page: self._hashed(self._spool.get(page)), self._pages)
        return np.concatenate(list(pages))

    def _hashed(self, rows: pl.DataFrame) -> NDArray[np.uint32]:
        """Equal for equal rows. JSON is left out, since one value has many spellings."""
        if not self._plain:
            return np.zeros(rows.height, np.uint32)
        return hashes_of(columns_of(rows, self._plain)).astype(np.uint32)

    def _put_aside(self) -> None:
        if not (frames := self._waiting.taken()):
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
        self._frames: list[pl.DataFrame] = []
        self.size = 0

    def add(self, rows: pl.DataFrame) -> None:
        self._frames.append(rows)
        self.size += size_of(rows)

    def taken(self) -> list[pl.DataFrame]:
        frames, self._frames, self.size = self._frames, [], 0
        return frames


def size_of(rows: pl.DataFrame) -> int:
    """Polars' own estimate leaves out the views of text, and the rest of what they point into."""
    dtypes = rows.dtypes
    texts = compress(rows.get_columns(), (isinstance(dtype, pl.String) for dtype in dtypes))
    longest = max(texts, key=pl.Series.estimated_size, default=None)
    chunks = () if longest is None else chunks_of(longest)
    held = sum(buffer.nbytes for chunk in chunks for buffer in chunk.buffers)
    cells = sum(len(dtype.fields) if isinstance(dtype, pl.Struct) else 1 for dtype in dtypes)
    return max(int(rows.estimated_size()), held) + BYTES_PER_CELL * rows.height * cells
