"""`donkey compare` and `donkey.compare`."""

import json
import subprocess
import sys
from collections import Counter
from datetime import UTC, date, datetime, time
from decimal import Decimal
from pathlib import Path
from shutil import make_archive

import pandas as pd
import polars as pl
import pytest
import sqlalchemy as sa
from click.testing import CliRunner
from hypothesis import given, settings
from hypothesis import strategies as st
from sqlalchemy.orm import Session

from donkey import ConfigError, DataError, compare, copy
from donkey.cli.main import donkey as command_line
from donkey.joining import partitions, unchanged
from donkey.spitters.compare import TableComparison

pytestmark = pytest.mark.usefixtures("folder")


def write(name, *lines):
    Path(name).parent.mkdir(exist_ok=True)
    Path(name).write_text("".join(f"{line}\n" for line in lines), encoding="utf-8")
    return name


def counts(found):
    return {name: (t.inserts, t.updates, t.deletes, t.columns) for name, t in found.tables.items()}


def run(*arguments, **options):
    return CliRunner().invoke(command_line, ["compare", *arguments], **options)


def place(name, value):
    """Text is a CSV cell. Anything else is a typed column."""
    if isinstance(value, str):
        return write(name, "k,v", f"1,{value}")
    return pl.DataFrame({"k": [1], "v": value if isinstance(value, pl.Series) else [value]})


def text(value):
    return pl.Series([value], dtype=pl.String)


NINE = datetime(2024, 1, 31, 9)
SAME = [
    *[("1.50", other) for other in ("1.5", "1.5e0", 1.5, Decimal("1.500"))],
    *[("true", other) for other in ("TRUE", True, 1)],
    ("-0.0", "0"),
    ("007", 7),
    ("2024-01-31 09:00", "2024-01-31T09:00:00.000"),
    ("2024-01-31 10:00+01:00", "2024-01-31T09:00:00Z"),
    ("2024-01-31 09:00", NINE),
    ("31/01/2024", date(2024, 1, 31)),
    ('"1.200,50"', 1200.5),
    ("", pl.Series([None], dtype=pl.Int64)),
    ("nan", float("nan")),
    ('"{""b"": 1.0, ""a"": [2]}"', {"a": [2], "b": 1}),
    (text("2024-01-31"), date(2024, 1, 31)),
    (text("08:00"), time(8)),
    (text("1.50"), 1.5),
    (1, True),
    (1, 1.0),
    (-0.0, 0),
    (Decimal("0.10"), 0.1),
    (pl.Series([1.1], dtype=pl.Float32), 1.1),
    (pl.Series([2**64 - 1], dtype=pl.UInt64), Decimal(2**64 - 1)),
    (date(2024, 1, 31), datetime(2024, 1, 31)),
    (NINE, NINE.replace(tzinfo=UTC)),
    (b"\0", "\\x00"),
]
DIFFERENT = [
    *[("", other) for other in ('""', text(""), 0)],
    *[("007", other) for other in ("7", text("7"))],
    ("Ann", "ann"),
    ("ann ", "ann"),
    ("+44", "44"),
    ("10", "1"),
    ("0e12", "0e34"),
    ("1.50", text("1.5")),
    ("1.501", Decimal("1.50")),
    ("1.5", 1),
    ("oops", pl.Series([None], dtype=pl.Int64)),
    ("9007199254740993", 9007199254740992.0),
    ("0.10000000000000000000000000000000000000001", "0.1"),
    ("2024-01-31 09:00+01:00", "2024-01-31 09:00"),
    (text("007"), 7),
    (text(""), pl.Series([None], dtype=pl.Int64)),
    (text("1.50"), text("1.5")),
    (2, True),
    (9007199254740993, 9007199254740992.0),
    (date(2024, 1, 31), NINE),
    (date(2024, 1, 31), 19753),
    ([1, 2], [2.0, 1.0]),
]


@pytest.mark.parametrize(
    ("a", "b", "same"),
    [*((*pair, True) for pair in SAME), *((*pair, False) for pair in DIFFERENT)],
)
def test_values_count_and_spellings_do_not(a, b, same):
    a, b = place("a.csv", a), place("b.csv", b)
    [by_key] = counts(compare(a, b, keys="k")).values()
    assert by_key == ((0, 0, 0, []) if same else (0, 1, 0, ["v"]))
    [whole] = counts(compare(b, a)).values()
    assert whole == ((0, 0, 0, []) if same else (1, 0, 1, []))


