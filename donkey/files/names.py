"""What a file's name says, and which files a pattern names."""

import glob
import os
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Set
from itertools import count, takewhile
from pathlib import Path, PurePosixPath
from typing import cast

from donkey.core.commit import Claim
from donkey.core.errors import ConfigError, DataError, did_you_mean
from donkey.core.paths import STANDARD_STREAM, AnyPath, P, RemotePath, ZipMember, display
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
DATA_EXTENSIONS = FORMATS.keys() - {"properties"}
"""The files that a folder or a zip is read for."""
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


def is_zip(path: AnyPath) -> bool:
    return path.name.lower().endswith(".zip")


def compression(path: AnyPath) -> str:
    """`.gz`, `.zst`, `.bz2`, `.xz`, or nothing."""
    suffix = PurePosixPath(path.name).suffix.lower()
    return suffix if suffix in SUFFIXES else ""


def split_name(path: AnyPath) -> tuple[str, str]:
    """`sales.CSV.gz` gives `sales` and `.CSV.gz`."""
    doubled = compression(path) or is_zip(path) or path.name.endswith(REJECTS_ENDING)
    stem = PurePosixPath(path.name).stem
    stem = PurePosixPath(stem).stem if doubled else stem
    return stem, path.name.removeprefix(stem)


def extension(path: AnyPath) -> str:
    """The format's extension: `sales.CSV.gz` gives `csv`."""
    return split_name(path)[1].lower().removesuffix(compression(path)).rpartition(".")[2]


def inner_extension(path: AnyPath) -> str:
    """As `extension`, but `sales.csv.zip` gives `csv` too, and `sales.zip` nothing."""
    return extension(Path(f"_{path.name[: -len('.zip')]}") if is_zip(path) else path)


def is_zip_of_tables(path: AnyPath) -> bool:
    """Whether it stands for a folder, and not, like `sales.csv.zip`, for one file."""
    return is_zip(path) and inner_extension(path) not in (*FORMATS, "sql")


def refuse_misleading_name(path: AnyPath, key: str, *, is_text: bool = True) -> None:
    """Whoever gets an output would take it for what its extension says."""
    suffix = extension(path)
    if suffix in ARCHIVES or f".{suffix}" in SUFFIXES:
        hint = f"To compress it, end its name in one of {', '.join(SUFFIXES)}."
    elif is_text and suffix in BINARY_FORMATS:
        hint = "It would hold plain text. `donkey parts` lists the formats."
    else:
        return
    raise ConfigError(f"{key}: this output can't be a .{suffix} file", hint)


def refuse_remote_database(path: AnyPath | None) -> None:
    if isinstance(path, RemotePath) and extension(path) in DATABASE_FILES:
        raise ConfigError(
            f"{display(path)} is a SQLite database, which works only on this machine's own disk",
            "Use a local file, and download or upload it outside the job.",
        )


def numbered_names(path: P) -> Iterator[P]:
    """`sales.csv`, `sales-2.csv`, `sales-3.csv` and so on. A name that is too long is cut."""
    stem, suffixes = split_name(path)
    while len(os.fsencode(stem + suffixes)) > LONGEST_NAME_BYTES:
        stem, suffixes = (stem[:-1], suffixes) if len(stem) > 1 else (stem, suffixes[:-1])
    yield cast(P, path.with_name(stem + suffixes))
    for number in count(2):
        yield cast(P, path.with_name(f"{stem}-{number}{suffixes}"))


def temporary_name(folder: Path) -> Path:
    """A name that is free, and that neither a glob nor a watcher takes."""
    return folder / f".donkey-{os.urandom(8).hex()}.tmp"


def is_ordinary(path: AnyPath) -> bool:
    """Whether an output is a file that can be replaced, and not stdout, a pipe or a device."""
    if not isinstance(path, Path):
        return True
    handles = path.is_relative_to("/dev/fd") or path in map(
        Path, ("-", "/dev/stdout", "/dev/stderr")
    )
    return not handles and (path.is_file() or not path.exists())


