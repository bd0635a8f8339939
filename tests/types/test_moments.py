from datetime import UTC, date, datetime, time, timedelta, timezone
from zoneinfo import ZoneInfo

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from donkey import ConfigError
from donkey.types.rounding import ROUNDINGS
from donkey.types.text import as_text
from tests.support.converting import complaint, converted, outcomes

DAY = date(2024, 1, 31)
NOON = datetime(2024, 3, 1, 12)
FORMATS = [
    *("%Y-%m-%d %H:%M:%S", "%Y-%m-%dT%H:%M:%S.%f", "%d/%m/%Y %H:%M", "%m/%d/%y %I:%M %p"),
    *("%Y%m%d%H%M%S", "%d %b %Y", "%A, %B %d, %Y", "%a %d-%b-%y", "%Y-%j", "%Y-%m", "%d.%m.%Y"),
]
RECENT = st.datetimes(datetime(1000, 1, 1))


def utc(*parts):
    return datetime(*parts, tzinfo=UTC)


def by_python(text, format):
    try:
        return datetime.strptime(text, format)
    except ValueError:
        return "bad"


@pytest.mark.parametrize("format", FORMATS)
@given(st.lists(st.datetimes(datetime(1969, 1, 1), datetime(2068, 12, 31)), min_size=1, max_size=9))
def test_formats_agree_with_strptime(format, moments):
    texts = [moment.strftime(format) for moment in moments]
    assert outcomes(texts, "datetime", format=format) == [by_python(t, format) for t in texts]


@given(
    st.lists(
        st.from_regex(
            r"[0-2]\d{3}-[01]\d-[0-3]\d [0-2]\d:[0-6]\d:[0-6]\d",
            fullmatch=True,
            alphabet="0123456789-: ",
        ),
        min_size=1,
    )
)
def test_only_days_and_times_that_exist(texts):
    assert outcomes(texts, "datetime") == [by_python(text, FORMATS[0]) for text in texts]


@given(st.lists(st.dates(), min_size=1), st.sampled_from(["UTC", "Asia/Tokyo", "-08:00"]))
def test_a_date_is_never_shifted(days, zone):
    assert outcomes([day.isoformat() for day in days], "date", timezone=zone) == days


@given(
    st.lists(
        st.tuples(RECENT.filter(lambda at: at.year < 9999), st.integers(-1439, 1439)), min_size=1
    )
)
def test_an_offset_gives_the_instant(pairs):
    instants = [at.replace(tzinfo=timezone(timedelta(minutes=offset))) for at, offset in pairs]
    texts = [instant.isoformat() for instant in instants]
    assert outcomes(texts, "timestamp", timezone="Asia/Tokyo") == instants


@given(
    st.lists(st.datetimes(datetime(1800, 1, 1), datetime(2300, 1, 1)), min_size=1),
    st.sampled_from(["America/New_York", "Europe/Amsterdam", "Australia/Lord_Howe"]),
)
def test_zones_agree_with_zoneinfo(clocks, zone):
    instants = [clock.replace(tzinfo=ZoneInfo(zone)).astimezone(UTC) for clock in clocks]
    assert outcomes([str(clock) for clock in clocks], "timestamp", timezone=zone) == instants
    assert outcomes(clocks, "timestamp", timezone=zone) == instants
    assert outcomes(instants, "datetime", timezone=zone) == clocks


def test_dates_that_leave_no_doubt_may_be_mixed():
    texts = ["2024-01-31", "31 Jan 2024", "2024/01/31", "January 31, 2024", "31-JAN-2024"]
    texts += ["20240131", " 2024-1-31 ", "Wed, 31 Jan 2024", "2024-01-31 00:00:00", "31JAN2024"]
    assert outcomes(texts, "date") == [DAY] * len(texts)


