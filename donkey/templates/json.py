"""Values in JSON text."""

import re
from collections.abc import Iterator

from donkey.formats.pieces import Pieces, enclose, escape_characters
from donkey.sql.literals import BOOLEAN, refuse_words
from donkey.templates.escaping import Cells, Escape, Place, bare_values, holes
from donkey.templates.tokens import HOLE, Parts, tokens_in
from donkey.types.number_grammar import JSON_NUMBER, are_plain_numbers
from donkey.types.text import as_json

STRING_OR_HOLE = re.compile(rf'"(?:[^"\\]|\\.?)*+(?P<close>")?|{HOLE}', re.DOTALL)
IN_AN_ESCAPE = re.compile(rf"\\(?:u\w{{0,3}})?{HOLE}")
IS_A_KEY = re.compile(r"\s*:")
ESCAPES = {chr(code): f"\\u{code:04x}" for code in range(32)} | {
    "\\": "\\\\",
    '"': '\\"',
    "\n": "\\n",
    "\r": "\\r",
    "\t": "\\t",
}


class JsonEscape(Escape):
    text_needs_quotes = True

    @property
    def separators(self) -> str:
        return " ,[]{}\n"

    def state(self, text: str) -> str:
        found = STRING_OR_HOLE.finditer(text)
        return '"' if any(match[0] != HOLE and not match["close"] for match in found) else ""

    def places(self, text: str) -> Iterator[Place]:
        for found in STRING_OR_HOLE.finditer(text):
            if found[0] == HOLE:
                yield Place(*found.span(), _bare)
            elif found[0] == f'"{HOLE}"' and not IS_A_KEY.match(text, found.end()):
                yield Place(*found.span(), _whole_string)
            elif IN_AN_ESCAPE.search(found[0].replace("\\\\", "")):
                raise self.unsafe("after a backslash")
            else:
                yield from (Place(at, at + 1, _in_string) for at in holes(text, *found.span()))


def _bare(parts: Parts, cells: Cells) -> Pieces:
    """A typed value is written as the JSON for its type."""
    token = next(tokens_in(parts))
    values = bare_values(token, cells)
    if not token.column.untyped:
        return [as_json(values, token.column)]
    if are_plain_numbers(values):
        return [values.fill_null("null")]
    refuse_words(values, f"^(?:{JSON_NUMBER}|{BOOLEAN})$", '"', cells.refusals)
    words = ["true", "false"]
    return [values.str.replace_many(words, words, ascii_case_insensitive=True).fill_null("null")]


def _whole_string(parts: Parts, cells: Cells) -> Pieces:
    return enclose('"', escape_characters(cells.text(list(tokens_in(parts))), ESCAPES), '"')


def _in_string(parts: Parts, cells: Cells) -> Pieces:
    return [escape_characters(cells.text(parts), ESCAPES).fill_null("")]
