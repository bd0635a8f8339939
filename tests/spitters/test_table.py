"""What the table Spitter does alike on every database."""

import csv
from pathlib import Path

import polars as pl
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from donkey.core.errors import ColumnError, ConfigError, DataError, DonkeyError
from tests.support.loading import json_lines, loading, reading, rows

KEYED = "create table t (id integer primary key, name varchar(20), note varchar(20))"
UPSERT = {"mode": "upsert", "keys": "id"}


def rejects():
    with Path("donkey.rejects.csv").open(newline="") as file:
        return [(int(row["line"]), row["reason"]) for row in csv.DictReader(file)]


def test_a_new_table_keeps_text_as_text(launch, database):
    report = launch(loading(database, 'zip,tax %,order\n00742,NA,\n1e5,null,""\n'))
    assert report.written == 2
    assert rows(database) == [("00742", "NA", None), ("1e5", "null", "")]


def test_a_new_table_has_the_keys_as_its_primary_key(launch, database):
    keys = loading(database, "id\n9007199254740993\n", keys="id", input__type__id="long")
    launch(keys)
    with pytest.raises(DataError, match="line 2: the database refused it"):
        launch(keys)
    assert rows(database) == [(9007199254740993,)]


def test_columns_and_the_table_match_by_name_in_any_case(launch, database):
    database.execute(KEYED)
    launch(loading(database, "NAME,Id\nFred,12.0\n", table="T"))
    assert rows(database) == [(12, "Fred", None)]


def test_a_column_that_the_table_lacks_is_an_error(launch, database):
    database.execute(KEYED)
    with pytest.raises(ColumnError, match=r"no column nmae\s+Did you mean name"):
        launch(loading(database, "id,nmae\n1,Fred\n"))


def test_a_missing_table_is_not_created_when_told_so(launch, database):
    with pytest.raises(ConfigError, match="has no table t"):
        launch(loading(database, "id\n1\n", create=False))


@pytest.mark.parametrize(
    ("declared", "text"),
    [
        ("decimal(10,2)", "1.999"),
        ("decimal(10,2)", '"12,50"'),
        ("decimal(60,2)", "1" * 40 + ".001"),
        ("integer", "2.75"),
        ("integer", "abc"),
        ("date", "2023-02-30"),
        ("boolean", "maybe"),
    ],
)
def test_a_value_that_would_be_changed_is_a_bad_row(launch, database, declared, text):
    database.execute(f"create table t (v {declared})")
    with pytest.raises(DataError, match="line 2, column v"):
        launch(loading(database, f"v\n{text}\n"))
    assert rows(database) == []


def test_the_inputs_spelling_serves_the_tables_types(launch, database):
    database.execute("create table t (a decimal(10,2), b decimal(60,2), d date, f boolean)")
    text = "a;b;d;f\n12,50;1,25;31/01/2024;true\n"
    launch(loading(database, text, input__decimal=",", input__format__d="%d/%m/%Y"))
    [(a, b, d, f)] = rows(database)
    assert (float(a), float(b), str(d), f) == (12.5, 1.25, "2024-01-31", 1)


def test_refused_rows_are_named_with_the_databases_reason(launch, database):
    database.execute("create table t (id integer primary key, n integer check (n > 0))")
    report = launch(loading(database, "id,n\n1,1\n1,2\n3,3\n4,-4\n5,5\n", rejects__max=2))
    assert (report.written, report.rejected) == (3, 2)
    assert rows(database) == [(1, 1), (3, 3), (5, 5)]
    (first, twice), (second, negative) = rejects()
    assert (first, second) == (3, 5)
    assert "unique" in twice.lower() or "duplicate" in twice.lower()
    assert "constraint" in negative.lower()


def test_the_search_for_bad_rows_ends_once_the_job_is_lost(launch, database):
    keys = loading(database, "id\n" + "".join(f"{n}\n" for n in range(3000)), keys="id")
    launch(keys)
    with pytest.raises(DataError, match="line 2:") as failure:
        launch(keys)
    assert failure.value.report.rejected == 1


def test_a_failed_run_leaves_no_new_table(launch, database):
    with pytest.raises(DataError):
        launch(loading(database, "id\n1\n1\n", keys="id"))
    assert database.tables() == []


def test_a_dry_run_checks_values_and_changes_nothing(launch, database):
    assert launch(loading(database, "id\n1\n"), dry_run=True).written == 1
    assert database.tables() == []
    database.execute(KEYED, "insert into t (id) values (7)")
    launch(loading(database, "id\n1\n", mode="replace", after="delete from t"), dry_run=True)
    with pytest.raises(DataError):
        launch(loading(database, "id\nx\n"), dry_run=True)
    assert rows(database, "id") == [(7,)]


