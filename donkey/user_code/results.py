"""Python values become a column, whose type is declared or else fits them all.

The values are recorded a batch at a time. Without a declared type, the column is known only after
the last, so that it does not depend on where a batch ends.
"""

from collections import defaultdict
from collections.abc import Container, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import date
from decimal import Decimal
from functools import cached_property
from operator import is_
from types import NoneType
from typing import Any, NamedTuple

import polars as pl

from donkey.core.batch import Batch, Fault
from donkey.core.schema import Column, Schema
from donkey.types import Converted, convert
from donkey.types.names import type_name, with_type
from donkey.types.object_checks import NUMBERS
from donkey.types.objects import infer_series, series_of, values_of
from donkey.user_code.calls import IMMUTABLE
from donkey.user_code.inference import (
    SPELLABLE,
    infer_column,
    kind_of,
    pick_examples,
    to_builtins,
)

SEQUENCES, MAPPINGS = (list, tuple), (dict, Mapping)


@dataclass(frozen=True)
class Arguments:
    """The rows that a function was called with, and the Python values that it may pass on."""

    schema: Schema
    rows: pl.DataFrame
    values: dict[str, list[Any]]

    @classmethod
    def of(cls, schema: Schema, batch: Batch, passable: Iterable[Column]) -> "Arguments":
        """Holding all of a batch's values is slow, so it has only the columns that may pass."""
        names = {column.name for column in passable}
        held = [column for column in schema if column.name in names or _is_mutable(column)]
        values = {c.name: values_of(batch.rows.get_column(c.name), c) for c in held}
        return cls(schema, batch.rows, values)

    def take(self, positions: list[int]) -> "Arguments":
        values = {name: [each[at] for at in positions] for name, each in self.values.items()}
        return Arguments(
            self.schema, self.rows.gather(pl.Series(positions, dtype=pl.UInt32)), values
        )

    def snapshot(self, result: Any) -> Any:
        """A result as it stands now. A cell that is passed on stays itself, for `is_passed`."""
        if isinstance(result, dict) and IMMUTABLE.issuperset(map(type, result.values())):
            return result if id(result) in self._nested_cells else dict(result)
        if id(result) in self._nested_cells:
            return result
        if isinstance(result, SEQUENCES):
            is_flat = IMMUTABLE.issuperset(map(type, result))
            return list(result if is_flat else map(self.snapshot, result))
        if isinstance(result, MAPPINGS):
            pairs = result.items()
            return {k: v if type(v) in IMMUTABLE else self.snapshot(v) for k, v in pairs}
        return result

    @cached_property
    def _nested_cells(self) -> set[int]:
        return {id(cell) for c in self.schema if _is_mutable(c) for cell in self.values[c.name]}

    def is_passed(self, column: Column, values: list[Any]) -> bool:
        """Whether these are the very values of that input column."""
        if (own := self.values.get(column.name)) is None:
            return False
        if column.dtype == pl.String and not column.json:
            try:
                return values == own
            except (TypeError, ValueError):  # an array, or pandas' NA, has no one truth
                return False
        return all(map(is_, values, own))


NO_ARGUMENTS = Arguments(Schema([]), pl.DataFrame(), {})


class RecordedColumn(NamedTuple):
    """One batch's values, in a form that can wait on disk."""

    values: list[Any]
    faults: dict[int, Fault]
    passed: Column | None = None
    """The input column that holds the values, in place of `values`."""
    needs: tuple[str, ...] = ()
    """The input columns that `to_series` may look at."""

    def without(self, positions: Container[int]) -> "RecordedColumn":
        """Less these rows, which include all that have faults."""
        values = [value for at, value in enumerate(self.values) if at not in positions]
        return self._replace(values=values, faults={})


