"""The sync recipe: a table ends equal to a file, whichever keys its database takes for equal."""

import csv
import random
import uuid
from dataclasses import dataclass
from itertools import product
from pathlib import Path

import pytest
import sqlalchemy as sa

from donkey import DataError, Db, DiffGargler, SqlSlurper, wire
from donkey.joining import partitions
from donkey.sql import equality


@dataclass(frozen=True)
class Kind:
    """A column's type, and for each of a few values, its spellings."""

    declared: str
    values: list[list[str]]
    verbatim: bool = False
    """Whether the spelling is stored. If not, each value reads back as its first."""


def alone(*texts):
    return [[text] for text in texts]


def text(declared, *values):
    return Kind(declared, [*values, ["it's"], ["5% :x \\"]], verbatim=True)


UUIDS = [str(uuid.UUID(int=random.Random(n).getrandbits(128), version=4)) for n in range(4)]
UUID = Kind("uuid", [[text, text.upper(), text.replace("-", "")] for text in UUIDS])
CASES = ["ann", "Ann", "ANN"], ["bo", "Bo"]
ACCENTS = ["zoe", "Zoë", "ZOÉ"], ["bo", "Bo"]
PADDED = ["ann", "ann ", "ann  "], ["Ann"]
EXACT = alone("ann", "Ann", "ann ", "007", "7")
INTEGER = Kind("integer", [["7", "007", "+7"], ["-1"], ["10", "010"]])
DATE = Kind("date", alone("2024-02-29", "1999-12-31", "2000-01-01"))
DECIMAL = Kind("decimal(9,2)", [["1.25", "01.250"], ["-0.75", "-.75"], ["10.01"]])
MYSQL = [
    INTEGER,
    DATE,
    DECIMAL,
    Kind("decimal(50,2)", [["7.00", "007", "7.0"], ["1.50", "1.5"], ["9" * 45 + ".00", "9" * 45]]),
    text("varchar(9) collate utf8mb4_general_ci", *ACCENTS, ["ann", "Ann "]),
    text("varchar(9) collate utf8mb4_unicode_ci", *ACCENTS, ["straße", "STRASSE"]),
    text("varchar(9) collate utf8mb4_bin", *PADDED),
    text("varchar(9) collate latin1_german2_ci", ["Müller", "mueller"], ["muller"]),
    text("char(9) collate utf8mb3_general_ci", *ACCENTS),
    Kind("enum('a', 'b', 'c')", alone("a", "b", "c")),
    Kind("set('b', 'a')", [["b,a", "a,b", "a,b,a"], ["a", "a,a"], ["b"]]),
]
POSTGRESQL = [
    INTEGER,
    DATE,
    DECIMAL,
    UUID,
    text("text", *EXACT),
    text("citext", *CASES),
    text("varchar(9) collate loose", *ACCENTS),
    text("login", *CASES),
    Kind("char(5)", [["ab   ", "ab", "ab "], ["AB   ", "AB"], ["abcde"]]),
    Kind("numeric", [["7", "007", "+7"], ["1.5", "01.5"], ["70", "7e1"]]),
    Kind("numeric", [["7", "7.0", "7.00"], ["1.5", "1.50"], ["70"]], verbatim=True),
    Kind("numeric(50,2)", [["7.00", "007"], ["1.50", "1.5"], ["0.00", "-0"]]),
    Kind("inet", [["::1", "0:0::0001", "::1/128"], ["10.0.0.1", "10.0.0.1/32"], ["10.0.0.0/8"]]),
    Kind("macaddr", [["08:00:2b:01:02:0a", "0800.2B01.020A"], ["00:00:00:00:00:01"]]),
    Kind("interval", [["01:30:00", "90 minutes", "PT1H30M"], ["2 days", "P2D"], ["1 mon"]]),
    Kind("jsonb", [['{"a": 1, "b": 2}', '{"b":2,"a":1}'], ["[1]", "[ 1 ]"], ['"x"']]),
    Kind("real", [["1.1", "1.10"], ["0.5", "5e-1"], ["3"]]),
    Kind("integer[]", [["{1,2}", "{ 1, 02 }"], ["{}"], ["{3}"]]),
]
KINDS = {
    "sqlite": [
        INTEGER,
        DATE,
        DECIMAL,
        text("text", *EXACT),
        text("text collate nocase", *CASES, ["é"], ["É"]),
        text("text collate rtrim", *PADDED),
        Kind("numeric", [["7", "007", "7.0"], ["10", "1e1"], ["-3"]]),
        Kind("time", [["02:00:00", "2:00", "02:00:00.0"], ["13:30:00", "13:30"], ["00:00:01"]]),
    ],
    "postgresql": POSTGRESQL,
    "pooled": [UUID, POSTGRESQL[5]],
    "mariadb": [
        *MYSQL,
        UUID,
        Kind("inet6", [["::1", "0:0::0001"], ["2001:db8::a", "2001:0DB8::A"]]),
        text("varchar(9) collate utf8mb4_uca1400_as_ci", ["zoë", "ZOË "], ["zoe"]),
    ],
    "mysql": [
        *MYSQL,
        text("varchar(9) collate utf8mb4_0900_ai_ci", *ACCENTS, ["bo "]),
        text("varchar(9) collate utf8mb4_0900_bin", *EXACT),
    ],
}
POSTGRESQL_TYPES = [
    "create extension citext",
    "create domain login as citext",
    "create collation loose (provider = icu, locale = 'und-u-ks-level1', deterministic = false)",
]
CASELESS = {"sqlite": "text collate nocase", "postgresql": "citext"}


