from pathlib import Path

import polars as pl
import pytest

from donkey.core.errors import ConfigError, DonkeyError
from tests.support.loading import copying, loading, reading, rows


def test_a_query_reaches_the_database_unchanged(launch, database):
    database.execute("create table t (a text)", "insert into t values ('ab'), ('b'), ('ac')")
    launch(reading(database, "select a, '10:30' b from t where a like 'a%' order by a desc; -- x"))
    assert Path("out.csv").read_text() == "a,b\nac,10:30\nab,10:30\n"


def test_types_come_from_the_database_even_with_no_rows(launch, database):
    database.execute("create table t (n integer, d decimal(10,2), s text)")
    launch(reading(database, "select * from t", "out.parquet"))
    assert pl.read_parquet("out.parquet").dtypes == [pl.Int64, pl.Decimal(10, 2), pl.String]


def test_a_job_may_read_and_write_one_database(launch, database):
    count = 30_000
    text = "id,pad\n" + "".join(f"{n},{'x' * 100}\n" for n in range(count))
    launch(loading(database, text, table="s"))
    assert launch(copying(database, database, table="s", input__line_column="")).written == count
    assert rows(database, "count(*), count(distinct id)", "s") == [(2 * count, count)]
    assert launch(reading(database, "select * from s", max_rows=3)).read == 3


def test_a_wrong_table_offers_the_nearest(launch, database):
    database.execute("create table people (a text)")
    with pytest.raises(ConfigError, match=r"no table peple\s+Did you mean people"):
        launch(copying(database, database, input__table="peple"))


@pytest.mark.parametrize(
    "sql", ["select b from t", "delete from t", "select 1; delete from t", "select a, a from t"]
)
def test_a_wrong_query_fails_on_one_line_and_changes_nothing(launch, database, sql):
    database.execute("create table t (a text)", "insert into t values ('x')")
    with pytest.raises(DonkeyError) as failure:
        launch(reading(database, sql))
    assert "\n" not in failure.value.args[0]
    assert rows(database) == [("x",)]


def test_a_query_that_fails_halfway_writes_nothing(launch, database):
    database.execute("create table t (a integer)", "insert into t values (1), (2), (2)")
    failing = {
        "sqlite": "abs(-9223372036854775806 - a)",
        "postgresql": "1 / (2 - a)",
        "mysql": "(select 1 from t u where u.a = t.a)",
    }
    with pytest.raises(DonkeyError, match=r"input\.sql"):
        launch(reading(database, f"select {failing[database.kind]} v from t"))
    assert not Path("out.csv").exists()


def test_a_missing_sqlite_file_is_not_made(launch, sqlite):
    with pytest.raises(ConfigError, match="no such file"):
        launch(reading(sqlite, "select 1"))
    assert not sqlite.path.exists()
