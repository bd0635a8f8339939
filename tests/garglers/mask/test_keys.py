"""Masks over several tables, and over what a database says of its columns."""

import sqlite3
from contextlib import closing

import pytest

from donkey import ConfigError, DataError

MASK = {"garglers": "mask", "mask.secret": "a secret for these tests", "tables": "*"}
PEOPLE = [
    "create table person (id smallint primary key, boss int, email varchar(30) unique,"
    " badge char(6), name varchar(7))",
    "create table visit (n int primary key, guest smallint, contact varchar(16), name text,"
    " foreign key (guest) references person (id), foreign key (contact) references person (email))",
    "insert into person values (1, null, 'ada@real.org', 'ab', 'Ada K'), (2, 1, null, null, 'Bo')",
    "insert into visit values (1, 2, 'ada@real.org', 'Tour'), (2, null, null, 'Talk')",
]


def read(folder, table):
    return [line.split(",") for line in (folder / f"out/{table}.csv").read_text().splitlines()[1:]]


@pytest.fixture
def job(sqlite):
    sqlite.execute(*PEOPLE)
    return MASK | {"input.db.url": sqlite.url, "output.dirname": "out"}


def test_columns_follow_their_key_and_fit_their_tables(database, launch):
    database.execute(*PEOPLE)
    keys = {"mask.as.id": "hash", "mask.as.email": "email", "mask.as.badge": "hash"}
    keys |= {"mask.as.name": "name", "table.visit.mask.keep": "n,name,guest"}
    keys |= {"table.person.references.boss": "person.id"}
    launch(MASK | keys | {"input.db.url": database.url, "output.db.url": "sqlite:///out.db"})
    with closing(sqlite3.connect("out.db")) as out:
        bo, ada = out.execute("select * from person order by boss is null").fetchall()
        visits = out.execute("select * from visit order by n").fetchall()
    assert 2 < ada[0] == bo[1] < 2**15
    assert (len(ada[2]), len(ada[3]), len(ada[4])) == (16, 6, 7)
    assert ada[2].endswith("@example.com")
    assert visits == [(1, bo[0], ada[2], "Tour"), (2, None, None, "Talk")]


def test_a_lone_table_is_fitted_to_its_own_columns(database, launch, folder):
    database.execute("create table a (name text)", *PEOPLE)
    keys = {"garglers": "mask", "mask.secret": MASK["mask.secret"], "mask.keep": "*"}
    keys |= {"mask.as.name": "hash", "output.filename": "out/person.csv"}
    launch(keys | {"input.db.url": database.url, "input.table": "person"})
    assert [len(row[-1]) for row in read(folder, "person")] == [7, 7]


def test_one_error_has_the_lines_for_all_tables(job, launch, folder):
    job |= {"mask.keep": "id,n"}
    with pytest.raises(ConfigError) as error:
        launch(job)
    lines = [line for line in error.value.args if line.startswith("table.")]
    assert lines == [
        "table.person.mask.as.email=email",
        "table.person.mask.as.name=name",
        "table.person.mask.keep=id,boss,badge",
        "table.visit.mask.as.name=name",
        "table.visit.mask.keep=n,guest,contact",
    ]
    assert error.value.report.read == 0
    launch(job | dict(line.split("=") for line in lines))
    assert read(folder, "visit")[0][2] == read(folder, "person")[0][2] != "ada@real.org"


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"mask.as.emial": "email"}, "no table has a column emial\n  Did you mean email"),
        ({"table.visit.mask.as.badge": "hash"}, "there is no column badge"),
        ({"mask.as.guest": "hash"}, "visit.guest refers to person.id, so the two need the same"),
        ({"mask.as.guest": "shape", "mask.as.id": "hash"}, "need the same mask"),
        ({"mask.as.id": "hash", "table.visit.mask.secret": "x" * 16}, "same mask and secret"),
        ({"table.visit.garglers": "filter", "table.visit.filter.where": "n > 0"}, "leaves out"),
        (
            {"garglers": None, "table.person.garglers": "mask", "mask.as.id": "hash"},
            "visit has no mask step",
        ),
    ],
)
def test_refusals_come_before_any_row(job, launch, keys, message):
    with pytest.raises(ConfigError, match=message) as error:
        launch(job | {"mask.keep": "*"} | keys)
    assert error.value.report.read == 0


def test_a_masked_column_can_not_be_the_watermark(job, launch):
    job |= {"tables": None, "input.table": "visit", "mask.as.n": "hash", "mask.keep": "*"}
    job |= {"output.dirname": None, "output.db.url": "sqlite:///out.db", "output.table": "visit"}
    with pytest.raises(ConfigError, match=r"incremental\.column can't be masked"):
        launch(job | {"incremental.column": "n", "output.keys": "n"})


