"""Guess, then run what was printed."""

import csv
import gzip
import io
import json
import random
from datetime import date, datetime
from decimal import Decimal
from pathlib import Path

import openpyxl
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from donkey import DonkeyError, Specification, Trebuchet
from donkey.guessing.guess import guess_job

pytestmark = pytest.mark.usefixtures("folder")


def guess(file, to="out.parquet", **settings):
    """The job's text, which is also saved. A setting's `_` stands for its first dot."""
    keys = {key.replace("_", ".", 1): value for key, value in settings.items()}
    text = guess_job(file, to, keys).text
    Path("job.properties").write_text(text, encoding="utf-8")
    return text


def run(text=None):
    if text:
        Path("job.properties").write_text(text, encoding="utf-8")
    return Trebuchet().launch(Specification("job.properties"))


def loaded(content, file="in.csv", **settings):
    if content is not None:
        Path(file).write_text(content, encoding="utf-8", newline="")
    guess(file, **settings)
    run()
    return pl.read_parquet("out.parquet").to_dict(as_series=False)


def table(names, rows, delimiter=","):
    text = io.StringIO()
    csv.writer(text, delimiter=delimiter).writerows([names, *rows])
    return text.getvalue()


def column(*values, name="x"):
    return table(["id", name], enumerate(values))


TYPED = [
    (["1", "-20", " 3"], [1, -20, 3]),
    (["9007199254740993", ""], [9007199254740993, None]),
    (["1.5", "2.25", "3"], [Decimal("1.5"), Decimal("2.25"), 3]),
    (["12,50", "1.234,5"], [Decimal("12.5"), Decimal("1234.5")]),
    (["1,250", "1,000,000"], [1250, 1_000_000]),
    (["-0.00", "-.55"], [0, Decimal("-0.55")]),
    (["1.0", "2.25"], [1, Decimal("2.25")]),
    (["1.50", "3"], [Decimal("1.5"), 3]),
    (["1 234,50"], [Decimal("1234.5")]),
    (["1.5e-7", "2"], [1.5e-7, 2]),
    (["TRUE", "FALSE"], [True, False]),
    (["03/04/2024", "31/01/2024"], [date(2024, 4, 3), date(2024, 1, 31)]),
    (
        ["03/04/2024 9:05", "01/31/2024 10:00"],
        [datetime(2024, 3, 4, 9, 5), datetime(2024, 1, 31, 10)],
    ),
    (["31 Jan 2024", "2024-02-01"], [date(2024, 1, 31), date(2024, 2, 1)]),
]
TEXT = [
    ["00742", "12"],
    ["+442071838750"],
    ["555 123 456"],
    ["192.168.100.200"],
    ["1" * 30],
    ["1e5", "12E3"],
    ["1.1", "1.10"],
    ["2.9", "2.10", "3"],
    ["-0", "1"],
    ["1.5e-7", "0.10000000000000001"],
    ["TRUE", "true"],
    ["Y", "N"],
    ["03/04/2024"],
    ["31/01/24"],
    ["31/01/2024", "01/31/2024"],
    ["2024-02-30"],
    ["1,250"],
    ["1.250"],
    ["$5.00"],
    ["1", "NA"],
    ["03:45"],
    ["2024-01-01", "2024-01-01 10:00"],
    ["2024-01-01T10:00:00Z", "2024-01-01T10:00:00"],
    ["2024-01-01T10:00:00.123456789"],
]


@pytest.mark.parametrize(("texts", "values"), TYPED)
def test_a_column_that_leaves_no_doubt_is_typed(texts, values):
    assert loaded(column(*texts))["x"] == values


@pytest.mark.parametrize("texts", TEXT)
def test_what_a_type_could_change_stays_text(texts):
    assert loaded(column(*texts))["x"] == texts


def test_a_last_zero_does_not_count_in_a_quantity():
    assert loaded(column("7.5", "7.50", name="Unit price"))["Unit price"] == [Decimal("7.5")] * 2


