"""An Avro file: a header, and then blocks of records that each end in the header's mark."""

import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import BinaryIO, NamedTuple

from donkey.core.errors import DataError, DonkeyError, on_one_line
from donkey.formats.avro import codecs
from donkey.formats.avro.encoding import varint
from donkey.formats.avro.schemas import parsed
from donkey.formats.avro.types import AvroSchema

MAGIC = b"Obj\x01"
MARK_BYTES = 16
LONGEST_VARINT = 10
LARGEST_RECORD = 64 << 20


class Block(NamedTuple):
    records: int
    data: bytes


@dataclass(frozen=True)
class Container:
    schema: AvroSchema
    codec: str
    mark: bytes

    @classmethod
    def new(cls, schema: AvroSchema, codec: str) -> "Container":
        return cls(schema, codec, os.urandom(MARK_BYTES))

    @classmethod
    def read(cls, stream: BinaryIO, name: str) -> "Container":
        if stream.read(len(MAGIC)) != MAGIC:
            raise DataError(f"{name} is not an Avro file")
        facts = {}
        with corruption(name):
            while count := _number(stream):
                if count < 0:
                    _number(stream)
                for _ in range(abs(count)):
                    key = _counted(stream)
                    facts[key] = _counted(stream)
            codec = facts.get(b"avro.codec", b"null").decode()
            if codec not in codecs.LIBRARIES:
                raise DataError(f"{name} is compressed with {codec}, which Donkey does not read")
            schema = parsed(json.loads(facts[b"avro.schema"]))
            return cls(schema, codec, _exactly(stream, MARK_BYTES))

    def blocks(self, stream: BinaryIO, name: str) -> Iterator[Block]:
        with corruption(name):
            while stream.peek(1):  # type: ignore[attr-defined]
                count, packed = _number(stream), _counted(stream)
                if _exactly(stream, MARK_BYTES) != self.mark:
                    raise ValueError("a block does not end in the file's mark")
                data = codecs.unpacked(packed, self.codec)
                # Records that take no bytes exist, but not by the billion.
                if not 0 <= count <= max(len(data), 1 << 20):
                    raise ValueError(f"a block claims {count:,} records")
                yield Block(count, data)

    def header(self) -> bytes:
        schema = json.dumps(self.schema.document, separators=(",", ":"))
        facts = [text.encode() for text in ("avro.schema", schema, "avro.codec", self.codec)]
        counted = b"".join(varint(len(fact)) + fact for fact in facts)
        return MAGIC + varint(2) + counted + varint(0) + self.mark

    def framed(self, block: Block) -> bytes:
        data = codecs.packed(block.data, self.codec)
        return b"".join([varint(block.records), varint(len(data)), data, self.mark])


@contextmanager
def corruption(name: str) -> Iterator[None]:
    """Each library has its own errors for bytes that make no sense."""
    try:
        yield
    except (DonkeyError, OSError) as error:
        if isinstance(error, DonkeyError) or error.errno:
            raise
        raise DataError(f"{name} is cut off or corrupt: {error}") from error
    except Exception as error:
        reason = on_one_line(str(error.args[0] if error.args else "")) or "it ends early"
        raise DataError(f"{name} is cut off or corrupt: {reason}") from error


def _number(stream: BinaryIO) -> int:
    number = 0
    for place in range(LONGEST_VARINT):
        byte = _exactly(stream, 1)[0]
        number |= (byte & 127) << 7 * place
        if byte < 128:
            return (number >> 1) ^ -(number & 1)
    raise ValueError("a number never ends")


def _counted(stream: BinaryIO) -> bytes:
    codecs.check_size(size := _number(stream))
    return _exactly(stream, size)


def _exactly(stream: BinaryIO, size: int) -> bytes:
    if len(data := stream.read(size)) < size:
        raise EOFError
    return data
