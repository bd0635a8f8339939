"""Values on their way into an Avro type: a column's cells, or Python objects of any kinds."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from types import NoneType
from typing import Any, NamedTuple

import polars as pl

from donkey.core.batch import Fault, positions
from donkey.core.errors import quote_value
from donkey.core.schema import Column, Schema, Spelling, fields_in
from donkey.formats.xml.tree import TEXT
from donkey.types import Conversion, Converted
from donkey.types.json_values import Number, parse_json_cells
from donkey.types.lists import owners, place_parts
from donkey.types.names import fields_of
from donkey.types.object_checks import KNOWN, to_builtin
from donkey.types.objects import infer_series, series_of
from donkey.types.reader import null_unless
from donkey.types.text import as_json_or_null, as_text

Faults = dict[int, Fault]


class Members(NamedTuple):
    by_name: dict[str, "Values"]
    faults: Faults

    def find(self, name: str) -> "Values | None":
        found = Schema.of_text(self.by_name).find(name) if name not in self.by_name else None
        return self.by_name.get(found.name if found else name)


class Items(NamedTuple):
    lengths: pl.Series
    values: "Values"
    faults: Faults
    keys: pl.Series | None = None


@dataclass(frozen=True)
class Cells:
    series: pl.Series
    column: Column
    from_xml: bool = False
    """Then a list of one and a lone value are the same, and the Avro type says which is meant."""

    @classmethod
    def nulls(cls, name: str, length: int) -> "Cells":
        return cls(pl.Series(dtype=pl.String).clear(length), Column(name))

    def __len__(self) -> int:
        return len(self.series)

    @property
    def name(self) -> str:
        return self.column.name

    @property
    def spelling(self) -> Spelling:
        return self.column.spelling

    def present(self) -> pl.Series:
        if self.from_xml and self.series.dtype == pl.List:
            lists = self.series.list
            return lists.first().is_not_null() | (lists.len() > 1).fill_null(False)
        return self.series.is_not_null()

    def take(self, at: pl.Series) -> "Cells":
        return self if len(at) == len(self) else replace(self, series=self.series.gather(at))

    def to_nearest(self) -> "Cells":
        """The same cells, which a conversion may round."""
        spelling = replace(self.spelling, round="half_even")
        return replace(self, column=replace(self.column, spelling=spelling))

    def lone(self) -> tuple["Cells", Faults]:
        """For a type that holds one XML element: only a record that repeats it is at fault."""
        if not (self.from_xml and self.series.dtype == pl.List):
            return self, {}
        fault = Fault(
            "the element is repeated, and its field holds one value",
            self.name,
            "Give the field an array type, or explode the column with a flatten step.",
        )
        many = self.series.list.len() > 1
        first = self._part(null_unless(self.series.list.first(), ~many), self.name)
        return first, dict.fromkeys(many.arg_true(), fault)

    def scalars(self) -> tuple["Cells", Faults]:
        """As `lone`, and of an XML element with other members too, its text."""
        cells, faults = self.lone()
        dtype = cells.series.dtype
        if not (self.from_xml and isinstance(dtype, pl.Struct) and TEXT in fields_of(dtype)):
            return cells, faults
        texts = cells.series.struct.field(TEXT)
        lost = (cells.present() & texts.is_null()).arg_true()
        faults |= dict.fromkeys(lost, Fault("the element has members, and no text", self.name))
        return self._part(texts, self.name), faults

    def as_objects(self) -> "Objects":
        """JSON is parsed. It has been checked where it got its type."""
        values = parse_json_cells(self.series, "")[0] if self.column.json else self.series.to_list()
        return Objects(values, self.name, self.spelling)

    def members(self) -> Members:
        cells, repeated = self.lone()
        series = cells._storage()
        if not isinstance(series.dtype, pl.Struct):
            objects, faults = cells._parse_json()
            found = objects.members()
            return Members(found.by_name, found.faults | faults | repeated)
        inner = zip(fields_in(series), fields_of(series.dtype), strict=True)
        by_name: dict[str, Values] = {n: self._part(part, f"{self.name}.{n}") for part, n in inner}
        return Members(by_name, repeated)

    def items(self, *, keyed: bool) -> Items:
        series = self._storage()
        if keyed and series.dtype == pl.Map:
            entries = self._part(series.map.entries(), self.name).items(keyed=False)
            assert isinstance(entries.values, Cells)
            keys, values = entries.values.series.struct.unnest()
            return Items(entries.lengths, self._part(values, self.name), {}, as_text(keys))
        if not keyed and series.dtype in (pl.List, pl.Array):
            lists = series.arr.to_list() if series.dtype == pl.Array else series
            items = lists.explode(empty_as_null=False, keep_nulls=False)
            return Items(lists.list.len(), self._part(items, self.name), {})
        if keyed and series.dtype == pl.Struct:
            # A struct has a null for each key that one of its records lacks.
            held = [r and {k: v for k, v in r.items() if v is not None} for r in series.to_list()]
            return Objects(held, self.name, self.spelling).items(keyed=True)
        if keyed or self.column.json or (series.dtype == pl.String and not self.from_xml):
            objects, faults = (
                self if keyed or self.column.json else self._as_arrays()
            )._parse_json()
            found = objects.items(keyed=keyed)
            return found._replace(faults=found.faults | faults)
        # An XML element that never repeats is a list of one.
        present = self.present()
        return Items(present.cast(pl.UInt32).replace(0, None), self.take(present.arg_true()), {})

    def _as_arrays(self) -> "Cells":
        """Text that starts like a JSON array is one, and other text is a list of one."""
        lone = "[" + as_json_or_null(self.series) + "]"
        is_array = self.series.str.contains(r"^\s*\[").fill_null(False)
        return replace(self, series=self.series.zip_with(is_array, lone))

    def _parse_json(self) -> tuple["Objects", Faults]:
        values, faults = parse_json_cells(as_text(self.series), self.name)
        return Objects(values, self.name, self.spelling), faults

    def _storage(self) -> pl.Series:
        extended = isinstance(self.series.dtype, pl.BaseExtension)
        return self.series.ext.storage() if extended else self.series

    def _part(self, series: pl.Series, name: str) -> "Cells":
        return Cells(series, Column(name, series.dtype, spelling=self.spelling), self.from_xml)


@dataclass(frozen=True)
class Objects:
    """What users' functions gave, or parsed JSON."""

    values: Sequence[Any]
    name: str
    spelling: Spelling

    def __len__(self) -> int:
        return len(self.values)

    def present(self) -> pl.Series:
        return pl.Series([value is not None for value in self.values], dtype=pl.Boolean)

    def take(self, at: pl.Series) -> "Objects":
        if len(at) == len(self):
            return self
        return replace(self, values=list(map(self.values.__getitem__, at.to_list())))

    def as_objects(self) -> "Objects":
        return self

    def plain_values(self) -> Sequence[Any]:
        if set(map(type, self.values)) <= {*KNOWN, Number}:
            return self.values
        return [value if type(value) is Number else to_builtin(value) for value in self.values]

    def members(self) -> Members:
        records, faults = self._only(dict, "a record")
        records = [record or {} for record in records]
        by_name: dict[str, Values] = {
            str(name): Objects([r.get(name) for r in records], f"{self.name}.{name}", self.spelling)
            for name in sorted(set().union(*records), key=str)
        }
        return Members(by_name, faults)

    def items(self, *, keyed: bool) -> Items:
        held, faults = self._only(dict, "a map") if keyed else self._only(list, "a list")
        lengths = pl.Series([None if h is None else len(h) for h in held], dtype=pl.UInt32)
        items = replace(self, values=[item for each in held if each for item in each])
        if not keyed:
            return Items(lengths, items, faults)
        keys, bad = convert_values(items, Column(self.name))
        values = replace(self, values=[value for each in held if each for value in each.values()])
        return Items(lengths, values, faults_at(bad, owners(lengths)) | faults, keys)

    def _only(self, kind: type, wanted: str) -> tuple[Sequence[Any], Faults]:
        values = self.plain_values()
        if set(map(type, values)) <= {kind, NoneType}:
            return values, {}
        faults = {
            at: Fault(f"{quote_value(value)} is not {wanted}", self.name)
            for at, value in enumerate(values)
            if value is not None and type(value) is not kind
        }
        return [None if at in faults else value for at, value in enumerate(values)], faults


