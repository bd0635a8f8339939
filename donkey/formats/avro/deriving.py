"""An Avro schema for columns that come with none, or that have changed since they had one."""

import re
import unicodedata
from collections.abc import Iterable, Mapping
from typing import Any

import polars as pl

from donkey.core.schema import Column, Schema, element_of, instance, number_names
from donkey.formats.avro.original_bytes import original_name
from donkey.formats.avro.schemas import NAME, NEEDS, parse_schema
from donkey.formats.avro.types import NOTE, PRIMITIVES, TEMPORALS, AvroSchema, Field, Type
from donkey.types.names import MOST_DIGITS, fields_of

PLAIN: list[tuple[tuple[Any, ...], Any]] = [
    ((pl.Boolean,), "boolean"),
    ((pl.Int8, pl.Int16, pl.Int32, pl.UInt8, pl.UInt16), "int"),
    ((pl.Int64, pl.UInt32), "long"),
    ((pl.Float16, pl.Float32), "float"),
    ((pl.Float64,), "double"),
    ((pl.Binary,), "bytes"),
    ((pl.Time,), {"type": "long", "logicalType": "time-micros"}),
]


def derive_schema(schema: Schema, name: str) -> AvroSchema:
    """A field for each column, in order. Those that an earlier part declared stay as they were."""
    earlier: AvroSchema | None = schema.notes.get(NOTE)
    kept = _find_earlier_fields(schema, earlier) if earlier else {}
    now = [(name, kept.get(name)) for name in schema.names]
    if earlier and earlier.type.name and now == [(each.name, each) for each in earlier.fields]:
        return earlier
    declarer = _Declarer(
        {t.name for each in kept.values() for t in _collect_types(each.type, set())}
    )
    record = {"type": "record", "name": declarer.new_name(name)}
    if earlier and kept and earlier.type.name not in declarer.taken:
        record = {**earlier.type.stated, "name": earlier.type.name}
        declarer.taken.add(earlier.type.label)
    fields = [
        declarer.redeclare_field(kept[column.name], valid, binding=bool(earlier and earlier.files))
        if column.name in kept
        else declarer.field(column, valid)
        for column, valid in zip(schema, make_valid_names(schema.names), strict=True)
    ]
    return parse_schema({**record, "fields": fields})


def _find_earlier_fields(schema: Schema, earlier: AvroSchema) -> dict[str, Field]:
    """Those of the columns that have kept their types. A `json` one may have another name."""
    if earlier.type.kind != "record":
        return {}
    pairs = zip(earlier.columns, earlier.fields, strict=True)
    fields = {(column.name, column.dtype, column.json): field for column, field in pairs}
    return {
        column.name: field
        for column in schema
        if NAME.fullmatch(column.name)
        and (field := fields.get((original_name(column), column.dtype, column.json)))
    }


def make_valid_names(names: Iterable[str]) -> list[str]:
    """Names that Avro allows, all different.

    >>> make_valid_names(["unit price", "unit_price", "2024", "Größe"])
    ['unit_price_2', 'unit_price', '_2024', 'Grosse']
    """
    names = list(names)
    taken = set(filter(NAME.fullmatch, names))
    return [name if NAME.fullmatch(name) else _claim_name(name, taken) for name in names]


def _claim_name(name: str, taken: set[str]) -> str:
    letters = unicodedata.normalize("NFKD", name.replace("ß", "ss"))
    stem = re.sub(r"\W+", "_", re.sub("[\u0300-\u036f]", "", letters.strip()), flags=re.ASCII)
    stem = stem if NAME.fullmatch(stem) else f"_{stem}"
    name = next(new for new in number_names(stem) if new not in taken)
    taken.add(name)
    return name


def _collect_types(type_: Type, seen: set[Type]) -> set[Type]:
    if type_ not in seen:
        seen.add(type_)
        for inner in (*type_.inner, *(each.type for each in type_.fields)):
            _collect_types(inner, seen)
    return seen


class _Declarer:
    def __init__(self, taken: set[str]) -> None:
        self.taken = {*taken, *(n.rpartition(".")[2] for n in taken), *PRIMITIVES, *NEEDS}
        self._declared: set[Type] = set()

    def new_name(self, name: str) -> str:
        return _claim_name(name, self.taken)

    def field(self, column: Column, name: str) -> dict[str, Any]:
        """The column's own name stays as an alias, by which its values are found."""
        renamed = {} if name == column.name else {"aliases": [column.name]}
        return {"name": name, "type": self._optional(column.dtype, name), "default": None} | renamed

    def redeclare_field(self, field: Field, name: str, *, binding: bool) -> dict[str, Any]:
        """A user's schema binds. An input's does not: a step may have made a value null."""
        type_ = self.redeclare_type(field.type)
        if not (binding or field.type.nullable):
            type_ = [*type_, "null"] if isinstance(type_, list) else [type_, "null"]
        return {**field.stated, "name": name, "type": type_}

    def redeclare_type(self, type_: Type) -> Any:
        """A type's JSON. A named one is declared where it is first used, which may have moved."""
        if type_.kind == "union":
            return [self.redeclare_type(branch) for branch in type_.inner]
        if type_ in self._declared:
            return type_.name
        stated = dict(type_.stated)
        if type_.name:
            self._declared.add(type_)
            stated["namespace"], _, stated["name"] = type_.name.rpartition(".")
        if type_.kind == "record":
            stated["fields"] = [
                {**f.stated, "type": self.redeclare_type(f.type)} for f in type_.fields
            ]
        elif type_.inner:
            stated[NEEDS[type_.kind][0]] = self.redeclare_type(type_.inner[0])
        return stated or type_.kind

    def _optional(self, dtype: pl.DataType, name: str) -> list[Any]:
        return ["null", self._type(dtype, name)]

    def _type(self, dtype: pl.DataType, name: str) -> Mapping[str, Any] | str:
        match dtype:
            case pl.BaseExtension():
                return self._type(instance(dtype.ext_storage()), name)
            case pl.Struct():
                members = fields_of(dtype)
                named = zip(members.items(), make_valid_names(members), strict=True)
                fields = [self.field(Column(*member), valid) for member, valid in named]
                return {"type": "record", "name": self.new_name(name), "fields": fields}
            case pl.List() | pl.Array():
                return {"type": "array", "items": self._optional(element_of(dtype), name)}
            case pl.Map():
                return {"type": "map", "values": self._optional(instance(dtype.value), name)}
            case pl.Decimal():
                return _decimal(dtype.precision or MOST_DIGITS, dtype.scale)
            case pl.Datetime() if dtype.time_zone:
                dtype = pl.Datetime(dtype.time_unit, "UTC")
        for dtypes, type_ in PLAIN:
            if dtype in dtypes:
                return type_  # type: ignore[no-any-return]
        for (kind, logical), temporal in TEMPORALS.items():
            if dtype == temporal:
                return {"type": kind, "logicalType": logical}
        return _decimal(MOST_DIGITS, 0) if dtype.is_integer() else "string"


def _decimal(precision: int, scale: int) -> dict[str, Any]:
    return {"type": "bytes", "logicalType": "decimal", "precision": precision, "scale": scale}
