"""JSON and JSON Lines in and out, and the `columns` and `flatten` steps, against DuckDB."""

from collections.abc import Mapping
from pathlib import Path

import polars as pl

from benchmarks import data
from benchmarks.cases.formats import from_csv, same_rows, to_csv, typed
from benchmarks.data import made
from benchmarks.race import Race, Track, case, duckdb_peer, same_bytes


@case("formats/jsonl-in")
def jsonl_in(track: Track) -> Race:
    return to_csv(track, made(f"employees-{track.rows}.jsonl", typed(track.rows).sink_ndjson))


@case("formats/jsonl-nested")
def jsonl_nested(track: Track) -> Race:
    """Objects, lists and doubles of 17 digits, from JSON Lines to JSON Lines."""
    nested = typed(track.rows).select(
        "ID",
        who=pl.struct("NAME", "EMAIL"),
        tags=pl.concat_list("CITY", "NOTE"),
        score=pl.col("SALARY") / 7,
    )
    source = made(f"nested-{track.rows}.jsonl", nested.sink_ndjson)
    sql = f"copy (from '{source}') to 'theirs.jsonl'"
    keys = {"input.filename": source, "output.filename": "ours.jsonl"}
    return Race([duckdb_peer(sql, same_rows(track, "jsonl", pl.scan_ndjson))], keys)


@case("formats/jsonl-out")
def jsonl_out(track: Track) -> Race:
    return from_csv(track, "jsonl", pl.scan_ndjson)


@case("formats/json-in", most_rows=1_000_000)
def json_in(track: Track) -> Race:
    source = made(
        f"employees-{track.rows}.json", lambda p: typed(track.rows).collect().write_json(p)
    )
    return to_csv(track, source)


@case("types/columns")
def columns(track: Track) -> Race:
    source = data.employees_csv(track.rows)
    keys = {"garglers": "columns", "columns.keep": "ID,NAME,NOTE", "columns.default.NOTE": "none"}
    keys |= {"columns.add": "CODE,SITE", "columns.src.CODE": "ID", "columns.default.SITE": "north"}
    select = "ID, NAME, coalesce(NOTE, 'none') as NOTE, ID as CODE, 'north' as SITE"
    return _race(track, source, keys, f"select {select} from {_csv(source)}")


@case("types/json-path")
def json_path(track: Track) -> Race:
    source = _payloads(track)
    keys = {"garglers": "columns", "columns.keep": "ID,CITY", "columns.src.CITY": "$.P.home.city"}
    return _race(track, source, keys, f"select ID, P ->> '$.home.city' as CITY from {_csv(source)}")


@case("types/flatten")
def flatten(track: Track) -> Race:
    def write(path: Path) -> None:
        skills = pl.concat_list("DEPARTMENT", "HIRED")
        nested = [
            frame.select("ID", P=_payload(), SKILL=skills) for frame in data.employees(track.rows)
        ]
        pl.concat(nested).write_parquet(path)

    source = made(f"employees-structs-{track.rows}.parquet", write)
    query = f"""select ID, P.name as P_name, P.home.city as P_home_city, P.home.mail as P_home_mail,
        unnest(SKILL) as SKILL from '{source}'"""
    return _race(track, source, {"garglers": "flatten", "flatten.explode": "SKILL"}, query)


@case("types/flatten-json")
def flatten_json(track: Track) -> Race:
    """DuckDB is told the fields, which Donkey finds for itself."""
    source = _payloads(track)
    query = f"""select ID, v[1] as P_name, v[2] as P_home_city, v[3] as P_home_mail from
        (select ID, P ->> ['$.name', '$.home.city', '$.home.mail'] as v from {_csv(source)})"""
    return _race(track, source, {"garglers": "flatten", "flatten.columns": "P"}, query)


def _payload() -> pl.Expr:
    return pl.struct(name="NAME", home=pl.struct(city="CITY", mail="EMAIL"))


def _payloads(track: Track) -> Path:
    frames = (f.select("ID", P=_payload().struct.json_encode()) for f in data.employees(track.rows))
    return data.csv_of(f"employees-payloads-{track.rows}.csv", frames)


def _csv(source: Path) -> str:
    return f"read_csv('{source}', header = true, all_varchar = true)"


def _race(track: Track, source: Path, keys: Mapping[str, str], query: str) -> Race:
    ours, theirs = track.folder / "ours.csv", track.folder / "duckdb.csv"
    peer = duckdb_peer(f"copy ({query}) to '{theirs}'", same_bytes(ours, theirs))
    return Race([peer], {"input.filename": source, **keys, "output.filename": ours})