def test_a_stated_type_or_spelling_holds_for_its_side():
    a, b = write("a.csv", "v;w", "1,50;1.500"), write("b.csv", "v,w", "1.5,1500")
    assert compare(b, a, set={"output.decimal": ",", "output.thousands": "."}).same
    a, b = write("a.csv", "v", "1.10"), write("b.csv", "v", "1.1")
    assert not compare(a, b, set={"input.type.v": "string"}).same


def test_guessing_leaves_text_as_text():
    target = pl.DataFrame({"day": [date(2024, 1, 31)], "version": ["1.1"]})
    found = compare(write("a.csv", "day,version", "31/01/2024,1.10"), target, keys="day")
    assert counts(found) == {"a": (0, 1, 0, ["version"])}


def test_json_tells_a_number_from_a_string():
    a = write("a.jsonl", '{"v": 1.0}', '{"v": "x"}')
    assert compare(a, write("b.csv", "v", "x", "1")).same
    assert not compare(a, write("b.jsonl", '{"v": "1"}', '{"v": "x"}', '{"v": 2}')).same


CELLS = {"": None, '""': "", "1.5": 1.5, "1.50": 1.5, "a": "a"}
ROWS = st.lists(st.tuples(st.sampled_from("12"), st.sampled_from(list(CELLS))), max_size=12)


@settings(max_examples=15)
@given(source=ROWS, target=ROWS, held_bytes=st.sampled_from([20, 10_000]))
def test_with_no_keys_whole_rows_are_counted(source, target, held_bytes):
    for name, rows in (("a.csv", source), ("b.csv", target)):
        write(name, "^k$,*", *map(",".join, rows))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(unchanged, "MOST_ROWS", min(held_bytes, 100))
        patch.setattr(partitions, "PARTITIONS", 2)
        patch.setattr(partitions, "HELD_BYTES", held_bytes)
        found = compare("a.csv", "b.csv")
    a, b = (Counter((k, CELLS[v]) for k, v in rows) for rows in (source, target))
    assert counts(found) == {"a": ((a - b).total(), 0, (b - a).total(), [])}


def test_the_command_counts_shows_and_reports():
    write("a.csv", "id,name,price,own", "1,Chisel,1.50,x", "2,Hammer,14.25,x", "4,Wedge,3,x")
    write("b.csv", "PRICE,NAME,ID", "30,Sledge,3", "12,Hammer,2", "1.5,Chisel,1.0")
    done = run("a.csv", "b.csv", "--keys", "id", "--report", "r.json")
    assert (done.exit_code, done.stdout.splitlines()) == (
        1,
        [
            "a: 1 row missing, 1 changed, 1 extra, 1 the same",
            "  columns that differ: price",
            "  columns that the target lacks: own",
            '  missing: id="4", name="Wedge", price="3"',
            '  changed: id="2": price is "14.25" in the source and "12" in the target',
            '  extra: id="3", name="Sledge", price="30"',
        ],
    )
    report = json.loads(Path("r.json").read_text())
    table = report["tables"]["a"]
    assert [table[name] for name in ("inserts", "updates", "deletes")] == [1, 1, 1]
    assert (table["columns"], report["same"], report["error"]) == (["price", "own"], False, None)
    assert run("a.csv", "a.csv").exit_code == 0


def test_stdin_may_be_a_side(donkey):
    assert donkey("compare", "-", write("a.csv", "v", "1.0"), input="v\n1\n").returncode == 0


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ("a.csv none.csv", "none.csv"),
        ("a.csv none.db", "no such file"),
        ("a.csv none/", "no folder"),
        ("a.csv a.sql", "is a script"),
        ("a.csv bad.csv", "bad.csv, line 3"),
        ("a.csv a.csv --keys kk", "there is no column kk"),
        ("a.csv a.csv --keys v", "comes twice"),
        ("a.csv a.csv --set output.delimeter=;", "Did you mean output.delimiter"),
        ("a.csv bad.csv --set rejects.max=5", "rejects.max can't go with compare"),
        ("a.csv a.csv --report a.csv", "would overwrite"),
        ("./ ./ --table none", "no table matches none"),
    ],
)
def test_trouble_exits_with_2_and_writes_nothing(folder, arguments, words):
    write("a.csv", "k,v", "1,x", "2,x")
    write("bad.csv", "k,v", "1,x", "2,x,y,z")
    before = {path: path.read_bytes() for path in folder.iterdir()}
    done = run(*arguments.split())
    assert (done.exit_code, words in done.stderr) == (2, True), done.stderr
    assert {path: path.read_bytes() for path in folder.iterdir()} == before


def test_no_password_is_shown(postgresql):
    done = run("-v", write("a.csv", "k", "1"), postgresql.url_for("nobody:hunter2"))
    assert done.exit_code == 2
    assert "hunter2" not in done.output


