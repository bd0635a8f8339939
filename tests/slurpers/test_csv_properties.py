"""Random files, at block sizes small enough to put a border everywhere."""

import csv
import io
import re
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from donkey import CsvSlurper
from tests.support.csv import blocks_of, read

pytestmark = pytest.mark.usefixtures("folder")

CELLS = st.text("ab ,;\t\"'\\\r\n#é😀\ufeff\0", max_size=6)
TABLES = st.integers(1, 4).flatmap(
    lambda width: st.lists(st.lists(CELLS, min_size=width, max_size=width), min_size=1, max_size=9)
)
SIZES = st.sampled_from([1, 2, 3, 7, 20, 64, 1000])


@given(
    TABLES,
    SIZES,
    st.sampled_from(",;\t"),
    st.sampled_from(["\n", "\r\n", "\r"]),
    st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    st.booleans(),
)
def test_what_python_writes_comes_back(rows, size, delimiter, newline, quoting, escaped):
    options = {"escapechar": "\\", "doublequote": False} if escaped else {}
    text, lines, kept = "", [], []
    for row in [[f"c{n}" for n in range(len(rows[0]))], *rows]:
        record = io.StringIO()
        csv.writer(record, delimiter=delimiter, quoting=quoting, **options).writerow(row)
        if record.getvalue().strip(f" \t\r\n{delimiter}"):
            lines.append(len(re.findall("\r\n?|\n", text)) + 1)
            kept.append(row)
        text += record.getvalue().removesuffix("\r\n") + newline
    keys = {"escape": "\\"} if escaped else {}
    with blocks_of(size):
        table = read(text, delimiter=delimiter, line_column="line", **keys)
    assert [[cell or "" for cell in row[:-1]] for row in table.rows] == kept[1:]
    assert [row[-1] for row in table.rows] == lines[1:]


def everything(size, **keys):
    slurper = CsvSlurper(filename=Path("in.csv"), delimiter=",", skip_lines=0, **keys)
    with blocks_of(size, head=1), slurper.open() as source:
        batches = [parse() for parse in source.batches]
    good = [
        found
        for batch in batches
        for found in zip(
            batch.origin.locate(batch.ids)[1],
            batch.origin.texts(batch.ids),
            batch.rows.rows(),
            strict=True,
        )
    ]
    bad = [(row.line, row.text) for batch in batches for row in batch.ledger.bad_in_order()]
    return good, bad


@given(st.text('aaa,,,"""\n\n\r', max_size=80), SIZES)
def test_any_text_is_accounted_for_and_its_rows_are_pythons(text, size):
    Path("in.csv").write_bytes(f"x,y\n1,2\n3,4\n{text}".encode())
    good, bad = everything(size)
    assert (good, bad) == everything(1000)
    for _, record, row in good:
        assert list(csv.reader([record], strict=True)) == [[cell or "" for cell in row]]
    records = "".join(found[1] for found in sorted(good[2:] + bad))
    assert re.sub("[,\r\n]", "", records) == re.sub("[,\r\n]", "", text)
