"""Repeated headers, units, totals and notes, in each format made of rows of cells."""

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
            with Path(name).open("w", newline="") as file:
                csv.writer(file).writerows(rows)
        else:
            Path(name).write_text("".join(f"{a or '':8}{b:8}\n" for a, b in rows))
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
        [*ROWS, ("Total", "11")],
        [(None, "5"), (None, "7"), ("Total", "12")],
        [*ROWS, ("UK total", "12")],
        [*ROWS * 300, ("Total", "6")],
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
        [*ROWS, ("Total R", "6")],
        [*ROWS, ("Total", "")],
        [("Total", "1"), *ROWS, ("Total", "20")],
        [*ROWS, ("bolt", "12")],
        [*ROWS, ("bolt", "")],
        [*ROWS, ("M4: zinc", "")],
    ],
)
def test_a_last_row_that_is_named_like_a_total_or_lacks_values_is_a_row(table, rows):
    assert table([NAMES, *rows], rejects=1).report.written == len(rows)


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


def test_each_file_of_a_glob_has_its_own_units_and_total():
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
def test_a_line_like_a_total_is_a_row_wherever_a_block_ends(size):
    pick = random.Random(size).choice
    rows = [*ROWS * 5, *(pick([*ROWS, ("Total", "99")]) for _ in range(60)), ROWS[0]]
    with small.blocks_of(size):
        assert read("in.csv", "".join(f"{a},{b}\n" for a, b in [NAMES, *rows])).rows == rows
    text = "".join(f"{a:6}{b:2}\n" for a, b in rows)
    with small.blocks_of(size):
        got = read("in.txt", text, width__a=6, width__b=2, line_column="n")
    assert got.rows == [(*row, n) for n, row in enumerate(rows, 1)]


@pytest.mark.parametrize("empty_rows", ["skip", "keep"])
@pytest.mark.parametrize("above", [0, 1, 300])
def test_a_repeated_header_is_skipped_and_counted(table, above, empty_rows):
    rows = [NAMES, *ROWS * above, NAMES, *ROWS, NAMES]
    got = table(rows, empty_rows=empty_rows)
    assert (got.rows, got.report.skipped) == (ROWS * (above + 1), 2)
    assert table(rows, repeated_header="keep", subheader="keep").rows == rows[1:]


@pytest.mark.parametrize("above", [0, 1, 300])
@pytest.mark.parametrize("spell", [str, str.upper])
def test_a_header_that_comes_again_in_another_order_stops_the_job(table, above, spell):
    rows = [NAMES, *ROWS * above, (spell("weight"), spell("part")), ("9", "bolt"), *ROWS]
    place = rf"(line|row) {above * 2 + 2}: the header comes again, with its columns in another"
    with pytest.raises(DataError, match=rf"(?s){place}.*input\.repeated_header=keep"):
        table(rows, rejects=9)
    assert table(rows, repeated_header="keep", subheader="keep").rows == rows[1:]


@pytest.mark.parametrize("seed", range(12))
def test_so_it_does_however_the_later_file_was_saved(seed):
    chance = random.Random(seed)
    names = ["Имя", "unit price", "city", "e-mail", 'size "XL"'][: chance.randint(2, 5)]
    others = names[(cut := chance.randrange(1, len(names))) :] + names[:cut]
    with Path("in.csv").open("w", newline="") as file:
        csv.writer(file).writerows([names, *[["text"] * len(names)] * 5])
        file.write(chance.choice(["", "\ufeff"]))
        quoting = chance.choice([csv.QUOTE_ALL, csv.QUOTE_MINIMAL])
        csv.writer(file, quoting=quoting).writerows([others, ["more"] * len(names)])
    with pytest.raises(DataError, match="line 7: the header comes again"):
        read("in.csv")


@pytest.mark.parametrize("above", [0, 300])
def test_where_the_names_are_also_values_any_order_of_them_is_a_row(table, above):
    rows = [("part", "whole"), ("mass", "weight"), *[("up", "down")] * above, ("weight", "part")]
    assert table([NAMES, *rows, ("hot", "cold")]).rows == [*rows, ("hot", "cold")]


def test_a_row_may_hold_the_cells_of_the_title():
    text = "Sales report\n2024,12\n\nname,year,month\na,2023,1\n,2024,12\nb,2023,1\n"
    assert read("in.csv", text).rows[1] == (None, "2024", "12")


