import csv
import gzip
from contextlib import nullcontext
from datetime import UTC, date, datetime
from decimal import Decimal
from pathlib import Path
from types import SimpleNamespace

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from donkey import Batch, ConfigError, DataError, Schema, Source
from tests.support.csv import read


@pytest.fixture
def write(launch):
    def write(columns, filename="out.csv", each=1000, rejects=0, **keys):
        rows = pl.DataFrame(columns)
        parts = enumerate(rows.iter_slices(each))
        batches = [Batch.of(part, "rows", number * each + 1) for number, part in parts]
        source = Source(Schema.of(rows.schema), batches)
        keys = {f"output.{key}": value for key, value in {"filename": filename, **keys}.items()}
        slurper = SimpleNamespace(open=lambda: nullcontext(source))
        launch(keys | {"rejects.max": rejects}, slurper=slurper)
        return Path(filename).read_bytes()

    return write


MIXED = {"a": ["x", None, "", 'q"', "NA"], "b": ["1,2", "y\rz", "u\nv", "w ", None]}


@pytest.mark.parametrize(
    ("keys", "text"),
    [
        ({}, 'a,b\nx,"1,2"\n,"y\rz"\n"","u\nv"\n"q""",w \nNA,\n'),
        ({"null": "NA"}, 'a,b\nx,"1,2"\nNA,"y\rz"\n"","u\nv"\n"q""",w \n"NA",NA\n'),
        ({"quote_all": "true"}, '"a","b"\n"x","1,2"\n,"y\rz"\n"","u\nv"\n"q""","w "\n"NA",\n'),
        ({"filename": "out.tsv"}, 'a\tb\nx\t1,2\n\t"y\rz"\n""\t"u\nv"\n"q"""\tw \nNA\t\n'),
        ({"delimiter": "||"}, 'a||b\nx||1,2\n||"y\rz"\n""||"u\nv"\n"q"""||w \nNA||\n'),
        (
            {"newline": "CRLF", "column_names": "false", "delimiter": ";"},
            'x;1,2\r\n;"y\rz"\r\n"";"u\nv"\r\n"q""";w \r\nNA;\r\n',
        ),
    ],
)
@pytest.mark.parametrize("each", [1, 1000])
def test_the_keys(write, keys, text, each):
    assert write(MIXED, each=each, **keys).decode() == text


CELLS = st.none() | st.text('a1 ,;|\t"\\\r\n#é\ufeff\0', max_size=4)


@given(st.data(), st.integers(1, 3), st.sampled_from(",;\t"), st.booleans(), st.booleans())
def test_both_readers_give_back_what_was_written(write, data, width, delimiter, quoted, named):
    rows = data.draw(st.lists(st.lists(CELLS, min_size=width, max_size=width), max_size=6))
    names = ["\ufeffa;b", "*", "c,d"][:width]
    frame = pl.DataFrame(rows, dict.fromkeys(names, pl.String), orient="row")
    keys = {"delimiter": delimiter, "quote_all": quoted, "column_names": named}
    assert write(frame, each=1, **keys) == write(frame, **keys)

    told = {} if named else {"header": False, "columns": ",".join("xyz"[:width])}
    told |= {} if named and width > 1 else {"delimiter": delimiter}
    table = read(filename="out.csv", empty_rows="keep", **told)
    assert table.rows == rows
    assert not named or table.names == names
    assert read(filename="out.csv", **told).rows == [r for r in rows if set(r) != {None}]
    with Path("out.csv").open(newline="", encoding="utf-8-sig") as file:
        found = [row or [""] for row in csv.reader(file, delimiter=delimiter, strict=True)]
    assert found == [names] * named + [[cell or "" for cell in row] for row in rows]


def test_a_lone_column_tells_null_from_empty_text(write):
    assert write({"a": [None, "", " ", "x;y"]}) == b'a\n\n""\n" "\n"x;y"\n'


def test_the_summary_tells_of_rows_that_a_reader_would_skip(launch):
    Path("in.csv").write_text("a,b\n1,NA\nNA,2\nNA,NA\n")
    keys = {"input.filename": "in.csv", "input.null": "NA", "output.filename": "out.csv"}
    assert not launch(keys | {"input.max_rows": 2}).notes
    assert "output.null" in launch(keys).notes[0]
    assert not launch(keys | {"output.null": "-"}).notes
    assert read(filename="out.csv", null="-").rows == [["1", None], [None, "2"], [None, None]]


def test_typed_and_nested_columns_lose_nothing(write):
    columns = {
        "n": [9007199254740993],
        "d": [Decimal("123456789012345678901234567.890")],
        "t": [datetime(2024, 3, 1, 6, 30, tzinfo=UTC)],
        "s": [{"x": [1, None]}],
    }
    assert write(columns).decode().splitlines()[1] == (
        '9007199254740993,123456789012345678901234567.890,2024-03-01T06:30:00+00:00,"{""x"":[1,null]}"'
    )


def test_formats(write):
    columns = {"Day": [date(2024, 1, 31)], "ok": [True]}
    formats = {"format.day": "%b %d, %Y", "format.ok": "Y/N"}
    assert write(columns, **formats) == b'Day,ok\n"Jan 31, 2024",Y\n'
    with pytest.raises(ConfigError, match="Did you mean Day"):
        write(columns, **{"format.dya": "%Y"})


def test_flatten(write):
    columns = {"at": [{"x": 1}], "to": [{"y": 2}]}
    assert write(columns, flatten="at") == b'at_x,to\n1,"{""y"":2}"\n'
    assert write(columns, flatten="*") == b"at_x,to_y\n1,2\n"


