"""Blocks of records into columns. fastavro takes any schema apart; flat ones have a quicker way."""

import io
from functools import cached_property
from importlib import import_module
from typing import Any

import polars as pl

from donkey.core.extras import needing
from donkey.formats.avro.container import Block
from donkey.formats.avro.encoding import BytesForm, varint
from donkey.formats.avro.flat import FlatDecoder
from donkey.formats.avro.forms import Form, form_of
from donkey.formats.avro.remembering import Encodings
from donkey.formats.avro.scalars import restored
from donkey.formats.avro.types import PRIMITIVES, AvroSchema, Type
from donkey.types.json_values import MOST_DEPTH
from donkey.types.lists import merged, spread

TOO_DEEP = f"a record is nested more than {MOST_DEPTH} deep"


class Decoder:
    def __init__(self, schema: AvroSchema) -> None:
        self._schema = schema
        self._flat = FlatDecoder.of(schema)

    def rows(self, blocks: list[Block]) -> tuple[pl.DataFrame, Encodings]:
        if self._flat and (rows := self._flat.rows(blocks)) is not None:
            return rows, {}
        records = [record for block in blocks for record in self._records(block)]
        whole = self._schema.type.kind != "record"
        columns, encodings = {}, {}
        for each in self._schema.fields:
            values = records if whole else [record[each.name] for record in records]
            columns[each.name] = _built(values, each.type, form_of(each.type), 0)
            if each.type.dtype is None:
                encodings[each.name] = each.type, _built(values, each.type, BytesForm(), 0)
        return pl.DataFrame(columns), encodings

    def _records(self, block: Block) -> list[Any]:
        """A block is read in one call, as the array that it would be with an end after it."""
        read, schema = self._reader
        data = varint(block.records) + block.data + (b"\0" if block.records else b"")
        stream = io.BytesIO(data)
        try:
            records: list[Any] = read(stream, schema)
        except RecursionError:
            raise ValueError(TOO_DEEP) from None
        if stream.tell() < len(data) or len(records) != block.records:
            raise ValueError("a block holds more than it says")
        return records

    @cached_property
    def _reader(self) -> tuple[Any, Any]:
        names: dict[Type, str] = {}
        bare = {"type": "array", "items": _bare(self._schema.type, names, [])}
        # The compiled reader would overflow the stack on a record that holds itself too often.
        recursive = any(type_.recursive for type_ in names)
        with needing("avro"):
            import fastavro
        reader = import_module("fastavro._read_py") if recursive else fastavro
        return reader.schemaless_reader, fastavro.parse_schema(bare)


def _bare(type_: Type, names: dict[Type, str], wrappers: list[Type]) -> Any:
    """A type with the same bytes, whose values come as they are stored and name their branch."""
    if type_ in names:
        return names[type_]
    if type_.kind in ("record", "fixed"):
        names[type_] = f"t{len(names)}"
    match type_.kind:
        case "record":
            fields = [
                {"name": f.name, "type": _bare(f.type, names, wrappers)} for f in type_.fields
            ]
            return {"type": "record", "name": names[type_], "fields": fields}
        case "fixed":
            return {"type": "fixed", "name": names[type_], "size": type_.stated["size"]}
        case "array" | "map":
            inner = _bare(type_.inner[0], names, wrappers)
            return {"type": type_.kind, "items" if type_.kind == "array" else "values": inner}
        case "union":
            branches = []
            for number, branch in enumerate(type_.inner):
                bare = _bare(branch, names, wrappers)
                if len(type_.choices) > 1 and branch.kind != "null":
                    wrappers.append(branch)
                    fields = [{"name": f"b{number}", "type": bare}]
                    bare = {"type": "record", "name": f"w{len(wrappers)}", "fields": fields}
                branches.append(bare)
            return branches
    return "int" if type_.kind == "enum" else type_.kind


def _built(values: list[Any], type_: Type, form: Form, depth: int) -> pl.Series:
    built = _or_null(values, type_, form, depth)
    return form.with_nulls(built, type_) if type_.nullable else built


def _or_null(values: list[Any], type_: Type, form: Form, depth: int) -> pl.Series:
    if values.count(None) == len(values):
        return pl.Series(dtype=form.dtype(type_)).clear(len(values))
    if depth > MOST_DEPTH:
        raise ValueError(TOO_DEEP)
    if type_.kind == "union" and len(type_.choices) == 1:
        choice = type_.choices[0]
        return form.branch(_or_null(values, choice, form, depth), type_.inner.index(choice))
    if not type_.nested:
        dtype = PRIMITIVES.get(type_.kind, pl.Int32() if type_.kind == "enum" else pl.Binary())
        return form.scalar(restored(pl.Series(values, dtype=dtype), type_), type_)
    if type_.kind == "union":
        parts = []
        for number, branch in enumerate(type_.inner):
            key = f"b{number}"
            at = [place for place, value in enumerate(values) if value and key in value]
            built = _or_null([values[place][key] for place in at], branch, form, depth)
            parts.append((form.branch(built, number), pl.Series(at, dtype=pl.UInt32)))
        return merged(parts, len(values))
    held = [value for value in values if value is not None]
    present = pl.Series([value is not None for value in values]).arg_true()
    return spread(_containers(held, type_, form, depth + 1), present, len(values))


def _containers(held: list[Any], type_: Type, form: Form, depth: int) -> pl.Series:
    if type_.kind == "record":
        fields = {
            each.name: _built([record[each.name] for record in held], each.type, form, depth)
            for each in type_.fields
        }
        return form.record(fields, len(held))
    lengths = pl.Series(list(map(len, held)), dtype=pl.UInt32)
    items = [item for each in held for item in each]
    if type_.kind == "array":
        return form.array(lengths, _built(items, type_.inner[0], form, depth))
    values = _built([v for each in held for v in each.values()], type_.inner[0], form, depth)
    return form.map(lengths, pl.Series(items, dtype=pl.String), values)
