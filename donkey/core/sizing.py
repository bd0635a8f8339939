"""Cutting batches by the size that they will have, since a step or a template may grow them."""

from collections.abc import Iterator
from dataclasses import replace

from donkey.core.batch import Batch, Ledger

MOST_BYTES = 32 << 20
FIRST_ROWS = 1_000
"""A trial that shows how much the rows grow."""
MOST_ROWS = 60_000
"""Bounds the harm when later rows grow far more than those before them."""
CELL_BYTES = 16
"""What Polars keeps for a cell of text, even a null, and leaves out of its estimate."""


def bytes_in(batch: Batch) -> int:
    rows = batch.rows
    return int(rows.estimated_size()) + CELL_BYTES * len(batch) * max(rows.width, 1)


class Sizer:
    """Learns how much one piece of work grows its rows, and cuts batches to suit.

    Threads share it without a lock: whichever measurement stays is as good as another.
    """

    def __init__(self) -> None:
        self._growth: float | None = None

    def cut(self, batch: Batch) -> Iterator[Batch]:
        """Each slice is sized as it is drawn, by all that has been learnt until then."""
        row_bytes = bytes_in(batch) / max(len(batch), 1)
        while batch and len(batch) > (rows := self._most_rows(row_bytes)):
            if self._growth is not None:  # Equal slices leave no sliver at the end.
                rows = -(len(batch) // (-len(batch) // rows))
            head, batch = _split(batch, rows)
            yield head
        yield batch

    def learn(self, before: Batch, bytes_after: int) -> None:
        if before:
            # A peak fades slowly, since rows that grow may alternate with rows that don't.
            self._growth = max(bytes_after / bytes_in(before), (self._growth or 0) * 0.75, 1)

    def _most_rows(self, row_bytes: float) -> int:
        most_that_fit = max(int(MOST_BYTES / (row_bytes * (self._growth or 1))), 1)
        return min(most_that_fit, FIRST_ROWS if self._growth is None else MOST_ROWS)


def _split(batch: Batch, rows: int) -> tuple[Batch, Batch]:
    """The head gets a Ledger of its own, with the bad rows that stand before the rest."""
    ledger, rest = batch.ledger, batch.slice(rows)
    own = Ledger(is_partial=True)
    if ledger.bad:
        sources, lines = batch.origin.locate(rest.ids.head(1))
        border = sources[0], lines[0]
        own.bad = [row for row in ledger.bad if (row.source, row.line) < border]
        ledger.bad = [row for row in ledger.bad if (row.source, row.line) >= border]
    count = rows + len(own.bad)
    own.read = min(count, ledger.read)
    own.added = count - own.read
    ledger.read -= own.read
    ledger.added -= own.added
    return replace(batch.slice(0, rows), ledger=own), rest