@pytest.mark.parametrize("keys", [{}, {"mode": "replace"}, UPSERT])
def test_a_dry_run_finds_what_a_constraint_refuses(launch, database, keys):
    database.execute("create table t (id integer primary key, n integer check (n > 0))")
    database.execute("insert into t values (7, 7)")
    with pytest.raises(DataError, match="line 3: the database refused it"):
        launch(loading(database, "id,n\n1,1\n2,-2\n", **keys), dry_run=True)
    assert not launch(loading(database, "id,n\n1,1\n", **keys), dry_run=True).notes
    assert rows(database) == [(7, 7)]


@pytest.mark.parametrize("text", ["n\n1\n2\n", "id,n\n8,1\n9,2\n"])
def test_a_dry_run_moves_no_counter(launch, database, text):
    counter = "integer primary key autoincrement" if database.kind == "sqlite" else "serial"
    database.execute(f"create table t (id {counter}, n integer)")
    launch(loading(database, text), dry_run=True)
    database.execute("insert into t (n) values (5)")
    assert rows(database) == [(1, 5)]


def test_a_generated_column_is_named_before_the_load(launch, database):
    database.execute("create table t (n integer, g integer generated always as (n * 2) stored)")
    with pytest.raises(ColumnError, match="computes its column G"):
        launch(loading(database, "n,G\n1,2\n"))
    launch(loading(database, "n\n1\n"))
    assert rows(database) == [(1, 2)]


def test_an_upsert_holds_few_locks_however_often_it_sends(launch, postgresql):
    postgresql.execute("create table t (id integer primary key, n integer check (n > 0))")
    text = "id,n\n" + "".join(f"{n},{n % 2}\n" for n in range(60))
    count = "create table held as select count(*) from pg_locks where mode = 'AccessExclusiveLock'"
    launch(loading(postgresql, text, rejects__max=30, after=count, **UPSERT))
    assert rows(postgresql, table="held")[0][0] < 10


def test_replace_is_all_or_nothing(launch, database):
    database.execute(KEYED, "insert into t (id) values (7)")
    for text, complaint in [("id\n1\n2\n2\n", "line 4"), ("id\n", "output.allow_empty")]:
        with pytest.raises(DataError, match=complaint):
            launch(loading(database, text, mode="replace"))
        assert rows(database, "id") == [(7,)]
    launch(loading(database, "id\n1\n7\n", mode="replace"))
    assert rows(database, "id") == [(1,), (7,)]
    launch(loading(database, "id\n", mode="replace", allow_empty=True))
    assert rows(database) == []


def test_a_replace_that_would_cascade_is_refused(launch, database):
    database.execute(
        KEYED,
        "create table child (p integer, foreign key (p) references t (id) on delete cascade)",
        "insert into t (id) values (7)",
        "insert into child values (7)",
    )
    with pytest.raises(ConfigError, match="would cascade into child"):
        launch(loading(database, "id\n7\n", mode="replace"))
    assert rows(database, table="child") == [(7,)]


def test_rows_that_refer_to_each_other_are_replaced(launch, database):
    database.execute(
        "create table t (id integer primary key, up integer, foreign key (up) references t (id))",
        "insert into t values (1, null), (2, 1)",
    )
    launch(loading(database, "id,up\n3,\n4,3\n", mode="replace"))
    assert rows(database) == [(3, None), (4, 3)]


def test_the_last_row_for_a_key_wins(launch, database):
    database.execute(KEYED, "insert into t values (1, 'old', 'kept')")
    launch(loading(database, "id,name\n1,a\n2,b\n1,c\n2,\n", **UPSERT))
    assert rows(database) == [(1, "c", "kept"), (2, None, None)]


@pytest.mark.parametrize(("update", "expected"), [("note", ("a", "y")), ("", ("a", "b"))])
def test_an_upsert_changes_only_the_listed_columns(launch, database, update, expected):
    database.execute(KEYED, "insert into t values (1, 'a', 'b')")
    launch(loading(database, "id,name,note\n1,x,y\n2,x,y\n", update=update, **UPSERT))
    assert rows(database) == [(1, *expected), (2, "x", "y")]


def test_a_long_upsert_adds_and_updates(launch, database):
    database.execute(KEYED)
    launch(loading(database, "id,name\n" + "".join(f"{n},a\n" for n in range(120_000)), **UPSERT))
    launch(loading(database, "id,name\n119999,b\n120000,b\n", **UPSERT))
    counts = database.query("select name, count(*) from t group by name order by name")
    assert counts == [("a", 119_999), ("b", 2)]


def test_an_upsert_may_lack_a_required_column(launch, database):
    database.execute(
        "create table t (id integer primary key, name text not null, n integer)",
        "insert into t values (1, 'a', 1)",
    )
    launch(loading(database, "id,n\n1,5\n2,6\n", rejects__max=1, **UPSERT))
    assert rows(database) == [(1, "a", 5)]
    assert rejects()[0][0] == 3


