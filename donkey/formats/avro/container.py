"""An Avro file: a header, and then compressed blocks of records.

fastavro reads and writes their fields. Its own block reader is not used: it skips snappy's
checksum, unpacks without bound, and takes a file that is cut inside a block's count for whole.
"""

import io
import json
import os
import sys
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from importlib import import_module
from typing import Any, BinaryIO, NamedTuple

from donkey.core.errors import DataError, DonkeyError, needing, on_one_line
from donkey.formats.avro.schemas import parse_schema
from donkey.formats.avro.types import AvroSchema

MAGIC = b"Obj\x01"
MARKER_BYTES = 16
METADATA = {"type": "map", "values": "bytes"}
LARGEST_RECORD = 64 << 20
LIBRARIES = {
    "null": "zlib",
    "deflate": "zlib",
    "snappy": "cramjam",
    "zstandard": "compression.zstd" if sys.version_info >= (3, 14) else "backports.zstd",
    "bzip2": "bz2",
    "xz": "lzma",
    "lz4": "lz4.block",
}
LARGEST_BLOCK = 1 << 30
RAW_DEFLATE = -15


class Block(NamedTuple):
    records: int
    data: bytes


@dataclass(frozen=True)
class Container:
    schema: AvroSchema
    codec: str
    marker: bytes
    """It ends the header and each block."""

    @classmethod
    def new(cls, schema: AvroSchema, codec: str) -> "Container":
        return cls(schema, codec, os.urandom(MARKER_BYTES))

    @classmethod
    def read(cls, stream: BinaryIO, name: str) -> "Container":
        if stream.read(len(MAGIC)) != MAGIC:
            raise DataError(f"{name} is not an Avro file")
        with naming_corruption(name):
            metadata = _read(stream, METADATA)
            codec = metadata.get("avro.codec", b"null").decode()
            if codec not in LIBRARIES:
                raise DataError(f"{name} is compressed with {codec}, which Donkey does not read")
            if len(marker := stream.read(MARKER_BYTES)) < MARKER_BYTES:
                raise EOFError
            return cls(parse_schema(json.loads(metadata["avro.schema"])), codec, marker)

    def blocks(self, stream: BinaryIO, name: str) -> Iterator[Block]:
        with naming_corruption(name):
            while stream.peek(1):  # type: ignore[attr-defined]
                count, size = _read(stream, "long"), _read(stream, "long")
                _check_size(size)
                packed = stream.read(size)
                if stream.read(MARKER_BYTES) != self.marker:
                    raise ValueError("a block does not end in the file's marker")
                data = _decompress(packed, self.codec)
                # Records that take no bytes exist, but not by the billion.
                if not 0 <= count <= max(len(data), 1 << 20):
                    raise ValueError(f"a block claims {count:,} records")
                yield Block(count, data)

    def header(self) -> bytes:
        schema = json.dumps(self.schema.document, separators=(",", ":"))
        metadata = {"avro.schema": schema.encode(), "avro.codec": self.codec.encode()}
        return MAGIC + _encode(metadata, METADATA) + self.marker

    def frame(self, block: Block) -> bytes:
        data = _compress(block.data, self.codec)
        sizes = _encode(block.records, "long") + _encode(len(data), "long")
        return b"".join([sizes, data, self.marker])


@contextmanager
def naming_corruption(name: str) -> Iterator[None]:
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


def import_library(name: str) -> Any:
    with needing("avro"):
        return import_module(name)


def _read(stream: BinaryIO, type_: Any) -> Any:
    return import_library("fastavro").schemaless_reader(stream, type_)


def _encode(value: object, type_: Any) -> bytes:
    import_library("fastavro").schemaless_writer(stream := io.BytesIO(), type_, value)
    return stream.getvalue()


def _codec(codec: str) -> Any:
    module = import_library(LIBRARIES[codec])
    return module.snappy if codec == "snappy" else module


def _compress(block: bytes, codec: str) -> bytes:
    match codec:
        case "null":
            return block
        case "deflate":
            return zlib.compress(block, wbits=RAW_DEFLATE)
        case "snappy":
            return bytes(_codec(codec).compress_raw(block)) + zlib.crc32(block).to_bytes(4)
    return bytes(_codec(codec).compress(block))


def _decompress(block: bytes, codec: str) -> bytes:
    """Raises, in whatever way the library does, for a block that is corrupt or too large."""
    module = _codec(codec)
    match codec:
        case "null":
            return block
        case "snappy":
            _check_size(module.decompress_raw_len(block[:-4]))
            plain = bytes(module.decompress_raw(block[:-4]))
            if zlib.crc32(plain).to_bytes(4) != block[-4:]:
                raise ValueError("a block's checksum is wrong")
            return plain
        case "lz4":
            _check_size(int.from_bytes(block[:4], "little"))
            return bytes(module.decompress(block))
        case "deflate":
            unpacker = module.decompressobj(RAW_DEFLATE)
        case _:
            kinds = {"bzip2": "BZ2", "xz": "LZMA", "zstandard": "Zstd"}
            unpacker = getattr(module, f"{kinds[codec]}Decompressor")()
    plain = bytes(unpacker.decompress(block, LARGEST_BLOCK + 1))
    _check_size(len(plain))
    if not unpacker.eof:
        raise ValueError("a block ends early")
    return plain


def _check_size(size: int) -> None:
    if not 0 <= size <= LARGEST_BLOCK:
        raise ValueError(f"a block claims {size:,} bytes, and the limit is {LARGEST_BLOCK:,}")
