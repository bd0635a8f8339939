"""Seeded inputs, made in the temporary folder unless they were kept there."""

import shutil
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import polars as pl

FOLDER = Path(tempfile.gettempdir()) / "donkey-benchmarks"
CHUNK_ROWS = 250_000

FIRST_NAMES = [
    "Fred",
    "Wilma",
    "Barney",
    "Betty",
    "Zoë",
    "José",
    "Anneliese",
    "Kwame",
    "Mei",
    "Priya",
]
LAST_NAMES = [
    "Flint",
    "Rubble",
    "O'Brien",
    "Müller",
    "García",
    "Okafor",
    "Tanaka",
    "Slate",
    "Novak",
]
CITIES = ["Bedrock", "São Paulo", "Portland, OR", "Zürich", "Lagos", "Osaka", "Leeds", "Pune"]
NOTES = [None, None, "part time", "on leave, back in May", 'the "early" shift', "moved from sales"]


def made(name: str, make: Callable[[Path], object]) -> Path:
    """A file or a folder of this name, which `make` writes unless it is already there."""
    path = FOLDER / name
    if not path.exists():
        FOLDER.mkdir(exist_ok=True)
        with tempfile.TemporaryDirectory(dir=FOLDER) as aside:
            make(Path(aside, name))
            Path(aside, name).rename(path)
    _warm(path)
    return path


@contextmanager
def discarding_new_inputs() -> Iterator[None]:
    kept = set(FOLDER.glob("*"))
    try:
        yield
    finally:
        for path in set(FOLDER.glob("*")) - kept:
            shutil.rmtree(path) if path.is_dir() else path.unlink()


def _warm(path: Path) -> None:
    """Read it into the page cache, or whoever runs first would wait for the disk."""
    for each in filter(Path.is_file, [path, *path.rglob("*")]):
        with each.open("rb") as file:
            while file.read(1 << 20):
                pass


def employees(rows: int) -> Iterator[pl.DataFrame]:
    """Eight mixed columns, all as text. ID counts from 1."""
    for start in range(0, rows, CHUNK_ROWS):
        yield _employees(start, min(CHUNK_ROWS, rows - start))


def employees_csv(rows: int) -> Path:
    return csv_of(f"employees-{rows}.csv", employees(rows))


def employee_files(rows: int, each: int) -> Path:
    """A folder of CSV files, with up to `each` rows apiece."""

    def write(folder: Path) -> None:
        folder.mkdir()
        parts = (part for frame in employees(rows) for part in frame.iter_slices(each))
        for number, part in enumerate(parts):
            part.write_csv(folder / f"{number:05}.csv")

    return made(f"employee-files-{rows}-by-{each}", write)


def csv_of(name: str, frames: Iterator[pl.DataFrame], **options: object) -> Path:
    def write(path: Path) -> None:
        with path.open("wb") as file:
            for number, frame in enumerate(frames):
                frame.write_csv(file, include_header=not number, **options)  # type: ignore[call-overload]

    return made(name, write)


def _employees(start: int, count: int) -> pl.DataFrame:
    random = np.random.default_rng(start)

    def numbers(low: int, high: int) -> pl.Series:
        return pl.Series(random.integers(low, high, count))

    def any_of(choices: Sequence[str | None]) -> pl.Series:
        return pl.Series(choices).gather(numbers(0, len(choices)))

    ids = pl.int_range(start + 1, start + count + 1, eager=True).cast(pl.String)
    cents = numbers(0, 100).cast(pl.String).str.zfill(2)
    return pl.DataFrame(
        {
            "ID": ids,
            "NAME": any_of(FIRST_NAMES) + " " + any_of(LAST_NAMES),
            "EMAIL": "user" + ids + "@example.org",
            "CITY": any_of(CITIES),
            "HIRED": numbers(7_000, 20_000).cast(pl.Date).cast(pl.String),
            "SALARY": numbers(20_000, 120_000).cast(pl.String) + "." + cents,
            "DEPARTMENT": numbers(1, 200).cast(pl.String),
            "NOTE": any_of(NOTES),
        }
    )
