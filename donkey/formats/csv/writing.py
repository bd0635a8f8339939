"""Which cells get quotes, so that a reader gives back what was written."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache

import polars as pl

from donkey.formats.csv.dialect import BYTE_ORDER_MARK, USUAL_DELIMITERS

QUOTE = '"'
FIRST_VISIBLE = "!"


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
        doubts = (self._doubtful_in_row(text, at, len(cells)) for at, text in enumerate(cells))
        quoted = map(self._cell, cells, doubts)
        return pl.concat_str(quoted, separator=self.delimiter)

    def writes_bare(self, dtype: pl.DataType) -> bool:
        """Whether values of this type never get quotes, so that `write_csv` may spell them."""
        is_usual = self.delimiter in list(USUAL_DELIMITERS) and not (self.null or self.quote_all)
        return is_usual and (dtype.is_integer() or dtype.is_decimal())

    def polars_will_do(self, rows: pl.DataFrame, least: Mapping[str, str | None]) -> bool:
        """Whether `write_csv` would quote as `line` does. `least` has each text column's least."""
        if len(self.delimiter.encode()) > 1:
            return False
        if self.quote_all:
            return True
        usual = self.has_header and not self.null and rows.width > 1
        doubts = [
            self._doubtful_in_row(pl.nth(at), at, rows.width).any()
            for at, text in enumerate(map(least.get, rows.columns))
            if text is not None and not (usual and text >= FIRST_VISIBLE)
        ]
        return not (doubts and rows.select(pl.any_horizontal(doubts)).item())

    def _doubtful_in_row(self, text: pl.Expr, at: int, width: int) -> pl.Expr:
        return self._doubtful(text, first=not (at or self.has_header), alone=width == 1)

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