@pytest.mark.parametrize(
    ("text", "to", "spelling", "value"),
    [
        ("31/01/2024", "date", {"format": "%d/%m/%Y"}, DAY),
        ("2024-01-31 23:59", "date", {"round": "down"}, DAY),
        ("1969-12-31 23:59", "date", {"round": "down"}, date(1969, 12, 31)),
        ("2024-03-01 12:00", "datetime", {"timezone": "Asia/Tokyo"}, NOON),
        ("2024-03-01T12:00:00+05:30", "timestamp", {}, utc(2024, 3, 1, 6, 30)),
        ("2024-03-01 12:00:00+02", "timestamp", {}, utc(2024, 3, 1, 10)),
        ("2024-03-01 12:00:00 UTC", "timestamp", {}, utc(2024, 3, 1, 12)),
        ("Fri, 01 Mar 2024 12:00:00 GMT", "timestamp", {}, utc(2024, 3, 1, 12)),
        ("2024-03-01 12:00", "timestamp", {"timezone": "+05:30"}, utc(2024, 3, 1, 6, 30)),
        ("2015-07-13", "timestamp", {"timezone": "asia/tokyo"}, utc(2015, 7, 12, 15)),
        (
            "2024-03-01 12:00:00.5 +0100",
            "timestamp",
            {"format": "%F %T.%N %z"},
            utc(2024, 3, 1, 11, 0, 0, 500_000),
        ),
        ("2024-03-01 12:00:00.000000000", "datetime", {"format": "%F %T.%N"}, NOON),
        ("20240301120000000", "datetime", {"format": "%Y%m%d%H%M%S%L"}, NOON),
        ("2024-03-01 11:59:59.9999995", "datetime", {"round": "half_up"}, NOON),
        ("1709294400", "timestamp", {"format": "epoch"}, utc(2024, 3, 1, 12)),
        ("-0.5", "timestamp", {"format": "epoch"}, utc(1969, 12, 31, 23, 59, 59, 500_000)),
        ("1709262000000", "datetime", {"format": "epoch_ms", "timezone": "Asia/Tokyo"}, NOON),
        ("1:02:03.5 pm", "time", {}, time(13, 2, 3, 500_000)),
        ("09:30", "time", {}, time(9, 30)),
    ],
)
def test_spellings(text, to, spelling, value):
    assert outcomes([text, None], to, **spelling) == [value, None]


@pytest.mark.parametrize(
    ("text", "to", "spelling", "said"),
    [
        ("31/01/2024", "date", {}, "Set input.format.x=%d/%m/%Y"),
        ("03/04/2024", "date", {}, "input.format.x=%d/%m/%Y or input.format.x=%m/%d/%Y"),
        ("1/31/2024 3:04 PM", "datetime", {}, "input.format.x=%m/%d/%Y %I:%M %p"),
        ("03/04/24", "date", {"format": "%d/%m/%Y"}, "input.format.x=%d/%m/%y"),
        ("24-01-31", "date", {}, "input.format.x"),
        ("2024111", "date", {"format": "%Y%m%d"}, "is not a date"),
        ("2023-02-29", "date", {}, "is not a date that exists"),
        ("Mon, 31 Jan 2024", "date", {}, "is not a date that exists"),
        ("0000-00-00", "date", {}, "input.null=0000-00-00"),
        ("0000-00-00 00:00:00", "datetime", {}, "input.null=0000-00-00 00:00:00"),
        ("2024-01-31 12:00", "date", {}, "has a time of day"),
        ("2024-03-01T12:00:00+05:30", "datetime", {}, "input.type.x=timestamp"),
        ("2024-03-01 12:00:00 EST", "timestamp", {}, "is not a timestamp"),
        ("2016-12-31 23:59:60", "timestamp", {}, "that exists"),
        ("2024-03-01 12:00:00.1234567", "timestamp", {}, "input.type.x=timestamp(9)"),
        ("1500-01-01 00:00:00", "datetime(9)", {}, "1678 to 2261"),
        ("9999-12-31T23:00:00-05:00", "timestamp", {}, "years 1 to 9999"),
        ("0001-01-01T00:00:00+05:00", "timestamp", {}, "years 1 to 9999"),
        ("2024-11-03 01:30", "timestamp", {"timezone": "America/New_York"}, "happens twice"),
        ("2024-03-10 02:30", "timestamp", {"timezone": "America/New_York"}, "never happens"),
        ("1709294400", "timestamp", {}, "input.format.x=epoch"),
        ("1709294400000", "timestamp", {"format": "epoch"}, "input.format.x=epoch_ms"),
        ("1e-999999", "timestamp", {"format": "epoch"}, "digits of a second"),
        ("24:00", "time", {}, "is not a time"),
    ],
)
def test_bad_moments_name_the_key_that_mends_them(text, to, spelling, said):
    assert said in complaint(text, to, **spelling)


