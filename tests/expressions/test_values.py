from datetime import UTC, date, datetime, timedelta
from decimal import Decimal

import polars as pl
import pytest

from donkey import ConfigError, Fault
from donkey.core.schema import Spelling
from tests.support.expressions import evaluated

ROW = {
    "NAME": "Zoë O'Brien",
    "PAY": "9000.50",
    "ZIP": "00742",
    "HIRED": "2024-01-31",
    "SEEN": "2024-01-31T23:30:00-02:00",
    "OK": "true",
    "unit price": "1.5e2",
    "JUNK": "n/a",
    "N": 7,
    "BIG": 2**63 - 1,
    "PRICE": Decimal("1.25"),
    "RATIO": 2.675,
    "DAY": date(2024, 2, 29),
    "AT": datetime(2024, 2, 29, 10, 30),
    "UTC": datetime(2024, 2, 29, 10, 30, tzinfo=UTC),
    "NONE": None,
}
COLUMNS = {name: [value, None, value] for name, value in ROW.items()}

VALUES = {
    "N // 2": Decimal(3),
    "-N div 2 * 2": Decimal(-6),
    "99999999999999999999999.99999 // 1": Decimal("99999999999999999999999"),
    "199999999999999999999999 // 100000000000000000000000": Decimal(1),
    "power(PRICE, 2)": Decimal("1.5625"),
    "power(N, 2)": 49,
    "power(N - 3, -0.5)": 0.5,
    "sqrt(N + 2) + ln(1) + exp(0) + log10(100)": 6.0,
    "cast(N as varchar(1))": "7",
    "try_cast(ZIP as varchar(4))": None,
    "date_diff('day', HIRED, DAY)": 29,
    "datediff('month', DAY, HIRED)": -1,
    "date_diff('year', '2023-12-31', HIRED)": 1,
    "last_day(HIRED + interval 1 day)": date(2024, 2, 29),
    "strftime('%Y', HIRED)": "2024",
    "strptime('03/04/2024', '%d/%m/%Y')": date(2024, 4, 3),
    "strptime(HIRED || ' 9h', '%Y-%m-%d %Hh')": datetime(2024, 1, 31, 9),
    "pay > 50000": False,
    "50000 > PAY": True,
    "PAY > '50000'": False,
    "PAY = 9000.5": True,
    "PAY = '9000.5'": False,
    "PAY > 9000.4999999999999999999999": True,
    "ZIP = 742": True,
    "ZIP = '742'": False,
    "NAME > 'M'": True,
    "NAME = JUNK": False,
    "cast(PAY as string) > ZIP": True,
    "PAY > N": True,
    "PAY > RATIO": True,
    "BIG > 0.00000000000000000000000000000001": True,
    '"unit price" + `Unit Price`': "300",
    "PAY between 9000 and 9000.5": True,
    "PAY not between 1 and 2": True,
    "PAY in (1, 9000.500)": True,
    "N in (1, null)": None,
    "N not in (1, 2)": True,
    "N in (PAY, 7)": True,
    "JUNK in ('n/a', '2024-01-31')": True,
    "HIRED in ('2024-01-31', '2024-02-01')": True,
    "NONE = 1 or true": True,
    "NONE = 1 and true": None,
    "not NONE = 1": None,
    "NONE is null and PAY * 2 is not null": True,
    "NONE is distinct from 'a'": True,
    "NONE is not distinct from null": True,
    "OK and OK = true and OK is not false": True,
    "JUNK <> 'n/a' and JUNK > 1": False,
    "JUNK = 'n/a' or JUNK > 1": True,
    "case when N = 7 then 1 else JUNK * 2 end": "1",
    "case when N = 7 then 1 when 1 / 0 > 1 then 2 end": 1,
    "case N when 1 then 'a' when 7 then 'b' end": "b",
    "case when N = 7 then 1 else 0.25 end": Decimal("1.00"),
    "case when N = 7 then PAY * 2 else 'none' end": "18001.00",
    "if(N > 9, 1)": None,
    "coalesce(NONE, ZIP, 0)": "00742",
    "coalesce(NONE, 0) + 1": "1",
    "coalesce(PRICE, '0')": Decimal("1.25"),
    "coalesce(N, N / 0)": "7",
    "coalesce(NONE, DAY)": date(2024, 2, 29),
    "nullif(JUNK, 'n/a') * 2": None,
    "nullif(ZIP, 0)": "00742",
    "least(PAY, 10000, NONE)": "9000.50",
    "greatest(N, PRICE)": Decimal("7.00"),
    "greatest(HIRED, DAY)": date(2024, 2, 29),
    "greatest(HIRED, '2025-01-01')": date(2025, 1, 1),
    "null": None,
    "0.1 + 0.2 = 0.3": True,
    "PAY * 1.1": "9900.550",
    "PRICE * PRICE": Decimal("1.5625"),
    "N + 1 - -2 * 3": 14,
    "N + null": None,
    "N / 2": "3.5",
    "PAY / 2": "4500.25",
    "2 / 3": "0.666666666666666667",
    "BIG / 2": "4611686018427387903.5",
    "(PAY / 7) * (PAY / 11) > 1000000": True,
    "-N % 4": -3,
    "mod(PAY, 7)": "5.50",
    "RATIO * 2": 5.35,
    "cast(N as double) * 7 / 49": 1.0,
    "round(PAY)": Decimal(9001),
    "round(-PRICE, 1)": Decimal("-1.3"),
    "round(PAY, 3)": Decimal("9000.500"),
    "round(PAY, -3)": Decimal(9000),
    "round(N, -1)": 10,
    "round(RATIO, 2)": 2.68,
    "floor(-RATIO)": -3.0,
    "floor(-PAY) + ceil(PRICE) + trunc(-PRICE)": Decimal(-9000),
    "abs(-PAY)": "9000.50",
    "sign(-PAY)": -1,
    "cast(ZIP as int)": 742,
    "PAY::decimal(10,2)": Decimal("9000.50"),
    "cast(ZIP as decimal)": "742",
    "try_cast(JUNK as long)": None,
    "cast(DAY as varchar)": "2024-02-29",
    "NAME like 'Z_ë%'": True,
    "NAME like 'z%'": False,
    "NAME not ilike 'zOË%'": False,
    "PAY like '9000_50' and JUNK not like 'n.a'": True,
    "'5%' like '5!%' escape '!' and '55' not like '5!%' escape '!'": True,
    r"'a\_' like 'a\\\_' escape '\' and 'a\b' like 'a\_'": True,
    "NAME like '%' || left(NAME, 2) || '%'": True,
    "upper(NAME) || '/' || lower(NAME) || N": "ZOË O'BRIEN/zoë o'brien7",
    "NAME || NONE": None,
    "concat(NONE, DAY, ' ', PAY * 2)": "2024-02-29 18001.00",
    "concat_ws('-', N, NONE, ZIP)": "7-00742",
    "trim(' ' || PAY || ' ') > 10000": False,
    "trim(leading '0' from ZIP) || rtrim(ZIP, '24')": "742007",
    "length(NAME)": 11,
    "substring(NAME from 3 for 3) || substr(NAME, -2) || substr(NAME, N)": "ë OenBrien",
    "left(NAME, 3) || right(NAME, 2) || right(NAME, 0) || left(ZIP, -3)": "Zoëen00",
    "replace(NAME, 'ë', '$1')": "Zo$1 O'Brien",
    "replace(ZIP, N, JUNK)": "00n/a42",
    "lpad(N, 4, '0') || rpad(JUNK, N, 'xy')": "0007n/axyxy",
    "split_part(HIRED, '-', 2) || split_part(HIRED, '-', -1) || split_part(ZIP, '-', 2)": "0131",
    "position('O' in NAME) + strpos(NAME, '?')": 5,
    "starts_with(NAME, 'Z') and ends_with(NAME, 'n') and not contains(NAME, '.')": True,
    "initcap('ann lee') || reverse(ZIP)": "Ann Lee24700",
    r"ZIP regexp '^\d{5}$' and regexp_like(NAME, '^z', 'i')": True,
    r"regexp_extract(HIRED, '-(\d+)-', 1)": "01",
    r"regexp_replace(HIRED, '(\d+)-(\d+)', '\2x$\1')": "01x$2024-31",
    "regexp_replace(ZIP, '0', '$', 'g')": "$$742",
    "HIRED >= '2024-01-31' and HIRED < date '2024-02-01'": True,
    "HIRED < DAY and DAY < AT and AT = UTC and DAY = '2024-02-29'": True,
    "SEEN > '2024-02-01' and SEEN = '2024-02-01T01:30:00Z' and SEEN < UTC": True,
    "DAY < '2024-02-29 00:01'": True,
    "'9:30' || substr(NAME, 99) < '10:00'": True,
    "year(HIRED) + month(DAY) + day(SEEN) + extract(hour from UTC)": 2037,
    "date_part('dow', DAY)": 4,
    "HIRED + interval 1 month": date(2024, 2, 29),
    "DAY - interval '1 year 2 days'": date(2023, 2, 26),
    "interval N day + DAY": date(2024, 3, 7),
    "DAY + 1": date(2024, 3, 1),
    "HIRED + interval 90 minutes": datetime(2024, 1, 31, 1, 30),
    "UTC + interval 1 day": datetime(2024, 3, 1, 10, 30, tzinfo=UTC),
    "DAY - HIRED": 29,
    "AT - DAY": timedelta(hours=10.5),
    "AT - DAY > interval 10 hours": True,
    "date(SEEN)": date(2024, 2, 1),
    "date_trunc('month', AT)": date(2024, 2, 1),
    "date_trunc('hour', UTC)": datetime(2024, 2, 29, 10, tzinfo=UTC),
    "strftime(HIRED, '%d/%m/%Y')": "31/01/2024",
    "HIRED < current_date and UTC < now()": True,
}


