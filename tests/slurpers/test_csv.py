import csv
import gzip
import json
import tracemalloc
from pathlib import Path

import pytest

from donkey import ConfigError, CsvSlurper, DataError
from donkey.files.compression import open_compressed
from donkey.formats import table_text
from tests.support.csv import blocks_of, read

pytestmark = pytest.mark.usefixtures("folder")

CLEAN = [["id", "name", "city"], ["1", "Fred", "Leeds"], ["2", "Zoë", None]]
BODY = "id,name,city\n1,Fred,Leeds\n2,Zoë,\n"


def rejected():
    with Path("rejects.csv").open(newline="", encoding="utf-8") as file:
        return [(row["source"], int(row["line"]), row["row"]) for row in csv.DictReader(file)]


@pytest.mark.parametrize(
    ("text", "rows"),
    [
        (
            'a,b\n1,pipe 3" wide\n2,nut\n3,rod 5" long',
            [["1", 'pipe 3" wide'], ["2", "nut"], ["3", 'rod 5" long']],
        ),
        ('a,b\n"6", "100"', [["6", "100"]]),
        ('a,b\n "x,y" , z \n', [["x,y", " z "]]),
        ('a,b\n1,5"\n2,6"\n', [["1", '5"'], ["2", '6"']]),
        ('a,b\n1,x""y\n', [["1", 'x""y']]),
        ('a,b\n,""\n"",""\n', [[None, ""], ["", ""]]),
        ("a,b\n00742,NA\nnull,1e5\n", [["00742", "NA"], ["null", "1e5"]]),
        ('a,b\r\n"x\r\ny","z\r"\r\n', [["x\r\ny", "z\r"]]),
        ("a,b\n\ufeffx,\0\n", [["\ufeffx", "\0"]]),
        ("a,b\nx^,1\n", [["x^", "1"]]),
        ("a,b\n#1,C:\\new\\\n", [["#1", "C:\\new\\"]]),
        ("a,b\n", []),
        ("a,b", []),
    ],
)
def test_values_arrive_unchanged(text, rows):
    assert read(text).whole == [["a", "b"], *rows]


@pytest.mark.parametrize(
    "text",
    [
        BODY.replace("\n", "\r\n"),
        BODY.replace("\n", "\r"),
        BODY.replace("\n", "\r\r\n"),
        "id,name,city\r1,Fred,Leeds\r\n2,Zoë,\n",
        "\ufeff" + BODY,
        '\ufeff"id","name","city"\n"1","Fred","Leeds"\n"2","Zoë",\n',
        BODY.rstrip(),
        *(BODY.replace(",", delimiter) for delimiter in ";\t|"),
        "sep=;\n" + BODY.replace(",", ";"),
        "\ufeffsep=~\r\n" + BODY.replace(",", "~"),
        BODY.replace(",", ", "),
        BODY.replace(",", ",   "),
        BODY.replace(",", "; "),
        '"id", "name", "city"\n"1", "Fred", "Leeds"\n"2", "Zoë", \n',
        BODY.replace("\n", ",\n"),
        BODY.replace("\n", ",,,\r\n"),
        BODY.replace("\n", ",\n").replace(",", ", "),
        BODY.replace("city", "city,"),
        BODY.replace("\n", ",\n").replace("city,", "city"),
        "id,name,city,\n1,Fred,Leeds\n2,Zoë,,\n",
        "\n \n,,\n" + BODY,
    ],
)
def test_a_file_as_people_save_it_reads_as_the_clean_one(text):
    table = read(text)
    assert table.whole == CLEAN
    assert not table.report.notes


@pytest.mark.parametrize("delimiter", [",", ";", "\t"])
@pytest.mark.parametrize(
    "title",
    [
        "Staff\n",
        "Staff list\n\n",
        "Staff list,,\n,,\n",
        '"Staff" of 2024\n',
        "Staff, March\n\n",
        "Staff list\nExported:,2024-03-01\nBy,Wilma\n\n",
        "Exported,2024-03-01\n",
        "# made by a tool; do not edit\n",
    ],
)
def test_a_title_is_skipped_and_the_summary_says_so(title, delimiter):
    table = read((title + BODY).replace(",", delimiter), line_column="line")
    lines = title.count("\n")
    assert [row[:3] for row in table.whole] == CLEAN
    assert table.rows[0][3] == lines + 2
    which = "line 1" if lines == 1 else f"lines 1 to {lines}"
    assert table.report.notes == [f"in.csv: skipped {which}, above the header"]


