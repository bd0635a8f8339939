"""Numbers as people spell them: decimal marks, groups of digits and accountants' signs."""

import re
from dataclasses import dataclass, replace
from decimal import Decimal, InvalidOperation
from functools import cache, cached_property
from typing import TYPE_CHECKING, Any

import polars as pl

from donkey.core.schema import Spelling
from donkey.types.hints import null_hint
from donkey.types.reader import Inexact, only

if TYPE_CHECKING:
    from donkey.types.digits import Digits

# These patterns mean the same to Python and to Polars.
SPACES = " \u00a0\u202f\u2009"
APOSTROPHES = "'’"
CURRENCY = f"[{SPACES}]*[$¢£¥₩₪₫€₱₴₹₺₽][{SPACES}]*"
MINUS = "−"


@dataclass(frozen=True)
class Numerals:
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
        alike = (marks for marks in (SPACES, APOSTROPHES) if mark and mark in marks)
        return next(alike, mark or "")

    @cached_property
    def marks(self) -> dict[str, str]:
        """What each mark becomes in a plain number."""
        return dict.fromkeys(self.separators, "") | {self.spelling.decimal: ".", MINUS: "-"}

    @property
    def takes_plain(self) -> bool:
        return self.spelling.decimal == "."

    @cached_property
    def pattern(self) -> str:
        point, whole = re.escape(self.spelling.decimal), "[0-9]+"
        if self.separators:
            gap = f"[{self.separators}]"
            lakhs = f"[1-9][0-9]?(?:{gap}[0-9]{{2}})+{gap}[0-9]{{3}}"
            whole += f"|[1-9][0-9]{{0,2}}(?:{gap}[0-9]{{3}})+|{lakhs}"
        digits = f"(?:(?:{whole})(?:{point}[0-9]*)?|{point}[0-9]+)"
        sign, money = f"[-+{MINUS}]", f"(?:{CURRENCY})"
        spellings = [f"{sign}?{digits}(?:[eE][-+]?[0-9]+)?"]
        if self.accounting:
            amount = f"(?:{money}?{digits}|{digits}{money})"
            spellings += [
                rf"{sign}?{amount}|{amount}[-{MINUS}]|\({amount}\)",
                rf"{money}(?:{sign}{digits}|\({digits}\))|\({digits}\){money}",
            ]
        return f"^(?:{'|'.join(spellings)})$"

    def scanned(self, texts: pl.Series) -> "Digits":
        """The usual numbers, read from their bytes."""
        from donkey.types.digits import scanned

        return scanned(texts, self.spelling.decimal, self.separators[:1])

    def tidied(self, texts: pl.Series) -> pl.Series:
        """Well-spelt numbers, with a point and no grouping; null for the others."""
        texts = texts.str.strip_chars()
        texts = only(texts, texts.str.contains(self.pattern))
        texts = texts.str.replace_many(self.marks)
        if self.accounting:
            texts = texts.str.replace_all(rf"{CURRENCY}|\)", "").str.replace("(", "-", literal=True)
            texts = texts.str.replace(r"^(.*)-$", "-$1")
        return texts

    def number(self, text: str) -> Decimal:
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

    def doubt(self, number: Decimal) -> str:
        """A further hint for `1.250`, whose decimal mark may be one between groups."""
        if self.separators or number.as_tuple().exponent != -3 or not 1 <= abs(number) < 1000:
            return ""
        prefix, mark = self.spelling.prefix, self.spelling.decimal
        keys = f"{prefix}.decimal={',' if mark == '.' else '.'} and {prefix}.thousands={mark}"
        return f'\n  If "{mark}" sets off thousands, set {keys}'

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
                hints.append(f'If "{gap}" sets off thousands, set {prefix}.thousands={key}')
        if hints:
            return "\n  ".join(hints)
        for gap, key in ((mark, mark), (" ", "\\u0020")):
            if self._would_spell(text, decimal=other, thousands=gap):
                return f"To read it, set {prefix}.decimal={other} and {prefix}.thousands={key}"
        if self._would_spell(text, format="accounting"):
            return f"If it is an amount, set {prefix}.format.{self.name}=accounting"
        return null_hint(text, self.spelling)


@cache
def _variant(numerals: Numerals, **options: Any) -> Numerals:
    return replace(numerals, spelling=replace(numerals.spelling, **options))
