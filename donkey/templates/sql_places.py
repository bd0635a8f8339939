"""Where each token of a SQL template stands: bare, in a string, in a name or in a comment."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

from donkey.core.errors import ConfigError
from donkey.sql.dialects import Dialect
from donkey.sql.statements import Region, find_regions
from donkey.templates.tokens import HOLE, Parts, Token, mask_tokens, tokens_in, unmask_tokens

SHARED_ESCAPES = {"b": "\b", "n": "\n", "r": "\r", "t": "\t"}
MYSQL_ESCAPES = {**SHARED_ESCAPES, "Z": "\x1a", "%": "\\%", "_": "\\_"}
POSTGRESQL_ESCAPES = {**SHARED_ESCAPES, "f": "\f"}
RUNS_A_STRING = re.compile(
    r"\b(?:exec(?:ute)?(?:\s+immediate|\s*\()?|sp_executesql|prepare\s+\w+\s+from)\s*\Z",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class Quoted:
    """A string, a quoted name or a comment with tokens in it."""

    kind: Literal["string", "name", "comment"]
    opening: str
    """With any prefix, as in `N'` or `date '`."""
    parts: Parts
    """The text is as the database reads it: `it's`, where the template has `it''s`."""
    closing: str

    @property
    def only_token(self) -> Token | None:
        """The token that is all of it, as in `'@NAME@'`. Only then does a null stay null."""
        first = self.parts[0]
        return first if len(self.parts) == 1 and isinstance(first, Token) else None


def sql_places(parts: Parts, dialect: Dialect, key: str) -> list[str | Token | Quoted]:
    """The template as SQL text to pass on, bare tokens, and quoted stretches that hold tokens."""
    text, tokens = mask_tokens(parts, key), tokens_in(parts)
    places: list[str | Token | Quoted] = []
    done = 0
    for region in find_regions(text, dialect):
        if HOLE in region.body:
            is_part_of_string = region.kind == "string" and region.body != HOLE
            if is_part_of_string and RUNS_A_STRING.search(text, done, region.start):
                raise ConfigError(
                    f"{key}: a value can't be kept safe in a string that is run as SQL",
                    "Write the statement itself, or pass the value to it as a parameter.",
                )
            places += unmask_tokens(text[done : region.start], tokens)
            places.append(_parse_quoted(region, tokens, dialect, key))
            done = region.end
    return [*places, *unmask_tokens(text[done:], tokens)]


def _parse_quoted(region: Region, tokens: Iterator[Token], dialect: Dialect, key: str) -> Quoted:
    opening, body, closing = region.opening, region.body, region.closing
    if not closing and (region.kind != "comment" or opening == "/*"):
        raise ConfigError(f"{key}: {opening} is never closed")
    if region.kind == "dollar":
        if body != HOLE:
            raise ConfigError(
                f"{key}: a value can't be kept safe between {opening} and {opening}",
                "What stands there may be run as code. Use plain statements and single quotes.",
            )
        return Quoted("string", "'", [next(tokens)], "'")
    prefix = opening[:-1].lower()
    executable = opening == "/*" and body.startswith(("!", "M!", "+"))
    if executable or prefix in ("u&", "q", "nq") or (prefix == "e" and not dialect.dollar_quotes):
        raise ConfigError(
            f"{key}: a value can't be kept safe in {opening}{body[0] * executable}…{closing}",
            "Put it in plain single quotes.",
        )
    if region.kind != "comment":
        body = _unescape(region, dialect, key)
    return Quoted(region.kind, opening, unmask_tokens(body, tokens), closing)


def _unescape(region: Region, dialect: Dialect, key: str) -> str:
    quote = region.closing
    if not region.backslash_escapes:
        return region.body.replace(quote * 2, quote)
    known = MYSQL_ESCAPES if dialect.backslash_escapes else POSTGRESQL_ESCAPES
    by_number = "0" if dialect.backslash_escapes else "01234567xuU"

    def meaning(escape: re.Match[str]) -> str:
        letter = escape[1] or quote
        if letter == HOLE:
            raise ConfigError(f"{key}: a backslash would escape the value that follows it")
        if letter in by_number:
            raise ConfigError(
                f"{key}: \\{letter} can't share a string with a value",
                "Write the character itself, or give it a string of its own.",
            )
        return known.get(letter, letter)

    return re.sub(rf"\\(.)|{quote}{quote}", meaning, region.body, flags=re.DOTALL)
