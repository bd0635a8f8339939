import csv
import re
import subprocess
import sys
from datetime import UTC, date, datetime, time
from decimal import Decimal
from pathlib import Path

import polars as pl
import pytest
import sqlglot
from hypothesis import example, given, settings
from hypothesis import strategies as st

from donkey import ConfigError, DataError
from tests.support.texts import AWKWARD, texts, written

TYPED = {
    "n": pl.Series([2**63 - 1, None]),
    "d": pl.Series([Decimal("123456789012345678901234567890.10"), None]),
    "f": pl.Series([0.1, None]),
    "b": pl.Series([True, None]),
    "day": pl.Series([date(2024, 1, 31), None]),
    "clock": pl.Series([time(1, 2, 3, 4), None]),
    "local": pl.Series([datetime(2024, 3, 1, 12, 0, 0, 5), None]),
    "instant": pl.Series([datetime(2024, 3, 1, 6, 30, tzinfo=UTC), None]),
    "bytes": pl.Series([b"\0\xff\\", None]),
}
UPSERT = {"mode": "upsert", "keys": "k"}


def dialect_of(database):
    return database.kind.replace("mariadb", "mysql")


@pytest.fixture
def run(launch, database):
    """Write a script for the table t, and give it to the database's own client."""

    def run(rows, check=True, **keys):
        written(launch, {"table": "t", "dialect": dialect_of(database), **keys}, rows)
        return database.client(Path("out.sql"), check=check)

    return run


def rows_in(database):
    return sorted(database.query("select * from t"), key=str)


@settings(max_examples=3)
@given(st.lists(texts() | st.none(), min_size=40, max_size=40))
@example([*AWKWARD, None, "x" * 600_000])
def test_text_comes_back(run, database, values):
    if database.kind == "postgresql":
        values = [value and value.replace("\0", "") for value in values]
    run({"order": pl.Series(range(len(values))), "tax %": values}, create=True, mode="replace")
    assert sorted(database.query("select * from t")) == list(enumerate(values))


def test_typed_values_come_back(run, database):
    run(TYPED, create=True)
    full, empty = sorted(database.query("select * from t"), key=lambda row: row[0] is None)
    assert set(empty) == {None}
    assert [str(value).zfill(15) for value in full[4:6]] == ["000002024-01-31", "01:02:03.000004"]
    assert (full[0], Decimal(full[1]), full[2], full[3]) == tuple(TYPED[c][0] for c in "ndfb")
    assert datetime.fromisoformat(str(full[6])) == TYPED["local"][0]
    instant = datetime.fromisoformat(str(full[7]))
    assert instant.replace(tzinfo=instant.tzinfo or UTC) == TYPED["instant"][0]
    assert bytes(full[8]) == TYPED["bytes"][0]


def test_the_last_row_for_a_key_wins_and_text_keys_are_exact(run, database):
    run({"k": ["a", "A", "a ", "b"], "v": ["1", "2", "3", "4"]}, create=True, **UPSERT)
    run({"k": ["b", "c", "b", "c"], "v": ["5", "6", "7", None]}, create=True, **UPSERT)
    assert set(rows_in(database)) == {("a", "1"), ("A", "2"), ("a ", "3"), ("b", "7"), ("c", None)}


def test_an_upsert_changes_only_what_it_may(run, database):
    database.execute(
        "create table t (k int primary key, a text, b text, c text)",
        "insert into t values (1, 'a', 'b', 'c')",
    )
    run({"k": ["1", "01"], "a": ["x", "A"], "b": ["y", "B"]}, update="a", **UPSERT)
    run({"k": ["1", "2"], "a": ["no", "new"]}, update="", **UPSERT)
    assert rows_in(database) == [(1, "A", "b", "c"), (2, "new", None, None)]


@pytest.mark.parametrize("columns", ["k int, v int", "k int primary key, v int unique"])
def test_an_upsert_fails_unless_its_keys_alone_decide(run, database, columns):
    database.execute(f"create table t ({columns})", "insert into t values (1, 1)")
    assert run({"k": ["2"], "v": ["1"]}, check=False, **UPSERT).returncode
    assert rows_in(database) == [(1, 1)]


def test_a_failure_halfway_commits_nothing(run, database):
    database.execute("create table t (k int primary key)", "insert into t values (-1)")
    keys = [*map(str, range(1500)), "7"]
    assert run({"k": keys}, check=False, mode="replace", before="delete from t").returncode
    assert rows_in(database) == [(-1,)]


