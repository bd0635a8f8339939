"""The second pass: each column is cut out of the block, at the places that the first pass noted."""

import polars as pl

from donkey.core.batch import Batch, Fault
from donkey.core.roles import Names
from donkey.core.schema import Schema
from donkey.core.views import Cutter
from donkey.formats.json.careful import fault_in
from donkey.formats.json.survey import Index
from donkey.formats.json.tokens import OBJECT
from donkey.formats.json.values import nulls
from donkey.formats.lines import Block


class Parser:
    def __init__(self, schema: Schema, *, strict: bool) -> None:
        """If `strict`, broken syntax in a document is an error: its records may be miscut."""
        self._schema = schema
        self._strict = strict
        self.narrow(frozenset(schema.names))

    def narrow(self, wanted: Names) -> None:
        self._wanted = {
            c.name: None if c.json else c.dtype for c in self._schema if c.name in wanted
        }

    def batch(self, block: Block, index: Index | None) -> Batch:
        index = index or Index.of(block)
        text, ids = Cutter(block.data), pl.Series(index.lines.where(OBJECT))
        made = index.lines.members(text, self._wanted, len(ids))
        columns = {
            c.name: made[c.name] if c.name in made else nulls(c.dtype, len(ids))
            for c in self._schema
        }
        batch = Batch(pl.DataFrame(columns), ids, block)
        if index.bad:
            texts = block.split().gather(index.bad)
            faults = [self._fault(block, *line) for line in zip(index.bad, texts, strict=True)]
            batch.record(pl.Series(index.bad), faults)
        batch.ledger.skipped = block.count - len(ids) - len(index.bad)
        return batch

    def _fault(self, block: Block, at: int, text: str) -> Fault:
        reason, broken_at = fault_in(text)
        if self._strict and block.folded and broken_at is not None:
            raise block.error(at, reason, broken_at)
        return Fault(reason)