@pytest.mark.parametrize(
    "text",
    [
        "name\nFlint, Fred\nRubble, Barney\n",
        "name\nFlint;Fred\nRubble;Barney\n",
        "id,name\nA,Fred,x\nB,Wilma,3\nC,Betty,4\n",
        "Date of birth,name\nMay,Fred,x\nJune,Wilma,y\n",
        "a,b\n1,2,3\n4,5,6\n",
    ],
)
def test_a_short_header_is_never_taken_for_a_title(text):
    with pytest.raises(DataError, match=r"(?s)line 2.*input\.skip_lines"):
        read(text)


def test_skip_lines_settles_where_the_header_is():
    assert read("name\na,b\nc,d\n", skip_lines=1).whole == [["a", "b"], ["c", "d"]]
    assert read('"open\n\nx\na\n1\n', skip_lines=3, line_column="n").rows == [["1", 5]]
    with pytest.raises(DataError, match=r"line 2: the row has 3 cells, not 1"):
        read("Staff\n" + BODY, skip_lines=0, delimiter=",")
    with pytest.raises(DataError, match=r"empty after input\.skip_lines=9"):
        read(BODY, skip_lines=9)


@pytest.mark.parametrize(
    ("text", "whole"),
    [
        ("tag\nred\ngreen;blue", [["tag"], ["red"], ["green;blue"]]),
        ("tag\ngreen;blue", [["tag"], ["green;blue"]]),
        ("a;b\n1,5;2,5\n", [["a", "b"], ["1,5", "2,5"]]),
        ("a,b\nx;y,1\nz;w,2\n", [["a", "b"], ["x;y", "1"], ["z;w", "2"]]),
        ("a, net;b\n1;2\n", [["a, net", "b"], ["1", "2"]]),
        (",0,1\na,b,c\nd,e,f\n", [["column_1", "0", "1"], ["a", "b", "c"], ["d", "e", "f"]]),
        ("a,b,\n1,2,3\n", [["a", "b", "column_3"], ["1", "2", "3"]]),
        ("a,a,cost,Cost\n1,2,3,4\n", [["a", "a_2", "cost", "Cost"], ["1", "2", "3", "4"]]),
        ("*,^a$\n1,2\n", [["*", "^a$"], ["1", "2"]]),
        ("a, b\n1,2\n3,4\n5, x\n", [["a", "b"], ["1", "2"], ["3", "4"], ["5", " x"]]),
        ('a, b\n1, " x, y"\n', [["a", "b"], ["1", " x, y"]]),
    ],
)
def test_no_guess_costs_a_row_or_a_value(text, whole):
    assert read(text).whole == whole


def test_two_delimiters_that_both_fit_are_an_error():
    with pytest.raises(DataError, match=r"input\.delimiter"):
        read("price, net;count\n1,50;3\n")
    assert read(delimiter=";").rows == [["1,50", "3"]]
    assert read("a,b\tc\n1,2\t3\n", "in.tsv").rows == [["1,2", "3"]]