@pytest.mark.parametrize(("sql", "expected"), VALUES.items())
def test_values(sql, expected):
    first, _, last = evaluated(sql, **COLUMNS)
    assert str(first) == str(last) == str(expected)
    assert type(first) is type(expected)


@pytest.mark.parametrize(
    ("sql", "reason"),
    [
        ("JUNK > 5", 'column JUNK: "n/a" is not a number'),
        ("JUNK >= '2024-01-31'", 'column JUNK: "n/a" is not a date'),
        ("JUNK and true", "column JUNK"),
        ("left(JUNK, 1) + 1", 'key: "n" is not a number'),
        ("N // 0", "division by zero"),
        ("sqrt(-N)", "no finite result"),
        ("power(BIG, 3)", "overflow"),
        ("cast(NAME as varchar(3))", "NAME is longer than 3"),
        ("strptime(HIRED, '%d/%m/%Y')", 'key: "2024-01-31"'),
        ("PAY / 0", "key: division by zero"),
        ("N % (N - 7)", "division by zero"),
        ("RATIO / 0", "division by zero"),
        ("BIG + 1", "overflow"),
        ("BIG * BIG * BIG", "overflow"),
        ("round(BIG, -1)", "overflow"),
        ("RATIO * cast('1e308' as double)", "overflow"),
        ("cast(PAY as long)", "is not a whole number"),
        ("cast(PRICE * PRICE as decimal(10,2))", "more decimal places"),
        ("DAY + interval 8000 years", "outside the years"),
        ("DAY + BIG", "outside the years"),
        ("DAY - interval 9999 years", "outside the years"),
        ("substr(NAME, 1, -N)", "negative"),
        ("lpad(ZIP, 3)", "ZIP is longer"),
        ("lpad(ZIP, BIG)", "over 10000"),
    ],
)
def test_bad_rows(sql, reason):
    first, of_nulls, last = evaluated(sql, **COLUMNS)
    assert isinstance(first, Fault)
    assert reason in f"column {first.column}: {first.reason}"
    assert last == first
    assert of_nulls is None


