"""Putting rows into the form in which they are sent, on the pool's threads."""

from collections.abc import Callable
from typing import Any, TypeVar

import polars as pl

T = TypeVar("T")


class Packed(pl.DataFrame):
    """Rows that carry the form in which they are sent, so that the database never waits for it.

    Any frame that is made from this one, such as a slice, has no `form`.
    """

    form: Any = None


def pack_ahead(rows: pl.DataFrame, pack: Callable[[pl.DataFrame], object]) -> Packed:
    ready = Packed(rows.get_columns())
    ready.form = pack(rows)
    return ready


def packed_form(rows: pl.DataFrame, pack: Callable[[pl.DataFrame], T]) -> T:
    """What `pack` makes of the rows, whether it has done so already or does now."""
    ready: T | None = rows.form if isinstance(rows, Packed) else None
    return pack(rows) if ready is None else ready
