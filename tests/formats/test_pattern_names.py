"""Polars takes a name such as ^t$ or * for a pattern. Donkey must not."""

from datetime import datetime

import polars as pl
import pytest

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
