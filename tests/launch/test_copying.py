import json
import re
import sqlite3
from contextlib import closing
from datetime import date
from decimal import Decimal
from pathlib import Path

import openpyxl
import polars as pl
import pytest
import sqlalchemy as sa
from click.testing import CliRunner
from hypothesis import given
from hypothesis import strategies as st
from sqlalchemy.orm import Session

from donkey import ConfigError, DataError, Db, copy, read
from donkey.cli.main import donkey as main
from donkey.places.names import file_stems, sheet_names, table_name

SHEET_NAME = re.compile(r"(?!')[^\[\]:*?/\\\x00-\x1f]{1,31}(?<!')")
PEOPLE = "id;zip;pay;born\n1;00742;1.250,50;31.01.1990\n2;10115;7,25;\n"
TYPED = [(1, "00742", Decimal("1250.50"), date(1990, 1, 31)), (2, "10115", Decimal("7.25"), None)]


def command(*arguments, status=0):
    result = CliRunner().invoke(main, arguments, catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result


@pytest.fixture(autouse=True)
def people(folder):
    (folder / "people.csv").write_text(PEOPLE)


@pytest.fixture
def shop(folder):
    with closing(sqlite3.connect("shop.db")) as connection:
        connection.executescript(
            "create table customer (id integer primary key, name text);"
            "create table orders (id integer primary key, day date);"
            "create table unused (n integer);"
            "insert into customer values (1, '007'), (2, null);"
            "insert into orders values (5, '2024-02-29');"
        )
    return "shop.db"


def test_a_new_table_gets_guessed_types_and_is_never_doubled(database):
    assert copy("people.csv", database.url).tables["people"].written == 2
    assert read(database.url, table="people").rows() == TYPED
    with pytest.raises(DataError, match=r"already has rows in people\n.*--mode"):
        copy("people.csv", database.url)
    assert read(database.url).height == 2


def test_a_table_that_exists_gets_the_text_as_it_stands(folder, sqlite):
    (folder / "in").mkdir()
    for name in ("old", "new"):
        (folder / f"in/{name}.csv").write_text("v\n1.5\n2.25\n")
    sqlite.execute("create table old (v text)")
    copy("in", sqlite.url)
    assert sqlite.query("select v from old") == [("1.5",), ("2.25",)]
    assert sqlite.query("select v from new") == [(1.5,), (2.25,)]


def test_guessing_judges_by_the_last_row_too(folder):
    (folder / "n.csv").write_text("n,day\n" + "1,01/02/2024\n" * 70_000 + "2.5,03/04/2024\n")
    report = copy("n.csv", "n.parquet")
    assert read("n.parquet").row(-1) == (Decimal("2.5"), "03/04/2024")
    assert (report.read, report.written, report.filtered, report.added) == (70_001, 70_001, 0, 0)
    assert report.notes[0].startswith("day stays text: it may have the day or the month first")


def test_long_fractions_are_numbers_in_sqlite(folder, sqlite):
    (folder / "f.csv").write_text("x\n0.16245523392612346\n10.5\n9.25\n")
    copy("f.csv", sqlite.url)
    assert sqlite.query("select max(x) from f") == [(10.5,)]


@pytest.mark.parametrize(
    ("middle", "format"),
    [("book.xlsx", None), *(("out/", f) for f in ("tsv.gz", "parquet", "avro", "xlsx"))],
)
def test_a_database_goes_out_and_comes_back(shop, middle, format):
    copy(shop, middle, format=format)
    assert set(copy(middle, "back.db").tables) == {"customer", "orders", "unused"}
    for table in ("customer", "orders"):
        assert read("back.db", table=table).rows() == read(shop, table=table).rows()
    assert copy(middle, "back.db", mode="replace").written == 3


def test_a_workbook_has_a_sheet_for_each_table(shop):
    copy(shop, "book.xlsx", set={"table.orders.output.sheet": "Sales"})
    book = openpyxl.load_workbook("book.xlsx")
    assert book.sheetnames == ["customer", "Sales", "unused"]
    assert list(book["customer"].values) == [("id", "name"), (1, "007"), (2, None)]
    assert read("book.xlsx", table="sales").rows() == [(5, date(2024, 2, 29))]


def test_rows_go_into_a_sessions_transaction(database):
    database.execute("create table person (id integer)")
    engine = sa.create_engine(Db(url=database.url).address("output").url, poolclass=sa.NullPool)
    with Session(engine) as session:
        copy(pl.DataFrame({"id": [1, 2]}), session, table="person")
        assert read(session, sql="select id from person", where="id > 1").rows() == [(2,)]
    assert database.query("select * from person") == []


def test_a_database_is_not_copied_onto_itself(database):
    database.execute("create table t (n integer)", "insert into t values (1)")
    engine = sa.create_engine(Db(url=database.url).address("output").url, poolclass=sa.NullPool)
    with pytest.raises(ConfigError, match="source and the target are the same"):
        copy(database.url, engine, mode="append")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["shop.db", "one.csv"], "customer and orders would both go to one.csv"),
        (["shop.db", "-"], "would both go to stdout"),
        (["shop.db", "b.xlsx", "--set", "output.sheet=x"], "would both go to b.xlsx"),
        ([".", "./"], "the source and the target are the same"),
        (["people.csv", "./people.csv"], "both the input and an output"),
        (["no.db", "out/"], "no.db: there is no such file"),
        (["shop.db", "new.db", "--sql", "select 1"], "--table"),
        (["shop.db", "out/", "--format", "parkett"], "Did you mean parquet"),
        (["people.csv", "x.csv", "--mode", "append"], "A file is replaced"),
        (["people.csv", "postgresql"], "Give a URL"),
        (["people.csv", "shop.db", "--no-create"], "has no table people"),
        (["people.csv", "x.csv", "--report", "people.csv"], "--report would overwrite"),
    ],
)
def test_a_wrong_call_says_why_and_changes_nothing(folder, shop, arguments, message):
    before = {path: path.read_bytes() for path in folder.iterdir()}
    assert message in command("copy", *arguments, status=2).stderr
    assert {path: path.read_bytes() for path in folder.iterdir()} == before


