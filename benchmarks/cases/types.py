"""Typing columns, the `columns` step and the `flatten` step, against DuckDB."""

from collections.abc import Mapping
from pathlib import Path

import polars as pl

from benchmarks import data
from benchmarks.race import Race, Track, case, duckdb_peer, same_bytes

TYPES = {"ID": "long", "HIRED": "date", "SALARY": "decimal(10,2)", "DEPARTMENT": "long"}
DUCKDB_TYPES = (
    "{'ID': 'bigint', 'HIRED': 'date', 'SALARY': 'decimal(10,2)', 'DEPARTMENT': 'bigint'}"
)
TYPE_KEYS = {f"input.type.{column}": name for column, name in TYPES.items()}


@case("types/plain")
def plain(track: Track) -> Race:
    """DuckDB does less: it would round 1.999 and take 2.75 for 3."""
    source = data.employees_csv(track.rows)
    return _race(track, source, TYPE_KEYS, f"from {_csv(source, f', types = {DUCKDB_TYPES}')}")


@case("types/european")
def european(track: Track) -> Race:
    frames = (
        frame.with_columns(
            pl.col("HIRED").str.to_date().dt.to_string("%d.%m.%Y"),
            pl.col("SALARY").str.replace(".", ",", literal=True),
        )
        for frame in data.employees(track.rows)
    )
    source = data.csv_of(f"employees-european-{track.rows}.csv", frames, separator=";")
    keys = TYPE_KEYS | {
        "input.decimal": ",",
        "input.format.HIRED": "%d.%m.%Y",
        "output.delimiter": ",",
    }
    options = f", types = {DUCKDB_TYPES}, decimal_separator = ',', dateformat = '%d.%m.%Y'"
    return _race(track, source, keys, f"from {_csv(source, options)}")


@case("types/timestamps")
def timestamps(track: Track) -> Race:
    seconds = 1_600_000_000 + pl.col("ID").cast(pl.Int64) * 7
    at = pl.from_epoch(seconds).dt.to_string("%Y-%m-%dT%H:%M:%S+02:00")
    frames = (frame.select("ID", "CITY", AT=at) for frame in data.employees(track.rows))
    source = data.csv_of(f"visits-{track.rows}.csv", frames)
    in_utc = """strftime(make_timestamp(epoch_us("AT"::timestamptz)), '%Y-%m-%dT%H:%M:%S+00:00')"""
    query = f'select ID, CITY, {in_utc} as "AT" from {_csv(source)}'
    return _race(track, source, {"input.type.AT": "timestamp"}, query)


@case("types/columns")
def columns(track: Track) -> Race:
    source = data.employees_csv(track.rows)
    keys = {"garglers": "columns", "columns.keep": "ID,NAME,NOTE", "columns.default.NOTE": "none"}
    keys |= {"columns.add": "CODE,SITE", "columns.src.CODE": "ID", "columns.default.SITE": "north"}
    select = "ID, NAME, coalesce(NOTE, 'none') as NOTE, ID as CODE, 'north' as SITE"
    return _race(track, source, keys, f"select {select} from {_csv(source)}")


@case("types/json-path", most_rows=1_000_000)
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

    source = data.made(f"employees-structs-{track.rows}.parquet", write)
    query = f"""select ID, P.name as P_name, P.home.city as P_home_city, P.home.mail as P_home_mail,
        unnest(SKILL) as SKILL from '{source}'"""
    return _race(track, source, {"garglers": "flatten", "flatten.explode": "SKILL"}, query)


@case("types/flatten-json", most_rows=1_000_000)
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


def _csv(source: Path, options: str = "") -> str:
    return f"read_csv('{source}', header = true, all_varchar = true{options})"


def _race(track: Track, source: Path, keys: Mapping[str, str], query: str) -> Race:
    ours, theirs = track.folder / "ours.csv", track.folder / "duckdb.csv"
    peer = duckdb_peer(f"copy ({query}) to '{theirs}'", same_bytes(ours, theirs))
    return Race([peer], {"input.filename": source, **keys, "output.filename": ours})
