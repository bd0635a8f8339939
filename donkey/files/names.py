"""What a file's name says, and which files a pattern names."""

import glob
import os
from collections.abc import Sequence
from pathlib import Path

from donkey.core.errors import ConfigError, DataError, did_you_mean
from donkey.core.paths import STANDARD_STREAM, display

COMPRESSIONS = (".gz", ".zst")


def compression(path: Path) -> str:
    """`.gz`, `.zst`, or nothing."""
    suffix = path.suffix.lower()
    return suffix if suffix in COMPRESSIONS else ""


def split_name(path: Path) -> tuple[str, str]:
    """`sales.CSV.gz` gives `sales` and `.CSV.gz`."""
    stem = Path(path.stem).stem if compression(path) else path.stem
    return stem, path.name.removeprefix(stem)


def extension(path: Path) -> str:
    """The format's extension: `sales.CSV.gz` gives `csv`."""
    return split_name(path)[1].lower().removesuffix(compression(path)).lstrip(".")


def matching_files(pattern: Path, outputs: Sequence[Path], key: str) -> list[Path]:
    """The files that a path or a glob names, in name order, less the job's own `outputs`."""
    if pattern == STANDARD_STREAM:
        return [pattern]
    own = {_identity(path) for path in outputs if path.is_file()}
    if pattern.is_dir():
        raise ConfigError(
            f"{key}: {display(pattern)} is a folder",
            f"To read the files in it, set {key}={display(pattern / '*.csv')}",
        )
    if pattern.exists():
        if _identity(pattern) in own:
            raise ConfigError(
                f"{display(pattern)} is both the input and an output",
                "Give the output its own name.",
            )
        return [pattern]
    # Folders that exist are taken literally, whatever brackets their names hold.
    folder = next(parent for parent in pattern.parents if parent.is_dir())
    names = glob.glob(str(pattern.relative_to(folder)), root_dir=folder, recursive=True)
    found = [folder / name for name in sorted(names)]
    if files := [path for path in found if path.is_file() and _identity(path) not in own]:
        return files
    if glob.has_magic(pattern.name):
        raise DataError(f"{key}: no file matches {display(pattern)}")
    raise DataError(
        f"{key}: there is no file {display(pattern)}",
        did_you_mean(pattern.name, os.listdir(folder)),
    )


def _identity(path: Path) -> tuple[int, int]:
    status = path.stat()
    return status.st_dev, status.st_ino