def test_a_table_that_one_side_lacks_is_a_difference(sqlite):
    sqlite.execute("create table BOTH_ (k)", "create table extra (k)", "create view v as select 1")
    write("in/both_.csv", "k")
    write("in/new.csv", "k", "1", "2")
    found = compare("in/", sqlite.url)
    assert [(name, t.missing_from, t.inserts) for name, t in found.tables.items()] == [
        ("both_", None, 0),
        ("new", "target", 2),
        ("extra", "source", 0),
    ]
    assert counts(compare(sqlite.url, "in/"))["new"] == (0, 0, 2, [])
    assert not compare("in/", sqlite.url, table="extra").same
    assert not compare("in/new.csv", sqlite.url).same
    assert compare("in/", sqlite.url, table="b*").same
    assert compare("in/", sqlite.url, set={"tables.exclude": "new,extra"}).same


def test_tables_that_differ_only_in_case_are_two(postgresql):
    postgresql.execute('create table "T" (k int)', "create table t (k int)")
    write("out/t.csv", "k")
    assert compare(postgresql.url, "out/").tables["T"].missing_from == "target"


def test_one_table_is_compared_with_the_one_that_is_named(sqlite):
    sqlite.execute("create table a (k int)", "create table b (k int)", "insert into b values (1)")
    rows = [{"k": 1}]
    assert compare(write("b.csv", "k", "1"), sqlite.url).same
    assert compare(sqlite.url, "b.csv").same
    assert compare(rows, sqlite.url, table="b").same
    assert counts(compare(sqlite.url, rows, table="a")) == {"a": (0, 0, 1, [])}
    assert compare(sqlite.url, pd.DataFrame(rows), set={"input.sql": "select 1 as k"}).same
    assert counts(compare(sqlite.url, "b.csv", table="a")) == {"a": (0, 0, 1, [])}
    assert counts(compare([], sqlite.url, table="b")) == {"b": (0, 0, 1, [])}
    with pytest.raises(ConfigError, match="which table"):
        compare(rows, sqlite.url)


def test_the_keys_of_a_copy_serve_for_its_comparison():
    write("in/orders.csv", "id,total", "1,5", "2,0")
    write("in/a%2Fb.csv", "x", "1")
    keys = {"table.orders.garglers": "filter", "table.orders.filter.where": "total > 0"}
    for target, own in (("a.db", {"table.orders.output.table": "purchase"}), ("a.xlsx", {})):
        copy("in/", target, set=keys | own)
        assert compare("in/", target, set=keys | own).same
        assert not compare("in/", target, set=own).same


def test_a_zip_is_a_folder():
    write("in/a.csv", "k", "1")
    write("in/b.csv", "k", "2")
    make_archive("in", "zip", "in")
    write("in/b.csv", "k", "3")
    expected = {"a": (0, 0, 0, []), "b": (1, 0, 1, [])}
    assert counts(compare("in/", "in.zip")) == counts(compare("in.zip", "in/")) == expected


def test_a_primary_key_may_repeat_where_nothing_enforces_it(sqlite):
    sqlite.execute("create table t (k int primary key, v)", "insert into t values (1, 'a')")
    found = compare(sqlite.url, write("t.csv", "k,v", "1,a", "1,a"))
    assert (counts(found), found.tables["t"].keys) == ({"t": (0, 0, 1, [])}, ["k"])
    with pytest.raises(DataError, match=r"t.csv, line 3: the key .* twice"):
        compare(sqlite.url, "t.csv", keys="k")


SHOP = [
    "create table item (id integer primary key, name varchar(9), code char(5), sold boolean,"
    " price decimal(8,2), weight real, day date, seen {})",
    "insert into item values"
    " (1, 'Ann', 'ab', true, 1.50, 1.1, '2024-01-31', '2024-01-31 09:00:00'),"
    " (2, '', '007', false, null, 0.5, null, null)",
    "create table log (line text)",
    "insert into log values ('a'), ('a'), (null)",
]


def make_shop(database):
    moment = "timestamp" if database.kind == "postgresql" else "datetime"
    database.execute(*(sql.format(moment) for sql in SHOP))


def test_any_database_against_postgresql(database, postgresql_server):
    make_shop(database)
    with postgresql_server.database() as other:
        make_shop(other)
        assert compare(database.url, other.url).same
        assert compare(other.url, database.url).same
        database.execute(
            "update item set name = case id when 1 then 'ann' end",
            "update item set code = '7' where id = 2",
            "delete from log where line is null",
            "insert into log values ('a')",
        )
        found = compare(other.url, database.url)
    assert counts(found) == {"item": (0, 2, 0, ["name", "code"]), "log": (1, 0, 1, [])}


