"""Hashes, JSON, zones and the like, through `map`; and fields that build on each other."""

import hashlib
import uuid
from pathlib import Path

import polars as pl
import pytest

from donkey import Collector, ConfigError, DataError
from donkey.types.text import as_text

ROWS = """\
K,S,N,LOCAL,ZONED,DOC
1,Zoë,2,2024-07-01 09:05:03.25,2024-01-15T23:30:00Z,"{""a"":{""b"":[1.10,""x""]},""c.d"":1e2}"
2,,,,,
"""


@pytest.fixture
def run(launch):
    Path("in.csv").write_text(ROWS)

    def run(keys):
        got = Collector()
        launch({"input.filename": "in.csv", "garglers": "map"} | keys, spitter=got)
        return got.frame

    return run


@pytest.mark.parametrize(
    ("sql", "expected"),
    [
        ("md5(S)", hashlib.md5("Zoë".encode()).hexdigest()),
        ("sha256(N + 1)", hashlib.sha256(b"3").hexdigest()),
        ("DOC -> 'a'", '{"b":[1.10,"x"]}'),
        ("DOC -> 'a' -> 'b' ->> 0", "1.10"),
        ("DOC -> '$.a.b[1]'", '"x"'),
        ("upper(DOC -> '$.a.b[1]')", "X"),
        ("DOC ->> 'c.d'", "1e2"),
        ("(DOC ->> '$.a.b[0]') * 2", "2.20"),
        ("DOC ->> '$.a.b[1]' = 'x'", "true"),
        ("DOC ->> 'none'", None),
        ("string_split(S, 'o')", '["Z","ë"]'),
        ("repeat(S, N)", "ZoëZoë"),
        ("repeat('-', N)", "--"),
        ("repeat(S, -1)", ""),
        ("translate(S, 'ëZoë', 'eo')", "oe"),
        ("to_char(LOCAL, 'YYYY-MM-DD\"T\"HH24:MI:SS.MS')", "2024-07-01T09:05:03.250"),
        ("to_char(LOCAL, 'Dy FMDD MON yy, \"Q\"Q 100%')", ConfigError),
        ("to_char(date(LOCAL), 'Dy FMDD MON yy, \"Q\"Q % month')", "Mon 1 JUL 24, Q3 % july"),
        ("make_date(2024, N, 29)", "2024-02-29"),
        ("make_date(2023, N, 29)", DataError),
        ("epoch(LOCAL)", "1719824703.25"),
        ("extract(epoch from date(ZONED))", "1705276800"),
        ("epoch(ZONED::timestamp - timestamp '2024-01-15 23:00:00Z')", "1800"),
        ("ZONED at time zone 'Europe/Paris'", "2024-01-16T00:30:00"),
        ("hour(ZONED::timestamp at time zone '+05:30')", "5"),
        ("LOCAL::datetime at time zone 'Europe/Paris'", "2024-07-01T07:05:03.250+00:00"),
        ("LOCAL at time zone 'UTC' at time zone 'Asia/Tokyo'", "2024-07-01T18:05:03.250"),
        ("ZONED at time zone 'Mars'", ConfigError),
        ("date_diff('hour', ZONED, '2024-01-16 00:01')", "1"),
        ("date_diff('minutes', ZONED, '2024-01-16T00:01:00+01:00')", "-29"),
        ("date_diff('second', date(LOCAL), LOCAL)", "32703"),
        ("S ->> 'a'", DataError),
        ("repeat(S, 9223372036854775807)", DataError),
    ],
)
def test_a_value_and_a_null(run, sql, expected):
    if isinstance(expected, type):
        with pytest.raises(expected):
            run({"map.sql.X": sql})
    else:
        assert as_text(run({"map.sql.X": sql})["X"]).to_list() == [expected, None]


def test_each_uuid_is_new(run):
    frame = run({"map.sql.A": "uuid()", "map.sql.B": "uuid()", "map.from.C": "A"})
    assert len({*frame["A"], *frame["B"]}) == 4
    assert frame["C"].to_list() == frame["A"].to_list()
    assert {uuid.UUID(text).version for text in frame["A"]} == {4}


def test_row_numbers_run_across_batches(run):
    pl.DataFrame({"N": range(1, 100_001), "M": 0}).write_csv("in.csv")
    keys = {"garglers": "filter,map", "filter.where": "N > 5 and row_number() % 2 = 0"}
    frame = run(keys | {"map.from.N": "N", "map.sql.R": "row_number() over ()"})
    assert frame["R"].to_list() == list(range(1, 49_999))
    assert frame["N"].cast(int).to_list() == list(range(6, 100_001, 2))


def test_an_unknown_function_offers_the_nearest_and_query(run):
    with pytest.raises(ConfigError, match=r"(?s)Did you mean sha256\?.*query"):
        run({"map.sql.X": "sha265(S)"})


def test_a_field_uses_an_earlier_one_unless_a_column_has_its_name(run):
    frame = run({"map.sql.N": "N * 10", "map.sql.A": "N + 1", "map.sql.B": "a * 2"})
    assert frame.row(0) == ("20", "3", "6")
    with pytest.raises(ConfigError, match="only use those stated before it"):
        run({"map.sql.B": "A * 2", "map.sql.A": "N + 1"})


def test_a_field_uses_a_functions_result_once_it_has_a_type(run):
    keys = {"map.call.A": "builtins:len", "map.sql.B": "A * 2"}
    assert run(keys | {"map.type.A": "long"})["B"].to_list() == [12, 12]
    with pytest.raises(ConfigError, match=r"set map\.type\.A"):
        run(keys)


@pytest.mark.parametrize(
    ("number", "pattern", "expected"),
    [
        ("'1234.505'", "FM999,990.00", "1,234.51"),
        ("-1234567.5", "$9G999G999D99", "$-1,234,567.50"),
        ("N", "FM00000", "00002"),
        ("N", "0,000", " 0,002"),
        ("-N", "999", "  -2"),
        ("0", "FM999", "0"),
        ("100", "FM999,999", "100"),
        ("0.5", "9.99", "  .50"),
        ("-0.001", "FM0.00", "0.00"),
        ("cast(10 as double)", "FM90.099%", "10.0%"),
    ],
)
def test_to_char_of_a_number(run, number, pattern, expected):
    frame = run({"map.sql.X": f"if(K = 1, to_char({number}, '{pattern}'))"})
    assert frame["X"].to_list() == [expected, None]


def test_to_char_cuts_no_number(run):
    with pytest.raises(DataError, match=r"line 2.*more digits"):
        run({"map.sql.X": "to_char(N * 49.99, '99.9')"})
