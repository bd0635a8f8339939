"""A glob whose files differ in their columns."""

from pathlib import Path

import pytest

from donkey import Collector
from donkey.core.errors import ColumnError, DataError

FILES = {
    "1": [{"id": "1", "old": "a"}],
    "2": [{"new": "b", "ID": "2"}, {"new": "c", "ID": "3"}],
    "3": [{"other": "d", "more": "e"}],
}
NULLS = dict.fromkeys(["id", "old", "new", "other", "more"])
FORMATS = ["csv", "csv.gz", "xlsx", "parquet", "avro"]


@pytest.fixture
def glob(launch):
    def glob(ending, files=FILES):
        for name, rows in files.items():
            launch({"output.filename": f"in/{name}.{ending}"}, slurper=rows)
        return {"input.filename": f"in/*.{ending}", "input.union": True}

    return glob


@pytest.mark.parametrize("ending", FORMATS)
def test_a_column_that_a_file_lacks_is_null(launch, glob, ending):
    launch(glob(ending), spitter=(got := Collector()))
    assert got.frame.columns == list(NULLS)
    assert got.rows == [
        NULLS | {"id": "1", "old": "a"},
        NULLS | {"id": "2", "new": "b"},
        NULLS | {"id": "3", "new": "c"},
        NULLS | {"other": "d", "more": "e"},
    ]


@pytest.mark.parametrize("ending", [*FORMATS, "json", "jsonl"])
def test_a_file_with_no_wanted_column_keeps_its_rows(launch, glob, ending):
    launch(glob(ending) | {"output.filename": "o.txt", "output.template": "<@old@>"})
    assert Path("o.txt").read_text().split() == ["<a>", "<>", "<>", "<>"]


@pytest.mark.parametrize("ending", FORMATS)
def test_the_error_names_the_key(launch, glob, ending):
    with pytest.raises(DataError, match=r"(?s)lacks the column old.*input\.union=true"):
        launch(glob(ending) | {"input.union": False}, spitter=Collector())


@pytest.mark.parametrize("ending", ["parquet", "avro"])
def test_a_new_column_has_one_type(launch, glob, ending):
    files = {"1": [{"id": 1}], "2": [{"x": 1}], "3": [{"x": "a"}]}
    with pytest.raises(DataError, match=rf"(?=.*2\.{ending})(?=.*3\.{ending})"):
        launch(glob(ending, files), spitter=Collector())


def test_an_upsert_does_not_erase_what_a_file_lacks(launch, glob, sqlite):
    sqlite.execute("create table t (id text primary key, a text, b text)")
    sqlite.execute("insert into t values ('1', 'x', 'kept')")
    keys = glob("csv", {"1": [{"id": "1", "a": "y"}], "2": [{"id": "2", "b": "z"}]})
    keys |= {"output.db.url": sqlite.url, "output.table": "t"}
    with pytest.raises(ColumnError, match="leave out b"):
        launch(keys | {"output.mode": "upsert", "output.keys": "id"})
