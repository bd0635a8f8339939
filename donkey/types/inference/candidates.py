"""The types that one column's texts may have, with nothing lost. Each batch only rules some out."""

import re
from collections.abc import Sequence
from threading import Lock
from typing import NamedTuple

import polars as pl

from donkey.core.schema import Column, Spelling
from donkey.types import convert
from donkey.types.date_formats import (
    DOUBTFUL_DATES,
    EPOCHS,
    OFFSET,
    formats_of,
    has_clock,
    has_zone,
    pattern_of,
    usual_format,
)
from donkey.types.inference.numbers import Digits, Marks, number_readings, shape_of
from donkey.types.names import with_type

FIRST_DATES = 50
LONGEST_MOMENT = 80
NO_MOMENT = re.compile(r"\D*|.*@.*|[-+]?\d*\.?\d+|[\d.]+,\d+")
"""Words, addresses and numbers, for which no format need be compiled."""
CLOCK = r"^\s*[0-9]{1,2}:[0-9]{2}(?::[0-9]{2}(?:\.[0-9]{1,6})?)?\s?(?i:[ap]m)?\s*$"
# The conversion would give a date midnight, and a time with no zone UTC: each text must have all.
SHAPES = {
    "date": r"^[^:]*$",
    "time": CLOCK,
    "datetime": ":",
    "timestamp": rf"(?i):[0-9.,]+\s*(?:[ap]m\s*)?(?:{OFFSET})\s*$",
}
NULL_WORDS = (
    *("NA", "N/A", "n/a", "na", "#N/A", "NULL", "null", "Null", "None", "none", "nil", "NaN"),
    *("nan", "\\N", "-", "--", "?", ".", "0000-00-00", "0000-00-00 00:00:00"),
)
SAMPLE_SIZE = 200
MOST_SHAPES = 200
PAIRS = [
    (spelt(yes), spelt(no))
    for yes, no in (("true", "false"), ("yes", "no"), ("y", "n"), ("t", "f"))
    for spelt in (str.lower, str.upper, str.title)
]


class DateFormat(NamedTuple):
    type: str
    format: str | None = None
    doubt: str = ""
    """Why it is only offered, though every value fits."""

    def fits(self, texts: pl.Series) -> bool:
        source = Column("", untyped=True, spelling=Spelling(self.format))
        target = with_type(source, self.type)
        shape = "" if self.format else SHAPES[self.type]
        return all(
            (not shape or some.str.contains(shape).all())
            and not convert(some, source, target).faults
            for some in (texts.head(FIRST_DATES), texts)
        )


def date_formats_of(text: str, stated: str | None) -> list[DateFormat]:
    """What a column may be, to judge by one value and by the format that is `stated` for it."""
    text = text.strip()
    if stated:
        known = stated in EPOCHS or "%" in stated
        return [DateFormat(_type_of(stated), stated)] if known else []
    if len(text) > LONGEST_MOMENT or NO_MOMENT.fullmatch(text):
        return []
    if re.match(CLOCK, text):
        bare = re.fullmatch(r"\d+:\d+", text)
        return [DateFormat("time", doubt="may be times of day, or lengths of time" if bare else "")]
    if usual := usual_format(text):
        any_usual = DateFormat(_type_of(usual))
        iso = usual.startswith("%Y-%m-%d")
        return (
            [any_usual]
            if iso
            else [DateFormat(any_usual.type, _as_strftime(usual, text)), any_usual]
        )
    return [
        DateFormat(_type_of(format), _as_strftime(format, text), _century_doubt(format))
        for format in formats_of(text, DOUBTFUL_DATES)
    ]


def _type_of(format: str) -> str:
    if has_zone(format):
        return "timestamp"
    if not pattern_of(format).fields & {"year", "short_year"}:
        return "time"
    return "datetime" if has_clock(format) else "date"


def _as_strftime(format: str, text: str) -> str:
    """As strftime spells it, with a fraction of a second only if the text has one."""
    return format.replace("%.f", ".%f" if re.search(r":\d+[.,]\d", text) else "")


