"""A whole database with its keys and indexes into PostgreSQL, against pgloader and pg_dump."""

from functools import partial

from benchmarks.cases.seed import TABLES, fill_shop
from benchmarks.race import Peer, Race, Track, case
from benchmarks.tables import new_database
from tests.support.servers import Database, PostgresqlDatabase, program

CHECKSUM = "select count(*), sum(hashtext(t::text)) from {} t"
KEYS = """
select conrelid::regclass::text, pg_get_constraintdef(oid) from pg_constraint
where connamespace = 'public'::regnamespace and contype = 'p'
union all select conrelid::regclass::text, confrelid::regclass::text from pg_constraint
where contype = 'f' and convalidated
union all select tablename, regexp_replace(indexdef, '.* USING', '') from pg_indexes
where schemaname = 'public' order by 1, 2"""


def _empty(database: Database) -> None:
    database.execute("drop schema public cascade", "create schema public")


def _pgloader(source: Database, target: PostgresqlDatabase, track: Track) -> list[object]:
    into = f"into postgresql://postgres@unix:{target.server.folder}:5432/{target.name}"
    if source.kind == "sqlite":
        load = f"load database from {source.url.replace('////', '///')} {into};"
    else:
        url = f"mysql://root@unix:{source.socket}:/{source.name}"
        load = f"load database from {url} {into} alter schema '{source.name}' rename to 'public';"
    (track.folder / "shop.load").write_text(load)
    return [program("pgloader", "pgloader"), "--quiet", f"--root-dir={track.folder}", "shop.load"]


def _migrate(name: str, track: Track) -> Race:
    fill_shop(source := new_database(name, track), track.rows)
    ours, theirs = new_database("postgresql", track), new_database("postgresql", track)

    def same() -> bool:
        queries = [KEYS, *map(CHECKSUM.format, TABLES)]
        return all(ours.query(query) == theirs.query(query) for query in queries)

    if name == "postgresql":
        dump = [program("pg_dump", "postgresql"), source.url]
        rival, command = "pg_dump", ["sh", "-c", '"$1" "$2" | { shift 2; "$@"; }', "sh"]
        command += [*dump, *theirs.command()]
    else:
        rival, command = "pgloader", _pgloader(source, theirs, track)
    peer = Peer(rival, same, command, reset=partial(_empty, theirs))
    return Race(
        [peer],
        arguments=["copy", "-q", source.url, ours.url],
        call=["benchmarks.launcher:copy", source.url, ours.url],
        reset=partial(_empty, ours),
    )


for _name in ("sqlite", "mariadb", "postgresql"):
    case(f"migrate/{_name}-to-postgresql")(partial(_migrate, _name))