@pytest.mark.parametrize("seed", range(12))
def test_passing_over_numbers_of_known_shapes_changes_no_guess(seed, monkeypatch):
    chance = random.Random(seed)

    def spelt(shape):
        return "".join(chance.choice("0123456789") if c == "d" else c for c in shape)

    usual = ["1d", "-2d.dd", "3.d5", "4,ddd", "5.ddd,dd", "$6d.d", "0.d"]
    odd = [*usual, "dd", "-0", "d.d0", "7" + "d" * 18, "NA", " ", "1.de-d", "0,ddd"]
    kinds = [chance.sample(usual, chance.choice([1, 1, 2])) for _ in range(12)]
    rows = [[spelt(chance.choice(shapes)) for shapes in kinds] for _ in range(700)]
    rows.append([spelt(chance.choice(odd)) for _ in kinds])
    Path("in.csv").write_text(table("abcdefghijkl", rows))
    quick = guess("in.csv")
    monkeypatch.setattr("donkey.types.inference.candidates.MOST_SHAPES", 0)
    assert guess("in.csv") == quick


def test_digits_named_as_a_code_stay_text():
    assert loaded("Phone No,phone_calls\n4155552671,3\n") == {
        "Phone No": ["4155552671"],
        "phone_calls": [3],
    }


@pytest.mark.parametrize(
    ("usual", "last"), [("7", "007"), ("1.5", "x"), ("2024-01-31", "2024-02-31")]
)
def test_the_last_row_of_a_long_file_counts(usual, last):
    assert loaded("x,pad\n" + f"{usual},{'p' * 100}\n" * 50_000 + f"{last},p\n")["x"][-1] == last


@pytest.mark.parametrize(
    ("text", "readings"),
    [("03/04/2024", [date(2024, 4, 3), date(2024, 3, 4)]), ("1,250", [Decimal("1.25"), 1250])],
)
def test_both_readings_are_offered_and_run(text, readings):
    Path("in.csv").write_text(column(text))
    job = guess("in.csv")
    offers = job.partition("Either:\n")[2].partition("\n\n")[0].split("# or:\n")
    for offer, value in zip(offers, readings, strict=True):
        run(job + offer.replace("#", ""))
        assert pl.read_parquet("out.parquet")["x"].to_list() == [value]


def test_another_column_or_a_key_settles_a_mark():
    assert loaded("a;b\n1,250;12,5\n")["a"] == [Decimal("1.25")]
    assert loaded("a;b\n1,250;12.5\n")["a"] == ["1,250"]
    assert loaded(column("1,250"), input_thousands=",")["x"] == [1250]
    assert loaded(column("1.250"), input_decimal=",")["x"] == [1250]
    assert loaded(column("03/04/2024"), **{"input_format.x": "%m/%d/%Y"})["x"] == [date(2024, 3, 4)]


def test_a_spelling_of_null_is_only_offered():
    Path("in.csv").write_text(column("1", "NA"))
    run(guess("in.csv").replace("#input.", "input."))
    assert pl.read_parquet("out.parquet")["x"].to_list() == [1, None]


@pytest.mark.parametrize(
    "content",
    [
        "Staff list\n\nid;name\n1;Fred\n2;Zoë\n",
        "Staff list\n\nid  name\n1   Fred\n2   Zoë\n",
        "sep=|\nid|name\n1|Fred\n2|Zoë\n",
        "id\tname\r\n1\tFred\r\n2\tZoë\r\n",
        "id^name\n1^Fred\n2^Zoë\n",
        "'id','name'\n'1','Fred'\n'2','Zoë'\n",
        "id  name\n--  ----\n 1  Fred\n 2  Zoë\n",
    ],
)
def test_layouts(content):
    assert loaded(content, "in.txt") == {"id": [1, 2], "name": ["Fred", "Zoë"]}


def test_a_backslash_before_quotes():
    assert loaded('id,x\n1,"a \\" b"\n')["x"] == ['a " b']


def test_a_first_row_of_values_is_no_header():
    assert loaded("1,Fred\n2,Wilma\n") == {"column_1": [1, 2], "column_2": ["Fred", "Wilma"]}
    book = openpyxl.Workbook()
    for row in ([1, "Fred"], [2, "Wilma"]):
        book.active.append(row)
    book.save("in.xlsx")
    assert loaded(None, "in.xlsx")["column_1"] == [1, 2]
    assert loaded("city,2024\nPune,7\n") == {"city": ["Pune"], "2024": [7]}


