"""What would commit early, or could not be rolled back, is refused or not tried."""

import pytest

from donkey.core.errors import ConfigError, DonkeyError
from tests.support.loading import loading, rows
from tests.support.texts import written
from tests.support.writing import new_user, script_for


@pytest.mark.parametrize("source", ["m", "inner_view"])
def test_a_view_over_a_table_that_cannot_roll_back(write, any_mysql, source):
    any_mysql.execute(
        "create table m (id integer) engine = MyISAM",
        "create view inner_view as select * from m",
        f"create view t as select * from {source}",
    )
    with pytest.raises(DonkeyError, match=r"cannot roll back|could not be undone"):
        write(any_mysql, "id\n1\n")
    assert rows(any_mysql) == []


@pytest.mark.parametrize(
    ("dialect", "statement"),
    [
        ("mysql", "check table t"),
        ("mysql", "cache index t in hot"),
        ("mysql", "load index into cache t"),
        ("mysql", "reset query cache"),
        ("mysql", "set password = 'x'"),
        ("mysql", "set\n@a = 1,\nautocommit = 1"),
        ("mysql", "set statement max_statement_time = 1 for drop table u"),
        ("mysql", "execute immediate 'commit'"),
        ("mysql", "/*!50000 commit */"),
        ("mysql", "/*M!100000 drop */ table u"),
        ("mysql", "/*!99999 select */ commit"),
        ("postgresql", "end and chain"),
        ("postgresql", "prepare transaction 'x'"),
        ("oracle", "comment on table t is 'x'"),
    ],
)
def test_a_statement_that_would_commit(launch, dialect, statement):
    with pytest.raises(ConfigError, match="would end the transaction"):
        written(launch, {"table": "t", "dialect": dialect, "after": statement}, {"k": ["1"]})


def test_a_comment_that_mysql_runs(write, any_mysql):
    any_mysql.execute("create table t (id integer, v text)")
    after = "/*!50000 update t set v = ';' */; update t set id = 7 /*!50000 where id = 2 */"
    write(
        any_mysql,
        "id\n1\n2\n",
        after=f"{after}; /*!80000 do 1 */; create temporary table u (n int)",
    )
    assert rows(any_mysql) == [(1, ";"), (7, ";")]


def test_a_dry_run_fires_no_hidden_trigger(launch, any_mysql):
    any_mysql.execute(
        "create table t (id integer)",
        "create table log (id integer) engine = MyISAM",
        "create trigger logs after insert on t for each row insert into log values (new.id)",
    )
    any_mysql.url = any_mysql.url_for(new_user(any_mysql, "select, insert on t") + ":pw")
    assert "not tried" in launch(loading(any_mysql, "id\n1\n"), dry_run=True).summary()
    assert rows(any_mysql, table="log") == []


def test_a_script_that_is_cut_short_commits_nothing(launch, database):
    database.execute("create table t (id integer)", "insert into t values (1)")
    script = script_for(launch, database, "id\n2\n", mode="replace", create=True)
    for end in (script.index("insert into"), script.rindex("commit")):
        database.client(script[:end])
        assert rows(database) == [(1,)]


@pytest.mark.parametrize(
    ("dialect", "setting"),
    [
        ("oracle", "set exitcommit off"),
        ("mssql", "set dateformat ymd"),
        ("mssql", "set quoted_identifier on"),
    ],
)
def test_a_script_does_not_depend_on_its_clients_defaults(launch, dialect, setting):
    script = written(launch, {"table": "t", "dialect": dialect}, {"k": ["1"]})
    assert f"\n{setting};\n" in script.partition("insert")[0]


@pytest.mark.parametrize("after", ["call outer_one()", "insert ignore into `m` values (1)"])
def test_a_statement_whose_text_does_not_show_its_harm(launch, any_mysql, after):
    any_mysql.execute(
        "create table t (id integer)",
        "create table m (id integer) engine = MyISAM",
        "create procedure inner_one() begin if true then commit; end if; end",
        "create procedure outer_one() call inner_one()",
        "create procedure harmless() update t set id = truncate(id, 0) + (select count(*) from m)",
    )
    with pytest.raises(ConfigError, match="could then not be undone"):
        launch(loading(any_mysql, "id\n1\n", after=after))
    launch(loading(any_mysql, "id\n2\n", after="call harmless()"))
    assert (rows(any_mysql), rows(any_mysql, table="m")) == ([(2,)], [])


@pytest.mark.parametrize(
    "body",
    [
        "insert into m values (new.id)",
        "call logs(new.id)",
        "set @done = `logged`(new.id)",
        "insert into relay values (new.id)",
    ],
)
def test_a_trigger_that_writes_to_a_table_that_cannot_roll_back(launch, any_mysql, body):
    any_mysql.execute(
        "create table t (id integer primary key)",
        "create table relay (id integer)",
        "create table m (id integer) engine = MyISAM",
        "create procedure logs(n integer) insert into m values (n)",
        "create function logged(n integer) returns integer begin call logs(n); return n; end",
        "create trigger relays after insert on relay for each row call logs(new.id)",
        f"create trigger fires after update on t for each row {body}",
    )
    launch(loading(any_mysql, "id\n1\n"))  # An insert does not fire it.
    for keys in ({"mode": "upsert"}, {"after": "update t set id = id + 1"}):
        with pytest.raises(ConfigError, match=r"m is a MyISAM table.*the trigger fires"):
            launch(loading(any_mysql, "id\n2\n", **keys))
    assert (rows(any_mysql), rows(any_mysql, table="m")) == ([(1,)], [])


@pytest.mark.parametrize(
    ("event", "spared", "refused"),
    [
        ("update", {"mode": "replace"}, "insert into t values (1) on duplicate key update id = 2"),
        ("delete", {"mode": "upsert", "after": "update t set id = 1"}, "replace t values (1)"),
    ],
)
def test_a_trigger_that_is_not_fired_does_no_harm(launch, any_mysql, event, spared, refused):
    any_mysql.execute(
        "create table t (id integer primary key)",
        "create table m (id integer) engine = MyISAM",
        f"create trigger fires after {event} on t for each row insert into m values (1)",
    )
    launch(loading(any_mysql, "id\n1\n", **spared))
    with pytest.raises(ConfigError, match="the trigger fires"):
        launch(loading(any_mysql, "id\n2\n", after=refused))
    assert (rows(any_mysql), rows(any_mysql, table="m")) == ([(1,)], [])


def test_a_script_may_fill_a_temporary_table(launch, database):
    database.execute("create table kept (id integer)")
    before, after = "create temporary table t (id integer)", "insert into kept select id from t"
    database.client(script_for(launch, database, "id\n1\n", before=before, after=after))
    assert rows(database, table="kept") == [(1,)]
