"""Which cells get quotes, so that a reader gives back what was written."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import lru_cache

import polars as pl

from donkey.formats.csv.dialect import USUAL_DELIMITERS

QUOTE = '"'
FIRST_VISIBLE = "!"
BYTE_ORDER_MARK = "\ufeff"


@dataclass(frozen=True)
class Quoting:
    delimiter: str
    null: str
    quote_all: bool
    has_header: bool

    @lru_cache(maxsize=1)  # noqa: B019  (all the files of a split have one header)
    def header(self, *names: str) -> str:
        """A name that holds any usual delimiter is quoted: a reader finds the delimiter here."""
        name = pl.col("name")
        doubtful = self._doubtful(name, first=True, alone=True) | name.str.starts_with("sep=")
        quoted = pl.DataFrame({"name": names}).select(self._cell(name, doubtful))
        return self.delimiter.join(quoted.to_series())

    def line(self, cells: Sequence[pl.Expr]) -> pl.Expr:
        """Each row as one text."""
        quoted = map(self._cell, cells, self._doubts(cells))
        return pl.concat_str(quoted, separator=self.delimiter)

    def polars_will_do(self, rows: pl.DataFrame, least: Iterable[str | None]) -> bool:
        """Whether `write_csv` would quote as `line` does. `least` has each column's least text."""
        if len(self.delimiter.encode()) > 1:
            return False
        if self.quote_all:
            return True
        usual = self.has_header and not self.null and rows.width > 1
        if usual and all(text is None or text >= FIRST_VISIBLE for text in least):
            return True
        doubts = self._doubts([pl.nth(at) for at in range(rows.width)])
        return not rows.select(pl.any_horizontal(doubt.any() for doubt in doubts)).item()

    def _doubts(self, cells: Sequence[pl.Expr]) -> list[pl.Expr]:
        return [
            self._doubtful(text, first=not (at or self.has_header), alone=len(cells) == 1)
            for at, text in enumerate(cells)
        ]

    def _doubtful(self, text: pl.Expr, *, first: bool, alone: bool) -> pl.Expr:
        """Where a cell needs quotes that Polars would not give it."""
        # Leading white space could be taken for layout, and a row of it for an empty row.
        doubtful = text.is_between(pl.lit("\t"), pl.lit(FIRST_VISIBLE), closed="left")
        if self.null:
            doubtful |= text == self.null
        if first:
            doubtful |= text.str.starts_with(BYTE_ORDER_MARK)
        if alone:
            doubtful |= text.str.contains_any(list(USUAL_DELIMITERS))
        return doubtful

    def _cell(self, text: pl.Expr, doubtful: pl.Expr) -> pl.Expr:
        quoted = QUOTE + text.str.replace_all(QUOTE, QUOTE * 2, literal=True) + QUOTE
        if not self.quote_all:
            marked = text.str.contains_any([QUOTE, "\r", "\n", *self.delimiter])
            quoted = pl.when(marked | doubtful | (text == "")).then(quoted).otherwise(text)
        return quoted.fill_null(self.null)
