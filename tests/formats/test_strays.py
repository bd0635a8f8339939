"""Units under the header and a total at the end, in each format made of rows of cells."""

import csv
import random
import re
from pathlib import Path

import openpyxl
import pytest

from donkey import ConfigError, DataError
from tests.support import csv as small
from tests.support.reading import read

pytestmark = pytest.mark.usefixtures("folder")
NAMES = ("part", "weight")
ROWS = [("nut", "5"), ("rod", "7")]


@pytest.fixture(params=["csv", "xlsx", "txt"])
def table(request):
    """Saves rows in the format, and reads them."""

    def saved(rows, **keys):
        name = f"in.{request.param}"
        if request.param == "xlsx":
            book = openpyxl.Workbook()
            for row in rows:
                book.active.append(row)
            book.save(name)
        elif request.param == "csv":
            Path(name).write_text("".join(",".join(row) + "\n" for row in rows))
        else:
            Path(name).write_text("".join(f"{a:8}{b:8}\n" for a, b in rows))
            keys |= {"width__part": 8, "width__weight": 8}
        return read(name, **keys)

    return saved


@pytest.mark.parametrize("units", [("", "kg"), ("text", "(oz)"), ("", "in lbs")])
def test_a_row_of_units_is_a_bad_row_until_a_key_settles_it(table, units):
    rows = [NAMES, units, *ROWS]
    with pytest.raises(DataError, match=r"(?s)(line|row) 2: .*input\.subheader=skip"):
        table(rows)
    assert table(rows, subheader="skip").rows == table(rows, rejects=1).rows == ROWS
    assert table(rows, subheader="keep").rows[0][1] == units[1]


@pytest.mark.parametrize(
    "rows",
    [
        [*ROWS, ("Total", "12")],
        [*ROWS, ("Summe:", ""), ("", "")],
        [*ROWS, ("Subtotal", "12"), ("tax", "1"), ("Total", "13")],
        [*ROWS * 300, ("Total", "3600")],
        [("1", "5"), ("2", "7"), ("TOTAL", "6")],
        [*[("nut", "-5"), ("rod", "7")] * 300, ("Total", "0")],
    ],
)
def test_a_total_is_a_bad_row_until_a_key_settles_it(table, rows):
    *kept, total = [row for row in rows if any(row)]
    with pytest.raises(DataError, match=rf"(?s)(line|row) {len(kept) + 2}: .*skip_footer=1"):
        table([NAMES, *rows])
    tolerant = table([NAMES, *rows], rejects=1)
    assert (tolerant.rows, tolerant.report.read) == (kept, len(kept) + 1)
    assert table([NAMES, *rows], skip_footer=1).rows == kept
    assert table([NAMES, *rows], skip_footer=0).rows[-1][0] == total[0]
    assert table([NAMES, *rows], max_rows=2).rows == kept[:2]


@pytest.mark.parametrize(
    "rows",
    [
        [*ROWS, ("Total", "6")],
        [*ROWS, ("Total", "20")],
        [("BP", "1909"), ("Total", "1924")],
        [("BP", "-5"), ("Shell", "7"), ("Total", "6")],
        [*ROWS * 300, ("Total", "6")],
        [*ROWS, ("bolt", "12")],
    ],
)
def test_a_firm_named_total_is_a_row(table, rows):
    assert table([NAMES, *rows], rejects=1).rows == rows


@pytest.mark.parametrize("value", ["many", "bad date", "(free)", "(n/a)", "[-1]", "$", "min"])
def test_a_word_in_the_first_row_is_a_value_and_is_named_as_one(table, value):
    rows = [("bolt", value), *ROWS]
    assert table([NAMES, *rows], rejects=1).rows == rows
    with pytest.raises(DataError, match=rf"(?s)(line|row) 2\b.*{re.escape(value)}"):
        table([NAMES, *rows], type__weight="long")


