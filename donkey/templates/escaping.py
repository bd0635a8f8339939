"""What all escaping and both kinds of template share: a template becomes text and fields."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import ClassVar, NamedTuple, Protocol

import polars as pl

from donkey.core.errors import ConfigError
from donkey.core.roles import Names
from donkey.core.schema import Column, Schema, values_in
from donkey.formats.pieces import Pieces, Refusals, join_pieces
from donkey.templates.tokens import (
    HOLE,
    Parts,
    Token,
    mask_tokens,
    parse_tokens,
    tokens_in,
    unmask_tokens,
)
from donkey.types.number_grammar import NumberFormat
from donkey.types.text import as_text


@dataclass(frozen=True)
class Cells:
    """The rows that are being written, and those of them that can't be."""

    rows: pl.DataFrame
    refusals: Refusals = field(default_factory=Refusals)

    def values(self, token: Token) -> pl.Series:
        return values_in(self.rows, token.column.name)

    def text(self, parts: Parts, to_text: Callable[[Token], pl.Series] | None = None) -> pl.Series:
        """Text and tokens as one text. Null is empty there, unless its token is all of it."""
        to_text = to_text or (lambda token: as_text(self.values(token)))
        if len(parts) == 1 and isinstance(parts[0], Token):
            return to_text(parts[0])
        pieces = (part if isinstance(part, str) else to_text(part).fill_null("") for part in parts)
        names = (self.values(token).name for token in tokens_in(parts))
        return join_pieces(pieces, self.rows.height).alias(" or ".join(names))


Field = Callable[[Cells], Pieces]
Layout = Sequence[str | Field]


class Place(NamedTuple):
    """A stretch of a masked template that holds tokens, and how it is written."""

    start: int
    end: int
    write: Callable[[Parts, Cells], Pieces]


@dataclass(frozen=True, kw_only=True)
class Escape:
    """Writes values as they are. Each kind of text has a subclass that keeps them text."""

    key: str
    """The key that states the template."""
    header: str = ""
    """What comes before the first row, and may leave a quote open around it."""
    text_needs_quotes: ClassVar[bool] = False
    """Whether text that stands bare is code, and never a value."""
    state_of_code: ClassVar[str] = ""
    """Where a constant in a Jinja2 expression is a part of the template, and not a value."""

    @property
    def prefix(self) -> str:
        return self.key.rpartition(".")[0]

    @property
    def separators(self) -> str:
        """Outside quotes, what stands on one side of these has no bearing on the other."""
        return " ,;\n"

    def state(self, text: str) -> str:
        """What is open at the end of a masked text, if anything."""
        return ""

    def places(self, text: str) -> Iterator[Place]:
        return (Place(at, at + 1, _write_unescaped) for at in holes(text))

    def layout(self, parts: Parts) -> Layout:
        text, tokens = self.check_balanced(parts), tokens_in(parts)
        layout: list[str | Field] = []
        done = len(self.header)
        for start, end, write in self.places(text):
            if start < done:
                raise self.unsafe("in what the header leaves open")
            layout += [text[done:start], partial(write, unmask_tokens(text[start:end], tokens))]
            done = end
        return [*layout, text[done:]]

    def check_balanced(self, parts: Parts) -> str:
        """The header and the masked template, which must leave the next row as it found this."""
        text = self.header + mask_tokens(parts, self.key)
        before, after = self.state(self.header), self.state(text)
        if HOLE in text and before != after:
            raise ConfigError(f"{self.key}: {after or before} is never closed")
        return text

    def unsafe(self, where: str, hint: str = "") -> ConfigError:
        return ConfigError(f"{self.key}: a value can't be kept safe {where}", hint)


def holes(text: str, start: int = 0, end: int | None = None) -> Iterator[int]:
    while (start := text.find(HOLE, start, end) + 1) > 0:
        yield start - 1


def _write_unescaped(parts: Parts, cells: Cells) -> Pieces:
    return [cells.text(parts).fill_null("")]


def render_layout(layout: Layout, cells: Cells) -> pl.Series:
    pieces = (p for item in layout for p in ([item] if isinstance(item, str) else item(cells)))
    return join_pieces(pieces, cells.rows.height)


def normalize_numbers(column: Column, texts: pl.Series) -> pl.Series | None:
    """If the job spells numbers its own way: each with a point and no grouping, or null."""
    spelling = column.spelling
    usual = spelling.decimal == "." and not spelling.thousands and spelling.format != "accounting"
    if usual or not column.untyped:
        return None
    return NumberFormat(column.name, spelling).normalize(texts)


def bare_values(token: Token, cells: Cells) -> pl.Series:
    """The values of a token that stands without quotes."""
    values = cells.values(token)
    numbers = normalize_numbers(token.column, values)
    if numbers is None:
        return values
    prefix = token.column.spelling.prefix
    reason = f"is not a number as {prefix}.decimal and {prefix}.thousands spell one"
    cells.refusals.add(numbers.is_null() & values.str.contains("[0-9]"), values, reason)
    return numbers.fill_null(values).alias(values.name)


class Renderer(Protocol):
    needs: Names

    def render(self, cells: Cells) -> pl.Series:
        """Each row's text, with its line end. That of a refused row means nothing."""


class TokenRenderer:
    def __init__(self, template: str, schema: Schema, escape: Escape, line_end: str) -> None:
        parts = parse_tokens(template, schema, escape.key)
        self.needs = frozenset(token.column.name for token in tokens_in(parts))
        self._layout = build_layout(parts, escape, line_end)

    def render(self, cells: Cells) -> pl.Series:
        return render_layout(self._layout, cells)


def build_layout(parts: Parts, escape: Escape, line_end: str) -> Layout:
    """The template's own line ends become `line_end`. Those in values are left alone."""
    layout = escape.layout(parts)
    return [item.replace("\n", line_end) if isinstance(item, str) else item for item in layout]
