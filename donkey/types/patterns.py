"""A strftime format as a regular expression, and as Polars spells it."""

import re
from dataclasses import dataclass
from functools import cache

from donkey.core.errors import ConfigError, shown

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
# Ways to state the same thing. Only the careful path checks that they agree.
TWINS = [{"year", "short_year"}, {"month", "month_name"}, {"hour", "half_day_hour"}]
SAME = {"e": "d", "k": "H", "l": "I", "h": "b", "P": "p", "N": "f", "L": "f"}


@dataclass(frozen=True)
class Directive:
    field: str
    spelt: str
    """All that we take for it."""
    proven: str | None
    """What Polars reads as we do."""
    polars: str


def _names(names: tuple[str, ...]) -> str:
    return "|".join(f"{name[:3]}(?:{name[3:]})?" for name in names)


OFFSET = r"Z|UTC|GMT|(?:UTC|GMT)?[+-][0-9]{2}(?::?[0-5][0-9](?::[0-5][0-9])?)?"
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
    "f": Directive("fraction", "[0-9]+", None, "%f"),
    "z": Directive("offset", OFFSET, "(?:Z|[+-][01][0-9](?::?[0-5][0-9])?)", "%#z"),
    "Z": Directive("offset", OFFSET, None, "%Z"),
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


@cache
def pattern_of(format: str, key: str = "format") -> Pattern:
    tokens = tokens_of(format)
    pieces: list[tuple[str, str | None, str]] = []
    for at, token in enumerate(tokens):
        letter = letter_of(token)
        if letter == "f" and ("." in token or tokens[at - 1 : at] == ["."]):
            if "." not in token:
                pieces.pop()
            pieces.append(("(?:[.,](?P<fraction>[0-9]+))?", r"(?:\.FRACTION)?", "%.f"))
        elif letter in DIRECTIVES:
            pieces.append(
                _directive(letter, [*tokens[max(at - 1, 0) : at], *tokens[at + 1 : at + 2]])
            )
        elif letter:
            raise ConfigError(f"{key}: {token} in {shown(format)} is not a directive that we read")
        elif token.isspace():
            pieces.append((r"\s+", " ", " "))
        else:
            pieces.append((re.escape(token[0]), re.escape(token[0]), token))
    try:
        spelt = re.compile("".join(piece[0] for piece in pieces), re.IGNORECASE)
    except re.error:
        raise ConfigError(
            f"{key}: {shown(format)} states a part twice", "%m is the month, and %M the minute."
        ) from None
    proofs = [piece[1] for piece in pieces]
    is_provable = None not in proofs and not has_twins(spelt)
    proven = f"^{''.join(filter(None, proofs))}$" if is_provable else None
    return Pattern(spelt, proven, "".join(piece[2] for piece in pieces))


def has_twins(spelt: re.Pattern[str]) -> bool:
    return any(twins <= spelt.groupindex.keys() for twins in TWINS)


def _directive(letter: str, neighbours: list[str]) -> tuple[str, str | None, str]:
    directive = DIRECTIVES[letter]
    spelt, proven = directive.spelt, directive.proven
    # With nothing between two numbers, 2024111 could be in January or in November.
    if any(letter_of(token) in tuple("YymdjHIMSf") for token in neighbours):
        spelt = spelt.replace("{1,", "{").replace("0?", "0")
        proven = proven and proven.replace("{1,", "{").replace("0?", "0")
    return f"(?P<{directive.field}>{spelt})", proven, directive.polars