def test_no_rows(run, database):
    database.execute("create table t (k int)", "insert into t values (1)")
    run({"k": []}, before="insert into t values (2) -- it's", after="update t set k = k + 1;")
    with pytest.raises(DataError, match="allow_empty"):
        run({"k": []}, mode="replace")
    assert rows_in(database) == [(2,), (3,)]
    run({"k": []}, mode="replace", allow_empty=True)
    assert rows_in(database) == []


def test_replace_never_cascades(launch, database):
    database.execute(
        "create table t (k int primary key)",
        "create table child (k int, foreign key (k) references t (k) on delete cascade)",
        "insert into t values (1)",
        "insert into child values (1)",
    )
    script = written(
        launch, {"table": "t", "dialect": dialect_of(database), "mode": "replace"}, {"k": ["1"]}
    )
    enforce = "pragma foreign_keys = on;\n" * (database.kind == "sqlite")
    assert "would cascade" in database.client(enforce + script, check=False).stderr
    assert database.query("select * from child") == [(1,)]


@pytest.mark.parametrize("dialect", [{}, {"dialect": "ansi"}])
def test_replace_is_refused_where_it_has_no_guard(launch, sqlite, dialect):
    keys, rows = {"table": "t", **dialect}, {"k": ["2"]}
    with pytest.raises(ConfigError, match=r"replace needs output\.dialect") as refusal:
        written(launch, {**keys, "mode": "replace"}, rows)
    assert not Path("out.sql").exists()
    before = str(refusal.value).partition("output.before=")[2].splitlines()[0]
    sqlite.execute("create table t (k int)", "insert into t values (1)")
    written(launch, {**keys, "before": before}, rows)
    sqlite.client(Path("out.sql").read_text().replace("start transaction", "begin"))
    assert rows_in(sqlite) == [(2,)]


def test_a_table_that_cannot_roll_back_is_left_alone(launch, mariadb):
    mariadb.execute("create table t (k int) engine = MyISAM", "insert into t values (1)")
    keys = {"table": "t", "dialect": "mysql", "before": "delete from t"}
    done = mariadb.client(written(launch, keys, {"k": ["2"]}), check=False)
    assert "cannot roll back" in done.stderr
    assert rows_in(mariadb) == [(1,)]


@pytest.mark.parametrize(
    ("table", "stored"), [("EMP", "emp"), ("PUBLIC.Emp", "emp"), ("Emp", '"Emp"')]
)
def test_postgresql_finds_names_in_another_letter_case(launch, postgresql, table, stored):
    columns = 'ID int generated always as identity primary key, "Name" text, note text default 7'
    postgresql.execute(f"create table {stored} ({columns})")
    keys = {"table": table, "dialect": "postgresql", "keys": "id", "create": True}
    for mode, rows in [
        ("append", {"ID": ["9"], "NAME": ["z"]}),
        ("replace", {"ID": ["1", "2"], "Name": ["a", "b"]}),
        ("upsert", {"ID": ["2", "3"], "NAME": ["B", "c"]}),
        ("changes", {"Id": ["1", "3"], "name": [None, "C"], "CHANGE": ["delete", "update"]}),
    ]:
        after = f"update {stored} set note = note || '.'"
        postgresql.client(written(launch, {**keys, "mode": mode, "after": after}, rows))
    postgresql.execute(f"insert into {stored} default values")
    expected = [(2, "B", "7..."), (3, "C", "7.."), (10, None, "7")]
    assert postgresql.query(f"select * from {stored} order by id") == expected
    assert len(postgresql.tables()) == 1


def test_a_user_who_may_only_insert_can_run_it(launch, postgresql):
    role = f"writer_{postgresql.name}"
    postgresql.execute(
        "create table t (id serial)", f"create role {role}", f"grant insert on t to {role}"
    )
    script = written(launch, {"table": "T", "dialect": "postgresql"}, {"ID": ["5"]})
    postgresql.client(f"set role {role};\n{script}")
    assert rows_in(postgresql) == [(5,)]


def test_the_standard_merge_runs(launch, postgresql):
    postgresql.execute("create table t (k text, v text)", "insert into t values ('a', '0')")
    rows = {"k": ["a", "b", "b"], "v": ["1", "2", "3"]}
    postgresql.client(written(launch, {"table": "t", "dialect": "ansi", **UPSERT}, rows))
    assert rows_in(postgresql) == [("a", "1"), ("b", "3")]


