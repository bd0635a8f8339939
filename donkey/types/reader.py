"""How one type is read from text: quick passes over a column, then care for the cells left."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any, NamedTuple

import polars as pl

from donkey.core.batch import Fault
from donkey.core.errors import shown
from donkey.core.schema import Spelling
from donkey.types.hints import minding_spaces
from donkey.types.lists import spread

Pass = Callable[[pl.Series], pl.Series]
"""Converts the values that it can prove exact, and gives null for the others."""

FEW = 100
"""So many values are read one by one in less time than a pass takes to start."""


class Converted(NamedTuple):
    values: pl.Series
    """One for each value given; null where there is a fault."""
    faults: dict[int, Fault]
    """By position, as `Batch.reject` takes them."""


Way = Callable[[pl.Series], Converted]


class Inexact(Exception):
    """The type can't hold a value. The reason follows the value: `"12,50" is not a number`."""

    def __init__(self, reason: str, hint: str = "") -> None:
        self.reason, self.hint = reason, hint


@dataclass
class Reader(ABC):
    name: str
    """The column, as its keys name it."""
    dtype: pl.DataType
    spelling: Spelling

    @property
    def reads_as_passes(self) -> bool:
        """Whether `read` gives the same for every value that a pass proves."""
        return False

    def passes(self) -> Iterable[Pass]:
        """Each is given what those before it left. The cheapest comes first."""
        return ()

    @abstractmethod
    def read(self, text: str) -> Any:
        """One value, which for a date or time is its integer; or `Inexact`."""

    def few(self) -> int:
        """How many values need no pass."""
        return FEW if self.reads_as_passes else 0

    def key(self, option: str) -> str:
        """The key that sets an option for this column."""
        return f"{self.spelling.prefix}.{option}.{self.name}"

    def __call__(self, texts: pl.Series) -> Converted:
        if texts.null_count() * 2 <= len(texts):
            return in_passes(texts, list(self.passes()), self._carefully, self.few())
        at = texts.is_not_null().arg_true()
        values, faults = self(texts.drop_nulls())
        return Converted(spread(values, at, len(texts)), moved(faults, at))

    def _carefully(self, texts: pl.Series) -> Converted:
        values: dict[str, Any] = {}
        faults: dict[str, Fault] = {}
        cells = texts.to_list()
        for text in set(cells) - {None}:
            try:
                values[text] = self.read(text)
            except Inexact as error:
                hint = minding_spaces(error.hint, text, self.spelling)
                faults[text] = Fault(f"{shown(text)} {error.reason}", self.name, hint)
        physical = pl.Int64() if self.dtype.is_temporal() else self.dtype
        return Converted(
            pl.Series([values.get(text) for text in cells], dtype=physical).cast(self.dtype),
            {at: faults[text] for at, text in enumerate(cells) if text in faults},
        )


def in_passes(values: pl.Series, passes: list[Pass], last: Way, few: int = 0) -> Converted:
    """Give each pass, and then `last`, only the values that are still unconverted."""
    if not passes or len(values) <= few:
        return last(values)
    proven = passes[0](values)
    if proven.null_count() == values.null_count():
        return Converted(proven, {})
    if proven.null_count() == len(values):
        return in_passes(values, passes[1:], last, few)
    left = (proven.is_null() & values.is_not_null()).arg_true()
    rest, faults = in_passes(values.gather(left), passes[1:], last, few)
    if rest.null_count() < len(rest):
        proven = proven.scatter(left, rest)
    return Converted(proven, moved(faults, left))


def moved(faults: dict[int, Fault], places: pl.Series) -> dict[int, Fault]:
    """The faults of some values, by the places that those have among all."""
    return dict(zip(places.gather(list(faults)), faults.values(), strict=True)) if faults else {}


def unproven(values: pl.Series, dtype: pl.DataType) -> pl.Series:
    """What a pass gives if it can prove nothing."""
    return pl.Series(dtype=dtype).clear(len(values))


def only(values: pl.Series, proven: pl.Series) -> pl.Series:
    """Null in place of the values that are not proven."""
    if proven.all() and proven.null_count() <= values.null_count():
        return values
    return values.zip_with(proven.fill_null(False), values.clear(1))
