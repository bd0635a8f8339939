"""Values in the text of a SQL statement."""

from dataclasses import dataclass
from functools import partial

import polars as pl

from donkey.formats.pieces import Pieces
from donkey.sql.dialects import Dialect
from donkey.sql.literals import Literals
from donkey.sql.statements import find_regions
from donkey.templates.escaping import Cells, Escape, Field, Layout, bare_values
from donkey.templates.sql_places import Quoted, sql_places
from donkey.templates.tokens import HOLE, Parts, Token

JOINS_A_MINUS = tuple("-!%^&|~#")
"""A minus sign after one of these would start a comment, or make another operator."""
DIGITS_OF = {"x'": "^[0-9a-fA-F]*$", "b'": "^[01]*$"}
LINE_BREAKS = r"[\x00-\x08\n-\x1f]"


@dataclass(frozen=True, kw_only=True)
class SqlEscape(Escape):
    dialect: Dialect
    text_needs_quotes = True

    @property
    def separators(self) -> str:
        return " ,;()\n"

    def state(self, text: str) -> str:
        return next((r.opening for r in find_regions(text, self.dialect) if not r.closing), "")

    def layout(self, parts: Parts) -> Layout:
        if HOLE in self.check_balanced(parts) and (opening := self.state(self.header)):
            raise self.unsafe(f"after the {opening} that the header leaves open")
        layout: list[str | Field] = []
        for place in sql_places(parts, self.dialect, self.key):
            if isinstance(place, Token):
                before = layout[-1] if layout else ""
                guarded = isinstance(before, str) and before.endswith(JOINS_A_MINUS)
                layout.append(partial(self._bare, place, guarded))
            elif isinstance(place, str):
                layout.append(place)
            elif place.kind == "comment":
                layout += [place.opening, partial(self._comment, place), place.closing]
            else:
                layout.append(partial(self._render_quoted, place))
        return layout

    def _bare(self, token: Token, guarded: bool, cells: Cells) -> Pieces:
        text = self._literals(cells).bare(token.column, bare_values(token, cells))
        return [text.str.replace("^(-.*)", "(${1})") if guarded else text]

    def _render_quoted(self, place: Quoted, cells: Cells) -> Pieces:
        literals, only = self._literals(cells), place.only_token
        if only and only.column.dtype == pl.Binary and place.kind == "string":
            return literals.of(only.column, cells.values(only))
        text = cells.text(place.parts, lambda t: literals.text(t.column, cells.values(t)))
        if place.kind == "name":
            return literals.names(text, place.opening, place.closing)
        if only and not only.computed:
            literals.refuse_empty(text)
        if digits := DIGITS_OF.get(place.opening.lower()):
            reason = f"is not made of the digits that {place.opening}…' takes"
            cells.refusals.add(~text.str.contains(digits), text, reason)
        return literals.strings(text, place.opening)

    def _comment(self, place: Quoted, cells: Cells) -> Pieces:
        """The value stays in the comment: what would end it, or be run, is spaced out."""
        text = cells.text(
            place.parts, lambda token: cells.text([token]).str.replace_all(LINE_BREAKS, " ")
        ).fill_null("")
        if place.opening == "/*":
            for mark in ("*/", "/*"):
                text = text.str.replace_all(mark, " ".join(mark), literal=True)
            text = text.str.replace("/$", "/ ")
        lead = " " if isinstance(place.parts[0], Token) else ""
        return [lead, text.str.replace_all(r"\$\(", "$$ (")]

    def _literals(self, cells: Cells) -> Literals:
        return Literals(self.dialect, cells.refusals, self.prefix)
