"""`copy` and `read`: small tables, where fixed costs decide, and DataFrames."""

from functools import partial

import polars as pl

from benchmarks.cases.seed import fill_shop
from benchmarks.data import employee_files, employees_csv
from benchmarks.race import Peer, Race, Track, case
from benchmarks.tables import KEY, creation, make_table, own_load, same_tables
from tests.support.servers import SqliteDatabase

FIXTURES, FRAMES = "benchmarks.peers.fixtures", "benchmarks.peers.frames"


@case("copy/fixtures", most_rows=10_000)
def fixtures(track: Track) -> Race:
    """Ten files into tables that exist, through a test's Session."""
    folder = employee_files(track.rows, max(track.rows // 10, 1))
    ours, theirs = _two_databases(track)

    def empty(database: SqliteDatabase) -> None:
        database.path.unlink(missing_ok=True)
        database.execute(*(creation(database, f'"{path.stem}"', KEY) for path in folder.iterdir()))

    same = partial(_same_rows, ours, theirs, track.rows)
    loop = [f"{FIXTURES}:with_orm", folder, theirs.url]
    peer = Peer("ORM loop", same, call=loop, reset=partial(empty, theirs))
    call = [f"{FIXTURES}:with_donkey", folder, ours.url]
    return Race([peer], call=call, reset=partial(empty, ours))


@case("copy/many-tables", most_rows=1_000_000)
def many_tables(track: Track) -> Race:
    """Up to 1,000 tables with their keys, from one SQLite file to another."""
    source, (ours, theirs) = SqliteDatabase(track.folder / "source.db"), _two_databases(track)
    files = employee_files(track.rows, max(track.rows // 1_000, 10)).iterdir()
    loads = (
        f"{creation(source, f't{path.stem}', KEY)};\n{own_load(source, path, f't{path.stem}')}\n"
        for path in files
    )
    source.client(f"begin;\n{''.join(loads)}commit;")
    dump = ["sh", "-c", f"sqlite3 {source.path} .dump | sqlite3 {theirs.path}"]
    same = partial(_same_rows, ours, theirs, track.rows)
    return Race(
        [Peer("sqlite3", same, dump, reset=partial(theirs.path.unlink, missing_ok=True))],
        arguments=["copy", "-q", source.path, ours.path],
        call=["benchmarks.launcher:copy", source.path, ours.path],
        reset=partial(ours.path.unlink, missing_ok=True),
    )


@case("copy/database-to-script", most_rows=1_000_000)
def database_to_script(track: Track) -> Race:
    """The scripts differ, so the databases that they make are compared."""
    fill_shop(source := SqliteDatabase(track.folder / "source.db"), track.rows)

    def same() -> bool:
        for database in (databases := _two_databases(track)):
            database.path.unlink(missing_ok=True)
            database.client(database.path.with_suffix(".sql"))
        return _same_rows(*databases, _count_rows(source))

    return Race(
        [Peer("sqlite3", same, [*source.command(), ".output theirs.sql", ".dump"])],
        arguments=["copy", "-q", source.path, "ours.sql"],
        call=["benchmarks.launcher:copy", source.path, "ours.sql"],
        reset=partial((track.folder / "ours.sql").unlink, missing_ok=True),
    )


@case("copy/read")
def read(track: Track) -> Race:
    """Polars takes the types from the first rows, and a double where Donkey takes a decimal."""
    source = employees_csv(track.rows)

    def same() -> bool:
        ours, theirs = (pl.read_ipc(track.folder / name) for name in ("ours", "theirs"))
        return ours.equals(theirs.cast(ours.schema))

    peer = Peer("Polars", same, call=[f"{FRAMES}:read_with_polars", source, "theirs"])
    return Race([peer], call=[f"{FRAMES}:read_with_donkey", source, "ours"])


@case("copy/frame-to-sqlite", most_rows=1_000_000)
def frame_to_sqlite(track: Track) -> Race:
    source, database = employees_csv(track.rows), SqliteDatabase(track.folder / "race.db")
    peer = Peer(
        "SQLAlchemy",
        same_tables(database, "theirs"),
        call=[f"{FRAMES}:load_with_sqlalchemy", source, database.url],
        reset=partial(make_table, database, "theirs"),
    )
    call = [f"{FRAMES}:load_with_donkey", source, database.url]
    return Race([peer], call=call, reset=partial(make_table, database, "ours"))


def _count_rows(database: SqliteDatabase) -> int:
    return sum(database.query(f"select count(*) from {table}")[0][0] for table in _tables(database))


def _tables(database: SqliteDatabase) -> list[str]:
    return [f'"{table}"' for table in database.tables() if not table.startswith("sqlite_")]


def _two_databases(track: Track) -> tuple[SqliteDatabase, SqliteDatabase]:
    return SqliteDatabase(track.folder / "ours.db"), SqliteDatabase(track.folder / "theirs.db")


def _same_rows(ours: SqliteDatabase, theirs: SqliteDatabase, count: int) -> bool:
    our_rows, their_rows = (
        {table: database.query(f"select * from {table}") for table in _tables(database)}
        for database in (ours, theirs)
    )
    return our_rows == their_rows and sum(map(len, our_rows.values())) == count
