"""The ways in which an Avro file's blocks are compressed. Each library is imported when used."""

import sys
import zlib
from importlib import import_module
from typing import Any

from donkey.core.extras import needing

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


def library(codec: str) -> Any:
    with needing("avro"):
        module = import_module(LIBRARIES[codec])
    return module.snappy if codec == "snappy" else module


def packed(block: bytes, codec: str) -> bytes:
    match codec:
        case "null":
            return block
        case "deflate":
            return zlib.compress(block, wbits=RAW_DEFLATE)
        case "snappy":
            return bytes(library(codec).compress_raw(block)) + zlib.crc32(block).to_bytes(4)
    return bytes(library(codec).compress(block))


def unpacked(block: bytes, codec: str) -> bytes:
    """Raises, in whatever way the library does, for a block that is corrupt or too large."""
    module = library(codec)
    match codec:
        case "null":
            return block
        case "snappy":
            check_size(module.decompress_raw_len(block[:-4]))
            plain = bytes(module.decompress_raw(block[:-4]))
            if zlib.crc32(plain).to_bytes(4) != block[-4:]:
                raise ValueError("a block's checksum is wrong")
            return plain
        case "lz4":
            check_size(int.from_bytes(block[:4], "little"))
            return bytes(module.decompress(block))
        case "deflate":
            unpacker = module.decompressobj(RAW_DEFLATE)
        case _:
            kinds = {"bzip2": "BZ2", "xz": "LZMA", "zstandard": "Zstd"}
            unpacker = getattr(module, f"{kinds[codec]}Decompressor")()
    plain = bytes(unpacker.decompress(block, LARGEST_BLOCK + 1))
    check_size(len(plain))
    if not unpacker.eof:
        raise ValueError("a block ends early")
    return plain


def check_size(size: int) -> None:
    if not 0 <= size <= LARGEST_BLOCK:
        raise ValueError(f"a block claims {size:,} bytes, and the limit is {LARGEST_BLOCK:,}")
