"""Rows that carry the form in which they are sent, so that the database never waits for it."""

from collections.abc import Callable
from typing import Any, TypeVar

import polars as pl

T = TypeVar("T")


class Packed(pl.DataFrame):
    """Any frame that is made from this one, such as a slice, has no `form`."""

    form: Any = None


def packed(rows: pl.DataFrame, pack: Callable[[pl.DataFrame], object]) -> Packed:
    ready = Packed(rows.get_columns())
    ready.form = pack(rows)
    return ready


def form_of(rows: pl.DataFrame, pack: Callable[[pl.DataFrame], T]) -> T:
    """What `pack` makes of the rows, whether it has done so already or does now."""
    ready: T | None = rows.form if isinstance(rows, Packed) else None
    return pack(rows) if ready is None else ready
