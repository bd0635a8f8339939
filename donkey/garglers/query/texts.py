"""What a column of text may be read as, found from all its values when a query first asks."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import polars as pl

from donkey.core.pool import map_in_order
from donkey.core.schema import Column
from donkey.types.date_formats import ENDS_IN_ZONE, EPOCHS, has_clock, has_zone
from donkey.types.names import LONG_DIGITS, MOST_DIGITS
from donkey.types.number_grammar import FIXED_POINT, FORMATTED_NUMBER, NumberFormat

FINE_PLACES = 18
FINE_DECIMAL = f"DECIMAL({MOST_DIGITS},{FINE_PLACES})"
"""The type of numbers whose places are not known, such as quotients."""
INSTANT = "TIMESTAMP WITH TIME ZONE"

CLOCK = r"\d\d?:\d\d(?::\d\d(?:\.\d{1,6})?)?"
ISO_DATE = r"^\d{4}-\d\d-\d\d$"
ISO_MOMENT = rf"^\d{{4}}-\d\d-\d\d(?:[T ]{CLOCK})?$"
MONTH = r"(?i:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
ANY_MOMENT = (
    rf"^\s*(?:(?:\d{{4}}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.]\d{{4}}|\d\d?/\d\d?/\d\d"
    rf"|\d\d?[- ]{MONTH}[- ]\d{{2,4}}|{MONTH} \d\d?,? \d{{4}})(?:[T ,]+\d\d?:\d\d.*)?)\s*$"
)


@dataclass(frozen=True)
class Reading:
    type: str
    """As DuckDB names it."""
    fits_some: bool = True
    fits_all: bool = False
    is_plain: bool = False
    """Whether DuckDB's own cast is proven exact for every value."""


@dataclass(frozen=True)
class Source:
    """Some of the values of a Text."""

    pieces: Callable[[], Iterator[pl.Series]]
    place_of: Callable[[str], str | None] = lambda _: None
    """Names the first row that has this value."""


