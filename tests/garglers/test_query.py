import tempfile
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from pathlib import Path

import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from donkey import (
    Collector,
    ConfigError,
    DataError,
    DonkeyError,
    QueryGargler,
    Specification,
    Trebuchet,
)
from donkey.garglers.query import engine
from donkey.launch.previewing import make_preview

SALES = """\
ID,ZIP,SHOP,AMOUNT,DAY,AT,NOTE,DOC
1,00742,a,9,2024-01-31,2024-01-31T23:30:00-02:00,n/a,"{""p"":1.10}"
2,742,a,10.10,2024-02-01,2024-02-01T00:30:00Z,10,"{""p"":10}"
10,9,b,-0.5,2024-02-15,2024-02-15T08:00:00Z,9,"{""p"":2}"
9,,b,,2023-12-01,2023-12-01T08:00:00Z,,
"""
JOB = {"input.filename": "sales.csv", "garglers": "query", "output.filename": "out.csv"}
SHOPS = {"query.table.shops.filename": "shops.csv"}


@pytest.fixture(autouse=True)
def files(folder):
    Path("sales.csv").write_text(SALES)
    Path("shops.csv").write_text("SHOP,ID,RATE\na,1,0.125\nb,2,100\n")


@pytest.fixture
def query(launch):
    """The result's rows, with a space between them."""

    def query(sql, keys=None):
        launch(JOB | {"query.sql": sql} | (keys or {}))
        return " ".join(Path("out.csv").read_text().splitlines()[1:])

    return query


