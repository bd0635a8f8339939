import pytest
from hypothesis import given
from hypothesis import strategies as st

from donkey import DataError
from donkey.formats.header import named
from donkey.formats.matching import matched
from donkey.formats.titles import Header, find_header

TABLE = [["id", "name", "city"], ["1", "Fred", None], ["2", "Wilma", "Leeds"]]


@pytest.mark.parametrize(
    ("rows", "header"),
    [
        ([[None], [" "]], None),
        (TABLE, Header(0)),
        ([["Staff", None, None], [None] * 3, *TABLE], Header(2)),
        ([["Exported:", "today", None], *TABLE], Header(1)),
        ([["Staff", None, None], ["land", "2023", "2024"], ["x", "1", "2"]], Header(1)),
        ([["id", "name", None], ["a", "b", "c"], ["1", "2", "3"]], Header(0)),
        ([["name", None], ["Fred", "x"], ["Wilma", "y"]], Header(0, rival=1)),
    ],
)
def test_padded_rows_as_a_sheet_gives_them(rows, header):
    assert find_header(rows) == header


@given(st.lists(st.sampled_from(["a", "a_2", "", None, "column_2", " a"]), max_size=7))
def test_each_column_gets_a_name_of_its_own(cells):
    names = named(cells)
    assert len(set(names)) == len(cells)
    assert {cell.strip() for cell in cells if cell} <= set(names)


def test_exact_names_match_before_other_cases():
    assert matched(["COST", "cost"], ["cost", "Cost"], "b", "a") == ["Cost", "cost"]
    with pytest.raises(DataError, match="b lacks the column cost"):
        matched(["COST", "CosT"], ["cost", "Cost"], "b", "a")
