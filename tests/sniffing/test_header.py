import random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from donkey import DataError
from donkey.formats.glob_columns import GlobColumns
from donkey.sniffing.header import locate_header, read_header, unique_names
from donkey.sniffing.keys import RowKeys
from donkey.sniffing.title import HeaderRow, find_header

TABLE = [["id", "name", "city"], ["1", "Fred", None], ["2", "Wilma", "Leeds"]]


@pytest.mark.parametrize(
    ("rows", "header"),
    [
        ([[None], [" "]], None),
        (TABLE, HeaderRow(0)),
        ([["Staff", None, None], [None] * 3, *TABLE], HeaderRow(2)),
        ([["Exported:", "today", None], *TABLE], HeaderRow(1)),
        ([["Staff", None, None], ["land", "2023", "2024"], ["x", "1", "2"]], HeaderRow(1)),
        ([["id", "name", None], ["a", "b", "c"], ["1", "2", "3"]], HeaderRow(0)),
        ([["name", None], ["Fred", "x"], ["Wilma", "y"]], HeaderRow(0, rival=1)),
    ],
)
def test_padded_rows_as_a_sheet_gives_them(rows, header):
    assert find_header(rows) == header


VALUES = {
    "Order no": ["1041", "77", "203"],
    "Shipped": ["2024-01-31", "2023-11-05", "pending"],
    "Kunde": ["Müller GmbH", "Acme Ltd", "Flint"],
    "net": ["12.50", "-3.00", "n/a", "7"],
    "Remarks": ["see list", "call: later", "ok", "name changed"],
    "Zip code": ["00742", "LS1 4AP"],
    "Year": ["2023", "1999"],
    "STATE": ["open", "closed"],
    "2024": ["5", "310"],
}
TITLES = [
    [["Monthly figures"]],
    [["Lagerbestand"], []],
    [["Account:", "4411"], ["Period:", "May"], []],
    [["Stock report"], ["Generated 2024-05-01 by admin"], []],
    [["Branch", "North"], ["Rows", "12"], []],
]


@pytest.mark.parametrize("padded", [False, True])
def test_no_layout_costs_a_row_and_few_clean_ones_are_doubted(padded):
    chance, keys, doubted = random.Random(padded), RowKeys(), 0
    for _ in range(600):
        names = chance.sample(list(VALUES), chance.choice([1, 2, 2, 3, 5]))
        title = chance.choice([[], chance.choice(TITLES)])
        rows = [*title, names]
        for _ in range(chance.choice([1, 3, 12])):
            rows += [[]] * (chance.random() < 0.1)
            rows.append([chance.choice([*VALUES[name] * 3, None]) for name in names])
        width = max(map(len, rows)) if padded else 0
        rows = [[*row, *[None] * (width - len(row))] for row in rows]
        try:
            heading = read_header(rows, locate_header(rows, keys), keys, "in", lambda at: at + 1)
        except DataError:
            heading = None
        assert not heading or heading.body <= len(title) + 1, rows
        doubted += not title and (not heading or bool(heading.units))
    assert doubted <= 3


@given(st.lists(st.sampled_from(["a", "a_2", "", None, "column_2", " a"]), max_size=7))
def test_each_column_gets_a_name_of_its_own(cells):
    names = unique_names(cells)
    assert len(set(names)) == len(cells)
    assert {cell.strip() for cell in cells if cell} <= set(names)


def test_exact_names_match_before_other_cases():
    columns = GlobColumns("input", union=False)
    columns.add(["cost", "Cost"], "a")
    assert columns.add(["COST", "cost"], "b") == ["Cost", "cost"]
    with pytest.raises(DataError, match="b lacks the column cost"):
        columns.add(["COST", "CosT"], "b")
