"""A limit on rows that is a number or a share."""

import re
from dataclasses import dataclass
from fractions import Fraction

from donkey.core.errors import ConfigError, shown

LIMIT = re.compile(r"\d+|\d*\.?\d+ ?%")


@dataclass(frozen=True)
class Limit:
    """`10` or `0.5%`, as `key` states it."""

    text: str
    key: str

    def __post_init__(self) -> None:
        if not LIMIT.fullmatch(self.text):
            raise ConfigError(f"{self.key}: {shown(self.text)} is not like 10 or 0.5%")

    def allowed(self, rows: int | None) -> float | Fraction:
        """The most rows out of so many. A share can't be judged until that is known."""
        if not self.text.endswith("%"):
            return int(self.text)
        share = Fraction(self.text[:-1]) / 100
        return float("inf") if rows is None and share else share * (rows or 0)
