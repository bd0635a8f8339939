"""An input whose records would name the columns, and that has none."""

from pathlib import Path

import fastavro
import openpyxl
import pytest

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