@dataclass(frozen=True, eq=False)
class Text:
    column: Column
    sources: Sequence[Source] = ()
    """None for text that the query works out, whose values are not known."""

    @cached_property
    def number(self) -> Reading:
        if not self.sources:
            return Reading(FINE_DECIMAL)
        spelling = NumberFormat(self.column.name, self.column.spelling)
        fits_some, fits_all = False, True
        is_plain, whole, places = spelling.takes_plain, 1, 0
        for texts in self._values():
            fraction = rf"(?:\.[0-9]{{1,{places}}})?" if places else ""
            is_usual = is_plain and fits_some and whole + places <= MOST_DIGITS
            if is_usual and texts.str.contains(f"^-?[0-9]{{1,{whole}}}{fraction}$").all():
                continue  # One match is quicker than counting digits.
            numbers = texts
            if not (is_plain := is_plain and texts.str.contains(f"^{FIXED_POINT}$").all()):
                if len(numbers := texts.filter(texts.str.contains("[0-9]"))):
                    numbers = spelling.normalize(numbers).drop_nulls()
                fits_all &= len(numbers) == len(texts)
            if len(numbers):
                before, after = _count_digits(numbers, is_plain)
                fits_some, whole, places = True, max(whole, before), max(places, after)
        if whole + places > MOST_DIGITS:
            return Reading(FINE_DECIMAL)
        width = LONG_DIGITS if whole + places <= LONG_DIGITS else MOST_DIGITS
        is_long = width == LONG_DIGITS and not places
        kind = "BIGINT" if is_long else f"DECIMAL({width},{places})"
        return Reading(kind, fits_some, fits_all, is_plain)

    @cached_property
    def moment(self) -> Reading:
        """As a date, perhaps with a time of day, or as a time alone."""
        if format := self.date_format:
            zoneless = "TIMESTAMP" if has_clock(format) else "DATE"
            return Reading(INSTANT if has_zone(format) else zoneless, fits_all=True)
        if not self.sources:
            return Reading("TIMESTAMP")
        for kind, pattern in (("DATE", ISO_DATE), ("TIMESTAMP", ISO_MOMENT)):
            if self._all_match(pattern):
                # DuckDB would name no line for 0000-00-00, nor let a condition leave it out.
                exist = all(map_in_order(_days_exist, self._values()))
                return Reading(kind, fits_all=exist, is_plain=exist)
        if self._all_match(f"^{CLOCK}$"):
            return Reading("TIME", fits_all=True)
        if not self._all_match(ANY_MOMENT):
            return Reading("TIMESTAMP")
        is_zoned = self._any_match(ENDS_IN_ZONE)
        if self._any_match(r"[.,]\d{7}"):
            return Reading("TIMESTAMPTZ_NS" if is_zoned else "TIMESTAMP_NS", fits_all=True)
        zoneless = "TIMESTAMP" if self._any_match(":") else "DATE"
        return Reading(INSTANT if is_zoned else zoneless, fits_all=True)

    @property
    def date_format(self) -> str | None:
        format = self.column.spelling.format
        return format if format and (format in EPOCHS or "%" in format) else None

    @cached_property
    def likeliest(self) -> Reading | None:
        """None if it has no number, and not only dates."""
        if self.date_format or self.moment.fits_all:
            return self.moment
        if self.sources and not self._any_match("[0-9]"):
            return None
        if not self.number.fits_all and self.has_formatted_numbers:
            # As text, 9,5 would come after 10,1. Reading them fails, and says which key to set.
            return replace(self.number, fits_some=True, fits_all=True)
        return self.number if self.number.fits_some else None

    @property
    def readings(self) -> list[Reading]:
        """All that a function may take it as, the likeliest first."""
        if self.sources and self.likeliest is self.moment:
            return [self.moment, Reading("BIGINT")]  # With no values, it fits as either.
        # Some functions take no BIGINT.
        short = [replace(self.number, type="INTEGER")] if self.number.type == "BIGINT" else []
        return [self.number, *short, self.moment, Reading("BOOLEAN")]

    def place_of(self, value: str) -> str | None:
        return next(filter(None, (source.place_of(value) for source in self.sources)), None)

    @cached_property
    def has_formatted_numbers(self) -> bool:
        """Whether all values with a digit are numbers, and some in a spelling that is not set."""
        spelling, found = NumberFormat(self.column.name, self.column.spelling), False
        for texts in self._values():
            if len(texts := texts.filter(texts.str.contains("[0-9]"))):
                unread = texts.filter(spelling.normalize(texts).is_null())
                if not unread.str.contains(rf"^\s*{FORMATTED_NUMBER}\s*$").all():
                    return False
                found |= len(unread) > 0
        return found

    def _values(self) -> Iterator[pl.Series]:
        return (piece.drop_nulls() for source in self.sources for piece in source.pieces())

    def _all_match(self, pattern: str) -> bool:
        return all(map_in_order(lambda texts: texts.str.contains(pattern).all(), self._values()))

    def _any_match(self, pattern: str) -> bool:
        return any(map_in_order(lambda texts: texts.str.contains(pattern).any(), self._values()))


def _days_exist(moments: pl.Series) -> bool:
    return not moments.str.head(10).str.to_date("%F", strict=False, cache=False).has_nulls()


def _count_digits(numbers: pl.Series, is_plain: bool) -> tuple[int, int]:
    """The most before the point, and the most after it. A sign may count as one."""
    text, shift = pl.first(), pl.lit(0)
    if not is_plain:
        shift = text.str.extract("[eE](.*)").cast(pl.Float64).fill_null(0).clip(-999, 999)
        text = text.str.replace("[eE].*", "")
    length = text.str.len_bytes().cast(pl.Int64)
    point = text.str.find(".", literal=True).cast(pl.Int64).fill_null(length)
    most = numbers.to_frame().select(
        before=(point + shift).max(), after=((length - point - 1).clip(0) - shift).max()
    )
    return int(most["before"][0]), int(most["after"][0])