@pytest.mark.parametrize(
    ("sql", "expected"),
    [
        ("select sum(amount), max(amount), min(amount), count(*) from rows", "18.60,10.10,-0.5,4"),
        ("select count(*) from rows", "4"),
        ("select zip, amount from rows order by amount desc", "742,10.10 00742,9 9,-0.5 ,"),
        ("select id from rows order by 1", "1 2 9 10"),
        ("select id, shop from rows order by all desc", "10,b 9,b 2,a 1,a"),
        ("select * rename (id as n) from (select id from rows) order by n", "1 2 9 10"),
        ("select contains(id, '0'), len(id), id[1] from rows where id = 10", "true,2,1"),
        ("select x from (select id as x, * from rows) order by x", "1 2 9 10"),
        ("with t(x) as (select id from rows) select max(x) from t", "10"),
        ("select r.* from (select id from rows) r join rows using (id) order by 1", "1 2 9 10"),
        ("select shop, max(id) as id from rows group by all order by id desc", "b,10 a,2"),
        ("select shop from rows group by 1 order by sum(amount)", "b a"),
        ("select id, 0, count(*) from rows group by all order by id desc limit 2", "10,0,1 9,0,1"),
        ("select *, count(*) from (select id from rows) group by all order by 1 limit 1", "1,1"),
        (
            "select to_char(day, 'YY{MM}'), avg(amount), max(id) from rows group by all order by 1",
            "23{12},,9 24{01},9,1 24{02},4.8,10",
        ),
        ("select bool_or(x) from (select left(id, 0) || 'no' x from rows)", "false"),
        ("select avg(id) as id from rows group by shop having id = 1.5", "1.5"),
        ("select id from rows where amount > 9 or amount < '-0.499'", "2 10"),
        ("select id from rows where zip = '742'", "2"),
        ("select id from rows where zip = 742", "1 2"),
        ("select id from rows where id between 2 and 9 and id in (2, 10)", "2"),
        ("select id from rows where amount > id", "1 2"),
        ("select count(distinct zip) from rows", "3"),
        ("select left(zip, id), zip[1:3], length(zip) from rows limit 1", "0,007,5"),
        ("select id from rows order by note", "10 2 1 9"),
        ("select sum(note) from rows where note <> 'n/a'", "19"),
        ("select id from rows where note <> 'n/a' and note > 9", "2"),
        ("select sum(nullif(note, 'n/a')), max(trim(id)) from rows", "19,10"),
        ("select coalesce(zip, 0) from rows", "00742 742 9 0"),
        ("select sum(coalesce(amount, 0.125)) from rows", "18.725"),
        ("select sum(case when shop = 'a' then amount else 0 end) from rows", "19.10"),
        ("select sum(replace(amount, '-', '')), max(replace(id, 'x', '')) from rows", "19.6,10"),
        ("select greatest(id, amount) from rows", "9.00 10.10 10.00 9.00"),
        ("select arg_max(zip, id), string_agg(id, '|' order by id) from rows", "9,1|2|9|10"),
        ("select distinct on (shop) id from rows order by shop, id desc", "2 10"),
        ("select distinct on (1) shop s, id * 2 as id from rows order by s, id desc", "a,4 b,20"),
        ("select distinct on (shop) * exclude (doc) from rows order by day desc limit 1",
         "10,9,b,-0.5,2024-02-15,2024-02-15T08:00:00Z,9"),
        ("select id from rows qualify rank() over (order by id desc) = 1", "10"),
        ("select sum(id) over w, max(id) over w from rows window w as (order by id) order by id",
         "1,1 3,2 12,9 22,10"),
        ("select id from rows where amount = (select max(amount) from rows)", "2"),
        ("select id from rows r where id >= (select max(id) from rows where shop = r.shop) "
         "order by id", "2 10"),
        ("select id from rows where id in (select amount + 0 from rows)", "9"),
        ("select count(*) from rows a join rows b on a.id < b.id", "6"),
        ("select id from rows union select amount from rows where id < 3 order by 1",
         "1 2 9 10 10.10"),
        ("with recursive n(i) as (select 1 union all select i + 1 from n where i < 3) from n",
         "1 2 3"),
        ("pivot (select shop, id % 2 as odd, amount from rows) on shop using sum(amount) "
         "order by odd", "0,10.10,-0.50 1,9.00,"),
        ("pivot rows on shop in ('a'), year(day) using max(amount) group by note order by note",
         "9,, 10,,10.10 n/a,,9 ,,"),
        ("select max(value) from (unpivot rows on id, amount)", "10.10"),
        # What DuckDB would round.
        ("select avg(amount), median(amount), median(id), 7 / 2 from rows", "6.2,9,5.5,3.5"),
        ("select amount / 4, amount // 2, amount * amount from rows where id = 2",
         "2.525,5,102.0100"),
        ("select round(avg(id), 2), sum(id) / count(*) * 2 from rows", "5.50,11"),
        ("select median(x) from (values (123456789012345.01), (923456789012345.02)) t(x)",
         "523456789012345.015"),
        ("select sum(x) from (values (9223372036854775807), (1)) t(x)", "9223372036854775808"),
        ("select coalesce(0.555, sum(id)), sum(id) % 0.7 from rows", "0.555,0.3"),
        ("select sum(id) from rows union all select 0.5 order by 1", "0.5 22.0"),
        ("select 1.555 in (select 1.56::decimal(38,2)), 1.55 = '1.554'", "false,false"),
        ("select try_cast(amount as int), amount::decimal from rows where id < 3", "9,9.00 ,10.10"),
        ("select doc->>'p', doc->'$.p' from rows order by 1 limit 3", "1.10,1.10 2,2 10,10"),
        ("select sum(doc->>'p') from rows", "13.1"),
        ("select max(doc->'p'), sum(doc->'p') from rows where (doc->'p') > 1.1", "10,12"),
        # Dates.
        ("select strftime(day, '%Y-%m') m, sum(id) from rows group by m order by m",
         "2023-12,9 2024-01,1 2024-02,12"),
        ("select date_trunc('month', day), count(*) from rows group by 1 order by 2 desc "
         "limit 1", "2024-02-01,2"),
        ("select substr(day, 1, 7), day + 1 from rows limit 1", "2024-01,2024-02-01"),
        ("select id from rows where day >= date '2024-02-01' and day < '2024-02-15 10:00'", "2 10"),
        ('select max("at") from rows where id < 3', "2024-01-31T23:30:00-02:00"),
        ('select "at"::date, "at" - day::timestamptz from rows limit 1', "2024-02-01,P1DT1H30M"),
        ("select id from rows order by id::varchar", "1 10 2 9"),
    ],
)  # fmt: skip
def test_untyped_text_gives_right_answers(query, sql, expected):
    assert query(sql) == expected


