"""What is found out about a file never costs a row or changes a value."""

import random
from pathlib import Path

import polars as pl
import pytest

from donkey import ConfigError, DataError
from tests.support.csv import blocks_of, read
from tests.support.reading import write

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
        "Staff list\nCity\nLeeds\nYork\n",
        "# Exported: today\nMAIL\nf@x.org\nw@x.org\n",
        "Report\n\n,points\nFred,3\nWilma,7\n",
        "Report,Sales\nDate,2024-01-01\n\nWho,Points\nAl,145\nBo,44\n",
        "Acme,Sales,March\nname,city,note\nFred,Leeds,ok\n",
        "Staff list\nTown,\nLeeds,x\nLeeds,\nKöln,7\n",
        "Note: free,\nso,x\nok,7\n",
        "Note: free\n\nso, so\n",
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


@pytest.mark.parametrize(
    "text",
    [
        "1,Fred\n2,Wilma\n",
        "7,Fred\n",
        "a,1,2,3\nb,4,5,6\n",
        "a,1,2,3\n",
        "2022,Al\n2023,Bo\n2024,Cy\n",
        "Al,2024-01-31\nBo,2024-02-01\n",
    ],
)
def test_a_first_row_like_the_others_is_not_taken_for_the_header(text):
    lines = [line.split(",") for line in text.splitlines()]
    with pytest.raises(DataError, match=r"(?s)line 1: .*input\.header=false"):
        read(text)
    assert read(header=False).rows == read(header=True).whole == read(skip_lines=0).whole == lines


@pytest.mark.parametrize(
    "text",
    [
        "id,2024,10\n1,2,3\n",
        "Land,1/22/20,1/23/20\nItaly,0,2\nPeru,0,1\n",
        "size,10,20\nS,2,3\n",
        "0,1,2\n5,6,7\n",
        "Store,1,2,3\nLeeds,4,9,6\n",
        "Stat,25%,50%,75%\nage,4,5,6\n",
        "Dose,0.1,0.5,1,5,10,50\nA,4,2,6,1,1,2\n",
        "Employee,Email,401\nAl,a@b.org,3\n",
        "name,age,score\nFred,abc,xyz\nAl,30,4\nBo,40,5\n",
        "code,zip\nA12,SW1A 1AA\n12,90210\n13,10001\n",
        "name,a,b\nFred,yes,no\nAl,true,false\nBo,false,true\n",
        "key,value\ncurrency,USD\nrate,1.5\n",
        "size\nL\n10\n",
        "Key,Value\nemail,a@b.org\nzone,GMT\n",
        "Attribute,Value\nName,Widget\nWeight,5\nHeight,3\n",
        "Source,Target\nid,customer_id\nfoo,bar\n",
        "Title,Author\nEmma,Austen\nClean Code,Martin\nUlysses,Joyce\n",
        "Team\nLeeds\nCity\nBath\n",
        "Report,Pages\nSales,x\nCost,3\nTax,4\n",
        "part,n\nnut,many\nrod,2\nbolt,3\n",
        "part,n,m\nnut,n/a,-\nrod,2,3\nbolt,3,4\n",
        "part,n,m\nnut,absent,absent\nrod,2,3\nbolt,3,4\n",
        "field,kind\nid,int\nname,text\n",
        "a\n[1]\n3\n",
        "part,n\nnut,(blank)\nrod,2\n",
        "Price list\n12\n14\n",
        "firm,n\nBP,5\nShell,7\nTotal SE,6\n",
        "firm,city\nTotal,Paris\n",
        "sex,n\nF,1\nTotal,1\nF,2\nTotal,9\n",
    ],
)
def test_a_clean_file_is_not_doubted(text):
    assert read(text).whole == [line.split(",") for line in text.splitlines()]


def test_an_unnamed_index_shows_numbers_to_be_names():
    assert read('"","1","2"\n"1",50,19\n"2",16,40\n').names == ["column_1", "1", "2"]