def write(name, rows, header=("k", "v")):
    with Path(name).open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows([header, *rows])


def job(database, keys="k"):
    return {
        "input.filename": "new.csv",
        "garglers": "diff",
        "diff.input.db.url": database.url,
        "diff.input.table": "t",
        "diff.keys": keys,
        "output.db.url": database.url,
        "output.table": "t",
        "output.mode": "changes",
        "output.keys": keys,
    }


def without(keys, *prefixes):
    return {key: value for key, value in keys.items() if not key.startswith(prefixes)}


def stored(database, *names):
    spelling = {"sqlite": "cast({} as text)", "postgresql": "concat({})"}
    cells = map(spelling.get(database.kind, "cast({} as char)").format, names)
    return sorted(map(tuple, database.query(f"select {', '.join(cells)} from t")))


def make_types(database):
    if database.kind == "postgresql":
        database.execute(*POSTGRESQL_TYPES)


@pytest.fixture
def caseless(database, folder):
    """A table whose key ignores case, with the rows `ann` and `bo`."""
    make_types(database)
    key = CASELESS.get(database.kind, "varchar(9) collate utf8mb4_general_ci")
    database.execute(
        f"create table t (k {key} primary key, v text, own text)",
        "insert into t values ('ann', '1', 'kept'), ('bo', '2', 'kept')",
    )
    return database


def in_threes(kinds):
    return [kinds[first : first + 3] for first in range(0, len(kinds), 3)]


