"""Loading and reading each database, against its own client. Servers keep their stock settings."""

import shutil
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path

import polars as pl

from benchmarks.data import employees_csv
from benchmarks.race import Peer, Race, Track, case
from tests.support.servers import Database, MariadbServer, PostgresqlServer, SqliteDatabase

NAMES = ["id", "name", "email", "city", "hired", "salary", "department", "note"]
TYPES = ["bigint", "text", "text", "text", "date", "decimal(10,2)", "integer", "text"]
CLIENTS = {"sqlite": "sqlite3", "postgresql": "psql", "mysql": "mariadb"}


def _database(name: str, track: Track) -> Database:
    if name == "sqlite":
        return SqliteDatabase(track.folder / "race.db")
    server = {"postgresql": PostgresqlServer, "mariadb": MariadbServer}[name](durable=True)
    return track.cleanup.enter_context(track.cleanup.enter_context(server).database())


def _create(database: Database, table: str, key: str = "", kind: str = "table") -> str:
    types = ["integer", *TYPES[1:]] if database.kind == "sqlite" else TYPES
    columns = ", ".join(f"{name} {type_}" for name, type_ in zip(NAMES, types, strict=True))
    return f"create {kind} {table} ({columns}{key})"


def _emptied(database: Database, table: str, *more: str, key: str = "") -> Callable[[], None]:
    settle = ["checkpoint"] if database.kind == "postgresql" else []
    statements = [f"drop table if exists {table}", _create(database, table, key), *more, *settle]
    return lambda: database.execute(*statements)


def _own_load(database: Database, path: Path, table: str) -> str:
    return {
        "sqlite": f".import --csv --skip 1 {path} {table}",
        "postgresql": f"\\copy {table} from '{path}' csv header",
        "mysql": f"load data local infile '{path}' into table {table} character set utf8mb4"
        " fields terminated by ',' optionally enclosed by '\"' ignore 1 lines",
    }[database.kind]


def _client(database: Database, *statements: str) -> list[str]:
    if database.kind == "mysql":
        options = ["--quick", "--default-character-set=utf8mb4"]
        return [*database.command(), *options, "-e", ";".join(statements)]
    flag = ["-c"] if database.kind == "postgresql" else []
    return [*database.command(), *(word for sql in statements for word in (*flag, sql))]


def _same_tables(database: Database, other: str) -> Callable[[], bool]:
    """Only psql's loader reads an empty cell as null."""
    listed = ", ".join([*NAMES[:-1], "nullif(note, '')"])
    differ = f"select {listed} from ours except select {listed} from {other}"
    counts = f"select (select count(*) from ours) - (select count(*) from {other})"
    return lambda: database.query(counts) == [(0,)] and not database.query(f"{differ} limit 1")


def _loading(database: Database, path: Path) -> dict[str, object]:
    return {"input.filename": path, "output.db.url": database.url, "output.table": "ours"}


def _load(name: str, track: Track) -> Race:
    database, path = _database(name, track), employees_csv(track.rows)
    same, reset = _same_tables(database, "theirs"), _emptied(database, "theirs")
    own = _client(database, _own_load(database, path, "theirs"))
    peers = [Peer(CLIENTS[database.kind], same, own, reset=reset)]
    if name == "postgresql":

        def forget() -> None:
            database.execute("drop schema if exists dlt cascade")
            shutil.rmtree(track.folder / "dlt", ignore_errors=True)

        call = ["benchmarks.peers.dlt_load:run", path, database.url]
        peers.append(Peer("dlt", _same_tables(database, "dlt.theirs"), call=call, reset=forget))
    return Race(peers, _loading(database, path), reset=_emptied(database, "ours"))


@case("databases/new-sqlite-file", most_rows=1_000_000)
def new_sqlite_file(track: Track) -> Race:
    """No table yet, so every column is text."""
    path = employees_csv(track.rows)
    ours, own, utils = (SqliteDatabase(track.folder / f"{n}.db") for n in ("ours", "own", "utils"))

    def same(theirs: SqliteDatabase) -> bool:
        query = f"select {', '.join(NAMES[:-1])}, nullif(note, '') from ours"
        return ours.query(query) == theirs.query(query)

    def removed(database: SqliteDatabase) -> Callable[[], None]:
        return partial(database.path.unlink, missing_ok=True)

    insert = ["insert", utils.path, "ours", path, "--csv", "--silent", "--no-detect-types"]
    peers = [
        Peer(
            "sqlite3",
            partial(same, own),
            _client(own, f".import --csv {path} ours"),
            reset=removed(own),
        ),
        Peer(
            "sqlite-utils",
            partial(same, utils),
            [sys.executable, "-m", "sqlite_utils", *insert],
            reset=removed(utils),
        ),
    ]
    return Race(peers, _loading(ours, path), reset=removed(ours))