def test_the_cascade_guard_for_oracle_parses(launch):
    script = written(launch, {"table": "s.t", "dialect": "oracle", "mode": "replace"}, {"k": ["1"]})
    lock, guard, hidden, delete = script.split(";\n")[3:7]
    assert lock == 'lock table "S"."T" in exclusive mode'
    assert "owner = 'S' AND table_name = 'T'" in sqlglot.parse_one(hidden, "oracle").sql()
    assert "p.owner = 'S' AND p.table_name = 'T'" in sqlglot.parse_one(guard, "oracle").sql()
    assert delete == 'delete from "S"."T"'


def test_empty_text_becomes_null_in_oracle_only_when_asked(launch, folder):
    (folder / "in.csv").write_text('k,v\n1,""\n')
    keys = {"input.filename": "in.csv", "output.filename": "out.sql", "output.table": "t"}
    keys["output.dialect"] = "oracle"
    with pytest.raises(
        DataError, match=r'(?s)line 2, column v: "" would become null.*input.null=""'
    ):
        launch(keys)
    launch({**keys, "input.null": '""'})
    assert "null from dual" in (folder / "out.sql").read_text()


def test_changes(run, database):
    database.execute(
        "create table t (k int, j text, v text)",
        "insert into t values (1, null, 'a'), (1, 'x', 'b'), (2, null, 'c')",
    )
    rows = {
        "k": ["1", "3", "4", "2", "3", "3"],
        "j": [None, "null", None, None, "null", "y"],
        "v": [None, "d", "it's", "c", "e", "f"],
        "change": ["update", "insert", "INSERT", "delete", "update", "insert"],
    }
    run(rows, mode="changes", keys="k,j")
    expected = {(1, None, None), (1, "x", "b"), (3, "null", "e"), (4, None, "it's"), (3, "y", "f")}
    assert set(rows_in(database)) == expected


@pytest.mark.parametrize("column", ["serial", "int generated always as identity"])
def test_the_next_insert_works_after_explicit_ids(launch, postgresql, column):
    postgresql.execute(f'create table "T" (id {column} primary key, v text)')
    keys = {"table": "public.T", "dialect": "postgresql"}
    postgresql.client(written(launch, keys, {"id": ["1", "2"]}))
    postgresql.execute("insert into \"T\" (v) values ('next')")
    assert postgresql.query('select max(id) from "T"') == [(3,)]


def test_chinook_comes_back_equal(launch, database, public):
    for path in sorted((public / "chinook").glob("*.csv")):
        with path.open(newline="", encoding="utf-8") as file:
            names, *rows = csv.reader(file)
        keys = {"table": path.stem, "create": True, "keys": names[0], "filename": "out.sql"}
        keys = {f"output.{key}": value for key, value in keys.items()}
        launch({"input.filename": path, "output.dialect": dialect_of(database), **keys})
        database.client(Path("out.sql"))
        found = database.query(f"select * from {database.quote(path.stem)}")
        assert sorted([value or "" for value in row] for row in found) == sorted(rows)


@pytest.mark.parametrize("mode", ["append", "upsert", "changes"])
@settings(max_examples=8)
@given(st.lists(st.tuples(st.integers(0, 9), st.integers(0, 3000)), max_size=30), st.integers(1, 7))
def test_the_bytes_do_not_depend_on_batches(launch, mode, rows, size):
    columns = {
        "k": [str(key) for key, _ in rows],
        "v": ["x" * length or None for _, length in rows],
        "CHANGE": [("insert", "insert", "update", "delete")[length % 4] for _, length in rows],
    }
    keys = {"table": "t", "dialect": "oracle", "mode": mode, "keys": "k"}
    assert written(launch, keys, columns, size=size) == written(launch, keys, columns)


@pytest.mark.parametrize(
    ("dialect", "reader"), [("mssql", "tsql"), ("oracle", "oracle"), ("ansi", "postgres")]
)
@pytest.mark.parametrize(("mode", "verb"), [("append", "insert"), ("upsert", "merge")])
def test_scripts_that_are_not_run_parse(launch, dialect, reader, mode, verb):
    rows = {"k": ["1", "it's\n"], **TYPED}
    keys = {"table": "s.t", "dialect": dialect, "mode": mode, "keys": "k", "create": True}
    script = written(launch, keys, rows)
    (statement,) = [s for s in script.split(";\n") if s.startswith(verb)]
    assert sqlglot.parse_one(statement, reader).key == verb
    create = script[script.index("create table") :].partition(";")[0]
    assert sqlglot.parse_one(create, reader).key == "create"


