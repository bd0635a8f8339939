"""`to_char`, with PostgreSQL's patterns for dates, times and numbers."""

import re

import polars as pl

from donkey.core.errors import ConfigError, quote_value
from donkey.expressions import arithmetic, casts, dates, strings
from donkey.expressions.terms import (
    BOOLEAN,
    NUMBERS,
    Term,
    constant_text,
    literal,
    polars_term,
    refuse_where,
)
from donkey.types.names import MOST_DIGITS

# Longer ones come before their starts.
PATTERNS = {"YYYY": "%Y", "IYYY": "%G", "YY": "%y", "MONTH": "%B", "MON": "%b", "MM": "%m"}
PATTERNS |= {"DDD": "%j", "DD": "%d", "DAY": "%A", "DY": "%a", "IW": "%V", "ID": "%u", "Q": "%q"}
PATTERNS |= {"HH24": "%H", "HH12": "%I", "HH": "%I", "MI": "%M", "SS": "%S", "MS": "%L", "US": "%f"}
PATTERNS |= {"AM": "%p", "PM": "%p"}
PIECE = re.compile(
    rf'(?P<bare>FM)?(?P<pattern>{"|".join(PATTERNS)})|"(?P<quoted>[^"]*)"|(?P<sign>[\W_TZ])|\w+',
    re.IGNORECASE,
)
NUMBER_FORMAT = re.compile(
    r"(?P<bare>FM)?(?P<before>[^\w.,+-]*)(?P<whole>[09]{1,3}(?:[,G][09]{3})+|[09]+)"
    r"(?:[.D](?P<fraction>[09]+))?(?P<after>[^\w.,+-]*)",
    re.IGNORECASE,
)


def to_char(term: Term, format: Term) -> Term:
    pattern = constant_text(format, "the format")
    if number := NUMBER_FORMAT.fullmatch(pattern):
        return _format_number(term, number)
    if term.kind in NUMBERS:
        raise ConfigError(
            f"to_char can't format a number as {quote_value(pattern)}",
            "It takes 9, 0, commas and a point, as in FM999,990.00",
        )
    pieces = PIECE.finditer(pattern)
    clock = term if term.column.dtype == pl.Time else casts.clock(term)
    # It starts with an empty piece of the value, so that null gives null.
    nothing = strings.left(clock, casts.number("0"))
    return strings.join(nothing, *(_format_piece(clock, piece) for piece in pieces))


def _format_number(term: Term, pattern: re.Match[str]) -> Term:
    """A `0` is always a digit, and a `9` only where one is needed. `FM` drops the padding."""
    whole, fraction = re.sub(r"\D", "", pattern["whole"]), pattern["fraction"] or ""
    rounded = arithmetic.round_number("round", term, casts.number(str(len(fraction))))
    text = casts.text(casts.convert_term(rounded, pl.Decimal(MOST_DIGITS, len(fraction))))

    def before_point(text: pl.Expr) -> pl.Expr:
        return text.str.extract(r"^-?0*(\d*)")

    def build(text: pl.Expr) -> pl.Expr:
        digits = before_point(text).str.zfill(max(len(whole.lstrip("9")), 0 if fraction else 1))
        if whole != pattern["whole"]:
            grouped = digits.str.reverse().str.replace_all(r"(\d{3})\B", "${1},")
            digits = grouped.str.reverse()
        number = text.str.extract("^(-?)") + digits + text.str.extract(r"((?:\.\d*)?)$")
        if pattern["bare"]:
            optional = len(fraction) - len(fraction.rstrip("9"))
            number = number.str.replace(f"0{{0,{optional}}}$", "")
        else:
            number = number.str.pad_start(1 + pattern.start("after") - pattern.start("whole"))
        return pattern["before"] + number + pattern["after"]

    too_wide = polars_term(BOOLEAN, lambda s: before_point(s).str.len_chars() > len(whole), text)
    reason = f"{term.column.name or 'the number'} has more digits than {quote_value(pattern[0])}"
    return refuse_where(polars_term(pl.String(), build, text), too_wide, reason)


def _format_piece(clock: Term, piece: re.Match[str]) -> Term:
    if not (pattern := piece["pattern"]):
        if (text := piece["sign"] or piece["quoted"]) is None:
            raise ConfigError(
                f"to_char has no pattern {quote_value(piece[0])}",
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
