"""Text in any encoding, as chunks of valid UTF-8."""

import codecs
from collections.abc import Iterator
from typing import BinaryIO

import polars as pl

from donkey.core.errors import ConfigError, DataError


class Undecodable(Exception):
    """Bytes that are no text. All that stands before them has been given."""

    def __init__(self, found: bytes, encoding: str) -> None:
        self.found = found
        self.encoding = encoding

    def at(self, source: str, line: int, prefix: str) -> DataError:
        return DataError(
            f"{source}, line {line}: the byte 0x{self.found[:1].hex()} is not {self.encoding}",
            f"Set {prefix}.encoding to the file's own, such as cp1252 or utf-16.",
        )


def codec(encoding: str, key: str) -> str:
    """Python's name for the encoding that `key` asks for."""
    try:
        "".encode(encoding)
    except (LookupError, ValueError):
        raise ConfigError(
            f"{key}: there is no encoding named {encoding}", "Try utf-8, cp1252 or utf-16."
        ) from None
    return codecs.lookup(encoding).name


def utf8_chunks(stream: BinaryIO, encoding: str, size: int) -> Iterator[bytes]:
    """Chunks of about `size` bytes, less the byte-order mark. None splits a character or a CRLF."""
    held, started = b"", False
    try:
        for chunk in _recode(stream, encoding, size):
            if chunk and not started:
                chunk, started = chunk.removeprefix(codecs.BOM_UTF8), True
            chunk, held = held + chunk, b""
            if chunk.endswith(b"\r"):
                chunk, held = chunk[:-1], b"\r"
            if chunk:
                yield chunk
    except Undecodable:
        yield held
        raise
    if held:
        yield held


def _recode(stream: BinaryIO, encoding: str, size: int) -> Iterator[bytes]:
    decoder = codecs.getincrementaldecoder(encoding)()
    is_utf8 = codecs.lookup(encoding).name == "utf-8"
    while True:
        chunk = stream.read(size)
        if is_utf8 and chunk:
            chunk += stream.read(_count_missing_bytes(chunk))
            if chunk.isascii() or _is_utf8(chunk):
                yield chunk
                continue
        state = decoder.getstate()
        try:
            yield decoder.decode(chunk, final=is_utf8 or not chunk).encode()
        except UnicodeDecodeError as error:
            decoder.setstate(state)
            good = max(len(chunk) - len(error.object) + error.start, 0)
            yield decoder.decode(chunk[:good]).encode()
            raise Undecodable(error.object[error.start :], encoding) from error
        except UnicodeError as error:  # UTF-16 that does not state its byte order
            raise Undecodable(chunk, encoding) from error
        if not chunk:
            return


def _count_missing_bytes(chunk: bytes) -> int:
    """How many bytes of its last character lie beyond the chunk."""
    for have, byte in enumerate(reversed(chunk[-3:]), 1):
        if byte >= 0xC0:
            return max(2 + (byte >= 0xE0) + (byte >= 0xF0) - have, 0)
    return 0


def _is_utf8(chunk: bytes) -> bool:
    """Polars checks in half the time of `bytes.decode`, and lets other threads run."""
    try:
        pl.Series([chunk]).cast(pl.String)
    except pl.exceptions.PolarsError:
        return False
    return True
