"""All the values that stand at one path in a block of JSON lines, and their columns."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import polars as pl

from donkey.core.json_values import NOT_FINITE, STRING_PATTERN
from donkey.core.lists import listed, spread
from donkey.core.views import Bytes, Cutter, Flags, Integers
from donkey.formats.json.careful import as_json
from donkey.formats.json.numbers import Digits
from donkey.formats.json.tokens import ARRAY, BOOLEAN, ESCAPED, NULL, OBJECT, STRING

RESPELT = "|".join((r"\\[u/]", *NOT_FINITE))


@dataclass
class Values:
    """Where they are in their block, in order. It holds no text, so that it is small to keep."""

    starts: Integers
    sizes: Integers
    kinds: Bytes
    seen: int
    """All the kinds together."""
    owners: Integers | None = None
    """Of a field, the objects that have it, counted among their like. Default: all."""
    fields: "dict[str, Values]" = field(default_factory=dict)
    """In the order first seen."""
    items: "Values | None" = None
    lengths: Integers | None = None
    """Of each array."""
    digits: Digits | None = None

    def __len__(self) -> int:
        return len(self.kinds)

    def where(self, kinds: int) -> Integers:
        return np.flatnonzero(self.kinds & kinds != 0)

    def picked(self, wanted: Flags) -> "Values":
        """For `json`: the others count as nulls."""
        return replace(self, kinds=self.kinds * wanted)

    def held_by(self, objects: Integers) -> Integers:
        """Of a field: given something of each object, that of those which have it."""
        return objects if self.owners is None else objects[self.owners]

    def column(self, text: Cutter, dtype: Any) -> pl.Series:
        """In a type that holds them all."""
        if not self.seen & ~NULL:
            return nulls(dtype, len(self))
        if isinstance(dtype, pl.Struct):
            at = self.where(OBJECT)
            inner = {
                str(number): self.member(text, f.name, f.dtype, len(at))
                for number, f in enumerate(dtype.fields)
            }
            structs = pl.DataFrame(inner).to_struct()
            named = structs.struct.rename_fields([f.name for f in dtype.fields])
            return spread(named, pl.Series(at), len(self))
        if isinstance(dtype, pl.List):
            items = self.items.column(text, dtype.inner) if self.items else nulls(dtype.inner, 0)
            lists = listed(items, pl.Series(self.lengths))
            return spread(lists, pl.Series(self.where(ARRAY)), len(self))
        if self.seen & STRING:
            return self._strings(text)
        spelt = self._cut(text)
        return spelt == "true" if self.seen & BOOLEAN else spelt.cast(dtype)

    def member(self, text: Cutter, name: str, dtype: Any, objects: int) -> pl.Series:
        """A field of each of so many objects. With no `dtype`, it is a `json` column."""
        values = self.fields.get(name)
        if values is None:
            return nulls(dtype or pl.String, objects)
        column = values.json(text, respelt=True) if dtype is None else values.column(text, dtype)
        return (
            column if values.owners is None else spread(column, pl.Series(values.owners), objects)
        )

    def json(self, text: Cutter, *, respelt: bool = False) -> pl.Series:
        """As a `json` column. If `respelt`, it has no needless escapes, and no bare NaN."""
        texts = self._cut(text)
        if self.seen & (ARRAY | OBJECT):
            spaced = texts.str.contains(r"[\t\r]| [\]}:,]|[\[{:,] ").arg_true()
            if len(spaced):
                compact = texts.gather(spaced).str.replace_all(rf"({STRING_PATTERN})|\s+", "$1")
                texts = texts.scatter(spaced, compact)
        if respelt and len(odd := texts.str.contains(RESPELT).arg_true()):
            texts = texts.scatter(odd, pl.Series(map(as_json, texts.gather(odd))))
        return texts

    def _strings(self, text: Cutter) -> pl.Series:
        bare = self._cut(text, margin=1)
        if not self.seen & ESCAPED:
            return bare
        at = self.where(ESCAPED)
        decoded = text.cut(self.starts[at], self.sizes[at]).str.json_decode(pl.String)
        return bare.scatter(at, decoded)

    def _cut(self, text: Cutter, margin: int = 0) -> pl.Series:
        starts, sizes = self.starts + margin, self.sizes - 2 * margin
        if (present := self.kinds > NULL).all():
            return text.cut(starts, sizes)
        return text.cut(starts, sizes * present, present)


def nulls(dtype: Any, count: int) -> pl.Series:
    return pl.Series(dtype=dtype).clear(count)
