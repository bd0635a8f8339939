"""Coercing values to an Avro type, exactly, a column at a time."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import date, datetime, time
from decimal import Decimal
from typing import Any

import polars as pl

from donkey.core.batch import Fault, faultless, positions
from donkey.core.errors import ColumnError, ConfigError, did_you_mean, quote_value
from donkey.core.schema import Spelling
from donkey.formats.avro import scalars
from donkey.formats.avro.forms import Form
from donkey.formats.avro.types import Field, Type
from donkey.formats.avro.values import Cells, Faults, Members, Objects, Values, by_kind, faults_at
from donkey.types import Converted
from donkey.types.json_values import MOST_DEPTH, Number
from donkey.types.lists import owners, place_parts, place_values
from donkey.types.object_checks import to_builtin

NEVER, CONVERTED, NEAR, OWN, BEST = range(5)
OWN_KINDS: dict[type, tuple[str, ...]] = {
    bool: ("boolean",),
    int: ("int", "long"),
    float: ("double", "float"),
    Decimal: ("decimal",),
    str: ("string", "enum", "uuid"),
    bytes: ("bytes", "fixed"),
    date: ("date",),
    time: ("time",),
    datetime: ("timestamp", "local"),
    list: ("array",),
}
NUMBERS = ("int", "long", "float", "double", "decimal")


@dataclass(frozen=True)
class Coercer:
    form: Form
    defaults_fill_nulls: bool = False
    """Whether a default stands in for a null even where the field allows null."""
    forgive: Callable[[str], None] | None = None
    """If set, a bad value in a field that can do without it is dropped, and this is told where."""
    depth: int = 0

    def field(self, values: Values | None, field: Field, length: int) -> Converted:
        """`values` is None where the input has no such column."""
        given = Cells.nulls(field.name, length) if values is None else values
        coercer = replace(self, defaults_fill_nulls=True) if values is None else self
        if isinstance(given, Cells) and given.from_xml and field.type.kind == "array":
            # XML has no way to write an empty list but to write nothing.
            field = replace(field, stated={"default": [], **field.stated})
        return coercer.settle_field(self._coerce_nullable(given, field.type), field, given.name)

    def settle_field(self, coerced: Converted, field: Field, name: str) -> Converted:
        """Decide what becomes of the nulls and the faults among a field's coerced values."""
        values, faults = coerced
        nullable = field.type.nullable
        if field.default is not None and (self.defaults_fill_nulls or not nullable):
            missing = values.is_null()
            if nullable and faults:
                missing.scatter(list(faults), False)
            if missing.any():
                default = self.default(field).new_from_index(0, missing.arg_true().len())
                kept = (values.filter(~missing), (~missing).arg_true())
                values = place_parts([kept, (default, missing.arg_true())], len(values))
        if faults and self.forgive and not field.required:
            self.forgive(name)
            faults = {}
        return self._settle_nulls(Converted(values, faults), field.type, name)

    def default(self, field: Field) -> pl.Series:
        stated = Objects([_default_value(field.default, field.type)], field.name, Spelling())
        values, faults = Coercer(self.form, depth=self.depth)._coerce_nullable(stated, field.type)
        if faults or values.has_nulls():
            reason = faults[0].reason if faults else f"it is not a {field.type.label}"
            hint = "For no value, write null without quotes." if field.default == "null" else ""
            raise ConfigError(f"the default of the field {field.name} is wrong: {reason}", hint)
        return values

    def record(self, fields: Mapping[str, Converted], length: int) -> Converted:
        faults: Faults = {}
        for coerced in fields.values():
            faults = coerced.faults | faults
        values = self.form.record(
            {name: coerced.values for name, coerced in fields.items()}, length
        )
        return Converted(values, faults)

    def branch(self, values: pl.Series, choice: Type, type_: Type) -> pl.Series:
        return values if choice is type_ else self.form.branch(values, type_.inner.index(choice))

    def nulls(self, type_: Type, length: int) -> pl.Series:
        return pl.Series(dtype=self.form.dtype(type_)).clear(length)

    def _settle_nulls(self, coerced: Converted, type_: Type, name: str) -> Converted:
        values, faults = coerced
        if type_.nullable:
            return Converted(self.form.with_nulls(values, type_), faults)
        if not values.has_nulls():
            return coerced
        fault = Fault(
            f"there is no value, and the schema's type is {type_.label}",
            name,
            'To allow that, use an Avro schema that gives the field a "null" or a "default".',
        )
        return Converted(values, dict.fromkeys(values.is_null().arg_true(), fault) | faults)

    def _coerce_nullable(self, values: Values, type_: Type) -> Converted:
        """Null gives null, whatever the type. So does a fault."""
        if len(type_.choices) == 1 and type_.kind == "union":
            coerced, faults = self._coerce_nullable(values, type_.choices[0])
            return Converted(self.branch(coerced, type_.choices[0], type_), faults)
        if type_.choices and not type_.nested:
            coerced, faults = by_kind(values, lambda cells: scalars.coerce_scalars(cells, type_))
            return Converted(self.form.scalar(coerced, type_), faults)
        at = values.present().arg_true()
        if at.is_empty() or not type_.choices or self.depth > MOST_DEPTH:
            reason = f"is nested more than {MOST_DEPTH} deep" if type_.choices else "is not null"
            fault = Fault(f"the value {reason}", values.name)
            return Converted(self.nulls(type_, len(values)), dict.fromkeys(at, fault))
        deeper = replace(self, depth=self.depth + (type_.kind != "union"))
        by_type = {"record": deeper._coerce_records, "union": deeper._coerce_unions}
        coerce = by_type.get(type_.kind, deeper._coerce_items)
        return place_without_faults(coerce(values.take(at), type_), at, len(values))

    def _coerce_records(self, values: Values, type_: Type) -> Converted:
        members = values.members()
        fields = {
            f.name: self.field(member(members, f, type_.fields), f, len(values))
            for f in type_.fields
        }
        coerced, faults = self.record(fields, len(values))
        return Converted(coerced, faults | members.faults)

    def _coerce_items(self, values: Values, type_: Type) -> Converted:
        inner = type_.inner[0]
        found = _unwrap_list(values, type_).items(keyed=type_.kind == "map")
        items, faults = self._settle_nulls(
            self._coerce_nullable(found.values, inner), inner, values.name
        )
        lengths = found.lengths.fill_null(0)
        if found.keys is None:
            coerced = self.form.array(lengths, items)
        else:
            coerced = self.form.map(lengths, found.keys.fill_null(""), items)
        return Converted(
            coerced, (faults_at(faults, owners(lengths)) if faults else {}) | found.faults
        )

    def _coerce_unions(self, values: Values, union: Type) -> Converted:
        if isinstance(values, Cells) and values.column.json:
            values = values.as_objects()
        strict = replace(self, forgive=None)
        left, reasons = values.present(), dict[int, Fault]()
        parts = [(self.nulls(union, 0), positions(0).cast(pl.UInt32))]
        ranks = _rank_choices(values, union)
        for rank in range(BEST, NEVER, -1):
            for choice, suits in zip(union.choices, ranks, strict=True):
                if len(at := (left & (suits == rank)).arg_true()):
                    coerced, faults = strict._coerce_nullable(values.take(at), choice)
                    good = faultless(len(at), faults)
                    parts.append(
                        (self.branch(coerced.filter(good), choice, union), at.filter(good))
                    )
                    left.scatter(at.filter(good), False)
                    if choice.nested and rank == BEST:
                        reasons = faults_at(faults, at) | reasons
        unfit = zip(left.arg_true(), values.take(left.arg_true()).as_objects().values, strict=True)
        faults = {
            at: reasons.get(at)
            or Fault(f"{quote_value(value)} is not a {union.label}", values.name)
            for at, value in unfit
        }
        return Converted(place_parts(parts, len(values)), faults)


