"""What every kind of escaping shares: a template becomes fixed text and fields."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import ClassVar, NamedTuple

import polars as pl

from donkey.core.errors import ConfigError
from donkey.core.schema import values_in
from donkey.formats.pieces import Pieces, Refusals, join_pieces
from donkey.templates.tokens import HOLE, Parts, Token, masked, tokens_in, unmasked
from donkey.types.text import as_text


@dataclass(frozen=True)
class Cells:
    """The rows that are being written, and those of them that can't be."""

    rows: pl.DataFrame
    refusals: Refusals = field(default_factory=Refusals)

    def values(self, token: Token) -> pl.Series:
        return values_in(self.rows, token.column.name)

    def text(self, parts: Parts, spelt: Callable[[Token], pl.Series] | None = None) -> pl.Series:
        """Text and tokens as one text. Null is empty there, unless its token is all of it."""
        spelt = spelt or (lambda token: as_text(self.values(token)))
        if len(parts) == 1 and isinstance(parts[0], Token):
            return spelt(parts[0])
        pieces = (part if isinstance(part, str) else spelt(part).fill_null("") for part in parts)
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
    def separators(self) -> str:
        """Outside quotes, what stands on one side of these has no bearing on the other."""
        return " ,;\n"

    def state(self, text: str) -> str:
        """What is open at the end of a masked text, if anything."""
        return ""

    def places(self, text: str) -> Iterator[Place]:
        return (Place(at, at + 1, as_it_is) for at in holes(text))

    def layout(self, parts: Parts) -> Layout:
        text, tokens = self.checked(parts), tokens_in(parts)
        layout: list[str | Field] = []
        done = len(self.header)
        for start, end, write in self.places(text):
            if start < done:
                raise self.unsafe("in what the header leaves open")
            layout += [text[done:start], partial(write, unmasked(text[start:end], tokens))]
            done = end
        return [*layout, text[done:]]

    def checked(self, parts: Parts) -> str:
        """The header and the masked template, which must leave the next row as it found this."""
        text = self.header + masked(parts, self.key)
        before, after = self.state(self.header), self.state(text)
        if HOLE in text and before != after:
            raise ConfigError(f"{self.key}: {after or before} is never closed")
        return text

    def unsafe(self, where: str, hint: str = "") -> ConfigError:
        return ConfigError(f"{self.key}: a value can't be kept safe {where}", hint)


def holes(text: str, start: int = 0, end: int | None = None) -> Iterator[int]:
    while (start := text.find(HOLE, start, end) + 1) > 0:
        yield start - 1


def as_it_is(parts: Parts, cells: Cells) -> Pieces:
    return [cells.text(parts).fill_null("")]


def rendered(layout: Layout, cells: Cells) -> pl.Series:
    pieces = (p for item in layout for p in ([item] if isinstance(item, str) else item(cells)))
    return join_pieces(pieces, cells.rows.height)
