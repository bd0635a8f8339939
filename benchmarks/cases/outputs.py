"""Outputs that follow the data."""

import sys
from functools import partial
from pathlib import Path

import polars as pl

from benchmarks.data import csv_of, employees, employees_csv, made
from benchmarks.race import Peer, Race, Track, case, duckdb_peer
from benchmarks.tables import client, creation, make_table, own_load, same_tables
from tests.support.servers import SqliteDatabase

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


@case("outputs/slice")
def reload_slices(track: Track) -> Race:
    """A tenth of the departments come again, into a table that has them all."""
    database, everyone = SqliteDatabase(track.folder / "race.db"), employees_csv(track.rows)
    frames = (f.filter(pl.col("DEPARTMENT").str.ends_with("7")) for f in employees(track.rows))
    source = csv_of(f"employees-{track.rows}-of-some-departments.csv", frames)
    own = client(
        database,
        creation(database, "stage", kind="temporary table"),
        own_load(database, source, "stage"),
        "begin; delete from theirs where department in (select department from stage);"
        " insert into theirs select * from stage; commit",
    )
    reset = partial(make_table, database, path=everyone)
    peer = Peer("sqlite3", same_tables(database, "theirs"), own, reset=partial(reset, "theirs"))
    keys = {"output.table": "ours", "output.mode": "replace", "output.slice": "department"}
    keys |= {"input.filename": str(source), "output.db.url": database.url}
    return Race([peer], keys, reset=partial(reset, "ours"))


@case("outputs/children", most_rows=1_000_000)
def children(track: Track) -> Race:
    """Each record has a list of two, which goes to a table of its own."""
    records = pl.scan_csv(employees_csv(track.rows)).select(
        id="ID", name="NAME", tags=pl.concat_list("CITY", "EMAIL")
    )
    source = made(f"tagged-{track.rows}.json", lambda path: records.collect().write_json(path))
    ours, theirs = (SqliteDatabase(track.folder / f"{name}.db") for name in ("ours", "theirs"))
    own = client(
        theirs,
        f"create temp table records as select value from json_each(readfile('{source}') || '')",
        "create table staff (id integer primary key, name)",
        "create table staff_tags (staff_id, position, value, primary key (staff_id, position))",
        "insert into staff select value ->> 'id', value ->> 'name' from records",
        "insert into staff_tags select r.value ->> 'id', t.key, t.value"
        " from records r, json_each(r.value, '$.tags') t",
    )

    def same() -> bool:
        queries = (f"select * from {table} order by 1, 2" for table in ("staff", "staff_tags"))
        return all(ours.query(query) == theirs.query(query) for query in queries)

    peer = Peer("sqlite3", same, own, reset=partial(theirs.path.unlink, missing_ok=True))
    keys = {"output.table": "staff", "output.keys": "id", "output.children": "tags"}
    keys |= {"input.filename": str(source), "output.db.url": ours.url}
    return Race([peer], keys, reset=partial(ours.path.unlink, missing_ok=True))
