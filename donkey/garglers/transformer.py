"""A user's Transformer, as a Gargler."""

from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import chain, compress
from operator import itemgetter
from typing import Any

import polars as pl

from donkey.core.batch import Batch, Fault
from donkey.core.errors import ConfigError
from donkey.core.roles import Gargler, Step, Transformer
from donkey.core.schema import Column, Schema, folded
from donkey.types.objects import describe_value
from donkey.user_code.calls import Call
from donkey.user_code.results import Given, ResultColumn
from donkey.user_code.rows import ROWS_AT_A_TIME, Rows


@dataclass(frozen=True)
class TransformerGargler(Gargler):
    """Runs `transform(row)` on each row, on one thread and in order."""

    transformer: Transformer

    def bind(self, schema: Schema) -> Step:
        bound = _Transforming(self.transformer, schema)
        known = bound.declared and all(result.column for result in bound.results.values())
        read = frozenset(bound.rows.schema.names)
        return Step(bound.schema() if known else bound.schema, bound.apply, needs=lambda _: read)


class _Transforming:
    def __init__(self, transformer: Transformer, schema: Schema) -> None:
        self.name = type(transformer).__name__
        self.call = Call(transformer.transform, self.name)
        if self.call.takes_cache:
            raise ConfigError(
                f"{self.name}.transform must take (row) alone",
                "A function in a map or a filter step may take (row, cache).",
            )
        self.input = schema
        self.rows = Rows(schema, [transformer.transform])
        self.declared = _declared(getattr(transformer, "columns", None), self.name)
        self.results = {name: self._result(name, type_) for name, type_ in self.declared.items()}
        self.fixed = False

    def schema(self) -> Schema:
        if not self.results:
            return _Unknown(self.input, self.input.notes)
        return Schema((result.settled() for result in self.results.values()), self.input.notes)

    def apply(self, batch: Batch) -> Batch:
        if not self.fixed:
            return self._transformed(batch)
        starts = range(0, len(batch), ROWS_AT_A_TIME)
        parts = [p for at in starts if (p := self._transformed(batch.slice(at, ROWS_AT_A_TIME)))]
        if not parts:
            return batch.slice(0, 0)
        rows, ids = pl.concat(p.rows for p in parts), pl.concat(p.ids for p in parts)
        return replace(batch, rows=rows.rechunk(), ids=ids)

    def _transformed(self, batch: Batch) -> Batch:
        values = self.rows.values(batch)
        given = Given(self.rows.schema, batch.rows, values)
        is_flat = self.fixed and not any(result.takes_nested for result in self.results.values())
        keep = given.shallow_snapshot if is_flat else given.snapshot
        rows, faults = self.call.over(self.rows.of(batch, values), keep)
        if set(map(type, rows)) != {dict} or not all(rows):
            kept = [type(row) is dict and bool(row) for row in rows]
            batch.reject(faults | self._neither_row_nor_none(rows, kept))
            batch, given = batch.filter(pl.Series(kept)), given.filter(kept)
            rows = list(compress(rows, kept))
        if not rows:
            return batch
        if not self.fixed and not self.declared:
            self.results = {name: self._result(name) for name in self._names_in(rows)}
        columns, faults = self._columns(rows)
        made = {}
        for result, column in zip(self.results.values(), columns, strict=True):
            made[result.name], misfits = result.series(column, given)
            faults = misfits | faults
        batch = (batch.with_rows(pl.DataFrame(made)) if made else batch).reject(faults)
        self.fixed = self.fixed or bool(batch)
        return batch

    def _result(self, name: str, type_name: str | None = None) -> ResultColumn:
        hint = f'Declare its type in {self.name}: columns = {{…, "{name}": "TYPE"}}'
        return ResultColumn(name, self.input, type_name, f"{self.name}.columns", hint)

    def _neither_row_nor_none(self, results: list[Any], are_rows: list[bool]) -> dict[int, Fault]:
        hint = "It must give a mapping of columns, or None to drop the row."
        return {
            at: Fault(f"{self.call.name} gave {describe_value(result)}", hint=hint)
            for at, result in enumerate(results)
            if result is not None and not are_rows[at]
        }

    def _names_in(self, rows: Sequence[Mapping[Any, Any]]) -> list[str]:
        """Every key, as first seen. Another spelling of an input column sets that column."""
        keys = dict.fromkeys(key for key in chain.from_iterable(rows) if isinstance(key, str))
        own = set(self.input.names)
        passed = {folded(key) for key in keys if key in own}
        return [key for key in keys if key in own or folded(key) not in passed]

    def _columns(self, rows: list[Any]) -> tuple[list[list[Any]], dict[int, Fault]]:
        names = list(self.results)
        if set(map(len, rows)) == {len(names)}:
            with suppress(KeyError):
                return [list(map(itemgetter(name), rows)) for name in names], {}
        schema = Schema.of_text(names)
        meant: dict[Any, str | None] = {}
        for key in set(chain.from_iterable(rows)):
            meant[key] = None
            with suppress(ConfigError):
                meant[key] = schema.require(key).name if isinstance(key, str) else None
        faults = {}
        if any(key != name for key, name in meant.items()):
            for at, row in enumerate(rows):
                if extra := [k for k in row if meant[k] is None and row[k] is not None]:
                    faults[at] = self._stray(extra[0])
            rows = [{meant[key]: value for key, value in row.items()} for row in rows]
        return [[row.get(name) for row in rows] for name in names], faults

    def _stray(self, key: Any) -> Fault:
        if not isinstance(key, str):
            return Fault(f"{self.call.name} gave {describe_value(key)} as a column's name")
        why = "is not in its columns" if self.declared else "its first rows did not have"
        return Fault(
            f"{self.call.name} gave the key {key}, which {why}",
            hint=f'List every key in {self.name}: columns = […, "{key}"]',
        )


class _Unknown(Schema):
    """No row came out, so nothing shows which columns there are: any that is asked for will do."""

    def require(self, name: str, asked_by: str = "") -> Column:
        if not (column := self.find(name, asked_by)):
            column = Column(name, untyped=True)
            Schema.__init__(self, [*self, column], self.notes)
            del self._by_folded_name
        return column

    def with_columns(self, columns: Iterable[Column]) -> Schema:
        return _Unknown(super().with_columns(columns), self.notes)


def _declared(columns: Any, owner: str) -> dict[str, str | None]:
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
