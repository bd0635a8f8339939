"""Polars takes a name such as ^t$ or * for a pattern. Donkey must not."""

import json
from datetime import datetime

import polars as pl
import pytest

import donkey
from tests.support.reading import read, write

pytestmark = pytest.mark.usefixtures("folder")


@pytest.mark.parametrize("extension", ["avro", "parquet", "jsonl", "xlsx", "csv"])
@pytest.mark.parametrize("name", ["^t$", "*"])
@pytest.mark.parametrize("value", ["a", datetime(2020, 1, 2, 3), ["a"], {"^u$": "a", "*": "b"}])
def test_such_a_column_is_written_as_any_other(extension, name, value):
    def stored(column):
        write(f"out.{extension}", pl.DataFrame({column: pl.Series([value])}))
        return read(f"out.{extension}").rows

    assert stored(name) == stored("plain") != [(None,)]


def test_such_keys_may_be_null_or_left_out_in_a_long_json_file(folder):
    records = [{"id": n, "^t$": n if n % 3 else None, "*": n, "": None} for n in range(5000)]
    del records[-1]["*"]
    (folder / "in.jsonl").write_text("".join(json.dumps(record) + "\n" for record in records))

    donkey.copy("in.jsonl", "out.jsonl")

    copied = [json.loads(line) for line in (folder / "out.jsonl").read_text().splitlines()]
    assert copied == [{"*": None} | record for record in records]
