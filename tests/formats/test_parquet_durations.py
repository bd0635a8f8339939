from datetime import timedelta

import polars as pl
import pyarrow.parquet as pq
import pytest

from donkey import DataError
from tests.support.reading import read, write

pytestmark = pytest.mark.usefixtures("folder")
SPAN = timedelta(days=1, hours=2, milliseconds=5)


@pytest.fixture
def save():
    duckdb = pytest.importorskip("duckdb")
    return lambda query: duckdb.connect().sql(f"copy ({query}) to 'in.parquet'")


def test_an_interval_is_a_duration_at_any_depth(save):
    span = "(values (interval '1 day 2 hours 5 ms'), (null)) t(a)"
    save(f"select 1 n, a, [a] l, {{'x': 1, 'y': a}} s, map(['k'], [a]) m from {span}")
    first, second = read("in.parquet").rows
    assert first[:4] == (1, SPAN, [SPAN], {"x": 1, "y": SPAN})
    assert repr(SPAN) in repr(first[4])
    assert second[1:3] == (None, [None])


@pytest.mark.parametrize("value", ["a", "[null, a]", "{'x': [a]}"])
def test_an_interval_with_months_is_a_bad_row(save, value):
    save(f"select {value} a from (values (interval '2 days'), (interval '14 months')) t(a)")
    with pytest.raises(DataError, match=r"row 2, column a: the interval has months"):
        read("in.parquet")
    assert len(read("in.parquet", rejects=1).rows) == 1


def test_an_interval_as_text_keeps_its_months(save):
    save("select unnest([interval '14 months', interval '1 month 2 days 3 s', interval '1 h']) a")
    assert read("in.parquet", type__a="string").rows == [("P14M",), ("P1M2DT3S",), ("PT1H",)]


def test_a_duration_is_arrows_or_text_and_comes_back_whole():
    spans = [SPAN, None, timedelta(microseconds=-1)]
    rows = pl.DataFrame({"a": spans, "s": [{"n": 1, "l": spans}, None, {"n": 2, "l": None}]})
    write("out.parquet", rows, duration="text")
    assert pq.read_table("out.parquet")["a"][0].as_py() == "P1DT2H0.005S"
    assert read("out.parquet").frame.equals(rows)
    write("out.parquet", rows)
    assert pq.read_table("out.parquet")["a"][0].as_py() == SPAN
    assert pl.read_parquet("out.parquet").equals(rows)
