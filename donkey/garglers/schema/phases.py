"""What happens to a batch of records, in order: select, rename, transform and clean.

The transforms run in rounds: each call sees the record as the round before it left it.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property
from typing import Any

import polars as pl

from donkey.core.batch import Fault
from donkey.core.errors import did_you_mean, quote_value
from donkey.core.schema import SOMETIMES_ABSENT, Schema
from donkey.formats.avro.coercion import Coercer, member, place_without_faults
from donkey.formats.avro.forms import form_of
from donkey.formats.avro.original_bytes import Encodings
from donkey.formats.avro.types import Field, Type
from donkey.formats.avro.values import Cells, Faults, Members, Objects, Values
from donkey.formats.avro.writing import BytesForm
from donkey.garglers.schema.builtins import BuiltIn
from donkey.garglers.schema.records import FlatRecord, Records, Scope, python_values
from donkey.garglers.schema.rules import FieldData, Key, Rule, sees_record
from donkey.types import Converted
from donkey.types.lists import place_parts
from donkey.user_code.calls import fault_of


def select(records: Records) -> None:
    """Give each nested field its Scopes. Selectors see the records as they were read."""
    _select_below(records.top, cache(records.flat), records)


def _select_below(scope: Scope, rows: Callable[[], list[FlatRecord]], records: Records) -> None:
    for rule in scope.rules:
        chosen = dict.fromkeys(rule.nested, scope.at)
        if rule.selector:
            chosen = _call_selector(rule, scope, rows(), records)
        if chosen:
            scope.nested[rule] = {t: Scope(rule.nested[t], at) for t, at in chosen.items()}
            for inner in scope.nested[rule].values():
                _select_below(inner, rows, records)


def _call_selector(
    rule: Rule, scope: Scope, rows: list[FlatRecord], records: Records
) -> dict[Type, pl.Series]:
    selector, key, variables = rule.selector, rule.key, records.variables
    assert selector
    places: dict[Type, list[int]] = {record: [] for record in rule.nested}
    by_name = {name: places[t] for t in places for name in (t.label, t.name)}
    for at in scope.at.to_list():
        try:
            name = selector(key, rows[at], variables)
        except (Exception, SystemExit) as error:
            records.faults.setdefault(at, fault_of(selector, error, rule.name))
            continue
        if isinstance(name, str) and name in by_name:
            by_name[name].append(at)
        elif name is not None:
            reason = (
                f"the selector gave {quote_value(name)}, which is not a {rule.field.type.label}"
            )
            records.faults.setdefault(
                at, Fault(reason, rule.name, did_you_mean(str(name), by_name))
            )
    return {record: pl.Series(at, dtype=pl.Int64) for record, at in places.items()}


def rename(records: Records) -> None:
    _rename_field(records, records.top, None)


def _rename_field(records: Records, scope: Scope, inside: Members | None) -> None:
    """`inside` holds what the input has in this nested field."""
    fields = [rule.field for rule in scope.rules]
    for rule in scope.rules:
        field = rule.field
        found = records.find(field.name) if inside is None else member(inside, field, fields)
        for alias in field.aliases:
            if (named := records.find(alias)) is not None:
                named = named.take(scope.at)
                if found is not None and _may_be_absent(named.name, records.schema):
                    named = _fill_absent(
                        *(_as_scalars(each, field, records, scope) for each in (named, found))
                    )
                found = named
        if found is not None:
            scope.values[rule.key] = found
    for rule, scopes in scope.nested.items():
        for inner in scopes.values():
            members = Members({}, {})
            if _holds_records(outer := scope.own(rule)):
                members = outer.take(scope.at.search_sorted(inner.at)).members()
                records.add_faults(members.faults, inner)
            _rename_field(records, inner, members)


def _holds_records(values: Values) -> bool:
    """A column of plain text that shares a nested field's name is not its source."""
    if not isinstance(values, Cells) or values.column.json or values.column.dtype.is_nested():
        return True
    return values.column.untyped and values.series.str.starts_with("{").any()