@pytest.mark.parametrize("later", [("WEIGHT", "PART"), ("Weight", "Part")])
def test_a_header_in_another_order_and_case_stops_a_table_of_words(table, later):
    with pytest.raises(DataError, match="4: the header comes again"):
        table([NAMES, ("nut", "low"), ("rod", "high"), later, ("low", "bolt")])


def test_repeated_units_go_with_their_header(table):
    assert table([NAMES, ("", "kg"), *ROWS] * 2, subheader="skip").rows == ROWS * 2


def test_a_repeated_header_leaves_a_sheets_numbers_as_numbers():
    book = openpyxl.Workbook()
    for row in (NAMES, ("nut", 5), NAMES, ("rod", 7), ("Total", "n/a")):
        book.active.append(row)
    book.save("in.xlsx")
    assert read("in.xlsx", rejects=1).rows == [("nut", 5), ("rod", 7)]


@pytest.mark.parametrize(
    "again",
    [
        *('"id","qty"', "\ufeffid,qty", '\ufeff"id","qty"', "id,qty\r", "id, qty"),
        *("ID,Qty", '"id",qty', " id ,qty ", "id,qty,,"),
    ],
)
def test_files_that_were_joined_end_to_end(again):
    assert small.read(f"id,qty\n1,5\n{again}\n3,7\n").rows == [["1", "5"], ["3", "7"]]


@pytest.mark.parametrize(
    "text",
    [
        *("word\nword\nother\n", "0,1,2\n5,6,7\n0,1,2\n", "id,qty\n1,5\nid,qty2\nid,6\n"),
        *("A,B\nx,y\na,b\n", "id,qty\n1,5\n2,6\ni,dqty\n"),
    ],
)
def test_a_row_that_is_like_the_header_by_chance_is_kept(text):
    assert small.read(text).whole == [line.split(",") for line in text.splitlines()]


@pytest.mark.parametrize("count", [1, 300])
@pytest.mark.parametrize(
    "footer",
    [
        [("Source: the 2021 census", "")],
        [("", ""), ("", ""), ("Figures are rounded up", ""), ("", ""), ("Acme", "")],
        [("Total", "12"), ("", ""), ("Notes:", ""), ("* not yet audited", "")],
        [("(2 rows)", "")],
    ],
)
def test_closing_notes_are_bad_rows_that_name_their_number(table, footer, count):
    rows, notes = [NAMES, *ROWS * count, *footer], len([row for row in footer if any(row)])
    line = len(rows) - len(footer) + 1 + footer.index(next(filter(any, footer)))
    with pytest.raises(DataError, match=rf"(?s)(line|row) {line}: .*skip_footer={notes}\b"):
        table(rows)
    tolerant = table(rows, rejects=9)
    assert (tolerant.rows, tolerant.report.rejected) == (ROWS * count, notes)
    assert table(rows, skip_footer=notes).rows == ROWS * count


@pytest.mark.parametrize("size", [9, 64, 301, 1 << 20])
def test_a_footer_is_found_wherever_a_block_ends(size):
    text = (
        "a,b\n" + "x,1\n" * 90 + 'Total,90\n\n"Note: in\nlines",\nSource: us, 2021\n' + ",\n" * 99
    )
    with small.blocks_of(size, head=200):
        with pytest.raises(DataError, match=r"(?s)line 92: .*skip_footer=4"):
            small.read(text)
        assert small.read(text, skip_footer=4).rows == [["x", "1"]] * 90


@pytest.mark.parametrize(
    ("last", "is_row"),
    [
        ("Transactions Total,,14.00", False),
        ("Source:,Our files,2021", False),
        ("Generated on,2024-01-31,", False),
        ("Total Deposits,,14.00", False),
        ("Total,2 films,14.00", False),
        ("Scores are rounded to one place.,,", False),
        ("* provisional,,", False),
        ("\n1. Provisional,,", False),
        ("Total Sales,,14.00", False),
        ("Total of both,,14.00", False),
        ("Total widgets,,14.00", False),
        ("Total Recall,1990,7.5", True),
        ("Total Recall,,7.5", True),
        ("Star Wars: A New Hope,,", True),
        ("Source Code,,", True),
        (",,7.5", True),
    ],
)
def test_which_last_rows_are_rows(last, is_row):
    got = small.read(f"film,year,score\nHeat,1995,8.3\nUp,2009,5.7\n{last}\n", rejects=1)
    assert len(got.rows) == 2 + is_row