def test_a_sort_changes_no_value_and_counts_no_row_twice(launch):
    report = launch(JOB | {"query.sql": "from rows order by id;"})
    lines = SALES.splitlines()
    assert Path("out.csv").read_text().splitlines() == [lines[at] for at in (0, 1, 2, 4, 3)]
    assert (report.read, report.added, report.filtered, report.written) == (4, 0, 0, 4)


def test_counts_and_names(launch):
    report = launch(JOB | {"query.sql": "select shop, sum(amount) from rows group by 1"})
    assert Path("out.csv").read_text().startswith("SHOP,sum(amount)\n")
    assert (report.read, report.added, report.filtered, report.written) == (4, 0, 2, 2)


def test_further_tables(query):
    sql = "select sum(amount * rate) from rows join shops using (shop)"
    assert query(sql, SHOPS) == "-47.61250"
    typed = SHOPS | {"query.table.shops.type.ID": "long"}
    assert query("select rate from rows join shops using (id) order by 1", typed) == "0.125 100"
    assert query("select count(*) from rows r join shops s on r.amount = s.id", typed) == "0"
    with pytest.raises(ConfigError, match="can't be joined by using"):
        query("from (select amount as id from rows) join shops using (id)", typed)


def test_the_inputs_spellings_hold(query):
    Path("sales.csv").write_text("N;D\n1.200,5;31/01/2024\n9,25;01/02/2024\n")
    keys = {"input.decimal": ",", "input.thousands": ".", "input.format.D": "%d/%m/%Y"}
    assert query("select sum(n), max(n), max(d) from rows", keys) == '1209.75,"1.200,5",01/02/2024'


@pytest.mark.parametrize("zone", ["", "Z"])
def test_nanoseconds_are_ordered(query, zone):
    late, early = f"2024-01-31 09:00:00.0000002{zone}", f"2024-01-31T09:00:00.0000001{zone}"
    Path("sales.csv").write_text(f"D,N\n{late},1\n{early},2\n")
    assert query("select max(d), max(year(d)) from rows") == f"{late},2024"


def test_dates_in_doubt_are_not_ordered_as_text(query):
    Path("sales.csv").write_text("D\n03/01/2024\n01/02/2024\n")
    with pytest.raises(DataError, match=r"(?s)line 2, column D.*input.format.D"):
        query("select max(d) from rows")


@pytest.mark.parametrize(("zone", "hour"), [("Europe/Paris", "1,30"), ("+05:30", "6,0")])
def test_the_inputs_time_zone_holds(query, zone, hour):
    sql = 'select hour("at"), minute("at") from rows where id = 2'
    assert query(sql, {"input.timezone": zone}) == hour


@pytest.mark.parametrize(
    ("sql", "message"),
    [
        ("select sum(note) from rows", 'sales.csv, line 2, column NOTE: "n/a" is not a number'),
        ("select amount::int from rows", "10.10"),
        ("select 2.75::bigint", "2.75"),
        ("select trunc(2.75e0, 1)::bigint", "2.7"),
        ("select '2.75'::bigint", "2.75"),
        ("select id / 0 from rows", "by zero"),
        ("select id::double / 0 from rows", "by zero"),
        ("select id * 9223372036854775807 from rows", "Overflow"),
        ("select interval 1 month", "holds months"),
    ],
)
def test_a_result_is_exact_or_the_job_fails(query, sql, message):
    with pytest.raises(DataError, match=message):
        query(sql)
    assert not Path("out.csv").exists()


