"""The Slurpers of whole files' facts, and of properties."""

import polars as pl

from benchmarks import shapes
from benchmarks.cases.formats import same_rows
from benchmarks.data import employees_csv, made
from benchmarks.race import Peer, Race, Track, case, duckdb_peer, same_bytes


@case("formats/files")
def files(track: Track) -> Race:
    def scan(path: object) -> pl.LazyFrame:
        # DuckDB gives whole seconds, and a path as it was asked for.
        return pl.scan_csv(path).select("name", "bytes", "lines", pl.col("time").str.slice(11, 8))

    pattern = shapes.small_files(track.rows)
    sql = (
        "set timezone = 'UTC'; copy (select parse_filename(filename) as name, filename as path,"
        " size as bytes, strlen(content) - strlen(replace(content, chr(10), '')) as lines,"
        f" last_modified as time from read_text('{pattern}')) to 'theirs.csv'"
    )
    keys = {"input.slurper": "files", "input.filename": pattern, "output.filename": "ours.csv"}
    return Race([duckdb_peer(sql, same_rows(track, "csv", scan))], keys)


@case("formats/properties", most_rows=1_000_000)
def properties(track: Track) -> Race:
    """One entry in 50 has a comment above it, an escape and a second line."""
    plain = pl.format("staff.{}.name = {}, of {}", "ID", "NAME", "CITY")
    odd = pl.format("# Checked\nstaff.{}.note = caf\\u00e9 \\\n    {}", "ID", "CITY")
    entry = pl.when(pl.col("ID") % 50 == 0).then(odd).otherwise(plain)
    entries = pl.scan_csv(employees_csv(track.rows)).select(entry)
    source = made(
        f"employees-{track.rows}.properties",
        lambda path: entries.sink_csv(path, include_header=False, quote_style="never"),
    )
    same = same_bytes(track.folder / "ours.csv", track.folder / "theirs.csv")
    call = ["benchmarks.peers.properties_loop:to_csv", source, "theirs.csv"]
    keys = {"input.slurper": "properties", "input.filename": source, "output.filename": "ours.csv"}
    return Race([Peer("javaproperties loop", same, call=call)], keys)
