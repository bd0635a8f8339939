"""Picks the way from one column's type to another's."""

from dataclasses import replace
from functools import partial

import polars as pl

from donkey.core.schema import Column, Spelling, instance
from donkey.types import nested, zones
from donkey.types.conversion import Conversion
from donkey.types.json_values import unquoted
from donkey.types.moments import MomentReader
from donkey.types.numbers import DecimalReader, FloatReader, IntegerReader
from donkey.types.reader import Converted, Pass, Reader, Way, in_passes, only
from donkey.types.scalars import (
    BinaryReader,
    BooleanReader,
    DurationReader,
    JsonReader,
    SymbolReader,
    decoded,
)
from donkey.types.spelling import zone_of
from donkey.types.text import as_json_or_null, as_text

CALENDAR = (pl.Date, pl.Datetime)


def way_between(source: Column, target: Column, unquote: bool) -> Way:
    have, want = source.dtype, target.dtype
    if isinstance(have, pl.BaseExtension) and have != want:
        stored = Conversion(replace(source, dtype=instance(have.ext_storage())), target)
        return lambda values: stored(values.ext.storage())
    if source.json and not target.json and not want.is_nested() and (unquote or want != pl.String):
        return _from_json(source, target)
    if have == pl.Null or (have == want and (source.json or not target.json)):
        return _always(lambda values: values)
    if target.json and have != pl.String:
        return _always(as_json_or_null)
    if have == pl.Binary and want == pl.String and source.spelling.format == "utf8":
        return partial(decoded, column=source.name)
    if want in (pl.String, pl.Categorical) and not target.json:
        return _always(lambda values: as_text(values).cast(want))
    if want.is_nested():
        return nested.way(source, target, partial(Conversion, unquote=True))
    if have == pl.String:
        return _reader(source, target)
    if have in (pl.Categorical, pl.Enum):
        read = _reader(source, target)
        return lambda values: read(as_text(values))
    return _between_types(source, target)


def _from_json(source: Column, target: Column) -> Way:
    """Strings are spelt as the column says, and numbers as JSON spells them."""
    text = replace(source, json=False)
    spelt = Conversion(text, target)
    plain = Conversion(replace(text, spelling=_plain(source.spelling)), target)

    def way(texts: pl.Series) -> Converted:
        bare, is_string = unquoted(texts), texts.str.contains(r'^\s*"')
        if plain.source == spelt.source:
            return spelt(bare)
        if target.untyped:
            # A later conversion will read numbers as the column spells them.
            is_number = texts.str.contains(r"^\s*[-0-9]").fill_null(False)
            marked = bare.str.replace(".", source.spelling.decimal, literal=True)
            return Converted(marked.zip_with(is_number, bare), {})
        strings, others = spelt(only(bare, is_string)), plain(only(bare, ~is_string))
        values = strings.values.zip_with(is_string.fill_null(False), others.values)
        return Converted(values, strings.faults | others.faults)

    return way


def _plain(spelling: Spelling) -> Spelling:
    return replace(spelling, decimal=".", thousands=None)


def _between_types(source: Column, target: Column) -> Way:
    """A cast where it is proven exact. Other values are read from their text, to round or blame."""
    have, want = source.dtype, target.dtype
    counts = have.is_numeric() and (want.is_temporal() or want == pl.Boolean)
    format = source.spelling.format if counts else None
    spelling = replace(_plain(source.spelling), format=format)
    read = _reader(replace(source, spelling=spelling), target)
    if isinstance(read, MomentReader):
        read = replace(read, of_instants=have == pl.Datetime)
    if have.is_numeric() and not have.is_integer() and want == pl.Boolean:
        return lambda values: read(as_text(values).str.replace(r"\.0*$", ""))
    if have == pl.Boolean and want.is_numeric():
        return lambda values: read(as_text(values.cast(pl.Int8)))
    passes: list[Pass] = []
    if have in CALENDAR and want in CALENDAR:
        passes.append(partial(zones.recast, dtype=want, zone=zone_of(spelling.timezone)))
    elif _casts_exactly(have, want) and not format:
        passes.append(partial(zones.same_after_cast, dtype=want))
    return lambda values: in_passes(values, passes, lambda left: read(as_text(left)))


def _casts_exactly(have: pl.DataType, want: pl.DataType) -> bool:
    """Whether a value that survives the cast there and back is the same value."""
    if have.is_numeric() and want.is_numeric():
        return not any(a.is_float() and b.is_decimal() for a, b in ((have, want), (want, have)))
    return (have.is_integer() and want == pl.Boolean) or have == want.base_type() == pl.Duration


def _reader(source: Column, target: Column) -> Reader:
    want = target.dtype
    readers: list[tuple[bool, type[Reader]]] = [
        (target.json, JsonReader),
        (want.is_integer(), IntegerReader),
        (want.is_decimal(), DecimalReader),
        (want.is_float(), FloatReader),
        (want == pl.Boolean, BooleanReader),
        (want in (*CALENDAR, pl.Time), MomentReader),
        (want == pl.Duration, DurationReader),
        (want == pl.Binary, BinaryReader),
        (want in (pl.Enum, pl.Null), SymbolReader),
    ]
    for fits, reader in readers:
        if fits:
            return reader(source.name, want, source.spelling)
    raise nested.impossible(source, target)


def _always(exact: Pass) -> Way:
    return lambda values: Converted(exact(values), {})
