from contextlib import closing

import pytest

from donkey.core.errors import ConfigError
from donkey.sql.address import Db
from donkey.sql.connection import connect
from donkey.sql.dialects import Table
from donkey.sql.structure.model import add_references
from donkey.sql.structure.reflection import (
    reflect_primary_key,
    reflect_structure,
    reflect_unique_keys,
)
from tests.support.migrating import structure_of


def test_keys_and_indexes_are_read(database):
    order = database.quote("or(der")
    database.execute(
        "create table a (x int, y int, n int not null default 3 check (n > 0), primary key (y, x))",
        f"create table b ({order} int unique, y int, x int,"
        " foreign key (y, x) references a (y, x) on delete cascade)",
        "create index by_n on a (n desc, x)",
        "create view v as select * from a",
    )
    tables = structure_of(database)
    a, b = tables["a"], tables["b"]
    assert sorted(tables) == ["a", "b"]
    assert (a.primary_key, a.columns["n"].nullable, len(a.checks)) == (["y", "x"], False, 1)
    assert [(i.name, i.columns, i.descending) for i in a.indexes] == [("by_n", ["n", "x"], ["n"])]
    assert [i.columns for i in b.indexes if i.unique] == [["or(der"]]
    assert [(str(k), k.on_delete) for k in b.foreign_keys] == [("(y, x) to a (y, x)", "cascade")]


def test_one_tables_keys_are_read_alone(database):
    part = "(c(2))" if database.kind == "mysql" else "(c) where a > 0"
    database.execute(
        "create table a (x int primary key)",
        "create table t (a int, b int unique, c varchar(9), d int, primary key (d, a))",
        f"create unique index in_part on t {part}",
        "create view v as select * from t",
    )
    with closing(connect(Db(url=database.url).address("input"))) as connection:
        assert list(reflect_structure(connection, None, "t")) == ["t"]
        assert reflect_primary_key(connection, Table("t", ())) == ["d", "a"]
        assert reflect_unique_keys(connection, Table("t", ())) == [{"a", "d"}, {"b"}]
        assert reflect_unique_keys(connection, Table("v", ())) == []


def test_a_job_states_further_references(sqlite):
    sqlite.execute("create table a (id int)", "create table b (a_id int)")
    tables = structure_of(sqlite)
    (key,) = add_references(tables, "B", {"A_ID": "A.ID"})["b"].foreign_keys
    assert (str(key), key.is_declared) == ("(a_id) to a (id)", False)
    with pytest.raises(ConfigError, match=r"references\.a_id: there is no column key"):
        add_references(tables, "b", {"a_id": "a.key"})