@pytest.mark.parametrize(
    ("text", "keys"),
    [
        ("Last, First\nFlint, Fred\n", {}),
        ("Price, net\n1,5\n2,5\n", {}),
        ('{"a":1,"b":2}\n{"a":3,"b":4}\n', {"header": False, "quote": "none"}),
    ],
)
def test_a_stated_delimiter_keeps_lines_of_text_whole(text, keys):
    lines = text.splitlines()[keys.get("header", True) :]
    assert read(text, delimiter="tab", **keys).rows == [[line] for line in lines]


@pytest.mark.parametrize(
    "text", ["a,b\n1,2\n", "a, b\n1, 2\n", '"a","b"\n"1","2"\n', "Staff list\n\na,b\n1,2\n"]
)
def test_a_stated_delimiter_that_the_file_does_not_use_is_refused(text):
    with pytest.raises(DataError, match=r"(?s)gives one column.*input\.delimiter=,"):
        read(text, delimiter=";")


def test_one_column_that_holds_another_delimiter_is_read_once_it_is_named():
    assert read("a,b\n1,2\n", delimiter=";", columns="pair").rows == [["1,2"]]
    assert read("1,5\n2,5\n", delimiter=";", header=False).rows == [["1,5"], ["2,5"]]


@pytest.mark.parametrize(
    ("text", "values"),
    [
        ('a,b\n1,"NA"\n2,NA\n', ["NA", None]),
        ('a,b\n1,"NA"\n', ["NA"]),
        ('*,^a$\nNA,"NA"\n"NA",NA\n', ["NA", None]),
        ('"a","b"\n"x","NA"\n"NA",NA\n', ["NA", None]),
        ('a,b\n3" rod,NA\n3" rod,"NA"\n"say ""NA""",NA\n', [None, "NA", None]),
        ('"a","b"\n"1","NA"\n', [None]),
        ('"a","b"\n1,"NA"\n2,3\n', [None, "3"]),
        ('a,b\n"x","NA"\n', [None]),
    ],
)
def test_a_quoted_null_is_text_unless_the_file_quotes_all_text(text, values):
    assert [row[1] for row in read(text, null="NA").rows] == values


def test_a_spelling_of_null_survives_a_round_trip():
    pick = random.Random(1).choice
    cells = [None, "NULL", '"NULL"', "a,NULL", "", "x\n"]
    rows = [[str(n), pick(cells), pick(cells)] for n in range(500)]
    write("out.csv", pl.DataFrame(rows, list("nab"), orient="row"), null="NULL")
    with blocks_of(300):
        assert read(filename="out.csv", null="NULL").rows == rows


@pytest.mark.parametrize("size", [40, 333, 1 << 20])
def test_quoted_nulls_among_odd_records_do_not_depend_on_the_blocks(size):
    pick = random.Random(size).choice
    cells = {"NA": None, '"NA"': "NA", ' "NA" ': "NA", '3" rod': '3" rod', '"""NA"""': '"NA"'}
    cells |= {"0": None, '"0"': "0", '"00"': "00", '"a\n,""NA"""': 'a\n,"NA"'}
    spelt = [["x", "NA"], *([pick(list(cells)), pick(list(cells))] for _ in range(300))]
    ends = ["\n", "\r\n", "\n\n", '\n"NA"\n', '\n"NA"x,NA\n']
    text = "a,b\nx,NA\n" + "".join(",".join(row) + pick(ends) for row in spelt[1:])
    with blocks_of(size):
        rows = read(text, null="NA,0", rejects=300, skip_lines=0, delimiter=",").rows
    assert rows == [[cells.get(cell, cell) for cell in row] for row in spelt]


def test_each_file_of_a_glob_quotes_in_its_own_way():
    texts = ['a,b\nx,"NA"\n', "a,b\nx,NA\n", 'a,b\n"x","NA"\n', 'a,b\n"x",NA\n', 'a,b\nx,"NA"\n']
    for number, text in enumerate(texts):
        Path(f"{number}.csv").write_text(text)
    assert [b for _, b in read(filename="?.csv", null="NA").rows] == ["NA", None, None, None, "NA"]


def test_the_added_columns_need_a_name_each():
    with pytest.raises(ConfigError, match=r"input\.source_column and line_column"):
        read("a\n1\n", source_column="n", line_column="n")
