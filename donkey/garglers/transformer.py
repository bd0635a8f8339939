"""A user's Transformer or function, as a Gargler."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import polars as pl

from donkey.core.batch import Batch, Fault
from donkey.core.errors import ConfigError
from donkey.core.roles import Gargler, Row, Step, Transformer
from donkey.core.schema import NO_RECORDS, Schema
from donkey.core.services import Cleanup, injected
from donkey.files.spooling import BatchSpool
from donkey.rejects import Rejects
from donkey.types.objects import describe_value
from donkey.user_code.calls import IMMUTABLE, Call, fault_of
from donkey.user_code.results import Arguments, keep_columns
from donkey.user_code.rows import Rows
from donkey.user_code.table import RecordedRows, ResultTable

# A function may yield many rows for each, which go on in parts of about this many.
MOST_PENDING_ROWS = 100_000
# Results wait as dicts until they are split into columns. More would keep the collector busy.
RESULTS_AT_A_TIME = 250


@dataclass(frozen=True)
class TransformerGargler(Gargler):
    """Runs `transform(row)`, or a function, on each row: on one thread, and in order."""

    transformer: Transformer | Callable[[Row], Any]
    cleanup: Cleanup = injected(Cleanup)
    rejects: Rejects = injected(Rejects)

    @property
    def name(self) -> str:
        return getattr(self.transformer, "__name__", type(self.transformer).__name__)

    def bind(self, schema: Schema) -> Step:
        function: Any = getattr(self.transformer, "transform", self.transformer)
        call = Call(function, self.name, may_yield=True)
        if call.takes_cache:
            raise ConfigError(
                f"{call.name} must take (row) alone",
                "A function in a map or a filter step may take (row, cache).",
            )
        rows = call.rows(schema, self.transformer)
        declared = _declared_columns(getattr(self.transformer, "columns", None), self.name)
        table = ResultTable(self.name, schema, declared)
        runner, read = _Runner(call, rows, table), frozenset(rows.schema.names)
        if table.is_typed:
            return Step(table.schema(), runner.apply, needs=lambda _: read)
        spool = BatchSpool[RecordedRows](with_bad_rows=self.rejects.tolerated > 0)
        self.cleanup.callback(spool.close)

        def hold(batch: Batch) -> Batch:
            for part, recorded in runner.record(batch):
                spool.hold(part, recorded)
            return batch.slice(0, 0)

        def release(_: int) -> Iterator[Batch]:
            return (table.to_batch(*waiting) for waiting in spool.release())

        def result() -> Schema:
            if table.columns:
                return table.schema()
            return Schema(schema, {**schema.notes, NO_RECORDS: True})

        return Step(result, hold, finish=release, needs=lambda _: read)


@dataclass(frozen=True)
class _Runner:
    """Calls the function on a batch's rows, and gathers its results in the table."""

    call: Call
    rows: Rows
    table: ResultTable

    def apply(self, batch: Batch) -> Batch:
        parts = [self.table.to_batch(*each) for each in self.record(batch)]
        return replace(
            batch, rows=pl.concat(p.rows for p in parts), ids=pl.concat(p.ids for p in parts)
        )

    def record(self, batch: Batch) -> Iterator[tuple[Batch, RecordedRows]]:
        """The input row of each result, and the results by column."""
        arguments = Arguments.of(self.rows.schema, batch, self.rows.schema)
        positions: list[int] = []
        for more_positions, results in self._call_on_rows(batch, arguments):
            positions += more_positions
            self.table.add(results)
            if len(positions) > max(len(batch), MOST_PENDING_ROWS):
                yield self._record_pending(batch, arguments, positions)
                positions = []
        yield self._record_pending(batch, arguments, positions)

    def _record_pending(
        self, batch: Batch, arguments: Arguments, positions: list[int]
    ) -> tuple[Batch, RecordedRows]:
        if positions != list(range(len(batch))):
            batch, arguments = batch.take(positions), arguments.take(positions)
        recorded = self.table.record(arguments)
        return keep_columns(batch, recorded.columns.values()), recorded

    def _call_on_rows(
        self, batch: Batch, arguments: Arguments
    ) -> Iterator[tuple[list[int], list[Any]]]:
        """The rows that the function returns, a few at a time, with their sources' positions."""
        function, snapshot = self.call.function, arguments.snapshot
        positions: list[int] = []
        results: list[Any] = []
        faults, dropped, added = {}, 0, 0
        for at, row in enumerate(self.rows.of(batch, arguments.values)):
            if len(results) >= RESULTS_AT_A_TIME:
                yield positions, results
                positions, results = [], []
            try:
                result = function(row)
                if isinstance(result, dict) and result:
                    is_flat = IMMUTABLE.issuperset(map(type, result.values()))
                    results.append({**result} if is_flat else snapshot(result))
                    positions.append(at)
                    continue
                several = [snapshot(each) for each in _rows_in(result)]
            except _NoRow as error:
                faults[at] = Fault(
                    f"{self.call.name} gave {describe_value(error.args[0])}",
                    hint="It must return a mapping of columns, a list of them, or None.",
                )
                continue
            except (Exception, SystemExit) as error:
                faults[at] = fault_of(function, error)
                continue
            results += several
            positions += [at] * len(several)
            dropped, added = dropped + (not several), added + max(len(several) - 1, 0)
        batch.reject(faults)
        # The engine counts only the net change in rows, in which the added ones would cancel out.
        hidden = min(added, dropped) if self.table.is_typed else added
        batch.ledger.added += hidden
        batch.ledger.filtered += hidden
        yield positions, results


class _NoRow(Exception):
    """Holds what a function returned in place of a row."""


def _rows_in(result: Any) -> Iterator[Row]:
    is_several = isinstance(result, Iterable) and not isinstance(result, str | bytes | Mapping)
    for row in result if is_several else [result]:
        if isinstance(row, Mapping) and row:
            yield row
        elif row is not None:
            raise _NoRow(row)


def _declared_columns(columns: Any, owner: str) -> dict[str, str | None]:
    if not columns:
        return {}
    if isinstance(columns, Sequence | Mapping) and not isinstance(columns, str):
        types = columns.values() if isinstance(columns, Mapping) else ()
        if all(isinstance(name, str) for name in (*columns, *filter(None, types))):
            return dict(columns) if isinstance(columns, Mapping) else dict.fromkeys(columns)
    raise ConfigError(
        f"{owner}.columns must be a list of names, or a dict of names to type names",
        'For example: columns = {"ID": "long", "NAME": "string"}',
    )