def _may_be_absent(name: str, schema: Schema) -> bool:
    """Any member of a nested column may be, as `parent.child` is no column of its own."""
    is_member = "." in name and name not in schema.names
    return is_member or name in schema.notes.get(SOMETIMES_ABSENT, ())


def _as_scalars(values: Values, field: Field, records: Records, scope: Scope) -> Values:
    """Of two XML elements that feed one plain field, only one may have become a list."""
    if not isinstance(values, Cells) or any(choice.nested for choice in field.type.choices):
        return values
    scalars, faults = values.scalars()
    records.add_faults(faults, scope)
    return scalars


def _fill_absent(values: Values, fallback: Values) -> Values:
    """For a column that some records leave out, whose nulls stand for that."""
    if (
        isinstance(values, Cells)
        and isinstance(fallback, Cells)
        and values.column == replace(fallback.column, name=values.name)
    ):
        return replace(values, series=values.series.zip_with(values.present(), fallback.series))
    objects = values.as_objects()
    rows = zip(values.present(), objects.values, fallback.as_objects().values, strict=True)
    return replace(objects, values=[own if there else other for there, own, other in rows])


Others = dict[Key, dict[int, Any]]
"""What a function set besides its own field: for each key, the values by row."""


def transform(records: Records, forgive: Callable[[str], None] | None) -> None:
    scopes = list(records.top.walk())
    for phase in range(max(len(rule.transforms) for scope in scopes for rule in scope.rules)):
        before = _Before(records)
        changes: list[tuple[Scope, Key, Values, Others]] = []
        for scope in scopes:
            for rule in scope.rules:
                function = rule.transforms[phase] if phase < len(rule.transforms) else None
                if isinstance(function, BuiltIn):
                    values, faults = function.apply(scope.own(rule), _Context(records, scope))
                    if faults and forgive and not rule.field.required:
                        forgive(values.name)
                    else:
                        records.add_faults(faults, scope)
                    changes.append((scope, rule.key, values, {}))
                elif function:
                    changes.append(
                        (scope, rule.key, *_call_transform(function, rule, scope, before))
                    )
        for scope, key, values, others in changes:
            scope.values[key] = values
            for other, by_row in others.items():
                _set(records, other, by_row)


@dataclass(frozen=True)
class _Context:
    records: Records
    scope: Scope

    @property
    def variables(self) -> Mapping[str, Any]:
        return self.records.variables

    def column(self, name: str) -> Values:
        if (found := self.records.find(name)) is not None:
            return found.take(self.scope.at)
        fields = [rule.field.name for rule in self.scope.rules + self.records.top.rules]
        if name not in fields:
            near = did_you_mean(name, [*self.records.schema.names, *fields])
            self.records.note(f"copyFrom({name}) names no column, and gives null. {near}".strip())
        return Cells.nulls(name, len(self.scope.at))


class _Before:
    """The arguments of users' functions in one phase, made if one is called."""

    def __init__(self, records: Records) -> None:
        self.records = records

    @cached_property
    def rows(self) -> list[FlatRecord]:
        return self.records.flat()

    @cached_property
    def schemas(self) -> list[dict[Key, FieldData]]:
        """Each row's flat schema. Rows with the same nested schemas share one."""
        top, *nested = self.records.top.walk()
        schemas = [_flat_schema(top)] * len(top.at)
        for scope in nested:
            extended: dict[int, tuple[object, dict[Key, FieldData]]] = {}
            for at in scope.at.to_list():
                old = schemas[at]
                if id(old) not in extended:
                    extended[id(old)] = old, old | _flat_schema(scope)
                schemas[at] = extended[id(old)][1]
        return schemas


def _flat_schema(scope: Scope) -> dict[Key, FieldData]:
    return {rule.key: rule.data for rule in scope.rules if not rule.selector}