@pytest.mark.parametrize(
    ("sql", "message"),
    [
        ("from 'shops.csv'", "there is no table"),
        ("from read_csv('shops.csv')", "read_csv is refused"),
        ("select (select count(*) from read_text('shops.csv'))", "read_text is refused"),
        ("from query('select 1')", "query is refused"),
        ("from (with \"shops.csv\" as (select 1) select 1), 'shops.csv'", "disabled|not exist"),
        ("copy rows to 'x.csv'", "one select"),
        ("select 1; select 2", "one select"),
        ("install httpfs", "one select"),
        ("with gone as (delete from rows returning *) from gone", "one select"),
        ("", "one select"),
        ("selec 1", "syntax error"),
        ("select amont from rows", "amont"),
        ("select id, id from rows", "two columns"),
        ("select json_object('a', 1.10)", "could change the numbers"),
        ("select max(columns(*)) from rows", "Name each column"),
    ],
)
def test_refusals(query, sql, message):
    with pytest.raises(ConfigError, match=f"(?s)query.sql.*({message})"):
        query(sql)


def test_typed_values_pass_unchanged():
    frame = pl.DataFrame(
        {
            "text": ["10", "9"],
            "fine": pl.Series([Decimal("1.5"), None], dtype=pl.Decimal(38, 20)),
            "day": [date(2024, 1, 31), None],
            "at": pl.Series([1, 2], dtype=pl.Datetime("ns", "UTC")),
            "local": [datetime(2024, 1, 1, 1, tzinfo=UTC).replace(tzinfo=None), None],
            "time": [time(1, 2, 3, 4), None],
            "span": [timedelta(days=40, microseconds=1), None],
            "^a*$": [[{"x": 1.5}], None],
            "bytes": [b"\0", None],
        }
    )
    got = Collector()
    step = QueryGargler(sql="from rows order by text")
    Trebuchet().launch(Specification({}), slurper=frame, gargler=step, spitter=got)
    assert got.frame.schema == frame.schema
    assert got.frame.equals(frame)


@settings(max_examples=10)
@given(st.lists(st.decimals(-(10**20), 10**20, places=6).map(Decimal.normalize), min_size=1))
def test_sums_and_order_agree_with_python(query, numbers):
    Path("sales.csv").write_text("N,M\n" + "".join(f"{n},x\n" for n in numbers))
    rows = [
        row.split(",") for row in query("select n, sum(n) over () from rows order by n").split()
    ]
    assert [Decimal(n) for n, _ in rows] == sorted(numbers)
    assert Decimal(rows[0][1]) == sum(numbers)


def test_a_late_row_may_have_the_most_places(query):
    Path("sales.csv").write_text("N,M\n" + "1.5,x\n" * 100_000 + "100.005,x\n")
    assert query("select sum(n), max(n) from rows") == "150100.005,100.005"


def test_no_rows(query):
    Path("sales.csv").write_text("N,D\n")
    assert query("select count(*), sum(n), max(year(d)) from rows") == "0,,"
    assert query("select n from rows order by n") == ""
    assert Path("out.csv").read_text() == "N\n"
    Path("none.json").write_text("[]")
    assert query("select count(*), sum(n) from rows", {"input.filename": "none.json"}) == "0,"


def test_it_spills_and_leaves_nothing(launch, folder, monkeypatch):
    (folder / "tmp").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(folder / "tmp"))
    numbers = pl.int_range(600_000, eager=True).shuffle(1)
    pl.DataFrame({"N": numbers}).with_columns(T=pl.lit("x" * 300)).write_csv("sales.csv")
    launch(JOB | {"query.sql": "from rows order by n", "query.memory": "200MB"})
    assert pl.read_csv("out.csv")["N"].equals(numbers.sort())
    assert not list((folder / "tmp").iterdir())


