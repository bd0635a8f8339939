"""Loading, changing and reading each database, against its own client or driver."""

import shutil
import sys
from functools import partial
from pathlib import Path

import polars as pl

from benchmarks.data import csv_of, employees, employees_csv
from benchmarks.race import Peer, Race, Track, case
from benchmarks.tables import (
    KEY,
    NAMES,
    client,
    creation,
    make_table,
    new_database,
    own_load,
    same_tables,
)
from tests.support.servers import Database, SqliteDatabase

CLIENTS = {"sqlite": "sqlite3", "postgresql": "psql", "mysql": "mariadb"}
MOST_FOR_SLOW_PEERS = 2_000_000


def _loading(database: Database, path: Path) -> dict[str, object]:
    return {"input.filename": path, "output.db.url": database.url, "output.table": "ours"}


def _load(name: str, track: Track) -> Race:
    database, path = new_database(name, track), employees_csv(track.rows)
    same, reset = same_tables(database, "theirs"), partial(make_table, database, "theirs")
    own = client(database, own_load(database, path, "theirs"))
    peers = [Peer(CLIENTS[database.kind], same, own, reset=reset)]
    if name == "postgresql" and track.rows <= MOST_FOR_SLOW_PEERS:

        def forget() -> None:
            database.execute("drop schema if exists dlt cascade")
            shutil.rmtree(track.folder / "dlt", ignore_errors=True)

        call = ["benchmarks.peers.dlt_load:run", path, database.url]
        peers.append(Peer("dlt", same_tables(database, "dlt.theirs"), call=call, reset=forget))
    return Race(peers, _loading(database, path), reset=partial(make_table, database, "ours"))


@case("databases/new-sqlite-file")
def new_sqlite_file(track: Track) -> Race:
    """No table yet, so every column is text."""
    path = employees_csv(track.rows)
    ours, own, utils = (SqliteDatabase(track.folder / f"{n}.db") for n in ("ours", "own", "utils"))

    def peer(name: str, theirs: SqliteDatabase, *command: object) -> Peer:
        same = same_tables(ours, "attached.theirs", theirs.path)
        return Peer(name, same, command, reset=partial(theirs.path.unlink, missing_ok=True))

    peers = [peer("sqlite3", own, *client(own, f".import --csv {path} theirs"))]
    if track.rows <= MOST_FOR_SLOW_PEERS:
        insert = ["insert", utils.path, "theirs", path, "--csv", "--silent", "--no-detect-types"]
        peers.append(peer("sqlite-utils", utils, sys.executable, "-m", "sqlite_utils", *insert))
    return Race(peers, _loading(ours, path), reset=partial(ours.path.unlink, missing_ok=True))


def _upsert(name: str, track: Track) -> Race:
    """Half of the rows are there already, with other values."""
    database, path, half = new_database(name, track), employees_csv(track.rows), track.rows // 2
    moved = (rows.with_columns(CITY=pl.lit("x")) for rows in employees(half))
    reset = partial(make_table, database, path=csv_of(f"moved-{half}.csv", moved), key=KEY)
    if database.kind == "mysql":
        clause, new = "duplicate key update", "values({})"
    else:
        clause, new = "conflict (id) do update set", "excluded.{}"
    changes = ", ".join(f"{name} = {new.format(name)}" for name in NAMES[1:])
    own = client(
        database,
        creation(database, "stage", kind="temporary table"),
        own_load(database, path, "stage"),
        f"insert into theirs select * from stage where true on {clause} {changes}",
    )
    same = same_tables(database, "theirs")
    peer = Peer(CLIENTS[database.kind], same, own, reset=partial(reset, "theirs"))
    keys = {**_loading(database, path), "output.mode": "upsert", "output.keys": "id"}
    return Race([peer], keys, reset=partial(reset, "ours"))