def test_the_printed_job_does_the_same(folder, donkey):
    call = ["copy", "people.csv", "a ${b}?.db", "--table", "my staff", "--where", "id > 1"]
    job = command(*call, "--print-job").stdout
    assert not (folder / "a ${b}?.db").exists()
    assert donkey("run", "-", input=job).returncode == 0
    assert read("a ${b}?.db", table="my staff").rows() == TYPED[1:]


def test_the_printed_job_holds_no_password(shop):
    result = command("copy", "mysql://app:hunter2@/shop", "out/", "--print-job")
    assert "hunter2" not in result.output
    assert "input.db.password=${INPUT_DB_PASSWORD}" in result.stdout


def test_the_report_and_the_summary_have_each_table(folder, shop):
    result = command("copy", shop, "out/", "--table", "c*", "--table", "orders", "--report", "r")
    tables = json.loads((folder / "r").read_text())["tables"]
    assert {name: own["written"] for name, own in tables.items()} == {"customer": 2, "orders": 1}
    assert [line.partition(":")[0] for line in result.stderr.splitlines()] == [*tables, "2 tables"]


def test_run_takes_only_keys(folder):
    command("run", "--set", "input.filename=people.csv", "--set", "output.filename=out.jsonl")
    assert (folder / "out.jsonl").read_text().count("\n") == 2


def test_preview_takes_data_and_jobs_of_several_tables(folder, shop):
    assert "decimal" in command("preview", "people.csv").stdout
    shown = command("preview", shop).stdout
    assert all(word in shown for word in ("table customer", "007", "table orders", "2024-02-29"))
    (folder / "j.properties").write_text("tables=c*\ninput.db.url=sqlite:///shop.db\n")
    assert (
        "out/customer.csv would get"
        in command("preview", "j.properties", "--set", "output.dirname=out").stdout
    )
    assert not (folder / "out").exists()


@given(st.lists(st.text("aAéÉ./%2f '[", min_size=1, max_size=40), unique=True, max_size=12))
def test_no_two_tables_share_a_file_or_a_sheet(tmp_path_factory, names):
    stems, sheets = file_stems(names), sheet_names(names)
    assert len({stem.casefold() for stem in stems.values()}) == len(names)
    assert len({sheet.casefold() for sheet in sheets.values()}) == len(names)
    assert all(map(SHEET_NAME.fullmatch, sheets.values()))
    for name, stem in stems.items():
        (path := tmp_path_factory.getbasetemp() / f"{stem}.csv").touch()
        assert table_name(path) == name


def test_a_second_copy_reads_a_file_as_the_first_did(sqlite):
    copy("people.csv", sqlite.url)
    copy("people.csv", sqlite.url, mode="replace")
    assert read(sqlite.url).rows() == TYPED


def test_a_text_column_gets_its_text_while_others_are_guessed(sqlite):
    sqlite.execute("create table t (size text, price decimal(5, 2), day date, other int)")
    Path("t.csv").write_text("size;price;day\n1,5;2,5;31.01.2024\n")
    copy("t.csv", sqlite.url)
    assert sqlite.query("select * from t") == [("1,5", 2.5, "2024-01-31", None)]


def test_a_stated_sheet_is_the_only_table(shop):
    copy(shop, "book.xlsx")
    report = copy("book.xlsx", "new.db", set={"input.sheet": "orders"})
    assert {name: own.written for name, own in report.tables.items()} == {"book": 1}


def test_table_names_the_only_table_unless_it_is_a_pattern(donkey, sqlite):
    assert donkey("copy", "-", sqlite.url, "--table", "piped", input=PEOPLE).returncode == 0
    copy("people.csv", sqlite.url, table="p*")
    assert sqlite.tables() == ["people", "piped"]
    assert read(sqlite.url, table="piped").rows() == TYPED


def test_a_query_and_a_condition_come_before_other_steps():
    steps = {"garglers": "filter", "filter.where": "n < 30"}
    sql = "select id * 10 as n from rows union all select 30"
    assert read("people.csv", sql=sql, where="n > 10", set=steps).rows() == [(20,)]


@pytest.mark.parametrize("format", ["tsv", "TSV", ".tsv"])
@pytest.mark.parametrize(("target", "file"), [("out.txt", "out.txt"), ("out/", "out/in.tsv")])
def test_a_format_may_be_spelt_as_an_extension_is(folder, format, target, file):
    (folder / "in.csv").write_text("a,b\nx,y\n")
    copy("in.csv", target, format=format)
    assert (folder / file).read_text() == "a\tb\nx\ty\n"