def test_work_that_cannot_spill_gets_more_memory_unless_a_limit_is_stated(query, monkeypatch):
    monkeypatch.setattr(engine, "BYTES_PER_THREAD", 2_000_000)
    sql = "select len(list(range)) from range(3000000)"
    assert query(sql) == "3000000"
    with pytest.raises(DonkeyError, match=r"set query\.memory"):
        query(sql, {"query.memory": "8MB"})


def test_a_later_diff_deletes_nothing_once_a_row_was_rejected(query):
    Path("old.csv").write_text("ID\n1\n2\n10\n9\n")
    keys = {"garglers": "query,diff", "diff.keys": "ID", "diff.input.filename": "old.csv"}
    keys |= {"input.type.NOTE": "long", "rejects.max": "1"}
    assert query("select id from rows", keys) == ""
    assert query("select id from rows", keys | {"input.null": "n/a"}) == ""
    assert query("select id from rows where id > 1", keys | {"input.null": "n/a"}) == "1,delete"


def test_query_and_check_under_tables_in_a_dry_run_and_in_a_preview(launch):
    Path("in").mkdir()
    Path("in/a.csv").write_text("N,M\n9,x\n10,y\n9,z\n")
    Path("in/b.csv").write_text("N,M\n1,x\n")
    keys = {"garglers": "check,query", "check.unique": "N", "rejects.max": "1"}
    keys |= {"query.sql": "select sum(n) as total from rows"}
    folders = {"tables": "*", "input.dirname": "in", "output.dirname": "out", "output.ext": "csv"}
    assert launch(keys | folders, dry_run=True).written == 2
    assert not Path("out").exists()
    assert "bad rows of a by rule of check: unique 1" in launch(keys | folders).notes
    assert [Path(f"out/{name}.csv").read_text() for name in "ab"] == ["total\n19\n", "total\n1\n"]
    preview = make_preview(Specification(JOB | keys | {"input.filename": "in/a.csv"}), 5)
    assert (preview.rows.rows(), [row.line for row in preview.bad]) == ([(19,)], [4])


@pytest.mark.parametrize("day", ["2024-02-30", "0000-00-00", "0000-00-00 00:00:00"])
def test_a_day_that_does_not_exist_is_named_or_can_be_left_out(query, day):
    Path("sales.csv").write_text(f"DAY\n2024-01-31\n{day}\n")
    with pytest.raises(DataError, match=r"(?s)line 3, column DAY.*input\.type\.DAY"):
        query("select year(day) from rows")
    assert query(f"select year(day) from rows where day <> '{day}'") == "2024"


@pytest.mark.parametrize(
    ("low", "high"), [("9,5", "10,1"), ("2,000.00", "10,000.00"), ("$9", "$10"), ("9 %", "10 %")]
)
def test_formatted_numbers_are_never_ordered_as_text(query, low, high):
    Path("sales.csv").write_text(f'N\n"{low}"\nn/a\n"{high}"\n')
    for sql in ("select max(n) from rows", "from rows where n > '5'"):
        with pytest.raises(DataError, match="line 2, column N"):
            query(sql)


@pytest.mark.parametrize(
    ("format", "text", "expected"),
    [
        ("%d/%m/%Y %R", "31/01/2024 09:30", "9"),
        ("%d/%m/%Y %-H.%M", "31/01/2024 9.30", "9"),
        ("%d/%m/%Y %r", "31/01/2024 09:30:00 PM", "21"),
        ("%d/%m/%Y %X %Z", "31/01/2024 09:30:00 +02:00", "7"),
    ],
)
def test_any_directive_may_give_a_time_of_day(query, format, text, expected):
    Path("sales.csv").write_text(f"D\n{text}\n")
    assert query("select hour(d) from rows", {"input.format.D": format}) == expected
    by_map = {"garglers": "map,query", "map.sql.H": f"hour(strptime(D, '{format}'))"}
    assert query("select h from rows", by_map) == expected
