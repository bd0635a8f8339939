"""Transform, in phases: each call sees the record as the phase before it left it."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from donkey.core.batch import Fault
from donkey.core.errors import did_you_mean
from donkey.formats.avro.values import Cells, Objects, Values
from donkey.garglers.schema.builtins import BuiltIn
from donkey.garglers.schema.records import FlatRecord, Part, Records, python_values
from donkey.garglers.schema.rules import FieldData, Key, Rule, sees_record
from donkey.user_code.calls import fault_of

Others = dict[Key, dict[int, Any]]
"""What a function set besides its own field: for each key, the values by row."""


def transform(records: Records, forgive: Callable[[str], None] | None) -> None:
    parts = list(records.top.walk())
    for phase in range(max(len(rule.transforms) for part in parts for rule in part.rules)):
        before = _Before(records)
        changes: list[tuple[Part, Key, Values, Others]] = []
        for part in parts:
            for rule in part.rules:
                function = rule.transforms[phase] if phase < len(rule.transforms) else None
                if isinstance(function, BuiltIn):
                    values, faults = function.apply(part.own(rule), _Context(records, part))
                    if faults and forgive and not rule.field.required:
                        forgive(values.name)
                    else:
                        records.blame(faults, part)
                    changes.append((part, rule.key, values, {}))
                elif function:
                    changes.append((part, rule.key, *_called(function, rule, part, before)))
        for part, key, values, others in changes:
            part.values[key] = values
            for other, by_row in others.items():
                _set(records, other, by_row)


@dataclass(frozen=True)
class _Context:
    records: Records
    part: Part

    @property
    def variables(self) -> Mapping[str, Any]:
        return self.records.variables

    def column(self, name: str) -> Values:
        if (found := self.records.find(name)) is not None:
            return found.take(self.part.at)
        fields = [rule.field.name for rule in self.part.rules + self.records.top.rules]
        if name not in fields:
            near = did_you_mean(name, [*self.records.schema.names, *fields])
            self.records.tell(f"copyFrom({name}) names no column, and gives null. {near}".strip())
        return Cells.nulls(name, len(self.part.at))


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
        for part in nested:
            extended: dict[int, tuple[object, dict[Key, FieldData]]] = {}
            for at in part.at.to_list():
                old = schemas[at]
                if id(old) not in extended:
                    extended[id(old)] = old, old | _flat_schema(part)
                schemas[at] = extended[id(old)][1]
        return schemas


def _flat_schema(part: Part) -> dict[Key, FieldData]:
    return {rule.key: rule.data for rule in part.rules if not rule.selector}


def _called(
    function: Callable[..., Any], rule: Rule, part: Part, before: _Before
) -> tuple[Values, Others]:
    own, faults = part.own(rule), before.records.faults
    schemas, variables = before.schemas, before.records.variables
    # Making the records costs more than most functions do.
    rows: Sequence[Any] = before.rows if sees_record(function) else [None] * len(schemas)
    results: list[Any] = []
    others: Others = {}
    for at, value in zip(part.at.to_list(), python_values(own), strict=True):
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
    for part in holders or [records.top]:
        old = part.values.get(key) or Cells.nulls(".".join(map(str, key)), len(part.at))
        objects = old.as_objects()
        pairs = zip(part.at.to_list(), objects.values, strict=True)
        part.values[key] = replace(objects, values=[by_row.get(at, value) for at, value in pairs])
