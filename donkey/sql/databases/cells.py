"""What the readers of all databases share: how much to fetch, and making columns of it."""

import json
from collections.abc import Iterable, Sequence
from contextlib import suppress
from decimal import Decimal
from typing import Any

import polars as pl

CHUNK_BYTES = 2_000_000
FIRST_ROWS = 16
MOST_GROWTH = 16
MOST_ROWS = 50_000
READ_AT_ONCE = (pl.Int64, pl.Float64, pl.Decimal, pl.Date)
"""A server spells these in the one way that Polars reads exactly, but for such as `infinity`."""
FIRST_DAY = -719_162  # 0001-01-01


def next_size(rows: int, weight: int) -> int:
    """How many rows to fetch next, after so many weighed so many bytes."""
    return max(min(rows * CHUNK_BYTES // (weight + 1), rows * MOST_GROWTH, MOST_ROWS), 1)


def delimited(data: bytes, dtypes: Sequence[pl.DataType], **options: Any) -> list[pl.Series]:
    """The columns of a server's text. Where a value is not of its type, only floats are typed."""

    def read(*typed: type[pl.DataType]) -> list[pl.Series]:
        schema = {str(at): d if d in typed else pl.String() for at, d in enumerate(dtypes)}
        plain: dict[str, Any] = {"quote_char": None, "empty_string_is_null": False}
        return pl.read_csv(data, has_header=False, schema=schema, **plain, **options).get_columns()

    with suppress(pl.exceptions.ComputeError):
        columns = read(*READ_AT_ONCE)
        if not any((c.to_physical() < FIRST_DAY).any() for c in columns if c.dtype == pl.Date):
            return columns
    return read(pl.Float64)


def texts_of(cells: Iterable[object]) -> pl.Series:
    """Python's values as the text that our conversions read back."""
    return pl.Series(
        [c if c is None or type(c) is str else _text(c) for c in cells], dtype=pl.String
    )


def _text(cell: object) -> str:
    match cell:
        case bytes() | bytearray() | memoryview():
            return "\\x" + cell.hex()
        case Decimal():
            return f"{cell:f}"
        case bool() | list() | dict():
            return json.dumps(cell, default=_text, ensure_ascii=False)
    return str(cell)
