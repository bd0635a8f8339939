"""Rename: a field takes the value of the last of its aliases that the record has."""

from dataclasses import replace

from donkey.formats.avro.fitting import member
from donkey.formats.avro.values import Cells, Members, Values
from donkey.garglers.schema.records import Part, Records


def rename(records: Records) -> None:
    _renamed(records, records.top, None)


def _renamed(records: Records, part: Part, inside: Members | None) -> None:
    """`inside` holds what the input has in this nested field."""
    absent = records.schema.notes.get("sometimes_absent", ())
    fields = [rule.field for rule in part.rules]
    for rule in part.rules:
        field = rule.field
        found = records.find(field.name) if inside is None else member(inside, field, fields)
        for alias in field.aliases:
            if (named := records.find(alias)) is not None:
                named = named.take(part.at)
                found = _over(named, found) if named.name in absent else named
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


def _over(values: Values, fallback: Values | None) -> Values:
    """For a column that some records leave out, whose nulls stand for that."""
    if fallback is None:
        return values
    if (
        isinstance(values, Cells)
        and isinstance(fallback, Cells)
        and values.column == replace(fallback.column, name=values.name)
    ):
        return replace(values, series=values.series.zip_with(values.present(), fallback.series))
    objects = values.as_objects()
    pairs = zip(objects.values, fallback.as_objects().values, strict=True)
    return replace(objects, values=[other if own is None else own for own, other in pairs])
