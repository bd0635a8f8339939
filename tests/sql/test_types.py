"""Values on their way into, out of and between the databases."""

from datetime import UTC, date, datetime, time
from decimal import Decimal
from pathlib import Path
from random import Random

import polars as pl
import pytest

from donkey.core.errors import DataError
from tests.support.loading import copying, json_lines, loading, reading, rows

TYPED = pl.DataFrame(
    {
        "n": [9007199254740993, None],
        "money": pl.Series([Decimal("12345678.90"), None], dtype=pl.Decimal(10, 2)),
        "x": [0.1 + 0.2, None],
        "flag": [True, None],
        "day": [date(1, 1, 1), None],
        "bytes": [b"\x00\xff\\\n", None],
    }
)


def read(launch, database, sql, **keys):
    launch(reading(database, sql, "out.parquet", **keys))
    return pl.read_parquet("out.parquet")


def load(launch, database, frame):
    frame.write_parquet("in.parquet")
    launch({"input.filename": "in.parquet", "output.db.url": database.url, "output.table": "t"})


@pytest.mark.parametrize("frame", [TYPED, TYPED.head(1)], ids=["in bulk", "one row"])
def test_typed_values_come_back_with_their_types(launch, database, frame):
    load(launch, database, frame)
    back = read(launch, database, "select * from t")
    assert (back.schema, back.rows()) == (frame.schema, frame.rows())


def test_times_come_back_unchanged(launch, database):
    clock, hour = datetime(2024, 3, 1, 12, 0, 0, 5), time(1, 2, 3, 4)
    load(launch, database, pl.DataFrame({"clock": [clock] * 2, "hour": [hour] * 2}))
    back = read(launch, database, "select * from t", input__type__clock="datetime")
    assert (back["clock"][0], str(back["hour"][0])) == (clock, str(hour))


def test_a_30_digit_decimal_is_exact(launch, database):
    digits = "1234567890123456789012345678.91"
    launch(loading(database, f"v\n{digits}\n", input__type__v="decimal(30,2)"))
    launch(reading(database, "select v from t"))
    assert Path("out.csv").read_text() == f"v\n{digits}\n"


def test_an_instant_stays_the_same_in_any_zone(launch, database):
    declared = {"postgresql": "timestamptz"}.get(database.kind, "timestamp null")
    database.execute(f"create table t (v {declared})")
    zone = {
        "postgresql": "&options=-c%20timezone%3DAsia/Tokyo",
        "mysql": "&init_command=set time_zone='%2B09:00'",
    }
    database.url += zone.get(database.kind, "")
    launch(loading(database, "v\n2024-03-01T12:00:00+05:30\n2024-03-01T06:30:00Z\n"))
    back = read(launch, database, "select v from t", input__type__v="timestamp")
    assert back["v"].to_list() == [datetime(2024, 3, 1, 6, 30, tzinfo=UTC)] * 2


@pytest.mark.parametrize(
    ("kind", "declared", "text"),
    [
        ("postgresql", "varchar(3)", "abc "),
        ("postgresql", "timestamp(0)", "2024-03-01 12:00:00.5"),
        ("postgresql", "timestamp", "2024-03-01 12:00:00+05:30"),
        ("postgresql", "smallint", "40000"),
        ("postgresql", "real", "16777217"),
        ("postgresql", "money", "1.005"),
        ("postgresql", "numeric(5,2)[]", "{1.005}"),
        ("postgresql", "uuid", "abc"),
        ("postgresql", "text", "a\0b"),
        ("postgresql", "name", "é" * 32),
        ("mariadb", "varchar(3)", "abc "),
        ("mariadb", "char(3)", "a "),
        ("mariadb", "tinytext", "x" * 255 + " "),
        ("mariadb", "set('a', 'b')", "a "),
        ("mariadb", "tinytext", "x" * 256),
        ("mariadb", "text character set latin1", "😀"),
        ("mariadb", "datetime", "2024-03-01 12:00:00.5"),
        ("mariadb", "tinyint", "300"),
        ("mariadb", "enum('a', 'b')", "1"),
        ("mariadb", "set('a', 'b')", "3"),
        ("mariadb", "time", "30:00:00.5"),
        ("mariadb", "time", "900:00:00"),
        ("mariadb", "year", "24"),
        ("mariadb", "binary(3)", "\\x01"),
        ("sqlite", "decimal(30,2)", "1234567890123456.78"),
        ("sqlite", "numeric", "0.1234567890123456789"),
        ("sqlite", "string", "007"),
        ("sqlite", "real", "NaN"),
    ],
    ids=lambda word: word[:20].replace("\0", ""),
)
def test_no_database_rounds_or_cuts(launch, request, kind, declared, text):
    database = request.getfixturevalue(kind)
    database.execute(f"create table t (id integer, v {declared})")
    with pytest.raises(DataError, match="line 3"):
        launch(loading(database, f'id,v\n1,\n2,"{text}"\n'))
    assert rows(database) == []


