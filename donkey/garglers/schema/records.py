"""A batch's records while they are mapped: flat, with a tuple for a key, and held by columns."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from decimal import Decimal
from itertools import repeat
from typing import Any

import polars as pl

from donkey.core.batch import Batch, positions
from donkey.core.report import Note
from donkey.core.schema import Schema
from donkey.formats.avro.types import Type
from donkey.formats.avro.values import Cells, Faults, Values, faults_at
from donkey.formats.xml.tree import FROM_XML
from donkey.garglers.schema.rules import Key, Rule
from donkey.types.json_values import Number

FlatRecord = dict[Key, Any]


@dataclass(eq=False)
class Scope:
    """The rows for which one schema is in force, at the top or in one nested field."""

    rules: list[Rule]
    at: pl.Series
    """Their positions in the batch."""
    values: dict[Key, Values] = field(default_factory=dict)
    nested: dict[Rule, dict[Type, "Scope"]] = field(default_factory=dict)

    def walk(self) -> Iterator["Scope"]:
        yield self
        for scopes in self.nested.values():
            for scope in scopes.values():
                yield from scope.walk()

    def own(self, rule: Rule) -> Values:
        found = self.values.get(rule.key)
        return Cells.nulls(rule.name, len(self.at)) if found is None else found


class Records:
    def __init__(
        self,
        batch: Batch,
        schema: Schema,
        rules: list[Rule],
        variables: dict[str, Any],
        note: Note,
    ) -> None:
        self.schema, self.variables, self.note = schema, variables, note
        self.faults: Faults = {}
        self.top = Scope(rules, positions(len(batch)))
        from_xml = FROM_XML in schema.notes
        self.top.values = {(c.name,): Cells(batch.rows[c.name], c, from_xml) for c in schema}
        self.used: set[str] = set()
        """The input's columns that have been asked for."""

    def add_faults(self, faults: Faults, scope: Scope) -> None:
        """A row keeps the first fault that is found in it."""
        self.faults = faults_at(faults, scope.at) | self.faults

    def find(self, name: str) -> Values | None:
        """A field or a column at the top, in any letter case; or `parent.child` inside one."""
        values = self.top.values
        if (name,) not in values and (column := self.schema.find(name)):
            name = column.name
        if (name,) in values:
            self.used.add(name)
            return values[name,]
        outer, _, inner = name.rpartition(".")
        if not outer or (parent := self.find(outer)) is None:
            return None
        found = parent.members().find(inner)
        if found is not None and isinstance(parent, Cells):
            self.add_faults(parent.lone()[1], self.top)
        return found

    def flat(self) -> list[FlatRecord]:
        """Each row as users' functions see it."""
        rows: list[FlatRecord] = []
        for scope in self.top.walk():
            columns = dict(pair for item in scope.values.items() for pair in _leaves(*item))
            cells = zip(*columns.values(), strict=True) if columns else repeat((), len(scope.at))
            each = map(zip, repeat(list(columns)), cells)
            if scope is self.top:
                rows = list(map(dict, each))
            else:
                for at, pairs in zip(scope.at.to_list(), each, strict=True):
                    rows[at].update(pairs)
            for key in (k for k, values in columns.items() if dict in set(map(type, values))):
                for at in scope.at:
                    _flatten_member(rows[at], key)
        return rows


def python_values(values: Values) -> list[Any]:
    objects = list(values.as_objects().values)
    if isinstance(values, Cells) and not values.column.json:
        return objects
    plain = set(map(type, objects)).isdisjoint((Number, dict, list))
    return objects if plain else list(map(_with_numbers, objects))


def _with_numbers(value: Any) -> Any:
    if type(value) is dict:
        return {name: _with_numbers(member) for name, member in value.items()}
    if type(value) is list:
        return list(map(_with_numbers, value))
    if type(value) is Number:
        return int(Decimal(value)) if value.lstrip("-").isdigit() else Decimal(value)
    return value


def _leaves(key: Key, values: Values) -> Iterator[tuple[Key, list[Any]]]:
    if isinstance(values, Cells) and values.column.dtype == pl.Struct:
        for name, member in values.members().by_name.items():
            yield from _leaves((*key, name), member)
    else:
        yield key, python_values(values)


def _flatten_member(row: FlatRecord, key: Key) -> None:
    if type(row[key]) is dict:
        for name, value in row.pop(key).items():
            if (*key, name) not in row:
                row[*key, name] = value
                _flatten_member(row, (*key, name))
