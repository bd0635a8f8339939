"""What a user's function gives for one field becomes a column."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import date, datetime, time
from decimal import Decimal
from functools import cached_property
from itertools import compress
from operator import is_
from types import NoneType
from typing import Any

import polars as pl

from donkey.core.schema import Column, Schema
from donkey.types import Converted, convert
from donkey.types.names import type_name, typed
from donkey.types.objects import NUMBERS, column_for, infer_series, series_of, values_of
from donkey.user_code.calls import UNCHANGING

JSON_SCALARS = {str, bool, NoneType, *NUMBERS}
SPELLABLE = {*JSON_SCALARS, date, datetime, time}
SEQUENCES, MAPPINGS = (list, tuple), (dict, Mapping)


@dataclass(frozen=True)
class Given:
    """The rows that the function was given, and each column's Python values."""

    schema: Schema
    rows: pl.DataFrame
    values: dict[str, list[Any]]

    def filter(self, keep: list[bool]) -> "Given":
        values = {name: list(compress(each, keep)) for name, each in self.values.items()}
        return Given(self.schema, self.rows.filter(pl.Series(keep)), values)

    def snapshot(self, result: Any) -> Any:
        """A result as it stands now. A cell that is passed on stays itself, for `is_passed`."""
        if id(result) in self._nested_cells:
            return result
        if isinstance(result, SEQUENCES):
            is_flat = UNCHANGING.issuperset(map(type, result))
            return list(result if is_flat else map(self.snapshot, result))
        if not isinstance(result, MAPPINGS):
            return result
        if UNCHANGING.issuperset(map(type, result.values())):
            return dict(result)
        return {key: self.snapshot(value) for key, value in result.items()}

    def shallow_snapshot(self, row: Any) -> Any:
        """For a row in which a list or a dict would be a fault, whatever became of it."""
        return {**row} if isinstance(row, dict) else self.snapshot(row)

    @cached_property
    def _nested_cells(self) -> set[int]:
        return {id(cell) for c in self.schema if _changeable(c) for cell in self.values[c.name]}

    def is_passed(self, column: Column, values: list[Any]) -> bool:
        """Whether these are the very values of that input column."""
        if (own := self.values.get(column.name)) is None:
            return False
        if column.dtype == pl.String and not column.json:
            try:
                return values == own
            except ValueError:  # an array has no one truth
                return False
        return all(map(is_, values, own))


