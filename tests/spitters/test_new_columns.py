"""Columns of the rows that the table lacks."""

from pathlib import Path

import pytest

from donkey.core.errors import ColumnError, ConfigError, DataError
from tests.support.loading import loading, rows
from tests.support.writing import by_load

TEXT = "ID,note,n\n2,x,7\n"


@pytest.fixture
def table(database):
    database.execute("create table t (id int primary key)", "insert into t values (1)")
    return database


def test_the_error_names_the_key(table, launch):
    with pytest.raises(ColumnError, match=r"(?s)no column note.*output\.new_columns=add"):
        by_load(launch, table, TEXT)


def test_a_script_says_what_to_do_instead(launch):
    job = {"input.filename": "in.csv", "output.filename": "out.sql", "output.table": "t"}
    with pytest.raises(ConfigError, match=r"(?s)needs output\.db\.url.*output\.before"):
        launch(job | {"output.new_columns": "add"})


def test_a_name_with_spaces_is_offered_snake_case(sqlite, launch):
    sqlite.execute("create table t (unit_price int)")
    with pytest.raises(ColumnError, match=r"input\.names=snake"):
        by_load(launch, sqlite, "Unit Price\n7\n")
    by_load(launch, sqlite, "Unit Price\n7\n", input__names="snake")
    assert rows(sqlite) == [(7,)]


@pytest.mark.parametrize("mode", ["append", "upsert"])
def test_ignore(table, launch, mode):
    report = by_load(launch, table, TEXT, new_columns="ignore", mode=mode)
    assert rows(table) == [(1,), (2,)]
    assert "note, n" in report.summary()


def test_a_key_is_never_ignored(sqlite, launch):
    sqlite.execute("create table t (id int)")
    with pytest.raises(ColumnError, match="no column n"):
        by_load(launch, sqlite, TEXT, new_columns="ignore", mode="replace", slice="n")


def test_add_is_all_or_nothing(table, launch):
    keys = {"new_columns": "add", "input__type__n": "long"}
    launch(loading(table, TEXT, **keys), dry_run=True)
    with pytest.raises(DataError, match="line 3"):
        by_load(launch, table, TEXT + "1,twice,8\n", **keys)
    assert rows(table) == [(1,)]
    for _ in range(2):
        by_load(launch, table, TEXT, mode="upsert", **keys)
    assert rows(table) == [(1, None, None), (2, "x", 7)]


def test_add_to_a_later_table_commits_no_earlier_one(table, launch):
    table.execute("create table a (id int)")
    Path("in").mkdir()
    Path("in/a.csv").write_text("id\n1\n")
    Path("in/t.csv").write_text("id,note\n1,twice\n")
    keys = {"tables": "*", "input.dirname": "in", "output.db.url": table.url}
    with pytest.raises(DataError, match="line 2"):
        launch(keys | {"output.new_columns": "add"})
    assert (rows(table, table="a"), rows(table)) == ([], [(1,)])
    launch(
        keys
        | {"output.new_columns": "add", "output.mode": "upsert", "table.a.output.mode": "append"}
    )
    assert (rows(table, table="a"), rows(table)) == ([(1,)], [(1, "twice")])
