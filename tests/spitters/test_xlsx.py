from datetime import UTC, date, datetime, time
from decimal import Decimal
from pathlib import Path

import openpyxl
import polars as pl
import pytest

from donkey import ConfigError, DataError
from tests.support.reading import read, write

pytestmark = pytest.mark.usefixtures("folder")
MOMENT = datetime(2024, 3, 1, 12, 30, 15, 250_000)


@pytest.mark.parametrize(
    ("value", "cell"),
    [
        *((same, same) for same in ("=1+1", "#N/A", " a\r\nb ", "_x0041_x0042_", "<&>", "007")),
        *((same, same) for same in (True, 999_999_999_999_999, 0.1 + 0.2, MOMENT, time(1, 2, 3))),
        (9007199254740993, "9007199254740993"),
        (Decimal("12.50"), 12.5),
        (Decimal("1234567890.123456789"), "1234567890.123456789"),
        (float("inf"), "inf"),
        (date(2024, 3, 1), datetime(2024, 3, 1)),
        (date(1, 1, 1), "0001-01-01"),
        (MOMENT.replace(microsecond=1), "2024-03-01T12:30:15.000001"),
        (MOMENT.replace(tzinfo=UTC), "2024-03-01T12:30:15.250+00:00"),
        ([1, 2], "[1,2]"),
    ],
)
def test_a_value_is_a_cell_of_its_kind_or_else_text(value, cell):
    write("out.xlsx", pl.DataFrame({"=v": [value, None], "n": [1, 2]}), sheet="R&D")
    sheet = openpyxl.load_workbook("out.xlsx")["R&D"]
    assert list(sheet.values) == [("=v", "n"), (cell, 1), (None, 2)]
    assert sheet["A1"].data_type == "s"
    assert (sheet["A2"].data_type == "s") == isinstance(cell, str)


def test_control_characters_come_back():
    rows = pl.DataFrame({"v": ["a\0\x1b\uffff", "_x0041\x01", "_x000D_"]})
    write("out.xlsx", rows)
    assert read("out.xlsx").rows == rows.rows()


def test_too_long_a_cell_is_a_bad_row():
    rows = pl.DataFrame({"v": ["é" * 32_767, None, "🐴" * 16_384]})
    with pytest.raises(DataError, match=r"row 3, column v: .* 32,767 characters"):
        write("out.xlsx", rows)
    assert write("out.xlsx", rows, rejects=1).written == 2


def test_more_rows_than_a_sheet_holds_is_an_error():
    with pytest.raises(DataError, match="holds only 1,048,575 rows"):
        write("out.xlsx", pl.select(v=pl.repeat(True, 1_048_576)))
    assert not Path("out.xlsx").exists()


def test_a_name_that_no_sheet_can_have():
    with pytest.raises(ConfigError, match=r"output\.sheet"):
        write("out.xlsx", pl.DataFrame({"v": [1]}), sheet="a/b")


@pytest.mark.parametrize(("last", "notes"), [(None, 1), ("b", 0)])
def test_the_summary_tells_of_rows_that_a_sheet_leaves_empty(launch, last, notes):
    report = launch({"output.filename": "out.xlsx"}, slurper=[{"a": "x"}, {"a": last}])
    assert sum("written as empty rows" in note for note in report.notes) == notes
