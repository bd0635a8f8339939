"""The steps that work by key: lookup, diff and the cache. And `compare`."""

import json
import shutil
import sqlite3
import subprocess
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from pathlib import Path

import numpy as np
import polars as pl

from benchmarks import shapes
from benchmarks.data import CHUNK_ROWS, csv_of, employees, employees_csv, made
from benchmarks.peers import sqlite_cache
from benchmarks.race import Peer, Race, Track, case, duckdb_peer, same_bytes

MOST_LOOKUP_KEYS = 1_000_000
CACHE_JOB = "cache.names.key=ID\ncache.names.value=NAME\nfilter.cached=EMPLOYEE\n"


@case("keyed/lookup")
def lookup(track: Track) -> Race:
    keys = min(track.rows, MOST_LOOKUP_KEYS)
    orders, staff = _orders(track.rows, keys), employees_csv(keys)
    ours, theirs = track.folder / "ours.csv", track.folder / "theirs.csv"
    query = f"""copy (
        select o.*, e.NAME, e.CITY from {_text(orders)} o left join {_text(staff)} e
        on o.EMPLOYEE = e.ID) to '{theirs}'"""
    return Race(
        [duckdb_peer(query, _same_rows(ours, theirs))],
        {
            "input.filename": orders,
            "garglers": "lookup",
            "lookup.input.filename": staff,
            "lookup.on": "EMPLOYEE=ID",
            "lookup.take": "NAME,CITY",
            "output.filename": ours,
        },
    )


@case("keyed/diff")
def diff(track: Track) -> Race:
    """Two exports in the order of their key."""
    return _diff(track, csv_of(f"changed-{track.rows}.csv", _changed(track.rows)))


@case("keyed/diff-shuffled")
def diff_shuffled(track: Track) -> Race:
    """The new export is in no order."""

    def shuffled() -> Iterator[pl.DataFrame]:
        yield pl.concat(_changed(track.rows)).sample(fraction=1, shuffle=True, seed=1)

    return _diff(track, csv_of(f"changed-shuffled-{track.rows}.csv", shuffled()))


@case("keyed/diff-half-changed")
def diff_half_changed(track: Track) -> Race:
    """The key is two columns of text, and every other row has changed."""
    moved = pl.when(pl.col("ID").hash() % 2 == 0).then(pl.lit("Quarry")).otherwise("CITY")
    frames = (frame.with_columns(CITY=moved) for frame in employees(track.rows))
    return _diff(track, csv_of(f"half-changed-{track.rows}.csv", frames), keys=["EMAIL", "NAME"])


@case("keyed/diff-wide")
def diff_wide(track: Track) -> Race:
    old = shapes.wide(track.rows)
    moved = pl.when(pl.col("ID").str.ends_with("07")).then(pl.lit("Quarry")).otherwise("CITY")
    rows = pl.scan_csv(old, infer_schema=False).with_columns(CITY=moved)
    return _diff(track, made(f"wide-changed-{track.rows}.csv", rows.sink_csv), old)


@case("keyed/compare")
def compare(track: Track) -> Race:
    """The check after a migration: the same rows, in no order."""
    names = next(employees(1)).columns
    differs = " or ".join(f"n.{name} is distinct from o.{name}" for name in names)
    query = f"""select count(*) filter (o.ID is null), count(*) filter (n.ID = o.ID),
        count(*) filter (n.ID is null) from n full outer join o on n.ID = o.ID where {differs}"""
    return _compare(track, query, "ID")


@case("keyed/compare-no-keys")
def compare_no_keys(track: Track) -> Race:
    query = """select coalesce(sum(greatest(copies, 0)), 0), 0, coalesce(sum(-least(copies, 0)), 0)
        from (select * exclude (copies), sum(copies) as copies
        from (select *, 1 as copies from n union all select *, -1 from o) group by all)"""
    return _compare(track, query)


@case("keyed/cache")
def cache(track: Track) -> Race:
    source, theirs = employees_csv(track.rows), track.folder / "theirs.db"
    ours = track.folder / "ours"

    def same() -> bool:
        with closing(sqlite3.connect(ours / "cache.sqlite")) as db:
            db.execute("attach ? as peer", (str(theirs),))
            query = """select count(*), sum(e.value = 's' || c.value), (select count(*) from cache)
                from entries e left join cache c using (key)"""
            return set(db.execute(query).fetchone()) == {track.rows}

    peer = Peer(
        "sqlite3 loop",
        same,
        call=["benchmarks.peers.sqlite_cache:build", source, theirs, "ID", "NAME"],
        reset=lambda: theirs.unlink(missing_ok=True),
    )
    return Race(
        [peer],
        arguments=["cache", "-q", source, ours, "-c", _cache_job(track)],
        reset=lambda: shutil.rmtree(ours, ignore_errors=True),
    )


