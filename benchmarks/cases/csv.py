"""CSV to CSV, in each shape, mostly against DuckDB."""

import zipfile
from collections.abc import Callable
from functools import partial
from pathlib import Path

from benchmarks import shapes
from benchmarks.data import employees, employees_csv, made
from benchmarks.race import Peer, Race, Track, case, duckdb_peer, same_bytes

DIALECT = """header = true, delim = ',', quote = '"', escape = '"'"""


def _copy(shape: Callable[[int], Path], track: Track, *, tolerant: bool = False) -> Race:
    source, ours, theirs = shape(track.rows), track.folder / "ours.csv", track.folder / "theirs.csv"
    options = ", store_rejects = true" if tolerant else ""
    read = f"read_csv('{source}', all_varchar = true, {DIALECT}{options})"
    return Race(
        [duckdb_peer(f"copy (from {read}) to '{theirs}'", same_bytes(ours, theirs))],
        {
            "input.filename": source,
            "output.filename": ours,
            "rejects.max": track.rows if tolerant else 0,
        },
    )


@case("csv/union")
def union(track: Track) -> Race:
    """Ten files or more, of which every other one lacks a column."""

    def write(folder: Path) -> None:
        folder.mkdir()
        parts = (p for rows in employees(track.rows) for p in rows.iter_slices(track.rows // 10))
        for number, part in enumerate(parts):
            part.drop(["CITY"] * (number % 2)).write_csv(folder / f"{number:03}.csv")

    source = made(f"employees-unlike-{track.rows}", write) / "*.csv"
    ours, theirs = track.folder / "ours.csv", track.folder / "theirs.csv"
    read = f"read_csv('{source}', all_varchar = true, union_by_name = true, {DIALECT})"
    return Race(
        [duckdb_peer(f"copy (from {read}) to '{theirs}'", same_bytes(ours, theirs))],
        {"input.filename": source, "input.union": True, "output.filename": ours},
    )


@case("csv/zip")
def zipped(track: Track) -> Race:
    def write(path: Path) -> None:
        with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
            archive.write(employees_csv(track.rows), "employees.csv")

    source = made(f"employees-{track.rows}.zip", write)
    ours, theirs = track.folder / "ours.csv", track.folder / "theirs.csv"
    call = ["benchmarks.peers.frames:unzip_with_polars", source, theirs]
    peer = Peer("Polars", same_bytes(ours, theirs), call=call)
    return Race([peer], {"input.filename": source, "output.filename": ours})


for name, shape in shapes.SHAPES.items():
    case(f"csv/{name}")(partial(_copy, shape))
case("csv/short-rows")(partial(_copy, shapes.short_rows, tolerant=True))
