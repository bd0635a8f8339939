"""Typing columns, against DuckDB."""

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
    source = data.csv_of(f"employees-decimal-comma-{track.rows}.csv", frames, separator=";")
    keys = TYPE_KEYS | {
        "input.decimal": ",",
        "input.format.HIRED": "%d.%m.%Y",
        "output.delimiter": ",",
    }
    options = f", types = {DUCKDB_TYPES}, decimal_separator = ',', dateformat = '%d.%m.%Y'"
    return _race(track, source, keys, f"from {_csv(source, options)}")


@case("types/wide")
def wide(track: Track) -> Race:
    """500 typed columns, in a fortieth of the rows. Half the cells are null, and many negative."""
    kinds = {f"{name}{n}": name for n in range(125) for name in TYPES}

    def column(name: str, n: int) -> pl.Expr:
        values, turn = pl.col(kinds[name]), (pl.col("DEPARTMENT").cast(pl.Int64) + n // 4) % 4
        signed = values if kinds[name] == "HIRED" else "-" + values
        return pl.when(turn == 0).then(signed).when(turn == 1).then(values).alias(name)

    rows = max(track.rows // 40, 10)
    frames = (
        f.select(column(name, n) for n, name in enumerate(kinds)) for f in data.employees(rows)
    )
    source = data.csv_of(f"employees-typed-wide-{rows}.csv", frames)
    types = {name: TYPES[kind] for name, kind in kinds.items()}
    keys = {f"input.type.{name}": type_ for name, type_ in types.items()}
    return _race(track, source, keys, f"from {_csv(source, f', types = {types}')}")


@case("types/timestamps")
def timestamps(track: Track) -> Race:
    seconds = 1_600_000_000 + pl.col("ID").cast(pl.Int64) * 7
    at = pl.from_epoch(seconds).dt.to_string("%Y-%m-%dT%H:%M:%S+02:00")
    frames = (frame.select("ID", "CITY", AT=at) for frame in data.employees(track.rows))
    source = data.csv_of(f"visits-{track.rows}.csv", frames)
    in_utc = """strftime(make_timestamp(epoch_us("AT"::timestamptz)), '%Y-%m-%dT%H:%M:%S+00:00')"""
    query = f'select ID, CITY, {in_utc} as "AT" from {_csv(source)}'
    return _race(track, source, {"input.type.AT": "timestamp"}, query)


def _csv(source: Path, options: str = "") -> str:
    return f"read_csv('{source}', header = true, all_varchar = true{options})"


def _race(track: Track, source: Path, keys: Mapping[str, str], query: str) -> Race:
    ours, theirs = track.folder / "ours.csv", track.folder / "duckdb.csv"
    peer = duckdb_peer(f"copy ({query}) to '{theirs}'", same_bytes(ours, theirs))
    return Race([peer], {"input.filename": source, **keys, "output.filename": ours})
