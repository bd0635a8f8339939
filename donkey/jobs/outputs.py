"""Feeding several Writers in one pass, so that they never disagree."""

from dataclasses import dataclass, replace

import polars as pl

from donkey.core.batch import Batch, positions
from donkey.core.origin import Renumbered
from donkey.core.roles import EncodingWriter, Names, Writer


@dataclass(frozen=True)
class Encoded:
    batch: Batch
    """The rows that every Writer has accepted so far."""
    forms: dict[int, Batch]
    """Those rows as each Writer has encoded them, by its place in the list."""


class Outputs:
    def __init__(self, writers: list[Writer]) -> None:
        self._writers = writers

    @property
    def needs(self) -> Names | None:
        wanted = [w.needs if isinstance(w, EncodingWriter) else None for w in self._writers]
        return None if None in wanted else frozenset().union(*filter(None, wanted))

    def encode(self, batch: Batch) -> Encoded:
        """The part of the work that may run on the pool."""
        if len(self._writers) > 1:
            # A step may have repeated rows, whose ids then don't tell them apart.
            origin = Renumbered(batch.origin, batch.ids)
            batch = replace(batch, ids=positions(len(batch)), origin=origin)
        return self._encoded(Encoded(batch, {}), pure=True)

    def write(self, encoded: Encoded) -> int:
        """Stage the rows in every Writer, and count them."""
        encoded = self._encoded(encoded, pure=False)
        batch, bad = encoded.batch, encoded.batch.ledger.bad
        bad_before = len(bad)
        for place, writer in enumerate(self._writers if batch else ()):
            if isinstance(writer, EncodingWriter):
                writer.put(encoded.forms[place])
            else:
                writer.write(batch)
            if len(bad) > bad_before and len(self._writers) > 1:
                error = bad[bad_before].error()
                error.add_hint("One output refused this row, so the outputs would have disagreed.")
                raise error
        return len(batch) - (len(bad) - bad_before)

    def _encoded(self, so_far: Encoded, *, pure: bool) -> Encoded:
        batch, forms = so_far.batch, dict(so_far.forms)
        for place, writer in enumerate(self._writers):
            if batch and isinstance(writer, EncodingWriter) and writer.pure == pure:
                form = writer.encode(batch)
                if len(self._writers) == 1:
                    batch = form
                elif len(form) < len(batch):
                    batch = _only(batch, form.ids)
                    forms = {other: _only(rows, form.ids) for other, rows in forms.items()}
                forms[place] = form
        return Encoded(batch, forms)


def _only(batch: Batch, ids: pl.Series) -> Batch:
    return batch.filter(batch.ids.is_in(ids.implode()))
