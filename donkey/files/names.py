"""What a file's name says, and which files a pattern names."""

import glob
import os
from collections import Counter
from collections.abc import Iterator, Set
from itertools import count
from pathlib import Path

from donkey.core.commit import Claim
from donkey.core.errors import ConfigError, DataError, did_you_mean
from donkey.core.paths import STANDARD_STREAM, display
from donkey.files.compression import SUFFIXES

FORMATS = {
    "csv": "csv",
    "tsv": "csv",
    "avro": "avro",
    "json": "json",
    "jsonl": "jsonl",
    "ndjson": "jsonl",
    "parquet": "parquet",
    "properties": "properties",
    "xlsx": "xlsx",
    "xlsm": "xlsx",
    "xls": "xlsx",
    "ods": "xlsx",
    "xml": "xml",
}
"""The Slurper and the Spitter for each extension."""
DATABASE_FILES = ("db", "sqlite", "sqlite3")
ARCHIVES = {
    *("zip", "7z", "rar", "tar", "tgz", "tbz", "tbz2", "txz", "tzst", "z", "gzip", "zstd", "bz"),
    *("bzip2", "br", "lz", "lz4", "lzma", "lzo", "snappy", "sz", "zlib", "deflate"),
}
BINARY_FORMATS = {
    *("arrow", "arrows", "feather", "ipc", "orc", "avro", "parquet", "parq", "pq", "lance"),
    *("duckdb", "ddb", "db", "db3", "sqlite", "sqlite3", "mdb", "accdb", "dbf", "gpkg", "shp"),
    *("h5", "hdf", "hdf5", "nc", "mat", "npy", "npz", "pickle", "pkl", "msgpack", "bson", "cbor"),
    *("dta", "sav", "sas7bdat", "xpt", "rds", "rdata"),
    *("xlsx", "xlsm", "xlsb", "ods", "numbers", "docx", "odt", "pptx", "pdf"),
}
NOT_DATA = (".", "_")
REJECTS_ENDING = ".rejects.csv"
# File systems take 255, which leaves room for a number and `.error.txt`.
LONGEST_NAME_BYTES = 235


def compression(path: Path) -> str:
    """`.gz`, `.zst`, `.bz2`, `.xz`, or nothing."""
    suffix = path.suffix.lower()
    return suffix if suffix in SUFFIXES else ""


def split_name(path: Path) -> tuple[str, str]:
    """`sales.CSV.gz` gives `sales` and `.CSV.gz`."""
    doubled = compression(path) or path.name.endswith(REJECTS_ENDING)
    stem = Path(path.stem).stem if doubled else path.stem
    return stem, path.name.removeprefix(stem)


def extension(path: Path) -> str:
    """The format's extension: `sales.CSV.gz` gives `csv`."""
    return split_name(path)[1].lower().removesuffix(compression(path)).rpartition(".")[2]


def refuse_misleading_name(path: Path, key: str, *, is_text: bool = True) -> None:
    """Whoever gets an output would take it for what its extension says."""
    suffix = extension(path)
    if suffix in ARCHIVES or f".{suffix}" in SUFFIXES:
        hint = f"To compress it, end its name in one of {', '.join(SUFFIXES)}."
    elif is_text and suffix in BINARY_FORMATS:
        hint = "It would hold plain text. `donkey parts` lists the formats."
    else:
        return
    raise ConfigError(f"{key}: this output can't be a .{suffix} file", hint)


def numbered(path: Path) -> Iterator[Path]:
    """`sales.csv`, `sales-2.csv`, `sales-3.csv` and so on. A name that is too long is cut."""
    stem, suffixes = split_name(path)
    while len(os.fsencode(stem + suffixes)) > LONGEST_NAME_BYTES:
        stem, suffixes = (stem[:-1], suffixes) if len(stem) > 1 else (stem, suffixes[:-1])
    yield path.with_name(stem + suffixes)
    for number in count(2):
        yield path.with_name(f"{stem}-{number}{suffixes}")


def temporary_name(folder: Path) -> Path:
    """A name that is free, and that neither a glob nor a watcher takes."""
    return folder / f".donkey-{os.urandom(8).hex()}.tmp"


def is_ordinary(path: Path) -> bool:
    """Whether an output is a file that can be replaced, and not stdout, a pipe or a device."""
    handles = path.is_relative_to("/dev/fd") or path in map(
        Path, ("-", "/dev/stdout", "/dev/stderr")
    )
    return not handles and (path.is_file() or not path.exists())


def own_name(output: Path, claim: Claim) -> Path:
    """A watched file's own output: `load.sql` becomes `load-sales.sql`, or the next free number."""
    if not is_ordinary(output):
        return output
    (stem, suffixes), source = split_name(output), split_name(claim.path)[0]
    named = output if stem == source else output.with_name(f"{stem}-{source}{suffixes}")

    def is_free(path: Path) -> bool:
        # What an interrupted run wrote after it claimed this very file is to be replaced.
        return not path.exists() or (
            claim.in_doubt and path.stat().st_mtime_ns > claim.path.lstat().st_ctime_ns
        )

    return next(filter(is_free, numbered(named)))


def glob_root(pattern: Path) -> Path:
    """The deepest folder that exists. It is taken literally, whatever brackets its name holds."""
    return next((parent for parent in pattern.parents if parent.is_dir()), pattern.parent)


def matching_files(pattern: Path, own: Set[tuple[int, int]], key: str) -> list[Path]:
    """The files that a path or a glob names, in name order, less those of these identities."""
    if pattern.is_dir():
        raise ConfigError(
            f"{key}: {display(pattern)} is a folder",
            f"To read the files in it, set {key}={display(pattern / _likely_glob(pattern))}",
        )
    if pattern == STANDARD_STREAM or pattern.exists():
        if own and identity(pattern) in own:
            raise ConfigError(
                f"{display(pattern)} is both the input and an output",
                "Give the output its own name.",
            )
        return [pattern]
    folder = glob_root(pattern)
    names = glob.glob(str(pattern.relative_to(folder)), root_dir=folder, recursive=True)
    found = [folder / name for name in sorted(names)]
    if files := [path for path in found if path.is_file() and identity(path) not in own]:
        return files
    if glob.has_magic(pattern.name):
        raise DataError(f"{key}: no file matches {display(pattern)}")
    raise DataError(
        f"{key}: there is no file {display(pattern)}",
        did_you_mean(pattern.name, os.listdir(folder)),
    )


def _likely_glob(folder: Path) -> str:
    """For the commonest kind of file, in the first folder that has any. `_SUCCESS` is no data."""
    for inside, folders, names in os.walk(folder):
        folders[:] = sorted(name for name in folders if not name.startswith(NOT_DATA))
        endings = [split_name(Path(n))[1] for n in sorted(names) if not n.startswith(NOT_DATA)]
        if endings:
            commonest = Counter(endings).most_common(1)[0][0]
            return f"*{commonest}" if Path(inside) == folder else f"**/*{commonest}"
    return "*"


def identity(path: Path) -> tuple[int, int]:
    status = os.stat(0 if path == STANDARD_STREAM else path)
    return status.st_dev, status.st_ino
