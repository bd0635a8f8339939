"""A table as its database describes it."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING

import polars as pl

from donkey.core.schema import Column, fold_name, match_name
from donkey.sql.dialects import Table

if TYPE_CHECKING:
    from donkey.sql.round_trip import RoundTrip

TIME_OF_DAY = r"[1-9]\d?:\d\d|:\d?[1-9]"
"""A pattern for the text of any time but midnight."""
TWELVE_AM = r"(?i) 12[:.0]* ?am"
"""Midnight on a clock of twelve hours, which `TIME_OF_DAY` also matches."""


@dataclass(frozen=True)
class StoredColumn:
    """What a column can hold. The limits are those past which a database might round or cut."""

    column: Column | None
    """Its type as ours. Untyped: the database reads the text. None: it holds any value."""
    declared: str
    required: bool = False
    """Not null, with no default."""
    otherwise: Column | None = None
    """The type of the values that don't fit `column`, as for MySQL's `tinyint(1)`."""
    most_characters: int | None = None
    most_bytes: int | None = None
    spaces_cut_past: int | None = None
    """Text of more bytes than this loses the spaces at its end."""
    exact_bytes: int | None = None
    second_digits: int | None = None
    bounds: tuple[int, int] | None = None
    numeric: bool = False
    """A number that is too wide for `column`, so it goes as text."""
    scale: int | None = None
    """How many of such a number's digits may follow the point."""
    float_digits: bool = False
    """Any number but a 64-bit integer is kept as a float."""
    array: bool = False
    verbatim: str | None = None
    """A pattern for text that `column` can't hold, but the database stores as it stands."""
    refused: Mapping[str, str] = field(default_factory=dict)
    """Patterns for the text of values that would be changed, each with the reason."""
    round_trip: RoundTrip | None = None
    """For a type that is not known to keep every value that it accepts."""
    canonical: str | None = None
    """A pattern for texts that the column takes for equal only if they are identical."""
    is_computed: bool = False
    """A generated column, which takes no values."""
    is_hidden: bool = False
    """An insert that lists no columns passes over it."""
    is_identity: bool = False
    """An insert may give its value, but no update may change it."""

    def compares_exactly(self, values: pl.Series) -> bool:
        """Whether the database tells these encoded values apart just as we do."""
        dtype = self.column.dtype if self.column else pl.String()
        if dtype.is_integer() or dtype in (pl.Decimal, pl.Date, pl.Datetime, pl.Boolean, pl.Binary):
            return True
        if self.canonical is None or values.dtype != pl.String:
            return False
        return not self.canonical or values.str.contains(self.canonical).all()


@dataclass(frozen=True)
class StoredTable:
    table: Table
    columns: Mapping[str, StoredColumn]
    unique_keys: Callable[[], Sequence[frozenset[str]]]
    """Most loads never ask."""
    takes_bulk: bool = True
    """Whether the bulk path may write to it directly. It can't to a view, for one."""
    has_deferrable_key: bool = False

    def find(self, name: str) -> str | None:
        """The column that a name means, as the table spells it."""
        return match_name(name, self._spellings.get(fold_name(name), ()))

    @cached_property
    def _spellings(self) -> dict[str, list[str]]:
        spellings: dict[str, list[str]] = {}
        for name in self.columns:
            spellings.setdefault(fold_name(name), []).append(name)
        return spellings

    def computes(self, name: str) -> bool:
        return (found := self.find(name)) is not None and self.columns[found].is_computed

    def is_unique(self, names: Iterable[str]) -> bool:
        return frozenset(names) in self.unique_keys()

    def requires_more_than(self, names: Sequence[str]) -> bool:
        return any(stored.required and name not in names for name, stored in self.columns.items())