@pytest.mark.parametrize(
    "format", ["dd/MM/yyyy", "%d/%m", "%Y-%M-%d", "%F %H:%m", "%F %I:%M", "%F %E"]
)
def test_a_format_that_would_misread_is_refused(format):
    with pytest.raises(ConfigError, match=r"input\.format\.x"):
        converted(["1"], "datetime", format=format)


def test_between_moments():
    assert outcomes([NOON, datetime(2024, 1, 31)], "date") == ["bad", DAY]
    assert outcomes([DAY], "datetime", timezone="Asia/Tokyo") == [datetime(2024, 1, 31)]
    assert outcomes([utc(2024, 1, 30, 20)], "date", timezone="Asia/Tokyo", round="down") == [DAY]
    assert outcomes([NOON, NOON.replace(microsecond=1)], pl.Datetime("ms")) == [NOON, "bad"]
    assert outcomes([NOON, datetime(1, 1, 1)], "datetime(9)") == [NOON, "bad"]
    assert outcomes([20240131], "date") == [DAY]
    assert outcomes([1709294400], "datetime", format="epoch") == [NOON]
    spans = [timedelta(seconds=1), timedelta(microseconds=1)]
    assert outcomes(spans, pl.Duration("ms")) == [spans[0], "bad"]


@pytest.mark.parametrize("zone", ["+09:00", "Asia/Tokyo"])
@pytest.mark.parametrize("offset", ["", "+09:00"])
def test_nanoseconds_are_kept(zone, offset):
    values, _ = converted([f"1970-01-01T09:00:01.123456789{offset}"], "timestamp(9)", timezone=zone)
    assert values.to_physical().to_list() == [1_123_456_789]
    clocks, _ = converted(values, "datetime(9)", timezone=zone)
    assert as_text(clocks).item() == "1970-01-01T09:00:01.123456789"


@given(
    st.lists(st.integers(-(10**10), 10**10).map(lambda n: n * 250), min_size=1),
    st.sampled_from(list(ROUNDINGS)),
    st.sampled_from(["date", "datetime", "timestamp"]),
)
def test_whole_columns_round_as_single_values_do(nanoseconds, round, to):
    texts = as_text(pl.Series(nanoseconds).cast(pl.Datetime("ns")))
    one_by_one = texts.str.replace("-", "/").str.replace("-", "/").str.replace("T", "  ")
    assert outcomes(texts, to, round=round) == outcomes(one_by_one, to, round=round)
    assert "bad" not in outcomes(texts, to, round=round)


@pytest.mark.parametrize("count", [1, 300])
@pytest.mark.parametrize(
    ("format", "agreeing", "disagreeing"),
    [
        ("%Y-%m-%d %H (%y)", "1950-02-03 16 (50)", "1950-02-03 16 (51)"),
        ("%Y-%m-%d %H (%b)", "1950-02-03 16 (Feb)", "1950-02-03 16 (Mar)"),
        ("%Y-%m-%d %H (%j)", "1950-02-03 16 (034)", "1950-02-03 16 (035)"),
        ("%Y-%m-%d %H (%I %p)", "1950-02-03 16 (04 PM)", "1950-02-03 16 (04 AM)"),
    ],
)
def test_a_part_that_is_stated_twice_must_agree(format, agreeing, disagreeing, count):
    read = outcomes([agreeing, disagreeing] * count, "datetime", format=format)
    assert read == [datetime(1950, 2, 3, 16), "bad"] * count
