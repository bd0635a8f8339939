"""Rows that are Python mappings become columns."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from itertools import repeat
from operator import itemgetter
from typing import Any, NamedTuple

import polars as pl

from donkey.core.batch import Batch, Fault
from donkey.core.errors import ConfigError, DataError
from donkey.core.schema import Schema, fold_name
from donkey.types.objects import describe_value
from donkey.user_code.results import (
    NO_ARGUMENTS,
    Arguments,
    DeclaredColumn,
    InferredColumn,
    RecordedColumn,
    ResultColumn,
)

MOST_KEYS = 10_000


class RecordedRows(NamedTuple):
    """Some rows by column, in a form that can wait on disk."""

    columns: dict[str, RecordedColumn]
    faults: dict[int, Fault]


class ResultTable:
    """Has the declared columns, or else one for every key, in the order first seen."""

    def __init__(self, owner: str, source: Schema, declared: Mapping[str, str | None]) -> None:
        """`owner` names what makes the rows, and `source` has the columns that it was given."""
        self._owner, self._source, self._is_declared = owner, source, bool(declared)
        self.is_typed = bool(declared) and all(declared.values())
        """Whether the schema is known before any row."""
        self._values: dict[str, list[Any]] = {}
        self._faults: dict[int, Fault] = {}
        self._count = 0
        self._filled: set[str] = set()
        """The source's columns that have held a value."""
        self._names: dict[Any, str | None] = {name: name for name in declared}
        """The column that each key sets, or None if it may set none."""
        self.columns: dict[str, ResultColumn] = {
            name: DeclaredColumn(name, source, type_, f"{owner}.columns")
            if type_
            else self._infer(name)
            for name, type_ in declared.items()
        }

    def schema(self) -> Schema:
        """Unless all types are declared, ask for it after the last `record`."""
        return Schema((each.column for each in self.columns.values()), self._source.notes)

    def add(self, rows: Sequence[Mapping[Any, Any]]) -> None:
        """Take rows apart into columns, where they wait for `record`."""
        values, faults = self._split(rows)
        for name in values.keys() | self._values.keys():
            own = self._values.setdefault(name, [])
            own += repeat(None, self._count - len(own))
            own += values.get(name) or repeat(None, len(rows))
        self._faults |= {self._count + at: fault for at, fault in faults.items()}
        self._count += len(rows)

    def record(self, arguments: Arguments = NO_ARGUMENTS) -> RecordedRows:
        """The rows that were added since the last call. `arguments` has the source of each."""
        values, faults = self._values, self._faults
        self._values, self._faults, self._count = {}, {}, 0
        recorded = {name: self.columns[name].record(own, arguments) for name, own in values.items()}
        filled = _filled_columns(arguments.rows)
        for name in self.columns.keys() - values.keys():
            if isinstance(column := self.columns[name], InferredColumn):
                column.record_absence(filled)
        self._filled |= filled
        return RecordedRows(recorded, faults)

    def to_batch(self, batch: Batch, recorded: RecordedRows) -> Batch:
        """The recorded rows, in place of the batch's own."""
        made, faults = {}, recorded.faults
        nulls: dict[pl.DataType, pl.Series] = {}
        for name, each in self.columns.items():
            if name in recorded.columns:
                made[name], misfits = each.to_series(recorded.columns[name], batch.rows)
                faults = misfits | faults
            else:
                dtype = each.column.dtype
                made[name] = nulls.setdefault(dtype, pl.Series(dtype=dtype).clear(len(batch)))
        return batch.with_rows(pl.DataFrame(made or None, height=len(batch))).reject(faults)

    def _infer(self, name: str) -> InferredColumn:
        column = InferredColumn(name, self._source)
        column.record_absence(self._filled)
        return column

    def _split(
        self, rows: Sequence[Mapping[Any, Any]]
    ) -> tuple[dict[str, list[Any]], dict[int, Fault]]:
        """The values of each column that these rows have."""
        if not rows:
            return {}, {}
        self._add_keys(rows[0])
        if set(map(len, rows)) == {len(rows[0])} and all(self._names[k] == k for k in rows[0]):
            with suppress(KeyError):
                return {key: list(map(itemgetter(key), rows)) for key in rows[0]}, {}
        values: dict[str, list[Any]] = {}
        faults: dict[int, Fault] = {}
        for at, row in enumerate(rows):
            if not self._names.keys() >= row.keys():
                self._add_keys(row)
            for key, value in row.items():
                if (name := self._names[key]) is not None:
                    if name not in values:
                        values[name] = [None] * len(rows)
                    values[name][at] = value
                elif value is not None:
                    faults.setdefault(at, self._unknown_key(key))
        return values, faults

    def _add_keys(self, row: Mapping[Any, Any]) -> None:
        for key in (key for key in row if key not in self._names):
            name = self._names[key] = self._column_name(key, row)
            if name is not None and name not in self.columns:
                self.columns[name] = self._infer(name)
        if len(self._names) > MOST_KEYS:
            raise DataError(f"{self._owner} has more than {MOST_KEYS:,} different keys")

    def _column_name(self, key: Any, row: Mapping[Any, Any]) -> str | None:
        if not isinstance(key, str):
            return None
        if self._is_declared:
            with suppress(ConfigError):
                return Schema.of_text(self.columns).require(key).name
            return None
        if key not in self._source.names:
            # Another spelling of an input column that is passed on sets that column.
            for name in self._source.names:
                if fold_name(name) == fold_name(key) and (name in row or name in self.columns):
                    return name
        return str.__str__(key)

    def _unknown_key(self, key: Any) -> Fault:
        if not isinstance(key, str):
            return Fault(f"{self._owner} gave {describe_value(key)} as a column's name")
        return Fault(
            f"{self._owner} gave the key {key}, which is not in its columns",
            hint=f'List every key in {self._owner}: columns = […, "{key}"]',
        )


def _filled_columns(rows: pl.DataFrame) -> set[str]:
    return {values.name for values in rows if values.null_count() < len(values)}
