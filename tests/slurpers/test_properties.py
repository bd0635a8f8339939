from pathlib import Path

import javaproperties
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from donkey import DataError
from donkey.config.properties import entries
from donkey.slurpers import properties
from tests.support.keyed import rows_of

pytestmark = pytest.mark.usefixtures("folder")


def read(content, **keys):
    Path("a.properties").write_bytes(content)
    return rows_of({"input.filename": "a.properties"} | {f"input.{k}": v for k, v in keys.items()})


@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
def test_entries_with_their_lines(end):
    text = "\ufeff# note\na=1\n\nb : two \\\n  lines\nempty=\na=${HOME}".replace("\n", end)
    expected = [("a", "1", 2), ("b", "two lines", 4), ("empty", "", 6), ("a", "${HOME}", 7)]
    assert read(text.encode(), line_column="LINE") == expected


@pytest.mark.parametrize(
    ("line", "reason"), [(rb"path=C:\data", "backslash"), (b"New York=NY", "a space ends a key")]
)
def test_what_the_format_would_get_wrong_is_a_bad_row(line, reason):
    with pytest.raises(DataError, match=f"a.properties, line 2: .*{reason}"):
        read(b"a=1\n" + line)


def test_another_encoding():
    with pytest.raises(DataError, match=r"input\.encoding"):
        read(b"a=Caf\xe9")
    assert read(b"a=Caf\xe9", encoding="latin-1") == [("a", "Café")]


@given(st.dictionaries(st.text(min_size=1), st.text()))
def test_what_java_writes_comes_back(values):
    assert read(javaproperties.dumps(values).encode()) == list(values.items())


PIECES = [*"ab=:é #!'\t\f\x1c", "\n", "\n", "\\\n", "\\\\", "k=v\n", "\\u00e9", "x.table="]


@settings(max_examples=60)
@given(st.lists(st.sampled_from(PIECES), max_size=20).map("".join), st.integers(4, 40))
def test_plain_lines_are_read_as_a_job_files_are_wherever_blocks_end(text, block):
    expected = [(e.key, e.value, e.line) for e in entries(text) if not e.fault()]
    Path("a.properties").write_text(text)
    keys = {"input.filename": "a.properties", "input.line_column": "LINE"}
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(properties, "BLOCK_BYTES", block)
        assert rows_of(keys | {"rejects.filename": "bad.csv", "rejects.max": 100}) == expected


def test_values_that_all_end_in_a_backslash_are_not_one_long_entry(monkeypatch):
    monkeypatch.setattr(properties, "BLOCK_BYTES", 50)
    monkeypatch.setattr(properties, "MOST_RECORD_BYTES", 100)
    assert read(b"dir=C:\\\\data\\\\\n" * 50) == [("dir", "C:\\data\\")] * 50


def test_an_entry_that_goes_on_too_long_is_refused():
    with pytest.raises(DataError, match=r"line 2: .*longer than the limit"):
        read(b"a=1\nb=" + (b"x" * 100_000 + b"\\\n") * 400)
