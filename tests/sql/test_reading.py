"""The quick ways of reading a result, against each database's own driver."""

from contextlib import closing
from datetime import date, timedelta
from decimal import Decimal
from pathlib import Path
from random import Random

import polars as pl
import pytest
import sqlalchemy as sa

import donkey
from donkey.core.errors import DataError
from tests.support.loading import copying, reading, rows

COLUMNS = "id integer primary key, a text, n bigint, d date, m decimal(12,3), x float8, b text"
PLAIN = ["", "a", "é😀", " ", '"', ",", "#", "\\N", "\\", "\t", "\n", "NULL", "\ufeff", "0"]
# What each way must notice: control characters, its own marks, and long cells.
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
def test_mysqls_texts_come_whatever_they_hold(launch, mariadb, cell):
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


@pytest.fixture(params=["mariadb", "mysql"])
def any_mysql(request):
    return request.getfixturevalue(request.param)


def test_a_server_wide_select_limit_cuts_nothing(launch, any_mysql):
    any_mysql.execute("create table t (a integer)", "insert into t values (1), (2), (3)")
    any_mysql.execute("create table a (a integer)", "set global sql_select_limit = 1")
    try:
        launch(copying(any_mysql, any_mysql, input__table="t", table="u"))
    finally:
        any_mysql.execute("set global sql_select_limit = default")
    assert rows(any_mysql, table="u") == [(1,), (2,), (3,)]


@pytest.mark.parametrize(
    "cell", ["f", "coalesce(f, f)", "ifnull(f, f)", "if(1, f, f)", "max(f)", "(select f from t)"]
)
@pytest.mark.parametrize(("declared", "value"), [("bit(1)", 1), ("bit(16)", 12594)])
def test_an_expression_of_bits_is_their_number(launch, any_mysql, cell, declared, value):
    any_mysql.execute(f"create table t (f {declared})", f"insert into t values ({value})")
    assert read(launch, any_mysql, f"select {cell} v from t") == [(value,)]


def test_mysqls_types_are_told_without_a_row(launch, any_mysql):
    types = {
        "bigint": pl.Int64,
        "bigint unsigned": pl.UInt64,
        "decimal(10,2)": pl.Decimal(10, 2),
        "decimal(10,2) unsigned": pl.Decimal(10, 2),
        "decimal(38,0)": pl.Decimal(38, 0),
        "varbinary(3)": pl.Binary,
        "blob": pl.Binary,
        "point": pl.Binary,
        "varchar(3) collate utf8mb4_bin": pl.String,
        "enum('a')": pl.String,
    }
    columns = ", ".join(f"c{at} {declared}" for at, declared in enumerate(types))
    any_mysql.execute(f"create table t ({columns})")
    assert read(launch, any_mysql, "select * from t") == []
    assert pl.read_parquet("out.parquet").dtypes == list(types.values())


def test_a_tinyint_that_is_no_boolean_offers_its_type(launch, any_mysql):
    any_mysql.execute("create table t (v tinyint(1))", "insert into t values (2)")
    with pytest.raises(DataError, match=r"input\.type\.v=long") as failure:
        read(launch, any_mysql, "select v from t")
    assert "input.null" not in str(failure.value)


@pytest.mark.parametrize("declared", ["integer", "real", "decimal(5,2)", "boolean", "numeric"])
def test_text_in_a_sqlite_union_stays_text(launch, sqlite, declared):
    sqlite.execute(f"create table t (n {declared}, s text)", "insert into t values (1, '007')")
    sqlite.execute("create view v as select n from t union all select s from t")
    for sql in ("select n from t union all select s from t", "select * from v"):
        assert read(launch, sqlite, sql)[1] == ("007",)


@pytest.mark.parametrize("declared", ["timestamptz", "timestamp", "date"])
def test_infinity_may_stand_for_null(launch, postgresql, declared):
    sql = f"select unnest(array['infinity', '-infinity']::{declared}[]) v"
    with pytest.raises(DataError, match=r"input\.null=infinity\b"):
        read(launch, postgresql, sql)
    assert read(launch, postgresql, sql, null="infinity,-infinity") == [(None,), (None,)]


def check_that_the_bytes_are_rejected(launch, database):
    keys = reading(database, "select * from t order by id", rejects__max=1)
    launch(keys | {"rejects.filename": "rejects.csv"})
    assert Path("out.csv").read_text() == "id,v\n1,a\n3,\n"
    assert "\\x6109e9" in Path("rejects.csv").read_text()
    with pytest.raises(DataError, match="row 2, column v: its text is not UTF-8"):
        launch(reading(database, "select * from t order by id"))


@pytest.mark.parametrize(
    ("kind", "declared", "broken"),
    [
        ("sqlite", "text", "cast(x'6109e9' as text)"),
        ("mariadb", "text character set ascii", "x'6109e9'"),
    ],
)
def test_text_that_is_not_utf8_is_a_bad_row(launch, request, kind, declared, broken):
    database = request.getfixturevalue(kind)
    database.execute(f"create table t (id integer, v {declared})")
    database.execute(f"insert into t values (1, 'a'), (2, {broken}), (3, null)")
    check_that_the_bytes_are_rejected(launch, database)


@pytest.mark.parametrize("driver", ["psycopg", "psycopg2"])
def test_so_it_is_where_postgresql_checks_no_encoding(launch, postgresql, driver):
    pytest.importorskip(driver)
    postgresql.execute(f"create database raw_{driver} template template0 encoding 'SQL_ASCII'")
    database = type(postgresql)(postgresql.server, f"raw_{driver}")
    database.url = database.url.replace("://", f"+{driver}://")
    database.execute("create table t (id integer, v text)")
    database.execute(r"insert into t values (1, 'a'), (2, E'a\t\xe9'), (3, null)")
    check_that_the_bytes_are_rejected(launch, database)