def test_fixed_width():
    content = (
        "FULL NAME     CITY         PAY\n"
        "Flint, Fred   Sao Paulo   1.50\n"
        "Rubble, Al    Pune       12.00\n"
    )
    assert loaded(content, "in.dat") == {
        "FULL NAME": ["Flint, Fred", "Rubble, Al"],
        "CITY": ["Sao Paulo", "Pune"],
        "PAY": [Decimal("1.5"), 12],
    }
    assert list(loaded("id  name, first\n1   Flint, Fred\n", "in.dat")) == ["id", "name, first"]
    assert loaded("Full Name\nFred Flint\n", "in.dat") == {"Full Name": ["Fred Flint"]}


def test_a_glob_of_compressed_files_in_different_dialects():
    Path("a.csv.gz").write_bytes(gzip.compress(b"n,x\n1,2\n"))
    Path("b.csv.gz").write_bytes(gzip.compress(b"x;n\n03;4\n"))
    assert loaded(None, "*.csv.gz") == {"n": [1, 4], "x": ["2", "03"]}


def test_json_strings_become_dates_but_not_numbers():
    content = '{"n": 1, "data": [{"id": 1, "code": "12", "day": "2024-01-31"}]}'
    assert loaded(content, "in.json") == {"id": [1], "code": ["12"], "day": [date(2024, 1, 31)]}


def test_xml():
    assert loaded("<a><r id='1'><x>07</x></r></a>", "in.xml") == {"id": [1], "x": ["07"]}


def test_the_largest_of_several_sheets_is_taken_with_a_warning():
    book = openpyxl.Workbook()
    book.active.append(["About"])
    sheet = book.create_sheet("Days")
    sheet.append(["day"])
    sheet.append(["31.01.2024"])
    book.save("in.xlsx")
    assert "Sheet, Days" in guess_job("in.xlsx").warnings[0]
    assert loaded(None, "in.xlsx") == {"day": [date(2024, 1, 31)]}
    assert loaded(None, "in.xlsx", input_sheet="Sheet") == {"About": []}


@pytest.mark.parametrize(
    "content",
    [
        'id,n\n1,"1,200.50"\n2,-0.25\nTotal,"1,200.25"\n',
        "id;n\r\n1;1200,50\r\n2;-0,25\r\n;\r\nSumme:;1200,25\r\n\r\n",
    ],
)
def test_a_last_row_that_holds_the_sum_is_dropped(content):
    assert loaded(content) == {"id": [1, 2], "n": [Decimal("1200.50"), Decimal("-0.25")]}
    assert "input.skip_footer=0" in guess_job("in.csv").warnings[0]
    assert len(loaded(None, input_skip_footer="0")["id"]) == 3


def test_a_workbooks_row_of_sums_is_dropped():
    book = openpyxl.Workbook()
    for row in (["name", "n"], ["a", 1], ["b", 2], ["Total", 3]):
        book.active.append(row)
    book.save("in.xlsx")
    assert loaded(None, "in.xlsx")["name"] == ["a", "b"]


@pytest.mark.parametrize(
    ("footer", "names"),
    [
        ("Source: the 2021 census,\n", ["a", "b"]),
        ("Parts Total,3\n\nSource: us,\nRounded,\n", ["a", "b"]),
        ("Total,4\n\nSource: us,\n", ["a", "b", "Total"]),
    ],
)
def test_closing_notes_are_dropped(footer, names):
    assert loaded(f"name,n\na,1\nb,2\n{footer}")["name"] == names
    assert "input.skip_footer" in guess_job("in.csv").warnings[0]


def test_a_firm_named_total_is_kept():
    assert loaded("firm,n,m\nBP,5,0\nShell,7,0\nTotal,6,0\n")["firm"] == ["BP", "Shell", "Total"]


def test_an_assumed_dialect_is_told():
    Path("in.csv").write_text("a\n1\n")
    assert "for SQLite" in guess_job("in.csv", "out.sql").warnings[0]
    assert not guess_job("in.csv", "out.sql", {"output.dialect": "sqlite"}).warnings


