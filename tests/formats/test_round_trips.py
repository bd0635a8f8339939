"""Random typed tables, through each format and back."""

from datetime import UTC
from decimal import Decimal

import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from donkey import Column, Schema
from donkey.types.names import with_type
from tests.support.reading import read, write

VALUES = {
    "string": st.text(max_size=8),
    "long": st.integers(-(2**63), 2**63 - 1),
    "double": st.floats(),
    "decimal(38,9)": st.integers(1 - 10**38, 10**38 - 1).map(lambda n: Decimal(f"{n}e-9")),
    "decimal(10,2)": st.integers(1 - 10**10, 10**10 - 1).map(lambda n: Decimal(f"{n}e-2")),
    "boolean": st.booleans(),
    "date": st.dates(),
    "time": st.times(),
    "datetime": st.datetimes(),
    "timestamp": st.datetimes(timezones=st.just(UTC)),
    "binary": st.binary(max_size=4),
}
UNPADDED = st.text(st.characters(exclude_characters=" \r\n", codec="utf-8"), min_size=1, max_size=8)


@pytest.mark.usefixtures("folder")
@pytest.mark.parametrize(
    "name", ["t.json", "t.jsonl.zst", "t.parquet", "t.avro", "t.xlsx", "t.txt.gz"]
)
@settings(max_examples=40)
@given(data=st.data())
def test_a_table_comes_back_the_same(name, data):
    fixed = "txt" in name
    values = VALUES | ({"string": UNPADDED} if fixed else {})
    drawn = data.draw(st.lists(st.sampled_from(list(VALUES)), min_size=1, max_size=6))
    types = {"id": "long"} | {f"c{at}": kind for at, kind in enumerate(drawn)}
    schema = Schema(with_type(Column(column), kind) for column, kind in types.items())
    cells = st.tuples(st.just(1), *(st.none() | values[kind] for kind in drawn))
    rows = pl.DataFrame(data.draw(st.lists(cells, min_size=1)), schema.dtypes, orient="row")
    widths = {f"width__{column}": 41 for column in types if fixed}
    stated = {} if name in ("t.parquet", "t.avro") else {f"type__{c}": t for c, t in types.items()}
    write(name, rows, schema, **widths)
    back = read(name, **widths, **stated).frame
    assert back.schema == rows.schema
    assert back.equals(rows), (back.rows(), rows.rows())


@pytest.mark.usefixtures("folder")
@pytest.mark.parametrize("name", ["t.json", "t.jsonl", "t.parquet"])
def test_nested_and_json_columns_come_back_the_same(name):
    rows = pl.DataFrame({"at": [{"x": [0.1, None]}, None], "any": ['{"n":1.10}', "[true]"]})
    schema = Schema([Column("at", rows["at"].dtype), Column("any", json=True)])
    write(name, rows, schema)
    back = read(name)
    assert (back.rows, back.schema.columns) == (rows.rows(), schema.columns)


@pytest.mark.usefixtures("folder")
@pytest.mark.parametrize("name", ["t.json", "t.parquet", "t.xlsx", "t.txt"])
def test_names_that_look_like_patterns(name):
    rows = pl.DataFrame({"^b$": ["x"], "^a.*$": [2.5], "*": ["y"], "line": ["z"]})
    widths = {f"width__{column}": 4 for column in rows.columns if name == "t.txt"}
    write(name, rows, **widths)
    back = read(name, **widths)
    assert back.schema.names == rows.columns
    assert list(map(str, back.batches[0].rows.row(0))) == ["x", "2.5", "y", "z"]
