"""Users' SQL: its strings, names and comments, its statements, and which of them would commit."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from typing import Literal

from donkey.core.errors import ConfigError
from donkey.sql.dialects import Dialect

Kind = Literal["string", "name", "comment", "dollar"]

STRING_PREFIX = r"(?:(?<![\w$])(?i:[nexb]|n?q|u&|_[a-z0-9]+|(?:date|time|timestamp)[ ]*))?"
BRACKETS = {"[": "]", "(": ")", "{": "}", "<": ">"}
ENDS_A_TRANSACTION = re.compile(
    r"(begin|end|abort)(\s+(work|transaction|tran|immediate|exclusive|deferred|and|no|chain))*\s*$"
    r"|(commit|(start|prepare)\s+transaction)\b|rollback\b(?!.*\bto\b)",
    re.IGNORECASE | re.DOTALL,
)
EXECUTABLE_COMMENT = re.compile(r"/\*M?!\d*(.*?)\*/", re.DOTALL)


@dataclass(frozen=True)
class Region:
    """`text[start:end]` is `opening + body + closing`. One that is left open has no closing."""

    kind: Kind
    start: int
    opening: str
    body: str
    closing: str
    backslash_escapes: bool = False

    @property
    def end(self) -> int:
        return self.start + len(self.opening) + len(self.body) + len(self.closing)


def find_regions(text: str, dialect: Dialect) -> Iterator[Region]:
    at = 0
    while found := _openings(dialect).search(text, at):
        region = _read_region(found, dialect)
        yield region
        at = region.end


def code_of(text: str, dialect: Dialect) -> str:
    """The text with its comments blanked, and its strings and names filled with `_`.

    A comment that the server runs stays, as code.
    """
    code = list(text)
    for region in find_regions(text, dialect):
        if dialect.executable_comments and text.startswith(("/*!", "/*M!"), region.start):
            body = code_of(region.body, dialect).replace(";", " ")
            code[region.start : region.end] = region.opening + body + region.closing
            continue
        filler = " " if region.kind == "comment" else "_"
        code[region.start : region.end] = filler * (region.end - region.start)
    return "".join(code)


def split_statements(text: str, dialect: Dialect) -> list[str]:
    """Split at the semicolons that are not quoted. Comments between statements are dropped."""
    found = re.finditer(r"[^;\s](?:[^;]*[^;\s])?", code_of(text, dialect))
    return [text[statement.start() : statement.end()] for statement in found]


def read_statements(sql: str, key: str, dialect: Dialect) -> list[str]:
    """The statements that a key gives. One that would commit the rows is refused."""
    found = split_statements(sql, dialect)
    # In a body between `begin` and `end`, those words don't mean the transaction.
    has_body = any(re.search(r"(?i)\S\s+begin\b", code_of(s, dialect)) for s in found)
    for statement in found:
        # The server's version decides whether it runs such a comment.
        for comment in (r" \1 ", " "):
            code = EXECUTABLE_COMMENT.sub(comment, code_of(statement, dialect)).strip()
            if not (has_body and code.lower() == "end"):
                _refuse_commit(code, key, dialect)
    return _rejoin_bodies(found, dialect) if has_body else found


def _refuse_commit(code: str, key: str, dialect: Dialect) -> None:
    ends, implicit = ENDS_A_TRANSACTION.match(code), dialect.implicit_commit
    if ends or (implicit and re.match(rf"(?is)(?:{implicit})\b", code)):
        raise ConfigError(
            f"{key}: {code.split()[0]} would end the transaction"
            + ("" if ends else f" in {dialect.title}"),
            "A failure could then not be undone. Run that statement on its own.",
        )


def _rejoin_bodies(found: list[str], dialect: Dialect) -> list[str]:
    """Join again what was split inside the `begin … end` of a trigger."""
    whole: list[str] = []
    inside = False
    for statement in found:
        code = code_of(statement, dialect).lower()
        whole.append(f"{whole.pop()}; {statement}" if inside else statement)
        inside = code != "end" if inside else bool(re.search(r"\S\s+begin\b", code))
    return whole


@cache
def _openings(dialect: Dialect) -> re.Pattern[str]:
    dollar = r"|(?P<dollar>(?<![\w$])\$(?:[^\W\d]\w*)?\$)" if dialect.dollar_quotes else ""
    return re.compile(
        f"(?P<string>{STRING_PREFIX}[{dialect.string_quotes}])"
        f"|(?P<name>(?i:u&)?[{re.escape(dialect.name_quotes)}])"
        rf"|(?P<line>{dialect.line_comment})|(?P<block>/\*){dollar}"
    )


def _read_region(found: re.Match[str], dialect: Dialect) -> Region:
    text, start, opening, at = found.string, found.start(), found[0], found.end()

    def until(kind: Kind, closing: str, end: int, escapes: bool = False) -> Region:
        if not 0 <= end < len(text):
            return Region(kind, start, opening, text[at:], "", escapes)
        return Region(kind, start, opening, text[at:end], closing, escapes)

    match found.lastgroup:
        case "line":
            return until("comment", "\n", text.find("\n", at))
        case "block":
            return until("comment", "*/", _find_comment_end(text, at, dialect.nested_comments))
        case "dollar":
            return until("dollar", opening, text.find(opening, at))
    if dialect.name == "oracle" and opening.lower().endswith("q'"):
        closing = BRACKETS.get(text[at : at + 1], text[at : at + 1]) + "'"
        return until("string", closing, text.find(closing, at + 1))
    closing = BRACKETS.get(opening[-1], opening[-1])
    is_string = found.lastgroup == "string"
    escapes = is_string and (
        dialect.backslash_escapes or (dialect.dollar_quotes and opening.lower() == "e'")
    )
    quote = re.escape(closing)
    inside = (
        rf"(?:[^{quote}\\]|{quote}{quote}|\\.?)*+"
        if escapes
        else f"(?:[^{quote}]|{quote}{quote})*+"
    )
    body = re.compile(inside, re.DOTALL).match(text, at)
    assert body
    return until("string" if is_string else "name", closing, body.end(), escapes)


def _find_comment_end(text: str, at: int, nested: bool) -> int:
    depth = 1
    for mark in re.compile(r"\*/|/\*" if nested else r"\*/").finditer(text, at):
        depth += 1 if mark[0] == "/*" else -1
        if not depth:
            return mark.start()
    return -1