def test_types_that_we_lack_travel_as_text(launch, postgresql, sqlite):
    columns = "(u uuid, e mood, a text[], i interval, n numeric, j jsonb)"
    values = (
        "123e4567-e89b-12d3-a456-426614174000",
        "glad",
        '{a,"b,\\"c",NULL}',
        "P1M2DT3H",
        "1" * 50 + ".10",
        '{"a": 1.10}',
    )
    postgresql.execute("create type mood as enum ('glad')")
    postgresql.execute(f"create table s {columns}", f"create table t {columns}")
    postgresql.query("insert into s values (%s, %s, %s, %s, %s, %s)", values)
    launch(copying(postgresql, sqlite))
    assert rows(sqlite) == [values]
    launch(copying(sqlite, postgresql, input__table="t"))
    assert rows(postgresql) == rows(postgresql, table="s")


def test_a_list_goes_into_an_array(launch, postgresql):
    postgresql.execute("create table t (tags text[])")
    tags = ["a", 'b"\\,\n', None, "NULL"]
    launch(loading(postgresql, json_lines([{"tags": tags}]), "in.jsonl"))
    assert rows(postgresql) == [(tags,)]


def test_a_clock_time_is_not_shifted_between_databases(launch, postgresql, mariadb):
    postgresql.execute("create table s as select timestamp '2024-03-01 12:00' as v")
    launch(copying(postgresql, mariadb, input__timezone="Asia/Tokyo"))
    assert rows(mariadb) == [(datetime(2024, 3, 1, 12),)]


def test_mysqls_own_types(launch, mariadb):
    columns = "(b bit(9), f tinyint(1), u bigint unsigned, e enum('a''s'), y year)"
    mariadb.execute(f"create table t {columns}")
    launch(loading(mariadb, f"b,f,u,e,y\n300,true,{2**64 - 1},a's,2024\n0,5,0,,\n"))
    back = read(launch, mariadb, "select * from t", input__type__f="long")
    assert back.rows() == [(300, 1, 2**64 - 1, "a's", 2024), (0, 5, 0, None, None)]


def test_mysqls_time_holds_a_span(launch, mariadb):
    mariadb.execute("create table t (v time(1))")
    launch(loading(mariadb, "v\n-30:00:00.5\n10:30\n"))
    with pytest.raises(DataError, match=r"input\.type\.v=string"):
        read(launch, mariadb, "select v from t")
    back = read(launch, mariadb, "select v from t", input__type__v="string")
    assert back.rows() == [("-30:00:00.5",), ("10:30:00.0",)]


def test_a_zero_date_is_a_bad_row_unless_it_is_null(launch, mariadb):
    mariadb.execute("create table t (d date)", "insert into t values ('0000-00-00')")
    with pytest.raises(DataError, match=r"(?s)row 1, column d.*input\.null=0000-00-00"):
        read(launch, mariadb, "select d from t")
    assert read(launch, mariadb, "select d from t", null="0000-00-00").rows() == [(None,)]


def test_a_row_longer_than_a_packet(launch, mariadb):
    back = read(launch, mariadb, "select repeat('a', 9000000) a, repeat('b', 9000000) b, 1 c")
    assert back.rows() == [("a" * 9_000_000, "b" * 9_000_000, 1)]


@pytest.mark.parametrize(
    ("declared", "odd"),
    [
        ("integer", "2.75"),
        ("integer", "'abc'"),
        ("decimal(5,2)", "1.005"),
        ("decimal(5,2)", "1000"),
        ("decimal(5,2)", "'a'"),
        ("text", "x'00'"),
        ("text", "cast(x'ff' as text)"),
    ],
)
def test_a_sqlite_cell_of_another_type_is_a_bad_row(launch, sqlite, declared, odd):
    sqlite.execute(f"create table t (v {declared})", f"insert into t values (1), ({odd})")
    with pytest.raises(DataError, match="row 2, column v"):
        read(launch, sqlite, "select v from t")


def test_a_sqlite_expression_takes_its_type_from_all_its_rows(launch, sqlite):
    sqlite.execute("vacuum")
    numbers = "with recursive n(i) as (select 1 union all select i + 1 from n where i < 5000)"
    sql = f"{numbers} select i + 0 a, i / 3.0 b, iif(i < 5000, i, 0.1 + 0.2) c from n"
    assert read(launch, sqlite, sql).row(-1) == (5000, 5000 / 3, "0.30000000000000004")