def test_empty_rows_are_skipped_and_counted_or_kept():
    text = "a,b\n\n1,2\n  \n,\n , ,\t\n3,4\n\n"
    table = read(text)
    assert (table.rows, table.report.skipped) == ([["1", "2"], ["3", "4"]], 5)
    table = read(text, empty_rows="keep")
    assert [row[0] for row in table.rows] == [None, "1", None, None, None, "3", None]
    assert read("a\n\nx\n\n", empty_rows="keep").rows == [[None], ["x"], [None]]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a,b,c\n1,2", "line 2: the row has 2 cells, not 3"),
        ("a,b\n1,2,3", "line 2: the row has 3 cells, not 2"),
        ("a,b\n1,2,\n3,4\n", "line 2: the row has 3 cells, not 2"),
        ('a,b\n1,"open\n2,x\n3,"y"', "line 2: a quote is never closed"),
        ('a,b\n1,x\n2,"cut', "line 3: a quote is never closed"),
        ('a,b\n1,"x\ny"\n2', "line 4: the row has 1 cell"),
        ('a,b\r1,"x\ry"\r\r2', "line 5: the row has 1 cell"),
        ('a,b\n1,"x \\" y"', r"(?s)line 2.*input\.escape"),
        ('a\tb\n"Big" sale\t1\n', r"(?s)line 2.*input\.quote"),
        ('"a"x,b\n1,2\n', r"(?s)line 1.*input\.quote"),
        ("a,b,\n1,2,\n4,5,\n3,\n", "line 4: the row has 2 cells, not 3"),
        ("a,b\n" + "1,2,\n" * 300 + "3,4,5\n", "line 302: the row has a value after the last"),
    ],
)
def test_a_bad_row_names_its_line_whichever_columns_are_used(text, message):
    with pytest.raises(DataError, match=message):
        read(text)
    with pytest.raises(DataError, match=message):
        first_column_alone()


def first_column_alone():
    with CsvSlurper(filename=Path("in.csv")).open() as source:
        source.narrow(frozenset(source.schema.names[:1]))
        batches = [parse() for parse in source.batches]
    for batch in batches:
        for row in batch.ledger.bad:
            raise row.error()
    return [row for batch in batches for row in batch.rows.rows()]


def test_only_the_wanted_columns_are_parsed():
    Path("in.csv").write_text('id,item\n1,pipe 3" wide\n2,nut\n3,rod 5" long')
    assert first_column_alone() == [("1", None), ("2", None), ("3", None)]
    Path("in.csv").write_bytes(b"id,item\n1,caf\xe9\n")
    with pytest.raises(DataError, match=r"input\.encoding"):
        first_column_alone()


@pytest.mark.parametrize("size", [5, 1000])
def test_a_rejected_row_keeps_its_line_and_its_text(size):
    text = 'a,b\n1,"open\n2,x\n3,"y"\n\n"4\n4", 5" ,6\n7,"say "hi"\nLeeds, UK"\n8,9"\n10\n'
    with blocks_of(size):
        table = read(text, rejects=9)
    assert table.rows == [["2", "x"], ["3", "y"], ["8", '9"']]
    assert rejected() == [
        ("in.csv", 2, '1,"open'),
        ("in.csv", 6, '"4\n4", 5" ,6'),
        ("in.csv", 8, '7,"say "hi"\nLeeds, UK"'),
        ("in.csv", 11, "10"),
    ]
    assert (table.report.read, table.report.skipped) == (7, 1)


def test_a_row_that_a_later_step_rejects_keeps_its_text():
    read('a, b\n1, "x"\nno, "y\nz"\n', rejects=1, **{"type.a": "long"})
    assert rejected() == [("in.csv", 3, 'no, "y\nz"')]


