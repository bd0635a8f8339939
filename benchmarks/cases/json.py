"""JSON and JSON Lines in and out, and the `columns` and `flatten` steps, against DuckDB."""

import json
from collections.abc import Mapping
from functools import partial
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


@case("formats/jsonl-loose")
def jsonl_loose(track: Track) -> Race:
    """Keys in three orders, nulls left out, and spaces and escapes as Python writes them."""
    rows = typed(track.rows).with_columns(pl.col("HIRED").cast(pl.String))
    names = rows.collect_schema().names()

    def line(keys: list[str]) -> pl.Expr:
        members = (
            pl.when(pl.col(key).is_not_null()).then(
                pl.struct(key)
                .struct.json_encode()
                .str.strip_chars("{}")
                .str.replace('":', '": ', literal=True)
            )
            for key in keys
        )
        return "{" + pl.concat_str(members, separator=", ", ignore_nulls=True) + "}"

    turn = pl.col("ID").hash(1) % 3 * (pl.col("ID") > 1)
    lines = pl.when(turn == 0).then(line(names)).when(turn == 1).then(line(names[::-1]))
    escapes = {letter: json.dumps(letter)[1:-1] for letter in "ëéüíã"}
    rows = rows.select(lines.otherwise(line(sorted(names))).str.replace_many(escapes))
    write = partial(rows.sink_csv, include_header=False, quote_style="never")
    return to_csv(track, made(f"loose-{track.rows}.jsonl", write))


@case("formats/jsonl-mixed", most_rows=1_000_000)
def jsonl_mixed(track: Track) -> Race:
    """One record in 50 has a string where the others have a number."""
    line = pl.struct(pl.all()).struct.json_encode()
    odd = line.str.replace(r'"DEPARTMENT":\d+', '"DEPARTMENT":"none"')
    lines = typed(track.rows).select(pl.when(pl.col("ID") % 50 == 1).then(odd).otherwise(line))
    write = partial(lines.sink_csv, include_header=False, quote_style="never")
    source = made(f"mixed-{track.rows}.jsonl", write)
    query = f"select * replace (DEPARTMENT ->> '$' as DEPARTMENT) from '{source}'"
    sql = f"copy ({query}) to 'theirs.csv'"
    keys = {"input.filename": source, "output.filename": "ours.csv"}
    return Race([duckdb_peer(sql, same_rows(track, "csv", pl.scan_csv))], keys)


@case("formats/jsonl-wide", most_rows=1_000_000)
def jsonl_wide(track: Track) -> Race:
    """500 keys, in a hundredth of the rows."""
    kinds = ("ID", "NAME", "SALARY", "CITY")
    rows = typed(track.rows).head(track.rows // 100 + 1)
    wide = rows.select(pl.col(kinds[n % 4]).alias(f"key_{n}") for n in range(500))
    source = made(f"wide-{track.rows}.jsonl", wide.sink_ndjson)
    sql = f"copy (from read_json('{source}', map_inference_threshold = -1)) to 'theirs.csv'"
    keys = {"input.filename": source, "output.filename": "ours.csv"}
    return Race([duckdb_peer(sql, same_rows(track, "csv", pl.scan_csv))], keys)


@case("formats/jsonl-long-text", most_rows=1_000_000)
def jsonl_long_text(track: Track) -> Race:
    """3 KB of non-Latin text with line breaks, in a twentieth of the rows."""
    text = (pl.col("NAME") + " пишет: «всё хорошо», 東京へ行きます。\n").repeat_by(40).list.join("")
    rows = typed(track.rows).head(track.rows // 20 + 1).select("ID", TEXT=text)
    return to_csv(track, made(f"long-text-{track.rows}.jsonl", rows.sink_ndjson))


@case("formats/jsonl-out")
def jsonl_out(track: Track) -> Race:
    return from_csv(track, "jsonl", pl.scan_ndjson)


@case("formats/json-out")
def json_out(track: Track) -> Race:
    """Both write an array with a record on each line."""

    def lines(path: Path) -> pl.LazyFrame:
        return pl.scan_lines(path).select(pl.first().str.strip_chars_start())

    source = data.employees_csv(track.rows)
    sql = f"copy (from {_csv(source)}) to 'theirs.json' (array true)"
    keys = {"input.filename": source, "output.filename": "ours.json"}
    return Race([duckdb_peer(sql, same_rows(track, "json", lines))], keys)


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
