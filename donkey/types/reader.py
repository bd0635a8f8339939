"""The base of the readers of text: fast passes over a column, then a fallback for each value."""

import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any, NamedTuple

import polars as pl

from donkey.core.batch import Fault
from donkey.core.errors import quote_value
from donkey.core.schema import Spelling
from donkey.types.lists import place_values

Pass = Callable[[pl.Series], pl.Series]
"""Converts the values that it can prove exact, and returns null for the others."""

FEW = 8
"""So many values are read one by one in less time than a pass takes to start."""

TOTAL = re.compile(r"((grand|sub)[ -]?)?(totals?|totale|totaal|sum|summe|gesamt) ?(:.*)?", re.I)


class Converted(NamedTuple):
    values: pl.Series
    """One for each value given; null where there is a fault."""
    faults: dict[int, Fault]
    """By position, as `Batch.reject` takes them."""


Converter = Callable[[pl.Series], Converted]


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
        """Whether `read` returns the same for every value that a pass proves."""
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
            return run_passes(texts, list(self.passes()), self._read_each, self.few())
        at = texts.is_not_null().arg_true()
        values, faults = self(texts.drop_nulls())
        return Converted(place_values(values, at, len(texts)), relocate_faults(faults, at))

    def _read_each(self, texts: pl.Series) -> Converted:
        values: dict[str, Any] = {}
        faults: dict[str, Fault] = {}
        cells = texts.to_list()
        for text in set(cells) - {None}:
            try:
                values[text] = self.read(text)
            except Inexact as error:
                hint = _hint_for_padded(error.hint, text, self.spelling)
                faults[text] = Fault(f"{quote_value(text)} {error.reason}", self.name, hint)
        physical = pl.Int64() if self.dtype.is_temporal() else self.dtype
        return Converted(
            pl.Series([values.get(text) for text in cells], dtype=physical).cast(self.dtype),
            {at: faults[text] for at, text in enumerate(cells) if text in faults},
        )


def run_passes(values: pl.Series, passes: list[Pass], last: Converter, few: int = 0) -> Converted:
    """Give each pass, and then `last`, only the values that are still unconverted."""
    if not passes or len(values) <= few:
        return last(values)
    proven = passes[0](values)
    if proven.null_count() == values.null_count():
        return Converted(proven, {})
    if proven.null_count() == len(values):
        return run_passes(values, passes[1:], last, few)
    left = (proven.is_null() & values.is_not_null()).arg_true()
    rest, faults = run_passes(values.gather(left), passes[1:], last, few)
    if rest.null_count() < len(rest):
        proven = proven.scatter(left, rest)
    return Converted(proven, relocate_faults(faults, left))


def relocate_faults(faults: dict[int, Fault], places: pl.Series) -> dict[int, Fault]:
    """The faults of some values, by the places that those have among all."""
    return dict(zip(places.gather(list(faults)), faults.values(), strict=True)) if faults else {}


def all_null(values: pl.Series, dtype: pl.DataType) -> pl.Series:
    """What a pass returns if it can prove nothing."""
    return pl.Series(dtype=dtype).clear(len(values))


def null_unless(values: pl.Series, proven: pl.Series) -> pl.Series:
    """Null in place of the values that are not proven."""
    if proven.all() and proven.null_count() <= values.null_count():
        return values
    return values.zip_with(proven.fill_null(False), values.clear(1))


def null_hint(text: str, spelling: Spelling) -> str:
    if TOTAL.fullmatch(text):  # As a null, it would load the total as a row.
        return f"If the row is a total, set {spelling.prefix}.skip_footer=1"
    if re.fullmatch(r"[^\d,]{1,8}|0000-00-00.*", text):
        return _to_null(text, spelling)
    return ""


def _hint_for_padded(hint: str, cell: str, spelling: Spelling) -> str:
    """A hint about a cell's bare text, corrected: only the whole cell is compared with a null."""
    bare, trim = cell.strip(), f"{spelling.prefix}.trim=true"
    is_null = bare in spelling.nulls
    if bare == cell or not (is_null or hint == _to_null(bare, spelling)):
        return hint
    if not spelling.can_trim:
        return "If it means null, type the column in a map step, after nullif and trim."
    return f"To read it as null despite its spaces, set {trim}" if is_null else f"{hint} and {trim}"


def _to_null(text: str, spelling: Spelling) -> str:
    return f"If it means null, set {spelling.prefix}.null={text}"
