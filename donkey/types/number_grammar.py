"""The grammar of a number, for all of Donkey, and the marks with which a job may vary it.

The patterns have no anchors and no capturing groups, and mean the same to Python and to Polars.

>>> parse_number(" 1e3 "), parse_number("1_000")
(Decimal('1E+3'), None)
>>> NumberFormat("price", Spelling(decimal=",", thousands=".")).parse("1.200,50")
Decimal('1200.50')
"""

import re
from dataclasses import dataclass, replace
from decimal import Decimal, InvalidOperation
from functools import cache, cached_property
from typing import Any

import polars as pl

from donkey.core.errors import ConfigError, quote_value
from donkey.core.schema import Spelling, drop_name
from donkey.types.reader import Inexact, null_hint, null_unless

EXPONENT = r"(?:[eE][-+]?[0-9]+)"
MANTISSA = r"(?:[0-9]+(?:\.[0-9]*)?|\.[0-9]+)"
NUMBER = rf"[-+]?{MANTISSA}{EXPONENT}?"
"""All that is read as a number by default: `+7`, `007`, `.5`, `5.`, `1e3`."""
UNSIGNED = r"[0-9]+(?:\.[0-9]+)?"
FIXED_POINT = rf"-?{UNSIGNED}"
"""Digits, with perhaps a minus and a fraction: `007`, `-12.50`."""

# These have no plus and no needless first zero, so no code such as `00742` is among them.
INTEGER = r"-?(?:0|[1-9][0-9]*)"
DECIMAL = rf"{INTEGER}(?:\.[0-9]+)?"
JSON_NUMBER = rf"{DECIMAL}{EXPONENT}?"
SQL_NUMBER = rf"(?:{INTEGER}(?:\.[0-9]*)?|-?\.[0-9]+){EXPONENT}?"
CANONICAL_INTEGER = r"(?:0|-?[1-9][0-9]*)"
"""The one spelling of each integer, so not `-0`."""
SCIENTIFIC = r"-?[1-9](?:\.[0-9]+)?[eE][-+]?[0-9]{1,3}"
"""Normalized, with one digit before the point: `1.5e3`, `2E5`."""
SURELY_SCIENTIFIC = r"-?[0-9](?:\.[0-9]+[eE][-+]?|[eE][-+])[0-9]{1,3}"
"""With a point or a signed exponent, so no code such as `2E5`."""

SPACES = " \u00a0\u202f\u2009"
APOSTROPHES = "'’"
CURRENCY = f"[{SPACES}]*[$¢£¥₩₪₫€₱₴₹₺₽][{SPACES}]*"
MINUS = "−"

CODE_START = r"(?:\+|-?0[0-9])"
"""Text that starts so holds more than its number: `007`, `+44`."""
_SYMBOL = r"(?:\s?[\p{Sc}%]\s?)?"
_ANY_GROUPING = r"[0-9]{1,3}(?:[,.'\xa0\u202f][0-9]{3})+"
FORMATTED_NUMBER = rf"[-+(]?{_SYMBOL}-?(?:[0-9]+|{_ANY_GROUPING})(?:[.,][0-9]+)?{_SYMBOL}\)?"
"""What looks like a number with any marks: `1.200,5`, `($12)`, `5%`. Only Polars can match it."""


def parse_number(text: str) -> Decimal | None:
    """The number that the text spells with a point and no grouping, if it spells one."""
    try:
        return Decimal(text) if _is_number(text.strip()) else None
    except InvalidOperation:  # The exponent is too large.
        return None


_is_number = re.compile(NUMBER).fullmatch


def are_plain_numbers(texts: pl.Series) -> bool:
    """Whether each is null, or a DECIMAL such as `-12.50`."""
    return drop_name(texts).str.contains(f"^{DECIMAL}$").all()