def test_a_row_that_may_be_of_totals_is_kept_with_a_warning():
    assert loaded("id,n\n1,2\nTotal,2\n")["id"] == ["1", "Total"]
    assert "input.skip_footer=1" in guess_job("in.csv").warnings[0]
    assert loaded(None, input_skip_footer="1")["id"] == [1]


def test_a_mistyped_url_is_no_file_name():
    Path("in.csv").write_text("a\n1\n")
    with pytest.raises(DonkeyError, match="not a database URL"):
        guess("in.csv", "sqlite:shop.db")


def test_names_that_polars_takes_for_patterns():
    assert loaded("*,^a.$\n1.5,2024-01-31\n") == {
        "*": [Decimal("1.5")],
        "^a.$": [date(2024, 1, 31)],
    }
    pl.DataFrame({"s": [{"*": 1, "^b$": 2}]}).write_parquet("in.parquet")
    run(guess("in.parquet", "out.jsonl"))
    assert json.loads(Path("out.jsonl").read_text()) == {"s": {"*": 1, "^b$": 2}}


@pytest.mark.parametrize("format", ["csv", "tsv.gz", "json", "jsonl", "parquet", "avro", "xlsx"])
def test_into_each_format_and_out_again(format):
    Path("first.csv").write_text("id,zip code,day\n1,00742,31.01.2024\n")
    run(guess("first.csv", f"next.{format}"))
    values = list(loaded(None, f"next.{format}").values())
    assert values == [[1], ["00742"], [date(2024, 1, 31)]]


def test_malformed_rows_are_named_and_not_tolerated():
    Path("in.csv").write_text("a,b\n1,2\n3\n4,5\n")
    job = guess("in.csv")
    assert "# in.csv, line 3: the row has 1 cell" in job
    with pytest.raises(DonkeyError, match="line 3"):
        run()
    assert run(job.replace("#rejects.max=1", "rejects.max=1")).written == 2


def test_bytes_that_do_not_decode_name_the_key():
    Path("in.csv").write_bytes("name\nZoë\n".encode("cp1252"))
    with pytest.raises(DonkeyError, match=r"input\.encoding"):
        guess("in.csv")
    assert loaded(None, input_encoding="cp1252") == {"name": ["Zoë"]}


def test_the_output_is_never_the_input():
    Path("in.csv").write_text("a\n1\n")
    with pytest.raises(DonkeyError, match="both the input and an output"):
        guess("in.csv", "./in.csv")


EDGES = table(
    ["id", "cost", "Cost", "é" * 70, "two\nlines", "at", "clock", "paid", "note"],
    [
        [
            -(2**63),
            "1234567890123456789012345678.0123456789",
            "0.10",
            "0001-01-01",
            "1.5e-300",
            "2024-03-01T12:00:00.5+05:30",
            "23:59:59.999999",
            "true",
            "it's D:\\new",
        ]
    ],
)


def test_into_each_database(database):
    Path("Sales Q1.csv").write_text(EDGES)
    job = guess("Sales Q1.csv", database.url.replace(":@", "@"))
    assert job.count("\ninput.type.") == 8
    assert run().written == 1
    row = database.query("select * from sales_q1")[0]
    assert (row[0], Decimal(row[1]), row[-1]) == (
        -(2**63),
        Decimal("1234567890123456789012345678.0123456789"),
        "it's D:\\new",
    )


def test_a_header_never_makes_the_job_read_a_file(sqlite):
    Path("odd.csv").write_text("a,A,contents://x,${HOME}\n1,2,3,4\n")
    run(guess("odd.csv", sqlite.url))
    assert sqlite.query('select a, A_2, "contents://x", "${HOME}" from odd') == [(1, 2, 3, 4)]


def test_a_script_for_each_database(database):
    Path("in.csv").write_text(EDGES)
    dialect = {"sqlite": None, "mariadb": "mysql"}.get(database.kind, database.kind)
    run(guess("in.csv", "in.sql", **({"output_dialect": dialect} if dialect else {})))
    database.client(Path("in.sql"))
    assert database.query(f"select note from {database.quote('in')}") == [("it's D:\\new",)]


