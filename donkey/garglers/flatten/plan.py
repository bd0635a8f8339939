"""Flattening one batch: its nested columns are spread, and its lists exploded."""

from dataclasses import dataclass, field, replace

import polars as pl

from donkey.core.batch import Batch
from donkey.core.errors import ColumnError
from donkey.core.roles import Names
from donkey.core.schema import Column, Schema, cell, folded
from donkey.garglers.flatten.json_members import FieldPath, elements_of, members_of
from donkey.types.flatten import Spreading, element_column, exploded, known_fields, refuse_clashes
from donkey.types.names import type_name
from donkey.types.text import as_json_or_null


@dataclass
class Flat:
    """One batch, as far as it is flattened."""

    batch: Batch
    schema: Schema
    paths: dict[str, FieldPath]
    """For each column, the input column that it comes from and the fields on the way down."""
    exploded: dict[str, FieldPath] = field(default_factory=dict)
    """The lists that were found, by the names that the user gave."""
    from_json: set[FieldPath] = field(default_factory=set)
    bare: set[FieldPath] = field(default_factory=set)
    """Those from JSON that hold only strings, which stand here as plain text."""


@dataclass(frozen=True)
class Plan:
    schema: Schema
    chosen: Names
    explode: tuple[str, ...]
    key: str

    def apply(self, batch: Batch) -> Flat:
        flat = Flat(batch, self.schema, {name: (name,) for name in self.schema.names})
        self._spread(flat, [name for name in self.schema.names if name in self.chosen])
        # An inner list has a name only once the list around it is exploded, and a longer one.
        for asked in sorted(self.explode, key=len):
            column = flat.schema.find(asked) or flat.schema.find(asked.replace(".", "_"))
            if column and (column.dtype in (pl.List, pl.Array, pl.String)):
                flat.exploded[asked] = flat.paths[column.name]
                self._explode(flat, column)
                if flat.paths[column.name][0] in self.chosen:
                    self._spread(flat, [column.name])
            elif parent := _parent_named(asked, flat):
                # XML gives a struct where no record happens to repeat a child: a list of one.
                flat.exploded[asked] = parent
        return flat

    def check_exploded(self, schema: Schema, found: dict[str, FieldPath]) -> None:
        for name in self.explode:
            if name not in found and not schema.is_unknown:
                column = schema.require(name, self.key)
                raise ColumnError(f"{self.key}: {column.name} is a {type_name(column)}, not a list")

    def _explode(self, flat: Flat, column: Column) -> None:
        if column.dtype == pl.String:
            lists, faults = elements_of(flat.batch.rows[column.name])
            flat.batch = flat.batch.with_rows(flat.batch.rows.with_columns(lists)).reject(faults)
            flat.from_json.add(flat.paths[column.name])
            element = replace(column, json=True, untyped=False)
        else:
            element = element_column(column)
        flat.batch = exploded(flat.batch, column.name)
        flat.schema = flat.schema.with_columns([element])

    def _spread(self, flat: Flat, names: list[str]) -> None:
        known = {name: fields for name, fields in known_fields(flat.schema).items() if fields.typed}
        for column in flat.schema:
            if (
                column.name in names
                and column.dtype in (pl.String, pl.Map)
                and self._is_json(flat, column)
                and column.name not in known
            ):
                self._spread_json(flat, column)
        spreading = Spreading(flat.schema, names, known)
        paths = [
            (leaf.column.name, flat.paths[leaf.path[0]] + leaf.path[1:])
            for leaf in spreading.leaves
        ]
        flat.batch = flat.batch.with_rows(spreading.apply(flat.batch.rows))
        flat.schema, flat.paths = spreading.schema, dict(paths)

    def _is_json(self, flat: Flat, column: Column) -> bool:
        """Text is taken for JSON if the user names it, but not if it came out of a list."""
        named = any(c.name == column.name and c.dtype == pl.String for c in self.schema)
        return column.json or column.dtype == pl.Map or named

    def _spread_json(self, flat: Flat, column: Column) -> None:
        texts = flat.batch.rows[column.name]
        texts = texts if texts.dtype == pl.String else as_json_or_null(texts)
        # An explode may read a member as JSON again.
        members, faults = members_of(texts, bare=not self.explode)
        paths = {member: flat.paths[column.name] + member for member in members}
        named = [("_".join(path), path) for path in paths.values()]
        refuse_clashes([*flat.paths.items(), *named])
        leaves = [found.cells.alias("_".join(paths[member])) for member, found in members.items()]
        # Rows that held one object where others hold a list were spread before it was exploded.
        rows = flat.batch.rows
        earlier = [leaf.name for leaf in leaves if leaf.name in rows and leaf.name != column.name]
        merged = rows.with_columns(leaves).with_columns(cell(n).fill_null(rows[n]) for n in earlier)
        flat.batch = flat.batch.with_rows(merged).reject(faults)
        flat.schema = flat.schema.with_columns(
            Column(leaf.name, json=True, spelling=column.spelling) for leaf in leaves
        )
        flat.paths |= named
        flat.from_json.update(paths.values())
        flat.bare.update(paths[member] for member, found in members.items() if found.bare)


def _parent_named(name: str, flat: Flat) -> FieldPath | None:
    parents = (path[:end] for path in flat.paths.values() for end in range(1, len(path)))
    return next((path for path in parents if folded("_".join(path)) == folded(name)), None)
