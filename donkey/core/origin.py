"""Where rows came from, worked out only for the rows that somebody asks about."""

import json
from dataclasses import dataclass
from typing import Protocol

import polars as pl

from donkey.core.far_dates import PYTHON_DAYS, are_within, dates_in
from donkey.core.schema import drop_name


class Origin(Protocol):
    """Knows the rows of one batch by their ids, which rise in the order of reading."""

    @property
    def unit(self) -> str:
        """What `locate` counts: "line", "row" or "record"."""

    def locate(self, ids: pl.Series) -> tuple[pl.Series, pl.Series]:
        """The source's name and the physical line of each row."""

    def texts(self, ids: pl.Series) -> list[str]:
        """Each row as it was read."""


@dataclass(frozen=True)
class RowOrigin:
    """The origin of rows that have no text of their own. An id is a position in `rows`."""

    source: str
    rows: pl.DataFrame
    lines: int | pl.Series = 1
    """The number of the first row, or of each."""
    unit: str = "row"

    def locate(self, ids: pl.Series) -> tuple[pl.Series, pl.Series]:
        return locate_positions(self.source, self.lines, ids)

    def texts(self, ids: pl.Series) -> list[str]:
        some = self.rows[ids]
        rows = some.with_columns(map(_for_python, some)).iter_rows(named=True)
        return [json.dumps(row, default=str, ensure_ascii=False) for row in rows]


@dataclass(frozen=True)
class WrappedOrigin:
    """A base for origins that add something to another, or change one of its answers."""

    origin: Origin

    @property
    def unit(self) -> str:
        return self.origin.unit

    def locate(self, ids: pl.Series) -> tuple[pl.Series, pl.Series]:
        return self.origin.locate(ids)

    def texts(self, ids: pl.Series) -> list[str]:
        return self.origin.texts(ids)


@dataclass(frozen=True)
class Renumbered(WrappedOrigin):
    """Another origin's rows, known by their positions in `ids`."""

    ids: pl.Series

    def locate(self, ids: pl.Series) -> tuple[pl.Series, pl.Series]:
        return self.origin.locate(self.ids.gather(ids))

    def texts(self, ids: pl.Series) -> list[str]:
        return self.origin.texts(self.ids.gather(ids))


@dataclass(frozen=True)
class _Excerpt:
    """What an origin answered for some ids, which rise."""

    unit: str
    ids: pl.Series
    sources: pl.Series
    lines: pl.Series
    records: list[str]

    def locate(self, ids: pl.Series) -> tuple[pl.Series, pl.Series]:
        return locate_positions(self.sources, self.lines, self.ids.search_sorted(ids))

    def texts(self, ids: pl.Series) -> list[str]:
        return [self.records[at] for at in self.ids.search_sorted(ids)]


def excerpt_origin(origin: Origin, ids: pl.Series) -> Origin:
    """One that knows only these rows. A wrapper may know more of them than a text, so it stays."""
    if ids.is_empty() or isinstance(origin, WrappedOrigin):
        return origin
    ids = ids.unique().sort()
    return _Excerpt(origin.unit, ids, *origin.locate(ids), origin.texts(ids))


def locate_positions(
    source: str | pl.Series, lines: int | pl.Series, ids: pl.Series
) -> tuple[pl.Series, pl.Series]:
    """`locate`, where ids are positions. `lines` is the number of the first row, or of each."""
    numbers = ids + lines if isinstance(lines, int) else lines.gather(ids)
    names = (
        pl.repeat(source, len(ids), eager=True) if isinstance(source, str) else source.gather(ids)
    )
    return names, numbers


def _for_python(values: pl.Series) -> pl.Series:
    """Dates that Python lacks are shown as the counts that are stored."""
    known = all(are_within(dates, PYTHON_DAYS).all() for dates in dates_in([values]))
    return values if known else drop_name(values).to_physical().alias(values.name)
