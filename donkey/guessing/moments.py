"""The ways in which a column's texts are all dates or times, with nothing made up or lost."""

import re
from typing import NamedTuple

import polars as pl

from donkey.core.schema import Column, Spelling
from donkey.types import convert
from donkey.types.date_formats import (
    DOUBTFUL_DATES,
    EPOCHS,
    OFFSET,
    formats_of,
    pattern_of,
    usual_format,
)
from donkey.types.names import typed

GLANCE = 50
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


class Moments(NamedTuple):
    type: str
    format: str | None = None
    doubt: str = ""
    """Why it is only offered, though every value fits."""

    def fits(self, texts: pl.Series) -> bool:
        source = Column("", untyped=True, spelling=Spelling(self.format))
        target = typed(source, self.type)
        shape = "" if self.format else SHAPES[self.type]
        return all(
            (not shape or some.str.contains(shape).all())
            and not convert(some, source, target).faults
            for some in (texts.head(GLANCE), texts)
        )


def moments_like(text: str, stated: str | None) -> list[Moments]:
    """What a column may be, to judge by one value and by the format that is `stated` for it."""
    text = text.strip()
    if stated:
        known = stated in EPOCHS or "%" in stated
        return [Moments(_type_of(stated), stated)] if known else []
    if len(text) > LONGEST_MOMENT or NO_MOMENT.fullmatch(text):
        return []
    if re.match(CLOCK, text):
        bare = re.fullmatch(r"\d+:\d+", text)
        return [Moments("time", doubt="may be times of day, or lengths of time" if bare else "")]
    if usual := usual_format(text):
        any_usual = Moments(_type_of(usual))
        iso = usual.startswith("%Y-%m-%d")
        return [any_usual] if iso else [Moments(any_usual.type, _plain(usual, text)), any_usual]
    return [
        Moments(_type_of(format), _plain(format, text), _doubt(format))
        for format in formats_of(text, DOUBTFUL_DATES)
    ]


def _type_of(format: str) -> str:
    fields = {"offset"} if format in EPOCHS else pattern_of(format).fields
    if "offset" in fields:
        return "timestamp"
    if not fields & {"year", "short_year"}:
        return "time"
    return "datetime" if fields & {"hour", "half_day_hour"} else "date"


def _plain(format: str, text: str) -> str:
    """As strftime spells it, with a fraction of a second only if the text has one."""
    return format.replace("%.f", ".%f" if re.search(r":\d+[.,]\d", text) else "")


def _doubt(format: str) -> str:
    return "has years with no century (%y is 1969 to 2068)" if "%y" in format else ""
