import json
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from donkey import Column, ConfigError
from donkey.types.names import DTYPES, type_name, with_type
from donkey.types.text import as_json, as_text, text_of
from tests.support.converting import converted

SCALARS = [
    (pl.String(), st.text()),
    (pl.Int64(), st.integers(-(2**63), 2**63 - 1)),
    (pl.UInt64(), st.integers(0, 2**64 - 1)),
    (pl.Float64(), st.floats()),
    (pl.Float32(), st.floats(width=32)),
    (pl.Decimal(38, 10), st.integers(-(10**38) + 1, 10**38 - 1).map("{}e-10".format).map(Decimal)),
    (pl.Boolean(), st.booleans()),
    (pl.Date(), st.dates()),
    (pl.Time(), st.times()),
    (pl.Datetime("us"), st.datetimes()),
    (pl.Datetime("us", "UTC"), st.datetimes(timezones=st.just(UTC))),
    (pl.Duration("us"), st.timedeltas(timedelta(-(10**6)), timedelta(10**6))),
    (pl.Binary(), st.binary()),
]


@pytest.mark.parametrize(("dtype", "values"), SCALARS, ids=[str(dtype) for dtype, _ in SCALARS])
@given(st.data())
def test_text_is_read_back_flat_and_nested(dtype, values, data):
    flat = pl.Series("x", data.draw(st.lists(values | st.none(), min_size=1, max_size=8)), dtype)
    nested = flat.to_frame('a"').to_struct().implode().extend_constant(None, 1)
    for series in (flat, nested):
        back, faults = converted(as_text(series), series.dtype)
        assert not faults
        assert back.equals(series, check_dtypes=True)
        for text in as_json(series):
            json.loads(text, parse_constant=pytest.fail)


def test_how_values_are_written():
    tokyo = pl.Series([datetime(2024, 1, 31, 9)]).dt.replace_time_zone("Asia/Tokyo")
    assert as_text(tokyo).item() == "2024-01-31T00:00:00+00:00"
    assert as_text(pl.Series([0.1, 12.0])).to_list() == ["0.1", "12.0"]
    assert as_json(pl.Series([float("nan"), None])).to_list() == ['"NaN"', "null"]
    assert as_text(pl.Series([{1: "a"}], dtype=pl.Map(pl.Int8, pl.String))).item() == '{"1":"a"}'
    assert as_json(pl.Series(['{"a":\n1.10}']), Column("*", json=True)).item() == '{"a": 1.10}'
    assert as_json(pl.Series([Decimal("1.50")])).item() == "1.50"


def written(value, format):
    rows = pl.DataFrame({"x": [value, None]})
    text, null = rows.select(text_of(Column("x", rows["x"].dtype), format, "output.format.x"))["x"]
    assert null is None
    return text


@pytest.mark.parametrize(
    ("value", "format", "text"),
    [
        (date(2024, 1, 3), "%-d/%m/%Y %H:%M", "3/01/2024 00:00"),
        (date(1970, 1, 2), "epoch", "86400"),
        (datetime(1969, 12, 31, 23, 59, 59, 500_000), "epoch", "-0.5"),
        (datetime(1970, 1, 1, 0, 0, 10), "epoch_ms", "10000"),
        (datetime(2024, 1, 3, tzinfo=UTC), "%F %T.%N %z", "2024-01-03 00:00:00.000000000 +0000"),
        (time(1, 2, 3, 4000), "%T.%f|%L|%3N", "01:02:03.004000|004|004"),
        (False, "Y/N", "N"),
        (Decimal("-123456.50"), "accounting", "(123,456.50)"),
        (b"\0\xff", "base64", "AP8="),
    ],
)
def test_formats(value, format, text):
    assert written(value, format) == text


@pytest.mark.parametrize(
    ("value", "format"),
    [("a", "%Y"), (1, "%Y"), (time(1), "%Y"), (date.max, "%z"), (date.max, "dd/MM"), (True, "Y")],
)
def test_a_format_that_does_not_fit_is_refused(value, format):
    with pytest.raises(ConfigError, match=r"output\.format\.x"):
        written(value, format)


@pytest.mark.parametrize("name", [*DTYPES, "decimal(30,2)"])
def test_a_type_gives_its_name_back(name):
    assert type_name(with_type(Column("x"), name.upper())) == name
