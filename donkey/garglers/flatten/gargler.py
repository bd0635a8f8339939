"""Nested columns become flat ones, and lists become rows."""

from contextlib import closing
from dataclasses import dataclass

import polars as pl

from donkey.core.errors import ColumnError
from donkey.core.fields import Prefix
from donkey.core.roles import Gargler, Names, Step
from donkey.core.schema import Column, Schema
from donkey.core.services import Cleanup, injected
from donkey.files.spooling import BatchSpool
from donkey.garglers.flatten.json_columns import JsonColumns, Members
from donkey.garglers.flatten.plan import Plan
from donkey.types.names import type_name


@dataclass(frozen=True, kw_only=True)
class FlattenGargler(Gargler):
    """Turns nested fields into columns named `parent_child`, and lists into rows."""

    columns: tuple[str, ...] = ()
    """The columns to flatten. Default: all nested and `json` columns."""
    explode: tuple[str, ...] = ()
    """Lists to turn into a row for each element. Use their flattened names, as in `order_items`."""
    prefix: Prefix = "flatten"
    cleanup: Cleanup = injected(Cleanup)

    def bind(self, schema: Schema) -> Step:
        chosen = [self._require_nested(schema, name) for name in self.columns]
        chosen = chosen or [c for c in schema if c.json or c.dtype.is_nested()]
        plan = Plan(
            schema, frozenset(c.name for c in chosen), self.explode, f"{self.prefix}.explode"
        )
        if plan.json_columns:
            spool = self.cleanup.enter_context(closing(BatchSpool[Members]()))
            columns = JsonColumns(plan, spool)
            return Step(
                columns.schema,
                columns.hold,
                finish=lambda _: columns.release(),
                before=Step(schema, columns.split, pure=True),
            )
        plan.check_exploded(plan.schema)

        def needs(wanted: Names) -> Names:
            paths = [*(plan.paths[name] for name in wanted), *plan.exploded.values()]
            return frozenset(path[0] for path in paths)

        return Step(plan.schema, plan.apply, pure=True, needs=needs)

    def _require_nested(self, schema: Schema, name: str) -> Column:
        column = schema.require(name, f"{self.prefix}.columns")
        if not column.dtype.is_nested() and column.dtype != pl.String:
            raise ColumnError(
                f"{self.prefix}.columns: {column.name} is a {type_name(column)}, not nested"
            )
        return column
