"""Converting values, or the columns of a batch."""

from collections.abc import Hashable, Sequence
from dataclasses import replace
from functools import cached_property, partial

import polars as pl

from donkey.core.batch import Batch, Fault
from donkey.core.roles import Step
from donkey.core.schema import Column, Schema, Spelling, drop_name, instance
from donkey.types import nested, zones
from donkey.types.dates import DateTimeReader
from donkey.types.json_values import unquote_json
from donkey.types.names import CALENDAR
from donkey.types.numbers import DecimalReader, FloatReader, IntegerReader
from donkey.types.reader import (
    Converted,
    Converter,
    Pass,
    Reader,
    null_unless,
    relocate_faults,
    run_passes,
)
from donkey.types.scalars import (
    BinaryReader,
    BooleanReader,
    DurationReader,
    JsonReader,
    SymbolReader,
    decode_utf8,
)
from donkey.types.text import as_json_or_null, as_text
from donkey.types.zones import zone_of

STACKED_VALUES = 50_000


class Conversion:
    """From `source`, as its `spelling` spells it, to the type and name of `target`.

    Make it once, before the rows: a wrong format, or a pair of types with no conversion, is
    a ConfigError. It may be called on several threads.

    A `json` column becomes text as it is; with `unquote`, its strings lose their quotes.
    """

    def __init__(self, source: Column, target: Column, *, unquote: bool = False) -> None:
        self.source, self.target = source, target
        self._converter = _find_converter(source, target, unquote)
        self._is_nested = target.dtype.is_nested()
        self._unquote = unquote

    @cached_property
    def signature(self) -> Hashable:
        """Equal for conversions that do the same work on different columns."""
        return replace(self.source, name=""), replace(self.target, name=""), self._unquote

    def __call__(self, values: pl.Series) -> Converted:
        if values.null_count() == len(values):
            nulls = pl.Series(self.target.name, dtype=self.target.dtype).clear(len(values))
            return Converted(nulls, {})
        converted, faults = self._converter(values if self._is_nested else drop_name(values))
        return Converted(converted.alias(self.target.name), faults)


def convert(values: pl.Series, source: Column, target: Column) -> Converted:
    """Convert once. For a stream of batches, keep a `Conversion`."""
    return Conversion(source, target)(values)


def convert_batch(batch: Batch, conversions: Sequence[Conversion]) -> Batch:
    """Set or add each target column, and reject each row for the first of its faults."""
    if not conversions:
        return batch
    columns = batch.rows.to_dict()
    stackable: dict[Hashable, list[Conversion]] = {}
    for each in conversions:
        stackable.setdefault((each.signature, columns[each.source.name].dtype), []).append(each)
    done: dict[Conversion, Converted] = {}
    together = max(STACKED_VALUES // max(len(batch), 1), 1)
    for group in stackable.values():
        for start in range(0, len(group), together):
            some = group[start : start + together]
            done |= zip(
                some, _convert_stacked(some, [columns[c.source.name] for c in some]), strict=True
            )
    faults: dict[int, Fault] = {}
    for each in reversed(conversions):
        faults |= done[each].faults
    columns |= {each.target.name: done[each].values for each in conversions}
    return batch.with_rows(pl.DataFrame(columns)).reject(faults)


def _convert_stacked(stackable: list[Conversion], columns: list[pl.Series]) -> list[Converted]:
    """Short columns are converted as one, since each call to Polars has a fixed cost."""
    if len(stackable) == 1:
        return [stackable[0](columns[0])]
    values, faults = stackable[0](pl.concat(columns, rechunk=True))
    height = len(columns[0])
    done = [
        Converted(values.slice(n * height, height).alias(conversion.target.name), {})
        for n, conversion in enumerate(stackable)
    ]
    bad: dict[int, list[int]] = {}
    for at in faults:
        bad.setdefault(at // height, []).append(at % height)
    for n, places in bad.items():
        # A fault must name its own column and keys.
        rows = pl.Series(places, dtype=pl.UInt32)
        done[n].faults.update(relocate_faults(stackable[n](columns[n].gather(rows)).faults, rows))
    return done


def conversion_step(schema: Schema, targets: Sequence[Column], *, unquote: bool = False) -> Step:
    """A step that gives the columns of these names these types, and checks them even if unused."""
    sources = {column.name: column for column in schema}
    conversions = [Conversion(sources[target.name], target, unquote=unquote) for target in targets]
    return Step(
        schema.with_columns(targets),
        lambda batch: convert_batch(batch, conversions),
        pure=True,
        needs=lambda wanted: wanted.union(target.name for target in targets),
    )


def _find_converter(source: Column, target: Column, unquote: bool) -> Converter:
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
        return partial(decode_utf8, column=source.name)
    if want in (pl.String, pl.Categorical) and not target.json:
        return _always(lambda values: as_text(values).cast(want))
    if want.is_nested():
        return nested.find_converter(source, target, partial(Conversion, unquote=True))
    if have == pl.String:
        return _reader(source, target)
    if have in (pl.Categorical, pl.Enum):
        read = _reader(source, target)
        return lambda values: read(as_text(values))
    return _between_types(source, target)


def _from_json(source: Column, target: Column) -> Converter:
    """Strings are spelt as the column says, and numbers as JSON spells them."""
    text = replace(source, json=False)
    spelt = Conversion(text, target)
    plain = Conversion(replace(text, spelling=_plain(source.spelling)), target)

    def convert_json(texts: pl.Series) -> Converted:
        bare, is_string = unquote_json(texts), texts.str.contains(r'^\s*"')
        if plain.source == spelt.source:
            return spelt(bare)
        if target.untyped:
            # A later conversion will read numbers as the column spells them.
            is_number = texts.str.contains(r"^\s*[-0-9]").fill_null(False)
            marked = bare.str.replace(".", source.spelling.decimal, literal=True)
            return Converted(marked.zip_with(is_number, bare), {})
        strings, others = spelt(null_unless(bare, is_string)), plain(null_unless(bare, ~is_string))
        values = strings.values.zip_with(is_string.fill_null(False), others.values)
        return Converted(values, strings.faults | others.faults)

    return convert_json


def _plain(spelling: Spelling) -> Spelling:
    return replace(spelling, decimal=".", thousands=None)


def _between_types(source: Column, target: Column) -> Converter:
    """A cast where it is proven exact. Other values go through their text, to round or refuse."""
    have, want = source.dtype, target.dtype
    counts = have.is_numeric() and (want.is_temporal() or want == pl.Boolean)
    format = source.spelling.format if counts else None
    spelling = replace(_plain(source.spelling), format=format)
    read = _reader(replace(source, spelling=spelling), target)
    if isinstance(read, DateTimeReader):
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
    return lambda values: run_passes(values, passes, lambda left: read(as_text(left)))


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
        (want in (*CALENDAR, pl.Time), DateTimeReader),
        (want == pl.Duration, DurationReader),
        (want == pl.Binary, BinaryReader),
        (want in (pl.Enum, pl.Null), SymbolReader),
    ]
    for fits, reader in readers:
        if fits:
            return reader(source.name, want, source.spelling)
    raise nested.impossible(source, target)


def _always(exact: Pass) -> Converter:
    return lambda values: Converted(exact(values), {})
