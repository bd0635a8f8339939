"""A JSON key that holds a number in one record and a string in the next."""

import json
from pathlib import Path

import fastavro
import polars as pl
import pytest

from tests.support.reading import read, write

pytestmark = pytest.mark.usefixtures("folder")
VALUES = ["1.10", '"abc"', '"2"', "true", r'"a\"b,\\"', '""', "null", "NaN"] * 20
TEXTS = ["1.10", "abc", "2", "true", 'a"b,\\', "", None, "NaN"] * 20
LINES = "".join(f'{{"n":1,"v":{value}}}\n' for value in VALUES)


@pytest.fixture
def job(folder):
    Path("in.jsonl").write_text(LINES)
    return {"input.filename": "in.jsonl"}


@pytest.mark.parametrize("name", ["out.csv", "out.parquet", "out.avro"])
def test_its_strings_lose_their_quotes_but_not_in_json(launch, job, name):
    launch({**job, "spitters": "a,b", "a.filename": name, "b.filename": "out.jsonl"})
    assert read(name).frame["v"].to_list() == TEXTS
    assert Path("out.jsonl").read_text() == LINES.replace("NaN", '"NaN"')


def test_into_a_table(launch, job, database):
    launch({**job, "input.line_column": "at", "output.db.url": database.url, "output.table": "t"})
    assert [v for (v,) in database.query("select v from t order by at")] == TEXTS


def test_typed_as_json_it_stays_json(launch, job):
    launch({**job, "input.type.v": "json", "output.filename": "out.csv"})
    assert read("out.csv").frame["v"][:3].to_list() == VALUES[:3]


def test_a_namesake_within_another_column_is_left_alone():
    records = [{"v": 1, "in": {"v": "x"}}, {"v": "y", "in": {"v": "z"}}] * 50
    got = read("in.json", json.dumps(records))
    assert got.rows[-2:] == [("1", {"v": "x"}), ("y", {"v": "z"})]


def test_spellings_of_null_count_in_columns_of_any_kind():
    text = '{"v":1.5,"n":-999,"f":NaN}\n{"v":"NA","n":2,"f":0.5}\n{"v":-999,"n":0,"f":-999}'
    got = read("in.jsonl", text, null="NA,-999,NaN", type__v="double")
    assert got.rows == [(1.5, None, None), (None, 2, 0.5), (None, 0, None)]
    for name in ("in.parquet", "in.xlsx"):
        write(name, pl.DataFrame({"^n$": [-999, 1], "k": [1, 2]}))
        assert read(name, null="-999,1.5").rows == [(None, 1), (1, 2)]


def test_a_union_in_avro_keeps_the_kinds(launch):
    Path("in.jsonl").write_text('{"v":1}\n{"v":"2"}\n')
    fields = [{"name": "v", "type": ["long", "string"]}]
    Path("s.avsc").write_text(json.dumps({"type": "record", "name": "R", "fields": fields}))
    launch({"input.filename": "in.jsonl", "output.filename": "o.avro", "output.schema": "s.avsc"})
    with Path("o.avro").open("rb") as file:
        assert list(fastavro.reader(file)) == [{"v": 1}, {"v": "2"}]