def place_without_faults(coerced: Converted, at: pl.Series, length: int) -> Converted:
    """Values that belong at these positions of a longer column, with null for the faults."""
    values, faults = coerced
    if not faults:
        return Converted(place_values(values, at, length), {})
    good = faultless(len(at), faults)
    return Converted(
        place_values(values.filter(good), at.filter(good), length), faults_at(faults, at)
    )


def member(members: Members, field: Field, siblings: Sequence[Field] = ()) -> Values | None:
    """A field's values, by its name or else by its last alias that is there."""
    names = (field.name, *reversed(field.aliases))
    if exact := [name for name in names if name in members.by_name]:
        return members.by_name[exact[0]]
    theirs = {sibling.name for sibling in siblings}
    free = Members({n: v for n, v in members.by_name.items() if n not in theirs}, {})
    return next((values for values in map(free.find, names) if values is not None), None)


def missing_column_error(key: str, field: Field, names: list[str]) -> ColumnError:
    return ColumnError(
        f"{key}: no column gives the field {field.name}, which needs a value",
        did_you_mean(field.name, names),
        'Name the column in the field\'s "aliases", or give the field a "default".',
    )


def _unwrap_list(values: Values, type_: Type) -> Values:
    """XML wraps a list in an element of its own, as in `<tags><tag/><tag/></tags>`."""
    dtype = values.column.dtype if isinstance(values, Cells) else None
    if type_.kind != "array" or not isinstance(dtype, pl.Struct) or len(dtype.fields) != 1:
        return values
    members = values.members()
    wanted = (each for choice in type_.inner[0].choices for each in choice.fields)
    if any(member(members, each) is not None for each in wanted):
        return values
    return next(iter(members.by_name.values()))


