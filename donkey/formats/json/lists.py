"""Lists in JSON text, whose fields and their types are known only after the last row."""

from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from typing import Any

import polars as pl

from donkey.core.batch import Batch, Fault
from donkey.core.errors import DataError, quote_value
from donkey.core.roles import Step
from donkey.core.schema import Column, Schema, drop_name
from donkey.core.services import Cleanup
from donkey.files.spooling import BatchSpool
from donkey.formats.json.cells import Cells, Member
from donkey.formats.json.shapes import Shape
from donkey.formats.json.values import Kind
from donkey.types.json_values import MOST_FIELDS, json_cells, parse_json_cells, unquote_json
from donkey.types.lists import place_values

ELEMENT_COLUMNS = "element_columns"
"""The key in `Schema.notes` of a column for each field of each surveyed list."""
VALUE = "value"
"""The column of the elements that are no objects. Their field's name is None."""


class JsonLists:
    """One batch's lists, taken apart."""

    def __init__(self, texts: pl.Series, column: str) -> None:
        values, self.faults = parse_json_cells(drop_name(texts), column)
        self._fields: dict[str | None, dict[int, Any]] = {}
        self._count, lengths = 0, []
        for at, value in enumerate(values):
            if value is not None and not isinstance(value, list):
                self.faults[at] = Fault(f"{quote_value(texts[at])} is not a list", column)
            lengths.append(len(value) if isinstance(value, list) else 0)
            for element in value if lengths[-1] else ():
                self._add(element)
        self.lengths = pl.Series(lengths, dtype=pl.UInt32)

    @property
    def names(self) -> list[str | None]:
        return list(self._fields)

    def member(self, name: str | None) -> Member:
        """Its rows count only the elements that have the field."""
        return Member.of(Cells(json_cells(list(self._fields.get(name, {}).values())), "").values)

    def typed(self, name: str | None, column: Column) -> pl.Series:
        """A value for each element."""
        member = self.member(name)
        if not len(member.rows):
            return pl.Series(dtype=column.dtype).clear(self._count)
        values = member.typed(replace(column, json=column.json or column.mixed))
        at = pl.Series(list(self._fields[name]), dtype=pl.UInt32).gather(member.rows)
        return place_values(unquote_json(values) if column.mixed else values, at, self._count)

    def _add(self, element: Any) -> None:
        if element is not None:
            for name, value in element.items() if isinstance(element, dict) else [(None, element)]:
                self._fields.setdefault(name, {})[self._count] = value
        self._count += 1


@dataclass(frozen=True)
class ListSurvey:
    """Holds the rows in a spool while it learns the fields of those lists that are text."""

    names: Sequence[str]
    cleanup: Cleanup

    def bind(self, schema: Schema) -> Step:
        found = filter(None, map(schema.find, self.names))
        shapes: dict[str, dict[str | None, Shape]] = {
            column.name: {} for column in found if column.dtype == pl.String
        }
        if not shapes:
            return Step(schema, lambda batch: batch, pure=True, needs=lambda wanted: wanted)
        spool = self.cleanup.enter_context(closing(BatchSpool[None]()))

        def survey(batch: Batch) -> Batch:
            for column, known in shapes.items():
                lists = JsonLists(batch.rows[column], column)
                if len({*known, *lists.names}) > MOST_FIELDS:
                    raise DataError(f"the elements of {column} have over {MOST_FIELDS:,} fields")
                for name in lists.names:
                    known[name] = known.get(name, Shape()).merge(lists.member(name).shape)
            return spool.hold(batch, None)

        def release(_rejected: int) -> Iterator[Batch]:
            return (batch for batch, _ in spool.release())

        def with_notes() -> Schema:
            columns = {
                column: {
                    name: _column_for(name, shape, schema.require(column))
                    for name, shape in own.items()
                }
                for column, own in shapes.items()
            }
            return Schema(schema, {**schema.notes, ELEMENT_COLUMNS: columns})

        return Step(with_notes, survey, finish=release)


def _column_for(name: str | None, shape: Shape, lists: Column) -> Column:
    """The one type that holds every value; else text for plain values, and `json` for others."""
    column = Column(VALUE if name is None else name, spelling=lists.spelling)
    if shape.kinds & Kind.NESTED:
        return replace(column, json=True)
    if shape.dtype is None:
        return replace(column, untyped=True, mixed=True)
    return replace(column, dtype=shape.dtype, untyped=shape.dtype == pl.String)
