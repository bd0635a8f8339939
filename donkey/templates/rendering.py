"""A template, bound to the columns that it will be given."""

from typing import Protocol

import polars as pl

from donkey.core.roles import Names
from donkey.core.schema import Schema
from donkey.templates.escaping import Cells, Escape, Layout, rendered
from donkey.templates.tokens import Parts, parse_tokens, tokens_in


class Renderer(Protocol):
    needs: Names

    def render(self, cells: Cells) -> pl.Series:
        """Each row's text, with its line end. That of a refused row means nothing."""


class TokenRenderer:
    def __init__(self, template: str, schema: Schema, escape: Escape, line_end: str) -> None:
        parts = parse_tokens(template, schema, escape.key)
        self.needs = frozenset(token.column.name for token in tokens_in(parts))
        self._layout = laid_out(parts, escape, line_end)

    def render(self, cells: Cells) -> pl.Series:
        return rendered(self._layout, cells)


def laid_out(parts: Parts, escape: Escape, line_end: str) -> Layout:
    """The template's own line ends become `line_end`. Those in values are left alone."""
    layout = escape.layout(parts)
    return [item.replace("\n", line_end) if isinstance(item, str) else item for item in layout]
