"""Small tables, where the fixed cost of a Job and of a table decides."""

from functools import partial

from benchmarks.data import employee_files
from benchmarks.race import Peer, Race, Track, case
from benchmarks.tables import KEY, creation, own_load
from tests.support.servers import SqliteDatabase

FIXTURES = "benchmarks.peers.fixtures"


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


def _two_databases(track: Track) -> tuple[SqliteDatabase, SqliteDatabase]:
    return SqliteDatabase(track.folder / "ours.db"), SqliteDatabase(track.folder / "theirs.db")


def _same_rows(ours: SqliteDatabase, theirs: SqliteDatabase, count: int) -> bool:
    our_rows, their_rows = (
        {table: database.query(f'select * from "{table}"') for table in database.tables()}
        for database in (ours, theirs)
    )
    return our_rows == their_rows and sum(map(len, our_rows.values())) == count
