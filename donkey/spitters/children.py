"""`output.children`: a list column as the rows of a table that refers to its parent's."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from donkey.core.batch import Batch, Fault
from donkey.core.errors import ColumnError
from donkey.core.schema import (
    NO_RECORDS,
    SOMETIMES_ABSENT,
    VALUELESS,
    Column,
    Schema,
    drop_name,
    element_of,
    fields_in,
    fold_name,
)
from donkey.formats.json.lists import ELEMENT_COLUMNS, VALUE, JsonLists
from donkey.spitters.table_keys import PARENT, Load, TableKeys
from donkey.sql.address import join_table_name
from donkey.sql.dialects.tables import Parent
from donkey.sql.structure.model import ColumnDefinition, ForeignKey
from donkey.types.lists import build_lists, owners
from donkey.types.names import type_name

POSITION = "position"


@dataclass(frozen=True)
class Child:
    """The table of one list: the parent's keys, the element's position, and its fields."""

    lists: Column
    table: str
    """As the key `table` would name it."""
    key: ForeignKey
    schema: Schema
    """Unknown if no list has an element, so that nothing tells the fields."""
    fields: Mapping[str | None, Column]
    """By the element's own name for each. None stands for an element that has no fields."""
    may_be_absent: bool
    """Whether a null may only mean that a record leaves the list out."""

    @property
    def keys(self) -> tuple[str, ...]:
        return *self.key.columns, POSITION

    def schema_under(self, parent: Mapping[str, ColumnDefinition] | None = None) -> Schema:
        """With the `parent`'s own columns, a new table's keys get their types from them."""
        pairs = zip(self.key.columns, self.key.parent_columns, strict=True)
        types = {ours: parent[theirs] for ours, theirs in pairs if parent and theirs in parent}
        return Schema(self.schema, {**self.schema.notes, PARENT: Parent(self.key, types)})

    def encode(
        self, batch: Batch, load: Load, encode: Callable[[Batch], Batch]
    ) -> tuple[pl.DataFrame, pl.Series, dict[int, Fault]]:
        """The encoded children, the position of each one's parent, and the parents that are bad."""
        lists = drop_name(batch.rows[self.lists.name])
        if load.change:
            lists = pl.select(pl.when(batch.rows[load.change] != "delete").then(lists)).to_series()
        lengths, fields, faults = self._take_apart(lists)
        parents = owners(lengths)
        starts = lengths.fill_null(0).cast(pl.Int64).cum_sum().shift(fill_value=0)
        positions = pl.int_range(len(parents), eager=True) - starts.gather(parents)
        keys = (drop_name(batch.rows[name]).gather(parents) for name in load.table.keys)
        rows = pl.DataFrame(dict(zip(self.schema.names, [*keys, positions, *fields], strict=True)))
        encoded = encode(Batch.of(rows, self.table))
        for bad in encoded.ledger.bad:
            place = ".".join(filter(None, (f"[{positions[bad.id]}]", bad.fault.column)))
            faults.setdefault(parents[bad.id], replace(bad.fault, column=self.lists.name + place))
        return encoded.rows, parents.gather(encoded.ids), faults

    def _take_apart(self, lists: pl.Series) -> tuple[pl.Series, list[pl.Series], dict[int, Fault]]:
        if lists.dtype == pl.String:
            parsed = JsonLists(lists, self.lists.name)
            fields = [parsed.build_column(name, column) for name, column in self.fields.items()]
            return parsed.lengths, fields, parsed.faults
        lists = lists.arr.to_list() if isinstance(lists.dtype, pl.Array) else lists
        elements = lists.explode(empty_as_null=False, keep_nulls=False)
        fields = fields_in(elements) if elements.dtype == pl.Struct else [elements]
        return lists.list.len(), fields[: len(self.fields)], {}


def nest_rows(rows: pl.DataFrame, parents: pl.Series, count: int) -> pl.Series:
    """A list of rows for each of `count` parents, to go wherever the parent's row does."""
    numbered = pl.DataFrame({str(at): values for at, values in enumerate(rows)})
    lengths = pl.Series(np.bincount(parents.to_numpy(), minlength=count))
    return build_lists(numbered.to_struct(), lengths)


def unnest_rows(lists: pl.Series, names: Sequence[str]) -> pl.DataFrame:
    rows = drop_name(lists).explode(empty_as_null=False, keep_nulls=False)
    return pl.DataFrame(dict(zip(names, fields_in(rows), strict=True)))


def plan_children(keys: TableKeys, schema: Schema, load: Load) -> list[Child]:
    """`load` is the parent's."""
    found = (schema.require(name, f"{keys.prefix}.children") for name in keys.children)
    return [_plan_child(keys, schema, load, lists) for lists in dict.fromkeys(found)]


def _plan_child(keys: TableKeys, schema: Schema, load: Load, lists: Column) -> Child:
    parent = load.table
    by_name = {column.name: column for column in load.columns}
    own = [replace(by_name[key], name=f"{parent.name}_{key}") for key in parent.keys]
    key = ForeignKey([column.name for column in own], parent.name, parent.keys)
    own.append(Column(POSITION, pl.Int64()))
    taken = {fold_name(column.name) for column in own}
    fields = {}
    for name, column in _find_fields(schema, lists, f"{keys.prefix}.children").items():
        is_taken = fold_name(column.name) in taken
        fields[name] = replace(column, name=f"{lists.name}_{column.name}") if is_taken else column
        taken.add(fold_name(fields[name].name))
    stated = next(name for name in keys.children if schema.require(name).name == lists.name)
    return Child(
        lists,
        join_table_name(parent.schema, keys.child_table(stated)),
        key,
        Schema([*own, *fields.values()], {} if fields else {NO_RECORDS: True}),
        fields,
        keys.mode == "upsert"
        and keys.update is None
        and lists.name in schema.notes.get(SOMETIMES_ABSENT, ()),
    )


def _find_fields(schema: Schema, lists: Column, key: str) -> Mapping[str | None, Column]:
    if schema.is_unknown or (lists.name,) in schema.notes.get(VALUELESS, ()):
        return {}
    surveyed: Mapping[str, Mapping[str | None, Column]] = schema.notes.get(ELEMENT_COLUMNS, {})
    if lists.name in surveyed:
        return surveyed[lists.name]
    if not isinstance(lists.dtype, pl.List | pl.Array):
        raise ColumnError(f"{key}: {lists.name} is a {type_name(lists)}, not a list")
    element = element_of(lists.dtype)
    dtypes: Mapping[str | None, pl.DataType] = {None: element}
    if isinstance(element, pl.Struct):
        dtypes = dict(element.to_schema().items())  # type: ignore[arg-type]
    # A field's text may yet spell a date or a number, as that of a flattened one may.
    return {
        name: Column(name or VALUE, dtype, dtype == pl.String, spelling=lists.spelling)
        for name, dtype in dtypes.items()
        if dtype != pl.Null or name
    }
