"""The short way through lines that differ only in their scalars, as most exports' do.

Commas and line ends cut such lines into a table with a scalar in each cell. If what stands between
the scalars is what the first line has there, no other syntax needs looking at.
"""

import json
import re
from dataclasses import dataclass, field
from itertools import pairwise

import numpy as np

from donkey.core.views import Bytes, Integers
from donkey.formats import bits
from donkey.formats.json.text import BACKSLASH, COMMA, NEWLINE, QUOTE, ROOM, SPACE, Text
from donkey.formats.json.tokens import ARRAY, ESCAPED, NOTHING, OBJECT, STRING, kinds_at
from donkey.formats.json.values import Values
from donkey.types.json_values import MOST_FIELDS, STRING_PATTERN, BadJson, parse_json

STRING_BYTES = STRING_PATTERN.encode()
TOKEN = re.compile(rb"(%s)\s*:|[][{},]|%s|[^\s,}]+" % (STRING_BYTES, STRING_BYTES))
LONGEST_FIRST_LINE = 1 << 18


@dataclass
class Node:
    """A value of the first line: where it starts and ends, and the cells in which it does."""

    start: int
    first_cell: int
    end: int = 0
    last_cell: int = 0
    fields: "dict[str, Node]" = field(default_factory=dict)


def alike(text: Text) -> tuple[Values, list[Values]] | None:
    """The lines' values and the scalars among them, or None if the lines are not alike."""
    if not (first := _first_line(text.lines)):
        return None
    root, scalars = first
    quotes, commas, line_ends, controls = text.sets(
        lambda part: (part == QUOTE, part == COMMA, part == NEWLINE, part < SPACE)
    )
    inside, height = bits.between(quotes), bits.count(line_ends)
    borders = (commas & ~inside) | line_ends
    if height < 2 or bits.count(borders) != height * len(scalars) or (controls & inside).any():
        return None
    table = bits.positions(borders, np.int32).reshape(height, len(scalars))
    leaves = _columns(text, scalars, table, bits.count(quotes))
    return (_values(root, scalars, leaves), leaves) if leaves else None


def _first_line(lines: bytes) -> tuple[Node, list[Node]] | None:
    """Its value and its scalars, unless it holds an array or an empty object."""
    line = lines[: max(lines.find(b"\n", 0, LONGEST_FIRST_LINE), 0)]
    name, within, scalars = "", [Node(0, 0)], list[Node]()
    try:
        parse_json(line.decode())
    except BadJson:
        return None
    for token in TOKEN.finditer(line):
        if token[1]:
            name = (
                json.loads(token[1].decode()) if BACKSLASH in token[1] else token[1][1:-1].decode()
            )
        elif token[0] == b"}" and 0 < len(within[-1].fields) <= MOST_FIELDS:
            node = within.pop()
            node.end, node.last_cell = token.end(), len(scalars) - 1
        elif token[0] in b"[}":
            return None
        elif token[0] != b",":
            node = Node(token.start(), len(scalars), token.end(), len(scalars))
            within[-1].fields[name] = node
            (within if token[0] == b"{" else scalars).append(node)
    return within[0].fields[""], scalars


def _columns(text: Text, scalars: list[Node], table: Integers, quotes: int) -> list[Values] | None:
    """`table` has the border that ends each cell."""
    raw, (height, width) = text.raw, table.shape
    ends = table + (np.array([node.end for node in scalars], np.int32) - table[0])
    between = [raw[one.end : other.start].tobytes() for one, other in pairwise(scalars)]
    line_start = raw[: scalars[0].start].tobytes()
    line_end = raw[scalars[-1].end : table[0, -1] + 1].tobytes()
    between.append(line_end + line_start)
    # No line starts after the last, so its end is checked apart.
    if ends.min() < 0 or raw[ends[-1, -1] : text.size].tobytes() != line_end:
        return None
    checked = ends.copy()
    checked[-1, -1] = ends[0, -1]
    if not _all_follow(text, checked, between):
        return None
    after = ends + np.array(list(map(len, between)), np.int32)
    starts = np.concatenate(([len(line_start)], after.ravel()[:-1]), dtype=np.int32)
    ends = ends.ravel()
    kinds, sizes = kinds_at(raw, starts), ends - starts
    is_string = kinds == STRING
    fixed_quotes = height * b"".join(between).count(QUOTE)
    if (
        (sizes <= is_string).any()
        or (is_string & (raw.take(ends - 1) != QUOTE)).any()
        or quotes != fixed_quotes + 2 * np.count_nonzero(is_string)
        or ((kinds == NOTHING) | (kinds >= ARRAY)).any()
    ):
        return None
    cells = np.searchsorted(ends, text.escapes).clip(max=len(ends) - 1)
    kinds[cells[starts.take(cells) < text.escapes]] |= ESCAPED
    columns = [np.ascontiguousarray(a.reshape(height, width).T) for a in (starts, sizes, kinds)]
    seen = np.bitwise_or.reduce(columns[-1], axis=1).tolist()
    return [Values(*facts) for facts in zip(*columns, seen, strict=True)]


def _all_follow(text: Text, places: Integers, texts: list[bytes]) -> bool:
    """Whether each text stands at all the places in its column."""
    width = -(-max(map(len, texts)) // 8) * 8
    if width > ROOM:
        return False

    def words(each: list[bytes]) -> Bytes:
        return np.frombuffer(b"".join(one.ljust(width, b"\0") for one in each), np.uint64)

    found = text.windows(places, width).view(np.uint64)
    found ^= words(texts)
    found &= words([b"\xff" * len(one) for one in texts])
    return not found.any()


def _values(node: Node, scalars: list[Node], leaves: list[Values]) -> Values:
    first, last = leaves[node.first_cell], leaves[node.last_cell]
    if not node.fields:
        return first
    starts = first.starts - (scalars[node.first_cell].start - node.start)
    ends = last.starts + last.sizes + (node.end - scalars[node.last_cell].end)
    fields = {name: _values(inner, scalars, leaves) for name, inner in node.fields.items()}
    kinds = np.full(len(first), OBJECT, np.uint8)
    return Values(starts, ends - starts, kinds, OBJECT | ESCAPED, fields=fields)