def test_null_is_refused_where_a_script_would_not_load(sqlite, launch):
    sqlite.execute("create table t (note text not null)")
    job = MASK | {"input.db.url": sqlite.url, "mask.as.note": "null", "output.dialect": "sqlite"}
    with pytest.raises(ConfigError, match=r"t\.note can't be null"):
        launch(job | {"output.filename": "seed.sql"})


def test_a_renamed_column_follows_its_key(job, launch, folder):
    keys = {"table.visit.garglers": "columns,mask", "table.visit.columns.rename.guest": "who"}
    launch(job | keys | {"mask.as.id": "hash", "mask.keep": "*"})
    (bo,) = (row for row in read(folder, "person") if row[4] == "Bo")
    assert read(folder, "visit")[0][1] == bo[0] != "2"


def test_files_follow_stated_references(launch, folder):
    (folder / "in").mkdir()
    (folder / "in/person.csv").write_text("id,name\n7,Ada\n")
    (folder / "in/visit.csv").write_text("guest\n7\n")
    keys = {"mask.as.id": "hash", "mask.keep": "name", "table.visit.references.guest": "person.id"}
    launch(MASK | keys | {"input.dirname": "in", "output.dirname": "out"})
    assert read(folder, "visit") == [read(folder, "person")[0][:1]] == [["520120367"]]


def test_a_job_of_one_table_follows_its_own_keys_and_stays_unique(sqlite, launch, folder):
    sqlite.execute(
        "create table t (id integer primary key, up int references t, code text unique)",
        "insert into t values (7, 7, null), (8, 7, null)",
        *(f"insert into t values ({n + 9}, 7, '{c}')" for n, c in enumerate("abcdefghijklmnopq")),
    )
    job = MASK | {"tables": None, "input.db.url": sqlite.url, "input.table": "t"}
    job |= {"mask.as.id": "hash", "mask.as.code": "shape", "output.filename": "out/t.csv"}
    with pytest.raises(DataError, match="column code: it must be unique"):
        launch(job)
    report = launch(job | {"rejects.max": 99})
    rows = read(folder, "t")
    assert ["520120367", "520120367", ""] in rows
    assert len({row[2] for row in rows}) == report.written - 1


def test_a_child_that_spells_its_key_otherwise_still_refers_to_it(database, launch, folder):
    text = {"sqlite": "text collate nocase", "postgresql": "citext"}.get(database.kind, "char(20)")
    database.execute(
        *["create extension citext"] * (database.kind == "postgresql"),
        f"create table a (login {text} primary key)",
        f"create table b (login {text} primary key, foreign key (login) references a (login))",
        f"create table c (n int primary key, who {text}, foreign key (who) references b (login))",
        "insert into a values ('Ann'), ('Bo')",
        "insert into b values ('ann'), ('Bo')",
        "insert into c values (1, 'ANN'), (2, 'ann'), (3, 'bo')",
    )
    (folder / "logins.csv").write_text("login\nAnn\nBo\n")
    job = MASK | {"mask.as.login": "hash", "mask.keep": "n"}
    launch(job | {"tables": None, "input.filename": "logins.csv", "output.filename": "out/f.csv"})
    (ann,), (bo,) = read(folder, "f")
    job |= {"input.db.url": database.url, "output.dirname": "out"}
    launch(job)
    assert read(folder, "a") == read(folder, "b") == sorted([[ann], [bo]])
    assert read(folder, "c") == [["1", ann], ["2", ann], ["3", bo]]
    launch(job | {"subset.c": "n = 1"})
    assert (read(folder, "a"), read(folder, "c")) == ([[ann]], [["1", ann]])


def test_a_file_may_refer_to_a_table_that_ignores_case(sqlite, launch, folder):
    sqlite.execute(
        "create table a (k text collate nocase primary key)", "insert into a values ('x')"
    )
    (folder / "b.csv").write_text("who\nx\n")
    job = MASK | {"tables": "a,b", "input.db.url": sqlite.url, "output.dirname": "out"}
    job |= {"table.b.input.filename": "b.csv", "table.b.references.who": "a.k"}
    launch(job | {"mask.as.k": "hash"})
    assert read(folder, "a") == read(folder, "b") != [["x"]]