class InferredColumn:
    """`record` every batch, and only then ask for `column` and `to_series`."""

    def __init__(self, name: str, schema: Schema, rounding: str | None = None) -> None:
        self.name, self._rounding = name, rounding
        self._namesake = next((column for column in schema if column.name == name), None)
        self.sources = sorted(schema, key=lambda column: column is not self._namesake)
        """The input columns whose type it could still keep."""
        self._examples: list[Any] = []

    def record(self, values: list[Any], arguments: Arguments = NO_ARGUMENTS) -> RecordedColumn:
        passed = [column for column in self.sources if arguments.is_passed(column, values)]
        unchanged = next((column for column in passed if not _is_mutable(column)), None)
        values, faults = (values, {}) if unchanged else to_builtins(values, self.name)
        self.sources = [c for c in self.sources if self._can_keep(c, c in passed, values)]
        if unchanged and unchanged.dtype == pl.String:  # Any text is as good an example as another.
            values = arguments.rows.get_column(unchanged.name).drop_nulls().head(1).to_list()
        self._examples = pick_examples(values, self._examples)
        needs = tuple(column.name for column in self.sources)
        return RecordedColumn([] if unchanged else values, faults, unchanged, needs)

    def record_absence(self, filled: set[str]) -> None:
        """Some rows lacked this key, so it passes on no input column that they filled."""
        self.sources = [c for c in self.sources if self._can_keep(c, c.name not in filled, [])]

    @cached_property
    def column(self) -> Column:
        return _with_rounding(replace(self._infer(), name=self.name), self._rounding)

    def to_series(self, recorded: RecordedColumn, rows: pl.DataFrame) -> Converted:
        """`rows` are those that the function was called with."""
        source, (values, faults, passed, _) = self._source, recorded
        if passed and source:
            return Converted(rows.get_column(source.name).alias(self.name), {})
        if passed:
            values = values_of(rows.get_column(passed.name), passed)
        if source and (_is_mutable(source) or source.dtype.is_temporal()):
            series, misfits = _keep_unchanged(values, rows, source, self.column)
        else:
            series, misfits = self._convert(values)
        return Converted(series.alias(self.name), misfits | faults)

    @property
    def _source(self) -> Column | None:
        """Nulls alone are no sign that a column was passed on under another name."""
        kept = (c for c in self.sources if self._examples or c is self._namesake)
        return next(kept, None)

    def _can_keep(self, column: Column, is_passed: bool, values: list[Any]) -> bool:
        if is_passed and not _is_mutable(column):
            return True
        may_change = _is_mutable(column) or column.dtype.is_temporal()
        if may_change and (is_passed or column is self._namesake):
            return not series_of(values, column).faults
        return False

    def _infer(self) -> Column:
        if self._source:
            return self._source
        found, old = infer_column(self.name, self._examples), self._namesake
        if not old:
            return found
        kinds = set(map(type, self._examples))
        is_text = old.dtype == pl.String and not old.json and str in kinds and kinds <= SPELLABLE
        if is_text or not kinds:
            return old
        if isinstance(old.dtype, pl.Decimal) and isinstance(found.dtype, pl.Decimal):
            scale = max(old.dtype.scale, found.dtype.scale)
            return replace(found, dtype=pl.Decimal(found.dtype.precision, scale))
        return found

    def _convert(self, values: list[Any]) -> Converted:
        column = self.column
        hint = f"The other values make it {type_name(column)}."
        _, series, faults = series_of(values, column, hint)
        # A number or a date joins text if, written the standard way, it is read back as itself.
        if faults and column.untyped and not column.spelling.format:
            at = [at for at in faults if type(values[at]) in SPELLABLE - {str}]
            if at and column.spelling.decimal == ".":
                texts, misfits = _convert_to_declared([values[n] for n in at], column)
                series = series.scatter(at, texts)
                for position in (position for n, position in enumerate(at) if n not in misfits):
                    del faults[position]
        return Converted(series, faults)