@dataclass(frozen=True)
class NumberFormat:
    """How one column spells numbers: its decimal mark, grouping and accountants' signs."""

    name: str
    spelling: Spelling

    @cached_property
    def accounting(self) -> bool:
        return self.spelling.format == "accounting"

    @cached_property
    def separators(self) -> str:
        """The marks between groups. Those that look alike stand for each other."""
        mark = self.spelling.thousands
        if not mark and self.accounting:
            mark = "," if self.spelling.decimal == "." else "."
        similar = (marks for marks in (SPACES, APOSTROPHES) if mark and mark in marks)
        return next(similar, mark or "")

    @cached_property
    def marks(self) -> dict[str, str]:
        """What each mark becomes in a plain number."""
        return dict.fromkeys(self.separators, "") | {self.spelling.decimal: ".", MINUS: "-"}

    @property
    def takes_plain(self) -> bool:
        return self.spelling.decimal == "."

    @cached_property
    def pattern(self) -> str:
        point = re.escape(self.spelling.decimal)
        digits = MANTISSA.replace(r"\.", point)
        if self.separators:
            gap = f"[{self.separators}]"
            lakhs = f"[1-9][0-9]?(?:{gap}[0-9]{{2}})+{gap}[0-9]{{3}}"
            grouped = f"[1-9][0-9]{{0,2}}(?:{gap}[0-9]{{3}})+|{lakhs}"
            digits = f"(?:{digits}|(?:{grouped})(?:{point}[0-9]*)?)"
        sign, money = f"[-+{MINUS}]", f"(?:{CURRENCY})"
        spellings = [f"{sign}?{digits}{EXPONENT}?"]
        if self.accounting:
            amount = f"(?:{money}?{digits}|{digits}{money})"
            spellings += [
                rf"{sign}?{amount}|{amount}[-{MINUS}]|\({amount}\)",
                rf"{money}(?:{sign}{digits}|\({digits}\))|\({digits}\){money}",
            ]
        return f"^(?:{'|'.join(spellings)})$"

    def normalize(self, texts: pl.Series) -> pl.Series:
        """Well-spelt numbers, with a point and no grouping; null for the others."""
        texts = texts.str.strip_chars()
        texts = null_unless(texts, texts.str.contains(self.pattern))
        texts = texts.str.replace_many(self.marks)
        if self.accounting:
            texts = texts.str.replace_all(rf"{CURRENCY}|\)", "").str.replace("(", "-", literal=True)
            texts = texts.str.replace(r"^(.*)-$", "-$1")
        return texts

    def parse(self, text: str) -> Decimal:
        text = text.strip()
        if not self._spells(text):
            raise Inexact("is not a number", self._hint(text))
        text = re.sub(
            rf"{CURRENCY}|\)", "", text.translate(str.maketrans({**self.marks, "(": "-"}))
        )
        try:
            return Decimal(f"-{text[:-1]}" if text.endswith("-") else text)
        except InvalidOperation:
            raise Inexact("has too large an exponent") from None

    def grouping_hint(self, number: Decimal) -> str:
        """A further hint for `1.250`, whose decimal mark may be one between groups."""
        if self.separators or number.as_tuple().exponent != -3 or not 1 <= abs(number) < 1000:
            return ""
        prefix, mark = self.spelling.prefix, self.spelling.decimal
        keys = f"{prefix}.decimal={',' if mark == '.' else '.'} and {prefix}.thousands={mark}"
        return f'\n  If "{mark}" separates thousands, set {keys}'

    def _spells(self, text: str) -> bool:
        return re.match(self.pattern, text) is not None

    def _would_spell(self, text: str, **options: str | None) -> bool:
        return _variant(self, **options)._spells(text)

    def _hint(self, text: str) -> str:
        prefix, mark = self.spelling.prefix, self.spelling.decimal
        other, word = (",", "comma") if mark == "." else (".", "point")
        hints = []
        if re.search(r"[^\W\d_eE]", text):
            return null_hint(text, self.spelling)
        if self._would_spell(text, decimal=other, thousands=None):
            hints.append(f"If the {word} is a decimal mark, set {prefix}.decimal={other}")
        for gap, key in ((other, other), (" ", "\\u0020"), ("'", "'")):
            if self._would_spell(text, thousands=gap):
                hints.append(f'If "{gap}" separates thousands, set {prefix}.thousands={key}')
        if hints:
            return "\n  ".join(hints)
        for gap, key in ((mark, mark), (" ", "\\u0020")):
            if self._would_spell(text, decimal=other, thousands=gap):
                return f"To read it, set {prefix}.decimal={other} and {prefix}.thousands={key}"
        if self._would_spell(text, format="accounting"):
            return f"If it is an amount, set {prefix}.format.{self.name}=accounting"
        return null_hint(text, self.spelling)


@cache
def _variant(base: NumberFormat, **options: Any) -> NumberFormat:
    return replace(base, spelling=replace(base.spelling, **options))


def check_marks(spelling: Spelling) -> None:
    prefix, point, gap = spelling.prefix, spelling.decimal, spelling.thousands
    if point not in (".", ","):
        raise ConfigError(f"{prefix}.decimal: {quote_value(point)} is not a point or a comma")
    if gap is not None and gap not in tuple(".,'’_ \u00a0\u202f\u2009"):
        raise ConfigError(
            f"{prefix}.thousands: {quote_value(gap)} is not a thousands separator",
            "Give one of , . ' _ or, for a space, \\u0020",
        )
    if gap == point:
        raise ConfigError(
            f"{prefix}.thousands: {quote_value(gap)} is also the decimal mark",
            f"Set {prefix}.decimal={',' if point == '.' else '.'}",
        )
