"""Structs spread into columns named `parent_child`, and lists into rows.

>>> rows = pl.DataFrame({"id": [1], "at": [{"x": 2, "size": {"w": 3}}]})
>>> unnester_for(Schema.of(rows.schema)).apply(rows).to_dicts()
[{'id': 1, 'at_x': 2, 'at_size_w': 3}]
"""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import chain
from typing import NamedTuple

import polars as pl

from donkey.core.batch import Batch, positions
from donkey.core.errors import ColumnError, DataError
from donkey.core.roles import Names
from donkey.core.schema import NAMING, Column, Schema, element_of, fields_in
from donkey.types import convert
from donkey.types.names import fields_of, type_name

FieldPath = tuple[str, ...]
"""A column's name, and the names of the fields on the way down to a value."""

STRUCTS = "structs"
"""The key in `Schema.notes` of the `json` columns whose fields are known, as KnownFields."""


class KnownFields(NamedTuple):
    struct: pl.Struct
    typed: bool
    """False if some field is text only because no one type holds its values."""


@dataclass(frozen=True)
class Leaf:
    column: Column
    path: FieldPath


class Unnester:
    """Spreads the structs among the columns `names`, to any depth. A list stays one column.

    The `json` columns in `known` are spread too.
    """

    def __init__(
        self, schema: Schema, names: Collection[str], known: Mapping[str, KnownFields]
    ) -> None:
        self.leaves: list[Leaf] = []
        self._inputs, self._names = schema.names, frozenset(names)
        self._parsed: list[tuple[Column, Column]] = []
        for column in schema:
            if column.name in names and column.name in known:
                parsed = replace(column, dtype=known[column.name].struct, json=False)
                self._parsed.append((column, parsed))
                column = parsed
            whole = Leaf(column, (column.name,))
            self.leaves += _leaves(whole, schema) if column.name in names else [whole]
        refuse_clashes((leaf.column.name, leaf.path) for leaf in self.leaves)
        self.schema = Schema((leaf.column for leaf in self.leaves), schema.notes)

    def apply(self, rows: pl.DataFrame) -> pl.DataFrame:
        for source, target in self._parsed:
            structs, faults = convert(rows[source.name], source, target)
            for fault in faults.values():
                raise DataError(f"{source.name} no longer fits its schema: {fault.reason}")
            rows = rows.with_columns(structs)
        values = chain.from_iterable(
            _leaf_values(rows[name]) if name in self._names else [rows[name]]
            for name in self._inputs
        )
        return pl.DataFrame(dict(zip(self.schema.names, values, strict=True)))

    def needs(self, wanted: Names) -> Names:
        return frozenset(leaf.path[0] for leaf in self.leaves if leaf.column.name in wanted)


def unnester_for(schema: Schema, names: Collection[str] = (), key: str = "flatten") -> Unnester:
    """For the columns that a user names under `key`; by default, for all that are structs."""
    chosen = [schema.require(name, key) for name in names]
    known = known_fields(schema)
    for column in () if schema.is_unknown else chosen:
        if not (isinstance(column.dtype, pl.Struct) or column.name in known):
            raise ColumnError(
                f"{key}: {column.name} is a {type_name(column)}, which has no fixed fields",
                "The flatten step spreads json columns, and its explode gives a list's elements.",
            )
    return Unnester(schema, [column.name for column in chosen] or schema.names, known)


def flat_name(schema: Schema, path: Sequence[str]) -> str:
    """`parent_child`, with the fields named in the style that the input gave its columns."""
    return "_".join([path[0], *map(schema.notes.get(NAMING, str), path[1:])])


def known_fields(schema: Schema) -> dict[str, KnownFields]:
    noted = schema.notes.get(STRUCTS, {})
    return {c.name: noted[c.name] for c in schema if c.json and c.name in noted}


def explode_list(batch: Batch, name: str) -> Batch:
    """A row for each element of a list. An empty list keeps its row, with a null."""
    lists = batch.rows.get_column(name)
    if isinstance(lists.dtype, pl.Array):
        lists = lists.arr.to_list()
    pairs = pl.DataFrame({"owner": positions(len(lists)), "element": lists})
    owners, elements = pairs.explode("element", empty_as_null=True, keep_nulls=True)
    repeated = batch.with_rows(batch.rows.with_columns(pl.lit(None).alias(name))).take(owners)
    return repeated.with_rows(repeated.rows.with_columns(elements.alias(name)))


def element_column(column: Column) -> Column:
    """What a list column is once it is exploded."""
    assert isinstance(column.dtype, pl.List | pl.Array)
    return _inner(column, column.name, element_of(column.dtype))


def refuse_clashes(named: Iterable[tuple[str, FieldPath]]) -> None:
    """Two paths that flatten to one name would leave one value in place of the other."""
    paths: dict[str, FieldPath] = {}
    for name, path in named:
        if (twin := paths.setdefault(name, path)) != path:
            raise ColumnError(
                f"flattening would name both {'.'.join(twin)} and {'.'.join(path)} {name}",
                "Drop or rename one of them first, with a columns step.",
            )


def _leaves(whole: Leaf, schema: Schema) -> Iterator[Leaf]:
    column = whole.column
    if not isinstance(column.dtype, pl.Struct) or not column.dtype.fields:
        yield whole
        return
    for field, dtype in fields_of(column.dtype).items():
        inner = _inner(column, flat_name(schema, (column.name, field)), dtype)
        yield from _leaves(Leaf(inner, (*whole.path, field)), schema)


def _leaf_values(values: pl.Series) -> Iterator[pl.Series]:
    if isinstance(dtype := values.dtype, pl.Struct) and dtype.fields:
        yield from chain.from_iterable(map(_leaf_values, fields_in(values)))
    else:
        yield values


def _inner(outer: Column, name: str, dtype: pl.DataType) -> Column:
    """Text comes out untyped: in XML and JSON, it may yet spell a number or a date."""
    return replace(outer, name=name, dtype=dtype, untyped=dtype == pl.String)
