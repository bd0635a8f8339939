"""What the races between a format and CSV share."""

from collections.abc import Callable
from pathlib import Path

import polars as pl

from benchmarks.data import employees_csv
from benchmarks.race import Race, Track, duckdb_peer

TYPES = {"ID": "long", "HIRED": "date", "SALARY": "double", "DEPARTMENT": "long"}
DTYPES = {"ID": pl.Int64, "HIRED": pl.Date, "SALARY": pl.Float64, "DEPARTMENT": pl.Int64}
TYPE_KEYS = {f"input.type.{name}": kind for name, kind in TYPES.items()}


def typed(rows: int) -> pl.LazyFrame:
    return pl.scan_csv(employees_csv(rows), schema_overrides=DTYPES)


def same_rows(
    track: Track, suffix: str, scan: Callable[[Path], pl.LazyFrame]
) -> Callable[[], bool]:
    def digest(name: str) -> object:
        rows = scan(track.folder / f"{name}.{suffix}").with_row_index()
        sums = rows.select(pl.len(), (pl.struct(pl.all()).hash() % 2**32).sum())
        return rows.collect_schema(), sums.collect(engine="streaming").row(0)

    return lambda: digest("ours") == digest("theirs")


def to_csv(track: Track, source: Path) -> Race:
    sql = f"copy (from '{source}') to 'theirs.csv'"
    keys = {"input.filename": source, "output.filename": "ours.csv"}
    return Race([duckdb_peer(sql, same_rows(track, "csv", pl.scan_csv))], keys)


def from_csv(track: Track, suffix: str, scan: Callable[[Path], pl.LazyFrame]) -> Race:
    source = employees_csv(track.rows)
    sql = f"copy (from '{source}') to 'theirs.{suffix}'"
    keys = {"input.filename": source, **TYPE_KEYS, "output.filename": f"ours.{suffix}"}
    return Race([duckdb_peer(sql, same_rows(track, suffix, scan))], keys)
