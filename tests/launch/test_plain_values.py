"""Tables, iterables and functions where parts go, and the Collector."""

import sqlite3
from contextlib import closing
from datetime import UTC, date, datetime
from decimal import Decimal
from itertools import count
from pathlib import Path
from types import MappingProxyType

import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from donkey import (
    Collector,
    ConfigError,
    DataError,
    LookupGargler,
    Specification,
    Trebuchet,
    Wirer,
    strand,
    wire,
)
from donkey.slurpers import rows as rows_module

ROWS = [{"ID": "007", "open": 1}, {"ID": None, "open": 2}]


@pytest.fixture
def collect(launch):
    def collect(rows, keys=None, **slots):
        got = Collector()
        launch(keys or {}, slurper=rows, spitter=got, **slots)
        return got

    return collect


@pytest.mark.parametrize(
    "make",
    [
        *(list, tuple, iter, pl.DataFrame, pl.LazyFrame, pd.DataFrame, pa.Table.from_pylist),
        pa.RecordBatch.from_pylist,
        lambda rows: pa.Table.from_pylist(rows).to_reader(1),
        lambda rows: map(MappingProxyType, rows),
    ],
)
def test_rows_of_every_kind_take_the_common_keys(collect, make):
    assert collect(make(ROWS)).rows == ROWS
    keys = {"input.type.id": "long", "input.max_rows": 1, "input.line_column": "AT"}
    assert collect(make(ROWS), keys).rows == [{"ID": 7, "open": 1, "AT": 1}]


def test_later_keys_and_wider_types_are_kept(collect, monkeypatch):
    monkeypatch.setattr(rows_module, "MAPPING_BATCH_CELLS", 1)
    got = collect([{"A": 1, "B": None}, {"A": 2.75, "B": 7}, {"C": date(2024, 1, 31), "B": "n/a"}])
    assert got.rows == [
        {"A": 1, "B": None, "C": None},
        {"A": 2.75, "B": 7, "C": None},
        {"A": None, "B": "n/a", "C": date(2024, 1, 31)},
    ]
    assert got.frame["B"].to_list() == [None, "7", "n/a"]


def test_an_endless_generator_of_one_dict_on_the_launching_thread(collect):
    def numbers(database):
        row = {}
        for n in count():
            (row["N"],) = database.execute("select ?", [n]).fetchone()
            yield row

    with closing(sqlite3.connect(":memory:")) as database:
        got = collect(numbers(database), {"input.max_rows": 3})
    assert got.rows == [{"N": 0}, {"N": 1}, {"N": 2}]


@pytest.mark.parametrize("rows", [[], iter([]), pl.DataFrame()])
def test_no_rows(collect, rows):
    got = collect(rows, {"garglers": "filter", "filter.where": "ANY_NAME = 'x'"})
    assert got.rows == []


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ((1, 2), "row 2: the tuple .* is not a mapping"),
        ({"A": object()}, "row 2, column A: the object"),
        ({"A": 10**50}, "row 2, column A: the int"),
        ({1: 2}, "row 2: .* as a column's name"),
    ],
)
def test_a_bad_row_is_named(collect, row, message):
    with pytest.raises(DataError, match=message):
        collect([{"A": 1}, row])


def test_pandas_keeps_every_value(collect):
    frame = pd.DataFrame(
        {
            "KEY": [1, 2],
            "BIG": pd.array([2**60 + 1, None], "Int64"),
            "MIXED": [2**60 + 1, "n/a"],
            "PRICE": [Decimal("1.50"), float("nan")],
            "KIND": pd.Categorical(["a", None]),
            "AT": pd.to_datetime(["2024-01-31 01:00+01:00", None]),
            0: pd.PeriodIndex(["2024-01", None], freq="M"),
        }
    ).set_index("KEY")
    first, second = collect(frame).rows
    at = datetime(2024, 1, 31, tzinfo=UTC)
    assert list(first.values()) == [1, 2**60 + 1, 2**60 + 1, Decimal("1.50"), "a", at, "2024-01"]
    assert list(second.values()) == [2, None, "n/a", None, None, None, None]


def test_polars_types_reach_a_file(launch):
    frame = pl.DataFrame(
        [
            pl.Series("WIDE", [2**100], pl.Int128),
            pl.Series("KIND", ["b"], pl.Enum(["a", "b"])),
            pl.Series("NONE", [None]),
            pl.Series("OBJECT", [Decimal("1.5")], pl.Object),
            pl.Series("NESTED", [{"a": ["x"]}]),
        ]
    )
    launch({"output.filename": "out.jsonl"}, slurper=frame)
    assert Path("out.jsonl").read_text() == (
        f'{{"WIDE":{2**100},"KIND":"b","NONE":null,"OBJECT":1.5,"NESTED":{{"a":["x"]}}}}\n'
    )


def test_rows_for_a_lookup(collect):
    names = pl.DataFrame({"ID": ["007"], "NAME": ["Fred"]})
    lookup = wire(LookupGargler, "lookup", input=names)
    assert collect(ROWS[:1], {"lookup.on": "ID"}, gargler=lookup).rows[0]["NAME"] == "Fred"


def add(row, amount: int, times: int = 1):
    return {"N": row["N"] + amount * times}


def make_adder(amount: int):
    return lambda row: add(row, amount)


def test_functions_in_a_wirer():
    got = Collector()

    class Adding(Wirer):
        slurper = [{"N": 0}]  # noqa: RUF012
        gargler = strand(
            lambda row: [row, row],
            wire(lambda record: record),
            wire(add, "a", times=10),
            wire(make_adder, "b"),
        )
        spitter = got

    Trebuchet().launch(Specification({"a.amount": 2, "b.amount": 1}, Adding))
    assert got.rows == [{"N": 21}] * 2
    with pytest.raises(ConfigError, match=r"b\.amount is missing"):
        Trebuchet().launch(Specification({"a.amount": 2}, Adding))


def test_functions_by_name(launch):
    Path("plain.py").write_text(
        "def rows():\n    yield {'N': 1}\n"
        "def repeat(row, times: int):\n    yield from [row] * times\n"
        "repeat.columns = {'N': 'decimal(2,1)'}\n"
    )
    keys = {"garglers": "a", "a.gargler": "plain:repeat", "a.times": 2}
    launch(keys | {"input.slurper": "plain:rows", "output.filename": "out.csv"})
    assert Path("out.csv").read_text() == "N\n1.0\n1.0\n"


def test_a_collector_changes_only_at_a_commit(collect, launch):
    got = collect(ROWS)
    launch({}, slurper=[{"N": 1}], spitter=got, dry_run=True)
    with pytest.raises(DataError):
        launch({"input.type.N": "long"}, slurper=[{"N": "1"}, {"N": "x"}], spitter=got)
    assert got.rows == ROWS
    assert got.frame.equals(pl.DataFrame(ROWS))
