"""Splitting a template into its text and its `@COLUMN@` tokens."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from donkey.core.errors import ConfigError, did_you_mean
from donkey.core.schema import Column, Schema

HOLE = "\0"
"""Stands for each token while the quotes around it are read."""
SURELY_A_NAME = re.compile(r"\w+( \w+)*")
PERHAPS_A_NAME = re.compile(r"\w[\w .\-/]*\w")
LIKE_A_TOKEN = re.compile(r"(?<!@)@\w+@(?!@)|(?<![\w@])@\w[\w ]*\w@(?!\w)")
TOKEN_IN_A_NAME = re.compile(r"@\w+@|(?<![^\W_])@[^@\s][^@]*(?<!\s)@(?![^\W_])")
OTHER_TOKEN = re.compile(
    r"(?<![\w{:@$])(?:[$#]?\{(\w[\w ]*)\}|%\((\w+)\)s|%(\w+)%|[$:@]([^\W\d]\w*))"
)


@dataclass(frozen=True)
class Token:
    column: Column
    computed: bool = False
    """Whether its values are what an expression gave, and not the cells of a column."""

    def __str__(self) -> str:
        return self.column.name


Parts = Sequence[str | Token]


def parse_tokens(template: str, schema: Schema, key: str) -> list[str | Token]:
    """Text and tokens, in order. An `@` that starts no token is text.

    >>> parts = parse_tokens("'me@example.org', @id@", Schema.of_text(["ID"]), "output.template")
    >>> [str(part) for part in parts]
    ["'me@example.org', ", 'ID']
    """
    parts: list[str | Token] = []
    done = 0
    for candidate in re.finditer("@(?=([^@\n]+)@)", template):
        if candidate.start() >= done and (column := _column(candidate, schema, key)):
            parts += [template[done : candidate.start()], Token(column)]
            done = candidate.end(1) + 1
    if not parts:
        _refuse_other_tokens(template, schema, key)
    return [part for part in (*parts, template[done:]) if part]


def has_token(text: str) -> bool:
    """For a name, in which an `@` is more often no token, and before the columns are known."""
    return bool(TOKEN_IN_A_NAME.search(text))


def refuse_tokens(text: str | None, key: str) -> None:
    """For a key that is no template, where a token would be passed over."""
    if found := LIKE_A_TOKEN.search(text or ""):
        raise ConfigError(
            f"{key}: {found[0]} would stay as it is, since only a template takes a row's values",
            "For a value from the environment, write ${NAME}.",
        )


def _refuse_other_tokens(template: str, schema: Schema, key: str) -> None:
    """With no token at all, a column named in another tool's way would give no row its value."""
    for found in OTHER_TOKEN.finditer(template):
        if column := schema.find(found[found.lastindex or 0], key):
            raise ConfigError(
                f"{key} would write {found[0]} as it is, and no value",
                f"For the column's value, write @{column.name}@",
            )


def mask_tokens(parts: Parts, key: str) -> str:
    """The template as one text, with a `HOLE` for each token."""
    if any(isinstance(part, str) and HOLE in part for part in parts):
        raise ConfigError(f"{key} holds a NUL character")
    return "".join(part if isinstance(part, str) else HOLE for part in parts)


def unmask_tokens(text: str, tokens: Iterator[Token]) -> list[str | Token]:
    """A stretch of a masked template, with the next tokens in its holes."""
    return [next(tokens) if p == HOLE else p for p in re.split(f"({HOLE})", text) if p]


def tokens_in(parts: Parts) -> Iterator[Token]:
    return (part for part in parts if isinstance(part, Token))


def _column(candidate: re.Match[str], schema: Schema, key: str) -> Column | None:
    name, before = candidate[1], candidate.string[candidate.start() - 1 : candidate.start()]
    if name != name.strip() and name not in schema.names:
        return None
    if column := schema.find(name, key):
        return column
    between_addresses = before.isalnum() and " " in name  # as in: me@home or me@work
    surely = SURELY_A_NAME.fullmatch(name) and not between_addresses
    misspelt = PERHAPS_A_NAME.fullmatch(name) and did_you_mean(name, schema.names, cutoff=0.8)
    return schema.require(name, key) if surely or misspelt else None
