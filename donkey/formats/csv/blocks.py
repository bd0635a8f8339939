"""A block of whole records, which knows where each came from."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar

import numpy as np
import polars as pl

from donkey.formats.bits import Offsets
from donkey.formats.csv.layout import Layout
from donkey.formats.csv.scanning import Records, lines_before


@dataclass(frozen=True)
class Part:
    """The stretch of a block that one file gave."""

    source: str
    line: int
    start: int = 0


@dataclass(frozen=True)
class Block:
    """The Origin of its rows. A row's id is where its record starts in `text`."""

    text: bytes
    records: Records
    layout: Layout
    parts: Sequence[Part]
    unit: ClassVar[str] = "line"

    def locate(self, ids: pl.Series) -> tuple[pl.Series, pl.Series]:
        records, (first, *others) = self.records, self.parts
        if (
            not others
            and records.lines == len(records.starts)
            and ids.equals(pl.Series(records.starts))
        ):
            # A line for each row, as a diff or a line column asks of nearly every block.
            lines = pl.int_range(first.line, first.line + len(ids), eager=True)
            return pl.repeat(first.source, len(ids), eager=True), lines
        offsets = ids.to_numpy().astype(np.int64)
        starts = np.array([part.start for part in self.parts])
        at = np.searchsorted(starts, offsets, "right") - 1
        before = lines_before(self.text, np.concatenate((starts, offsets)))
        first_lines = np.array([part.line for part in self.parts]) - before[: len(starts)]
        sources = pl.Series([part.source for part in self.parts])
        return sources.gather(at), pl.Series(first_lines[at] + before[len(starts) :])

    def texts(self, ids: pl.Series) -> list[str]:
        starts = ids.to_numpy()
        ends = self.borders[np.searchsorted(self.borders, starts, "right")]
        spans = zip(starts.tolist(), ends.tolist(), strict=True)
        return [self.text[start:end].rstrip(b"\r\n").decode() for start, end in spans]

    @cached_property
    def borders(self) -> Offsets:
        """Where each record of any kind starts, and where the last ends."""
        records = self.records
        others = np.array([*records.broken, *records.comments, records.size])
        return np.sort(np.concatenate((records.starts, others)), kind="stable")
