"""Blocks of records into columns. fastavro takes any schema apart; flat ones have a quicker way."""

import io
from itertools import count
from typing import Any

import polars as pl

from donkey.formats.avro.container import Block, import_library
from donkey.formats.avro.flat_records import FlatDecoder
from donkey.formats.avro.forms import Form, form_of
from donkey.formats.avro.original_bytes import Encodings
from donkey.formats.avro.scalars import from_stored
from donkey.formats.avro.types import PRIMITIVES, AvroSchema, Type
from donkey.formats.avro.writing import BytesForm, varint
from donkey.types.json_values import MOST_DEPTH
from donkey.types.lists import place_parts, place_values

TOO_DEEP = f"a record is nested more than {MOST_DEPTH} deep"


class Decoder:
    def __init__(self, schema: AvroSchema) -> None:
        self._schema = schema
        self._flat = FlatDecoder.of(schema)
        items = _BareSchema().of(schema.type)
        self._array = import_library("fastavro").parse_schema({"type": "array", "items": items})

    def rows(self, blocks: list[Block]) -> tuple[pl.DataFrame, Encodings]:
        if self._flat and (rows := self._flat.rows(blocks)) is not None:
            return rows, {}
        records = [record for block in blocks for record in self._records(block)]
        whole = self._schema.type.kind != "record"
        columns, encodings = {}, {}
        for each in self._schema.fields:
            values = records if whole else [record[each.name] for record in records]
            columns[each.name] = _build_column(values, each.type, form_of(each.type), 0)
            if each.type.dtype is None:
                encodings[each.name] = each.type, _build_column(values, each.type, BytesForm(), 0)
        return pl.DataFrame(columns), encodings

    def _records(self, block: Block) -> list[Any]:
        """A block is read in one call, as the array that it would be with an end after it."""
        data = varint(block.records) + block.data + (b"\0" if block.records else b"")
        stream = io.BytesIO(data)
        try:
            records: Any = import_library("fastavro").schemaless_reader(stream, self._array)
        except IndexError:
            raise ValueError(f"a union has no such branch, or {TOO_DEEP}") from None
        if stream.tell() < len(data) or len(records) != block.records:
            raise ValueError("a block holds more than it says")
        return list(records)


class _BareSchema:
    """Types with the same bytes, whose values come as they are stored and name their branch.

    fastavro would overflow the stack on a record that holds itself too often. So each depth has
    types of its own, and below the limit stands a union with no branch, which nothing fits.
    """

    def __init__(self) -> None:
        self._names: dict[tuple[Type, int], str] = {}
        self._numbers = count()

    def of(self, type_: Type, depth: int = 0) -> Any:
        if (type_, depth) in self._names:
            return self._names[type_, depth]
        match type_.kind:
            case "record":
                inside = {f.name: self._inside(f.type, depth) for f in type_.fields}
                record = self._record(inside)
                self._names[type_, depth] = record["name"]
                return record
            case "fixed":
                return {"type": "fixed", "name": self._name(), "size": type_.stated["size"]}
            case "array":
                return {"type": "array", "items": self._inside(type_.inner[0], depth)}
            case "map":
                return {"type": "map", "values": self._inside(type_.inner[0], depth)}
            case "union" if len(type_.choices) > 1:
                return [
                    "null" if t.kind == "null" else self._record({f"b{n}": self.of(t, depth)})
                    for n, t in enumerate(type_.inner)
                ]
            case "union":
                return [self.of(branch, depth) for branch in type_.inner]
        return "int" if type_.kind == "enum" else type_.kind

    def _inside(self, type_: Type, depth: int) -> Any:
        return self.of(type_, depth + 1) if depth <= MOST_DEPTH else []

    def _record(self, fields: dict[str, Any]) -> dict[str, Any]:
        listed = [{"name": name, "type": type_} for name, type_ in fields.items()]
        return {"type": "record", "name": self._name(), "fields": listed}

    def _name(self) -> str:
        return f"t{next(self._numbers)}"


def _build_column(values: list[Any], type_: Type, form: Form, depth: int) -> pl.Series:
    built = _build_nullable(values, type_, form, depth)
    return form.with_nulls(built, type_) if type_.nullable else built


def _build_nullable(values: list[Any], type_: Type, form: Form, depth: int) -> pl.Series:
    if values.count(None) == len(values):
        return pl.Series(dtype=form.dtype(type_)).clear(len(values))
    if depth > MOST_DEPTH:
        raise ValueError(TOO_DEEP)
    if type_.kind == "union" and len(type_.choices) == 1:
        choice = type_.choices[0]
        return form.branch(_build_nullable(values, choice, form, depth), type_.inner.index(choice))
    if not type_.nested:
        dtype = PRIMITIVES.get(type_.kind, pl.Int32() if type_.kind == "enum" else pl.Binary())
        return form.scalar(from_stored(pl.Series(values, dtype=dtype), type_), type_)
    if type_.kind == "union":
        parts = []
        for number, branch in enumerate(type_.inner):
            key = f"b{number}"
            at = [place for place, value in enumerate(values) if value and key in value]
            built = _build_nullable([values[place][key] for place in at], branch, form, depth)
            parts.append((form.branch(built, number), pl.Series(at, dtype=pl.UInt32)))
        return place_parts(parts, len(values))
    held = [value for value in values if value is not None]
    present = pl.Series([value is not None for value in values]).arg_true()
    return place_values(_build_containers(held, type_, form, depth + 1), present, len(values))


def _build_containers(held: list[Any], type_: Type, form: Form, depth: int) -> pl.Series:
    if type_.kind == "record":
        fields = {
            each.name: _build_column([record[each.name] for record in held], each.type, form, depth)
            for each in type_.fields
        }
        return form.record(fields, len(held))
    lengths = pl.Series(list(map(len, held)), dtype=pl.UInt32)
    items = [item for each in held for item in each]
    if type_.kind == "array":
        return form.array(lengths, _build_column(items, type_.inner[0], form, depth))
    values = _build_column([v for each in held for v in each.values()], type_.inner[0], form, depth)
    return form.map(lengths, pl.Series(items, dtype=pl.String), values)
