"""Holds all the rows, runs the `select`, and returns its result."""

from collections.abc import Iterator, Mapping
from contextlib import closing
from dataclasses import dataclass, field

import polars as pl

from donkey.core.batch import Batch
from donkey.core.errors import ColumnError, ConfigError, naming_key
from donkey.core.fields import Prefix, Sql
from donkey.core.roles import Gargler, Slurper, Step
from donkey.core.schema import Column, Schema, Spelling, fold_name
from donkey.core.services import Cleanup, injected
from donkey.core.stream import slurp
from donkey.garglers.query.engine import Engine
from donkey.garglers.query.results import run_query
from donkey.garglers.query.rewriting import Rewriter
from donkey.garglers.query.syntax import (
    Node,
    mark_open_pivots,
    names_in,
    refuse_outside_access,
    walk,
)
from donkey.garglers.query.tables import Table

ROWS = "rows"


@dataclass(frozen=True, kw_only=True)
class QueryGargler(Gargler):
    """Replaces the rows by the result of a `select` over them: to group, sort, pivot or join."""

    sql: Sql
    """One `select`, in DuckDB's SQL. The job's rows are the table `rows`."""
    table: Mapping[str, Slurper] = field(default_factory=dict)
    """Another table for the query to use. It takes the keys of `input.`."""
    memory: str | None = None
    """DuckDB's memory limit, such as `2GB`. Default: 125MB for each core, or more if needed."""
    prefix: Prefix = "query"
    cleanup: Cleanup = injected(Cleanup)

    shareable = False

    def __post_init__(self) -> None:
        if ROWS in map(fold_name, self.table):
            raise ConfigError(f"{self.prefix}.table.{ROWS}: that is the name of the job's own rows")

    def bind(self, schema: Schema) -> Step:
        spelling = next((column.spelling for column in schema), Spelling())
        engine = Engine(self.prefix, self.memory, spelling, self.cleanup)
        with naming_key(f"{self.prefix}.sql"):
            query = engine.syntax.parse_query(mark_open_pivots(self.sql))
            refuse_outside_access(query, [ROWS, *self.table], self.prefix)
        rows = self._new_table(schema, query)
        tables = {ROWS: rows} | {name: self._read_table(name, query) for name in self.table}
        result = schema

        def hold(batch: Batch) -> Batch:
            # Rows that wait are not filtered yet.
            batch.ledger.filtered -= len(rows.add(batch))
            return batch.slice(0, 0)

        def finish(_rejected: int) -> Iterator[Batch]:
            nonlocal result
            for name, table in tables.items():
                engine.add_table(name, table)
            inputs = [column for table in tables.values() for column in table.columns]
            with naming_key(f"{self.prefix}.sql"):
                result, frames = run_query(engine, Rewriter(engine).rewrite(query), inputs)
            if schema.is_unknown and names_in(query) is None:
                result = Schema(result, schema.notes)
            return self._count_batches(frames, rows.locations.count)

        needed = frozenset(column.name for column in rows.columns) & frozenset(schema.names)
        return Step(lambda: result, hold, finish=finish, needs=lambda _: needed)

    def _read_table(self, name: str, query: Node) -> Table:
        with slurp(self.table[name]) as stream:
            table = self._new_table(stream.schema, query)
            for batch in stream:
                if bad := table.add(batch).ledger.bad:
                    raise bad[0].error()
        return table

    def _new_table(self, schema: Schema, query: Node) -> Table:
        """With only the columns that the query may use."""
        names = names_in(query)
        columns = [column for column in schema if names is None or fold_name(column.name) in names]
        if schema.is_unknown:  # No record named the columns, so it has any that the query names.
            named = (n["column_names"][-1] for n in walk(query) if "column_names" in n)
            columns = list({fold_name(name): Column(name, untyped=True) for name in named}.values())
        spelt: dict[str, str] = {}
        for column in columns:
            if (twin := spelt.setdefault(column.name.lower(), column.name)) != column.name:
                raise ColumnError(
                    f"{self.prefix}: SQL can't tell the columns {twin} and {column.name} apart",
                    "Rename one in an earlier step.",
                )
        return self.cleanup.enter_context(closing(Table(columns)))

    def _count_batches(self, frames: Iterator[pl.DataFrame], held: int) -> Iterator[Batch]:
        """Only the difference between the rows in and the rows out is filtered or added."""
        source, number = f"the result of {self.prefix}", 1
        for rows in frames:
            batch = Batch.of(rows, source, number)
            batch.ledger.added -= min(held, len(batch))
            held, number = max(held - len(batch), 0), number + len(batch)
            yield batch
        last = Batch.of(pl.DataFrame(), source)
        last.ledger.filtered = held
        yield last
