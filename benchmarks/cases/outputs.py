"""Outputs that follow the data."""

import sys
from pathlib import Path

import polars as pl

from benchmarks.data import csv_of, employees
from benchmarks.race import Peer, Race, Track, case, duckdb_peer

FILES = 100


@case("outputs/split")
def split(track: Track) -> Race:
    """Neighbouring rows never share a file. A plain copy shows what the split adds."""
    shop = (pl.col("ID").cast(pl.Int64) % FILES).alias("SHOP")
    frames = (frame.with_columns(shop) for frame in employees(track.rows))
    source = csv_of(f"employees-{track.rows}-in-shops.csv", frames)

    def scan(path: Path) -> pl.DataFrame:
        return pl.scan_csv(path, infer_schema=False).sort("ID").collect()

    def same_as(pattern: str) -> bool:
        ours = track.folder / "ours"
        is_split = len(list(ours.iterdir())) == min(FILES, track.rows)
        return is_split and scan(ours / "*.csv").equals(scan(track.folder / pattern))

    sql = (
        f"copy (from read_csv('{source}', all_varchar = true)) to 'theirs'"
        " (format csv, partition_by SHOP, write_partition_columns, overwrite)"
    )
    keys = ["--set", f"input.filename={source}", "--set", "output.filename=whole.csv"]
    peers = [
        duckdb_peer(sql, lambda: same_as("theirs/*/*.csv")),
        Peer(
            "plain copy",
            lambda: same_as("whole.csv"),
            [sys.executable, "-m", "donkey", "run", *keys],
        ),
    ]
    return Race(peers, {"input.filename": source, "output.filename": "ours/@SHOP@.csv"})
