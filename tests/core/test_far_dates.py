import csv
from pathlib import Path

import polars as pl
import pytest

from donkey import DataError
from tests.support.reading import write

pytestmark = pytest.mark.usefixtures("folder")
FAR = [
    (pl.Date(), 2**31 - 1),
    (pl.Date(), -(10**8)),
    (pl.Datetime("us"), 2**63 - 1),
    (pl.Datetime("ms", "UTC"), -(2**63) + 1),
]


@pytest.mark.parametrize(("dtype", "count"), FAR)
def test_a_date_beyond_any_calendar_is_a_bad_row(dtype, count):
    rows = pl.DataFrame({"^at$": pl.Series([0, count, None]).cast(dtype)})
    report = write("out.jsonl", rows, rejects=1)
    assert (report.read, report.written, report.rejected) == (3, 2, 1)
    with Path(report.rejects_file).open() as file:
        (rejected,) = csv.DictReader(file)
    assert (rejected["line"], rejected["row"]) == ("2", f'{{"^at$": {count}}}')
    assert "beyond any calendar" in rejected["reason"]


@pytest.mark.parametrize(("dtype", "count"), FAR)
def test_one_inside_a_nested_value_names_its_column(dtype, count):
    inner = pl.DataFrame({"at": pl.Series([count]).cast(dtype)}).to_struct().implode()
    with pytest.raises(DataError, match="frame, column visits: the date is infinite"):
        write("out.csv", pl.DataFrame({"visits": inner}))


def test_a_year_that_only_python_lacks_is_written():
    write("out.csv", pl.DataFrame({"day": pl.Series([3_000_000]).cast(pl.Date)}))
    assert Path("out.csv").read_text() == "day\n+10183-09-21\n"
