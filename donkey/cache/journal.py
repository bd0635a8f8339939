"""What a run's cache steps have stored, for the steps after them to replay."""

import weakref

import polars as pl

from donkey.core.batch import Batch, Ledger
from donkey.files.spooling import ByteSpool, Span

CHANGES = pl.Schema({"id": pl.Int64(), "key": pl.String(), "value": pl.String()})


class Journal:
    """A page for each batch, in the order of the batches."""

    def __init__(self) -> None:
        self.spool = ByteSpool()
        self.pages: list[list[tuple[int, Span]]] = []
        self._numbers: dict[int, tuple[weakref.ref[Ledger], int]] = {}

    def add(self, batch: Batch, writer: int, changes: pl.DataFrame) -> None:
        if (number := self.number(batch)) == len(self.pages):
            self._numbers[id(batch.ledger)] = weakref.ref(batch.ledger), number
            self.pages.append([])
        # The oldest format has no views, which would bring along all the text that they point into.
        stream = changes.write_ipc_stream(None, compat_level=pl.CompatLevel.oldest())
        self.pages[number].append((writer, self.spool.put(stream.getbuffer())))

    def number(self, batch: Batch) -> int:
        """The batch's page. One that no cache step has seen comes after them all."""
        ledger, number = self._numbers.get(id(batch.ledger), (None, 0))
        return number if ledger and ledger() is batch.ledger else len(self.pages)

    def read(self, number: int, writers: int) -> pl.DataFrame:
        """What the first so many cache steps stored, in the order of the rows."""
        streams = (self.spool.get(span) for by, span in self.pages[number] if by < writers)
        frames = map(pl.read_ipc_stream, streams)
        return pl.concat([CHANGES.to_frame(), *frames]).sort("id", maintain_order=True)
