"""How to flatten a batch, as far as its types tell: structs are spread, and lists exploded."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import polars as pl

from donkey.core.batch import Batch
from donkey.core.errors import ColumnError
from donkey.core.roles import Names
from donkey.core.schema import FIELDS_UNKNOWN, VALUELESS, Column, Schema, fold_name, is_within
from donkey.formats.json.cells import Cells
from donkey.formats.json.values import Values
from donkey.types.flatten import (
    FieldPath,
    Unnester,
    element_column,
    explode_list,
    flat_name,
    known_fields,
)
from donkey.types.names import type_name
from donkey.types.text import as_json_or_null


class Plan:
    def __init__(self, source: Schema, chosen: Names, explode: Sequence[str], key: str) -> None:
        """`chosen` are the columns to spread, and `key` is the one that states `explode`."""
        self.schema, self.explode = source, explode
        self.paths: dict[str, FieldPath] = {name: (name,) for name in source.names}
        """For each column, the input column that it comes from and the fields on the way down."""
        self.exploded: dict[str, FieldPath] = {}
        """The lists that the types show, by the names that the user gave."""
        self.json_columns: dict[str, bool] = {}
        """The columns whose JSON is yet to get types, and whether their members are spread."""
        self._source, self._chosen, self._key = source, chosen, key
        self._actions: list[Callable[[Batch], Batch]] = []
        self._found_in_json: set[str] = set()
        self._plan_unnesting(chosen)
        # An inner list has a name only once the list around it is exploded, and a longer one.
        for asked in sorted(explode, key=len):
            self._explode(asked)
        notes = {**self.schema.notes, FIELDS_UNKNOWN: frozenset(self._find_valueless())}
        self.schema = Schema(self.schema, notes)

    def apply(self, batch: Batch) -> Batch:
        for action in self._actions:
            batch = action(batch)
        return batch

    def check_exploded(self, result: Schema) -> None:
        """Refuse a name that stands for no list in the types, nor in any JSON that was seen."""
        for asked in self.explode:
            is_found = asked in self.exploded or asked in self._found_in_json
            if not (is_found or result.is_unknown or result.may_have(self.flatten_name(asked))):
                column = result.require(asked, self._key)
                raise ColumnError(
                    f"{self._key}: {column.name} is a {type_name(column)}, not a list"
                )

    def flatten_name(self, asked: str) -> str:
        return flat_name(self._source, asked.split("."))

    def _plan_unnesting(self, names: Collection[str]) -> None:
        known = {name: fields for name, fields in known_fields(self.schema).items() if fields.typed}
        for column in self.schema:
            if column.name in names and column.name not in known and self._is_json(column):
                self.json_columns[column.name] = True
                if column.dtype == pl.Map:
                    self._actions.append(partial(_map_as_json, column.name))
                    self.schema = self.schema.with_columns([replace(column, dtype=pl.String())])
        unnester = Unnester(self.schema, names, known)
        self.schema = unnester.schema
        self.paths = {
            leaf.column.name: self.paths[leaf.path[0]] + leaf.path[1:] for leaf in unnester.leaves
        }
        self._actions.append(lambda batch: batch.with_rows(unnester.apply(batch.rows)))

    def _explode(self, asked: str) -> None:
        column = self.schema.find(asked) or self.schema.find(self.flatten_name(asked))
        if column and column.dtype in (pl.List, pl.Array, pl.String):
            path = self.exploded[asked] = self.paths[column.name]
            if column.dtype == pl.String:
                self.json_columns.setdefault(column.name, path[0] in self._chosen)
                self._actions.append(partial(self._explode_json, column.name, column.name))
                return
            self._actions.append(partial(explode_list, name=column.name))
            self.schema = self.schema.with_columns([element_column(column)])
            self._plan_unnesting([column.name] if path[0] in self._chosen else [])
            return
        spread = [name for name, is_spread in self.json_columns.items() if is_spread]
        for outer in dict.fromkeys([*spread, *self._find_valueless()]):
            if self._leads_to(outer, asked):
                self.json_columns[outer] = True
                self._actions.append(partial(self._explode_json, outer, asked))
        # XML gives a struct where no record happens to repeat a child: a list of one.
        for parent in (path[:end] for path in self.paths.values() for end in range(1, len(path))):
            if self._is_named(parent, asked):
                self.exploded[asked] = parent

    def _explode_json(self, column: str, asked: str, batch: Batch) -> Batch:
        """In each row's JSON, one element takes the place of the array of that name."""
        cells = Cells(batch.rows[column], column)
        if not (path := self._find_path(asked, (column,), cells.values)):
            return batch
        self._found_in_json.add(asked)
        owners: list[int] = []
        values: list[Any] = []
        for row in range(len(batch)):
            if row not in cells.faults:
                copies = _with_each_element(cells.values.by_row.get(row), path[1:])
                owners += [row] * len(copies)
                values += copies
        batch.reject(cells.faults)
        batch = _with_column(batch, pl.lit(None).alias(column)).take(owners)
        return _with_column(batch, Values.of(values).json().alias(column))

    def _find_path(self, asked: str, path: FieldPath, values: Values) -> FieldPath | None:
        if self._is_named(path, asked):
            return path
        goes_on = self._leads_to(flat_name(self._source, path), asked)
        members = values.fields.items() if goes_on else ()
        found = (self._find_path(asked, (*path, key), inner) for key, inner in members)
        return next(filter(None, found), None)

    def _is_named(self, path: FieldPath, asked: str) -> bool:
        return fold_name(flat_name(self._source, path)) in map(
            fold_name, (asked, self.flatten_name(asked))
        )

    def _leads_to(self, outer: str, asked: str) -> bool:
        return is_within(asked, outer) or is_within(self.flatten_name(asked), outer)

    def _is_json(self, column: Column) -> bool:
        """Text is taken for JSON if the user names it, but not if it came out of a list."""
        is_named_text = any(c.name == column.name and c.dtype == pl.String for c in self._source)
        return column.json or column.dtype == pl.Map or is_named_text

    def _find_valueless(self) -> list[str]:
        """The columns that are null throughout, and on another day may hold objects."""
        names = {flat_name(self._source, path) for path in self._source.notes.get(VALUELESS, ())}
        return [c.name for c in self.schema if c.name in names and c.dtype == pl.String]


def _with_column(batch: Batch, column: pl.Series | pl.Expr) -> Batch:
    return batch.with_rows(batch.rows.with_columns(column))


def _map_as_json(name: str, batch: Batch) -> Batch:
    return _with_column(batch, as_json_or_null(batch.rows[name]))


def _with_each_element(value: Any, path: FieldPath) -> list[Any]:
    """Copies of the value, with each element at the path. What is no array is its one element."""
    if not path:
        return (value or [None]) if type(value) is list else [value]
    if type(value) is not dict or path[0] not in value:
        return [value]
    return [{**value, path[0]: each} for each in _with_each_element(value[path[0]], path[1:])]