@pytest.mark.parametrize(
    ("other", "expected"),
    [
        ("2024-01-31T10:00:00.5", datetime(2024, 1, 31, 10, 0, 0, 500_000)),
        ("2024-01-31 10:00:00Z", None),
        ("2024-01-31 10:00:00.1234567", None),
        ("2024-02-30 10:00:00", None),
        ("2024-01-31 24:00:00", None),
        ("31/01/2024", None),
    ],
)
def test_sqlites_times_are_typed_where_all_are_alike(launch, sqlite, other, expected):
    sqlite.execute(
        "create table t (v datetime)", f"insert into t values ('{other}'), ('2024-01-01 00:00:00')"
    )
    assert read(launch, sqlite, "select v from t")["v"][0] == (expected or other)


def test_an_instant_comes_back_from_sqlite_as_one(launch, sqlite):
    frame = pl.DataFrame({"v": [datetime(2024, 3, 1, 6, 30, 0, 5, UTC), None]})
    load(launch, sqlite, frame)
    assert read(launch, sqlite, "select v from t").equals(frame)


def test_sqlites_decimals_are_exact(launch, sqlite):
    texts = ["0.07", "-1234567890123.45", "12.00", "0.29", "9999999999999.99"]
    sqlite.execute("create table t (v decimal(15,2))")
    launch(loading(sqlite, "v\n" + "\n".join(texts)))
    assert read(launch, sqlite, "select v from t")["v"].cast(pl.String).to_list() == texts


def test_fine_decimals_are_exact_whoever_put_them_into_sqlite(launch, sqlite):
    random = Random(1)
    texts = [f"{random.randrange(100)}.{random.randrange(10**8):08}" for _ in range(20_000)]
    sqlite.execute("create table t (v decimal(12,8))", "create table theirs (v decimal(12,8))")
    launch(loading(sqlite, "v\n" + "\n".join(texts)))
    assert sqlite.query("select v from t") == [(float(text),) for text in texts]
    sqlite.client(".import --csv --skip 1 in.csv theirs\n")
    assert read(launch, sqlite, "select v from theirs")["v"].to_list() == list(map(Decimal, texts))


def test_a_name_like_a_pattern_is_a_name(launch, database):
    names = database.quote("^a.*$"), database.quote("^d$")
    database.execute(f"create table t ({names[0]} varchar(3), {names[1]} date)")
    launch(loading(database, "^a.*$,^d$\nabc,2024-01-31\n"))
    launch(reading(database, "select * from t", null="NA"))
    assert Path("out.csv").read_text() == "^a.*$,^d$\nabc,2024-01-31\n"


def test_a_time_may_have_a_name_like_a_pattern(launch, database):
    load(launch, database, pl.DataFrame({"^u$": [datetime(2020, 1, 1)]}))
    assert str(rows(database)[0][0]) == "2020-01-01 00:00:00"


def test_a_mysql_float_keeps_its_digits_and_the_query_its_order(launch, mariadb, postgresql):
    mariadb.execute(
        "create table s (id integer primary key, f float)",
        "insert into s values (1, 1.1234567), (2, 16777216), (3, null)",
    )
    launch(reading(mariadb, "select f from s order by id desc"))
    assert Path("out.csv").read_text().split()[-2:] == ["16777216.0", "1.1234567"]
    launch(copying(mariadb, postgresql))
    assert rows(postgresql) == [(1, 1.1234567), (2, 16777216), (3, None)]


def test_a_mysql_query_keeps_the_sessions_zone(launch, mariadb):
    mariadb.execute(
        "create table s (v timestamp(3) null)", "insert into s values (from_unixtime(60000.5))"
    )
    mariadb.url += "&init_command=set time_zone='%2B09:00'"
    back = read(launch, mariadb, "select v, date(v) d from s")
    assert back.rows() == [(datetime(1970, 1, 1, 16, 40, 0, 500_000, UTC), date(1970, 1, 2))]


def test_sqlites_money_is_a_number(launch, sqlite):
    sqlite.execute("create table t (v money)")
    launch(loading(sqlite, "v\n12.50\n"))
    assert rows(sqlite) == [(12.5,)]


def test_another_driver_gives_the_databases_types(launch, postgresql):
    pytest.importorskip("pg8000")
    load(launch, postgresql, TYPED)
    socket = postgresql.server.folder / ".s.PGSQL.5432"
    postgresql.url = f"postgresql+pg8000://postgres@/{postgresql.name}?unix_sock={socket}"
    launch({"input.db.url": postgresql.url, "input.table": "t", "output.filename": "t.parquet"})
    assert (pl.read_parquet("t.parquet").schema, pl.read_parquet("t.parquet").rows()) == (
        TYPED.schema,
        TYPED.rows(),
    )
    back = read(launch, postgresql, "select * from t")
    assert back.rows() == TYPED.rows()