def test_statements_stay_within_limits(launch):
    keys = {"table": "t", "dialect": "mssql"}
    assert written(launch, keys, {"k": ["1"] * 2001}, size=700).count("insert into") == 3
    assert written(launch, keys, {"k": ["x" * 200_000] * 5}).count("insert into") == 3


def test_a_long_script_for_sql_server_is_sent_in_batches(launch):
    keys, rows = {"table": "t", "dialect": "mssql"}, {"k": ["x" * 200_000] * 45}
    script = written(launch, keys, rows, size=7)
    assert script.count(";\ngo\ninsert") == 2
    assert script == written(launch, keys, rows)


def test_with_no_dialect_the_script_is_plain(launch):
    assert written(launch, {"table": "t"}, {"k": ["1", None]}).splitlines()[1:] == [
        "begin;",
        'insert into "t" ("k") values',
        "('1'),",
        "(null);",
        "commit;",
    ]


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"mode": "upsert", "dialect": "sqlite"}, "output.keys is missing"),
        (UPSERT, "output.dialect is missing"),
        ({"keys": "kk"}, "no column kk"),
        ({"mode": "changes", "keys": "k"}, "needs a column CHANGE"),
        ({"update": "k"}, "output.update needs"),
        ({"before": "select ';'; commit"}, "would end the transaction"),
        ({"after": "/* a */ drop table u", "dialect": "mysql"}, "in MySQL"),
        ({"dialect": "postgresql"}, "63 bytes"),
        ({"table": "a.b.c"}, "schema.name"),
    ],
)
def test_wrong_keys(launch, keys, message):
    with pytest.raises(ConfigError, match=message):
        written(launch, {"table": "t", **keys}, {"k": [], "é" * 32: []})


@pytest.mark.parametrize(
    ("keys", "message"),
    [(UPSERT, "null can't be a key"), ({"mode": "changes", "keys": "k"}, "is not insert")],
)
def test_bad_rows(launch, keys, message):
    with pytest.raises(DataError, match=message):
        written(launch, {"table": "t", "dialect": "sqlite", **keys}, {"k": [None], "CHANGE": ["x"]})


@pytest.mark.parametrize(
    ("dialect", "name"), [("postgresql", "xmin"), ("mysql", "cost "), ("mysql", "a😀")]
)
def test_a_name_that_the_server_would_refuse(launch, dialect, name):
    with pytest.raises(ConfigError, match=f'the column name "{name}"'):
        written(launch, {"table": "t", "dialect": dialect}, {name: []})


@pytest.mark.parametrize("encoding", ["UTF-16le", "UTF-16be"])
def test_text_comes_back_from_a_utf16_database(launch, sqlite, encoding):
    values = ["a\r\nb", "é\0😀", "~r\r~0~t~'", "\r" * 2000]
    script = written(launch, {"table": "t", "dialect": "sqlite", "create": True}, {"v": values})
    sqlite.client(f"pragma encoding = '{encoding}';\n{script}")
    assert sqlite.query("select v from t") == [(value,) for value in values]


@pytest.mark.parametrize("database", ["postgresql", "mariadb", "mysql"], indirect=True)
@pytest.mark.parametrize(
    ("declared", "kept", "rounded"),
    [
        ("decimal(10, 2)", "1.2500", "1.2345"),
        ("decimal(10, 2)", "1.255e1", "1e-7"),
        ("int", Decimal("2.00"), Decimal("2.50")),
        ("decimal(10, 2)", 0.25, 0.125),
        ("timestamp(1)", "2024-01-31 12:00:00.50", "2024-01-31 12:00:00.55"),
        ("time(0)", time(1, 2, 3), time(1, 2, 3, 4)),
    ],
)
def test_a_column_with_too_few_places_fails_the_script(run, database, declared, kept, rounded):
    database.execute(f"create table t (v {declared}, note text)")
    run({"V": pl.Series([kept]), "note": ["0.123456789"]})
    done = run({"V": pl.Series([rounded, kept])}, check=False)
    assert "t.v would change a value" in done.stderr
    assert len(rows_in(database)) == 1


