"""What is found out about a file never costs a row or changes a value."""

import pytest

from donkey import ConfigError, DataError
from tests.support.csv import blocks_of, read

pytestmark = pytest.mark.usefixtures("folder")


@pytest.mark.parametrize(
    "text",
    [
        "Full name\nFlint, Fred, Jr\nRubble, Barney, Sr\n",
        "Delivery address\nMain St,Leeds,UK\nHigh St,York,UK\nLow St,Bath,UK\n",
        "tags\nred;green\n1;2\n3;4\n",
        "tag\nred\n\ngreen;blue\ncyan;pink\n",
        "id,name\nA,Fred,x,y\nB,Wilma,3,4\nC,Betty,4,5\n",
        "id,name\n\nA,Fred,x\nB,Wilma,3\nC,Betty,4\n",
        "Name,,\nFred,Leeds,n/a\nWilma,York,3\nBetty,Bath,4\n",
        "Sales, by region\nid,amount\n1,2\n3,4\n",
        "Report,,\n,,\nsize,10,20\nS,2,3\nM,5,6\n",
        "Report,,\n,,\nsize,10,20\nS,few,many\nM,5,6\nL,7,8\n",
        "Report,,\n,,\n2022,2023,2024\n1,2,3\n",
        "Report,Sales\nDate,2024-01-01\n\nid,name\n1,Fred\n",
        "Staff list\n\nid\n1\n2\n",
        "Staff list\n\nname\nFred\nWilma\n",
    ],
)
def test_where_the_header_is_in_doubt_an_error_asks(text):
    with pytest.raises(DataError, match=r"(?s)may be the header.*input\.skip_lines=0"):
        read(text, rejects=9)


@pytest.mark.parametrize(
    "title",
    [
        "Sales, by region, 2024\n\n",
        "Sales, north, south, east\n",
        "Acme Ltd\nSales, March\n",
        "Company,Acme\nReport,Sales\n\n",
        "export\n",
    ],
)
def test_a_title_may_hold_commas_or_be_one_word(title):
    assert read(f"{title}id,name,n\n1,Fred,2\n").whole == [["id", "name", "n"], ["1", "Fred", "2"]]


@pytest.mark.parametrize("title", ["Staff\n", "Staff list,,\n", "Staff, March\n"])
def test_a_title_above_text_is_told_by_the_style_of_the_names(title):
    table = read(f"{title}Name,City,Mail\nFred,Leeds,f@x.org\nWilma,York,w@x.org\n")
    assert (table.names, len(table.rows)) == (["Name", "City", "Mail"], 2)


def test_labels_above_two_columns_of_text_are_a_title():
    assert read("# Exported: today\n# By: Al\nA,B\nX,Y\n").whole == [["A", "B"], ["X", "Y"]]


@pytest.mark.parametrize(
    "text",
    [
        "tag\nred\ngreen;blue\ncyan;pink\n",
        "Note: free,,Name\nso,x,Al\nok,7,Fred\nno,8,Wilma\n",
        "Full name\n\nFred Flint\nWilma Flint\n",
        "Name:,City:,Age:\n\nFred,Leeds,n/a\nWilma,York,3\nBetty,Bath,4\n",
        'Name, Age\nFred, 1\nAl, 2\n\n"Wilma", "old"\nBetty, 3\nBarney, 4\n',
    ],
)
def test_the_first_line_stays_the_header(text):
    table = read(text)
    assert len(table.rows) == len([line for line in text.splitlines() if line]) - 1
    assert not table.report.notes


@pytest.mark.parametrize("text", ["Name\nFlint, Fred\nRubble, Barney\n", "amount\n1,50\n2\n"])
def test_the_error_for_one_column_with_commas_gives_a_key_that_works(text):
    with pytest.raises(DataError, match=r"one column, set input\.delimiter=tab"):
        read(text)
    assert read(text, delimiter="tab").whole == [[line] for line in text.splitlines()]


@pytest.mark.parametrize(
    "text",
    ["Preis,netto;Menge,kg\n1,5;2,5\n", "Name, Vorname;Ort, Land\nA, B;C, D\n"],
)
def test_more_commas_do_not_outweigh_semicolons(text):
    with pytest.raises(DataError, match=r"input\.delimiter"):
        read(text)
    assert read(text, decimal=",").whole == [line.split(";") for line in text.splitlines()]


@pytest.mark.parametrize(
    ("text", "header", "rows"),
    [
        ("amount\n1,50\n2\n", True, [["1,50"], ["2"]]),
        ("1,50\n2,75\n", False, [["1,50"], ["2,75"]]),
        ("1,5;2,5\n3,5;4,5\n", False, [["1,5", "2,5"], ["3,5", "4,5"]]),
        ("2024-01-31,5\n", False, [["2024-01-31", "5"]]),
        ('id,amount\n1,"2,5"\n', True, [["1", "2,5"]]),
        ('1,"2,5"\n2,3\n', False, [["1", "2,5"], ["2", "3"]]),
    ],
)
def test_a_stated_decimal_comma_splits_no_number(text, header, rows):
    assert read(text, decimal=",", header=header).rows == rows


@pytest.mark.parametrize(
    ("text", "delimiter"),
    [
        ("Day;Item;Price, net\nMay;nut;1,5\n", ";"),
        ("a, b\tc, d\nx, y\tz, w\n", "\t"),
        ("id,name,lat|lon\n1,Fred,5|7\n", ","),
    ],
)
def test_of_two_delimiters_that_fit_the_plain_one_is_taken(text, delimiter):
    assert read(text).whole == [line.split(delimiter) for line in text.splitlines()]


def test_a_quoted_cell_needs_no_space_in_a_spaced_file():
    assert read('id, name, note\n1, Fred,"a, b"\n').rows == [["1", "Fred", "a, b"]]
    assert read('"id","name"\n1, Fred\n').rows == [["1", " Fred"]]


def test_a_total_in_a_typed_column_is_not_offered_as_a_null():
    with pytest.raises(DataError, match=r"is a total, set input\.skip_footer=1"):
        read("id,n\n1,2\nTotal,2\n", **{"type.id": "long"})


def test_a_tab_may_be_typed_as_in_a_shell():
    assert read("a\tb\n1\t2\n", delimiter=r"\t").rows == [["1", "2"]]


def test_names_for_a_file_without_a_header_do_not_cost_its_first_row():
    with pytest.raises(DataError, match=r"input\.header=false"):
        read("1,Fred\n2,Wilma\n", columns="id,name")
    assert len(read(columns="id,name", header=False).rows) == 2
    assert read("size,10\nS,2\n", columns="size,ten", skip_lines=0).rows == [["S", "2"]]


def test_the_summary_tells_of_a_header_that_looks_like_a_row():
    assert "input.header=false" in read("1,Fred\n2,Wilma\n").report.notes[0]
    assert not read(skip_lines=0).report.notes
    assert not read("id,2024,10\n1,2,3\n").report.notes


@pytest.mark.parametrize("size", [3, 1000])
def test_a_total_stays_a_row_and_the_summary_tells_of_it(size):
    with blocks_of(size, head=100):
        table = read("item;n\n" + "nut;1\n" * 50 + '"Total";50\r\n;\n')
    assert table.rows[-1] == ["Total", "50"]
    assert "input.skip_footer=1" in table.report.notes[0]
    assert not read(skip_footer=1).report.notes
    assert not read("firm,city\nTotal,Paris\n").report.notes


def test_the_added_columns_need_a_name_each():
    with pytest.raises(ConfigError, match=r"input\.source_column and line_column"):
        read("a\n1\n", source_column="n", line_column="n")
