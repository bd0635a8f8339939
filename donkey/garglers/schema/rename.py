"""Rename: a field takes the value of the last of its aliases that the record has."""

from dataclasses import replace

from donkey.core.schema import SOMETIMES_ABSENT, Schema
from donkey.formats.avro.fitting import member
from donkey.formats.avro.types import Field
from donkey.formats.avro.values import Cells, Members, Values
from donkey.garglers.schema.records import Part, Records


def rename(records: Records) -> None:
    _renamed(records, records.top, None)


def _renamed(records: Records, part: Part, inside: Members | None) -> None:
    """`inside` holds what the input has in this nested field."""
    fields = [rule.field for rule in part.rules]
    for rule in part.rules:
        field = rule.field
        found = records.find(field.name) if inside is None else member(inside, field, fields)
        for alias in field.aliases:
            if (named := records.find(alias)) is not None:
                named = named.take(part.at)
                if found is not None and _may_be_absent(named.name, records.schema):
                    named = _over(*(_alike(each, field, records, part) for each in (named, found)))
                found = named
        if found is not None:
            part.values[rule.key] = found
    for rule, parts in part.nested.items():
        for inner in parts.values():
            members = Members({}, {})
            if _holds_records(outer := part.own(rule)):
                members = outer.take(part.at.search_sorted(inner.at)).members()
                records.blame(members.faults, inner)
            _renamed(records, inner, members)


def _holds_records(values: Values) -> bool:
    """A column of plain text that shares a nested field's name is not its source."""
    if not isinstance(values, Cells) or values.column.json or values.column.dtype.is_nested():
        return True
    return values.column.untyped and values.series.str.starts_with("{").any()


def _may_be_absent(name: str, schema: Schema) -> bool:
    """Any member of a nested column may be, as `parent.child` is no column of its own."""
    is_member = "." in name and name not in schema.names
    return is_member or name in schema.notes.get(SOMETIMES_ABSENT, ())


def _alike(values: Values, field: Field, records: Records, part: Part) -> Values:
    """Of two XML elements that feed one plain field, only one may have become a list."""
    if not isinstance(values, Cells) or any(choice.nested for choice in field.type.choices):
        return values
    scalars, faults = values.scalars()
    records.blame(faults, part)
    return scalars


def _over(values: Values, fallback: Values) -> Values:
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
