"""An input whose records would name the columns, and that has none."""

from pathlib import Path

import fastavro
import openpyxl
import pytest

from tests.support.loading import loading, rows

CSV = {"output.filename": "out.csv"}


@pytest.fixture(params=[("in.xml", "<all/>"), ("in.json", "[]"), ("in.json", '{"data":[]}')])
def run(request, launch):
    name, text = request.param
    Path(name).write_text(text)
    Path("old.csv").write_text("id,name\n1,Fred\n")
    return lambda keys: launch({"input.filename": name, **keys})


@pytest.mark.parametrize(
    ("keys", "text"),
    [
        ({"input.type.id": "long", "input.names": "snake"}, "id\n"),
        ({"input.format.day": "epoch", "output.flatten": "address"}, ""),
        ({"output.template": "@id@", "output.footer": "@ROW_COUNT@ rows"}, "0 rows\n"),
        ({"output.jinja": "{{ id }}", "output.header": "none"}, "none\n"),
        ({"output.spitter": "fixed", "output.width.ok": 1, "output.format.ok": "Y/N"}, ""),
        ({"garglers": "filter", "filter.where": "id > 3"}, ""),
        ({"garglers": "map", "map.sql.next": "id + 1"}, "next\n"),
        ({"garglers": "columns", "columns.keep": "id,name"}, "id,name\n"),
        ({"garglers": "columns", "columns.drop": "id"}, ""),
    ],
)
def test_any_column_may_be_named(run, keys, text):
    report = run(CSV | keys)
    assert (report.read, report.written, Path("out.csv").read_text()) == (0, 0, text)


def test_into_a_workbook(run):
    run({"output.filename": "out.xlsx"})
    assert list(openpyxl.load_workbook("out.xlsx").active.values) == []


def test_into_avro(run):
    run({"output.filename": "out.avro"})
    with Path("out.avro").open("rb") as file:
        assert list(fastavro.reader(file)) == []


@pytest.mark.parametrize("mode", ["append", "upsert", "changes", "replace"])
def test_no_table_is_made_and_one_that_exists_takes_no_rows(launch, database, mode):
    keys = loading(database, "[]", "in.json", mode=mode, keys="id", allow_empty=True)
    assert launch(keys).written == launch(keys, dry_run=True).written == 0
    database.execute("create table t (id integer primary key, name varchar(9))")
    database.execute("insert into t values (1, 'Fred')")
    launch(keys)
    launch(keys | {"output.keys": "", "output.mode": "append"})
    assert rows(database) == ([] if mode == "replace" else [(1, "Fred")])


@pytest.mark.parametrize("dialect", ["ansi", "sqlite", "postgresql", "mysql", "mssql", "oracle"])
@pytest.mark.parametrize("keys", [{}, {"output.mode": "upsert", "output.keys": "id"}])
def test_a_script_makes_no_table(run, dialect, keys):
    script = {"output.filename": "out.sql", "output.table": "t", "output.dialect": dialect}
    run(script | keys | {"output.create": True})
    text = Path("out.sql").read_text()
    assert "create table" not in text
    assert "commit" in text


def test_a_diff_deletes_the_older_rows(run):
    run(CSV | {"garglers": "diff", "diff.input.filename": "old.csv", "diff.keys": "id"})
    assert Path("out.csv").read_text() == "id,name,CHANGE\n1,Fred,delete\n"


@pytest.mark.parametrize("mode", ["append", "replace"])
def test_a_script_runs_in_the_databases_client(run, database, mode):
    database.execute("create table t (id integer primary key)")
    database.execute("insert into t values (1)")
    dialect = database.kind.replace("mariadb", "mysql")
    script = {"output.filename": "out.sql", "output.table": "t", "output.dialect": dialect}
    run(script | {"output.mode": mode, "output.allow_empty": True})
    database.client(Path("out.sql"))
    assert rows(database) == ([] if mode == "replace" else [(1,)])