@pytest.mark.parametrize(
    ("sql", "message"),
    [
        ("NMAE = 'x'", "Did you mean NAME?"),
        ('NAME = "Fred"', "single quotes: 'Fred'"),
        ("N > 1 ANDD", 'at "ANDD"'),
        ("N > 1; N < 9", "one SQL expression"),
        ("N > 50,000", "not valid SQL"),
        ("NAME = 'open", "never closed"),
        ("sum(N) > 1", "aggregate"),
        ("count(*)", "aggregate"),
        ("N in (select 1)", "subquery"),
        ("(select 1)", "subquery"),
        ("exists (select 1)", "subquery"),
        ("upper(NAME) over ()", "not supported"),
        ("N ^ 2", "not supported"),
        ("*", "not supported"),
        ("N between symmetric 1 and 2", "not supported"),
        ("substring(NAME, 1, 2, 3)", "not supported"),
        ("uper(NAME)", "Did you mean upper?"),
        ("upper(NAME, 1)", "can't take 2 arguments"),
        ("PAY > ZIP", "input.type.PAY"),
        ("PAY > if(N = 7, '100', '20')", "input.type.PAY"),
        ("least(PAY, ZIP)", "input.type.PAY"),
        ("HIRED > '31/01/2024'", "would be ordered as text"),
        ("PAY > '50,000'", "would be ordered as text"),
        ("HIRED > '2024-02-30'", "exists"),
        ("HIRED > 2024-01-31", "single quotes"),
        ("N = 'abc'", "is not a number"),
        ("DAY > 5", "does not go with"),
        ("DAY * 2", "where a number must"),
        ("1 < N < 9", "does not go with"),
        ("N and true", "where a condition must"),
        ("cast(N as nubmer)", "is not a type"),
        ("cast(NAME as char(3))", "would cut"),
        ("NAME + ' ' + ZIP", "||"),
        ("strptime(HIRED, '%!')", "%!"),
        ("regexp_like(NAME, '(')", "not a regular expression"),
        ("regexp_extract(NAME, 'a', 1)", "no group 1"),
        ("round(PAY, N)", "constant"),
        ("strftime(DAY, '%!')", "%!"),
        ("extract(yaer from DAY)", "Did you mean year?"),
        ("(" * 5000 + "1" + ")" * 5000, "nested too deeply"),
    ],
    ids=lambda text: text[:30],
)
def test_refused_before_any_row(sql, message):
    with pytest.raises(ConfigError, match=r"^key: ") as caught:
        evaluated(sql, **COLUMNS)
    assert message in str(caught.value)