def _statement(name: str, track: Track) -> Race:
    """An update for each row. Those that go to a server are a tenth as many: each takes so long."""
    database = new_database(name, track)
    count = track.rows if name == "sqlite" else track.rows // 10
    path = employees_csv(count)
    reset = partial(make_table, database, path=path, key=KEY)
    update = "update {} set city = {}, salary = salary + {} where id = {}"
    marks = ["?" if name == "sqlite" else "%s"] * 3
    loop = [database.url, update.format("theirs", *marks), path, "NAME", "DEPARTMENT", "ID"]
    peer = Peer(
        "executemany",
        same_tables(database, "theirs"),
        call=["benchmarks.peers.driver_loop:run", *loop],
        reset=partial(reset, "theirs"),
    )
    keys = {
        "input.filename": path,
        "output.db.url": database.url,
        "output.template": update.format("ours", "'@NAME@'", "@DEPARTMENT@", "@ID@"),
    }
    return Race([peer], keys, reset=partial(reset, "ours"))


def _export(name: str, track: Track) -> Race:
    database, query = new_database(name, track), "select * from staff"
    make_table(database, "staff", employees_csv(track.rows))

    def checksum(filename: str, **options: object) -> tuple[object, ...]:
        """In any order: PostgreSQL may start a scan of a large table in its middle."""
        rows = pl.scan_csv(track.folder / filename, infer_schema=False, **options).fill_null("")
        alike = rows.with_columns(pl.col("salary").cast(pl.Decimal(10, 2)).cast(pl.String))
        hashes = pl.concat_str(NAMES, separator="|").hash()
        return alike.select(pl.len(), hashes.sum()).collect(engine="streaming").row(0)

    def same(theirs: str, **options: object) -> bool:
        return checksum("ours.csv") == checksum(theirs, **options)

    own = {
        "sqlite": client(database, ".headers on", ".mode csv", ".once own.csv", query),
        "postgresql": client(database, f"\\copy ({query}) to 'own.csv' csv header"),
        "mysql": ["sh", "-c", '"$@" > own.csv', "sh", *client(database, query)],
    }[database.kind]
    tabs = {"separator": "\t", "quote_char": None} if database.kind == "mysql" else {}
    peers = [Peer(CLIENTS[database.kind], partial(same, "own.csv", **tabs), own)]
    if track.rows <= MOST_FOR_SLOW_PEERS:
        loop = ["benchmarks.peers.databases:sqlalchemy_loop", database.url, query, "loop.csv"]
        peers.append(Peer("SQLAlchemy loop", partial(same, "loop.csv"), call=loop))
    keys = {"input.db.url": database.url, "input.sql": query, "output.filename": "ours.csv"}
    return Race(peers, keys)


def _nothing_new(name: str, track: Track) -> Race:
    """An incremental load that finds nothing, against a job with no rows to read at all."""
    database = new_database(name, track)
    for table in ("staff", "ours"):
        make_table(database, table, employees_csv(track.rows), KEY)
    keys = {"input.db.url": database.url, "output.db.url": database.url, "output.table": "ours"}
    idle = {**keys, "input.sql": "select * from staff limit 0"}
    (track.folder / "idle.properties").write_text("".join(f"{k}={v}\n" for k, v in idle.items()))
    start_up = [sys.executable, "-m", "donkey", "run", "-q", "idle.properties"]

    def none_added() -> bool:
        return database.query("select count(*) from ours") == [(track.rows,)]

    peer = Peer("start-up", none_added, start_up)
    return Race([peer], {**keys, "input.table": "staff", "incremental.column": "id"})


for _name in ("sqlite", "postgresql", "mariadb"):
    case(f"databases/load-{_name}")(partial(_load, _name))
    case(f"databases/upsert-{_name}")(partial(_upsert, _name))
    case(f"databases/statement-{_name}", most_rows=1_000_000)(partial(_statement, _name))
    case(f"databases/export-{_name}")(partial(_export, _name))
    case(f"databases/incremental-{_name}")(partial(_nothing_new, _name))