@pytest.mark.parametrize(
    ("keys", "text", "rows"),
    [
        ({"escape": "\\"}, 'a,b\n1,"x \\" y"', [["1", 'x " y']]),
        ({"escape": "\\"}, 'a,b\nx\\,y\\\nz,"\\\\ "" \\N"\n', [["x,y\nz", '\\ " \\N']]),
        ({"escape": "\\", "quote": "none"}, 'a,b\n"x\\,y,"\n"1,2\n', [['"x,y', '"'], ['"1', "2"]]),
        ({"escape": '"'}, 'a,b\n1,"x "" y"', [["1", 'x " y']]),
        ({"quote": "none"}, 'a\tb\n"Big" sale\t"\n', [['"Big" sale', '"']]),
        ({"quote": ""}, 'a,b\n"x,y"\n', [['"x', 'y"']]),
        ({"quote": "'"}, "a,b\n'x,''y',\"\n", [["x,'y", '"']]),
        ({"comment": "#"}, '#"\na,b\n# it"s\n1,"x\n#y"\n2,#\n#', [["1", "x\n#y"], ["2", "#"]]),
        ({"delimiter": "tab"}, "a\tb\n\tx,y\n", [[None, "x,y"]]),
        ({"delimiter": "space"}, 'a b\n "x y"\n', [[None, "x y"]]),
        ({"delimiter": "||"}, 'a||b\nx|y||"||"\n||\n||,\x1f\n', [["x|y", "||"], [None, ",\x1f"]]),
        ({"delimiter": "§"}, "a§b\n£§2\n", [["£", "2"]]),
        ({"trim": "true"}, 'a,b\n x ," y "\n  ,""\n', [["x", "y"], [None, ""]]),
        ({"skip_footer": 2}, 'a,b\n1,2\n\nTotal: "1\n,\nend\n\n', [["1", "2"]]),
        ({"skip_footer": 5}, "a,b\n1,2\n", []),
        ({"columns": "a,b"}, "x,y\n1,2\n", [["1", "2"]]),
        ({"columns": "a,b", "header": "false"}, "x;y\n1;2\n", [["x", "y"], ["1", "2"]]),
        ({"columns": "a,b", "header": "false"}, "", []),
        ({"null": "NA,-"}, "a,b\nNA,-\nna,1\n", [[None, None], ["na", "1"]]),
        ({"names": "snake"}, "A,B\n1,2\n", [["1", "2"]]),
        ({"max_rows": 1}, b'a,b\n1,2\n3\n"\xff', [["1", "2"]]),
        ({"encoding": "cp1252"}, "a,b\n€,é\n".encode("cp1252"), [["€", "é"]]),
        ({"encoding": "utf-16"}, "a\tb\r\n😀\té\r\n".encode("utf-16"), [["😀", "é"]]),
    ],
)
@pytest.mark.parametrize("size", [3, 1000])
def test_the_keys(keys, text, rows, size):
    with blocks_of(size):
        assert read(text, **keys).whole == [["a", "b"], *rows]


def test_columns_without_a_header_are_numbered():
    assert read("x,\n1,2\n", header="false").whole[:2] == [["column_1", "column_2"], ["x", None]]


@pytest.mark.parametrize(
    "keys",
    [
        {"quote": "''"},
        {"quote": ","},
        {"escape": "«"},
        {"delimiter": ""},
        {"encoding": "klingon"},
        {"encoding": "hex"},
        {"skip_lines": -1},
        {"columns": "a,a"},
    ],
)
def test_a_wrong_key_is_refused(keys):
    with pytest.raises(ConfigError, match=rf"input\.{next(iter(keys))}"):
        read(BODY, **keys)


@pytest.mark.parametrize(
    ("content", "line"),
    [
        (BODY.encode("cp1252"), 3),
        (BODY.encode("utf-16"), 1),
        (BODY.replace("ë", "e").encode("utf-16-le"), 1),
        (b"a,b\r" + b"1,\xc3\xa9\r" * 200_000 + b"\xe9,2\r", 200_002),
        (b"a,b\n1,\xc3", 2),
    ],
    ids=range(5),
)
def test_bytes_that_do_not_decode_name_the_key(content, line):
    with pytest.raises(DataError, match=rf"(?s)in\.csv, line {line}:.*input\.encoding"):
        read(content, rejects=9)


@pytest.mark.parametrize("text", ["", "\ufeff", "\n \n"])
def test_an_empty_file_is_an_error(text):
    with pytest.raises(DataError, match=r"in\.csv is empty"):
        read(text)


def test_a_missing_file_is_an_error():
    with pytest.raises(DataError, match=r"there is no file in\.csv"):
        read()


def test_large_cells_and_many_columns_are_read_whole():
    cell = "x,\n" * 1_000_000
    assert read(f'a,b\n1,"{cell}"\n2,y\n').rows == [["1", cell], ["2", "y"]]
    names = [f"c{n}" for n in range(2_000)]
    assert read((",".join(names) + "\n") * 2, repeated_header="keep").whole == [names, names]


