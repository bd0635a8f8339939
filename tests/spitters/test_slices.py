"""A replace of only the slices that came."""

from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from donkey import Specification, Trebuchet
from donkey.core.errors import ConfigError, DataError, DonkeyError
from tests.support.loading import loading, rows
from tests.support.writing import by_load, script_for

BY_DAY = {"mode": "replace", "slice": "day"}


def fill(database, more=""):
    database.execute(f"create table t (id int primary key, day varchar(9), n int {more})")
    database.execute("insert into t values (1, 'a', 1), (2, 'b', 1), (3, null, 1), (4, '5%', 1)")


def test_only_the_slices_that_came_go(database, write):
    fill(database)
    for _ in range(2):
        write(database, "ID,Day,n\n7,a,2\n8,,2\n9,new,2\n6,5%,2\n", **BY_DAY)
        assert rows(database, "id") == [(2,), (6,), (7,), (8,), (9,)]
    write(database, "id,day,n\n", **BY_DAY)
    assert len(rows(database)) == 5


def test_two_columns_as_the_database_compares_them(database, write):
    fill(database)
    write(database, "id,day,n\n7,a,2\n8,,1\n9,b,\n", mode="replace", slice="day,n")
    assert rows(database, "id") == [(1,), (2,), (4,), (7,), (8,), (9,)]


def test_a_late_value_frees_its_keys_and_spares_the_new_rows(database, write):
    loose = {"sqlite": "text collate nocase", "postgresql": "numeric"}
    old, early, late = ("1.0", "1", "1.00") if database.kind == "postgresql" else ("Ab", "ab", "AB")
    kind = loose.get(database.kind, "varchar(9) collate utf8mb4_general_ci")
    database.execute(f"create table t (id int primary key, day {kind})")
    database.execute(f"insert into t values (0, '7'), (-1, '{old}'), (-2, '8')")
    text = "".join(f"{n},{early}\n" for n in range(1500))
    write(database, f"id,day\n{text}1500,{late}\n1501,7\n", **BY_DAY)
    assert database.query("select count(*), min(id) from t") == [(1503, -2)]


@pytest.mark.parametrize("child", ["t", "c"])
def test_it_never_cascades(database, write, child):
    reference = "foreign key (n) references t (id) on delete cascade"
    fill(database, f", {reference}" if child == "t" else "")
    if child == "c":
        database.execute(f"create table c (n int, {reference})", "insert into c values (1)")
    with pytest.raises(DonkeyError, match="cascade"):
        write(database, "id,day,n\n7,a,\n", **BY_DAY)
    assert len(rows(database)) == 4


def test_bad_rows(database, launch):
    fill(database, "check (n < 9)")
    keys = BY_DAY | {"rejects__max": 5}
    report = by_load(launch, database, "id,day,n\n7,a,2\n8,a,9\n5,b,x\n9,new,9\n", **keys)
    assert (report.written, report.rejected) == (1, 3)
    assert rows(database, "id") == [(2,), (3,), (4,), (7,)]
    with pytest.raises(DataError, match='every row whose day is "b" was refused'):
        by_load(launch, database, "id,day,n\n1,a,2\n8,b,9\n", **keys)
    with pytest.raises(DataError, match="line 3"):
        by_load(launch, database, "id,day,n\n1,a,2\n8,a,9\n", **BY_DAY)
    assert rows(database, "id") == [(2,), (3,), (4,), (7,)]


def test_a_value_that_only_the_database_can_refuse(postgresql, launch):
    postgresql.execute("create table t (day inet)", "insert into t values ('::1'), ('::2')")
    report = by_load(launch, postgresql, "day\nx\n::1\n", **BY_DAY, rejects__max=1)
    assert (report.rejected, len(rows(postgresql))) == (1, 2)


@pytest.mark.parametrize("day", ["a", "new"])
def test_two_at_once_do_not_add_up(database, folder, day):
    database.execute("create table t (day varchar(9))", "insert into t values ('a'), ('b')")
    keys = loading(database, "day\n" + f"{day}\n" * 3000, **BY_DAY)
    keys |= {"retry.attempts": 5} if database.kind == "mysql" else {}
    with ThreadPoolExecutor() as threads:
        list(threads.map(Trebuchet().launch, [Specification(keys)] * 2))
    assert database.query(f"select count(*) from t where day = '{day}'") == [(3000,)]


def test_under_tables_and_in_a_dry_run(database, launch):
    fill(database)
    Path("in").mkdir()
    Path("in/t.csv").write_text("id,day,n\n7,a,2\n")
    Path("in/u.csv").write_text("day\na\n")
    keys = {"tables": "*", "input.dirname": "in", "output.mode": "replace", "output.slice": "day"}
    launch(keys | {"output.db.url": database.url}, dry_run=True)
    assert rows(database, "id") == [(1,), (2,), (3,), (4,)]
    launch(keys | {"output.db.url": database.url})
    assert rows(database, "id") == [(2,), (3,), (4,), (7,)]
    Path("in/t.csv").write_text("id,day,n\n8,b,2\n")
    launch(keys | {"output.filename": "o.sql", "output.dialect": database.kind})
    database.client(Path("o.sql").read_text())
    assert rows(database, "id") == [(3,), (4,), (7,), (8,)]
    assert rows(database, table="u") == [("a",)]


@pytest.mark.parametrize(
    ("dialect", "delete"),
    [
        ("mssql", "delete from [t] with (tablockx) where ([day] = N'a'\n  or [day] is null);"),
        ("oracle", 'delete from "T" where ("DAY" = \'a\'\n  or "DAY" is null);'),
    ],
)
def test_other_dialects(launch, dialect, delete):
    Path("in.csv").write_text("id,day\n1,a\n2,\n3,a\n")
    keys = {f"output.{key}": value for key, value in (BY_DAY | {"dialect": dialect}).items()}
    launch(keys | {"input.filename": "in.csv", "output.filename": "o.sql", "output.table": "t"})
    assert delete in Path("o.sql").read_text().partition("insert into")[0]


def test_it_needs_replace(sqlite, launch):
    with pytest.raises(ConfigError, match=r"output\.slice needs output\.mode=replace"):
        script_for(launch, sqlite, "day\n", slice="day")
