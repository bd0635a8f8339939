"""Makes each row anew, field by field."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from itertools import starmap
from typing import Any, Literal, NamedTuple

import polars as pl

from donkey.cache.service import Cache
from donkey.core.batch import Batch, Fault
from donkey.core.errors import ConfigError, MissingColumn
from donkey.core.fields import Prefix, Sql, StatedKeys, may_call
from donkey.core.roles import Gargler, Names, Step
from donkey.core.schema import Column, Schema, Spelling, fold_name
from donkey.core.services import Cleanup, Clock, injected
from donkey.files.spooling import BatchSpool
from donkey.rejects import Rejects
from donkey.types import Conversion, Converted
from donkey.types.names import with_type
from donkey.types.rounding import rounding_of
from donkey.user_code.calls import Call
from donkey.user_code.results import (
    Arguments,
    DeclaredColumn,
    InferredColumn,
    RecordedColumn,
    ResultColumn,
    keep_columns,
)
from donkey.user_code.rows import Rows


class _Field(NamedTuple):
    column: Column
    values: Callable[[Batch], Converted]
    needs: Names = frozenset()


class _CalledField(NamedTuple):
    call: Call
    rows: Rows
    caches: Callable[[Batch], Iterable[Mapping[Any, Any]] | None]
    result: ResultColumn

    def record(self, batch: Batch) -> RecordedColumn:
        arguments = Arguments.of(self.rows.schema, batch, self.result.sources)
        rows = self.rows.of(batch, arguments.values)
        results, faults = self.call.over(rows, arguments.snapshot, self.caches(batch))
        recorded = self.result.record(results, arguments)
        return recorded._replace(faults=recorded.faults | faults)


@dataclass(frozen=True, kw_only=True)
class MapGargler(Gargler):
    """Builds each row from the fields that you list, in that order."""

    from_: Mapping[str, str] = field(default_factory=dict)
    """The column whose value the field takes."""
    static: Mapping[str, str] = field(default_factory=dict)
    """The field's text, the same in every row."""
    sql: Mapping[str, Sql] = field(default_factory=dict)
    """A SQL expression that gives the field."""
    call: Mapping[str, Callable[..., Any]] = field(default_factory=dict)
    """A `module:function` of `(row)` or `(row, cache)` that returns the field's value."""
    type: Mapping[str, str] = field(default_factory=dict)
    """The field's type. A value that it can't hold exactly is a bad row."""
    round: Mapping[str, str] = field(default_factory=dict)
    """How to round values that don't fit the field's type or the target's, such as `half_up`."""
    others: Literal["drop", "keep"] = "drop"
    """Whether to `drop` or `keep` the other columns. A field replaces a column of the same name."""
    stated: StatedKeys = ()
    prefix: Prefix = "map"
    cache: Cache = injected(Cache)
    cleanup: Cleanup = injected(Cleanup)
    rejects: Rejects = injected(Rejects)
    clock: Clock = injected(Clock)

    def __post_init__(self) -> None:
        names = [name for _, name in self._keys()]
        if not names:
            raise ConfigError(
                f"{self.prefix} has no fields",
                f"Set {self.prefix}.from.FIELD, or static, sql or call in place of from.",
            )
        for name, count in Counter(names).items():
            if count > 1:
                raise ConfigError(f"{self.prefix}: the field {name} is made twice")
        self._per_field("type", self.type)
        for name, mode in self._per_field("round", self.round).items():
            rounding_of(Spelling(round=mode), f"{self.prefix}.round.{name}")

    @property
    def idempotent(self) -> bool:
        return not may_call("uuid", self.sql.values())

    @property
    def shareable(self) -> bool:
        return not may_call("row_number", self.sql.values())

    def bind(self, schema: Schema) -> Step:
        types = self._per_field("type", self.type)
        calls = {name: self._call(name, types.get(name), schema) for name in self.call}
        fields = self._fields(schema, calls, types)
        needed = frozenset(name for one in fields.values() for name in one.needs)
        reused = needed.intersection([*fields, *calls]).difference(schema.names)
        names, layout = [name for _, name in self._keys()], self._layout(schema)

        def record(batch: Batch) -> dict[str, RecordedColumn]:
            return {name: call.record(batch) for name, call in calls.items()}

        def make_rows(batch: Batch, recorded: dict[str, RecordedColumn]) -> Batch:
            made, faults = {}, dict[int, Fault]()
            for name in names:
                if name in calls:
                    made[name], misfits = calls[name].result.to_series(recorded[name], batch.rows)
                else:
                    made[name], misfits = fields[name].values(batch)
                faults = misfits | faults
                if name in reused:
                    batch = batch.with_rows(batch.rows.hstack([made[name].alias(name)]))
            columns = {n: made[n] if n in made else batch.rows.get_column(n) for n in layout}
            return batch.with_rows(pl.DataFrame(columns)).reject(faults)

        def result() -> Schema:
            columns = {column.name: column for column in schema}
            columns |= {name: replace(one.column, name=name) for name, one in fields.items()}
            columns |= {name: call.result.column for name, call in calls.items()}
            return Schema((columns[name] for name in layout), schema.notes)

        computed_from = needed - reused
        used = computed_from.union(*(call.rows.schema.names for call in calls.values()))

        def needs(wanted: Iterable[str]) -> Names:
            return used.union(name for name in wanted if name not in names)

        if all(name in types for name in calls):
            pure = self.shareable and not calls
            return Step(result(), lambda b: make_rows(b, record(b)), pure=pure, needs=needs)
        spool = BatchSpool[dict[str, RecordedColumn]](with_bad_rows=self.rejects.tolerated > 0)
        self.cleanup.callback(spool.close)

        def hold(batch: Batch) -> Batch:
            """A row on which a function raised is rejected now, which may end the job early."""
            recorded, faults = record(batch), dict[int, Fault]()
            for each in recorded.values():
                faults = each.faults | faults
            if faults:
                recorded = {name: each.without(faults) for name, each in recorded.items()}
            kept = keep_columns(batch.reject(faults), recorded.values(), [*layout, *computed_from])
            return spool.hold(kept, recorded)

        return Step(
            result,
            hold,
            finish=lambda _: starmap(make_rows, spool.release()),
            # While the schema is to come, the later steps have not said what they want.
            needs=lambda _: needs(layout),
        )

    def _keys(self) -> list[tuple[str, str]]:
        ways = {"from": self.from_, "static": self.static, "sql": self.sql, "call": self.call}
        places = {key: at for at, key in enumerate(self.stated)}
        keys = [(how, name) for how, fields in ways.items() for name in fields]
        return sorted(keys, key=lambda key: places.get(".".join(key), len(places)))

    def _per_field(self, option: str, values: Mapping[str, str]) -> dict[str, str]:
        fields = Schema.of_text(name for _, name in self._keys())
        return fields.by_column(values, f"{self.prefix}.{option}")

    def _layout(self, schema: Schema) -> list[str]:
        """The names that come out."""
        names = [name for _, name in self._keys()]
        if self.others == "drop":
            return names
        replaced = {c.name: name for name in names if (c := schema.find(name, self.prefix))}
        kept = [replaced.get(name, name) for name in schema.names]
        return list(dict.fromkeys([*kept, *names]))

    def _call(self, name: str, type_name: str | None, schema: Schema) -> _CalledField:
        call = Call(self.call[name], f"{self.prefix}.call.{name}")
        type_key, rounding = f"{self.prefix}.type.{name}", self._rounding(name)
        result = (
            DeclaredColumn(name, schema, type_name, type_key, rounding)
            if type_name
            else InferredColumn(name, schema, rounding)
        )
        return _CalledField(call, call.rows(schema), call.caches(self.cache), result)

    def _rounding(self, name: str) -> str | None:
        return self._per_field("round", self.round).get(name) if self.round else None

    def _fields(
        self, schema: Schema, calls: Mapping[str, _CalledField], types: Mapping[str, str]
    ) -> dict[str, _Field]:
        """All but the calls. Each sees the earlier fields whose names no incoming column has."""
        fields, earlier, incoming = {}, list[tuple[str, Column]](), {*map(fold_name, schema.names)}
        for how, name in self._keys():
            if how != "call":
                # Only those that it may name, or a wide map would take quadratic time.
                text = fold_name(self.sql.get(name) or self.from_.get(name, "")).replace('""', '"')
                named = [column for spelt, column in earlier if spelt in text]
                with self._hinting_at_fields(name):
                    seen = schema.with_columns(named) if named else schema
                    fields[name] = self._field(how, name, types.get(name), seen)
            if (name in fields or name in types) and fold_name(name) not in incoming:
                column = fields[name].column if name in fields else calls[name].result.column
                earlier.append((fold_name(name), replace(column, name=name)))
        return fields

    @contextmanager
    def _hinting_at_fields(self, name: str) -> Iterator[None]:
        try:
            yield
        except MissingColumn as error:
            names = [fold_name(other) for _, other in self._keys()]
            if fold_name(error.name) in names[: names.index(fold_name(name))]:
                hint = f"To use a function's result, set {self.prefix}.type.{error.name}"
                error.args = (error.args[0], hint)
            elif fold_name(error.name) in set(names) - {fold_name(name)}:
                error.args = (error.args[0], "A field can only use those stated before it.")
            raise

    def _field(self, how: str, name: str, type_name: str | None, schema: Schema) -> _Field:
        key, type_key = f"{self.prefix}.{how}.{name}", f"{self.prefix}.type.{name}"
        if how == "sql":
            made = self._sql_field(name, schema, key)
        elif how == "from":
            made = _copy_field(schema.require(self.from_[name], key))
        else:
            made = _static_field(self.static[name])
        source = replace(made.column, name=made.column.name or name)
        if rounding := self._rounding(name):
            source = replace(source, spelling=replace(source.spelling, round=rounding))
        if not type_name:
            return made._replace(column=source)
        return _convert_field(made, source, with_type(source, type_name, type_key))

    def _sql_field(self, name: str, schema: Schema, key: str) -> _Field:
        from donkey.expressions import Expression

        expression = Expression(self.sql[name], schema, key, self.clock)
        column = expression.column
        if expression.is_number and not column.name:
            # Hints about its type and its rounding must name this step's keys, not the input's.
            column = replace(column, spelling=Spelling(prefix=self.prefix))
        return _Field(column, expression, expression.needs)


def _copy_field(column: Column) -> _Field:
    return _Field(
        column,
        lambda batch: Converted(batch.rows.get_column(column.name), {}),
        frozenset([column.name]),
    )


def _static_field(text: str) -> _Field:
    return _Field(
        Column("", untyped=True),
        lambda batch: Converted(pl.repeat(text, len(batch), dtype=pl.String, eager=True), {}),
    )


def _convert_field(made: _Field, source: Column, target: Column) -> _Field:
    conversion = Conversion(source, target)

    def values(batch: Batch) -> Converted:
        unconverted, faults = made.values(batch)
        converted, misfits = conversion(unconverted)
        return Converted(converted, misfits | faults)

    return _Field(target, values, made.needs)