@pytest.mark.parametrize("cell", ["a,", ","])
def test_too_many_columns_are_refused(cell):
    with pytest.raises(DataError, match="more columns than the limit of 20,000"):
        read(cell * 30_000 + "a\n")


@pytest.mark.parametrize(("start", "line"), [('a,b\n1,2\n3,"', 3), ('"', 1)])
def test_an_unclosed_quote_does_not_fill_the_memory(start, line, monkeypatch):
    monkeypatch.setattr(table_text, "MOST_RECORD_BYTES", 1 << 20)
    read(BODY)
    Path("in.csv").write_text(start + "4,5\n" * 8_000_000)
    tracemalloc.start()
    try:
        with pytest.raises(DataError, match=f"line {line}: the record is longer than the limit"):
            read(rejects=9)
        assert tracemalloc.get_traced_memory()[1] < 16 << 20
    finally:
        tracemalloc.stop()


def test_a_name_that_exists_is_no_glob():
    Path("d1.csv").write_text("a\nwrong\n")
    assert read("a\nright\n", "d[1].csv").rows == [["right"]]


@pytest.mark.parametrize("size", [4, 1000])
def test_a_glob_matches_columns_by_name_and_keeps_each_rows_place(size):
    files = ['a,b\n1,"x\ny"\n2,z', "a,b\n", 'a,b\r\n3,"open', 'a,b\n4,w"\n\n5\n', "B;a\nv;6\n"]
    for number, text in enumerate(files):
        Path(f"d{number}.csv").write_bytes(text.encode())
    with blocks_of(size):
        table = read(filename="d*.csv", source_column="file", line_column="line", rejects=2)
    assert table.rows == [
        ["1", "x\ny", "d0.csv", 2],
        ["2", "z", "d0.csv", 4],
        ["4", 'w"', "d3.csv", 2],
        ["6", "v", "d4.csv", 2],
    ]
    assert rejected() == [("d2.csv", 2, '3,"open'), ("d3.csv", 4, "5")]


@pytest.mark.parametrize(
    ("header", "message"), [("a", "lacks the column b"), ("a,b,c", "has a column c")]
)
def test_the_files_of_a_glob_have_the_same_columns(header, message):
    Path("d1.csv").write_text("a,b\n1,2\n")
    Path("d2.csv").write_text(header)
    with pytest.raises(DataError, match=rf"d2\.csv {message}, which d1\.csv"):
        read(filename="d*.csv")


@pytest.mark.parametrize("suffix", [".gz", ".zst"])
def test_compressed_files(suffix):
    with open(f"in.csv{suffix}", "wb") as raw, open_compressed(raw, suffix, "wb") as file:
        file.write(BODY.encode())
    assert read(filename=f"in.csv{suffix}").whole == CLEAN


def test_a_cut_off_archive_is_an_error():
    with pytest.raises(DataError, match="cut off"):
        read(gzip.compress(BODY.encode())[:-6], "in.csv.gz")


def test_stdin_to_stdout(donkey):
    Path("job.properties").write_text("input.filename=-\noutput.filename=-\n")
    done = donkey("run", "job.properties", input=BODY.replace(",", ";"), encoding="utf-8")
    assert (done.returncode, done.stdout) == (0, BODY)


def test_the_layout_tells_what_was_found():
    Path("in.csv").write_text("Staff list\n\n" + BODY.replace(",", ";"), encoding="utf-8")
    layout = CsvSlurper(filename=Path("in.csv")).layout()
    assert (layout.dialect.delimiter, layout.header_line) == (";", 3)
    assert list(layout.names) == CLEAN[0]


def test_csv_spectrum(public):
    files = sorted((public / "csv-spectrum" / "csvs").glob("*.csv"))
    assert files
    for path in files:
        table = read(filename=path)
        expected = json.loads((path.parent.parent / "json" / f"{path.stem}.json").read_bytes())
        assert [dict(zip(table.names, row, strict=True)) for row in table.rows] == expected


def test_a_sheet_saved_with_all_its_empty_rows():
    table = read(BODY + ",,\r\n" * 1_000_000)
    assert (table.whole, table.report.skipped) == (CLEAN, 1_000_000)
