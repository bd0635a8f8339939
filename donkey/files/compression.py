"""gzip and zstd, by the file's extension."""

import gzip
import sys
from typing import BinaryIO, Literal, cast

GZIP_LEVEL = 6


def wrapped(raw: BinaryIO, suffix: str, mode: Literal["rb", "wb"]) -> BinaryIO:
    """The plain bytes of a compressed stream. Closing it leaves `raw` open."""
    if suffix == ".gz":
        return cast(BinaryIO, gzip.GzipFile("", mode, GZIP_LEVEL, raw, mtime=0))
    if sys.version_info >= (3, 14):
        from compression import zstd
    else:
        from backports import zstd
    return cast(BinaryIO, zstd.ZstdFile(raw, mode))