@pytest.mark.parametrize("cell", ["nan", "inf", "1_000", "0x10", "12,50", "1e999", "1" * 400])
def test_only_numbers_compare_with_numbers(cell):
    assert evaluated("A > 1", A=["2", cell])[1].column == "A"


def test_subtracting_untyped_dates_names_the_key():
    (fault,) = evaluated("A - B", A=["2024-01-31"], B=["2024-01-01"])
    assert fault.hint.endswith("input.type.A=date")


def test_numbers_as_people_type_them():
    cells = [" 5 ", "+5", "5.", ".5", "5E0", "−5", "", "-0.0"]
    assert evaluated("A * 2", A=cells) == ["10", "10", "10", "1.0", "10", "-10", None, "0.0"]
    assert evaluated("A > 1", A=cells) == [True, True, True, False, True, False, None, False]


def test_a_column_is_read_as_it_is_spelt_and_a_literal_as_sql():
    german = Spelling(decimal=",", thousands=".")
    assert evaluated("A > 1.5", german, A=["1.200", "1,2"]) == [True, False]
    assert evaluated("coalesce(trim(A), 0.5) * 2", german, A=["1.200,5", None]) == ["2401.0", "1.0"]
    british = Spelling(format="%d/%m/%Y")
    assert evaluated("A = '2024-02-01'", british, A=["01/02/2024", "02/01/2024"]) == [True, False]


def test_instants_follow_the_clock_of_the_inputs_zone():
    zone = Spelling(timezone="America/New_York")
    at = [datetime(2024, 3, 10, 1, tzinfo=UTC)]
    assert evaluated("day(A) = 9 and A < '2024-03-10'", zone, A=at) == [True]
    assert evaluated("A + interval 1 day - A", zone, A=at) == [timedelta(hours=23)]


def test_nanoseconds_are_kept():
    at = pl.Series([1], dtype=pl.Int64).cast(pl.Datetime("ns"))
    later = evaluated("cast(A + interval 1 day + interval 1 month as string)", A=at)
    assert later == ["1970-02-02T00:00:00.000000001"]


def test_long_lists_and_chains():
    numbers = range(0, 3000, 2)
    assert evaluated(f"A in {tuple(numbers)}", A=["10", "11"]) == [True, False]
    chain = " or ".join(f"A = '{n}'" for n in numbers)
    assert evaluated(chain, A=["10", "11"]) == [True, False]
    assert evaluated(" + ".join("A" * 200), A=["1.5"]) == ["300.0"]
