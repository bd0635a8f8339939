"""What the `columns` step does inside one JSON column."""

from dataclasses import dataclass, field
from typing import Any

import polars as pl

from donkey.core.batch import Fault
from donkey.core.schema import Column
from donkey.formats.json import paths
from donkey.formats.json.cells import Cells
from donkey.formats.json.paths import JsonPath, PathConflict
from donkey.formats.json.values import Values, is_same_json
from donkey.types.text import as_json_or_null


@dataclass(frozen=True)
class Place:
    """A column, or with a `path`, somewhere inside it."""

    column: Column
    path: JsonPath = ()


class Documents:
    """The columns of one batch as parsed JSON, each parsed once, and the faults found in them."""

    def __init__(self, rows: pl.DataFrame) -> None:
        self.rows = rows
        self.faults: dict[int, Fault] = {}
        self._cells: dict[tuple[str, bool], Cells] = {}

    def parse(self, column: Column, *, is_entered: bool = True) -> list[Any]:
        """Each row's value."""
        by_row = self._find_cells(column, is_entered).values.by_row
        return list(map(by_row.get, range(self.rows.height)))

    def pick(self, place: Place, *, as_text: bool) -> pl.Series:
        """What stands at a place, as JSON or as plain text."""
        return self._find_cells(place.column, True).at(place.path, as_text=as_text)

    def _find_cells(self, column: Column, is_entered: bool) -> Cells:
        """Text is taken for JSON if a path enters it, and else for a JSON string."""
        is_json = column.json or (is_entered and column.dtype == pl.String)
        if (key := (column.name, is_json)) not in self._cells:
            texts = self.rows[column.name]
            self._cells[key] = Cells(texts if is_json else as_json_or_null(texts), column.name)
            self.faults = self._cells[key].faults | self.faults
        return self._cells[key]


@dataclass(frozen=True)
class Assignment:
    """Puts a copy or a default at a path."""

    name: str
    path: JsonPath
    source: Place | None
    default: Any
    adds: bool
    """If so, a copy may not take the place of another value."""

    def apply(self, values: list[Any], documents: Documents, column: Column) -> list[Any]:
        """A null cell stays null."""
        place = self.source
        sources = documents.parse(place.column, is_entered=bool(place.path)) if place else values
        values = list(values)
        for at, (value, source) in enumerate(zip(values, sources, strict=True)):
            try:
                values[at] = None if value is None else self._assign(value, source)
            except PathConflict as error:
                documents.faults.setdefault(at, Fault(f"{self.name} {error}", column.name))
        return values

    def _assign(self, value: Any, source: Any) -> Any:
        for choice in paths.expand_wildcards(value, self.path):
            path = paths.resolve_wildcards(self.path, choice)
            new = old = paths.find_value(value, path)
            if self.source:
                new = paths.find_value(source, paths.resolve_wildcards(self.source.path, choice))
                if self.adds and old is not None and not is_same_json(old, new):
                    raise PathConflict("already has another value")
            value = paths.put_value(value, path, self.default if new is None else new)
        return value


@dataclass
class Edits:
    """All that the keys say about the inside of one column."""

    keep: list[JsonPath] = field(default_factory=list)
    drop: list[JsonPath] = field(default_factory=list)
    assignments: list[Assignment] = field(default_factory=list)

    def apply(self, documents: Documents, column: Column) -> pl.Series:
        values = documents.parse(column)
        if self.drop:
            values = [paths.drop_paths(value, self.drop) for value in values]
        # Before the rest is cut, since an index counts in the array as it came.
        for assignment in (each for each in self.assignments if not each.adds):
            values = assignment.apply(values, documents, column)
        if tree := paths.build_tree(self.keep):
            values = [paths.keep_paths(value, tree) for value in values]
        for assignment in (each for each in self.assignments if each.adds):
            values = assignment.apply(values, documents, column)
        return Values.of(values).json()