def test_files_are_in_the_order_of_the_masked_key(sqlite, launch, folder):
    numbers = "with recursive n (n) as (select 1 union all select n + 1 from n where n < 60000)"
    sqlite.execute(
        "create table pair (shop int, id int, n int, primary key (shop, id))",
        f"{numbers} insert into pair select n % 3, n, n from n",
        "create table loose (email text, n int)",
        "insert into loose select 'user' || n || '@real.org', n from pair where n < 50",
        "create table nobody (id int primary key)",
    )
    job = MASK | {"mask.as.id": "hash", "mask.as.email": "email", "mask.keep": "n,shop"}
    report = launch(job | {"input.db.url": sqlite.url, "output.dirname": "out"})
    pairs = [list(map(int, row)) for row in read(folder, "pair")]
    assert pairs == sorted(pairs)
    assert sorted(n for shop, _, n in pairs if n % 3 == shop) == list(range(1, 60001))
    assert read(folder, "loose") == sorted(read(folder, "loose"))
    assert (report.read, report.written, report.filtered, report.added) == (60049, 60049, 0, 0)


def test_a_sorted_row_is_still_named_by_its_place_in_the_source(job, sqlite, launch):
    sqlite.execute("update person set name = '=1+1' where id = 2")
    with pytest.raises(DataError, match="person, row 2, column name"):
        launch(job | {"mask.as.id": "hash", "mask.keep": "*"})


def test_an_upsert_from_a_file_never_merges_two_keys(sqlite, launch, folder):
    job = MASK | {"tables": None, "input.filename": "in.csv", "mask.as.code": "shape"}
    job |= {"output.db.url": sqlite.url, "output.table": "t", "output.mode": "upsert"}
    job |= {"output.keys": "code", "mask.keep": "n"}
    (folder / "in.csv").write_text("code,n\na,1\na,2\n")
    launch(job)
    assert sqlite.query("select n from t") == [("2",)]
    (folder / "in.csv").write_text("code,n\n" + ",1\n".join("abcdefghijklmnopq") + ",1\n")
    for keys in ("code", None):
        with pytest.raises(DataError, match="column code: it must be unique"):
            launch(job | {"output.keys": keys})


def test_a_type_that_would_refuse_the_masked_text_becomes_text(postgresql, launch, folder):
    postgresql.execute(
        "create type mood as enum ('glad', 'sad')",
        "create table t (id uuid primary key, ip inet not null unique, mood mood, code varchar(3))",
        "alter table t add tags text[] default '{a}'",
        "insert into t values (gen_random_uuid(), '192.0.2.7', 'sad', 'abc')",
    )
    job = MASK | {f"mask.as.{name}": "hash" for name in ("id", "ip", "mood", "code", "tags")}
    job |= {"input.db.url": postgresql.url, "output.filename": "seed.sql"}
    launch(job | {"output.dialect": "postgresql", "output.create": True})
    postgresql.execute("drop table t")
    postgresql.client(folder / "seed.sql")
    types = ", ".join(f"pg_typeof({name})::text" for name in ("id", "ip", "mood", "code"))
    assert postgresql.query(f"select {types} from t") == [
        ("uuid", "text", "text", "character varying")
    ]


CYCLE = [
    "create table team (code varchar(8) primary key, head int)",
    "create table member (id int primary key, team varchar(8) not null, mentor int,"
    " email varchar(20) not null unique, foreign key (team) references team (code),"
    " foreign key (mentor) references member (id))",
    "alter table team add foreign key (head) references member (id)",
    "insert into team values ('red', null), ('blue', null), ('idle', null)",
    "insert into member values (3, 'blue', null, 'c@real.org'), (2, 'red', 3, 'b@real.org'),"
    " (1, 'red', 2, 'a@real.org'), (4, 'blue', null, 'd@real.org')",
    "update team set head = 3 where code = 'blue'",
]


def test_a_masked_subset_loads_with_its_constraints_and_never_changes(
    postgresql_server, database, launch, folder
):
    job = MASK | {"mask.as.id": "hash", "mask.as.code": "hash", "mask.as.email": "email"}
    job |= {"subset.member": "id = 1", "output.dialect": database.kind, "output.create": True}
    with postgresql_server.database() as source:
        source.execute(*CYCLE)
        launch(job | {"input.db.url": source.url, "output.filename": "first.sql"})
        source.execute("update member set email = email where id = 2")  # It moves the row.
        launch(job | {"input.db.url": source.url, "output.filename": "seed.sql"})
    script = (folder / "seed.sql").read_text()
    assert script == (folder / "first.sql").read_text().replace("first.sql", "seed.sql")
    assert "real.org" not in script
    database.client(script)
    joined = "member m join team t on code = m.team left join member h on h.id = head"
    assert database.query(f"select count(*), count(m.mentor), count(h.id) from {joined}") == [
        (3, 2, 1)
    ]


def test_a_unique_column_must_be_in_some_table(launch, job):
    keys = job | {"mask.as.badge": "shape", "mask.keep": "*"}
    assert launch(keys | {"mask.unique": "badge"}).written == 4
    with pytest.raises(ConfigError, match=r"mask\.unique: no table has a column bage"):
        launch(keys | {"mask.unique": "bage"})
