"""Values in the text of a CSV record."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

import polars as pl

from donkey.formats.csv.formulas import least_text, mark_as_text, may_hold_formulas, refuse_formulas
from donkey.formats.pieces import Pieces, escape_characters
from donkey.templates.escaping import Cells, Escape, Place, holes
from donkey.templates.tokens import HOLE, Parts

OPENING = re.compile(f'[^"\n]*{HOLE}[^"\n]*')
"""The start of a quoted cell, if it holds a value."""


@dataclass(frozen=True, kw_only=True)
class CsvEscape(Escape):
    delimiter: str = ","
    spreadsheet: bool | None = None

    @property
    def separators(self) -> str:
        return self.delimiter + "\n"

    def state(self, text: str) -> str:
        return '"' if any(cell["open"] and not cell["close"] for cell in self._cells(text)) else ""

    def places(self, text: str) -> Iterator[Place]:
        for cell in self._cells(text):
            if cell["open"] and HOLE in cell["rest"]:
                raise self.unsafe("after a cell's closing quote")
            if cell["open"]:
                start = end = cell.end("open")
                if opening := OPENING.match(text, start):
                    end = opening.end()
                    yield Place(start, end, self._opening_in_quotes)
                yield from (Place(at, at + 1, _in_quotes) for at in holes(text, end, cell.end()))
            elif HOLE in cell[0]:
                yield Place(*cell.span(), self._whole_cell)

    def _cells(self, text: str) -> Iterator[re.Match[str]]:
        ends = re.escape(self.separators)
        return re.finditer(
            f'(?: *(?P<open>")(?:[^"]|"")*+(?P<close>")?)?(?P<rest>[^{ends}]*)', text
        )

    def _whole_cell(self, parts: Parts, cells: Cells) -> Pieces:
        """The cell gets quotes where it needs them. Null is an empty cell, and empty text `""`."""
        text = self._first_text(parts, cells)
        needy = text.str.contains(f'^$|["\r\n{pl.escape_regex(self.delimiter)}]')
        if needy.any():
            text = ('"' + escape_characters(text, {'"': '""'}) + '"').zip_with(needy, text)
        return [text.fill_null("")]

    def _opening_in_quotes(self, parts: Parts, cells: Cells) -> Pieces:
        return [escape_characters(self._first_text(parts, cells), {'"': '""'}).fill_null("")]

    def _first_text(self, parts: Parts, cells: Cells) -> pl.Series:
        """The text that starts a cell. Only the template itself may make it a formula."""
        text, first = cells.text(parts), parts[0]
        is_own_formula = isinstance(first, str) and first.lstrip().startswith("=")
        if self.spreadsheet is False or is_own_formula:
            return text
        if not may_hold_formulas(text, least_text(text)):
            return text
        if self.spreadsheet:
            return mark_as_text(text)
        refuse_formulas(text, cells.refusals, self.prefix)
        return text


def delimiter_in(template: str, header: str, usual: str) -> str:
    """What the template puts between its cells. A header tells best: its cells are simple."""
    row, names = (re.sub('"[^"]*"', "", text) for text in (template, header.rstrip("\n")))
    names = names.rpartition("\n")[2]
    marks = [mark for mark in (usual, "\t", ";", "|", ",") if mark in row] or [usual]
    return max(marks, key=lambda mark: (names.count(mark), row.count(mark)))


def _in_quotes(parts: Parts, cells: Cells) -> Pieces:
    return [escape_characters(cells.text(parts), {'"': '""'}).fill_null("")]
