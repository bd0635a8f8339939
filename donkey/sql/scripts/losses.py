"""What a script's values would lose in a column of the wrong type.

A script can't see its table. So its values are surveyed, and it ends with a check of the catalog.
"""

from collections.abc import Callable
from functools import partial
from string import whitespace
from typing import NamedTuple

import polars as pl

from donkey.core.schema import Column, drop_name
from donkey.formats.pieces import Probe
from donkey.sql.dialects import Dialect, Table
from donkey.sql.dialects.kinds import kind_of
from donkey.sql.dialects.tables import ColumnNeeds
from donkey.sql.stored import TWELVE_AM
from donkey.types import convert
from donkey.types.number_grammar import NUMBER
from donkey.types.text import as_text

IS_NUMBER = rf"^\s*{NUMBER}\s*$"
DAY = "[0-9]+[-/.][0-9]+[-/.][0-9]+[ T]+"
CLOCK = r"[0-9]+:[0-9]+(?::[0-9]+(?:\.[0-9]*)?)?"
HAS_PLACES = rf"{IS_NUMBER}|^\s*(?:{DAY})?{CLOCK}(?: *(?:Z|UTC|[-+][0-9][0-9:]+))?\s*$"
MOST_SKIPPED_DIGITS = 100
"""A pattern grows with what it counts."""
FIRST_TRIED = 100
"""A value that can't be converted is slow to refuse, and one such is enough."""


class Loss(NamedTuple):
    kinds: tuple[str, ...]
    """Of the columns that may suffer it."""
    suspects: str
    """A pattern for the start of the texts that may."""
    is_suffered: Callable[[pl.Series], bool] = lambda _: True
    """Whether one of these suspects does."""


def _is_inexact(dtype: pl.DataType, texts: pl.Series) -> bool:
    numbers = texts.filter(texts.str.contains(IS_NUMBER))
    parts = numbers.head(FIRST_TRIED), numbers.slice(FIRST_TRIED)
    return any(convert(part, Column(""), Column("", dtype)).faults for part in parts)


def _is_inexact_as_float(texts: pl.Series) -> bool:
    """Casts clear most, in a tenth of the time. What a double can't hold is a loss of its own."""
    doubles = texts.cast(pl.Float64, strict=False)
    returned = doubles.cast(pl.Float32).cast(pl.String).cast(pl.Float64)
    return _is_inexact(pl.Float32(), texts.filter((returned != doubles).fill_null(True)))


def _is_inexact_unless_long(texts: pl.Series) -> bool:
    return _is_inexact(pl.Float64(), texts.filter(texts.cast(pl.Int64, strict=False).is_null()))


NUMBERS = ("text", "integer", "decimal")
TIMES = ("text", "datetime", "timestamp")
FLOAT_LENGTH, DOUBLE_LENGTH = 8, 16
"""Each holds any shorter number that has no exponent."""
PAST_A_FLOAT = rf"\s*[-+]?(?:[0-9.]{{{FLOAT_LENGTH}}}|[0-9.]+[eE])"
PAST_A_DOUBLE = rf"\s*[-+]?(?:[0-9.]{{{DOUBLE_LENGTH}}}|[0-9.]+[eE])"
LOSSES = {
    "float": Loss((*NUMBERS, "double"), PAST_A_FLOAT, _is_inexact_as_float),
    "double": Loss(NUMBERS, PAST_A_DOUBLE, partial(_is_inexact, pl.Float64())),
    "long or double": Loss(("text", "decimal"), PAST_A_DOUBLE, _is_inexact_unless_long),
    # As in `007`, `+7`, `.5`, `-0`, `1.50`, `1e3` and `7 `.
    "spelling": Loss(
        ("text",),
        r"[\s+]|-?0[0-9]|-?\.|-0$|-?[0-9]+\.(?:[0-9]*0)?$|-?[0-9.]+[eE\s]",
        lambda texts: texts.str.contains(IS_NUMBER).any(),
    ),
    "day": Loss(TIMES, rf"\s*{DAY}{CLOCK}"),
    "time of day": Loss(
        TIMES, rf"\s*{DAY}[0:.]*[1-9]", lambda texts: not texts.str.contains(TWELVE_AM).all()
    ),
    "offset": Loss(("text",), rf"\s*(?:{DAY})?{CLOCK} ?[-+][0:]*[1-9]"),
}
"""By their names in `Dialect.lossy_types`."""
KINDS_WITH_PLACES = (*TIMES, "time", "decimal", "double")


