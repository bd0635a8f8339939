"""Comparing new rows with the older side of a diff, which need not fit in memory.

Where the old rows lie on disk, new rows that come in the same order need a page or two at a time.
Those in another order would need them all, so a hash stands in: where it differs the row has
changed, and where it is equal the row is put aside with its page and compared last.
"""

from collections.abc import Iterator, Sequence
from functools import cached_property

import numpy as np
import polars as pl
from numpy.typing import NDArray

from donkey.core import pool
from donkey.core.schema import Column
from donkey.garglers.diff.frame_spool import FrameSpool, Ticket
from donkey.garglers.diff.json_cells import differing_json
from donkey.garglers.diff.row_pages import Pile, RowPages, in_order
from donkey.joining.frames import Mask, columns_of, differing, hashes_of
from donkey.joining.row_store import Positions

WAITING_BYTES = 32 << 20
# Waiting rows are cut into a part for each page. With no least size, the number of parts would
# grow with the square of the rows.
PART_BYTES = 128 << 10


class OldRows:
    """It compares only `columns`."""

    def __init__(self, pages: RowPages, columns: Sequence[Column]) -> None:
        self.pages = pages
        self._names = [column.name for column in columns]
        self._plain = [column.name for column in columns if not column.json]
        self._json = [column for column in columns if column.json]
        self._spool = FrameSpool()
        self._waiting = Pile()
        # The old row that each waiting one seems to equal, or -1.
        self._waiting_at: list[Positions] = []
        self._aside: list[list[Ticket]] = []

    def differs(self, new: pl.DataFrame, at: Positions) -> Mask | None:
        """Whether each new row differs from the old one at its position, if that is not -1.

        Any thread may ask. None if those rows lie on too many pages: ask `by_hash` then.
        """
        if not self._names:
            return at < 0
        old = self.pages.near(at, self._names)
        return None if old is None else self._differing(new, old, known=at < 0)

    def by_hash(self, new: pl.DataFrame, at: Positions) -> Mask:
        """The rows that surely differ. Ask `overlooked` at the end for those that do after all."""
        new = columns_of(new, self._names)
        differs: Mask = (at < 0) | (self._hashed(new) != self._hashes.take(at))
        self._waiting.add(new)
        self._waiting_at.append(np.where(differs, -1, at).astype(np.int32))
        if self._waiting.size > max(WAITING_BYTES, PART_BYTES * self.pages.page_count):
            self._put_aside()
        return differs

    def overlooked(self) -> Iterator[tuple[Positions, pl.DataFrame]]:
        """The changes that the hashes hid: the old rows' positions, and the new rows."""
        self._put_aside()
        found = pool.mapped(
            self._overlooked_on, range(self.pages.page_count) if self._aside else ()
        )
        return ((at, new) for at, new in found if len(at))

    def close(self) -> None:
        self._spool.close()

    def _differing(self, new: pl.DataFrame, old: pl.DataFrame, known: Mask) -> Mask:
        differs = known | differing(new, old, self._plain)
        for column in self._json:
            differs |= differing_json(new, old, column, known=differs)
        return differs

    def _overlooked_on(self, page: int) -> tuple[Positions, pl.DataFrame]:
        *columns, at = self._spool.get(*(parts[page] for parts in self._aside))
        new = pl.DataFrame(columns)
        old = self.pages.page(page)[at - self.pages.starts[page]]
        changed = self._differing(new, old, known=np.zeros(len(at), np.bool_))
        keys = [column for column in old if column.name not in self._names]
        return at.to_numpy()[changed], new.hstack(keys).filter(changed)

    @cached_property
    def _hashes(self) -> NDArray[np.uint32]:
        hashes = np.empty(self.pages.starts[-1], np.uint32)
        numbers = range(self.pages.page_count)
        pages = pool.mapped(lambda number: self._hashed(self.pages.page(number)), numbers)
        for start, some in zip(self.pages.starts[:-1], pages, strict=True):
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
        order, rising = in_order(at)
        # No user's column has this name, which is longer than them all.
        positions = pl.Series(max(self._names, key=len) + "_", at)
        rows = pl.concat(frames).hstack([positions])
        bounds = np.searchsorted(rising, self.pages.starts)
        self._aside.append(self._spool.put_parts(rows, pl.Series(order), bounds))
