"""Rows into fixed-width text."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

import polars as pl

from donkey.core.batch import Batch, Fault
from donkey.core.errors import ConfigError, quote_value
from donkey.core.schema import Schema, cell
from donkey.formats.fixed_width import check_widths
from donkey.formats.pieces import Refusals
from donkey.spitters.text import FramedOutput, FramedWriter
from donkey.types.text import text_of

Alignment = Literal["left", "right", "zeros"]


@dataclass(frozen=True, kw_only=True)
class FixedSpitter(FramedOutput):
    """Writes the columns that have a width. A value that is too wide is a bad row, never cut."""

    width: Mapping[str, int] = field(default_factory=dict)
    """The column's width in characters. List the columns from left to right."""
    align: Mapping[str, Alignment] = field(default_factory=dict)
    """`left` (the default), `right`, or `zeros` for right with leading zeros."""
    format: Mapping[str, str] = field(default_factory=dict)
    """The format of a date, time or boolean column: strftime, or a pair such as `Y/N`."""

    def __post_init__(self) -> None:
        super().__post_init__()
        check_widths(self.width, self.prefix)

    def open(self, schema: Schema) -> "FixedWriter":
        widths = schema.by_column(self.width, f"{self.prefix}.width")
        aligns = schema.by_column(self.align, f"{self.prefix}.align")
        formats = schema.by_column(self.format, f"{self.prefix}.format")
        if unplaced := [name for name in (*aligns, *formats) if name not in widths]:
            raise ConfigError(f"{self.prefix}.width.{unplaced[0]} is missing")
        if schema.is_unknown:  # No record says which columns are of a type that has a format.
            formats = {}
        texts = [
            text_of(schema.require(name), formats.get(name), f"{self.prefix}.format.{name}")
            for name in widths
        ]
        padded = [_pad_column(name, width, aligns.get(name)) for name, width in widths.items()]
        return FixedWriter(self, widths, texts, pl.concat_str(*padded, pl.lit(self.line_end)))


class FixedWriter(FramedWriter):
    def __init__(
        self, keys: FixedSpitter, widths: dict[str, int], texts: list[pl.Expr], line: pl.Expr
    ) -> None:
        super().__init__(keys)
        self.needs = frozenset(widths)
        self._keys, self._widths, self._texts, self._line = keys, widths, texts, line

    def encode(self, batch: Batch) -> Batch:
        texts = batch.rows.select(self._texts)
        lines = texts.select(line=self._line)
        refusals = Refusals()
        self.refuse_unencodable(lines.to_series(), texts, refusals)
        return batch.with_rows(lines).reject(refusals.faults | self._misfits(texts, lines))

    def _misfits(self, texts: pl.DataFrame, lines: pl.DataFrame) -> dict[int, Fault]:
        line, end = lines.to_series(), self._keys.line_end
        too_long = line.str.len_chars() > sum(self._widths.values()) + len(end)
        broken = line.str.strip_suffix(end).str.contains_any(["\r", "\n"])
        return {at: self._fault(texts.row(at, named=True)) for at in (too_long | broken).arg_true()}

    def _fault(self, row: dict[str, str | None]) -> Fault:
        name, text = next(
            (name, text)
            for name, text in row.items()
            if text and (len(text) > self._widths[name] or "\n" in text or "\r" in text)
        )
        if len(text) <= self._widths[name]:
            return Fault(f"{quote_value(text)} holds a line break", name)
        return Fault(
            f"{quote_value(text)} has {len(text):,} characters,"
            f" and its field {self._widths[name]:,}",
            name,
            f"To make room, raise {self._keys.prefix}.width.{name}",
        )


def _pad_column(name: str, width: int, align: Alignment | None) -> pl.Expr:
    text = cell(name)
    if align == "zeros":
        signed = text.str.head(1).is_in(["-", "+"])
        after_sign = text.str.head(1) + text.str.slice(1).str.pad_start(width - 1, "0")
        text = (
            pl.when(signed).then(after_sign).when(text != "").then(text.str.pad_start(width, "0"))
        )
    text = text.fill_null("")
    return text.str.pad_start(width) if align == "right" else text.str.pad_end(width)
