"""Most cells of a JSON column have the same keys in the same order, so one pattern reads them.

A match proves the cell well-formed, and gives each value with the digits that it had.

>>> texts = pl.Series(['{"a": {"b": 1.10}}', '{"a":{"b":"x"}}', '{"a":2}'])
>>> Skeleton.of(texts).leaves(texts)[("a", "b")].to_list()
['1.10', '"x"', None]
"""

from collections import Counter
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from typing import Any

import polars as pl

from donkey.core.json_values import NUMBER, compact, parsed_cells

FieldPath = tuple[str, ...]
"""The names of the members on the way down to a value."""

SAMPLES = 9
MOST_LEAVES = 24
"""With many more groups than this, the pattern is slower than parsing in Python."""
GAP = r"[ \t\r\n]*"
# Not the escapes of surrogates, which are right only in pairs.
STRING = r'"(?:[^"\\\x00-\x1f]|\\["\\/bfnrt]|\\u[0-9a-cefA-CEF][0-9a-fA-F]{3})*"'
SCALAR = rf"(?:{STRING}|{NUMBER}|true|false|null)"
ARRAY = rf"(?:\[{GAP}(?:{SCALAR}{GAP}(?:,{GAP}{SCALAR}{GAP})*)?\]|null)"


@dataclass(frozen=True)
class Skeleton:
    parts: tuple[str | tuple[FieldPath, str], ...]
    """Patterns in order. That of a value comes with its path."""

    @classmethod
    def of(cls, texts: pl.Series) -> "Skeleton":
        """The commonest among a few cells. It has no paths if they are not objects."""
        samples, _ = parsed_cells(texts.gather_every(len(texts) // SAMPLES + 1), "")
        found = Counter(cls(tuple(_parts(s, ()))) for s in samples if s and type(s) is dict)
        return next((s for s, _ in found.most_common() if len(s.paths) <= MOST_LEAVES), cls(()))

    @property
    def paths(self) -> list[FieldPath]:
        return [part[0] for part in self.parts if isinstance(part, tuple)]

    def leaves(self, texts: pl.Series, wanted: Collection[Any] = ()) -> dict[FieldPath, pl.Series]:
        """The JSON at each path, or at those wanted. A cell that does not match gives nulls."""
        pieces, caught = [], {}
        for part in self.parts:
            if isinstance(part, str):
                pieces.append(part)
            elif not wanted or part[0] in wanted:
                pieces.append(f"({part[1]})")
                caught[part[0]] = part[1]
            else:
                pieces.append(part[1])
        groups = texts.str.extract_groups(f"^{GAP}{GAP.join(pieces)}{GAP}$").struct.unnest()
        return {
            path: cells.str.replace_all(rf"({STRING})|\s+", "$1") if pattern == ARRAY else cells
            for (path, pattern), cells in zip(caught.items(), groups, strict=True)
        }


def _parts(value: Any, path: FieldPath) -> Iterator[str | tuple[FieldPath, str]]:
    if not value or type(value) is not dict:
        yield path, ARRAY if type(value) is list else SCALAR
        return
    for at, (key, member) in enumerate(value.items()):
        yield from ("," if at else r"\{", pl.escape_regex(compact(key)), ":")
        yield from _parts(member, (*path, key))
    yield r"\}"
