"""Parquet, to and from CSV."""

import polars as pl

from benchmarks import shapes
from benchmarks.cases.formats import from_csv, to_csv, typed
from benchmarks.data import made
from benchmarks.race import Race, Track, case


@case("formats/parquet-in")
def parquet_in(track: Track) -> Race:
    return to_csv(track, made(f"employees-{track.rows}.parquet", typed(track.rows).sink_parquet))


@case("formats/parquet-in-wide")
def parquet_in_wide(track: Track) -> Race:
    rows = pl.scan_csv(shapes.wide(track.rows))
    return to_csv(track, made(f"wide-{track.rows}.parquet", rows.sink_parquet))


@case("formats/parquet-out")
def parquet_out(track: Track) -> Race:
    return from_csv(track, "parquet", pl.scan_parquet)
