import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from donkey import ConfigError, DataError
from tests.support.reading import read

pytestmark = pytest.mark.usefixtures("folder")
WIDTHS = {"width__NAME": 6, "width__ID": 3}
CLEAN = "Zoë   007\nx^ 🐴    2\n"
ROWS = [("Zoë", "007"), ("x^ 🐴", "2")]


@pytest.mark.parametrize("size", [7, 1 << 20])
@pytest.mark.parametrize(
    ("text", "keys"),
    [
        (CLEAN, {}),
        ("\ufeff" + CLEAN.replace("\n", "\r\n\r\n"), {}),
        (CLEAN.replace("\n", "  \r").rstrip(), {}),
        ("name  id\n" + CLEAN, {}),
        ("Who   No\n" + CLEAN, {"header": True}),
        ("HEADER 2024\n" + CLEAN + "\nTRAILER 2 rows\n\n", {"skip_lines": 1, "skip_footer": 1}),
        (CLEAN + "END", {"skip_footer": 1}),
    ],
)
def test_an_untidy_file_reads_as_the_clean_one(monkeypatch, size, text, keys):
    monkeypatch.setattr("donkey.formats.table_text.BLOCK_BYTES", size)
    assert read("in.txt", text, **WIDTHS, **keys).rows == ROWS


def test_a_title_and_a_rule_around_the_header():
    got = read("in.txt", "Staff\n\nNAME  ID\n----- ---\n" + CLEAN, line_column="at", **WIDTHS)
    assert got.rows == [(*ROWS[0], 5), (*ROWS[1], 6)]
    assert got.report.notes == ["in.txt: skipped lines 1 to 2, above the header"]


def test_a_first_line_that_looks_compressed():
    assert read("in.txt", "x^\n", **WIDTHS).rows == [("x^", None)]


def test_blank_fields_and_empty_rows():
    text = " a\n\n        1\n"
    assert read("in.txt", text, **WIDTHS).report.skipped == 1
    got = read("in.txt", text, trim=False, empty_rows="keep", **WIDTHS)
    assert got.rows == [(" a", None), (None, None), (None, "  1")]


def test_text_beyond_the_last_column_is_a_bad_row():
    with pytest.raises(DataError, match='line 3: "45" is beyond the last column'):
        read("in.txt", CLEAN + "Fred  12345\n", **WIDTHS)


def test_a_file_cut_off_within_a_line():
    with pytest.raises(DataError, match="line 3: the last line is short"):
        read("in.txt", CLEAN + "Fred  12", **WIDTHS)


def test_bad_input():
    with pytest.raises(DataError, match=r"in\.txt is empty"):
        read("in.txt", "", **WIDTHS)
    with pytest.raises(DataError, match=r"(?s)line 2: .*input.encoding"):
        read("in.txt", b"a\n\xeb\n", **WIDTHS)
    with pytest.raises(ConfigError, match="must be 1 or more"):
        read("in.txt", width__A=0)


def test_a_rule_under_a_header_with_other_names():
    assert read("in.txt", "Who   No\n----- ---\n" + CLEAN, header=True, **WIDTHS).rows == ROWS


@settings(max_examples=50)
@given(st.data(), st.lists(st.sampled_from([1, 2, 5, 70]), min_size=1, max_size=4), st.booleans())
def test_cells_are_slices_of_characters(data, widths, trim):
    texts = st.lists(st.sampled_from(["x", "é", "東", "🐴", " ", " " * 30]), max_size=40)
    lines = data.draw(st.lists(texts.map("".join), min_size=1, max_size=5))
    lines = [line[: sum(widths)] for line in lines]
    spans = [(sum(widths[:at]), sum(widths[: at + 1])) for at in range(len(widths))]
    cells = [[line[start:end] for start, end in spans] for line in lines]
    expected = [tuple((c.strip() if trim else c) if c.strip() else None for c in r) for r in cells]
    keys = {f"width__C{at}": width for at, width in enumerate(widths)}
    text = "".join(f"{line}\n" for line in lines)
    assert read("in.txt", text, trim=trim, header=False, empty_rows="keep", **keys).rows == expected
