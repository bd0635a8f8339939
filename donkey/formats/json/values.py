"""All the values that stand at one path in a block of JSON lines, and their columns."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import polars as pl

from donkey.core.views import Bytes, Cutter, Flags, Integers
from donkey.formats.json.numbers import Digits
from donkey.formats.json.spelling import strict, with_fewest_escapes, without_spaces
from donkey.formats.json.tokens import ARRAY, BOOLEAN, ESCAPED, NOTHING, NULL, OBJECT, STRING
from donkey.types.lists import build_lists, place_values
from donkey.types.names import fields_of

CELLS_AT_ONCE = 1 << 14


@dataclass
class Values:
    """Where they are in their block, in order. It holds no text, so that it is small to keep."""

    starts: Integers
    sizes: Integers
    kinds: Bytes
    seen: int
    """All the kinds together. It may hold `ESCAPED` though no value does."""
    owners: Integers | None = None
    """Of a field, the objects that have it, counted among their like. Default: all."""
    fields: "dict[str, Values]" = field(default_factory=dict)
    """In the order first seen."""
    crowded: bool = False
    """Whether some keys are not among the `fields`."""
    items: "Values | None" = None
    lengths: Integers | None = None
    """Of each array."""
    digits: Digits | None = None

    @classmethod
    def of(cls, starts: Integers, sizes: Integers, kinds: Bytes) -> "Values":
        return cls(starts, sizes, kinds, int(np.bitwise_or.reduce(kinds, initial=NOTHING)))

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
            inner = self.members(text, fields_of(dtype), len(at))
            structs = pl.DataFrame(
                {str(n): each for n, each in enumerate(inner.values())}
            ).to_struct()
            named = structs.struct.rename_fields(list(inner))
            return place_values(named, pl.Series(at), len(self))
        if isinstance(dtype, pl.List) and self.lengths is not None:
            items = self.items.column(text, dtype.inner) if self.items else nulls(dtype.inner, 0)
            lists = build_lists(items, pl.Series(self.lengths))
            return place_values(lists, pl.Series(self.where(ARRAY)), len(self))
        if self.seen & STRING:
            return self._strings(text)
        spelt = self._cut(text)
        return spelt == "true" if self.seen & BOOLEAN else spelt.cast(dtype)

    def members(
        self, text: Cutter, dtypes: Mapping[str, pl.DataType | None], objects: int
    ) -> dict[str, pl.Series]:
        """These fields of each of so many objects. One with no type is a `json` column."""
        columns, scalars = {}, defaultdict(list)
        for name, dtype in dtypes.items():
            if (values := self.fields.get(name)) is None:
                columns[name] = nulls(dtype or pl.String, objects)
            elif dtype is None or dtype.is_nested():
                found = values.column(text, dtype) if dtype else strict(values.json(text))
                columns[name] = place_values(found, pl.Series(values.owners), objects)
            else:
                scalars[dtype].append(name)
        # Short columns of one type are made as one, since a call costs as much as 2,000 cells.
        step = CELLS_AT_ONCE // (objects + 1) + 1
        for dtype, names in scalars.items():
            for group in (names[at : at + step] for at in range(0, len(names), step)):
                found = _end_to_end([self.fields[name] for name in group], objects).column(
                    text, dtype
                )
                columns |= {name: found.slice(n * objects, objects) for n, name in enumerate(group)}
        return {name: columns[name] for name in dtypes}

    def json(self, text: Cutter) -> pl.Series:
        texts = self._cut(text)
        texts = without_spaces(texts) if self.seen & (ARRAY | OBJECT) else texts
        return with_fewest_escapes(texts) if self.seen & ESCAPED else texts

    def text(self, text: Cutter) -> pl.Series:
        """Strings without their quotes and escapes, and the other values as JSON."""
        if not self.seen & STRING:
            return self.json(text)
        if not self.seen & ~(STRING | ESCAPED | NULL):
            return self._strings(text)
        is_string = self.kinds & STRING != 0
        return self.picked(is_string)._strings(text).fill_null(self.picked(~is_string).json(text))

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


def _end_to_end(fields: list[Values], objects: int) -> Values:
    """Each field's value in each object, which is `NOTHING` where the object lacks it."""
    if len(fields) == 1 and fields[0].owners is None:
        return fields[0]
    starts, sizes = np.zeros((2, len(fields), objects), np.int32)
    kinds = np.zeros((len(fields), objects), np.uint8)
    for n, values in enumerate(fields):
        at = slice(None) if values.owners is None else values.owners
        starts[n, at], sizes[n, at], kinds[n, at] = values.starts, values.sizes, values.kinds
    return Values.of(starts.ravel(), sizes.ravel(), kinds.ravel())


def nulls(dtype: Any, count: int) -> pl.Series:
    return pl.Series(dtype=dtype).clear(count)