class ResultColumn:
    """Its type is declared, or else fixed by the first rows. Later values are held to it."""

    def __init__(
        self,
        name: str,
        schema: Schema,
        stated_type: str | None,
        key: str,
        hint: str,
        rounding: str | None = None,
    ) -> None:
        self.name, self.input, self.hint = name, schema, hint
        self.source = next((column for column in schema if column.name == name), None)
        """The input column that it may pass on."""
        self.declared = bool(stated_type)
        self.rounding = rounding
        self.column = typed(self._as_source(), stated_type, key) if stated_type else None

    def settled(self) -> Column:
        return self._rounded(self.column or self._as_source())

    @property
    def takes_nested(self) -> bool:
        column = self.column or self._as_source()
        return _changeable(column) or (self.declared and column.dtype == pl.String)

    def series(self, values: list[Any], given: Given) -> Converted:
        if self.column is None:
            self.column = self._first(values, given)
        column, source = self.column, self.source
        if source and self.declared and not _changeable(source) and given.is_passed(source, values):
            return convert(given.rows.get_column(source.name), self._rounded(source), column)
        if not source or (source.dtype, source.json) != (column.dtype, column.json):
            return self._held(values, column)
        original = given.rows.get_column(source.name).alias(self.name)
        if not _changeable(source) and given.is_passed(source, values):
            return Converted(original, {})
        if not _changeable(source) and not source.dtype.is_temporal():
            return self._held(values, column)
        # Python loses nanoseconds and the spelling of JSON, so unchanged cells are taken as read.
        fresh = values_of(original, source)
        same = [_same(value, old) for value, old in zip(values, fresh, strict=True)]
        changed = [None if kept else value for value, kept in zip(values, same, strict=True)]
        held, faults = self._held(changed, column)
        return Converted(original.zip_with(pl.Series(same), held), faults)

    def _rounded(self, column: Column) -> Column:
        rounding = self.rounding or column.spelling.round
        return replace(column, spelling=replace(column.spelling, round=rounding))

    def _as_source(self) -> Column:
        return (
            replace(self.source, name=self.name) if self.source else Column(self.name, untyped=True)
        )

    def _first(self, values: list[Any], given: Given) -> Column:
        kinds = set(map(type, values))
        mixed = str in kinds and kinds <= SPELLABLE  # as "n/a" beside 12
        if mixed and not self.source and kinds - {str, NoneType} and kinds <= JSON_SCALARS:
            return Column(self.name, json=True, mixed=True)
        found = column_for(self.name, [v for v in values if type(v) is str] if mixed else values)
        if not found.untyped:
            candidates = [self.source, *self.input] if self.source else self.input
            passed = (column for column in candidates if given.is_passed(column, values))
            self.source = next(passed, self.source)
        if not (source := self.source):
            return replace(found, untyped=found.dtype == pl.String and not found.json)
        kept = replace(source, name=self.name)
        if found.untyped or (not _changeable(source) and given.is_passed(source, values)):
            return kept
        if _changeable(source) or source.dtype.is_temporal() or source.dtype == pl.String:
            alike = found.dtype.base_type() == source.dtype.base_type() and not found.json
            if not series_of(values, kept).faults or (alike and source.dtype == pl.String):
                return kept
        if isinstance(source.dtype, pl.Decimal) and isinstance(found.dtype, pl.Decimal):
            scale = max(source.dtype.scale, found.dtype.scale)
            return replace(found, dtype=pl.Decimal(found.dtype.precision, scale))
        return found

    def _held(self, values: Sequence[Any], column: Column) -> Converted:
        if not self.declared:
            hint = f"Its first rows made it {type_name(column)}. {self.hint}"
            _, series, faults = series_of(values, column, hint)
            if faults and _takes_any_text(column):
                at = [at for at in faults if type(values[at]) in SPELLABLE - {str}]
                spelt, misfits = self._converted([values[n] for n in at], column)
                series = series.scatter(at, spelt)
                for n, position in enumerate(at):
                    if n not in misfits:
                        del faults[position]
            return Converted(series, faults)
        if column.json or (column.dtype == pl.String and set(map(type, values)) <= {str, NoneType}):
            return Converted(*series_of(values, column)[1:])
        return self._converted(values, column)

    def _converted(self, values: Sequence[Any], column: Column) -> Converted:
        """A declared type is asked for, so text is read as it, and anything may become text."""
        kinds = set(map(type, values)) - {NoneType}
        if len(kinds) == 1 and kinds <= {str, date, *NUMBERS}:
            converted, faults = _one_kind(values, kinds.pop(), self._rounded(column))
            return Converted(converted.alias(self.name), faults)
        groups: dict[Any, list[int]] = defaultdict(list)
        for at, value in enumerate(values):
            if value is not None:
                groups[_kind(value)].append(at)
        series = pl.Series(self.name, dtype=column.dtype).clear(len(values))
        faults = {}
        for places in groups.values():
            group = [values[at] for at in places]
            converted, misfits = _one_kind(group, type(group[0]), self._rounded(column))
            series.scatter(places, converted)
            faults |= {places[at]: fault for at, fault in misfits.items()}
        return Converted(series, faults)


def _takes_any_text(column: Column) -> bool:
    """Whether a number or a date, written the standard way, would be read back as itself."""
    return column.untyped and (column.spelling.format, column.spelling.decimal) == (None, ".")


def _one_kind(values: Sequence[Any], kind: type, column: Column) -> Converted:
    if column.dtype == pl.String and kind in (int, Decimal):
        texts = [None if value is None else str(Decimal(value)) for value in values]
        return Converted(pl.Series(texts, dtype=pl.String), {})
    rounds = column.spelling.round and column.dtype.is_numeric() and kind in NUMBERS
    if column.dtype != pl.String and not issubclass(kind, str) and not rounds:
        return Converted(*series_of(values, column)[1:])
    found, series, faults = infer_series(column.name, values)
    converted, more = convert(series, replace(found, spelling=column.spelling), column)
    return Converted(converted, more | faults)


def _kind(value: Any) -> Any:
    return type(value), getattr(value, "tzinfo", None) is None


def _changeable(column: Column) -> bool:
    """Whether a function can change its values in place."""
    return column.json or column.dtype.is_nested()


def _same(value: Any, other: Any) -> bool:
    """`==` would take 1 for true."""
    return type(value) is type(other) and repr(value) == repr(other)
