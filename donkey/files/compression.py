"""gzip, zstd, bzip2 and xz, by the file's extension."""

import io
import sys
from collections.abc import Callable
from typing import Any, BinaryIO, Literal

SUFFIXES = (".gz", ".zst", ".bz2", ".xz")
GZIP_LEVEL = 6
READ_BYTES = 1 << 16


def open_compressed(raw: BinaryIO, suffix: str, mode: Literal["rb", "wb"]) -> Any:
    """A stream of the plain bytes. Closing it leaves `raw` open."""
    # Python may have been built without some of these, which only their own files then miss.
    if suffix == ".gz":
        import gzip

        return gzip.GzipFile("", mode, GZIP_LEVEL, raw, mtime=0)
    if suffix == ".bz2":
        import bz2

        return (
            _MultiStreamReader(raw, bz2.BZ2Decompressor) if mode == "rb" else bz2.BZ2File(raw, mode)
        )
    if suffix == ".xz":
        import lzma

        return (
            _MultiStreamReader(raw, lzma.LZMADecompressor)
            if mode == "rb"
            else lzma.LZMAFile(raw, mode)
        )
    if sys.version_info >= (3, 14):
        from compression import zstd
    else:
        from backports import zstd
    return zstd.ZstdFile(raw, mode)


class _MultiStreamReader(io.RawIOBase):
    """Unpacks one stream after another. Python's own files take a damaged later one for the end."""

    def __init__(self, raw: BinaryIO, new_decompressor: Callable[[], Any]) -> None:
        self._raw, self._new_decompressor = raw, new_decompressor
        self._decompressor = new_decompressor()

    def readinto(self, buffer: Any) -> int:
        plain = b""
        while buffer and not plain:
            packed = b""
            if self._decompressor.eof:
                packed = self._decompressor.unused_data
                while not (packed := packed.lstrip(b"\0")):  # Zeros may pad a stream.
                    if not (packed := self._raw.read(READ_BYTES)):
                        return 0
                self._decompressor = self._new_decompressor()
            elif self._decompressor.needs_input and not (packed := self._raw.read(READ_BYTES)):
                raise EOFError("it ends inside a stream")
            plain = self._decompressor.decompress(packed, len(buffer))
        buffer[: len(plain)] = plain
        return len(plain)
