"""Lists in JSON text, whose fields and their types are known only after the last row."""

from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, replace

import polars as pl

from donkey.core.batch import Batch, Fault
from donkey.core.errors import DataError, quote_value
from donkey.core.roles import Step
from donkey.core.schema import Column, Schema
from donkey.core.services import Cleanup
from donkey.files.spooling import BatchSpool
from donkey.formats.json.cells import Cells, Member
from donkey.formats.json.shapes import Shape
from donkey.formats.json.values import Kind, nulls
from donkey.types.json_values import MOST_FIELDS, unquote_json
from donkey.types.lists import place_values

ELEMENT_COLUMNS = "element_columns"
"""The key in `Schema.notes` of a column for each field of each surveyed list."""
VALUE = "value"
"""The column of the elements that are no objects. Their field's name is None."""


class JsonLists:
    """One batch's lists, taken apart."""

    def __init__(self, texts: pl.Series, column: str) -> None:
        cells = Cells(texts, column)
        self.faults = cells.faults | {
            row: Fault(f"{quote_value(texts[row])} is not a list", column)
            for row in cells.values.only(~Kind.ARRAY).by_row
        }
        arrays = cells.values.only(Kind.ARRAY).by_row
        lengths = [len(arrays.get(row, ())) for row in range(len(texts))]
        self.lengths = pl.Series(lengths, dtype=pl.UInt32)
        elements = cells.values.items
        fields = [*elements.fields.items(), (None, elements.only(~Kind.OBJECT))]
        in_order = sorted((f for f in fields if f[1].by_row), key=lambda f: min(f[1].by_row))
        self.members = {name: Member.of(values) for name, values in in_order}
        """By field, in the order first seen. Each element is a row."""
        self._count = elements.length

    def build_column(self, name: str | None, column: Column) -> pl.Series:
        """A value for each element."""
        member = self.members.get(name)
        if not member or member.rows.is_empty():
            return nulls(column.dtype, self._count)
        values = member.cast(replace(column, json=column.json or column.mixed))
        values = unquote_json(values) if column.mixed else values
        return place_values(values, member.rows, self._count)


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
                if len({*known, *lists.members}) > MOST_FIELDS:
                    raise DataError(f"the elements of {column} have over {MOST_FIELDS:,} fields")
                for name, member in lists.members.items():
                    known[name] = known.get(name, Shape()).merge(member.shape)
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