def _upsert(name: str, track: Track) -> Race:
    """Half of the rows are there already, with other values."""
    database, path = _database(name, track), employees_csv(track.rows)
    database.execute(_create(database, "old"))
    database.client(_own_load(database, path, "old") + "\n")
    database.execute(f"delete from old where id > {track.rows // 2}", "update old set city = 'x'")

    def reset(table: str) -> Callable[[], None]:
        fill = f"insert into {table} select * from old"
        return _emptied(database, table, fill, key=", primary key (id)")

    if database.kind == "mysql":
        clause = "duplicate key update " + ", ".join(f"{n} = values({n})" for n in NAMES[1:])
    else:
        clause = "conflict (id) do update set " + ", ".join(
            f"{n} = excluded.{n}" for n in NAMES[1:]
        )
    own = _client(
        database,
        _create(database, "stage", kind="temporary table"),
        _own_load(database, path, "stage"),
        f"insert into theirs select * from stage where true on {clause}",
    )
    peer = Peer(
        CLIENTS[database.kind], _same_tables(database, "theirs"), own, reset=reset("theirs")
    )
    keys = {**_loading(database, path), "output.mode": "upsert", "output.keys": "id"}
    return Race([peer], keys, reset=reset("ours"))


def _filled(name: str, track: Track, key: str = "") -> Database:
    database = _database(name, track)
    database.execute(_create(database, "staff", key))
    database.client(_own_load(database, employees_csv(track.rows), "staff") + "\n")
    if database.kind == "postgresql":
        database.execute("vacuum analyze staff")
    return database


def _export(name: str, track: Track) -> Race:
    database, query = _filled(name, track), "select * from staff"

    def same(theirs: str, **options: object) -> bool:
        def read(filename: str, **options: object) -> pl.DataFrame:
            rows = pl.read_csv(track.folder / filename, infer_schema=False, **options)
            return rows.fill_null("").with_columns(pl.col("salary").cast(pl.Decimal(10, 2)))

        return read("ours.csv").equals(read(theirs, **options))

    own = {
        "sqlite": _client(database, ".headers on", ".mode csv", ".once own.csv", query),
        "postgresql": _client(database, f"\\copy ({query}) to 'own.csv' csv header"),
        "mysql": ["sh", "-c", '"$@" > own.csv', "sh", *_client(database, query)],
    }[database.kind]
    tabs = {"separator": "\t", "quote_char": None} if database.kind == "mysql" else {}
    loop = ["benchmarks.peers.databases:sqlalchemy_loop", database.url, query, "loop.csv"]
    peers = [
        Peer(CLIENTS[database.kind], partial(same, "own.csv", **tabs), own),
        Peer("SQLAlchemy loop", partial(same, "loop.csv"), call=loop),
    ]
    keys = {"input.db.url": database.url, "input.sql": query, "output.filename": "ours.csv"}
    return Race(peers, keys)


def _nothing_new(name: str, track: Track) -> Race:
    """An incremental load that finds nothing, against a job with no rows to read at all."""
    key = ", primary key (id)"
    database = _filled(name, track, key)
    _emptied(database, "ours", "insert into ours select * from staff", key=key)()
    url = database.url
    keys = {"input.db.url": url, "output.db.url": url, "output.table": "ours"}
    idle = {**keys, "input.sql": "select * from staff limit 0"}
    (track.folder / "idle.properties").write_text("".join(f"{k}={v}\n" for k, v in idle.items()))
    start_up = [sys.executable, "-m", "donkey", "run", "-q", "idle.properties"]
    peer = Peer("start-up", _same_tables(database, "staff"), start_up)
    return Race([peer], {**keys, "input.table": "staff", "incremental.column": "id"})


for _name in ("sqlite", "postgresql", "mariadb"):
    case(f"databases/load-{_name}")(partial(_load, _name))
    case(f"databases/upsert-{_name}")(partial(_upsert, _name))
    case(f"databases/export-{_name}")(partial(_export, _name))
    case(f"databases/incremental-{_name}")(partial(_nothing_new, _name))
