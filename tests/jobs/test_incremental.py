import csv
import json

import pytest

from donkey.core.errors import ConfigError, DataError
from tests.support.loading import copying, rows

BY_ID = {"incremental__column": "id", "keys": "id"}
BY_TIME = {"incremental__column": "changed", "keys": "id", "mode": "upsert"}


def source_with_times(database):
    declared = {"postgresql": "timestamptz", "mysql": "timestamp null"}
    database.execute(
        f"create table s (id integer, changed {declared.get(database.kind, 'datetime')})",
        "insert into s values (1, '2024-03-01T10:00:00'), (2, '2024-03-01T12:00:00')",
    )


def test_only_new_rows_are_read(launch, database):
    declared = "bigint unsigned" if database.kind == "mysql" else "integer"
    database.execute(f"create table s (id {declared})", "insert into s values (8), (9)")
    database.execute(f"create table t (id {declared} primary key)")
    keys = copying(database, database, **BY_ID)
    assert [launch(keys).read, launch(keys).read] == [2, 0]
    database.execute("insert into s values (10)")
    assert launch(keys).read == 1
    assert rows(database) == [(8,), (9,), (10,)]


def test_a_mark_may_be_past_a_signed_integer(launch, mariadb):
    for table in "st":
        mariadb.execute(f"create table {table} (id bigint unsigned primary key)")
    mariadb.execute(f"insert into s values (1), ({2**64 - 2}), ({2**64 - 1})")
    mariadb.execute(f"insert into t values ({2**64 - 2})")
    launch(copying(mariadb, mariadb, **BY_ID))
    assert rows(mariadb) == [(2**64 - 2,), (2**64 - 1,)]


@pytest.mark.parametrize("declared", ["integer", "text"])
def test_10_comes_after_9_in_a_text_column(launch, database, declared):
    database.execute(
        f"create table s (id {declared})",
        "insert into s values ('9'), ('10'), ('11')",
        "create table t (id varchar(9) primary key)",
        "insert into t values ('9'), ('10')",
    )
    assert launch(copying(database, database, **BY_ID)).read == 1
    assert rows(database) == [("10",), ("11",), ("9",)]


def test_an_upsert_takes_ties_again_and_lag_reaches_back(launch, database, postgresql_server):
    source_with_times(database)
    with postgresql_server.database() as target:
        target.execute("create table t (id integer primary key, changed timestamptz)")
        keys = copying(database, target, **BY_TIME)
        launch(keys)
        database.execute("insert into s values (3, '2024-03-01T12:00'), (4, '2024-03-01T11:30')")
        assert launch(keys).read == 2
        assert launch(keys | {"incremental.lag": "45m"}).read == 3
        assert rows(target, "id") == [(1,), (2,), (3,), (4,)]


def test_a_lag_is_subtracted_exactly_or_refused(launch, postgresql):
    top = 10**35 - 1
    postgresql.execute(
        "create table s (id numeric(38) primary key)",
        f"insert into s values ({top - 2}), ({top - 1}), ({top})",
    )
    keys = copying(postgresql, postgresql, mode="upsert", keys="id", incremental__column="id")
    launch(keys)
    assert launch(keys | {"incremental.lag": "1"}).read == 2
    with pytest.raises(ConfigError, match="can't be taken from"):
        launch(keys | {"incremental.lag": "9" * 50})


def test_a_time_in_a_sqlite_target_is_a_mark(launch, database, sqlite):
    source_with_times(database)
    keys = copying(database, sqlite, **BY_TIME)
    assert [launch(keys).read, launch(keys).read] == [2, 1]


def test_the_condition_goes_into_the_query(launch, postgresql, sqlite):
    postgresql.execute("create table s as select generate_series(1, 3) id")
    sqlite.execute("create table t (id integer primary key, x)", "insert into t values (2, 0)")
    keys = copying(postgresql, sqlite, input__sql="select id, 2 / (id - 1) x from s", **BY_ID)
    del keys["input.table"]
    launch(keys)
    assert rows(sqlite) == [(2, 0), (3, 1)]


@pytest.mark.parametrize("held", ["", "insert into t values (1)"])
def test_a_null_is_an_error(launch, sqlite, held):
    sqlite.execute("create table s (id integer)", "insert into s values (1), (null)")
    sqlite.execute("create table t (id integer unique)", held)
    with pytest.raises(DataError, match="column id: it is null"):
        launch(copying(sqlite, sqlite, incremental__column="id"))


@pytest.mark.parametrize(
    ("keys", "complaint"),
    [
        ({}, "not unique"),
        ({"mode": "replace"}, "mode=replace"),
        ({"incremental__lag": "5"}, "needs output.mode=upsert"),
        ({"incremental__lag": "soon"}, "is not like"),
        ({"input__max_rows": 1}, "max_rows"),
    ],
)
def test_what_would_lose_or_repeat_rows_is_refused(launch, sqlite, keys, complaint):
    sqlite.execute("create table s (id integer)", "create table t (id integer)")
    with pytest.raises(ConfigError, match=complaint):
        launch(copying(sqlite, sqlite, incremental__column="id", **keys))


def test_a_second_table_may_not_append_what_an_upsert_reads_again(launch, sqlite):
    second = {"spitters": "output,log", "log.db.url": sqlite.url, "log.table": "u"}
    with pytest.raises(ConfigError, match=r"log\.mode=upsert"):
        launch(copying(sqlite, sqlite, **BY_TIME) | second)


def test_the_query_keeps_its_order(launch, database):
    database.execute(
        "create table s (id integer, changed integer)",
        "insert into s values (1, 3), (1, 2)",
        "create table t (id integer primary key, changed integer)",
        "insert into t values (1, 1)",
    )
    keys = copying(database, database, input__sql="select * from s order by changed", **BY_TIME)
    del keys["input.table"]
    launch(keys)
    assert rows(database) == [(1, 3)]


@pytest.mark.parametrize("zone", ["%2B09:00", "-09:00"])
def test_a_mark_holds_in_any_zone_of_mysql(launch, mariadb, sqlite, zone):
    source_with_times(mariadb)
    mariadb.url += f"&init_command=set time_zone='{zone}'"
    keys = copying(mariadb, sqlite, **BY_TIME)
    launch(keys)
    mariadb.execute("insert into s values (3, '2024-03-01T12:00:01')")
    assert launch(keys).read == 2


def test_rejects_that_will_not_be_read_again_are_kept_once(launch, folder, sqlite):
    sqlite.execute(
        "create table s (id integer, n text)",
        "insert into s values (1, '1'), (2, 'two\n\"'), (3, '3')",
        "create table t (id integer primary key, n integer)",
    )
    keys = copying(sqlite, sqlite, **BY_ID) | {"input.type.n": "long", "rejects.max": 5}
    launch(keys)
    sqlite.execute("insert into s values (4, '4'), (5, 'five')")
    assert [launch(keys).rejected, launch(keys).rejected] == [1, 1]
    with (folder / "donkey.rejects.csv").open() as file:
        assert [json.loads(row["row"])["id"] for row in csv.DictReader(file)] == [2, 5]
