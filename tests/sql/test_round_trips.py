"""For a type that Donkey does not know to be exact, the database shows what it would store."""

import csv
import io
from decimal import Decimal

import polars as pl
import pytest

from donkey.core.errors import DataError
from tests.support.loading import loading, rows

UUID = "A0EEBC99-9C0B-4EF8-BB6D-6BB9BD380A11"
# A type, a value that it would change, and values that it at most spells another way.
CASES = [
    ("postgresql", "interval(0)", "00:00:01.7", ["1 day", "90 minutes"]),
    ("postgresql", "interval", "00:00:01.0000007", ["1.5 days"]),
    ("postgresql", "interval year", "1 year 2 months", ["24 months"]),
    ("postgresql", "timetz(0)", "10:00:00.5+01", ["10:00+01"]),
    ("postgresql", '"char"', "hello", ["h"]),
    ("postgresql", "real[]", "{16777217}", ["{0.1, 1e3, 2.50, NULL, inf, -1}"]),
    ("postgresql", "varchar(2)[]", "{abc}", ['{"ab", é}']),
    ("postgresql", "varchar(9)[]", '{"123456789 "}', ["{0.1234567}"]),
    ("postgresql", "oid", "-1", ["7"]),
    ("postgresql", "timestamp(0)[]", '{"2024-01-01 10:00:00.5"}', ["{2024-01-01T10:00}"]),
    ("postgresql", "date[]", "{2024-01-01T10:00}", ["{2024-01-01}"]),
    ("postgresql", "tsrange", "[2024-01-01T10:00+05,)", ["[2024-01-01,2024-02-01)"]),
    ("postgresql", "point", "(0.12345678901234567890,1)", ["1.0, 2"]),
    ("postgresql", "pair", "(1.005,true)", ["(1.5,true)"]),
    ("postgresql", "jsonb", '[{"a":1,"\\u0061":2}]', ['{"b":1.10,  "a":[{"a":1e2}]}']),
    ("postgresql", "uuid[]", "{x}", [f"{{{UUID}}}"]),
    ("mysql", "json", '{"n":12345678901234567890123}', ['{"b":1.10,  "a":1e2}', str(2**64 - 1)]),
    ("mysql", "json", '{"a":1,"a":2}', ['["1234567890123456789012345 é😀"]']),
    ("mysql", "float(10,2)", "12345678.91", ["12345.67", "0.1"]),
    ("mariadb", "float(10,2)", "12345678.91", ["12345.67", "16777216"]),
    ("mariadb", "double(30,2)", "12345678901234567.89", ["12345678901234.56"]),
    ("sqlite", "any", "00742", ["742", "1.5", "abc", "1-2"]),
    ("sqlite", "numeric", "1e400", ["1e3", "1.50"]),
    ("sqlite", "numeric", "1e-400", ["1e-3"]),
]


@pytest.mark.parametrize(("kind", "declared", "changed", "kept"), CASES)
def test_only_a_value_that_would_change_is_a_bad_row(
    launch, request, kind, declared, changed, kept
):
    database = request.getfixturevalue(kind)
    database.execute(*["create type pair as (n numeric(5,2), b boolean)"] * (declared == "pair"))
    database.execute(f"create table t (id integer, v {declared})")
    text = io.StringIO()
    csv.writer(text).writerows([("id", "v"), *enumerate([None, changed, *kept])])
    with pytest.raises(DataError, match="line 3"):
        launch(loading(database, text.getvalue()))
    launch(loading(database, text.getvalue(), rejects__max=1))
    assert rows(database, "id") == [(0,), *((n + 2,) for n in range(len(kept)))]


def test_any_keeps_text_in_a_strict_table(launch, sqlite):
    sqlite.execute("create table t (v any) strict")
    launch(loading(sqlite, "v\n00742\n"))
    assert rows(sqlite) == [("00742",)]


def test_any_takes_typed_numbers(launch, sqlite):
    sqlite.execute("create table t (f any, d any)")
    pl.DataFrame({"f": [0.1 + 0.2], "d": [Decimal("1.50")]}).write_parquet("in.parquet")
    launch({"input.filename": "in.parquet", "output.db.url": sqlite.url, "output.table": "t"})
    assert rows(sqlite) == [(0.1 + 0.2, 1.5)]
