"""Date and time formats: strftime as a regular expression, and the formats that need no key."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import date, time, timedelta
from decimal import Decimal
from functools import cache
from typing import NamedTuple

import polars as pl

from donkey.core.errors import ConfigError, quote_value

MONTHS = (
    *("january", "february", "march", "april", "may", "june", "july"),
    *("august", "september", "october", "november", "december"),
)
WEEKDAYS = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")
DIRECTIVE = re.compile(r"%[-_0^]?(?:\.?[369]?[fN]|:{0,2}z|.?)|\s+|.", re.DOTALL)
SHORTHANDS = {
    "%F": "%Y-%m-%d",
    "%T": "%H:%M:%S",
    "%X": "%H:%M:%S",
    "%R": "%H:%M",
    "%D": "%m/%d/%y",
    "%r": "%I:%M:%S %p",
    "%c": "%a %b %e %H:%M:%S %Y",
}
# Ways to state the same thing. Only the fallback checks that they agree.
TWINS = [{"year", "short_year"}, {"month", "month_name"}, {"hour", "half_day_hour"}]
SAME = {"e": "d", "k": "H", "l": "I", "h": "b", "P": "p", "N": "f", "L": "f"}

SECOND = 10**9
DAY = 86_400 * SECOND
ENDS_IN_ZONE = r":[0-9.,]+ ?(?:[Zz]|UTC|GMT|[+-][0-9:]+) *$"
EPOCHS = {
    "epoch": SECOND,
    "%s": SECOND,
    "epoch_ms": 10**6,
    "%Q": 10**6,
    "epoch_us": 10**3,
    "epoch_ns": 1,
}
MONTH_NUMBERS = {name[:3]: number for number, name in enumerate(MONTHS, 1)}

USUAL_DATES = (
    *("%Y-%m-%d", "%Y/%m/%d", "%Y.%m.%d", "%Y%m%d", "%Y年%m月%d日"),
    *("%d %B %Y", "%d-%b-%Y", "%d/%b/%Y", "%d%b%Y", "%d. %B %Y", "%d %B, %Y", "%Y-%b-%d"),
    *("%B %d, %Y", "%B %d %Y", "%b. %d, %Y", "%a, %d %B %Y", "%A, %B %d, %Y", "%a %b %d %Y"),
)
DOUBTFUL_DATES = tuple(
    mark.join(parts)
    for year in ("%Y", "%y")
    for mark in "/.-"
    for parts in (("%d", "%m", year), ("%m", "%d", year), ("%d", "%b", year))
)
CLOCKS = (
    "%H:%M:%S%.f",
    "%H:%M",
    "%I:%M:%S%.f %p",
    "%I:%M %p",
    "%I:%M:%S%p",
    "%I:%M%p",
    "%H%M%S%.f",
)
JOINTS = ("T", " ", ", ")
ZONES = ("%z", " %z")


@dataclass(frozen=True)
class Directive:
    field: str
    regex: str
    """All that we take for it."""
    proven: str | None
    """What Polars reads as we do."""
    polars: str


def _names(names: tuple[str, ...]) -> str:
    return "|".join(f"{name[:3]}(?:{name[3:]})?" for name in names)


OFFSET = r"Z|UTC|GMT|(?:UTC|GMT)?[+-][0-9]{2}(?::?[0-5][0-9](?::[0-5][0-9])?)?"
PROVEN_OFFSET = "(?:Z|[+-][01][0-9](?::?[0-5][0-9])?)"
DIRECTIVES = {
    "Y": Directive("year", "[0-9]{4}", "[1-9][0-9]{3}", "%Y"),
    "y": Directive("short_year", "[0-9]{2}", "(?:[0-57-9][0-9]|6[0-8])", "%y"),
    "m": Directive("month", "[0-9]{1,2}", "[0-9]{1,2}", "%m"),
    "d": Directive("day", "[0-9]{1,2}", "[0-9]{1,2}", "%d"),
    "j": Directive("day_of_year", "[0-9]{1,3}", None, "%j"),
    "b": Directive("month_name", f"{_names(MONTHS)}|sept", "[A-Za-z]{3}", "%b"),
    "B": Directive("month_name", f"{_names(MONTHS)}|sept", "[A-Za-z]{3,9}", "%B"),
    "a": Directive("weekday", _names(WEEKDAYS), "[A-Za-z]{3}", "%a"),
    "A": Directive("weekday", _names(WEEKDAYS), "[A-Za-z]{6,9}", "%A"),
    "H": Directive("hour", "[0-9]{1,2}", "[0-9]{1,2}", "%H"),
    "I": Directive("half_day_hour", "0?[1-9]|1[0-2]", "(?:0?[1-9]|1[0-2])", "%I"),
    "p": Directive("half_day", "[ap]m", "[AaPp][Mm]", "%p"),
    "M": Directive("minute", "[0-9]{1,2}", "[0-5][0-9]", "%M"),
    "S": Directive("second", "[0-9]{1,2}", "[0-5][0-9]", "%S"),
    "f": Directive("fraction", "[0-9]+", "[0-9]{3}", "%3f"),
    "z": Directive("offset", OFFSET, PROVEN_OFFSET, "%#z"),
    "Z": Directive("offset", OFFSET, PROVEN_OFFSET, "%#z"),
}


@dataclass(frozen=True)
class Pattern:
    spelt: re.Pattern[str]
    proven: str | None
    """Matches text that `polars` reads exactly, with FRACTION for the digits of a second."""
    polars: str

    @property
    def fields(self) -> set[str]:
        return set(self.spelt.groupindex)


def tokens_of(format: str) -> list[str]:
    tokens: list[str] = []
    for token in DIRECTIVE.findall(format):
        tokens += DIRECTIVE.findall(SHORTHANDS[token]) if token in SHORTHANDS else [token]
    return tokens


def letter_of(token: str) -> str:
    """A directive's letter, less its flags, or nothing for plain text."""
    return SAME.get(token[-1], token[-1]) if token.startswith("%") and token != "%%" else ""


