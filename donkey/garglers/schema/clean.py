"""Clean: only the schema's fields stay, each with its type."""

from collections.abc import Callable
from dataclasses import replace

import polars as pl

from donkey.formats.avro.fitting import Fitter, less_faults
from donkey.formats.avro.forms import form_of
from donkey.formats.avro.original_bytes import Encodings
from donkey.formats.avro.values import Cells, Faults
from donkey.formats.avro.writing import BytesForm
from donkey.garglers.schema.builtins import BuiltIn
from donkey.garglers.schema.records import Part, Records
from donkey.garglers.schema.rules import Rule
from donkey.types import Converted
from donkey.types.lists import place_parts


def clean(
    records: Records, forgive: Callable[[str], None] | None
) -> tuple[pl.DataFrame, Encodings]:
    columns, encodings = {}, {}
    for rule in records.top.rules:
        name, type_ = rule.field.name, rule.field.type
        fitter = Fitter(form_of(type_), defaults_fill_nulls=True, forgive=forgive)
        columns[name], faults = _field(rule, records.top, fitter)
        records.blame(faults, records.top)
        if type_.dtype is None:
            encoded, _ = _field(rule, records.top, replace(fitter, form=BytesForm()))
            encodings[name] = type_, encoded
    return pl.DataFrame(columns), encodings


def _field(rule: Rule, part: Part, fitter: Fitter) -> Converted:
    length, type_ = len(part.at), rule.field.type
    if rule not in part.nested or rule.transforms:
        given, last = part.values.get(rule.key), next(filter(None, reversed(rule.transforms)), None)
        built_in = last.name if isinstance(last, BuiltIn) else None
        if built_in == "toNull":
            fitter = replace(fitter, defaults_fill_nulls=False)
        if built_in == "toFloat" and type_.dtype == pl.Float32 and isinstance(given, Cells):
            given = given.to_nearest()
        return fitter.field(given, rule.field, length)
    pieces = []
    faults: Faults = {}
    for record, inner in part.nested[rule].items():
        fields = {each.field.name: _field(each, inner, fitter) for each in inner.rules}
        values, bad = fitter.record(fields, len(inner.at))
        at = part.at.search_sorted(inner.at)
        if not (rule.selector or rule.field.required):
            there = _given(rule, part)
            values, at = values.filter(there), at.filter(there)
            places = there.cum_sum()
            bad = {places[row] - 1: fault for row, fault in bad.items() if there[row]}
        values, bad = less_faults(Converted(fitter.branch(values, record, type_), bad), at, length)
        pieces.append((values.drop_nulls(), values.is_not_null().arg_true()))
        faults |= bad
    return fitter.settled(Converted(place_parts(pieces, length), faults), rule.field, rule.name)


def _given(rule: Rule, part: Part) -> pl.Series:
    """With no selector, an optional record is there if anything in it is."""
    given = part.own(rule).present()
    for inner in part.nested.get(rule, {}).values():
        for each in inner.rules:
            given.scatter(part.at.search_sorted(inner.at.filter(_given(each, inner))), True)
    return given
