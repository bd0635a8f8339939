"""What one column's texts may be. Each batch can only rule readings out."""

from collections.abc import Sequence
from threading import Lock

import polars as pl

from donkey.core.schema import Column
from donkey.guessing.moments import Moments, moments_like
from donkey.guessing.numbers import Digits, Marks, number_readings

NULL_WORDS = (
    *("NA", "N/A", "n/a", "na", "#N/A", "NULL", "null", "Null", "None", "none", "nil", "NaN"),
    *("nan", "\\N", "-", "--", "?", ".", "0000-00-00", "0000-00-00 00:00:00"),
)
PAIRS = [
    (spelt(yes), spelt(no))
    for yes, no in (("true", "false"), ("yes", "no"), ("y", "n"), ("t", "f"))
    for spelt in (str.lower, str.upper, str.title)
]


class Clues:
    """`see` may be called on several threads, and in any order."""

    def __init__(self, column: Column, marks: Sequence[Marks]) -> None:
        self.name, self.format = column.name, column.spelling.format
        amounts = [pair._replace(format="accounting") for pair in marks]
        tried = {None: [*marks, *amounts], "accounting": amounts}.get(self.format, [])
        self.numbers = dict.fromkeys(tried, Digits())
        self.moments: list[Moments] | None = None
        """Unknown until a value is seen."""
        self.words: set[str] | None = set()
        """All the values, while they may be a pair for true and false."""
        self.null_words: set[str] = set()
        self.has_nulls = self.has_blanks = False
        self.example = ""
        self._lock = Lock()

    @property
    def pair(self) -> tuple[str, str] | None:
        """The one spelling of true and false that all the values have."""
        yes, slash, no = (self.format or "").partition("/")
        pairs = [(yes, no)] if slash else [] if self.format else PAIRS
        return next((pair for pair in pairs if self.words and self.words <= set(pair)), None)

    @property
    def has_reading(self) -> bool:
        return bool(self.example and (self.numbers or self.moments or self.pair))

    def see(self, texts: pl.Series) -> None:
        if not self.numbers and self.moments == [] and self.words is None:
            return
        texts = self._values(texts)
        if texts.is_empty():
            return
        with self._lock:
            if self.moments is None:
                self.example = texts[0]
                self.moments = moments_like(self.example, self.format)
            numbers, moments = list(self.numbers), self.moments
        found = number_readings(texts, numbers) if numbers else {}
        fitting = [reading for reading in moments if reading.fits(texts)]
        words = None if self.words is None else _two_words(texts)
        with self._lock:
            self.numbers = {m: d | found[m] for m, d in self.numbers.items() if m in found}
            self.moments = [reading for reading in self.moments if reading in fitting]
            self.words = None if words is None or self.words is None else self.words | words

    def _values(self, texts: pl.Series) -> pl.Series:
        """Without the nulls, and the texts that may stand for null."""
        if texts.has_nulls():
            self.has_nulls, texts = True, texts.drop_nulls()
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