def test_mysqls_other_character_sets_are_converted(launch, any_mysql):
    any_mysql.execute("create table t (a text charset latin1, b text charset utf16, j json)")
    any_mysql.execute("""insert into t values ('é€', '😀', '["é😀"]')""")
    assert read(launch, any_mysql, "select * from t") == [("é€", "😀", '["é😀"]')]


@pytest.mark.parametrize(
    "sql",
    [
        "select a, b from t order by b desc",
        "select a, max(b) b from t group by a order by b desc",
        "select distinct a, b from t order by 2 desc",
        "select a, b from t where a < 50 union select a, b from t where a >= 50 order by b desc",
        "select a, row_number() over (order by a) n from t order by b desc",
        "with c as (select * from t) select * from c order by b desc limit 70",
        "select * from sorted",
    ],
)
def test_mysql_keeps_a_querys_order(launch, any_mysql, sql):
    values = ", ".join(f"({n}, '{n * 37 % 101}')" for n in range(100))
    any_mysql.execute("create table t (a integer primary key, b text)")
    any_mysql.execute(f"insert into t values {values}")
    any_mysql.execute("create view sorted as select * from t order by b desc")
    assert read(launch, any_mysql, sql) == any_mysql.query(sql)


@pytest.mark.parametrize("kind", ["mariadb", "mysql"])
def test_a_long_table_is_read_whole_by_ranges_of_its_key(new_database, kind):
    source = new_database(kind)
    source.execute("create table t (a bigint, b int, day date, note longtext, primary key (a, b))")
    notes = [None, "", "a\tb\n\\N", "ÿ😀"]
    rows = [(n // 3 - 500, n, None, notes[n % 4]) for n in range(6000)]
    # Together they are too long to be joined.
    rows += [(9000, n, None, "x" * 3_000_000) for n in range(3)]
    for wanted in (rows[:6000], rows):
        source.execute("delete from t")
        with closing(source.connect()) as connection:
            connection.cursor().executemany("insert into t values (%s, %s, %s, %s)", wanted)
        target = new_database("sqlite")
        donkey.copy(source.url, target.url)
        assert target.query("select * from t order by a, b") == wanted


@pytest.mark.parametrize("key", ["int", "bit(16)", "bigint unsigned"])
def test_ranges_keep_bytes_and_the_keys_order(launch, any_mysql, key):
    any_mysql.execute(
        f"create table t (a {key}, b varchar(9), data blob, primary key (a, b))"
        " partition by key (a) partitions 3"
    )
    blobs = [None, b"", b"\\N", bytes(range(256))]
    rows = [(n // 2, "\tz"[n % 2], blobs[n % 4]) for n in range(2500)]
    with closing(any_mysql.connect()) as connection:
        connection.cursor().executemany("insert into t values (%s, %s, %s)", rows)
    keys = {"input.db.url": any_mysql.url, "input.table": "t", "input.order": "key"}
    launch(keys | {"output.filename": "out.parquet"})
    assert pl.read_parquet("out.parquet").rows() == rows


def test_sorting_a_range_cuts_no_value_to_its_declared_width(launch, mariadb):
    mariadb.execute(
        "create table t (a int primary key, v double)",
        "insert into t select seq, -1.2345678901234567e-15 from seq_1_to_1100",
    )
    engine = sa.create_engine(mariadb.url.replace(":", "+pymysql:", 1) + "&charset=latin1")
    keys = {"input.table": "t", "input.order": "key", "output.filename": "out.parquet"}
    launch(keys, input_db=engine)
    engine.dispose()
    assert pl.read_parquet("out.parquet").rows() == mariadb.query("select * from t")


def test_a_long_text_of_many_lines_is_not_escaped_by_the_server(launch, mariadb):
    """That would take it minutes."""
    mariadb.execute(
        "create table t (a int primary key, v mediumtext)",
        "insert into t select seq, repeat(char(10), if(seq = 9, 4e6, 1)) from seq_1_to_1100",
        "set global max_statement_time = 30, global max_allowed_packet = 1 << 30",
    )
    try:
        launch({"input.db.url": mariadb.url, "input.table": "t", "output.filename": "out.parquet"})
    finally:
        mariadb.execute("set global max_statement_time = 0, global max_allowed_packet = default")
    assert pl.read_parquet("out.parquet").rows() == mariadb.query("select * from t")


@pytest.mark.parametrize("mode", ["ORACLE", "EMPTY_STRING_IS_NULL", "ANSI,NO_BACKSLASH_ESCAPES"])
def test_null_is_told_from_empty_in_any_sql_mode(launch, mariadb, mode):
    mariadb.execute(
        "create table t (a int primary key, b varbinary(9), c varchar(9))",
        "insert into t values (1, null, null), (2, '', ''), (3, x'5c', x'5c')",
    )
    url = f"{mariadb.url}&sql_mode={mode}"
    launch({"input.db.url": url, "input.table": "t", "output.filename": "out.parquet"})
    assert pl.read_parquet("out.parquet").rows() == mariadb.query("select * from t")


def test_a_row_may_be_longer_than_mysqls_packets(launch, mariadb):
    long = "repeat(char(10), @@max_allowed_packet * 0.6)"
    sql = f"select {long} a, 1 n, convert({long} using utf8mb4) b"
    assert read(launch, mariadb, sql) == mariadb.query(sql)
