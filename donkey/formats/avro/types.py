"""Avro's types, and the column that holds each."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import polars as pl

from donkey.core.schema import Column
from donkey.types.flatten import STRUCTS, KnownFields
from donkey.types.names import MOST_DIGITS

PRIMITIVES: dict[str, pl.DataType] = {
    "null": pl.String(),
    "boolean": pl.Boolean(),
    "int": pl.Int32(),
    "long": pl.Int64(),
    "float": pl.Float32(),
    "double": pl.Float64(),
    "bytes": pl.Binary(),
    "string": pl.String(),
}
# A logical type on any other kind of type means nothing, as the specification has it.
TEMPORALS: dict[tuple[str, str], pl.DataType] = {
    ("int", "date"): pl.Date(),
    ("int", "time-millis"): pl.Time(),
    ("long", "time-micros"): pl.Time(),
    ("long", "timestamp-millis"): pl.Datetime("ms", "UTC"),
    ("long", "timestamp-micros"): pl.Datetime("us", "UTC"),
    ("long", "timestamp-nanos"): pl.Datetime("ns", "UTC"),
    ("long", "local-timestamp-millis"): pl.Datetime("ms"),
    ("long", "local-timestamp-micros"): pl.Datetime("us"),
    ("long", "local-timestamp-nanos"): pl.Datetime("ns"),
}
NANOSECONDS = {"time-millis": 1_000_000, "time-micros": 1_000}
NOTE = "avro"
"""The key in `Schema.notes` of the AvroSchema that the rows were coerced to."""


@dataclass(frozen=True, eq=False)
class Field:
    name: str
    type: "Type"
    stated: Mapping[str, Any]
    """The field's own JSON."""

    @property
    def aliases(self) -> list[str]:
        return list(self.stated.get("aliases", ()))

    @property
    def default(self) -> Any:
        return self.stated.get("default")

    @property
    def required(self) -> bool:
        return self.default is None and not self.type.nullable


@dataclass(eq=False)
class Type:
    kind: str
    """A primitive's name, or record, enum, fixed, array, map or union."""
    stated: Mapping[str, Any] = field(default_factory=dict)
    name: str = ""
    """With its namespace."""
    fields: list[Field] = field(default_factory=list)
    inner: list["Type"] = field(default_factory=list)
    """A union's branches, or the one type of an array's or a map's values."""
    recursive: bool = False

    @cached_property
    def logical(self) -> str:
        name = str(self.stated.get("logicalType"))
        known = {
            "decimal": self.kind in ("bytes", "fixed") and "precision" in self.stated,
            "uuid": self.kind == "string" or self.stated.get("size") == 16,
        }
        return name if known.get(name) or (self.kind, name) in TEMPORALS else ""

    @property
    def digits(self) -> tuple[int, int]:
        return self.stated["precision"], self.stated.get("scale", 0)

    @cached_property
    def choices(self) -> list["Type"]:
        """The types that a value other than null may have."""
        return [t for t in (self.inner if self.kind == "union" else [self]) if t.kind != "null"]

    @property
    def nullable(self) -> bool:
        return len(self.choices) < (len(self.inner) if self.kind == "union" else 1)

    @property
    def nested(self) -> bool:
        return self.kind in ("record", "array", "map", "union")

    @property
    def label(self) -> str:
        if self.kind == "union":
            return " or ".join(branch.label for branch in self.inner)
        return self.logical or self.name.rpartition(".")[2] or self.kind

    @cached_property
    def dtype(self) -> pl.DataType | None:
        """None where only JSON can hold the values: a union of several types, or recursion."""
        if self.recursive or len(self.choices) > 1:
            return None
        match self.kind:
            case "union":
                return self.choices[0].dtype if self.choices else pl.String()
            case "record":
                dtypes = {f.name: dtype for f in self.fields if (dtype := f.type.dtype) is not None}
                return pl.Struct(dtypes) if 0 < len(dtypes) == len(self.fields) else None
            case "array" | "map":
                if (inner := self.inner[0].dtype) is None:
                    return None
                return pl.List(inner) if self.kind == "array" else pl.Map(pl.String, inner)
        if self.logical == "decimal":
            return pl.Decimal(*self.digits) if self.digits[0] <= MOST_DIGITS else pl.String()
        if self.logical == "uuid" or self.kind == "enum":
            return pl.String()
        plain = PRIMITIVES.get(self.kind, pl.Binary())
        return TEMPORALS.get((self.kind, self.logical), plain)

    def column(self, name: str) -> Column:
        return Column(name, json=True) if self.dtype is None else Column(name, self.dtype)


@dataclass(frozen=True)
class AvroSchema:
    document: Any
    """The JSON as it was stated, with the nested schemas that it names merged in."""
    type: Type
    files: tuple[Path, ...] = ()
    """Where a user's schema is from: its own file, and then those of the nested ones."""

    @property
    def fields(self) -> list[Field]:
        """A file whose values are not records has one column."""
        return self.type.fields if self.type.kind == "record" else [Field("value", self.type, {})]

    @property
    def columns(self) -> list[Column]:
        return [each.type.column(each.name) for each in self.fields]

    @property
    def notes(self) -> dict[str, Any]:
        structs = {}
        for each in (each for each in self.fields if each.type.dtype is None):
            untyped: list[Type] = []
            if isinstance(dtype := _common_dtype([each.type], (), untyped), pl.Struct):
                structs[each.name] = KnownFields(dtype, typed=not untyped)
        return {NOTE: self, STRUCTS: structs}


def _common_dtype(types: list[Type], around: tuple[Type, ...], untyped: list[Type]) -> pl.DataType:
    """One dtype for the values of all these types. Where only text will do, they join `untyped`."""
    choices = list(dict.fromkeys(choice for type_ in types for choice in type_.choices))
    if all(t.kind == "record" and t not in around for t in choices):
        by_name: dict[str, list[Type]] = {}
        for each in (each for record in choices for each in record.fields):
            by_name.setdefault(each.name, []).append(each.type)
        if by_name:
            inside = (*around, *choices)
            return pl.Struct(
                {name: _common_dtype(t, inside, untyped) for name, t in by_name.items()}
            )
    dtype, *others = {choice.dtype for choice in choices} or {pl.String()}
    if others or dtype is None:
        untyped += choices
        return pl.String()
    return dtype
