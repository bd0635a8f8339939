"""The types that hold every value of some JSON records exactly.

>>> from donkey.formats.json.values import parse_texts
>>> lines = pl.Series(['{"id":1,"tags":["a"],"note":"x"}', '{"id":2.5,"note":{"by":"me"}}'])
>>> schema = Shape.of(parse_texts(lines)[0]).schema()
>>> [(c.name, "json" if c.json else c.dtype) for c in schema]
[('id', Float64), ('tags', List(String)), ('note', 'json')]
>>> schema.notes[SOMETIMES_ABSENT]
frozenset({'tags'})
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from operator import countOf
from typing import cast

import polars as pl

from donkey.core.schema import SOMETIMES_ABSENT, VALUELESS, Column, Schema, fields_in, is_pattern
from donkey.formats.json.values import Kind, NotFinite, Values
from donkey.types.flatten import FieldPath
from donkey.types.json_values import MOST_COLUMNS, MOST_FIELDS
from donkey.types.names import DOUBLE_DIGITS, MOST_DIGITS
from donkey.types.number_grammar import EXPONENT
from donkey.types.numbers import find_inexact_doubles

MOST_PATHS_PER_VALUE = 500


@dataclass(frozen=True)
class Digits:
    """What a type needs if it is to hold all the numbers seen."""

    whole: int = 1
    scale: int = 0
    exponent: bool = False
    fits_long: bool = True
    fits_double: bool = True
    finite: bool = True
    counted: bool = True
    """False if some were read as doubles, and nobody saw how they were spelt."""

    @classmethod
    def of(cls, numbers: pl.Series) -> "Digits":
        """From their texts."""
        numbers = numbers.drop_nulls()
        finite = numbers.filter(~numbers.is_in([word.value for word in NotFinite]))
        mantissas = finite.str.replace(EXPONENT, "")
        sizes = mantissas.str.len_bytes()
        points = mantissas.str.find(".", literal=True).fill_null(sizes)
        whole = points - mantissas.str.starts_with("-")
        scale = (sizes.cast(pl.Int64) - points - 1).clip(0)
        exponent = sizes < finite.str.len_bytes()
        return cls(
            whole=cast(int, whole.max() or 1),
            scale=cast(int, scale.max() or 0),
            exponent=exponent.any(),
            fits_long=not numbers.cast(pl.Int64, strict=False).has_nulls(),
            fits_double=_fit_doubles(finite.filter(exponent | (whole + scale > DOUBLE_DIGITS))),
            finite=len(finite) == len(numbers),
        )

    @classmethod
    def of_longs(cls, longs: pl.Series) -> "Digits":
        whole = len(str(max(-cast(int, longs.min()), cast(int, longs.max()))))
        fits = whole <= DOUBLE_DIGITS or _fit_doubles(longs.drop_nulls().cast(pl.String))
        return cls(whole, fits_double=fits)

    def __or__(self, other: "Digits") -> "Digits":
        return Digits(
            max(self.whole, other.whole),
            max(self.scale, other.scale),
            self.exponent or other.exponent,
            self.fits_long and other.fits_long,
            self.fits_double and other.fits_double,
            self.finite and other.finite,
            self.counted and other.counted,
        )

    def dtype(self) -> pl.DataType | None:
        if self.fits_long:
            return pl.Int64()
        fractional = self.scale or self.exponent or not self.finite or not self.counted
        if self.fits_double and fractional:
            return pl.Float64()
        if self.finite and not self.exponent and self.whole + self.scale <= MOST_DIGITS:
            return pl.Decimal(MOST_DIGITS, self.scale)
        return None


def _fit_doubles(numbers: pl.Series) -> bool:
    # One number settles that they don't, and it is mostly among the first.
    parts = (numbers.head(64), numbers.slice(64))
    return not any(len(part) and len(find_inexact_doubles(part)) for part in parts)


@dataclass(frozen=True)
class Shape:
    """All that has stood at one path."""

    kinds: Kind = Kind.NONE
    count: int = 0
    """How many values, nulls aside."""
    stated: int = 0
    """Of a record's key: how many records have it, be it with a null."""
    digits: Digits = Digits()
    item: "Shape | None" = None
    fields: "Mapping[str, Shape]" = field(default_factory=dict)
    """In the order first seen."""
    is_map: bool = False
    """Whether the objects have so many keys that those must be data."""

    @classmethod
    def of(cls, values: Values, most_fields: int = MOST_COLUMNS) -> "Shape":
        is_map = len(values.fields) > most_fields
        fields = {} if is_map else values.fields
        return cls(
            values.kinds,
            len(values.by_row) - countOf(values.by_row.values(), None),
            len(values.by_row),
            _digits_of(values) if values.kinds == Kind.NUMBER else Digits(),
            cls.of(values.items, MOST_FIELDS) if values.kinds & Kind.ARRAY else None,
            {key: cls.of(inner, MOST_FIELDS) for key, inner in fields.items()},
            is_map,
        )

    @classmethod
    def of_column(cls, column: pl.Series) -> "Shape":
        """Of values that were read in a type. A null is taken for a key that is left out."""
        count = len(column) - column.null_count()
        if not count:
            return cls()
        if column.dtype == pl.Struct:
            fields = zip(column.struct.fields, map(cls.of_column, fields_in(column)), strict=True)
            return cls(Kind.OBJECT, count, count, fields=dict(fields))
        if column.dtype == pl.List:
            return cls(Kind.ARRAY, count, count, item=cls.of_column(column.explode()))
        if column.dtype == pl.Int64:
            return cls(Kind.NUMBER, count, count, Digits.of_longs(column))
        if column.dtype == pl.Float64:
            return cls(Kind.NUMBER, count, count, Digits(fits_long=False, counted=False))
        return cls(Kind.STRING if column.dtype == pl.String else Kind.BOOLEAN, count, count)

    def merge(self, other: "Shape", most_fields: int = MOST_COLUMNS) -> "Shape":
        fields = dict(self.fields)
        for key, inner in other.fields.items():
            fields[key] = fields[key].merge(inner, MOST_FIELDS) if key in fields else inner
        is_map = self.is_map or other.is_map or len(fields) > most_fields
        item = self.item or other.item
        return Shape(
            self.kinds | other.kinds,
            self.count + other.count,
            self.stated + other.stated,
            self.digits | other.digits,
            self.item.merge(other.item, MOST_FIELDS) if self.item and other.item else item,
            {} if is_map else fields,
            is_map,
        )

    @cached_property
    def dtype(self) -> pl.DataType | None:
        """The one type that holds every value, if there is one."""
        if self.kinds == Kind.OBJECT:
            # Polars can't pick out a field that is named like a pattern.
            if any(map(is_pattern, self.fields)) or self._is_map_of_maps():
                return None
            typed = {key: s.dtype for key, s in self.fields.items() if s.dtype is not None}
            return pl.Struct(typed) if typed and len(typed) == len(self.fields) else None
        if self.kinds == Kind.ARRAY and self.item:
            return None if self.item.dtype is None else pl.List(self.item.dtype)
        if self.kinds == Kind.NUMBER:
            return self.digits.dtype()
        scalars = {Kind.NONE: pl.String(), Kind.STRING: pl.String(), Kind.BOOLEAN: pl.Boolean()}
        return scalars.get(self.kinds)

    def schema(self) -> Schema:
        """The records' columns. One that no type holds is `json`; text is untyped."""
        columns = (
            Column(key, json=True, mixed=not shape.kinds & Kind.NESTED)
            if shape.dtype is None
            else Column(key, shape.dtype, untyped=shape.dtype == pl.String)
            for key, shape in self.fields.items()
        )
        valueless = frozenset(path for path, shape in self.walk() if path and not shape.kinds)
        return Schema(columns, {SOMETIMES_ABSENT: self.absent_keys(), VALUELESS: valueless})

    def absent_keys(self) -> frozenset[str]:
        """Those that some records leave out."""
        return frozenset(key for key, shape in self.fields.items() if shape.stated < self.count)

    def with_fields(self, fields: "Mapping[str, Shape]") -> "Shape":
        return replace(self, fields={**self.fields, **fields})

    def width(self) -> int:
        """How many cells a record has, at all depths."""
        return sum(len(list(s.walk())) if s.dtype else 1 for s in self.fields.values())

    def walk(self, path: FieldPath = ()) -> "Iterator[tuple[FieldPath, Shape]]":
        """Itself, and all within it. Elements have the path of their array."""
        yield path, self
        for key, inner in self.fields.items():
            yield from inner.walk((*path, key))
        if self.item:
            yield from self.item.walk(path)

    def _is_map_of_maps(self) -> bool:
        """Keys that are data may be few at each level, and still make a vast struct of nulls."""
        counts = [shape.count for _, shape in self.walk()]
        is_sparse = len(counts) * self.count > MOST_PATHS_PER_VALUE * sum(counts[1:])
        return len(counts) > 1 + MOST_FIELDS and is_sparse


def _digits_of(values: Values) -> Digits:
    numbers = values.only(Kind.NUMBER)
    if numbers.types == {int}:
        whole = len(str(max(map(abs, numbers.by_row.values()))))
        if whole <= DOUBLE_DIGITS:
            return Digits(whole)
    return Digits.of(values.numbers)
