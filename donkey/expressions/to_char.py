"""`to_char`, with PostgreSQL's patterns for dates and times."""

import re

import polars as pl

from donkey.core.errors import ConfigError, shown
from donkey.expressions import casts, dates, strings
from donkey.expressions.terms import NUMBERS, Term, constant_text, literal

# Longer ones come before their starts.
PATTERNS = {"YYYY": "%Y", "IYYY": "%G", "YY": "%y", "MONTH": "%B", "MON": "%b", "MM": "%m"}
PATTERNS |= {"DDD": "%j", "DD": "%d", "DAY": "%A", "DY": "%a", "IW": "%V", "ID": "%u", "Q": "%q"}
PATTERNS |= {"HH24": "%H", "HH12": "%I", "HH": "%I", "MI": "%M", "SS": "%S", "MS": "%L", "US": "%f"}
PATTERNS |= {"AM": "%p", "PM": "%p"}
PIECE = re.compile(
    rf'(?P<bare>FM)?(?P<pattern>{"|".join(PATTERNS)})|"(?P<quoted>[^"]*)"|(?P<sign>[\W_TZ])|\w+',
    re.IGNORECASE,
)


def to_char(term: Term, format: Term) -> Term:
    if term.kind in NUMBERS:
        raise ConfigError("to_char takes a date or a time", "For a number, use round and lpad.")
    pieces = PIECE.finditer(constant_text(format, "the format"))
    clock = term if term.column.dtype == pl.Time else casts.clock(term)
    # It starts with an empty piece of the value, so that null gives null.
    nothing = strings.left(clock, casts.number("0"))
    return strings.join(nothing, *(_spell(clock, piece) for piece in pieces))


def _spell(clock: Term, piece: re.Match[str]) -> Term:
    if not (pattern := piece["pattern"]):
        if (text := piece["sign"] or piece["quoted"]) is None:
            raise ConfigError(
                f"to_char has no pattern {shown(piece[0])}",
                f'It has {", ".join(PATTERNS)}. Other words go in "double quotes".',
            )
        return literal(text, pl.String())
    term = dates.strftime(clock, literal(PATTERNS[pattern.upper()], pl.String()))
    if piece["bare"]:
        first_zeros, last_digit = literal(r"^0+(\d)", pl.String()), literal(r"\1", pl.String())
        term = strings.regexp_replace(term, first_zeros, last_digit)
    if PATTERNS[pattern.upper()][1] not in "BbAap" or pattern.istitle():
        return term
    return strings.upper(term) if pattern.isupper() else strings.lower(term)