@case("keyed/cache-filter")
def cache_filter(track: Track) -> Race:
    """Keys in no order, half of which are in the cache."""
    staff, orders, job = (
        employees_csv(track.rows),
        _orders(track.rows, 2 * track.rows),
        _cache_job(track),
    )
    build = [sys.executable, "-m", "donkey", "cache", "-q", "-c", job, staff]
    ours = made(f"cache-{track.rows}", lambda path: subprocess.run([*build, path], check=True))
    theirs = made(
        f"cache-{track.rows}.db",
        lambda path: sqlite_cache.build(str(staff), str(path), "ID", "NAME"),
    )
    kept = track.folder / "theirs.csv"
    peer = Peer(
        "sqlite3 loop",
        same_bytes(track.folder / orders.name, kept),
        call=["benchmarks.peers.sqlite_cache:keep", orders, theirs, "EMPLOYEE", kept],
    )
    return Race([peer], arguments=["filter", "-q", orders, "-c", job, "-m", ours])


def _cache_job(track: Track) -> Path:
    path = track.folder / "cache.properties"
    path.write_text(CACHE_JOB)
    return path


def _diff(track: Track, new: Path, old: Path | None = None, keys: Sequence[str] = ("ID",)) -> Race:
    old = old or employees_csv(track.rows)
    ours, theirs = track.folder / "ours.csv", track.folder / "theirs.csv"
    names = pl.scan_csv(old, infer_schema=False).collect_schema().names()
    same_key = " and ".join(f"n.{key} = o.{key}" for key in keys)
    values = ", ".join(f"if(n.ID is null, o.{name}, n.{name}) as {name}" for name in names)
    differs = " or ".join(f"n.{name} is distinct from o.{name}" for name in names)
    query = f"""copy (
        select {values},
        case when o.ID is null then 'insert' when n.ID is null then 'delete' else 'update' end
        as CHANGE from {_text(new)} n full outer join {_text(old)} o on {same_key}
        where {differs}) to '{theirs}'"""
    return Race(
        [duckdb_peer(query, _same_rows(ours, theirs))],
        {
            "input.filename": new,
            "garglers": "diff",
            "diff.input.filename": old,
            "diff.keys": ",".join(keys),
            "output.filename": ours,
        },
    )


def _compare(track: Track, query: str, *keys: str) -> Race:
    """`query` counts the inserts, the updates and the deletes between `n` and `o`."""

    def shuffled() -> Iterator[pl.DataFrame]:
        yield pl.concat(employees(track.rows)).sample(fraction=1, shuffle=True, seed=1)

    new, old = csv_of(f"shuffled-{track.rows}.csv", shuffled()), employees_csv(track.rows)
    ours, theirs = track.folder / "ours.json", track.folder / "theirs.csv"

    def same() -> bool:
        [table] = json.loads(ours.read_text())["tables"].values()
        counts = table["inserts"], table["updates"], table["deletes"]
        return counts == pl.read_csv(theirs).row(0) and table["unchanged"] == track.rows

    sql = f"copy (with n as (from {_text(new)}), o as (from {_text(old)}) {query}) to '{theirs}'"
    return Race(
        [duckdb_peer(sql, same)],
        arguments=["compare", "-q", new, old, *(f"--keys={key}" for key in keys), "--report", ours],
        call=["benchmarks.launcher:compare", new, old, ours, *keys],
        reset=lambda: ours.unlink(missing_ok=True),
    )


def _changed(rows: int) -> Iterator[pl.DataFrame]:
    """Of each 100 employees, one is gone, one is new and two have moved."""
    for seed, frame in enumerate(employees(rows)):
        luck = pl.Series(np.random.default_rng(seed).integers(0, 100, len(frame)))
        yield frame.with_columns(
            pl.when(luck == 0).then("N" + pl.col("ID")).otherwise("ID").alias("ID"),
            pl.when(luck.is_in([1, 2])).then(pl.lit("Quarry")).otherwise("CITY").alias("CITY"),
        )


def _orders(rows: int, employees: int) -> Path:
    def frames() -> Iterator[pl.DataFrame]:
        for start in range(0, rows, CHUNK_ROWS):
            random, count = np.random.default_rng(start), min(CHUNK_ROWS, rows - start)
            yield pl.DataFrame(
                {
                    "ORDER_ID": np.arange(start, start + count),
                    "EMPLOYEE": random.integers(1, employees + 1, count),
                    "DAY": pl.Series(random.integers(19_000, 20_000, count)).cast(pl.Date),
                    "AMOUNT": random.integers(100, 100_000, count) / 100,
                }
            )

    return csv_of(f"orders-{rows}-by-{employees}.csv", frames())


def _text(path: Path) -> str:
    return f"read_csv('{path}', all_varchar = true, header = true)"


def _same_rows(ours: Path, theirs: Path) -> Callable[[], bool]:
    """A join in DuckDB keeps no order. The first column tells the rows apart."""

    def rows(path: Path) -> pl.DataFrame:
        return pl.read_csv(path, infer_schema=False).sort(pl.first())

    return lambda: rows(ours).equals(rows(theirs))