def _call_transform(
    function: Callable[..., Any], rule: Rule, scope: Scope, before: _Before
) -> tuple[Values, Others]:
    own, faults = scope.own(rule), before.records.faults
    schemas, variables = before.schemas, before.records.variables
    # Making the records costs more than most functions do.
    rows: Sequence[Any] = before.rows if sees_record(function) else [None] * len(schemas)
    results: list[Any] = []
    others: Others = {}
    for at, value in zip(scope.at.to_list(), python_values(own), strict=True):
        try:
            result = None if at in faults else function(value, rows[at], schemas[at], variables)
        except (Exception, SystemExit) as error:
            result, faults[at] = None, fault_of(function, error, rule.name)
        if type(result) is tuple:
            if len(result) == 2 and isinstance(result[1], dict):
                for key, other in result[1].items():
                    others.setdefault(key if type(key) is tuple else (key,), {})[at] = other
                result = result[0]
            else:
                reason = "the function gave a tuple that is not (value, {key: other value})"
                result, faults[at] = None, Fault(reason, rule.name)
        results.append(result)
    return Objects(results, rule.name, replace(own.spelling, format=None)), others


def _set(records: Records, key: Key, by_row: dict[int, Any]) -> None:
    holders = [p for p in records.top.walk() if any(rule.key == key for rule in p.rules)]
    for scope in holders or [records.top]:
        old = scope.values.get(key) or Cells.nulls(".".join(map(str, key)), len(scope.at))
        objects = old.as_objects()
        pairs = zip(scope.at.to_list(), objects.values, strict=True)
        scope.values[key] = replace(objects, values=[by_row.get(at, value) for at, value in pairs])


def clean(
    records: Records, forgive: Callable[[str], None] | None
) -> tuple[pl.DataFrame, Encodings]:
    columns, encodings = {}, {}
    for rule in records.top.rules:
        name, type_ = rule.field.name, rule.field.type
        coercer = Coercer(form_of(type_), defaults_fill_nulls=True, forgive=forgive)
        columns[name], faults = _field(rule, records.top, coercer)
        records.add_faults(faults, records.top)
        if type_.dtype is None:
            encoded, _ = _field(rule, records.top, replace(coercer, form=BytesForm()))
            encodings[name] = type_, encoded
    return pl.DataFrame(columns), encodings


def _field(rule: Rule, scope: Scope, coercer: Coercer) -> Converted:
    length, type_ = len(scope.at), rule.field.type
    if rule not in scope.nested or rule.transforms:
        given, last = (
            scope.values.get(rule.key),
            next(filter(None, reversed(rule.transforms)), None),
        )
        built_in = last.name if isinstance(last, BuiltIn) else None
        if built_in == "toNull":
            coercer = replace(coercer, defaults_fill_nulls=False)
        if built_in == "toFloat" and type_.dtype == pl.Float32 and isinstance(given, Cells):
            given = given.to_nearest()
        return coercer.field(given, rule.field, length)
    pieces = []
    faults: Faults = {}
    for record, inner in scope.nested[rule].items():
        fields = {each.field.name: _field(each, inner, coercer) for each in inner.rules}
        values, bad = coercer.record(fields, len(inner.at))
        at = scope.at.search_sorted(inner.at)
        if not (rule.selector or rule.field.required):
            there = _find_present(rule, scope)
            values, at = values.filter(there), at.filter(there)
            places = there.cum_sum()
            bad = {places[row] - 1: fault for row, fault in bad.items() if there[row]}
        values, bad = place_without_faults(
            Converted(coercer.branch(values, record, type_), bad), at, length
        )
        pieces.append((values.drop_nulls(), values.is_not_null().arg_true()))
        faults |= bad
    return coercer.settle_field(
        Converted(place_parts(pieces, length), faults), rule.field, rule.name
    )


def _find_present(rule: Rule, scope: Scope) -> pl.Series:
    """With no selector, an optional record is there if anything in it is."""
    given = scope.own(rule).present()
    for inner in scope.nested.get(rule, {}).values():
        for each in inner.rules:
            given.scatter(scope.at.search_sorted(inner.at.filter(_find_present(each, inner))), True)
    return given
