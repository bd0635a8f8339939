from datetime import date

import polars as pl
import pytest

from donkey.types.text import FIRST_DAY, LAST_DAY, format_days

DAYS = pl.Series("day", [None, -719_162, *range(FIRST_DAY - 2, LAST_DAY + 3), 2_932_896]).cast(
    pl.Date
)


@pytest.mark.parametrize("format", ["%Y-%m-%d", "%a %d %B %y, day %j"])
def test_days_in_the_table_and_beyond_it(format):
    texts = DAYS.to_frame().select(format_days(pl.col("day"), format))["day"].to_list()
    assert texts[2:] == [day.strftime(format) for day in DAYS[2:]]
    assert texts[:2] == DAYS[:2].dt.to_string(format).to_list()


def test_days_in_lists():
    lists = pl.Series([[date(2024, 1, 31), None, date(1, 1, 1)], [], None])
    texts = lists.list.eval(format_days(pl.element()))
    assert texts.to_list() == [["2024-01-31", None, "0001-01-01"], [], None]