def has_clock(format: str) -> bool:
    return format in EPOCHS or not {"H", "I"}.isdisjoint(map(letter_of, tokens_of(format)))


def has_zone(format: str) -> bool:
    return format in EPOCHS or not {"z", "Z"}.isdisjoint(map(letter_of, tokens_of(format)))


@cache
def pattern_of(format: str, key: str = "format") -> Pattern:
    tokens = tokens_of(format)
    pieces: list[tuple[str, str | None, str]] = []
    for at, token in enumerate(tokens):
        letter = letter_of(token)
        if letter == "f" and ("." in token or tokens[at - 1 : at] in (["."], [","])):
            if "." not in token:
                pieces.pop()
            pieces.append(("(?:[.,](?P<fraction>[0-9]+))?", r"(?:\.FRACTION)?", "%.f"))
        elif letter in DIRECTIVES:
            pieces.append(
                _directive(letter, [*tokens[max(at - 1, 0) : at], *tokens[at + 1 : at + 2]])
            )
        elif letter:
            raise ConfigError(
                f"{key}: {token} in {quote_value(format)} is not a supported directive"
            )
        elif token.isspace():
            pieces.append((r"\s+", " ", " "))
        else:
            pieces.append((re.escape(token[0]), re.escape(token[0]), token))
    try:
        regex = re.compile("".join(piece[0] for piece in pieces), re.IGNORECASE)
    except re.error:
        raise ConfigError(
            f"{key}: {quote_value(format)} states a part twice",
            "%m is the month, and %M the minute.",
        ) from None
    proofs = [piece[1] for piece in pieces]
    is_provable = None not in proofs and not has_twins(regex)
    proven = f"^{''.join(filter(None, proofs))}$" if is_provable else None
    return Pattern(regex, proven, "".join(piece[2] for piece in pieces))


def has_twins(regex: re.Pattern[str]) -> bool:
    return any(twins <= regex.groupindex.keys() for twins in TWINS)


def _directive(letter: str, neighbours: list[str]) -> tuple[str, str | None, str]:
    directive = DIRECTIVES[letter]
    regex, proven = directive.regex, directive.proven
    # With nothing between two numbers, 2024111 could be in January or in November.
    if any(letter_of(token) in tuple("YymdjHIMSf") for token in neighbours):
        regex = regex.replace("{1,", "{").replace("0?", "0")
        proven = proven and proven.replace("{1,", "{").replace("0?", "0")
    return f"(?P<{directive.field}>{regex})", proven, directive.polars


class Moment(NamedTuple):
    clock: Decimal | int
    """Nanoseconds since 1970, or since midnight, on the clock as it was spelt."""
    offset: int | None
    """That clock's seconds ahead of UTC, if the text states them."""


