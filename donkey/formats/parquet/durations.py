"""Durations, for which Parquet has no exact type.

Its INTERVAL holds months, days and milliseconds, none of them negative, and pyarrow returns it as
bytes and can't write it. Arrow's own duration is a bare integer to any reader but Arrow's. So
Donkey reads an INTERVAL as a duration, and can write ISO 8601 text with a note of its unit.
"""

import json
from collections.abc import Callable, Iterator, Mapping
from itertools import count
from typing import Any, Literal

import numpy as np
import polars as pl
import pyarrow as pa

from donkey.core.schema import Column
from donkey.formats.arrow import import_array
from donkey.types import convert
from donkey.types.text import as_text

UNITS_KEY = b"donkey.duration"
INTERVAL = np.dtype([("months", "<i4"), ("days", "<i4"), ("milliseconds", "<i4")])
DAY_MILLISECONDS = 86_400_000
UNITS: Mapping[str, Literal["ms", "us", "ns"]] = {"ms": "ms", "us": "us", "ns": "ns"}

Leaves = Mapping[int, str]
"""A column's durations by their places among its leaves: the unit of each, or "interval"."""


def spell_durations(name: str, array: Any) -> tuple[Any, Any]:
    """A field and its array, with text for each duration at any depth."""
    units: dict[int, str] = {}

    def spell(place: int, leaf: Any) -> Any:
        if not pa.types.is_duration(leaf.type):
            return leaf
        units[place] = leaf.type.unit
        return _to_arrow(as_text(import_array(leaf)))

    spelt = _map_leaves(array, spell, count()) if "duration" in str(array.type) else array
    if not units:
        return pa.field(name, array.type), array
    return pa.field(name, spelt.type, metadata={UNITS_KEY: json.dumps(units)}), spelt


def read_leaves_note(field: Any) -> Leaves:
    """Those that `spell_durations` wrote as text."""
    units = json.loads((field.metadata or {}).get(UNITS_KEY, "{}"))
    return {int(place): unit for place, unit in units.items()}


def read_durations(array: Any, leaves: Leaves, *, as_iso: bool) -> tuple[Any, list[int]]:
    """The array with those leaves as durations or as ISO 8601, and the rows that have months."""

    def read(place: int, leaf: Any) -> Any:
        if (unit := leaves.get(place, "")) == "interval":
            return _read_intervals(leaf, as_iso=as_iso)
        if unit not in UNITS or as_iso:
            return leaf
        duration = Column("", pl.Duration(UNITS[unit]))
        values, faults = convert(import_array(leaf), Column(""), duration)
        if faults:
            raise ValueError(next(iter(faults.values())).reason)
        return _to_arrow(values)

    def months(place: int, leaf: Any) -> Any:
        if leaves.get(place) != "interval":
            return pa.repeat(False, len(leaf))
        return pa.array((_fields_of(leaf)["months"] != 0) & np.asarray(leaf.is_valid()))

    has_months = [] if as_iso else _rows_with_true(_map_leaves(array, months, count()))
    return _map_leaves(array, read, count()), has_months


def count_leaves(kind: Any) -> int:
    """How many of a file's columns an Arrow type takes up."""
    kind = kind.storage_type if isinstance(kind, pa.BaseExtensionType) else kind
    return sum(count_leaves(kind.field(at).type) for at in range(kind.num_fields)) or 1


def _rows_with_true(flags: Any) -> list[int]:
    """At any depth."""
    if not flags.type.num_fields:
        return list(import_array(flags).arg_true())
    if pa.types.is_struct(flags.type):
        return [row for field in flags.flatten() for row in _rows_with_true(field)]
    offsets, items = np.asarray(flags.offsets), _rows_with_true(flags.values)
    own = [item for item in items if offsets[0] <= item < offsets[-1]]
    return [int(row) - 1 for row in np.searchsorted(offsets, own, "right")]


def _read_intervals(leaf: Any, *, as_iso: bool) -> Any:
    fields, nulls = _fields_of(leaf), np.asarray(leaf.is_null())
    length = fields["days"].astype(np.int64) * DAY_MILLISECONDS + fields["milliseconds"]
    durations = pa.array(length, pa.duration("ms"), mask=nulls)
    if not as_iso:
        return durations
    texts, months = as_text(import_array(durations)), pl.Series(fields["months"].copy())
    with_months = "P" + months.cast(pl.String) + "M" + texts.str.replace("^P(T0S)?", "")
    return _to_arrow(with_months.zip_with(months != 0, texts))


def _fields_of(intervals: Any) -> Any:
    start = intervals.offset
    return np.frombuffer(intervals.buffers()[1] or b"", INTERVAL, start + len(intervals))[start:]


def _to_arrow(values: pl.Series) -> Any:
    return values.rechunk().to_arrow(compat_level=pl.CompatLevel.oldest())


def _map_leaves(array: Any, change: Callable[[int, Any], Any], places: Iterator[int]) -> Any:
    """Leaves are numbered depth first, as Parquet orders them."""
    kind, is_a = array.type, pa.types
    if isinstance(kind, pa.BaseExtensionType) and kind.storage_type.num_fields:
        return _map_leaves(array.storage, change, places)
    if not kind.num_fields:
        return change(next(places), array)
    if is_a.is_struct(kind):
        fields = [_map_leaves(field, change, places) for field in array.flatten()]
        return pa.StructArray.from_arrays(fields, [f.name for f in kind], mask=array.is_null())
    if is_a.is_fixed_size_list(kind):
        return _map_leaves(array.cast(pa.large_list(kind.value_field)), change, places)
    # pyarrow takes no mask beside the offsets of a slice.
    array = pa.concat_arrays([array]) if array.offset else array
    items = _map_leaves(array.values, change, places)
    if is_a.is_map(kind):
        keys, values = items.flatten()
        return pa.MapArray.from_arrays(array.offsets, keys, values, mask=array.is_null())
    return pa.LargeListArray.from_arrays(array.offsets, items, mask=array.is_null())
