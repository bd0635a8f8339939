"""A diff's changes, applied to the old table, give the new."""

import csv
from decimal import Decimal
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

KEYS = st.tuples(st.integers(-2, 2), st.sampled_from(["a", "it's", "007", "7"]))
NAMES = st.sampled_from([None, "null", "O'Brien", "D:\\new\\", "a\nb", "5% :x", "Zoë 🐴", "x", "X"])
PRICES = st.none() | st.sampled_from(["1.5", "1.50", "-3", "0.25"])
TABLES = st.dictionaries(KEYS, st.tuples(NAMES, PRICES), max_size=12)
HEADER = ["id", "code", "name", "price"]


def write(name, table):
    with Path(name).open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows([HEADER, *((*key, *row) for key, row in table.items())])


def by_value(rows):
    return {key: (name, price and Decimal(str(price))) for key, (name, price) in rows}


@pytest.mark.parametrize("by_script", [True, False], ids=["script", "table"])
@settings(max_examples=4)
@given(old=TABLES, new=TABLES)
def test_the_changes_turn_the_old_table_into_the_new(launch, database, by_script, old, new):
    database.execute(
        "drop table if exists item",
        "create table item (id integer, code varchar(9), name varchar(20), price decimal(9,2),"
        " primary key (id, code))",
    )
    write("old.csv", old)
    write("new.csv", new)
    table = {"output.db.url": database.url, "output.table": "item"}
    launch({"input.filename": "old.csv", **table})
    script = {"output.filename": "c.sql", "output.table": "item", "output.dialect": database.kind}
    job = {
        "input.filename": "new.csv",
        "garglers": "diff",
        "diff.input.db.url": database.url,
        "diff.input.table": "item",
        "diff.keys": "id,code",
        "output.mode": "changes",
        "output.keys": "id,code",
    }
    launch(job | (script if by_script else table))
    if by_script:
        database.client(Path("c.sql"))
    found = database.query("select id, code, name, price from item")
    assert by_value((tuple(row[:2]), row[2:]) for row in found) == by_value(new.items())
    assert launch(job | script).written == 0


def test_a_sqlite_datetime_equals_its_iso_text(launch, sqlite):
    sqlite.execute(
        "create table t (at datetime, seen datetime)",
        "insert into t values ('2024-01-31 10:00:00', '2024-01-31 11:00:00.000000'),"
        " ('2024-02-01 10:00:00', '2024-02-01 11:00:00')",
    )
    same, later = (
        "2024-01-31T10:00:00,2024-01-31T11:00:00",
        "2024-02-01T10:00:00,2024-02-01T12:00:00",
    )
    Path("new.csv").write_text(f"at,seen\n{same}\n{later}\n")
    older = {"diff.input.db.url": sqlite.url, "diff.input.table": "t", "diff.keys": "at"}
    launch({"input.filename": "new.csv", "garglers": "diff", "output.filename": "out.csv", **older})
    assert Path("out.csv").read_text().splitlines()[1:] == [f"{later},update"]
