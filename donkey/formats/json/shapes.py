"""Merges the shapes of nested records into a Schema that holds every one of them exactly.

>>> from donkey.formats.json.scanning import scanned
>>> records = Shape()
>>> records.add(scanned(b'{"id":1,"tags":["a"],"note":"x"}')[0])
>>> records.add(scanned(b'{"id":2.5,"note":{"by":"me"}}')[0])
>>> [(c.name, "json" if c.json else c.dtype) for c in records.schema()]
[('id', Float64), ('tags', List(String)), ('note', 'json')]
>>> records.schema().notes[SOMETIMES_ABSENT]
frozenset({'tags'})
"""

from collections.abc import Iterator
from dataclasses import dataclass, field

import polars as pl

from donkey.core.schema import SOMETIMES_ABSENT, Column, Schema, is_pattern
from donkey.formats.json.numbers import Digits
from donkey.formats.json.tokens import ARRAY, BOOLEAN, ESCAPED, NULL, NUMBER, OBJECT, STRING
from donkey.formats.json.values import Values
from donkey.types.json_values import MOST_FIELDS

MOST_PATHS_PER_VALUE = 500


@dataclass
class Shape:
    """All that has stood at one path."""

    kinds: int = 0
    count: int = 0
    objects: int = 0
    digits: Digits = field(default_factory=Digits)
    item: "Shape | None" = None
    fields: "dict[str, Shape]" = field(default_factory=dict)
    """In the order first seen."""
    crowded: bool = False

    def add(self, values: Values, most_fields: int = MOST_FIELDS) -> None:
        self.kinds |= values.seen & ~(NULL | ESCAPED)
        self.count += len(values)
        if values.digits:
            self.digits |= values.digits
        if values.items is not None:
            self.item = self.item or Shape()
            self.item.add(values.items)
        if values.seen & OBJECT and not self.crowded:
            self.objects += len(values.where(OBJECT))
            for name, inner in values.fields.items():
                self.fields.setdefault(name, Shape()).add(inner)
            if values.crowded or len(self.fields) > most_fields:
                self.crowded, self.fields = True, {}

    def dtype(self) -> pl.DataType | None:
        """The one type that holds every value, if there is one."""
        if self.kinds == OBJECT:
            if any(map(is_pattern, self.fields)):  # Polars can't pick out such a field.
                return None
            if self._is_map_of_maps():
                return None
            inner = {name: shape.dtype() for name, shape in self.fields.items()}
            typed = {name: dtype for name, dtype in inner.items() if dtype is not None}
            return pl.Struct(typed) if typed and len(typed) == len(inner) else None
        if self.kinds == ARRAY and self.item:
            item = self.item.dtype()
            return None if item is None else pl.List(item)
        scalars = {0: pl.String(), STRING: pl.String(), BOOLEAN: pl.Boolean()}
        return self.digits.dtype() if self.kinds == NUMBER else scalars.get(self.kinds)

    def schema(self) -> Schema:
        """The records' columns. One that no type holds is `json`; text is untyped."""
        dtypes = {name: shape.dtype() for name, shape in self.fields.items()}
        columns = (
            Column(name, json=True, mixed=not self.fields[name].kinds & (ARRAY | OBJECT))
            if dtype is None
            else Column(name, dtype, untyped=dtype == pl.String)
            for name, dtype in dtypes.items()
        )
        absent = frozenset(name for name, s in self.fields.items() if s.count < self.objects)
        return Schema(columns, {SOMETIMES_ABSENT: absent})

    def width(self) -> int:
        """How many cells a record has, at all depths."""
        return sum(len(list(s._paths())) if s.dtype() else 1 for s in self.fields.values())

    def _is_map_of_maps(self) -> bool:
        """Keys that are data may be few at each level, and still make a vast struct of nulls."""
        counts = [shape.count for shape in self._paths()]
        is_sparse = len(counts) * self.objects > MOST_PATHS_PER_VALUE * sum(counts[1:])
        return len(counts) > 1 + MOST_FIELDS and is_sparse

    def _paths(self) -> "Iterator[Shape]":
        """Itself, and all within it."""
        yield self
        for shape in (*self.fields.values(), *filter(None, [self.item])):
            yield from shape._paths()
