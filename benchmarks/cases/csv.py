"""CSV to CSV, in each shape, against DuckDB."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

from benchmarks import shapes
from benchmarks.race import Race, Track, case, duckdb_peer, same_bytes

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


for name, shape in shapes.SHAPES.items():
    case(f"csv/{name}")(partial(_copy, shape))
case("csv/short-rows")(partial(_copy, shapes.short_rows, tolerant=True))
