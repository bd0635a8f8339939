"""A sheet's cells as columns. A column of one kind of cell has that type, and any other is text."""

from collections.abc import Sequence
from datetime import date, datetime, time, timedelta
from typing import Any

import polars as pl

from donkey.core.schema import Column
from donkey.core.text import as_text
from donkey.core.types import DATETIME

EXACT_INTEGERS = 2**53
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


def piece_of(cells: Sequence[Any], kinds: frozenset[type], decimal: str) -> pl.Series:
    """Some of a column's cells, whose types are `kinds`."""
    if kinds == {date, datetime}:
        moments = [datetime.combine(c, time()) if type(c) is date else c for c in cells]
        return pl.Series(moments, dtype=DATETIME)
    if kinds in DTYPES:
        return pl.Series(cells, dtype=DTYPES[kinds])
    return pl.Series([spelt(cell, decimal) for cell in cells], dtype=pl.String)


def whole_column(name: str, pieces: Sequence[pl.Series], decimal: str) -> tuple[Column, pl.Series]:
    dtypes = {piece.dtype for piece in pieces if piece.null_count() < len(piece)}
    if dtypes == {pl.Date(), DATETIME}:
        dtypes = {DATETIME}
    if len(dtypes) != 1:
        dtypes = {pl.String()}
        pieces = [
            piece
            if piece.dtype == pl.String
            else pl.Series([spelt(cell, decimal) for cell in piece.to_list()], dtype=pl.String)
            for piece in pieces
        ]
    dtype = dtypes.pop()
    filled = (p.cast(dtype) if p.count() else pl.Series(dtype=dtype).clear(len(p)) for p in pieces)
    values = pl.concat([pl.Series(dtype=dtype), *filled])
    if dtype == pl.Float64 and ((values % 1 == 0) & (values.abs() <= EXACT_INTEGERS)).all():
        values = values.cast(pl.Int64)
    return Column(name, values.dtype, untyped=dtype == pl.String), values.alias(name)


def spelt(cell: Any, decimal: str = ".") -> str | None:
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
