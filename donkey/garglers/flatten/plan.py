"""Flattening one batch: its structs are spread, and its lists exploded."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import Any

import polars as pl

from donkey.core.batch import Batch
from donkey.core.errors import ColumnError
from donkey.core.roles import Names
from donkey.core.schema import FIELDS_UNKNOWN, VALUELESS, Column, Schema, folded, is_within
from donkey.formats.json.cells import Cells
from donkey.formats.json.values import Values
from donkey.types.flatten import (
    FieldPath,
    Spreading,
    element_column,
    explode_list,
    flat_name,
    known_fields,
)
from donkey.types.names import type_name
from donkey.types.text import as_json_or_null


@dataclass
class Flat:
    """One batch, as far as its types tell how to flatten it."""

    batch: Batch
    schema: Schema
    paths: dict[str, FieldPath]
    """For each column, the input column that it comes from and the fields on the way down."""
    exploded: dict[str, FieldPath] = field(default_factory=dict)
    """The lists that were found, by the names that the user gave."""
    json_columns: dict[str, bool] = field(default_factory=dict)
    """The columns whose JSON is yet to get types, and whether their members are to be spread."""


@dataclass(frozen=True)
class Plan:
    schema: Schema
    chosen: Names
    explode: tuple[str, ...]
    key: str

    def apply(self, batch: Batch) -> Flat:
        flat = Flat(batch, self.schema, {name: (name,) for name in self.schema.names})
        self._spread(flat, self.chosen)
        # An inner list has a name only once the list around it is exploded, and a longer one.
        for asked in sorted(self.explode, key=len):
            for name in dict.fromkeys([asked, flat_name(self.schema, asked.split("."))]):
                if path := self._explode(flat, name):
                    flat.exploded[asked] = path
                    break
        unknown = frozenset(self._valueless(flat))
        flat.schema = Schema(flat.schema, {**flat.schema.notes, FIELDS_UNKNOWN: unknown})
        return flat

    def check_exploded(self, schema: Schema, found: Iterable[str]) -> None:
        for name in self.explode:
            if name not in found and not schema.is_unknown:
                column = schema.require(name, self.key)
                raise ColumnError(f"{self.key}: {column.name} is a {type_name(column)}, not a list")

    def _explode(self, flat: Flat, name: str) -> FieldPath | None:
        """Returns the list's path, if this batch has it."""
        column = flat.schema.find(name)
        if column and column.dtype in (pl.List, pl.Array):
            path = flat.paths[column.name]
            flat.batch = explode_list(flat.batch, column.name)
            flat.schema = flat.schema.with_columns([element_column(column)])
            self._spread(flat, {column.name} if path[0] in self.chosen else ())
            return path
        if column and column.dtype == pl.String:
            flat.json_columns.setdefault(column.name, flat.paths[column.name][0] in self.chosen)
            return self._explode_json(flat, column.name, column.name)
        for outer in self._valueless(flat):
            if is_within(name, outer):
                flat.json_columns[outer] = True
        for outer, is_spread in flat.json_columns.items():
            is_inside = is_spread and is_within(name, outer)
            if is_inside and (inner := self._explode_json(flat, outer, name)):
                return inner
        # XML gives a struct where no record happens to repeat a child: a list of one.
        parents = (path[:end] for path in flat.paths.values() for end in range(1, len(path)))
        return next((p for p in parents if folded(flat_name(self.schema, p)) == folded(name)), None)

    def _explode_json(self, flat: Flat, column: str, name: str) -> FieldPath | None:
        """In each row's JSON, one element takes the place of the array of that name."""
        cells = Cells(flat.batch.rows[column], column)
        path = self._path_named(name, (column,), cells.values)
        if path is None:
            return None
        owners: list[int] = []
        values: list[Any] = []
        for row in range(len(flat.batch)):
            each = [] if row in cells.faults else _with_each(cells.values.by_row.get(row), path[1:])
            owners += [row] * len(each)
            values += each
        flat.batch.reject(cells.faults)
        batch = flat.batch.with_rows(flat.batch.rows.with_columns(pl.lit(None).alias(column)))
        batch, texts = batch.take(owners), Values(dict(enumerate(values)), len(values)).json()
        flat.batch = batch.with_rows(batch.rows.with_columns(texts.alias(column)))
        return flat.paths[column] + path[1:]

    def _path_named(self, name: str, path: FieldPath, values: Values) -> FieldPath | None:
        own = flat_name(self.schema, path)
        if folded(own) == folded(name):
            return path
        members = values.fields.items() if is_within(name, own) else ()
        found = (self._path_named(name, (*path, key), inner) for key, inner in members)
        return next(filter(None, found), None)

    def _spread(self, flat: Flat, names: Iterable[str]) -> None:
        names = frozenset(names)
        known = {name: fields for name, fields in known_fields(flat.schema).items() if fields.typed}
        for column in flat.schema:
            if column.name in names and column.name not in known and self._is_json(column):
                flat.json_columns[column.name] = True
                if column.dtype == pl.Map:
                    texts = as_json_or_null(flat.batch.rows[column.name])
                    flat.batch = flat.batch.with_rows(flat.batch.rows.with_columns(texts))
                    flat.schema = flat.schema.with_columns([replace(column, dtype=pl.String())])
        spreading = Spreading(flat.schema, names, known)
        flat.paths = {
            leaf.column.name: flat.paths[leaf.path[0]] + leaf.path[1:] for leaf in spreading.leaves
        }
        flat.batch = flat.batch.with_rows(spreading.apply(flat.batch.rows))
        flat.schema = spreading.schema

    def _is_json(self, column: Column) -> bool:
        """Text is taken for JSON if the user names it, but not if it came out of a list."""
        is_named_text = self.schema.dtypes.get(column.name) == pl.String
        return column.json or column.dtype == pl.Map or is_named_text

    def _valueless(self, flat: Flat) -> list[str]:
        """The columns that are null throughout, and on another day may hold objects."""
        names = {flat_name(self.schema, path) for path in self.schema.notes.get(VALUELESS, ())}
        return [c.name for c in flat.schema if c.name in names and c.dtype == pl.String]


def _with_each(value: Any, path: FieldPath) -> list[Any]:
    """Copies of the value, with each element at the path. What is no array is its one element."""
    if not path:
        return (value or [None]) if type(value) is list else [value]
    if type(value) is not dict or path[0] not in value:
        return [value]
    return [{**value, path[0]: each} for each in _with_each(value[path[0]], path[1:])]