class ValueSurvey:
    """Threads share it without a lock, so its sets are only added to."""

    def __init__(self, dialect: Dialect) -> None:
        self._dialect = dialect
        self._places: set[tuple[str, int]] = set()
        self._losses: set[tuple[str, str]] = set()

    def add(self, column: Column, values: pl.Series) -> None:
        name, kind = column.name, kind_of(column)
        losses = {
            key: LOSSES[key]
            for key in self._dialect.lossy_types
            if kind in LOSSES[key].kinds and (name, key) not in self._losses
        }
        may_round = self._dialect.rounds_places and kind in KINDS_WITH_PLACES
        if not (losses or may_round):
            return
        texts = drop_name(as_text(values))
        if _is_harmless(texts, FLOAT_LENGTH if "float" in losses else DOUBLE_LENGTH):
            return
        known = min(self._find_places(name), MOST_SKIPPED_DIGITS)
        finer = rf"[-+0-9/:.T\s]*(?:\.[0-9]{{{known},}}[1-9]|[eE]-)"
        patterns = [loss.suspects for loss in losses.values()] + [finer] * may_round
        texts = _filter_by_start("|".join(patterns), texts)
        if texts.is_empty():
            return
        for key, loss in losses.items():
            suspects = _filter_by_start(loss.suspects, texts)
            if len(suspects) and loss.is_suffered(suspects):
                self._losses.add((name, key))
        if may_round and len(suspects := _filter_by_start(finer, texts)):
            self._places.add((name, count_places(suspects)))

    def list_needs(self, table: Table) -> list[ColumnNeeds]:
        """For the columns whose values some type would change."""
        needs = []
        for name in table.columns:
            lossy = self._dialect.lossy_types.items()
            types = {type for key, own in lossy if (name, key) in self._losses for type in own}
            if (places := self._find_places(name)) or types:
                needs.append(ColumnNeeds(table, name, places, sorted(types)))
        return needs

    def _find_places(self, name: str) -> int:
        return max((count for own, count in self._places.copy() if own == name), default=0)


def _is_harmless(texts: pl.Series, risky_length: int) -> bool:
    """Words, days and short whole numbers are cleared in half the time that a pattern takes."""
    least = str(texts.min())
    if least >= "A":
        return True
    is_short = least >= "1" and (texts.str.len_bytes() < risky_length).all()
    return is_short and not Probe(texts).holds(f".:eE{whitespace}")


def _filter_by_start(pattern: str, texts: pl.Series) -> pl.Series:
    return texts.filter(texts.str.contains(f"^(?:{pattern})"))


def count_places(texts: pl.Series) -> int:
    """The most that a number or a time's seconds has, less final zeros.

    >>> count_places(pl.Series(["1.2500", "1.2.3456", "12:00:01.125", None]))
    3
    >>> count_places(pl.Series(["1.5e-6"]))
    7
    """
    texts = texts.filter(texts.str.contains(HAS_PLACES)).str.replace(DAY, "")
    digits = texts.str.extract(r"\.([0-9]*[1-9])").str.len_bytes().cast(pl.Int64)
    exponents = texts.str.extract(r"[eE]([-+]?[0-9]{1,4})").cast(pl.Int64)
    return max([0, *(digits.fill_null(0) - exponents.fill_null(0)).unique()])
