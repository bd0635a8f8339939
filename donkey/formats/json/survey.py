"""The first pass: every record has its say in the schema."""

from collections.abc import Iterable

import polars as pl

from donkey.core import pool
from donkey.core.errors import DataError
from donkey.formats.json.careful import SPACE, BadRecord, record_of
from donkey.formats.json.proof import Proof
from donkey.formats.lines import Block
from donkey.formats.shapes import Shape

FIRST_LESSON = 64
"""How many doubtful lines are parsed before the pattern is tried again on the rest."""


class Survey:
    def __init__(self, most_rows: int | None) -> None:
        self.shape = Shape()
        self.rows = 0
        self.first_bad: DataError | None = None
        self._most_rows = most_rows
        self._proof = Proof.of(self.shape)

    @property
    def enough(self) -> bool:
        return self._most_rows is not None and self.rows >= max(self._most_rows, 1)

    def take(self, blocks: Iterable[Block]) -> list[bool]:
        """Learn from a file. For each block read, whether all of its lines are good records."""
        clean = []
        # A row limit must not read ahead, into faults that lie beyond it.
        each = pool.mapped if self._most_rows is None else map
        for block, proof, count, doubtful in each(self._tried, blocks):
            self.rows += count
            clean.append(self._learn(block, proof, doubtful))
            if self.enough:
                break
        return clean

    def _tried(self, block: Block) -> tuple[Block, Proof, int, pl.DataFrame]:
        proof, lines = self._proof, block.split()
        at = proof.doubts(lines)
        return block, proof, len(lines), pl.DataFrame({"at": at, "text": lines.gather(at)})

    def _learn(self, block: Block, tried: Proof, doubtful: pl.DataFrame) -> bool:
        clean, lesson = True, FIRST_LESSON
        while doubtful.height:
            if tried != self._proof:
                tried = self._proof
                doubtful = doubtful[tried.doubts(doubtful["text"])]
            for at, text in doubtful.head(lesson).iter_rows():
                clean &= self._add(block, at, text)
            doubtful, lesson = doubtful.slice(lesson), lesson * 4
            self._proof = Proof.of(self.shape)
        return clean

    def _add(self, block: Block, at: int, text: str) -> bool:
        if not text.strip(SPACE):
            self.rows -= 1
            return False
        try:
            self.shape.add_record(record_of(text))
        except BadRecord as bad:
            self.first_bad = self.first_bad or block.error(at, bad.fault.reason, bad.broken_at)
            return False
        except DataError as error:
            raise block.error(at, str(error)) from None
        return True
