"""A type for each `numeric` column, for the formats that declare one before the first row."""

from collections.abc import Iterator
from contextlib import closing
from dataclasses import replace

import polars as pl

from donkey.core.batch import Batch
from donkey.core.report import Report
from donkey.core.roles import Step
from donkey.core.schema import Column, Schema, drop_name
from donkey.core.services import Cleanup
from donkey.files.spooling import BatchSpool
from donkey.types.names import LONG_DIGITS, MOST_DIGITS
from donkey.types.number_grammar import DECIMAL


class NumberTypes:
    """Any row may have the most places, so its step spills all rows to disk while it measures."""

    def __init__(self, schema: Schema, report: Report, cleanup: Cleanup) -> None:
        self._schema, self._report = schema, report
        self._digits = {column.name: (0, 0) for column in schema if column.spells_numbers}
        """The most before the point and after it."""
        self._spool = cleanup.enter_context(closing(BatchSpool[None]()))

    def step(self) -> Step:
        # A schema that comes late makes the engine read all rows before it opens an output.
        return Step(lambda: self._schema, self._measure, finish=self._release)

    def columns(self) -> list[Column]:
        """Those that have a type which holds all their values."""
        return [
            replace(column, dtype=_dtype_for(*digits), untyped=False)
            for column in self._schema
            if (digits := self._digits.get(column.name))
        ]

    def _measure(self, batch: Batch) -> Batch:
        for name, (whole, places) in list(self._digits.items()):
            texts = drop_name(batch.rows[name])
            parts = texts.str.strip_prefix("-").str.strip_chars_start("0").str.split_exact(".", 1)
            whole, places = (
                max(most, part.str.len_bytes().fill_null(0).to_numpy().max().item())
                for most, part in zip((whole, places), parts.struct.unnest(), strict=True)
            )
            self._digits[name] = whole, places
            if whole + places > MOST_DIGITS or not texts.str.contains(f"^{DECIMAL}$").all():
                del self._digits[name]
                self._report.note(f"{name} is written as text: no decimal holds all its values")
        return self._spool.hold(batch, None)

    def _release(self, _rejected: int) -> Iterator[Batch]:
        return (batch for batch, _ in self._spool.release())


def _dtype_for(whole: int, places: int) -> pl.DataType:
    return pl.Int64() if not places and whole <= LONG_DIGITS else pl.Decimal(MOST_DIGITS, places)