@pytest.mark.parametrize(
    "top",
    [
        "Rank,Town,,,Score\n,,Code,Region,\n",
        "Rank,Town,Code,Region,Score\n,,,-,-\n",
        "Place,,,Result,\nRank,Town,Code,Region,Score\n",
        "Place,Result\nRank,Town,Code,Region,Score\n",
        ",Place,,,\nRank,Town,Code,Region,Score\n",
        "Report\n\n,Place,,Result\nRank,Town,Code,Region,Score\n",
    ],
)
def test_a_header_of_two_rows_names_the_key(top):
    text = f"{top}1,Leeds,LS,North,91\n2,Bath,BA,South,80\n"
    with pytest.raises(DataError, match=r"input\.subheader"):
        small.read(text)
    assert [row[1] for row in small.read(text, subheader="join").rows] == ["Leeds", "Bath"]


@pytest.mark.parametrize("padding", ["", ",,"])
def test_a_statements_details_are_not_its_table(padding):
    details = ["Account:,Main", 'Balance,"1,000.00"', "", "History," if padding else "History"]
    text = "".join(f"{line}{padding * bool(line)}\n" for line in details)
    got = small.read(text + "Date,Text,Out,In\n2024-01-02,Rent,500,\n2024-01-03,Pay,,900\n")
    assert (got.names, len(got.rows)) == (["Date", "Text", "Out", "In"], 2)


@pytest.mark.parametrize("at", [0, 1, 150, 300])
@pytest.mark.parametrize("odd", [1, 250])
def test_a_delimiter_that_ends_most_rows_is_padding_in_any_order(at, odd):
    rows = ["x,1,\n"] * 300
    rows[at:at] = ["y,2\n"] * odd
    assert len(small.read("a,b\n" + "".join(rows)).rows) == 300 + odd


@pytest.mark.parametrize(
    ("rows", "keys"),
    [
        ([("Title", ""), ("1", "Ada"), ("2", "Bo")], {"skip_lines": 1, "columns": "id,name"}),
        ([("Title", ""), ("1", "Ada"), ("2", "Bo")], {"skip_lines": 1}),
        ([("1", "Ada"), ("2", "Bo")], {"skip_lines": 0, "columns": "id,name"}),
        ([("2023", "Ada"), ("5", "Bo")], {"columns": "n,name"}),
        ([("Ada", "Leeds"), ("Bo", "York")], {"columns": "name,city"}),
        ([("Ada", "absent"), ("Bo", "1")], {"columns": "name,score"}),
        ([("ID", "Ada"), ("NY", "Bo")], {"columns": "id,name"}),
        ([("ID", "5"), ("NY", "6")], {"columns": "id,n"}),
        ([("Post code", "Leeds"), ("Street", "York")], {"columns": "what,town"}),
    ],
)
@pytest.mark.parametrize("table", ["csv", "xlsx"], indirect=True)
def test_only_a_line_that_reads_as_a_header_is_dropped_unasked(table, rows, keys):
    with pytest.raises(DataError, match=r"input\.header=false"):
        table(rows, **keys)
    assert table(rows, header=False, **keys).rows == rows[-2:]
    assert table(rows, header=True, **keys).rows == rows[-1:]


def test_a_title_that_comes_again_with_its_header_is_skipped(table):
    got = table([("Stock report", ""), ("", ""), NAMES, *ROWS] * 2)
    assert got.rows == ROWS * 2


def test_a_header_over_numbers_is_skipped_in_any_letter_case(table):
    assert table([NAMES, *ROWS, tuple(map(str.upper, NAMES)), *ROWS]).rows == ROWS * 2


def test_so_it_is_in_any_script():
    assert len(small.read("Имя,Балл\nАда,1\nИМЯ,БАЛЛ\nИмя,Балл\nЛев,2\n").rows) == 2


@pytest.mark.parametrize("end", ["\n", "\r\n"])
@pytest.mark.parametrize("at", [0, 300, 70_000])
def test_a_value_under_an_unnamed_last_column_makes_it_a_column_in_any_order(at, end):
    lines = ["y,2,,"] * 70_000
    lines.insert(at, "x,1,z,")
    got = small.read(end.join(["a,b,,", *lines, ""]))
    assert (got.names, got.rows[at]) == (["a", "b", "column_3"], ["x", "1", "z"])


def test_rows_far_down_count_towards_padding():
    assert len(small.read("a,b\n" + "y,2\n" * 70_000 + "x,1,\n" * 80_000).rows) == 150_000
