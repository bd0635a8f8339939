"""What stands inside a column of JSON texts.

>>> cells = Cells(pl.Series(['{"a": {"b": [1.10, "x"]}}', None, "{"]), "p")
>>> cells.at(("a", "b", 0)).to_list(), list(cells.faults)
(['1.10', None, None], [2])
"""

from collections.abc import Iterator
from functools import cached_property
from itertools import groupby
from typing import Any, NamedTuple

import polars as pl

from donkey.core.batch import Fault
from donkey.core.errors import quote_value
from donkey.core.schema import Column, drop_name, fields_in
from donkey.formats.json.paths import JsonPath, find_value
from donkey.formats.json.shapes import Digits, Shape
from donkey.formats.json.typed import read_typed, sample_shape, select_members
from donkey.formats.json.values import NEGATIVE_ZERO, SPELT_ONE_WAY, Kind, Values, parse_texts
from donkey.formats.lines import MOST_CELLS, split_lines
from donkey.formats.pieces import join_utf8
from donkey.types.flatten import FieldPath
from donkey.types.json_values import BadJson, unquote_json
from donkey.types.lists import place_values
from donkey.types.text import as_json_or_null

LOST_IN_TYPES = rf"\{{\s*\}}|{NEGATIVE_ZERO}"


class Member(NamedTuple):
    """The values at one path."""

    shape: Shape
    rows: pl.Series
    """Those that have one."""
    cells: pl.Series
    """Plain text if all are strings, and else JSON."""

    @classmethod
    def of(cls, values: Values) -> "Member":
        values = values.only(~Kind.NONE)
        if values.kinds == Kind.STRING:
            cells = pl.Series(list(values.by_row.values()), dtype=pl.String)
        else:
            cells = values.json()
        digits = Digits.of(cells) if values.kinds == Kind.NUMBER else Digits()
        return cls(Shape(values.kinds, digits=digits), values.rows(), cells)

    def json(self) -> pl.Series:
        return as_json_or_null(self.cells) if self.shape.kinds == Kind.STRING else self.cells

    def text(self) -> pl.Series:
        return self.cells if self.shape.kinds == Kind.STRING else unquote_json(self.cells)

    def cast(self, column: Column) -> pl.Series:
        """The cells in a column's type, which holds them all."""
        if column.json:
            return self.json()
        return self.cells == "true" if column.dtype == pl.Boolean else self.cells.cast(column.dtype)

    def slice(self, start: int, end: int) -> "Member":
        """Of these rows, counted from the first of them."""
        first, last = self.rows.search_sorted(pl.Series([start, end], dtype=self.rows.dtype))
        return Member(self.shape, self.rows[first:last] - start, self.cells[first:last])


class Cells:
    """An empty or a bad cell holds nothing."""

    def __init__(self, texts: pl.Series, column: str) -> None:
        self._texts, self._column = drop_name(texts), column

    @property
    def values(self) -> Values:
        return self._parsed[0]

    @cached_property
    def faults(self) -> dict[int, Fault]:
        errors = {} if self._typed else self._parsed[1]
        return {
            row: Fault(f"{quote_value(self._texts[row])} {error}", self._column)
            for row, error in errors.items()
        }

    def at(self, path: JsonPath, *, as_text: bool = False) -> pl.Series:
        """What these keys and indexes lead to in each cell, as JSON or as plain text."""
        if not (member := self._typed.get(path)):
            by_row = self._parse_members(path[:1]).by_row
            found = {row: find_value(value, path) for row, value in by_row.items()}
            member = Member.of(Values(found, len(self._texts)))
        cells = member.text() if as_text else member.json()
        return place_values(cells, member.rows, len(self._texts))

    def members(self) -> Iterator[tuple[FieldPath, Member]]:
        """At each path into the objects, the values that have no members themselves."""
        if not self._typed:
            yield from _find_leaves((), self.values)
            return
        others = dict.fromkeys(path[0] for path, member in self._typed.items() if not member)
        fields = self._parse_members(tuple(others)).fields if others else {}
        for key, leaves in groupby(self._typed.items(), lambda leaf: leaf[0][0]):
            if key in others:
                yield from _find_leaves((key,), fields[key])
            else:
                yield from ((path, member) for path, member in leaves if member)

    def _parse_members(self, keys: tuple[Any, ...]) -> Values:
        """At least these. Where pyarrow has found the cells sound, the others are not parsed."""
        if keys and all(type(key) is str for key in keys) and self._typed:
            texts = split_lines(select_members(self._lines, keys))
            if len(texts) == len(self._rows):
                return parse_texts(place_values(texts, self._rows, len(self._texts)))[0]
        return self.values

    @cached_property
    def _rows(self) -> pl.Series:
        return (self._texts != "").arg_true()

    @cached_property
    def _lines(self) -> bytes:
        return join_utf8(self._texts, "\n")

    @cached_property
    def _parsed(self) -> tuple[Values, dict[int, BadJson]]:
        return parse_texts(self._texts)

    @cached_property
    def _typed(self) -> dict[Any, Member | None]:
        """The members, if pyarrow can read them. None for one whose spelling it has lost."""
        rows = self._rows
        texts = self._texts.gather(rows) if len(rows) < len(self._texts) else self._texts
        shape = sample_shape(texts)
        if not shape or len(texts) * shape.width() > MOST_CELLS:
            return {}
        if texts.str.contains(LOST_IN_TYPES).any():
            return {}
        frame = read_typed(texts, self._lines, shape)
        columns = () if frame is None else frame
        return {
            path: member
            for column in columns
            for path, member in _find_typed_leaves((column.name,), drop_name(column), rows)
        }


def _find_leaves(path: FieldPath, values: Values) -> Iterator[tuple[FieldPath, Member]]:
    if not values.fields:
        yield path, Member.of(values)
        return
    own = {row: v for row, v in values.by_row.items() if not v or type(v) is not dict}
    if any(value is not None for value in own.values()):
        yield path, Member.of(Values(own, values.length))
    for key, inner in values.fields.items():
        yield from _find_leaves((*path, key), inner)


def _find_typed_leaves(
    path: FieldPath, column: pl.Series, rows: pl.Series
) -> Iterator[tuple[FieldPath, Member | None]]:
    if column.dtype == pl.Struct:
        for key, inner in zip(column.struct.fields, fields_in(column), strict=True):
            yield from _find_typed_leaves((*path, key), inner, rows)
    elif column.dtype in SPELT_ONE_WAY:
        yield path, Member(Shape.of_column(column), rows, column.cast(pl.String))
    else:
        yield path, None
