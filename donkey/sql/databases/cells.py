"""What the readers of all databases share: how much to fetch, and a driver's values as text."""

import json
from collections.abc import Iterable
from decimal import Decimal

import polars as pl

CHUNK_BYTES = 2_000_000
FIRST_ROWS = 16
MOST_GROWTH = 16
MOST_ROWS = 50_000


def next_size(rows: int, weight: int) -> int:
    """How many rows to fetch next, after so many weighed so many bytes."""
    return max(min(rows * CHUNK_BYTES // (weight + 1), rows * MOST_GROWTH, MOST_ROWS), 1)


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