def moment_of(parts: Mapping[str, str | None]) -> Moment:
    """From the groups of a Pattern. A day or time that does not exist is a ValueError."""
    hour = int(parts.get("hour") or 0)
    if half_day := parts.get("half_day"):
        hour = int(parts["half_day_hour"] or 0) % 12 + (12 if half_day.lower() == "pm" else 0)
    _check_agreed(parts, hour=hour)
    clock = time(hour, int(parts.get("minute") or 0), int(parts.get("second") or 0))
    seconds = _days(parts) * 86_400 + clock.hour * 3600 + clock.minute * 60 + clock.second
    fraction = parts.get("fraction") or ""
    nanoseconds: Decimal | int = seconds * SECOND + int(fraction[:9].ljust(9, "0"))
    if finer := fraction[9:].rstrip("0"):
        nanoseconds += Decimal(f"0.{finer[:3]}{'1' if finer[3:] else ''}")
    return Moment(nanoseconds, offset_of(parts.get("offset")))


def usual_format(text: str, clock_only: bool = False) -> str | None:
    """The format of a date or time whose spelling leaves no doubt."""
    return next(iter(formats_of(text, ("",) if clock_only else USUAL_DATES)), None)


def formats_of(text: str, dates: tuple[str, ...]) -> list[str]:
    """The formats that spell the text as one of these dates, with any usual time after it."""
    found = []
    for day in dates:
        if not (start := pattern_of(day).spelt.match(text)):
            continue
        if day and start.end() == len(text):
            found.append(day)
        elif clock := _clock_format(text[start.end() :], JOINTS if day else ("",)):
            found.append(day + clock)
        if found and dates is USUAL_DATES:
            break
    return found


def date_hint(text: str, key: str, dtype: pl.DataType) -> str:
    """Offers each format in which the text is a real date."""
    if re.fullmatch(r"[0-9]{10}(?:[0-9]{3})?", text):
        return f"If it counts from 1970, set {key}={'epoch' if len(text) == 10 else 'epoch_ms'}"
    offers = []
    for format in formats_of(text, DOUBTFUL_DATES + USUAL_DATES):
        found = pattern_of(format).spelt.fullmatch(text)
        try:
            moment_of(found.groupdict() if found else {})
        except ValueError:
            continue
        fraction = ".%f" if found and found.groupdict().get("fraction") else ""
        offers.append(f"{key}={format.replace('%.f', fraction)}")
    if offers:
        return f"Set {' or '.join(offers)}"
    example = "%H.%M" if dtype == pl.Time else "%d/%m/%Y"
    return f"If it has another format, set {key}, as in {example}"


def _clock_format(text: str, joints: tuple[str, ...]) -> str | None:
    for joint in joints:
        for clock in CLOCKS:
            if start := pattern_of(joint + clock).spelt.match(text):
                rest = text[start.end() :]
                for zone in ("", *ZONES):
                    if pattern_of(zone).spelt.fullmatch(rest):
                        return joint + clock + zone
    return None


def _days(parts: Mapping[str, str | None]) -> int:
    if parts.get("year"):
        year = int(parts["year"] or 0)
    elif short := parts.get("short_year"):
        year = int(short) + (1900 if int(short) >= 69 else 2000)
    else:
        return 0
    name = (parts.get("month_name") or "").lower()
    month = MONTH_NUMBERS.get(name[:3], 0) if name else int(parts.get("month") or 1)
    day = date(year, month, int(parts.get("day") or 1))
    if ordinal := parts.get("day_of_year"):
        day = date(year, 1, 1) + timedelta(int(ordinal) - 1)
    _check_agreed(parts, short_year=year % 100, month=day.month, day=day.day)
    weekday = (parts.get("weekday") or "").lower()
    if day.year != year or not WEEKDAYS[day.weekday()].startswith(weekday):
        raise ValueError("the parts disagree")
    return (day - date(1970, 1, 1)).days


def _check_agreed(parts: Mapping[str, str | None], **read: int) -> None:
    """A format may state a part in two ways, as `%m` and `%b` do."""
    if any(int(parts.get(name) or value) != value for name, value in read.items()):
        raise ValueError("the parts disagree")


def offset_of(text: str | None) -> int | None:
    if text is None:
        return None
    hours, minutes, seconds = map(int, [*re.findall("[0-9]{2}", text), 0, 0, 0][:3])
    if hours > 23:
        raise ValueError("no zone is that far off")
    return (hours * 3600 + minutes * 60 + seconds) * (-1 if "-" in text else 1)
