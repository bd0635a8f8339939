"""The quick ways of reading a result, against each database's own driver."""

from datetime import date, timedelta
from decimal import Decimal
from random import Random

import polars as pl
import pytest

from donkey.core.errors import DataError
from tests.support.loading import reading

COLUMNS = "id integer primary key, a text, n bigint, d date, m decimal(12,3), x float8, b text"
PLAIN = ["", "a", "é😀", " ", '"', ",", "#", "\\N", "\\", "\t", "\n", "NULL", "\ufeff", "0"]
# What each way must notice: its own marks, what looks like a packet's header, and long cells.
ODD = ["", "\r", "\x1e", "\x1f", "\x01\0\0\x02", "~odd~", "\U0010ffffa", "x" * 251, "y" * 66_000]


def read(launch, database, sql, **keys):
    launch(reading(database, sql, "out.parquet", **keys))
    return pl.read_parquet("out.parquet").rows()


def random_rows(random, pieces, count):
    def text():
        return "".join(random.choices(pieces, k=random.randrange(4)))

    makers = [
        text,
        lambda: random.choice([-(2**63), 2**63 - 1, 0, random.randrange(-999, 999)]),
        lambda: date.min + timedelta(random.randrange(3_652_059)),
        lambda: Decimal(random.randrange(1 - 10**12, 10**12)).scaleb(-3),
        lambda: random.uniform(-1, 1) * 10 ** random.randrange(-30, 30),
        text,
    ]
    return [[n, *(m() if random.random() < 0.8 else None for m in makers)] for n in range(count)]


@pytest.mark.parametrize("odd", ODD, ids=lambda text: ascii(text[:4]))
def test_any_rows_come_as_they_were_put(launch, database, odd):
    random = Random(odd)
    odd = odd.replace("\0", "") if database.kind == "postgresql" else odd
    rows = random_rows(random, PLAIN, 1500)
    for row in random.sample(rows, 3):
        row[random.choice([1, -1])] = odd
    columns = COLUMNS.replace("text", "longtext") if database.kind == "mysql" else COLUMNS
    database.execute(f"create table t ({columns})")
    marks = ", ".join(["?" if database.kind == "sqlite" else "%s"] * 7)
    put = [[str(c) if isinstance(c, date | Decimal) else c for c in row] for row in rows]
    connection = database.connect()
    cursor = connection.cursor()
    cursor.execute("begin")
    cursor.executemany(f"insert into t values ({marks})", put)
    cursor.execute("commit")
    connection.close()
    assert read(launch, database, "select * from t order by id") == list(map(tuple, rows))


@pytest.mark.parametrize(
    "cell", ["''", "null", "repeat(char(0), seq % 9)", "repeat('a', seq % 300)"]
)
def test_mysqls_packets_are_found_whatever_they_hold(launch, mariadb, cell):
    sql = f"select convert({cell} using utf8mb4) v from seq_1_to_40000"
    assert read(launch, mariadb, sql) == mariadb.query(sql)


@pytest.mark.parametrize(
    ("kind", "value"),
    [
        ("postgresql", "date 'infinity'"),
        ("postgresql", "date '0044-03-15 BC'"),
        ("postgresql", "'NaN'::numeric(5,2)"),
        ("mariadb", "date '2020-00-10'"),
    ],
)
def test_a_value_that_its_type_lacks_is_a_bad_row(launch, request, kind, value):
    with pytest.raises(DataError, match="row 1, column v"):
        read(launch, request.getfixturevalue(kind), f"select 1 n, {value} v")


def test_floats_that_are_no_numbers_are_read(launch, postgresql):
    sql = "select unnest(array['NaN', 'Infinity', '-Infinity', '5e-324', '-0']::float8[]) v"
    assert str(read(launch, postgresql, sql)) == str(postgresql.query(sql))


def test_a_date_or_a_number_may_stand_for_null(launch, database):
    database.execute(
        "create table t (d date, n integer)", "insert into t values ('1900-01-01', -1)"
    )
    assert read(launch, database, "select * from t", null="1900-01-01,-1") == [(None, None)]