def test_an_upsert_never_changes_a_row_that_another_key_hits(launch, database):
    database.execute(
        "create table t (id integer primary key, mail varchar(9) unique, n integer)",
        "insert into t values (1, 'a', 1)",
    )
    launch(loading(database, "id,mail,n\n2,a,2\n3,c,3\n", rejects__max=1, **UPSERT))
    assert rows(database) == [(1, "a", 1), (3, "c", 3)]


def test_an_upsert_needs_a_unique_key(launch, database):
    database.execute("create table t (id integer)")
    with pytest.raises(ConfigError, match="no unique key on id"):
        launch(loading(database, "id\n1\n", **UPSERT))


def test_records_that_leave_out_a_key_do_not_erase_it(launch, sqlite):
    sqlite.execute(KEYED, "insert into t (id, name) values (2, 'b')")
    text = json_lines([{"id": 1, "name": "a"}, {"id": 2}])
    with pytest.raises(ConfigError, match=r"(?s)name.*output\.update"):
        launch(loading(sqlite, text, "in.jsonl", **UPSERT))


def test_changes_apply_in_their_order(launch, database):
    database.execute(KEYED, "insert into t values (1, 'a', 'x'), (2, 'b', 'x'), (3, 'c', 'x')")
    changes = "1,A,update 2,,delete 3,,delete 3,C,insert 4,d,insert 5,e,insert 5,,DELETE"
    text = "id,name,CHANGE\n" + changes.replace(" ", "\n")
    launch(loading(database, text, mode="changes", keys="id"))
    assert rows(database) == [(1, "A", "x"), (3, "C", None), (4, "d", None)]


def test_before_and_after_share_the_transaction(launch, database):
    database.execute(KEYED, "insert into t (id) values (7)")
    before = "delete from t where id = 7"
    with pytest.raises(DonkeyError, match=r"output\.after"):
        launch(loading(database, "id\n1\n", before=before, after="delete from nowhere"))
    assert rows(database, "id") == [(7,)]
    launch(loading(database, "id\n1\n", before=before, after="update t set name = '5% :a'"))
    assert rows(database) == [(1, "5% :a", None)]


def test_spitters_on_one_url_share_a_transaction(launch, database):
    database.execute(KEYED, "insert into t (id) values (7)")
    second = {"spitters": "output,copy", "copy.db.url": database.url, "copy.table": "u"}
    keys = loading(database, "id\n1\n", mode="replace", before="update t set id = 8") | second
    with pytest.raises(DonkeyError):
        launch(keys | {"copy.after": "delete from nowhere"})
    assert (database.tables(), rows(database, "id")) == (["t"], [(7,)])
    assert len(launch(keys).targets) == 2
    assert (rows(database, "id"), rows(database, table="u")) == ([(1,)], [("1",)])


def test_a_refused_row_fails_a_job_with_several_outputs(launch, database):
    keys = loading(database, "id\n1\n1\n", keys="id", rejects__max=5, copy__filename="copy.csv")
    with pytest.raises(DataError, match="disagreed"):
        launch(keys | {"spitters": "output,copy"})
    assert not Path("copy.csv").exists()


@settings(max_examples=12)
@given(texts=st.lists(st.none() | st.text(), min_size=2, max_size=30))
@example(texts=["\\.", "\\N", "", None, "it's D:\\new\\", "5%s", ":a $1", "😀", "a\r\nb\t", " "])
@example(texts=["\ufeffx^", "\b\f\v\x1a\0", "~odd~", "NULL", "x" * 70_000, '"', "\\\\N"])
def test_any_text_comes_back_unchanged(launch, database, texts):
    if database.kind == "postgresql":
        texts = [text and text.replace("\0", "") for text in texts]
    frame = pl.DataFrame({"v": pl.Series(texts, dtype=pl.String), "id": range(len(texts))})
    frame.write_parquet("in.parquet")
    keys = {"input.filename": "in.parquet", "output.db.url": database.url, "output.table": "t"}
    for mode in ("replace", "upsert"):
        launch(keys | {"output.mode": mode, "output.keys": "id"})
        assert rows(database, "id, v") == list(enumerate(texts))
    launch(reading(database, "select v from t order by id", "out.parquet"))
    assert pl.read_parquet("out.parquet")["v"].to_list() == texts


@pytest.mark.parametrize("name", ["Album", "Artist", "Genre", "InvoiceLine", "MediaType", "Track"])
def test_chinook_comes_back_equal(launch, database, public, name):
    path = public / "chinook" / f"{name}.csv"
    key = f"{name}Id"
    launch(loading(database, path.read_text(), keys=key, **{f"input__type__{key}": "long"}))
    launch(reading(database, "select * from t order by 1"))
    assert pl.read_csv("out.csv", infer_schema=False).equals(pl.read_csv(path, infer_schema=False))
