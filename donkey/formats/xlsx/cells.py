"""A sheet's cells as columns. A column of one kind of cell has that type, and any other is text."""

from collections.abc import Sequence
from contextlib import suppress
from datetime import date, datetime, time, timedelta
from typing import Any

import polars as pl

from donkey.core.errors import ConfigError
from donkey.core.schema import Column, Spelling
from donkey.types import convert
from donkey.types.names import DATETIME, LARGEST_EXACT_DOUBLE
from donkey.types.text import as_text, text_of

DTYPES: dict[frozenset[type], pl.DataType] = {
    frozenset(): pl.Null(),
    frozenset({str}): pl.String(),
    frozenset({float}): pl.Float64(),
    frozenset({int}): pl.Float64(),
    frozenset({int, float}): pl.Float64(),
    frozenset({bool}): pl.Boolean(),
    frozenset({date}): pl.Date(),
    frozenset({datetime}): DATETIME,
    frozenset({time}): pl.Time(),
    frozenset({timedelta}): pl.Duration("us"),
}


def build_piece(cells: Sequence[Any], kinds: frozenset[type]) -> pl.Series:
    """Some of a column's cells, whose types are `kinds`."""
    if kinds == {date, datetime}:
        return _moments(cells)
    return pl.Series(cells, dtype=DTYPES.get(kinds, pl.Object))


def build_column(
    name: str, pieces: Sequence[pl.Series], spelling: Spelling, *, text: bool
) -> tuple[Column, pl.Series]:
    """`text` asks for numbers as text, even where all the cells are numbers."""
    dtypes = {piece.dtype for piece in pieces if piece.null_count() < len(piece)}
    if dtypes == {pl.Date(), DATETIME}:
        dtypes = {DATETIME}
    if len(dtypes) != 1 or pl.Object() in dtypes or (text and pl.Float64() in dtypes):
        dtypes = {pl.String()}
        pieces = [p if p.dtype == pl.String else _texts(p.to_list(), spelling) for p in pieces]
    dtype = dtypes.pop()
    filled = (p.cast(dtype) if p.count() else pl.Series(dtype=dtype).clear(len(p)) for p in pieces)
    values = pl.concat([pl.Series(dtype=dtype), *filled])
    if dtype == pl.Float64 and ((values % 1 == 0) & (values.abs() <= LARGEST_EXACT_DOUBLE)).all():
        values = values.cast(pl.Int64)
    return Column(name, values.dtype, untyped=dtype == pl.String), values.alias(name)


def _moments(cells: Sequence[Any]) -> pl.Series:
    """The dates among the cells, and null for the others."""
    moments = (datetime.combine(c, time()) if type(c) is date else c for c in cells)
    return pl.Series("at", [m if type(m) is datetime else None for m in moments], DATETIME)


def _texts(cells: Sequence[Any], spelling: Spelling) -> pl.Series:
    """Real dates take the format of those typed as text around them, where it loses nothing."""
    texts = pl.Series([cell_text(cell, spelling.decimal) for cell in cells], dtype=pl.String)
    if spelling.format and (moments := _moments(cells)).count():
        column = Column(moments.name, DATETIME)
        with suppress(ConfigError):  # It is not a format of dates.
            formatted = moments.to_frame().select(text_of(column, spelling.format)).to_series()
            back, _ = convert(formatted, Column(moments.name, spelling=spelling), column)
            return formatted.zip_with((back == moments).fill_null(False), texts).alias("")
    return texts


def cell_text(cell: Any, decimal: str = ".") -> str | None:
    """A cell as text. A number takes the decimal mark of the text around it."""
    match cell:
        case None | str():
            return cell
        case bool():
            return "true" if cell else "false"
        case float() | int():
            return repr(cell).removesuffix(".0").replace(".", decimal)
        case datetime() if cell.time() == time():
            return cell.date().isoformat()
        case date() | time():
            return cell.isoformat()
        case timedelta():
            return str(as_text(pl.Series([cell])).item())
    return str(cell.value)