class DeclaredColumn:
    """Its type is asked for, so text is read as it, and anything may become text."""

    def __init__(
        self, name: str, schema: Schema, type_: str, key: str, rounding: str | None = None
    ) -> None:
        self.name, self._rounding = name, rounding
        self._namesake = next((column for column in schema if column.name == name), None)
        self.sources = [self._namesake] if self._namesake else []
        untyped = self._namesake or Column(name, untyped=True)
        self.column = _with_rounding(with_type(untyped, type_, key), rounding)

    def record(self, values: list[Any], arguments: Arguments) -> RecordedColumn:
        source = self._namesake
        needs = (source.name,) if source else ()
        if source and not _is_mutable(source) and arguments.is_passed(source, values):
            return RecordedColumn([], {}, source, needs)
        return RecordedColumn(*to_builtins(values, self.name), None, needs)

    def to_series(self, recorded: RecordedColumn, rows: pl.DataFrame) -> Converted:
        source, column, (values, faults, passed, _) = self._namesake, self.column, recorded
        if passed:
            passed = _with_rounding(passed, self._rounding)
            return convert(rows.get_column(passed.name), passed, column)
        same_type = source and (source.dtype, source.json) == (column.dtype, column.json)
        if source and same_type and (_is_mutable(source) or source.dtype.is_temporal()):
            series, misfits = _keep_unchanged(values, rows, source, column)
        else:
            series, misfits = _convert_to_declared(values, column)
        return Converted(series.alias(self.name), misfits | faults)


ResultColumn = InferredColumn | DeclaredColumn


def keep_columns(
    batch: Batch, recorded: Iterable[RecordedColumn], others: Iterable[str] = ()
) -> Batch:
    """Only the input columns that are still needed, since the batch may wait on disk."""
    names = {*others, *(name for each in recorded for name in each.needs)}
    kept = {values.name: values for values in batch.rows if values.name in names}
    return batch.with_rows(pl.DataFrame(kept or None, height=len(batch)))


def _keep_unchanged(
    values: list[Any], rows: pl.DataFrame, source: Column, column: Column
) -> Converted:
    """Python loses nanoseconds and the spelling of JSON, so unchanged cells are taken as read."""
    original = rows.get_column(source.name).alias("_")
    same = list(map(_is_same, values, values_of(original, source)))
    changed = [None if kept else value for value, kept in zip(values, same, strict=True)]
    series, faults = _convert_to_declared(changed, column)
    return Converted(original.zip_with(pl.Series(same), series.alias("_")), faults)


def _convert_to_declared(values: Sequence[Any], column: Column) -> Converted:
    kinds = set(map(type, values)) - {NoneType}
    if column.json or (column.dtype == pl.String and kinds <= {str}):
        return Converted(*series_of(values, column)[1:])
    if len(kinds) == 1 and kinds <= {str, date, *NUMBERS}:
        return _convert_one_kind(values, kinds.pop(), column)
    groups: dict[Any, list[int]] = defaultdict(list)
    for at, value in enumerate(values):
        if value is not None:
            groups[kind_of(value)].append(at)
    if column.dtype.is_nested() and kinds <= {list, dict}:
        return Converted(*series_of(values, column)[1:])
    series = pl.Series(dtype=column.dtype).clear(len(values))
    faults: dict[int, Fault] = {}
    for places in groups.values():
        group = [values[at] for at in places]
        converted, misfits = _convert_one_kind(group, type(group[0]), column)
        series.scatter(places, converted)
        faults |= {places[at]: fault for at, fault in misfits.items()}
    return Converted(series, faults)


def _convert_one_kind(values: Sequence[Any], kind: type, column: Column) -> Converted:
    if column.dtype == pl.String and kind in (int, Decimal):
        texts = [None if value is None else str(Decimal(value)) for value in values]
        return Converted(pl.Series(texts, dtype=pl.String), {})
    rounds = column.spelling.round and column.dtype.is_numeric() and kind in NUMBERS
    if column.dtype != pl.String and kind is not str and not rounds:
        return Converted(*series_of(values, column)[1:])
    found, series, faults = infer_series(column.name, values)
    converted, more = convert(series, replace(found, spelling=column.spelling), column)
    return Converted(converted, more | faults)


def _with_rounding(column: Column, rounding: str | None) -> Column:
    spelling = replace(column.spelling, round=rounding or column.spelling.round)
    return replace(column, spelling=spelling)


def _is_mutable(column: Column) -> bool:
    """Whether a function can change its values in place."""
    return column.json or column.dtype.is_nested()


def _is_same(value: Any, other: Any) -> bool:
    """`==` would take 1 for true."""
    return type(value) is type(other) and repr(value) == repr(other)
