"""Tables and servers with rules of their own: the load works, and its summary is true."""

from pathlib import Path

import pytest
import sqlalchemy as sa

from donkey.core.errors import ColumnError, DataError, DonkeyError
from tests.support.loading import json_lines, loading, reading, rows
from tests.support.writing import by_load, by_script, new_user, server_setting

UPSERT = {"mode": "upsert", "keys": "id"}


@pytest.mark.parametrize(
    ("columns", "word"),
    [
        ("(id integer primary key on conflict ignore, v)", "skipped 1 row"),
        ("(id integer primary key on conflict replace, v)", "overwrote 1 row"),
        ("(id integer unique on conflict replace, v)", "overwrote 1 row"),
        ("(id integer primary key on conflict replace, v) without rowid", "overwrote 1 row"),
    ],
)
def test_counts_under_a_conflict_rule(launch, sqlite, columns, word):
    sqlite.execute(f"create table t {columns}")
    sqlite.execute(*["insert into t values (2, 'old')"] * ("replace" in columns))
    report = by_load(launch, sqlite, "id,v\n1,a\n1,b\n2,c\n")
    assert (report.written, report.filtered, len(rows(sqlite))) == (2, 1, 2)
    assert word in report.summary()


@pytest.mark.parametrize("keys", [{}, UPSERT])
@pytest.mark.parametrize("kind", ["sqlite", "postgresql"])
def test_counts_under_a_trigger_that_skips_rows(launch, request, kind, keys):
    database = request.getfixturevalue(kind)
    database.execute("create table t (id integer primary key, v text)")
    action = "begin select raise(ignore); end"
    if kind == "postgresql":
        body = "language plpgsql as 'begin return null; end'"
        database.execute(f"create function skip() returns trigger {body}")
        action = "execute function skip()"
    database.execute(f"create trigger s before insert on t for each row when (new.id = 2) {action}")
    for _ in range(2 if keys else 1):
        report = by_load(launch, database, "id,v\n1,a\n2,b\n3,c\n", **keys)
        assert (report.written, report.filtered, len(rows(database))) == (2, 1, 2)
        assert "trigger" in report.summary()
    database.execute(f"create trigger k before delete on t for each row when (old.id = 3) {action}")
    assert "kept 1 row" in by_load(launch, database, "id\n7\n", mode="replace").summary()


def test_a_sequence_that_the_user_may_not_move(launch, postgresql):
    postgresql.execute("create table t (id serial, v text)")
    user = new_user(postgresql, "insert on t", "usage on t_id_seq")
    assert "sequence of t.id" in by_load(launch, postgresql, "id\n5\n", user).summary()
    assert "sequence of id" in by_script(launch, postgresql, "id\n6\n", user).stderr
    assert not by_load(launch, postgresql, "v\na\n", user).notes
    assert not by_load(launch, postgresql, "id\n7\n").notes


def test_an_append_under_row_level_security_needs_only_insert(launch, postgresql):
    postgresql.execute(
        "create table t (id integer, v varchar(9))",
        "alter table t enable row level security",
        "create policy anyone on t for insert with check (true)",
        f"revoke temporary on database {postgresql.name} from public",
    )
    user = new_user(postgresql, "insert on t")
    report = by_load(launch, postgresql, "id,v\n1,it's \\ 5%\n2,\n3,\0\n", user, rejects__max=1)
    assert (report.written, rows(postgresql)) == (2, [(1, "it's \\ 5%"), (2, None)])


@pytest.mark.parametrize(("table", "header"), [("t", "id,v"), ("t", "ID,V"), ("public.T", "id,v")])
def test_an_upsert_on_a_deferrable_key(launch, postgresql, table, header):
    postgresql.execute(
        "create table t (id integer primary key deferrable initially deferred, v text)"
    )
    by_load(launch, postgresql, f"{header}\n1,a\n", table=table, **UPSERT)
    by_load(launch, postgresql, f"{header}\n1,b\n2,c\n2,d\n", table=table, **UPSERT)
    with pytest.raises(DonkeyError, match="deferrable"):
        by_script(launch, postgresql, f"{header}\n1,e\n", table=table, **UPSERT)
    assert rows(postgresql) == [(1, "b"), (2, "d")]