def test_values_that_the_target_has_no_type_for_become_text(sqlite):
    pl.DataFrame({"x": [float("nan"), 0.5]}).write_parquet("odd.parquet")
    run(guess("odd.parquet", sqlite.url))
    assert sqlite.query("select x from odd") == [("NaN",), ("0.5",)]


@pytest.mark.parametrize("password", ["hunter2", "p@ss/w:rd#?x", "a b", "x%40y", "q?r=s"])
@pytest.mark.parametrize("url", ["postgresql://me:{}@db/shop", "mysql://me:{}@db:3306/shop?x=a@b"])
def test_a_password_becomes_a_variable(url, password):
    Path("in.csv").write_text("a\n1\n")
    found = guess_job("in.csv", url.format(password))
    assert f"output.db.url={url.replace(':{}', '')}\n" in found.text
    assert "output.db.password=${DB_PASSWORD}\n" in found.text
    assert password not in found.text + "".join(found.warnings)


def test_the_two_commands(donkey):
    Path("${a} #1.csv").write_text("größe = x\n1\n")
    job = donkey("guess", "${a} #1.csv", "--to", "shop.db").stdout
    assert not Path("shop.db").exists()
    Path("job.properties").write_text(job)
    assert "wrote 1 to a_1 in shop.db" in donkey("run", "job.properties").stderr


NAMES = st.text("aB é字=:#!\\${}.*^,'\"\t", min_size=1, max_size=6).map(
    lambda name: f"n{name}".strip()
)
CELLS = [
    st.integers(-(10**20), 10**20).map(str),
    st.decimals(allow_nan=False, allow_infinity=False).map(str),
    st.floats().map(repr),
    st.dates().map(str),
    st.datetimes().map(datetime.isoformat),
    st.sampled_from(["true", "false", "TRUE", "NA", ""]),
    st.text("019+-.eE:/ ", max_size=6),
]


@st.composite
def tables(draw):
    names = draw(st.lists(NAMES, min_size=1, max_size=4, unique=True))
    count = draw(st.integers(0, 4))
    columns = [
        draw(st.lists(draw(st.sampled_from(CELLS)), min_size=count, max_size=count)) for _ in names
    ]
    return {"id": [str(n) for n in range(count)], **dict(zip(names, columns, strict=True))}


def is_same(text, value):
    if value is None:
        return not text.strip()
    if isinstance(value, bool):
        return text.lower() == json.dumps(value)
    if isinstance(value, int):
        return text.strip() == str(value)
    if isinstance(value, Decimal | float):
        return Decimal(text) == Decimal(str(value))
    return text == value if isinstance(value, str) else text.strip() == value.isoformat()


@given(tables())
def test_the_printed_job_runs_and_changes_no_value(columns):
    found = loaded(table(columns, zip(*columns.values(), strict=True)), input_delimiter=",")
    assert list(found) == list(columns)
    for name, texts in columns.items():
        assert all(is_same(*pair) for pair in zip(texts, found[name], strict=True))


def test_long_fractions_are_numbers_in_sqlite_where_a_double_keeps_their_digits(sqlite):
    Path("in.csv").write_text("x,y\n0.16245523392612346,0.12345678901234567891\n10.5,1\n9.25,2\n")
    run(guess("in.csv", sqlite.url))
    assert sqlite.query('select min(x), max(x), min(y) from "in"') == [
        (0.16245523392612346, 10.5, "0.12345678901234567891")
    ]
    (warning,) = guess_job("in.csv", sqlite.url).warnings
    assert warning.startswith("SQLite stores y ")
    assert "as text" in warning
    assert "type.x=double" in guess("in.csv", "out.sql")
    assert "type.x=decimal" in guess("in.csv")


def test_fixed_width_with_a_title_a_repeated_header_and_notes():
    content = "Staff list\n\nid  name\n1   Fred\nid  name\n2   Zoë\n\nSource: our own files\n"
    assert loaded(content, "in.txt") == {"id": [1, 2], "name": ["Fred", "Zoë"]}


def test_a_formula_on_its_way_to_csv_is_named():
    Path("in.csv").write_text("a,b\nx,=1+1\n")
    assert "output.spreadsheet" in guess("in.csv", "out.csv")