SERVERS = ["postgresql", "mariadb", "mysql"]
LOSSY = [
    *((kind, "float4", ["0.33333334", "16777216", "1e10"], "16777217") for kind in SERVERS),
    ("postgresql", "real", pl.Series([0.1, 0.10000000149011612]), pl.Series([0.123456789])),
    ("postgresql", "float8", pl.Series([2**53]), pl.Series([2**53 + 1])),
    ("mariadb", "double", ["0.30000000000000004"], "0.1234567890123456789"),
    *((kind, "date", ["2024-01-31 00:00:00"], "2024-01-31T00:00:01") for kind in SERVERS),
    ("postgresql", "date", ["1/31/2024 12:00:00 AM"], "1/31/2024 12:00:00 PM"),
    ("postgresql", "date", pl.Series([datetime(2024, 1, 1)]), TYPED["local"]),
    ("postgresql", "time", ["12:00"], "2024-01-31 12:00"),
    ("postgresql", "timestamp", ["2024-01-31 12:00+00:00"], "2024-01-31 12:00+00:30"),
    *(
        ("sqlite", "string", ["7", "-0.5", "2024-01-31", "007a"], code)
        for code in ("007", "+7", "1.50", " 7", "12345678901234567890123")
    ),
    *(("sqlite", "any", ["7"], code) for code in ("007", "7 ", "1E3")),
    *(("sqlite", kind, ["1.0", "1700000000.120"], "1e400") for kind in ("boolean", "datetime")),
    ("sqlite", "numeric", ["1.50", str(2**63 - 1)], "1e400"),
    ("sqlite", "decimal(30, 2)", ["007"], TYPED["d"]),
    ("sqlite", "real", ["0.30000000000000004"], str(2**53 + 1)),
]


@pytest.mark.parametrize(("database", "declared", "kept", "changed"), LOSSY, indirect=["database"])
def test_a_type_that_would_change_a_value_fails_the_script(run, database, declared, kept, changed):
    database.execute(f"create table t (v {declared}, note text)")
    changed = [*kept, changed] if isinstance(changed, str) else changed
    run({"V": kept})
    run({"note": changed})
    assert "t.v would change a value" in run({"V": changed}, check=False).stderr
    assert len(rows_in(database)) == len(kept) + len(changed)


@pytest.mark.parametrize(("schema", "table"), [("temp", "t"), ("other", "t"), ("other", "other.t")])
def test_a_temporary_or_attached_table_is_checked_too(launch, sqlite, schema, table):
    script = written(launch, {"table": table, "dialect": "sqlite"}, {"v": ["007"]})
    setup = f"attach ':memory:' as other; create table {schema}.t (v string);\n"
    assert "t.v would change a value" in sqlite.client(setup + script, check=False).stderr


def test_any_keeps_a_code_in_a_strict_table(launch, sqlite):
    sqlite.execute("create table t (v any) strict")
    sqlite.client(written(launch, {"table": "t", "dialect": "sqlite"}, {"v": ["007"]}))
    assert rows_in(sqlite) == [("007",)]


@pytest.mark.parametrize(("dialect", "reader"), [("mssql", "tsql"), ("oracle", "oracle")])
def test_value_guards_that_are_not_run_parse(launch, dialect, reader):
    script = written(launch, {"table": "t", "dialect": dialect}, {"it's": ["0.123456789"]})
    query = re.search(r"(?s)select (1 from INFO|to_number).*?(?=\)\nbegin|;)", script)[0]
    assert re.search("'it''s' AND .* < 9 OR DATA_TYPE IN", sqlglot.parse_one(query, reader).sql())


def test_a_bad_row_is_counted_once_and_asks_nothing_of_the_table(launch, folder):
    Path("in.csv").write_text("a,b\n0.125,\0\n1,x\n")
    keys = {"output.table": "t", "output.dialect": "postgresql", "rejects.max": 1}
    report = launch({"input.filename": "in.csv", "output.filename": "out.sql", **keys})
    assert (report.written, report.rejected) == (1, 1)
    assert "would change" not in Path("out.sql").read_text()


@pytest.mark.parametrize("database", ["mariadb", "mysql"], indirect=True)
def test_foreign_keys_still_cascade_from_a_table_that_refers_to_itself(run, database):
    database.execute(
        "create table t (k int primary key, up int, v int unique,"
        " foreign key (up) references t (k))",
        "create table c (v int, foreign key (v) references t (v) on update cascade)",
        "insert into t values (1, null, 10)",
        "insert into c values (10)",
    )
    run({"k": ["1", "2"], "v": ["11", "10"]}, **UPSERT)
    assert database.query("select v from c") == [(11,)]


def test_writing_a_script_does_not_import_sqlalchemy(folder):
    Path("a.csv").write_text("k\n1\n")
    code = (
        "import sys, donkey\n"
        "keys = {'input.filename': 'a.csv', 'output.filename': 'a.sql', 'output.table': 't'}\n"
        "donkey.Trebuchet().launch(donkey.Specification(keys))\n"
        "assert 'sqlalchemy' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", code], check=True)