def test_an_upsert_beside_an_identity_column(launch, postgresql):
    postgresql.execute(
        "create table t (n int generated always as identity, id text unique, v text)"
    )
    by_load(launch, postgresql, "n,id,v\n5,a,x\n", **UPSERT)
    by_load(launch, postgresql, "n,id,v\n5,a,y\n6,b,w\n", **UPSERT)
    by_script(launch, postgresql, "n,id,v\n5,a,y\n6,b,z\n", update="v", **UPSERT)
    with pytest.raises(DonkeyError, match="identity column"):
        by_script(launch, postgresql, "n,id,v\n5,a,y\n7,b,z\n", **UPSERT)
    with pytest.raises(DataError, match="line 3, column n: differs from the stored identity"):
        by_load(launch, postgresql, "n,id,v\n5,a,y\n7,b,z\n", **UPSERT)
    assert rows(postgresql) == [(5, "a", "y"), (6, "b", "z")]


def test_an_upsert_where_every_table_needs_a_primary_key(launch, mysql):
    with server_setting(mysql, "sql_require_primary_key", 1):
        by_load(launch, mysql, "id,v\na,1\nb,2\n", **UPSERT)
        by_load(launch, mysql, "id,v,CHANGE\na,3,update\nb,,delete\n", mode="changes", keys="id")
    assert rows(mysql) == [("a", "3")]


def test_a_new_table_of_many_columns(write, any_mysql):
    values = tuple(f"😀{n}" for n in range(400))
    text = ",".join(["id", *(f"c{n}" for n in range(1, 400))]) + "\n" + ",".join(values)
    for _ in range(2):
        write(any_mysql, text, create=True, **UPSERT)
    assert rows(any_mysql) == [values]


def test_optional_members_are_upserted_unless_they_would_erase_a_value(launch, database):
    def upsert(*records):
        launch(loading(database, json_lines(records), "in.jsonl", **UPSERT))

    for _ in range(2):
        upsert({"id": 1, "name": "a"}, {"id": 2})
    for id_ in (1, 3):
        with pytest.raises(ColumnError, match=r"(?s)leave out name.*output\.update"):
            upsert({"id": 3, "name": "c"}, {"id": id_})
    assert rows(database) == [(1, "a"), (2, None)]


def test_nothing_is_left_on_a_lent_connection(launch, database):
    rule = {"sqlite": "on conflict replace"}.get(database.kind, "")
    database.execute(f"create table t (id varchar(9) primary key {rule}, v varchar(9))")
    state = {
        "sqlite": "select name from sqlite_temp_master",
        "postgresql": "select relname from pg_class where relpersistence = 't'",
        "mysql": "select @@foreign_key_checks, @@sql_safe_updates, @donkey_checks",
    }[database.kind]
    engine = sa.create_engine(
        database.url.replace("mysql:", "mysql+pymysql:"), poolclass=sa.NullPool
    )
    with engine.connect() as connection:
        connection.exec_driver_sql(
            "set sql_safe_updates = 1" if database.kind == "mysql" else state
        )
        before = connection.exec_driver_sql(state).all()
        for text, keys in [
            ("id,v\na,1\nb,2\n", {"mode": "replace"}),
            ("id,v,CHANGE\na,3,update\nb,,delete\n", {"mode": "changes", "keys": "id"}),
        ]:
            keys = loading(database, text, **keys)
            del keys["output.db.url"]
            launch(keys, output_db=connection)
            assert connection.exec_driver_sql(state).all() == before
        assert connection.exec_driver_sql("select * from t").all() == [("a", "3")]
    assert rows(database) == []


def test_nothing_outlives_a_transaction_behind_a_pooler(launch, pooled):
    for places, value in [(2, "1.23"), (4, "1.2345")] * 2:
        pooled.execute(
            "drop table if exists t",
            f"create table t (id text primary key, v numeric(9, {places}))",
            "insert into t values ('a', 0), ('b', 0)",
        )
        text = f"id,v,CHANGE\na,{value},update\nb,,delete\n"
        by_load(launch, pooled, text, mode="changes", keys="id")
        by_load(launch, pooled, f"id,v\nc,{value}\n", **UPSERT)
        launch(reading(pooled, "select v from t"))
        assert Path("out.csv").read_text().split() == ["v", value, value]
    assert not pooled.query("select 1 from pg_class where relpersistence = 't'")
