"""What is asked of a query and what it returns, and what the readers of all databases share."""

import json
from collections.abc import Callable, Generator, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from decimal import Decimal

import polars as pl

from donkey.core.batch import Fault, positions
from donkey.core.origin import RowOrigin
from donkey.core.schema import Column
from donkey.types.text import as_text

CHUNK_BYTES = 2_000_000
FIRST_ROWS = 16
MOST_GROWTH = 16
MOST_ROWS = 50_000
NOT_UTF8 = "its text is not UTF-8"
ANY_CELL = pl.Struct(
    {"integer": pl.Int64(), "real": pl.Float64(), "text": pl.String(), "blob": pl.Binary()}
)
"""A verbatim column of SQLite whose cells differ in type. Each is in the field of its own."""

Cells = tuple[list[pl.Series], dict[int, Fault]]
"""Columns as text or in their own types, and the rows that could not be read, by position."""
Chunk = tuple[int, Callable[[], Cells]]
"""A number of rows, and their parsing, which can be pickled and may run on any thread."""


@dataclass(frozen=True)
class Bound:
    """Only the rows whose column is null, or not below the value."""

    column: str
    value: pl.Series


@dataclass(frozen=True)
class Result:
    columns: Sequence[Column]
    chunks: Generator[Chunk]
    mixed: Sequence[str] = ()
    """The columns that are text only because their cells differ in type."""
    is_small: bool = False
    """Whether it is known to be one chunk."""


class FetchedRows(RowOrigin):
    """The origin of rows that may have columns of `ANY_CELL`."""

    def texts(self, ids: pl.Series) -> list[str]:
        return RowOrigin(self.source, make_readable(self.rows[ids])).texts(positions(len(ids)))


def wrap_query(query: str, cells: str, condition: str = "", limit: int | None = None) -> str:
    """A query on a user's query, which may end in a comment."""
    where = f" where {condition}" if condition else ""
    return f"select {cells} from (\n{query}\n) q{where}" + (
        "" if limit is None else f" limit {limit}"
    )


def next_size(rows: int, size: int) -> int:
    """How many rows to fetch next, after so many took so many bytes."""
    return max(min(rows * CHUNK_BYTES // (size + 1), rows * MOST_GROWTH, MOST_ROWS), 1)


def estimate_bytes(cells: Sequence[object]) -> int:
    sample = cells[:: len(cells) // 50 + 1]
    size = sum(len(cell) if isinstance(cell, str | bytes) else 8 for cell in sample)
    return size * len(cells) // len(sample)


def decode_texts(cells: pl.Series, name: str) -> tuple[pl.Series, dict[int, Fault]]:
    """Bytes as text. A cell that is not UTF-8 is a fault, and keeps its bytes as `\\x` and hex."""
    with suppress(pl.exceptions.ComputeError, pl.exceptions.InvalidOperationError):
        return cells.cast(pl.String), {}
    texts = [None if cell is None else decode_text(cell) for cell in cells]
    broken = [at for at, text in enumerate(texts) if isinstance(text, UnicodeDecodeError)]
    return format_values(texts), dict.fromkeys(broken, Fault(NOT_UTF8, name))


def decode_text(data: bytes) -> str | UnicodeDecodeError:
    try:
        return data.decode()
    except UnicodeDecodeError as error:
        return error


def make_readable(rows: pl.DataFrame) -> pl.DataFrame:
    """With text in place of `ANY_CELL`, for messages and rejects."""
    mixed = (values for values in rows if values.dtype == ANY_CELL)
    return rows.with_columns(
        pl.coalesce(map(as_text, values.struct.unnest())).alias(values.name) for values in mixed
    )


def format_values(cells: Iterable[object]) -> pl.Series:
    """Python's values as the text that our conversions read back."""
    return pl.Series(
        [c if c is None or type(c) is str else _format_value(c) for c in cells], dtype=pl.String
    )


def _format_value(cell: object) -> str:
    match cell:
        case bytes() | bytearray() | memoryview():
            return "\\x" + cell.hex()
        case UnicodeDecodeError():
            return _format_value(cell.object)
        case Decimal():
            return f"{cell:f}"
        case bool() | list() | dict():
            return json.dumps(cell, default=_format_value, ensure_ascii=False)
    return str(cell)