def _default_value(stated: Any, type_: Type) -> Any:
    """A schema spells bytes as text, with one character for each."""
    first = type_.choices[0] if type_.choices else type_
    if first.kind in ("bytes", "fixed") and isinstance(stated, str) and max(stated or "0") <= "ÿ":
        packed = stated.encode("latin-1")
        if first.logical == "decimal":
            return Decimal(f"{int.from_bytes(packed, signed=True)}e-{first.digits[1]}")
        return packed.hex() if first.logical == "uuid" else packed
    return stated


def _rank_choices(values: Values, union: Type) -> list[pl.Series]:
    """For each choice of the union, how well it suits each value. The best is tried first."""
    if isinstance(values, Cells) and not values.column.dtype.is_nested():
        sample = values.series.drop_nulls().head(1).to_list() or [""]
        return [pl.repeat(_rank(sample[0], t), len(values), eager=True) for t in union.choices]
    objects = values.as_objects().plain_values()
    shapes = [frozenset(each.name for each in t.fields) for t in union.choices if t.fields]
    if len(set(shapes)) < len(shapes):
        return [pl.Series([_deep_rank(value, t) for value in objects]) for t in union.choices]
    # Values that are alike in all that `_rank` looks at are ranked once.
    numbers: dict[Any, int] = {}
    firsts = [numbers.setdefault(_likeness(value), at) for at, value in enumerate(objects)]
    representatives = pl.Series(firsts, dtype=pl.Int64)
    return [
        representatives.replace_strict({at: _rank(objects[at], t) for at in numbers.values()})
        for t in union.choices
    ]


def _likeness(value: Any) -> Any:
    if type(value) is not dict:
        return _kind(value)
    return tuple(value), None in value.values() and tuple(v is None for v in value.values())


def _kind(value: Any) -> type:
    if type(value) is Number:
        return int if value.lstrip("-").isdigit() else float
    # JSON holds bytes as text that starts so.
    return bytes if type(value) is str and value.startswith("\\x") else type(value)


def _rank(value: Any, type_: Type) -> int:
    kind, label = _kind(value), type_.logical.partition("-")[0] or type_.kind
    if kind is dict and label == "record":
        names = _names(type_)
        if value.keys() <= names:
            return BEST if len(value) == len(type_.fields) else OWN
        if all(name in names for name, member in value.items() if member is not None):
            return NEAR
        return NEVER if names.isdisjoint(value) else CONVERTED
    if kind is dict and label == "map":
        return NEAR
    if label in OWN_KINDS.get(kind, ()):
        return OWN if label == "float" else BEST
    return NEAR if kind in (int, float, Decimal) and label in NUMBERS else CONVERTED


def _deep_rank(value: Any, type_: Type) -> int:
    """Between records with the same fields, the types of the values decide."""
    rank = _rank(value, type_)
    if rank < BEST or not type_.fields:
        return rank
    for each in type_.fields:
        member = value.get(each.name)
        member = member if type(member) is Number else to_builtin(member)
        if member is not None and all(_rank(member, t) < OWN for t in each.type.choices):
            return OWN
    return BEST


def _names(record: Type) -> frozenset[str]:
    return frozenset(name for each in record.fields for name in (each.name, *each.aliases))
