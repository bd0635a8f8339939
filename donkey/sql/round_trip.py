"""Having the database show what it would store, for the types whose limits Donkey does not know."""

import json
import re
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from decimal import Decimal, InvalidOperation

import polars as pl

from donkey.sql.connection import Connection

MOST_VALUES = 1000
# A number, a word, or a sign other than those that only give a literal its structure.
TOKEN = re.compile(r"(\d*\.?\d+(?:e[+-]?\d+)?)|([^\W\d]+|[^\s{}()\[\]<>,\"=\\+])")
SYNONYMS = {"true": "t", "false": "f", "inf": "infinity"}


@dataclass(frozen=True)
class RoundTrip:
    sql: str
    """What the column would give back for the text `v`, as text."""
    is_same: Callable[[str, str], bool] = str.__eq__
    """Whether what was sent and what came back are two spellings of one value."""
    at_risk: Callable[[pl.Series], pl.Series] = pl.Series.is_not_null
    """Which texts might change. The others are not sent."""

    def find_changes(self, connection: Connection, texts: pl.Series) -> Iterator[tuple[str, str]]:
        """Each text that would change, and what it would become."""
        texts = texts.filter(self.at_risk(texts)).unique(maintain_order=True)
        # None of these types takes NUL, so the load itself will refuse it.
        texts = texts.filter(~texts.str.contains("\0", literal=True))
        for start in range(0, len(texts), MOST_VALUES):
            some = texts.slice(start, MOST_VALUES)
            query = with_given(connection, some, f"select n, {self.sql} from given")
            sent = some.to_list()
            for n, stored in connection.execute(query):
                if sent[n] != stored and not self.is_same(sent[n], stored):
                    yield sent[n], stored


def with_given(connection: Connection, texts: pl.Series, query: str) -> str:
    """A query on the table `given`, which has each text `v` and its number `n`."""
    row = "/*!80019 row*/" if connection.dialect.name == "mysql" else ""
    literals = enumerate(connection.dialect.escape_strings(texts))
    rows = ", ".join(f"{row}({n}, {text})" for n, text in literals)
    return f"with given (n, v) as (values {rows}) {query}"


def match_pattern(pattern: str) -> Callable[[pl.Series], pl.Series]:
    return lambda texts: texts.str.contains(pattern)


def is_same_number(sent: str, stored: str) -> bool:
    """
    >>> is_same_number("1.50", "1.5"), is_same_number("1e400", "Inf")
    (True, False)
    """
    try:
        return Decimal(sent) == Decimal(stored)
    except InvalidOperation:
        return False


def has_same_tokens(sent: str, stored: str) -> bool:
    """Whether each number and word is still there, in any order and letter case.

    >>> has_same_tokens("{1e3, 2.50}", "{1000,2.5}"), has_same_tokens("{1.25}", "{1.3}")
    (True, False)
    """
    return _count_tokens(sent) <= _count_tokens(stored)


def _count_tokens(text: str) -> Counter[object]:
    found = TOKEN.findall(text.lower())
    return Counter(Decimal(n) if n else SYNONYMS.get(word, word) for n, word in found)


def is_same_json(sent: str, stored: str) -> bool:
    """
    >>> is_same_json('{"b":1.10,"a":2}', '{"a": 2, "b": 1.1}')
    True
    """
    try:
        return _parse_json(sent) == _parse_json(stored)
    except (ValueError, ArithmeticError, RecursionError):
        return False


def may_repeat_members(texts: pl.Series) -> pl.Series:
    """One parse clears a whole batch of JSON texts, which is the usual case."""
    several = texts.str.count_matches(":", literal=True) > 1
    try:
        json.loads(f"[{texts.filter(several).str.join(',').item()}]", object_pairs_hook=_members)
    except (ValueError, RecursionError):
        return several
    return pl.repeat(False, len(texts), eager=True)


def _parse_json(text: str) -> object:
    return json.loads(text, parse_float=Decimal, parse_int=Decimal, object_pairs_hook=_members)


def _members(pairs: list[tuple[str, object]]) -> dict[str, object]:
    members = dict(pairs)
    if len(members) < len(pairs):
        raise ValueError("a member is repeated")
    return members