def own_name(output: P, claim: Claim, modified: Callable[[P], float | None]) -> P:
    """A watched file's own output: `load.sql` becomes `load-sales.sql`, or the next free number."""
    if not is_ordinary(output):
        return output
    (stem, suffixes), source = split_name(output), split_name(claim.path)[0]
    named = output if stem == source else cast(P, output.with_name(f"{stem}-{source}{suffixes}"))

    def is_free(path: P) -> bool:
        # What an interrupted run wrote after it claimed this very file is to be replaced.
        time = modified(path)
        return time is None or (claim.in_doubt and time > claim.path.lstat().st_ctime)

    return next(filter(is_free, numbered_names(named)))


def is_glob(path: Path | RemotePath) -> bool:
    """A file may have brackets in its name."""
    if isinstance(path, Path):
        return glob.has_magic(str(path)) and not path.exists()
    return not path.is_http and glob.has_magic(path.path)


def glob_root(pattern: P) -> P:
    """The deepest folder that exists. It is taken literally, whatever brackets its name holds."""
    if isinstance(pattern, RemotePath):
        plain = takewhile(lambda name: not glob.has_magic(name), pattern.path.split("/")[:-1])
        return cast(P, pattern.with_path("/".join(plain)))
    return cast(P, next(filter(Path.is_dir, pattern.parents), pattern.parent))


def matching_files(pattern: Path, own: Set[object], key: str) -> list[Path]:
    """The files that a path or a glob names, in name order, less those of these identities."""
    if pattern.is_dir():
        raise folder_error(pattern, _likely_glob(pattern), key)
    if pattern == STANDARD_STREAM or pattern.exists():
        if own and identity(pattern) in own:
            raise own_output_error(pattern)
        return [pattern]
    folder = glob_root(pattern)
    names = glob.glob(str(pattern.relative_to(folder)), root_dir=folder, recursive=True)
    found = [folder / name for name in sorted(names)]
    if files := [path for path in found if path.is_file() and identity(path) not in own]:
        return files
    raise no_file_error(pattern, os.listdir(folder), key)


def folder_error(folder: Path | RemotePath, likely: str, key: str) -> ConfigError:
    return ConfigError(
        f"{key}: {display(folder)} is a folder",
        f"To read the files in it, set {key}={display(folder / likely)}",
    )


def own_output_error(path: AnyPath) -> ConfigError:
    return ConfigError(
        f"{display(path)} is both the input and an output", "Give the output its own name."
    )


def no_file_error(pattern: AnyPath, neighbours: Iterable[str], key: str) -> DataError:
    if glob.has_magic(pattern.name):
        return DataError(f"{key}: no file matches {display(pattern)}")
    return DataError(
        f"{key}: there is no file {display(pattern)}", did_you_mean(pattern.name, neighbours)
    )


def _likely_glob(folder: Path) -> str:
    """For the commonest kind of file, in the first folder that has any. `_SUCCESS` is no data."""
    for inside, folders, names in os.walk(folder):
        folders[:] = sorted(name for name in folders if not name.startswith(NOT_DATA))
        if (commonest := commonest_ending(names)) is not None:
            return f"*{commonest}" if Path(inside) == folder else f"**/*{commonest}"
    return "*"


def commonest_ending(names: Iterable[str]) -> str | None:
    endings = [split_name(Path(n))[1] for n in sorted(names) if not n.startswith(NOT_DATA)]
    return Counter(endings).most_common(1)[0][0] if endings else None


def identity(path: Path | RemotePath) -> object:
    """Equal for two names of one file."""
    if isinstance(path, RemotePath):
        return display(path), *(path.options.get(key) for key in ("endpoint_url", "account_name"))
    status = os.stat(0 if path == STANDARD_STREAM else path)
    return status.st_dev, status.st_ino


def resolve_path(path: AnyPath) -> object:
    """Equal for two names of a file that need not exist."""
    if isinstance(path, ZipMember):
        return resolve_path(path.archive), path.path
    return path.resolve() if isinstance(path, Path) else identity(path)
