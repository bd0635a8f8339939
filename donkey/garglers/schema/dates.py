"""The built-ins that read and spell dates. The machine's zone plays no part."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from datetime import datetime

import polars as pl

from donkey.core.errors import ConfigError
from donkey.core.schema import Column
from donkey.formats.avro.scalars import find_faults
from donkey.formats.avro.values import Cells, convert_values
from donkey.types import Conversion, Converted, convert
from donkey.types.date_formats import pattern_of
from donkey.types.names import DATETIME
from donkey.types.reader import Pass, null_unless, run_passes
from donkey.types.text import text_of

MOMENT = Column("moment", DATETIME)


def date_reformatter(formats: list[str | None], result: str | None) -> Callable[[Cells], Converted]:
    """By the first of the formats that fits, where None stands for the usual spellings."""
    spell = _speller(result)
    passes = [_by_columns(format, spell) or _by_value(format, result) for format in formats]
    reason = f"is not a date spelt {' or '.join(filter(None, formats))}"

    def reformat(cells: Cells) -> Converted:
        if cells.column.dtype in (pl.Date, pl.Datetime):
            moments, faults = convert_values(cells, MOMENT)
            return Converted(spell(moments), faults)

        def unread(left: pl.Series) -> Converted:
            bad = left.str.strip_chars() != ""
            return Converted(left.clear(len(left)), find_faults(left, bad, reason, cells.name))

        return run_passes(convert_values(cells, Column(cells.name)).values, passes, unread)

    return reformat


def from_milliseconds(format: str) -> Callable[[Cells], Converted]:
    spell = _speller(format)

    def reformat(cells: Cells) -> Converted:
        spelling = replace(cells.spelling, format="epoch_ms", round="down")
        moments, faults = convert(cells.series, replace(cells.column, spelling=spelling), MOMENT)
        return Converted(spell(moments), faults)

    return reformat


def _speller(format: str | None) -> Pass:
    if format is None:
        return lambda moments: moments.cast(pl.String).str.strip_suffix(".000000")
    text = text_of(MOMENT, format, "the format")
    return lambda moments: moments.to_frame(MOMENT.name).select(text).to_series()


def _by_columns(format: str | None, spell: Pass) -> Pass | None:
    """None for a format that only `strptime` takes: one with an offset, or with no year."""
    source = Column("text", spelling=replace(MOMENT.spelling, format=format))
    try:
        read, pattern = Conversion(source, MOMENT), pattern_of(format) if format else None
    except ConfigError:
        return None
    if not pattern:
        return lambda texts: spell(read(texts).values)
    like = rf"(?i)^\s*(?:{pattern.spelt.pattern})\s*$"
    if "offset" in pattern.fields:
        return None
    return lambda texts: spell(read(null_unless(texts, texts.str.contains(like))).values)


def _by_value(format: str | None, result: str | None) -> Pass:
    def respelt(texts: pl.Series) -> pl.Series:
        known = {}
        for text in texts.drop_nulls().unique():
            with suppress(ValueError):
                moment = datetime.strptime(text.strip(), format or "")
                known[text] = moment.strftime(result) if result else str(moment)
        return pl.Series([known.get(text) for text in texts], dtype=pl.String)

    return respelt