@pytest.mark.parametrize(
    "text",
    [
        "Shop,Sales,\n,Q1,Q2\nA,1,2\n",
        "Shop,Sales,Sales\nname,net,gross\nA,1,2\n",
        "Shop,Sales,Cost\n,net,gross\nA,1,2\n",
        "time,speed\ns,m/s\n1,2\n",
        "Nr,Teil,Menge\nno,part,pieces\n" + "1,nut,2\n" * 8,
    ],
)
def test_a_second_row_of_names_is_told_by_more_than_its_words(text):
    with pytest.raises(DataError, match=r"line 2: the row looks like units"):
        small.read(text)


def test_the_end_of_a_quoted_cell_is_no_total():
    assert small.read('a,b\n1,2\n3,4\n"x\nTotal: y",6\n').rows[-1] == ["x\nTotal: y", "6"]


@pytest.mark.parametrize("title", ["", "Sales report\n\n"])
def test_two_rows_of_names_are_joined(title):
    got = small.read(f"{title}Shop,Sales,\n,Q1,Q2\nA,1,2\nB,3,4\n", subheader="join")
    assert got.whole == [["Shop", "Sales Q1", "Sales Q2"], ["A", "1", "2"], ["B", "3", "4"]]


def test_an_upper_row_that_passes_for_a_title_is_joined_too():
    got = small.read("Sales,,Cost,\nQ1,Q2,Q1,Q2\n1,2,3,4\n", subheader="join")
    assert got.whole == [["Sales Q1", "Sales Q2", "Cost Q1", "Cost Q2"], ["1", "2", "3", "4"]]


@pytest.mark.parametrize("line", ["----,------", "name,amount", "string,int", "Unit,kg"])
def test_dashes_or_more_names_are_no_row_either(line):
    with pytest.raises(DataError, match=r"line 2: the row looks like units"):
        small.read(f"part,weight\n{line}\nnut,5\nrod,7\n")


def test_a_fixed_width_header_with_other_names_is_no_row():
    text, widths = "Item  Amount\nnut   5\nrod   7\n", {"width__part": 6, "width__n": 6}
    with pytest.raises(DataError, match=r"(?s)line 1: .*input\.header=true"):
        read("in.txt", text, **widths)
    assert read("in.txt", header=True, **widths).rows == ROWS
    assert len(read("in.txt", header=False, **widths).rows) == 3


def test_a_subheader_needs_a_header():
    with pytest.raises(ConfigError, match="needs a header"):
        small.read("a\n", header=False, subheader="skip")


def test_each_file_of_a_glob_has_its_own_strays():
    for name in "ab":
        Path(f"{name}.csv").write_text("part,weight\n,kg\nnut,5\nrod,7\nTotal,12\n")
    assert small.read(filename="?.csv", rejects=4).rows == [list(row) for row in ROWS] * 2
    with Path("rejects.csv").open() as rejects:
        found = [(r["source"], r["line"], r["row"]) for r in csv.DictReader(rejects)]
    assert found == [(n, *r) for n in ("a.csv", "b.csv") for r in (("2", ",kg"), ("5", "Total,12"))]


def test_units_are_found_in_a_later_file_of_a_glob():
    Path("a.csv").write_text("part,weight\nnut,5\n")
    Path("b.csv").write_text("part,weight\n,kg\nrod,7\n")
    with pytest.raises(DataError, match=r"b\.csv, line 2: the row looks like units"):
        small.read(filename="?.csv")


@pytest.mark.parametrize("size", [7, 30, 64])
def test_a_line_like_a_total_is_a_row_wherever_a_block_ends(monkeypatch, size):
    monkeypatch.setattr("donkey.slurpers.fixed.BLOCK_BYTES", size)
    pick = random.Random(size).choice
    rows = [*ROWS * 5, *(pick([*ROWS, ("Total", "99")]) for _ in range(60)), ROWS[0]]
    with small.blocks_of(size):
        assert read("in.csv", "".join(f"{a},{b}\n" for a, b in [NAMES, *rows])).rows == rows
    text = "".join(f"{a:6}{b:2}\n" for a, b in rows)
    got = read("in.txt", text, width__a=6, width__b=2, line_column="n")
    assert got.rows == [(*row, n) for n, row in enumerate(rows, 1)]
