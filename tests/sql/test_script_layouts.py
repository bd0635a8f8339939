"""A script has only what its tables need, and still takes their rows in any order."""

import re
from pathlib import Path

import pytest

import donkey
from tests.support.migrating import keys_of, migrate

PLAIN = r"--|set |begin|start |pragma defer|create (table|index)|insert |commit"


def script_of(source, dialect, **options):
    donkey.copy(source, "out.sql", dialect=dialect, **options)
    return Path("out.sql").read_text()


@pytest.mark.parametrize("dialect", ["sqlite", "postgresql", "mysql"])
def test_everyday_scripts_are_plain(sqlite, folder, dialect):
    Path("rows").mkdir()
    for name in ("a", "b"):
        Path(f"rows/{name}.csv").write_text("id,name\n1,Ann\n")
    sqlite.execute(
        "create table p (id integer primary key)",
        "create table c (p integer references p)",
        "create index by_p on c (p)",
        "insert into p values (1)",
    )
    upsert = {"mode": "upsert", "keys": "id"}
    for source, options in [
        ("rows/a.csv", {}),
        ("rows/a.csv", upsert),
        ("rows/", {}),
        (sqlite.url, {}),
    ]:
        script = script_of(source, dialect, **options)
        assert not re.search("donkey_|foreign_key_checks", script)
        assert len(script.splitlines()) <= 34
        statements = re.sub(r"(?s)\$\$.*?\$\$", "", script).removesuffix(";\n").split(";\n")
        assert all(re.match(PLAIN, statement) for statement in statements)


@pytest.mark.parametrize("rows", [2, 1500])
@pytest.mark.parametrize("deferred", ["", "deferrable initially deferred"])
def test_a_cycle_goes_into_new_and_existing_tables(sqlite, postgresql, folder, rows, deferred):
    sqlite.execute(
        f"create table A (id integer primary key, b int not null references b {deferred},"
        f" up int not null references A {deferred})",
        f"create table b (id integer primary key, a int not null references A {deferred})",
        "create index by_up on A (up)",
        f"with recursive n (i) as (select 1 union all select i + 1 from n where i < {rows})"
        f" insert into A select i, 1, {rows} + 1 - i from n",
        f"insert into b values (1, {rows})",
    )
    for mode, create in [("append", True), ("replace", True), ("upsert", True), ("replace", False)]:
        migrate(sqlite.url, postgresql, "script", mode=mode, create=create)
        assert ("create temp table" in Path("script.sql").read_text()) == (rows > 1000)
        assert donkey.compare(sqlite.url, postgresql.url).same
    assert keys_of(postgresql) == keys_of(sqlite)
    assert postgresql.query("select count(*) from pg_constraint where contype = 'f'") == [(3,)]
    assert postgresql.query("insert into b (a) values (1) returning id") == [(2,)]


def test_a_table_in_small_letters_gets_no_namesake(postgresql, folder):
    Path("Emp.csv").write_text("ID\n1\n")
    postgresql.execute("create table emp (id int)")
    with pytest.raises(AssertionError, match="--no-create"):
        migrate("Emp.csv", postgresql, "script")
    migrate("Emp.csv", postgresql, "script", create=False)
    assert (postgresql.tables(), postgresql.query("table emp")) == (["emp"], [(1,)])


def test_a_script_that_makes_its_table_minds_one_that_is_there(database, folder):
    database.execute("create table p (id int primary key)")
    database.execute("create table c (p int, foreign key (p) references p (id))")
    Path("c.csv").write_text("p\n1\n")
    with pytest.raises(AssertionError):
        migrate("c.csv", database, "script")
    assert database.query("select * from c") == []


def test_nor_does_it_fill_one_that_cannot_roll_back(mariadb, folder):
    mariadb.execute("create table t (k int) engine = MyISAM")
    Path("t.csv").write_text("k\n1\n")
    with pytest.raises(AssertionError, match="cannot roll back"):
        migrate("t.csv", mariadb, "script")
    assert mariadb.query("select * from t") == []


@pytest.mark.parametrize("other", ["", ", v int"])
def test_an_upsert_keeps_an_identity_that_is_no_key(postgresql, new_database, other):
    target, upsert = new_database("postgresql"), {"mode": "upsert", "keys": "k"}
    postgresql.execute(
        f"create table t (n int generated always as identity, k text primary key{other})",
        "insert into t (k) values ('a')",
    )
    migrate(postgresql.url, target, "script", **upsert)
    postgresql.execute("insert into t (k) values ('b')", *["update t set v = 1"] * bool(other))
    migrate(postgresql.url, target, "script", **upsert)
    assert donkey.compare(postgresql.url, target.url).same
    postgresql.execute("update t set n = default")
    with pytest.raises(AssertionError, match="cannot change the identity"):
        migrate(postgresql.url, target, "script", **upsert)


@pytest.mark.parametrize("database", ["mariadb", "mysql"], indirect=True)
def test_an_upsert_leaves_no_orphan_in_another_table(database, folder):
    database.execute(
        "create table p (id int primary key, code int unique)",
        "create table c (code int, foreign key (code) references p (code))",
        "insert into p values (1, 1)",
        "insert into c values (1)",
    )
    Path("p.csv").write_text("id,code\n1,2\n")
    with pytest.raises(AssertionError, match="a row of c breaks"):
        migrate("p.csv", database, "script", mode="upsert", keys="id", create=False)
    # A table that refers only to the upsert's key is none of its business.
    database.client("set foreign_key_checks = 0; insert into c values (7)")
    Path("p.csv").write_text("id,code\n1,1\n")
    migrate("p.csv", database, "script", mode="upsert", keys="code", create=False)
