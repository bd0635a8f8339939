"""gzip, zstd, bzip2 and xz, by the file's extension."""

import sys
from typing import Any, BinaryIO, Literal

SUFFIXES = (".gz", ".zst", ".bz2", ".xz")
GZIP_LEVEL = 6


def open_compressed(raw: BinaryIO, suffix: str, mode: Literal["rb", "wb"]) -> Any:
    """A stream of the plain bytes. Closing it leaves `raw` open."""
    # Python may have been built without some of these, which only their own files then miss.
    if suffix == ".gz":
        import gzip

        return gzip.GzipFile("", mode, GZIP_LEVEL, raw, mtime=0)
    if suffix == ".bz2":
        import bz2

        return bz2.BZ2File(raw, mode)
    if suffix == ".xz":
        import lzma

        return lzma.LZMAFile(raw, mode)
    if sys.version_info >= (3, 14):
        from compression import zstd
    else:
        from backports import zstd
    return zstd.ZstdFile(raw, mode)
