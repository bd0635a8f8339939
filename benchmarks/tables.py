"""The databases that races run on, and their tables of employees. Servers keep stock settings."""

import atexit
from collections.abc import Callable
from contextlib import ExitStack
from functools import cache
from pathlib import Path

from benchmarks.race import Track
from tests.support.servers import Database, MariadbServer, PostgresqlServer, Server, SqliteDatabase

NAMES = ["id", "name", "email", "city", "hired", "salary", "department", "note"]
TYPES = ["bigint", "text", "text", "text", "date", "decimal(10,2)", "integer", "text"]
KEY = ", primary key (id)"


@cache
def _server(name: str) -> Server:
    """One serves all races: setting it up takes longer than most of them."""
    running = ExitStack()
    atexit.register(running.close)
    server = {"postgresql": PostgresqlServer, "mariadb": MariadbServer}[name](durable=True)
    return running.enter_context(server)


def new_database(name: str, track: Track) -> Database:
    if name == "sqlite":
        return SqliteDatabase(track.folder / "race.db")
    return track.cleanup.enter_context(_server(name).database())


def creation(database: Database, table: str, key: str = "", kind: str = "table") -> str:
    types = ["integer", *TYPES[1:]] if database.kind == "sqlite" else TYPES
    columns = ", ".join(f"{name} {type_}" for name, type_ in zip(NAMES, types, strict=True))
    return f"create {kind} {table} ({columns}{key})"


def own_load(database: Database, path: Path, table: str) -> str:
    """What has the database's own client load a CSV file."""
    return {
        "sqlite": f".import --csv --skip 1 {path} {table}",
        "postgresql": f"\\copy {table} from '{path}' csv header",
        "mysql": f"load data local infile '{path}' into table {table} character set utf8mb4"
        " fields terminated by ',' optionally enclosed by '\"' ignore 1 lines",
    }[database.kind]


def make_table(database: Database, table: str, path: Path | None = None, key: str = "") -> None:
    """A new table, with the rows of a CSV file if one is given."""
    database.execute(f"drop table if exists {table}", creation(database, table, key))
    if path:
        database.client(own_load(database, path, table) + "\n")
    if database.kind == "postgresql":
        database.execute(*([f"vacuum analyze {table}"] if path else []), "checkpoint")


def client(database: Database, *statements: str) -> list[str]:
    if database.kind == "mysql":
        options = ["--quick", "--default-character-set=utf8mb4"]
        return [*database.command(), *options, "-e", ";".join(statements)]
    flag = ["-c"] if database.kind == "postgresql" else []
    return [*database.command(), *(word for sql in statements for word in (*flag, sql))]


def same_tables(
    database: Database, theirs: str, attached: Path | None = None
) -> Callable[[], bool]:
    """Whether the table `ours` has the rows of another, which may be in an attached SQLite file."""
    if database.kind == "sqlite":
        # It has no hash function, but the same rows come in the same order.
        alike = f"select count(*) from ours a join {theirs} b on a.rowid = b.rowid"
        alike += f" and ({_cells('a.')}) is ({_cells('b.')})"
        counts = f"select ({alike}), (select count(*) from ours), (select count(*) from {theirs});"
        attach = f"attach '{attached}' as attached;" if attached else ""
        return lambda: len(set(database.client(attach + counts).stdout.strip().split("|"))) == 1
    hashed = {"postgresql": "hashtextextended({}, 0)", "mysql": "crc32({})"}[database.kind]
    row = f"concat_ws('|', {_cells()})"

    def checksum(table: str) -> object:
        return database.query(f"select count(*), sum({hashed.format(row)}) from {table}")

    their_checksum = cache(lambda: checksum(theirs))
    return lambda: checksum("ours") == their_checksum()


def _cells(prefix: str = "") -> str:
    """Only psql's loader reads an empty cell as null."""
    return ", ".join([*(prefix + name for name in NAMES[:-1]), f"nullif({prefix}note, '')"])
