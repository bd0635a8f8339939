"""What a run's cache steps have stored, for the steps after them to replay."""

import polars as pl

from donkey.core.batch import Batch
from donkey.files.spooling import ObjectSpool, Span

CHANGES = pl.Schema({"id": pl.Int64(), "key": pl.String(), "value": pl.String()})


class Journal:
    """A page for each batch, in the order of the batches."""

    def __init__(self) -> None:
        self.spool = ObjectSpool[pl.DataFrame]()
        self.pages: list[list[tuple[int, Span]]] = []

    def add(self, batch: Batch, writer: int, changes: pl.DataFrame) -> None:
        if (number := self.number(batch)) == len(self.pages):
            batch.ledger.cache_page = number
            self.pages.append([])
        self.pages[number].append((writer, self.spool.put(changes)))

    def number(self, batch: Batch) -> int:
        """The batch's page. One that no cache step has seen comes after them all."""
        page = batch.ledger.cache_page
        return len(self.pages) if page is None else page

    def read(self, number: int, writers: int) -> pl.DataFrame:
        """What the first so many cache steps stored, in the order of the rows."""
        frames = (self.spool.get(span) for by, span in self.pages[number] if by < writers)
        return pl.concat([CHANGES.to_frame(), *frames]).sort("id", maintain_order=True)
