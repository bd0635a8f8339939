"""Masks against a loop, and subsets against what their cost should follow."""

from functools import partial

import polars as pl

from benchmarks.data import employees_csv
from benchmarks.race import DONKEY, JOB_FILE, Peer, Race, Track, case, same_bytes
from benchmarks.tables import new_database
from tests.support.servers import Database, SqliteDatabase

SECRET = "a secret for the benchmarks"
TABLES = ("customer", "product", "purchase", "item")
DIGITS = " union all ".join(f"select {digit} as d" for digit in range(10))


@case("seed/mask")
def mask(track: Track) -> Race:
    """The pseudonyms differ, so the other columns are compared."""

    def same() -> bool:
        ours, theirs = (pl.scan_csv(track.folder / f"{n}.csv") for n in ("ours", "theirs"))
        masked = ours.select(pl.col("EMAIL").str.ends_with("@example.com").all()).collect().item()
        kept = [rows.drop("NAME", "EMAIL").collect() for rows in (ours, theirs)]
        return masked and kept[0].equals(kept[1])

    path = employees_csv(track.rows)
    loop = Peer(
        "hmac loop", same, call=["benchmarks.peers.hmac_loop:run", path, SECRET, "theirs.csv"]
    )
    keys = {"garglers": "mask", "mask.secret": SECRET, "mask.keep": "*"}
    keys |= {"mask.as.NAME": "name", "mask.as.EMAIL": "email"}
    return Race([loop], {"input.filename": path, "output.filename": "ours.csv", **keys})


def fill_shop(database: Database, rows: int) -> None:
    """A customer has three purchases of two items each: ten rows in all."""
    customers = max(rows // 10, 1)
    places = range(len(str(customers - 1)))
    number = " + ".join(f"{10**place} * d{place}.d" for place in places)
    numbers = f"select {number} as n from " + ", ".join(f"({DIGITS}) d{place}" for place in places)
    text = "concat({!r}, {})" if database.kind == "mysql" else "{!r} || {}"
    database.execute(
        "create table customer (id integer primary key, name varchar(30), email varchar(40))",
        "create table product (id integer primary key, name varchar(30))",
        "create table purchase (id integer primary key, customer integer, day date, note text,"
        " foreign key (customer) references customer (id))",
        "create table item (id integer primary key, purchase integer, product integer,"
        " price decimal(10, 2), foreign key (purchase) references purchase (id),"
        " foreign key (product) references product (id))",
        f"insert into customer select n, {text.format('name ', 'n')}, {text.format('mail ', 'n')}"
        f" from ({numbers}) t where n < {customers} order by n",
        "insert into product select id, name from customer where id < 1000",
        f"insert into purchase select id * 3 + d, id, '2024-01-31', name"
        f" from customer, ({DIGITS}) t where d < 3 order by 1",
        "insert into item select id * 2 + d, id, customer % 1000, 12.5"
        f" from purchase, ({DIGITS}) t where d < 2 order by 1",
        "create index purchases on purchase (customer)",
        "create index items on item (purchase)",
        f"analyze table {', '.join(TABLES)}" if database.kind == "mysql" else "analyze",
    )


def _subset(name: str, track: Track, condition: str) -> dict[str, object]:
    fill_shop(database := new_database(name, track), track.rows)
    keys = {"tables": "*", "input.db.url": database.url, "output.dirname": "ours"}
    return {**keys, "subset.customer": condition}


def _hundred(name: str, track: Track) -> Race:
    """The peer takes the same customers from a tenth of the rows. The aim is 0.33× or more."""
    keys = _subset(name, track, f"id < {min(100, max(track.rows // 100, 1))}")
    is_file = name == "sqlite"
    small = SqliteDatabase(track.folder / "small.db") if is_file else new_database(name, track)
    fill_shop(small, track.rows // 10)
    changes = [f"--set=input.db.url={small.url}", "--set=output.dirname=theirs"]
    pairs = [[track.folder / side / f"{t}.csv" for side in ("ours", "theirs")] for t in TABLES]
    peer = Peer(
        "a tenth of the rows",
        lambda: all(same_bytes(*pair)() for pair in pairs),
        [*DONKEY, "run", "-q", JOB_FILE, *changes],
    )
    return Race([peer], keys)


def _half(name: str, track: Track) -> Race:
    """The aim is 0.5× or more."""

    def same() -> bool:
        ours, whole = (pl.read_csv(track.folder / side / "item.csv") for side in ("ours", "theirs"))
        return ours.equals(whole.filter(pl.col("purchase") // 3 % 2 == 0))

    keys = _subset(name, track, "id % 2 = 0")
    copy = [*DONKEY, "copy", "-q", keys["input.db.url"], "theirs/"]
    return Race([Peer("a full copy", same, copy)], keys)


for each in ("sqlite", "postgresql", "mariadb"):
    case(f"seed/100-customers-{each}")(partial(_hundred, each))
    case(f"seed/half-{each}")(partial(_half, each))
