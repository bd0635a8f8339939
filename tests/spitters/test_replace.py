"""`replace` changes its own table and no other, whatever is hidden from the user."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from time import sleep

import pytest

from donkey.core.errors import DonkeyError
from tests.support.loading import rows
from tests.support.writing import new_user, server_setting

NEW = "id\n2\n"


def family(database, parent="t", child="child", rule="on delete cascade"):
    database.execute(
        f"create table {parent} (id integer primary key)",
        f"create table {child} (p integer, foreign key (p) references {parent} (id) {rule})",
        f"insert into {parent} values (1)",
        f"insert into {child} values (1)",
    )


def assert_refused(write, database, complaint="would cascade", **keys):
    with pytest.raises(DonkeyError, match=complaint):
        write(database, NEW, mode="replace", **keys)
    assert (rows(database), rows(database, table="child")) == ([(1,)], [(1,)])


def test_through_a_view(write, database):
    family(database, "parent")
    database.execute("create view t as select * from parent")
    if database.kind == "sqlite":
        database.execute(
            "create trigger d instead of delete on t begin delete from parent; end",
            "create trigger i instead of insert on t begin insert into parent values (new.id); end",
        )
    assert_refused(write, database)
    database.execute("drop table child")
    write(database, NEW, mode="replace")
    assert rows(database, table="parent") == [(2,)]


@pytest.mark.parametrize("grants", [[], ["select on child"]])
def test_a_child_that_postgresql_hides(write, postgresql, grants):
    family(postgresql)
    postgresql.execute("alter table child enable row level security" if grants else "select")
    assert_refused(write, postgresql, user=new_user(postgresql, "all on t", *grants))


def test_a_child_of_one_partition(write, postgresql):
    postgresql.execute(
        "create table t (id integer primary key) partition by range (id)",
        "create table low partition of t for values from (0) to (9)",
        "create table child (p integer references low on delete set null)",
        "insert into t values (1)",
        "insert into child values (1)",
    )
    assert_refused(write, postgresql)
    postgresql.execute("delete from child")
    write(postgresql, NEW, mode="replace")
    assert rows(postgresql) == [(2,)]


def test_tables_that_inherit_keep_their_rows(write, postgresql):
    postgresql.execute(
        "create table t (id integer)",
        "create table heir () inherits (t)",
        "create view v as select * from t",
        "insert into t values (1)",
        "insert into heir values (3)",
    )
    with pytest.raises(DonkeyError, match="would cascade into heir"):
        write(postgresql, NEW, mode="replace", table="v")
    write(postgresql, NEW.upper(), mode="replace")
    assert rows(postgresql) == [(2,), (3,)]


def test_a_mysql_user_with_rights_on_the_parent_only(write, any_mysql):
    family(any_mysql)
    any_mysql.execute("create table plain (id integer)")
    user = new_user(any_mysql, "all on t", "all on plain")
    assert_refused(write, any_mysql, "cannot see all the tables", user=user)
    write(any_mysql, NEW, mode="replace", table="plain", user=user)
    assert rows(any_mysql, table="plain") == [(2,)]


def test_a_mysql_user_whose_rights_come_from_a_role(write, any_mysql):
    family(any_mysql)
    user, role = new_user(any_mysql), f"role_{any_mysql.name}"
    to = "for" if "Maria" in rows(any_mysql, "version()", "dual")[0][0] else "to"
    any_mysql.execute(f"create role {role}", f"grant all on t to {role}", f"grant {role} to {user}")
    any_mysql.execute(f"set default role {role} {to} {user}")
    assert_refused(write, any_mysql, "cannot see all the tables", user=user)
    any_mysql.execute("drop table child", f"grant select on {any_mysql.name}.* to {role}")
    with pytest.raises(DonkeyError, match="nothing"):
        write(any_mysql, NEW, mode="replace", user=user, after="select nothing")
    assert rows(any_mysql) == [(1,)]
    write(any_mysql, NEW, mode="replace", user=user)
    assert rows(any_mysql) == [(2,)]


@pytest.mark.parametrize("rule", ["on delete cascade", ""])
def test_a_child_in_a_schema_that_mysql_hides(write, any_mysql, rule):
    with any_mysql.server.database() as other:
        family(any_mysql, f"{any_mysql.name}.t", f"{other.name}.child", rule)
        user = new_user(any_mysql, f"all on {any_mysql.name}.*")
        if rule:
            write(any_mysql, "id\n1\n2\n", mode="replace", user=user)
            assert rows(any_mysql) == [(1,), (2,)]
        else:
            with pytest.raises(DonkeyError, match="foreign key"):
                write(any_mysql, NEW, mode="replace", user=user)
        assert rows(other, table="child") == [(1,)]


def test_under_safe_updates(write, any_mysql):
    any_mysql.execute("create table t (id integer primary key, n integer unique)")
    any_mysql.execute("insert into t values (1, 1)")
    with server_setting(any_mysql, "sql_safe_updates", 1):
        write(any_mysql, "id\n2\n3\n", mode="replace")
        write(any_mysql, "id,n,CHANGE\n2,5,update\n3,,delete\n", mode="changes", keys="id")
    assert rows(any_mysql) == [(2, 5)]


@pytest.mark.parametrize("level", ["read committed", "repeatable read"])
def test_two_at_once_do_not_add_up(write, postgresql, level):
    postgresql.execute(
        "create table t (id integer)",
        f"alter database {postgresql.name} set default_transaction_isolation = '{level}'",
    )
    waiting = "select 1 from pg_locks where not granted"
    with ThreadPoolExecutor(1) as pool, closing(postgresql.connect()) as first:
        first.execute("begin; delete from t; insert into t values (1)")
        second = pool.submit(write, postgresql, NEW, mode="replace")
        while not (second.done() or postgresql.query(waiting)):
            sleep(0.01)
        first.execute("commit")
        second.result()
    assert rows(postgresql) == [(2,)]


def test_mysql_keeps_others_out_at_any_isolation_level(write, any_mysql):
    any_mysql.execute("create table t (id integer)")
    level = "tx_isolation" if "Maria" in rows(any_mysql, "version()", "dual")[0][0] else None
    waiting = "select 1 from information_schema.processlist where state = 'User lock'"
    with (
        server_setting(any_mysql, level or "transaction_isolation", "'READ-COMMITTED'"),
        ThreadPoolExecutor(1) as pool,
        closing(any_mysql.connect()) as other,
    ):
        cursor = other.cursor()
        cursor.execute("do get_lock('pause', 0)")
        first = pool.submit(write, any_mysql, NEW, mode="replace", after="do get_lock('pause', 60)")
        while not (first.done() or any_mysql.query(waiting)):
            sleep(0.01)
        cursor.execute("set innodb_lock_wait_timeout = 0")
        with pytest.raises(other.OperationalError, match="Lock wait"):
            cursor.execute("insert into t values (1)")
    first.result()
    assert rows(any_mysql) == [(2,)]
