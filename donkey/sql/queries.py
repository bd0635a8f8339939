"""What is asked of a query, and what it gives."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import polars as pl

from donkey.core.batch import Fault
from donkey.core.schema import Column

Cells = tuple[list[pl.Series], dict[int, Fault]]
"""Columns as text or in their own types, and the rows that could not be read, by position."""
Chunks = Iterator[tuple[int, Callable[[], Cells]]]
"""The number of rows in each, and the parsing, which may run on any thread."""


@dataclass(frozen=True)
class Bound:
    """Only the rows whose column is null, or not below the value."""

    column: str
    value: pl.Series


@dataclass(frozen=True)
class Result:
    columns: Sequence[Column]
    chunks: Chunks


def narrowed(query: str, cells: str, condition: str = "", limit: int | None = None) -> str:
    """A query on a user's query, which may end in a comment."""
    where = f" where {condition}" if condition else ""
    return f"select {cells} from (\n{query}\n) q{where}" + (
        "" if limit is None else f" limit {limit}"
    )