@pytest.mark.parametrize(
    ("server", "kinds"),
    [(server, some) for server, kinds in KINDS.items() for some in in_threes(kinds)],
    ids=lambda each: each if isinstance(each, str) else "+".join(k.declared for k in each),
)
def test_random_changes_leave_the_table_equal_to_the_file(request, launch, server, kinds):
    """Each kind is that of a part of the key, and of a value."""
    database = request.getfixturevalue(server)
    make_types(database)
    keys = [f"k{n}" for n in range(len(kinds))]
    names = keys + [f"v{n}" for n in range(len(kinds))]
    columns = (f"{name} {kind.declared}" for name, kind in zip(names, kinds * 2, strict=True))
    database.execute(f"create table t ({', '.join(columns)}, primary key ({', '.join(keys)}))")
    dice, sync = random.Random(kinds[0].declared), job(database, ",".join(keys))
    every_key = list(product(*(kind.values for kind in kinds)))

    for _ in range(3):
        given, kept = [], []
        for key in dice.sample(every_key, len(every_key) * 3 // 4):
            row = [*key, *(kind.values[dice.random() < 0.2] for kind in kinds)]
            given.append([dice.choice(spellings) for spellings in row])
            cells = zip(given[-1], row, kinds * 2, strict=True)
            kept.append(tuple(text if kind.verbatim else each[0] for text, each, kind in cells))
        write("new.csv", given, names)
        launch(sync)
        assert stored(database, *names) == sorted(kept)
    assert launch(sync).written == 0


def test_two_spellings_of_one_key_are_a_repeated_key(launch, caseless):
    for keys in ("ann x ANN", "Ann x aNN", "cy x Cy"):
        write("new.csv", [(key, 1) for key in keys.split()])
        with pytest.raises(DataError, match=r"csv, line 4: .* twice; first at new.csv, line 2"):
            launch(job(caseless))
    assert stored(caseless, "k") == [("ann",), ("bo",)]


@pytest.mark.parametrize(
    ("older", "route"),
    [
        ("table", "script"),
        ("table", "file"),
        ("query", "load"),
        ("file", "load"),
        ("file", "script"),
    ],
)
def test_a_run_never_deletes_a_row_that_it_wrote(launch, caseless, older, route):
    write("old.csv", [("ann", 1), ("bo", 2)])
    write("new.csv", [("ANN", 3)])
    keys = job(caseless)
    if older == "query":
        keys = without(keys, "diff.input.table") | {"diff.input.sql": "select v, k from t -- all"}
    elif older == "file":
        keys = without(keys, "diff.input") | {"diff.input.filename": "old.csv"}
    if route == "load":
        launch(keys)
    elif route == "script":
        script = {"output.filename": "c.sql", "output.dialect": caseless.kind}
        launch(without(keys, "output.db") | script)
        caseless.client(Path("c.sql"))
    else:
        launch(without(keys, "output") | {"output.filename": "c.csv"})
        launch(without(keys, "diff", "garglers") | {"input.filename": "c.csv"})
    assert stored(caseless, "k", "v") == [("ANN", "3")]
    assert older == "file" or stored(caseless, "own") == [("kept",)]


def test_it_works_inside_the_callers_transaction(launch, caseless):
    write("new.csv", [("ann", 1), ("CY", 4)])
    url = caseless.url.replace("mysql:", "mysql+pymysql:")
    with sa.create_engine(url, poolclass=sa.NullPool).connect() as connection:
        connection.exec_driver_sql("insert into t values ('cy', '3', 'kept')")
        older = wire(SqlSlurper, db=Db(url=connection), table="t")
        keys = without(job(caseless), "output.db", "diff", "garglers")
        launch(keys, gargler=wire(DiffGargler, input=older, keys=("k",)), output_db=connection)
        found = connection.exec_driver_sql("select * from t order by k").all()
    assert found == [("ann", "1", "kept"), ("CY", "4", "kept")]


def test_many_keys_are_asked_a_few_at_a_time(launch, caseless, monkeypatch):
    monkeypatch.setattr(equality, "MOST_BYTES", 800)
    monkeypatch.setattr(equality, "MOST_TEXTS", 10)
    monkeypatch.setattr(equality, "SPLITTERS", 3)
    monkeypatch.setattr(partitions, "PARTITIONS", 2)
    monkeypatch.setattr(partitions, "HELD_BYTES", 8)
    rows = [(f"key{n}", 1) for n in range(60)]
    write("new.csv", [*rows, ("KEY3", 1)])
    with pytest.raises(DataError, match=r"line 62: .* first at new.csv, line 5"):
        launch(job(caseless))
    write("new.csv", rows)
    launch(job(caseless))
    write("new.csv", [(key.upper(), v) for key, v in rows])
    report = launch(job(caseless))
    assert (report.written, report.added) == (60, 0)


def changes(launch, keys):
    launch(without(keys, "output") | {"output.filename": "c.csv"})
    return Path("c.csv").read_text(encoding="utf-8").splitlines()[1:]


@pytest.mark.parametrize("server", ["postgresql", "mariadb", "mysql"])
def test_the_right_to_select_is_enough(request, launch, server):
    database = request.getfixturevalue(server)
    make_types(database)
    user = f"reader_{uuid.uuid4().hex[:8]}"
    key = CASELESS.get(database.kind, "varchar(9) collate utf8mb4_general_ci")
    database.execute(
        f"create table t (k {key} primary key, v decimal(50,2))",
        "insert into t values ('ann', 1), ('bo', 2)",
        f"create user {user} password 'x'"
        if server == "postgresql"
        else f"create user {user} identified by 'x'",
        f"grant select on t to {user}",
    )
    write("new.csv", [("Ann", 1), ("bo", "02")])
    keys = job(database) | {"diff.input.db.url": database.url_for(f"{user}:x")}
    assert changes(launch, keys) == ["Ann,1,update"]


@pytest.mark.parametrize(
    ("declared", "held", "given"),
    [
        ("char(2)", "ab", "abc"),
        ("interval(0)", "2 seconds", "1.7 seconds"),
        ("numeric(50,1)", "1.3", "1.25"),
        ("uuid", UUIDS[0], "no uuid"),
    ],
)
def test_a_value_that_the_column_cant_hold_differs(launch, postgresql, declared, held, given):
    postgresql.execute(
        f"create table t (k {declared} primary key, v {declared})",
        f"insert into t values ('{held}', '{held}')",
    )
    write("new.csv", [(held, given), (given, held)])
    assert changes(launch, job(postgresql)) == [f"{held},{given},update", f"{given},{held},insert"]


@pytest.mark.parametrize("server", ["mariadb", "mysql"])
def test_keys_that_the_character_set_lacks_stay_apart(request, launch, server):
    database = request.getfixturevalue(server)
    database.execute(
        "create table t (k varchar(9) character set latin1 primary key, v text)",
        "insert into t values ('?', '1')",
    )
    write("new.csv", [("?", 1), ("🐴", 1), ("馬", 1)])
    assert changes(launch, job(database)) == ["🐴,1,insert", "馬,1,insert"]


def test_a_text_key_stays_text_beside_a_number(launch, database):
    database.execute(
        "create table t (k varchar(9) primary key, v text)",
        "insert into t values ('007', 'a'), ('8', 'b'), ('x', 'c')",
    )
    write("new.csv", [(7, "new"), (8, "b")])
    assert launch(job(database) | {"input.type.k": "long"}).written == 3
    assert stored(database, "k", "v") == [("7", "new"), ("8", "b")]


@pytest.mark.parametrize(
    ("declared", "spelling", "given"),
    [
        ("datetime", "2024-01-0{}T09:00:00", "2024-01-0{} 09:00"),
        ("datetime", "2024-01-0{} 09:00:00.000000", "2024-01-0{} 09:00"),
        ("datetime", "2024-01-0{} 09:00", "2024-01-0{}T09:00:00"),
        ("timestamp", "2024-01-0{}T09:00:00Z", "2024-01-0{} 10:00+01:00"),
        ("date", "2024-01-0{} 00:00:00", "2024-01-0{}"),
        ("time", "0{}:00", "{}:00"),
    ],
)
def test_sqlite_finds_the_times_that_another_program_wrote(
    launch, sqlite, declared, spelling, given
):
    sqlite.execute(
        f"create table t (n integer, k {declared}, v text, primary key (n, k))",
        *(f"insert into t values (1, '{spelling.format(n)}', 'old')" for n in (1, 2, 3)),
    )
    write("new.csv", [(1, given.format(1), "new"), (1, given.format(2), "old")], "nkv")
    assert launch(job(sqlite, "n,k")).written == 2
    assert stored(sqlite, "k", "v") == [(spelling.format(1), "new"), (spelling.format(2), "old")]
    assert launch(job(sqlite, "n,k")).written == 0


def test_another_driver_knows_how_a_table_pads(launch, postgresql):
    pytest.importorskip("psycopg2")
    postgresql.execute(
        "create table t (k char(5) primary key, v numeric(50,2))", "insert into t values ('ab', 2)"
    )
    write("new.csv", [("ab", 2)])
    url = postgresql.url.replace("postgresql:", "postgresql+psycopg2:")
    assert changes(launch, job(postgresql) | {"diff.input.db.url": url}) == []


def test_the_outputs_locks_do_not_block_the_diff(launch, postgresql):
    postgresql.execute("create table t (k uuid primary key, v text)")
    write("new.csv", [(UUIDS[0], 1)])
    assert launch(job(postgresql) | {"output.before": "lock table t"}).written == 1


@pytest.mark.parametrize(
    ("old", "new", "alike"),
    [
        *[(value[0], value[-1], True) for value in (*ACCENTS, PADDED[0], *UUID.values[:1])],
        ("straße", "STRASSE", True),
        ("Søren", "soren", True),
        ("007", "7.0", True),
        ("2001:db8::a", "2001:0DB8:0::A", True),
        ("2024-01-31T09:00:00", "2024-01-31 09:00", True),
        ("2024-01-31T09:00:00Z", "2024-01-31 10:00+01:00", True),
        ("01:30:00", "90 minutes", True),
        ("ひらがな", "ヒラガナ", True),
        ("Müller", "mueller", True),
        ("t", "TRUE", True),
        ("2024-01-31 09:00", "2024-01-31 10:00", False),
        ("ひらがな", "かたかな", False),
        ("1", "10", False),
        ("1", "-1", False),
        ("k1", "k10", False),
        ("9007199254740992", "9007199254740993", False),
    ],
)
def test_between_files_a_look_alike_is_deleted_first(launch, old, new, alike):
    write("old.csv", [(old, 1)])
    write("new.csv", [(new, 1)])
    keys = {"input.filename": "new.csv", "garglers": "diff", "diff.keys": "k"}
    found = changes(launch, keys | {"diff.input.filename": "old.csv"})
    expected = [f"{new},1,insert", f"{old},1,delete"]
    assert found == (expected[::-1] if alike else expected)


def between_files(database):
    return without(job(database), "diff.input") | {"diff.input.filename": "old.csv"}


def test_a_delete_that_only_the_table_takes_for_an_insert_loses_no_row(launch, database):
    declared, old, new = {
        "sqlite": ("date", "31 January 2024", "2024-01-31"),
        "postgresql": ("inet", "10.0.0.1", "10.0.0.1/32"),
    }.get(database.kind, ("varchar(9) collate utf8mb4_roman_ci", "julia", "iulia"))
    database.execute(f"create table t (k {declared} primary key, v text)")
    write("old.csv", [(old, 1)])
    write("new.csv", [(new, 2)])
    launch({"input.filename": "old.csv", "output.db.url": database.url, "output.table": "t"})
    with pytest.raises(DataError, match=f'a delete would also remove the new row "{new}" from t'):
        launch(between_files(database))
    assert stored(database, "v") == [("1",)]


def test_an_insert_that_a_trigger_skips_is_not_taken_for_lost(launch, sqlite):
    sqlite.execute(
        "create table t (k text primary key, v text)",
        "insert into t values ('a', 1)",
        "create trigger picky before insert on t when new.k = 'b' begin select raise(ignore); end",
    )
    write("old.csv", [("a", 1)])
    write("new.csv", [("b", 1), ("c", 1)])
    launch(between_files(sqlite))
    assert stored(sqlite, "k") == [("c",)]