def test_spreadsheet_keeps_text_from_becoming_a_formula(write):
    columns = {"=a": ["=1+1", "@x", "-2+3", "-2.5", "a=b"], "n": [-1] * 5}
    assert write(columns, spreadsheet="true") == (
        b"'=a,n\n'=1+1,-1\n'@x,-1\n'-2+3,-1\n-2.5,-1\na=b,-1\n"
    )
    with pytest.raises(ConfigError, match=r"(?s)name .=a.*output\.spreadsheet"):
        write(columns)
    assert write(columns, spreadsheet="false").startswith(b"=a,n\n=1+1,")


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16", "utf-8-sig"])
def test_encodings(write, encoding):
    assert write({"é": ["€", "ü"]}, each=1, encoding=encoding) == "é\n€\nü\n".encode(encoding)


@pytest.mark.parametrize(("encoding", "lacked"), [("latin-1", "€"), ("shift_jis", "¥")])
def test_a_character_that_the_encoding_lacks_is_a_bad_row(write, encoding, lacked):
    columns = {"a": ["x", f"5 {lacked}", None, "y"], "b": list("1234")}
    with pytest.raises(DataError, match=rf'(?s)row 2, column a: .* "{lacked}".*output\.encoding'):
        write(columns, encoding=encoding)
    assert not Path("out.csv").exists()
    assert write(columns, encoding=encoding, rejects=1) == b"a,b\nx,1\n,3\ny,4\n"


def test_polars_writes_through_the_compressor(write):
    packed = write({"a": ["x", "y"]}, "out.csv.gz", each=1)
    assert gzip.decompress(packed) == b"a\nx\ny\n"
    assert write({"a": ["x", "y"]}, "out.csv.zst", each=1).startswith(b"\x28\xb5\x2f\xfd")
    assert read(filename="out.csv.zst").whole == [["a"], ["x"], ["y"]]


@pytest.mark.parametrize(
    "keys", [{"newline": "x"}, {"delimiter": '"'}, {"null": "a,b"}, {"encoding": "klingon"}]
)
def test_a_wrong_key_is_refused(write, keys):
    with pytest.raises(ConfigError, match=rf"output\.{next(iter(keys))}"):
        write(MIXED, **keys)


FORMULAS = [
    "=1+1",
    " =A1",
    "\t=x",
    "@SUM(A1)",
    "-2+3+cmd|x!A0",
    "+cmd|' /C calc'!A0",
    "+A1",
    "-2+3",
]
FORMULAS += ['+hyperlink("x")', "-1+sum(a1)", '=""', "==1+1", "@a|b!c"]
NO_FORMULAS = ["-5", "-1.5e+7", "+44 (0)20", "+1-555-0100", "@name", "===", "-", "=", "=>", "a=b"]
NO_FORMULAS += ["- see the file(s)", "@al thanks (a lot)!", "--force", "-5%"]


@pytest.mark.parametrize(
    "keys",
    [
        {},
        {"template": "@a@,@n@", "header": "a,n"},
        {"template": '"@a@","@n@"', "header": "a,n"},
        {"jinja": '"{{ a }}",{{ n }}', "header": "a,n"},
    ],
)
def test_a_cell_that_a_spreadsheet_would_run_is_a_bad_row(write, keys):
    texts = NO_FORMULAS + FORMULAS
    columns = {"a": texts, "n": [-1] * len(texts)}

    def written(**more):
        write(columns, **keys, **more)
        return [a for a, _ in read(filename="out.csv", subheader="keep").rows]

    row = len(NO_FORMULAS) + 1
    with pytest.raises(DataError, match=rf"(?s)row {row}, column a: .*output\.spreadsheet"):
        written()
    assert written(rejects=99) == written(rejects=99, each=1) == NO_FORMULAS
    assert written(spreadsheet="false") == texts
    assert written(spreadsheet="true")[len(NO_FORMULAS) :] == [f"'{text}" for text in FORMULAS]


def test_values_that_make_a_formula_together_and_a_templates_own_formula(write):
    columns = {"a": ["="], "b": ["1+1"]}
    for template in ("@a@@b@", '"@a@ @b@"'):
        with pytest.raises(DataError, match=r"output\.spreadsheet"):
            write(columns, template=template)
    assert write(columns, template="x,=@b@") == b"x,=1+1\n"


def test_a_rejected_formula_is_kept_whole_as_text(launch):
    Path("in.csv").write_text("a,b\n=1+1,2\nx,3\n")
    keys = {"input.filename": "in.csv", "output.filename": "out.csv"}
    launch(keys | {"rejects.max": 1, "rejects.filename": "bad.csv"})
    assert Path("bad.csv").read_text().endswith(',"\'=1+1,2"\n')


@pytest.mark.parametrize(
    "keys",
    [
        {},
        {"delimiter": "-"},
        {"null": "0"},
        {"quote_all": True},
        {"column_names": False},
        {"encoding": "utf-16"},
    ],
)
@pytest.mark.parametrize("beside", [{}, {"t": ["a", "b", "c", "d"]}, {"t": [" a", "", "c", None]}])
def test_numbers_are_written_as_their_text_is(write, keys, beside):
    for texts, dtype in [
        (["0", "-128", "127", None], pl.Int8),
        (["0", str(2**64 - 1), "7", None], pl.UInt64),
        (["0", str(-(2**127)), "7", None], pl.Int128),
        (["0", str(2**128 - 1), "7", None], pl.UInt128),
        (["0.00", "-0.05", "1200.10", None], pl.Decimal(10, 2)),
        (["0", "-" + "9" * 38, "1000", None], pl.Decimal(38, 0)),
        (["0." + "0" * 38, "-0." + "0" * 37 + "1", "0." + "9" * 38, None], pl.Decimal(38, 38)),
    ]:
        typed = write({"n": pl.Series(texts).cast(dtype), **beside}, **keys)
        assert typed == write({"n": texts, **beside}, **keys)