@pytest.mark.parametrize("target", ["out/", "out.xlsx", "out.db"])
def test_a_copy_is_the_same(database, target):
    make_shop(database)
    database.execute(
        "update item set name = 'Bo' where id = 2", "delete from log where line is null"
    )
    copy(database.url, target)
    assert compare(database.url, target).same


def test_mysql_is_the_same_as_its_copy_in_postgresql(mysql, pooled):
    make_shop(mysql)
    mysql.execute(
        "create table odd (big bigint unsigned, kind enum('a'), doc json, raw blob,"
        " at timestamp(3), clock time, near float, wide decimal(50,2), flags bit(3), born year)",
        """insert into odd values (18446744073709551615, 'a', '{"b": 1.0, "a": []}', x'00ff',"""
        " '2024-01-31 09:00:00.5', '09:00', 1.1, 1.5, 5, 2024)",
    )
    copy(mysql.url, pooled.url)
    assert compare(mysql.url, pooled.url).same


def test_a_database_knows_its_own_spellings(postgresql):
    key = "A0EEBC99-9C0B-4EF8-BB6D-6BB9BD380A11"
    postgresql.execute(
        "create table t (k uuid primary key, wait interval, n numeric, doc jsonb)",
        f"""insert into t values ('{key}', '1:30', 1.5, '{{"a": 1, "b": 2}}')""",
    )
    write("t.csv", "k,wait,n,doc", f'{key},90 minutes,1.50,"{{""b"":2,""a"":1}}"')
    assert compare("t.csv", postgresql.url).same
    assert compare(postgresql.url, "t.csv").same


def test_each_side_is_read_in_one_snapshot(postgresql, monkeypatch):
    for schema in ("one", "two"):
        postgresql.execute(
            f"create schema {schema}", *(f"create table {schema}.{t} (k int)" for t in "ab")
        )
    prepare = TableComparison.prepare

    def write_meanwhile(self):
        postgresql.execute("insert into one.b values (1)", "insert into two.b values (2)")
        prepare(self)

    monkeypatch.setattr(TableComparison, "prepare", write_meanwhile)
    schemas = {"input.db.schema": "one", "output.db.schema": "two"}
    assert counts(compare(postgresql.url, postgresql.url, set=schemas))["b"] == (0, 0, 0, [])


def test_it_sees_the_callers_transaction_and_leaves_it_open(database):
    database.execute("create table t (k integer primary key, v text)")
    write("expected/t.csv", "k,v", "1,a")
    engine = sa.create_engine(
        database.url.replace("mysql:", "mysql+pymysql:"), poolclass=sa.NullPool
    )
    with Session(engine) as session:
        session.execute(sa.text("insert into t values (1, 'a')"))
        assert compare("expected/", session).same
        assert compare(session.connection(), session.connection()).same
        assert counts(compare(session, engine)) == {"t": (1, 0, 0, [])}
        assert session.scalar(sa.text("select count(*) from t")) == 1
    assert database.query("select * from t") == []


def test_a_database_in_memory():
    engine = sa.create_engine("sqlite://")
    copy(rows := [{"k": 1, "v": "a"}], engine, table="t")
    assert compare(engine, rows).same
    assert compare(engine, engine).same
    engine.dispose()


def test_long_texts_are_shown_where_they_part():
    a, b = ([{"k": 1, "v": "x" * 500 + end}] for end in ("left", "right"))
    assert 'xleft" in the source' in str(compare(a, b, keys="k"))


def test_the_result_is_not_true_by_mistake():
    with pytest.raises(TypeError, match=r"\.same"):
        assert compare([{"k": 1}], [{"k": 2}])


def test_pytest_shows_the_differences():
    write("a.csv", "k,v", *(f"{k},old {k}" for k in range(5)))
    write("b.csv", "k,v", *(f"{k},new {k}" for k in range(1, 6)))
    write(
        "test_it.py",
        "import donkey",
        "def test_it():",
        '    assert donkey.compare("a.csv", "b.csv", keys="k").same',
    )
    command = [sys.executable, "-m", "pytest", "-p", "no:hypothesispytest", "test_it.py"]
    shown = subprocess.run(command, capture_output=True, text=True, check=False).stdout
    assert "where False = <Differences: a: 1 row missing, 4 changed, 1 extra" in shown
    assert 'changed: k="3": v is "old 3" in the source and "new 3" in the target' in shown
