"""Flat records by Polars' reader, once a regular expression has proved their bytes well-formed.

On corrupt bytes that reader panics or reads on, so it is given nothing that is not proved.
"""

import io
import re

import polars as pl

from donkey.formats.avro.container import Block, Container
from donkey.formats.avro.scalars import from_stored
from donkey.formats.avro.schemas import parse_schema
from donkey.formats.avro.types import AvroSchema, Type
from donkey.formats.avro.writing import varint

MOST_FIELDS = 300
INT = rb"(?:[\x00-\x7f]|[\x80-\xff]{1,3}[\x00-\x7f]|[\x80-\xff]{4}[\x00-\x0f])"
PATTERNS = {
    "boolean": rb"[\x00\x01]",
    "int": INT,
    "enum": INT,
    "long": rb"(?:[\x80-\xff]{0,8}[\x00-\x7f]|[\x80-\xff]{9}[\x00\x01])",
    "float": rb".{4}",
    "double": rb".{8}",
}
SHORT_TEXT = b"|".join(b"\\x%02x.{%d}" % (2 * size, size) for size in range(64))
# Each bit of a length of two bytes: the byte that it is in, its mask there, and its worth.
LENGTH_BITS = [(0, 2 << n, 1 << n) for n in range(6)] + [(1, 1 << n, 64 << n) for n in range(7)]


class FlatDecoder:
    def __init__(self, schema: AvroSchema) -> None:
        self._fields = schema.fields
        self._groups = 0
        self._record = re.compile(b"".join(self._pattern(f.type) for f in schema.fields), re.DOTALL)
        fields = [{"name": f"f{n}", "type": _plain(f.type)} for n, f in enumerate(schema.fields)]
        plain = parse_schema({"type": "record", "name": "r", "fields": fields})
        self._container = Container.new(plain, "null")

    @classmethod
    def of(cls, schema: AvroSchema) -> "FlatDecoder | None":
        kinds = [[choice.kind for choice in each.type.choices] for each in schema.fields]
        flat = all(len(kind) == 1 and kind[0] in (*PATTERNS, "string", "bytes") for kind in kinds)
        pairs = all(len(each.type.inner) in (0, 2) for each in schema.fields)
        return cls(schema) if flat and pairs and 0 < len(kinds) <= MOST_FIELDS else None

    def rows(self, blocks: list[Block]) -> pl.DataFrame | None:
        """None if the blocks can't be proved, as when a text is longer than 8,191 bytes."""
        if any(self._record.subn(b"", data) != (b"", count) for count, data in blocks):
            return None
        whole = Block(sum(count for count, _ in blocks), b"".join(data for _, data in blocks))
        stored = pl.read_avro(io.BytesIO(self._container.header() + self._container.frame(whole)))
        pairs = zip(self._fields, stored, strict=True)
        return pl.DataFrame({f.name: from_stored(values, f.type.choices[0]) for f, values in pairs})

    def _pattern(self, type_: Type) -> bytes:
        if type_.kind == "union":
            each = (re.escape(varint(n)) + self._pattern(t) for n, t in enumerate(type_.inner))
            return b"(?:%s)" % b"|".join(each)
        return b"" if type_.kind == "null" else PATTERNS.get(type_.kind) or self._text()

    def _text(self) -> bytes:
        """In a longer text, an empty group notes each bit of the length, to skip as much."""
        notes, skips = b"", b""
        for place, mask, worth in LENGTH_BITS:
            self._groups += 1
            with_bit = _any_of([byte for byte in range(256) if byte & mask])
            notes += b"(?:(?=%s%s)()|(?!%s%s))" % ((b"." * place, with_bit) * 2)
            skips += b"(?(%d).{%d})" % (self._groups, worth)
        length = _any_of(list(range(128, 256, 2))) + rb"[\x01-\x7f]"
        return b"(?:%s|(?=%s)%s..%s)" % (SHORT_TEXT, length, notes, skips)


def _any_of(choices: list[int]) -> bytes:
    return b"[%s]" % re.escape(bytes(choices))


def _plain(type_: Type) -> object:
    if type_.kind == "union":
        return [_plain(branch) for branch in type_.inner]
    return "int" if type_.kind == "enum" else type_.kind