def _century_doubt(format: str) -> str:
    return "has years with no century (%y is 1969 to 2068)" if "%y" in format else ""


class Candidates:
    """`see` may be called on several threads, and in any order."""

    def __init__(self, column: Column, marks: Sequence[Marks]) -> None:
        self.name, self.format = column.name, column.spelling.format
        amounts = [pair._replace(format="accounting") for pair in marks]
        tried = {None: [*marks, *amounts], "accounting": amounts}.get(self.format, [])
        self.numbers = dict.fromkeys(tried, Digits())
        self.moments: list[DateFormat] | None = None
        """Unknown until a value is seen."""
        self.words: set[str] | None = set()
        """All the values, while they may be a pair for true and false."""
        self.null_words: set[str] = set()
        self.has_nulls = self.has_blanks = False
        self.example = ""
        self._shapes: frozenset[str] = frozenset()
        """Those of the numbers so far. One more of the same shape tells nothing."""
        self._lock = Lock()

    @property
    def pair(self) -> tuple[str, str] | None:
        """The one spelling of true and false that all the values have."""
        yes, slash, no = (self.format or "").partition("/")
        pairs = [(yes, no)] if slash else [] if self.format else PAIRS
        return next((pair for pair in pairs if self.words and self.words <= set(pair)), None)

    def see(self, texts: pl.Series) -> None:
        """A sample often rules a column out, or shows the shapes of nearly all its numbers."""
        if texts.has_nulls() and self._is_open:
            self.has_nulls, texts = True, texts.drop_nulls()
        if not self.example and self._is_open:
            self._examine(texts.head(SAMPLE_SIZE))
        for _ in range(2):
            if not (self._shapes and self._is_open and len(texts)):
                break
            texts = texts.filter(~texts.str.contains(f"^(?:{'|'.join(sorted(self._shapes))})$"))
            self._examine(texts.head(SAMPLE_SIZE))
            texts = texts.slice(SAMPLE_SIZE)
        if self._is_open:
            self._examine(texts)

    @property
    def _is_open(self) -> bool:
        return bool(self.numbers) or self.moments != [] or self.words is not None

    def _examine(self, texts: pl.Series) -> None:
        if texts.is_empty() or (values := self._values(texts)).is_empty():
            return
        with self._lock:
            if self.moments is None:
                self.example = values[0]
                self.moments = date_formats_of(self.example, self.format)
            numbers, moments = list(self.numbers), self.moments
        found = number_readings(values, numbers) if numbers else {}
        possible = [reading for reading in moments if reading.fits(values)]
        words = None if self.words is None else _two_words(values)
        with self._lock:
            self.numbers = {m: d | found[m] for m, d in self.numbers.items() if m in found}
            self.moments = [reading for reading in self.moments if reading in possible]
            self.words = None if words is None or self.words is None else self.words | words
            self.words = self.words if self.pair else None
            only_numbers = self.numbers and not self.moments and self.words is None
            if only_numbers and len(self._shapes) < MOST_SHAPES:
                self._shapes |= set(filter(None, map(shape_of, texts.head(SAMPLE_SIZE))))

    def _values(self, texts: pl.Series) -> pl.Series:
        """Without the texts that may stand for null."""
        # Most columns that are still in question start each value with a digit from 1 to 9.
        suspects = texts.filter((texts < "1") | (texts >= ":"))
        absent = suspects.filter(suspects.is_in(NULL_WORDS) | (suspects.str.strip_chars() == ""))
        if absent.is_empty():
            return texts
        words = absent.unique().to_list()
        self.null_words.update(word for word in words if word.strip())
        if not all(word.strip() for word in words):
            self.has_blanks = True
        return texts.filter(~texts.is_in(words))


def _two_words(texts: pl.Series) -> set[str] | None:
    if texts.head(20).n_unique() > 2 or len(words := texts.unique()) > 2:
        return None
    return set(words.str.strip_chars())