Values = Cells | Objects


def convert_values(values: Values, target: Column) -> Converted:
    """The values in a column of one plain type."""
    return by_kind(
        values, lambda cells: Conversion(cells.column, target, unquote=True)(cells.series)
    )


def by_kind(values: Values, convert: Callable[[Cells], Converted]) -> Converted:
    """Convert objects a Python type at a time, so that none is bent to the type of another."""
    if isinstance(values, Cells):
        cells, unheld = values.scalars()
        series, faults = convert(cells)
        return Converted(series, faults | unheld)
    objects = values.plain_values()
    kinds = set(map(type, objects)) - {NoneType}
    groups: dict[Any, list[int]] = {}
    if len(kinds) > 1 or datetime in kinds:
        for row, value in enumerate(objects):
            groups.setdefault((type(value), getattr(value, "tzinfo", None) is None), []).append(row)
    parts, faults = [], Faults()
    for at in [pl.Series(group) for group in groups.values()] or [positions(len(objects))]:
        cells, unheld = _cells(replace(values, values=objects).take(at))
        series, bad = convert(cells)
        parts.append((series, at))
        faults |= faults_at(bad | unheld, at)
    return Converted(place_parts(parts, len(objects)), faults)


def faults_at(faults: Faults, at: pl.Series) -> Faults:
    """The faults of some values, by the positions that those have in a whole."""
    if not faults:
        return {}
    return dict(zip(at.gather(list(faults)), faults.values(), strict=True))


def _cells(objects: Objects) -> tuple[Cells, Faults]:
    values, spelling = objects.values, objects.spelling
    kind = next((type(value) for value in values if value is not None), str)
    if kind is Number:
        spelling = replace(spelling, decimal=".", thousands=None)
        texts = pl.Series(values, dtype=pl.String)
        return Cells(texts, Column(objects.name, spelling=spelling)), {}
    if kind in (dict, list):
        _, texts, faults = series_of(values, Column(objects.name, json=True))
        return Cells(texts, Column(objects.name, spelling=spelling)), faults
    column, series, faults = infer_series(objects.name, values)
    return Cells(series, replace(column, spelling=spelling)), faults
