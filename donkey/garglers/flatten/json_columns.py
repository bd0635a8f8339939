"""Flattening JSON, whose members and their types are known only when the last row has been seen."""

from collections import ChainMap
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cache, cached_property, partial
from itertools import islice

import polars as pl

from donkey.core.batch import Batch
from donkey.core.errors import DataError
from donkey.core.schema import FIELDS_UNKNOWN, Column, Schema, is_within
from donkey.files.spooling import BatchSpool
from donkey.formats.json.cells import Cells, Member
from donkey.formats.json.shapes import Shape
from donkey.formats.json.values import Kind, nulls
from donkey.formats.lines import MOST_CELLS
from donkey.garglers.flatten.plan import Plan
from donkey.types.flatten import FieldPath, flat_name, refuse_clashes
from donkey.types.json_values import MOST_FIELDS
from donkey.types.lists import place_values

Members = dict[FieldPath, Member]
"""A path starts with the name of the JSON column."""


@dataclass(frozen=True, kw_only=True)
class BatchWithMembers(Batch):
    """Its JSON is taken apart. A member keeps only the rows that have it, which may be few."""

    members: Members


class JsonColumns:
    """Holds the rows in a spool, and then gives each member of their JSON a column."""

    def __init__(self, plan: Plan, spool: BatchSpool[Members]) -> None:
        self._plan, self._spool = plan, spool
        self._shapes: dict[FieldPath, Shape] = {(name,): Shape() for name in plan.json_columns}
        self._ranks: dict[FieldPath, int] = {}
        """The order in which each path, and each start of one, was first seen."""
        self._parents: set[FieldPath] = set()
        self._has_rows = False

    def split(self, batch: Batch) -> BatchWithMembers:
        """The part of the work that runs on the pool."""
        batch = self._plan.apply(batch)
        columns = {name: Cells(batch.rows[name], name) for name in self._plan.json_columns}
        if faults := ChainMap(*(cells.faults for cells in columns.values())):
            batch = batch.reject(faults)
            columns = {name: Cells(batch.rows[name], name) for name in columns}
        members: Members = {}
        for name, cells in columns.items():
            is_spread = self._plan.json_columns[name]
            found = cells.members() if is_spread else [((), Member.of(cells.values))]
            # That many are enough for `hold` to refuse them.
            members |= {(name, *path): member for path, member in islice(found, 2 * MOST_FIELDS)}
        rows = batch.rows.with_columns(pl.lit(None).alias(name) for name in columns)
        return BatchWithMembers(rows, batch.ids, batch.origin, batch.ledger, members=members)

    def hold(self, batch: Batch) -> Batch:
        assert isinstance(batch, BatchWithMembers)
        self._has_rows = True
        for path, member in batch.members.items():
            self._shapes[path] = self._shapes.get(path, Shape()).merge(member.shape)
            for end in range(1, len(path)):
                self._parents.add(path[:end])
                self._ranks.setdefault(path[: end + 1], len(self._ranks))
        if len(self._column_paths()) > MOST_FIELDS:
            raise DataError(
                f"flattening would spread JSON into more than {MOST_FIELDS:,} columns",
                "If its keys are data, leave it whole: name only the other columns to flatten.",
            )
        return self._spool.hold(batch, batch.members)

    def schema(self) -> Schema:
        flat = self._plan.schema
        empty = (
            path for path in self._column_paths() if not self._shapes[path].kinds & ~Kind.OBJECT
        )
        unknown = flat.notes[FIELDS_UNKNOWN] | {flat_name(flat, path) for path in empty}
        return Schema(self._columns.values(), {**flat.notes, FIELDS_UNKNOWN: unknown})

    def release(self) -> Iterator[Batch]:
        schema = self.schema()
        if self._has_rows:
            self._plan.check_exploded(schema)
        size = MOST_CELLS // len(schema)
        for batch, members in self._spool.release():
            for start in range(0, len(batch), size):
                part = batch.slice(start, size)
                part = replace(part, ledger=replace(part.ledger, added=-len(part), bad=[]))
                yield part.with_rows(self._rows(part, members, start))

    def _rows(self, part: Batch, members: Members, start: int) -> pl.DataFrame:
        absent = cache(partial(nulls, count=len(part)))
        columns = {}
        for path, column in self._columns.items():
            if member := members.get(path):
                member = member.slice(start, start + len(part))
                columns[column.name] = place_values(member.cast(column), member.rows, len(part))
            elif path[0] in self._plan.json_columns:
                columns[column.name] = absent(column.dtype)
            else:
                columns[column.name] = part.rows[column.name]
        return pl.DataFrame(columns)

    @cached_property
    def _columns(self) -> dict[FieldPath, Column]:
        flat, kept = self._plan.schema, sorted(self._column_paths(), key=self._rank)
        columns: dict[FieldPath, Column] = {}
        for outer in flat:
            if outer.name not in self._plan.json_columns:
                columns[outer.name,] = outer
            for path in (path for path in kept if path[0] == outer.name):
                columns |= self._columns_at(path, outer)
        whole = self._plan.paths
        refuse_clashes((c.name, whole[path[0]] + path[1:]) for path, c in columns.items())
        return columns

    def _columns_at(self, path: FieldPath, outer: Column) -> dict[FieldPath, Column]:
        """The one type that holds every value, or else `json`."""
        name, shape = flat_name(self._plan.schema, path), self._shapes[path]
        dtype = None if shape.kinds & Kind.NESTED else shape.dtype
        is_text = dtype == pl.String
        column = Column(name, dtype or pl.String(), is_text, dtype is None, outer.spelling)
        if shape.kinds or not self._has_rows:
            return {path: column}
        # Only nulls stand here, where the job expects objects with these lists.
        asked = list(map(self._plan.flatten_name, self._plan.explode))
        lists = [a for a in asked if is_within(a, name) and not any(is_within(b, a) for b in asked)]
        inner = {(*path, each[len(name) + 1 :]): replace(column, name=each) for each in lists}
        return inner or {path: column}

    def _column_paths(self) -> list[FieldPath]:
        """An object whose members have columns needs none itself."""
        return [
            path
            for path, shape in self._shapes.items()
            if path not in self._parents or shape.kinds & ~Kind.OBJECT
        ]

    def _rank(self, path: FieldPath) -> list[int]:
        return [self._ranks[path[: end + 1]] for end in range(1, len(path))]
