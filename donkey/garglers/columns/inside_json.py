"""What the `columns` step does inside one JSON column."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import polars as pl

from donkey.core.batch import Fault
from donkey.core.schema import Column
from donkey.formats.json import paths
from donkey.formats.json.cells import Cells
from donkey.formats.json.paths import JsonPath, NoPlace, Tree
from donkey.types.json_values import compact, json_cells, parse_json_cells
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
        self._cells: dict[str, Cells] = {}
        self.faults: dict[int, Fault] = {}
        self._parsed: dict[tuple[str, bool], list[Any]] = {}

    def of(self, column: Column, *, entered: bool = True) -> list[Any]:
        """Text is taken for JSON if a path enters it, and else for a JSON string."""
        is_json = column.json or (entered and column.dtype == pl.String)
        if (column.name, is_json) not in self._parsed:
            cells = self.rows[column.name]
            values, faults = parse_json_cells(
                cells if is_json else as_json_or_null(cells), column.name
            )
            self._parsed[column.name, is_json] = values
            self.faults = faults | self.faults
        return self._parsed[column.name, is_json]

    def at(self, place: Place, *, as_text: bool) -> pl.Series:
        """What stands at a place, as JSON or as plain text."""
        name = place.column.name
        if name not in self._cells:
            texts = self.rows[name]
            texts = texts if texts.dtype == pl.String else as_json_or_null(texts)
            self._cells[name] = Cells(texts, name)
            self.faults = self._cells[name].faults | self.faults
        return self._cells[name].at(place.path, as_text=as_text)


@dataclass(frozen=True)
class Filling:
    """Puts a copy or a default at a path."""

    name: str
    path: JsonPath
    source: Place | None
    default: Any
    adds: bool
    """If so, a copy may not take the place of another value."""

    def fill(self, value: Any, source: Any) -> Any:
        for choice in paths.choices(value, self.path):
            path = paths.resolve_choice(self.path, choice)
            new = old = paths.found_at(value, path)
            if self.source:
                new = paths.found_at(source, paths.resolve_choice(self.source.path, choice))
                if self.adds and old is not None and compact(old) != compact(new):
                    raise NoPlace("already has another value")
            value = paths.put(value, path, self.default if new is None else new)
        return value


@dataclass
class Edits:
    """All that the keys say about the inside of one column."""

    keep: list[JsonPath] = field(default_factory=list)
    drop: list[JsonPath] = field(default_factory=list)
    fillings: list[Filling] = field(default_factory=list)

    def editor(self, column: Column) -> Callable[[Documents], pl.Series]:
        tree: Tree = paths.tree_of(self.keep)

        def edit(documents: Documents) -> pl.Series:
            values = documents.of(column)
            if self.drop:
                values = [paths.drop_paths(value, self.drop) for value in values]
            # Before the rest is cut, since an index counts in the array as it came.
            values = _apply_fillings(
                values, [f for f in self.fillings if not f.adds], documents, column
            )
            if tree:
                values = [paths.keep_paths(value, tree) for value in values]
            values = _apply_fillings(
                values, [f for f in self.fillings if f.adds], documents, column
            )
            return json_cells(values)

        return edit


def _apply_fillings(
    values: list[Any], fillings: list[Filling], documents: Documents, column: Column
) -> list[Any]:
    """A null cell stays null."""
    for filling in fillings:
        place = filling.source
        sources = documents.of(place.column, entered=bool(place.path)) if place else values
        values = list(values)
        for at, (value, source) in enumerate(zip(values, sources, strict=True)):
            try:
                values[at] = None if value is None else filling.fill(value, source)
            except NoPlace as error:
                documents.faults.setdefault(at, Fault(f"{filling.name} {error}", column.name))
    return values
