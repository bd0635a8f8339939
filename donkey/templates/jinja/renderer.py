"""Rendering a batch: one pass of Jinja2, and then each shape of text as a token template."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from decimal import Decimal
from functools import lru_cache
from operator import length_hint
from types import NoneType
from typing import Any

import polars as pl
from jinja2 import TemplateSyntaxError, Undefined, nodes

from donkey.core.batch import Fault
from donkey.core.errors import ConfigError, describe
from donkey.core.schema import Column, Schema, values_in
from donkey.templates.escaping import (
    Cells,
    Escape,
    Layout,
    build_layout,
    normalize_numbers,
    render_layout,
)
from donkey.templates.jinja.filters import JsonText, LocalText, as_raw_text
from donkey.templates.jinja.operators import WithOperators
from donkey.templates.jinja.outline import RECORDS, ROW_START, Outline, Record
from donkey.templates.jinja.sandbox import Sandbox
from donkey.templates.jinja.variables import ROW, Variables, hint_for
from donkey.templates.tokens import Token
from donkey.types.objects import SCALARS, Held, infer_series, series_of, values_of

FAILED_ROW = "\0"
"""The key of the one record of a row that raised."""
SLOT_NUMBER = re.compile(r"\0\d+")
BARE_HINT = "Text needs quotes around the {{ }}. A number may need |int or |decimal."
MOST_UNCUT_BRANCHES = 3
REMEMBERED_LAYOUTS = 4096


class JinjaRenderer:
    """A *segment* is a run of records, and its *shape* is their keys.

    A row is one segment, unless loops or many branches could give each row a shape of its own:
    then it is cut wherever no quote is open.
    """

    def __init__(self, template: str, schema: Schema, escape: Escape, line_end: str) -> None:
        self._schema, self._escape, self._line_end = schema, escape, line_end
        self._layout = lru_cache(REMEMBERED_LAYOUTS)(self._new_layout)
        try:
            self._compile(template)
        except TemplateSyntaxError as error:
            odd = [name for name in schema.names if not name.isidentifier() and name in template]
            hint = hint_for(odd[0]) if odd else ""
            raise ConfigError(f"{escape.key}, line {error.lineno}: {error.message}", hint) from None

    def _compile(self, template: str) -> None:
        sandbox = Sandbox()
        tree = sandbox.parse(template)
        variables = Variables(tree, self._schema, sandbox, self._escape.key)
        outline = Outline(variables, self._escape)
        body = outline.of_row(WithOperators().visit(tree).body)
        self._stretches = {**outline.stretches, FAILED_ROW: []}
        self._labels = outline.labels
        tree = nodes.Template(body)
        used = {name.name for name in tree.find_all(nodes.Name)}
        self._read = {name: c for name, c in variables.columns.items() if name in used}
        self._whole_row = variables.whole_row
        wanted = self._schema if self._whole_row else variables.columns.values()
        self.needs = frozenset(column.name for column in wanted)
        self._find_cuts(tree, outline.outside_quotes)
        names = ["_at", *self._read, *[ROW] * self._whole_row]
        target = nodes.Tuple([nodes.Name(name, "store") for name in names], "store")
        tree.body = [nodes.For(target, nodes.Name("_rows", "load"), body, [], None, False)]
        tree.set_lineno(1).set_environment(sandbox)
        self._template = sandbox.from_string(tree)

    def _find_cuts(self, tree: nodes.Template, outside_quotes: set[str]) -> None:
        few = len(list(tree.find_all(nodes.If))) <= MOST_UNCUT_BRANCHES
        repeats = tree.find(nodes.For) or tree.find(nodes.Macro)
        self._may_cut = outside_quotes if repeats or not few else set()
        marks = tuple(self._escape.separators)
        parts = {key: stretch for key, stretch in self._stretches.items() if stretch}
        self._starts = {ROW_START, FAILED_ROW} | {
            key
            for key in self._may_cut & set(parts)
            if isinstance(first := parts[key][0], str) and first.startswith(marks)
        }
        self._ends_clean = {
            key
            for key, (*_, last) in parts.items()
            if isinstance(last, str) and last.endswith(marks)
        }

    def render(self, cells: Cells) -> pl.Series:
        if len(self._stretches) == 2 and not self._labels[ROW_START] and not self._read:
            return render_layout(self._layout(ROW_START, ()), cells)
        shapes, values = self._segments(self._records(cells))
        segments = pl.DataFrame({"shape": shapes}).with_row_index("at")
        starts = pl.col("shape").str.head(1).is_in([ROW_START, FAILED_ROW])
        segments = segments.with_columns(row=starts.cum_sum() - 1)
        texts = pl.concat(
            piece
            for (shape,), group in segments.group_by("shape")
            for piece in self._texts(
                shape, group, [values[at] for at in group["at"].to_list()], cells
            )
        ).sort("at")
        if texts.height > cells.rows.height:
            texts = texts.group_by("row", maintain_order=True).agg(pl.col("text").str.join(""))
        return texts["text"]

    def _records(self, cells: Cells) -> list[Record]:
        """A row that raises is refused, and the rendering goes on after it."""
        height = cells.rows.height
        numbers = iter(range(height))
        columns: list[Any] = [_values(cells, column) for column in self._read.values()]
        if self._whole_row:
            every = zip(*(_values(cells, column) for column in self._schema), strict=True)
            columns.append(dict(zip(self._schema.names, row, strict=True)) for row in every)
        rows = zip(numbers, *columns, strict=True)
        records: list[Record] = []
        while left := length_hint(numbers):
            run: list[Any] = []
            try:
                self._template.render({"_rows": rows, RECORDS: run})
            except Exception as error:
                whole = left - length_hint(numbers) - 1
                starts = [at for at, (key, _) in enumerate(run) if key == ROW_START]
                run[[*starts, len(run)][whole] :] = [(FAILED_ROW, ())]
                reason = f"{self._escape.key} failed: {describe(error)}"
                cells.refusals.faults[height - left + whole] = Fault(reason, cause=error)
            records += run
        return records

    def _segments(self, records: list[Record]) -> tuple[list[str], list[tuple[Any, ...]]]:
        starts, may_cut, ends_clean = self._starts, self._may_cut, self._ends_clean
        shapes: list[str] = []
        values: list[tuple[Any, ...]] = []
        for key, slots in records:
            if key in starts or (key in may_cut and shapes[-1][-1] in ends_clean):
                shapes.append(key)
                values.append(slots)
            else:
                shapes[-1] += key
                values[-1] += slots
        return shapes, values

    def _texts(
        self, shape: str, segments: pl.DataFrame, values: list[tuple[Any, ...]], cells: Cells
    ) -> Iterator[pl.DataFrame]:
        slots = [[slots[at] for slots in values] for at in range(len(values[0]))]
        if any(len(_kinds_in(slot)) > 1 for slot in slots):
            by_kinds = defaultdict(list)
            for at, row in enumerate(values):
                by_kinds[tuple(map(type, row))].append(at)
            for group in by_kinds.values():
                yield from self._texts(shape, segments[group], [values[at] for at in group], cells)
            return
        labels = (label for key in shape for label in self._labels.get(key, ()))
        columns = [_as_column(f"{label}\0{at}", slots[at]) for at, label in enumerate(labels)]
        plain = {str(p) for key in shape for p in self._stretches[key] if isinstance(p, Token)}
        rows = segments["row"]
        gathered = [values_in(cells.rows, name).gather(rows).alias(name) for name in plain]
        own = Cells(pl.DataFrame([*gathered, *(column.series for column in columns)] or [rows]))
        for column in columns:
            own.refusals.faults.update(column.faults)
        text = render_layout(self._layout(shape, tuple(column.column for column in columns)), own)
        for at, fault in own.refusals.faults.items():
            cells.refusals.faults.setdefault(rows[at], _without_slot_numbers(fault))
        yield segments.select("at", "row", text=text)

    def _new_layout(self, shape: str, slots: Sequence[Column]) -> Layout:
        left = (Token(slot, computed=True) for slot in slots)
        parts = [next(left) if isinstance(p, int) else p for k in shape for p in self._stretches[k]]
        return build_layout(parts, self._escape, self._line_end)


def _values(cells: Cells, column: Column) -> list[Any]:
    series = cells.values(Token(column))
    values, numbers = values_of(series, column), normalize_numbers(column, series)
    if numbers is None:
        return values
    pairs = zip(values, numbers, strict=True)
    return [text and LocalText.of(text, number, column.spelling) for text, number in pairs]


def _without_slot_numbers(fault: Fault) -> Fault:
    column = SLOT_NUMBER.sub("", fault.column or "") or None
    # A hint that names a slot is about typing its column, and a slot has none.
    hint = BARE_HINT if SLOT_NUMBER.search(fault.hint) else fault.hint
    return replace(fault, column=column, hint=hint)


def _kinds_in(values: Sequence[Any]) -> set[type]:
    return set(map(type, values)) - {NoneType}


def _as_column(name: str, values: Sequence[Any]) -> Held:
    """The values are of one kind, or null. None is written as another in its batch would be."""
    kind = next(iter(_kinds_in(values)), str)
    if kind is JsonText:
        return Held(Column(name, json=True), pl.Series(name, values, pl.String), {})
    if kind is LocalText:
        column = Column(name, untyped=True, spelling=next(filter(None, values)).spelling)
        return Held(column, pl.Series(name, values, pl.String), {})
    # An `if` with no `else` gives the lax Undefined, which is empty text.
    if kind is Undefined or (issubclass(kind, str | int | Decimal) and kind is not bool):
        texts = values if kind is str else [v if v is None else as_raw_text(v) for v in values]
        return series_of(texts, Column(name, untyped=True))
    if kind is float or kind.__module__ == "datetime" or kind in SCALARS:
        return infer_series(name, values)
    lists, faults = [], {}
    for at, value in enumerate(values):
        try:
            lists.append(_as_data(value))
        except Exception as error:
            lists.append(None)
            faults[at] = Fault(describe(error), name, cause=error)
    column, series, misfits = series_of(lists, Column(name, json=True))
    return Held(column, series, misfits | faults)


def _as_data(value: Any) -> Any:
    """Some filters work only when their result is drawn. Drawing an undefined name raises."""
    return list(value) if isinstance(value, Iterator | range | Undefined) else value
