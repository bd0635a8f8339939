from pathlib import Path

import polars as pl
import pytest

from donkey import DataError
from tests.support.reading import write

pytestmark = pytest.mark.usefixtures("folder")


def test_columns_stand_in_the_order_stated_between_header_and_footer():
    rows = pl.DataFrame({"A": [-5, None], "B": ["Zoë", "too wide"], "C": [1, 2], "D": [1, 2]})
    widths = {"width__b": 4, "width__A": 4, "width__C": 2, "align__A": "zeros", "align__C": "right"}
    write("o.txt", rows, rejects=1, header="H", footer="T@ROW_COUNT@", newline="crlf", **widths)
    assert Path("o.txt").read_bytes().decode() == "H\r\nZoë -005 1\r\nT1\r\n"


@pytest.mark.parametrize(
    ("value", "reason"),
    [
        ("abcde", "has 5 characters"),
        ("a\nb", "line break"),
        ("abc\r", "line break"),
        ("🐴", "lacks"),
    ],
)
def test_a_value_that_does_not_fit_is_a_bad_row(value, reason):
    with pytest.raises(DataError, match=f"row 2, column A: .*{reason}"):
        write("o.txt", pl.DataFrame({"A": [None, value]}), width__A=4, encoding="cp1252")
    assert not Path("o.txt").exists()
