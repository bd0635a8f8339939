"""Numbers whose places differ from row to row arrive as numbers in every format that has them."""

import io
import json
from decimal import Decimal

import fastavro
import polars as pl
import pytest
from python_calamine import CalamineWorkbook

from donkey.core import sizing

READERS = {
    "parquet": lambda path: pl.read_parquet(path)["x"].to_list(),
    "avro": lambda path: [row["x"] for row in fastavro.reader(io.BytesIO(path.read_bytes()))],
    "jsonl": lambda path: [json.loads(line)["x"] for line in path.read_text().splitlines()],
    "xlsx": lambda path: [
        row[0] or None
        for row in CalamineWorkbook.from_path(path)
        .get_sheet_by_index(0, load_merged_cells=False)
        .to_python()
    ][1:],
}


@pytest.fixture
def mapped(launch, folder, monkeypatch):
    monkeypatch.setattr(sizing, "FIRST_ROWS", 1)

    def mapped(sql, extension, ids=("4", "", "-007"), keys=()):
        (folder / "in.csv").write_text("id,name\n" + "".join(f"{id},a\n" for id in ids))
        job = {"input.filename": "in.csv", "garglers": "map", "map.sql.x": sql}
        report = launch({**job, "output.filename": f"out.{extension}", **dict(keys)})
        assert (report.read, report.written, report.added) == (len(ids), len(ids), 0)
        return READERS[extension](folder / f"out.{extension}"), report

    return mapped


@pytest.mark.parametrize("extension", READERS)
@pytest.mark.parametrize(
    ("sql", "expected"),
    [
        ("id * 2", [8, None, -14]),
        ("id / 2", [2, None, Decimal("-3.5")]),
        ("-abs(id)", [-4, None, -7]),
        ("coalesce(id + 0.25, 1)", [Decimal("4.25"), 1, Decimal("-6.75")]),
        ("cast(id as decimal)", [4, None, -7]),
        ("cast(id * 2 as string)", ["8", None, "-14"]),
        ("id * 2 || ''", ["8", None, "-14"]),
        ("trim(id * 2)", ["8", None, "-14"]),
        ("id", ["4", None, "-007"]),
    ],
)
def test_arithmetic_gives_numbers_and_text_stays_text(mapped, extension, sql, expected):
    assert mapped(sql, extension)[0] == expected


def test_a_later_step_passes_the_numbers_on(mapped):
    keys = {"garglers": "map,again", "again.gargler": "map", "again.sql.x": "coalesce(x, 0)"}
    assert mapped("id * 2", "jsonl", keys=keys)[0] == [8, 0, -14]


def test_numbers_that_share_no_decimal_stay_text_and_the_report_says_so(mapped):
    ids = ["1" * 30, "0." + "1" * 30]
    values, report = mapped("id * 1", "parquet", ids)
    assert values == ids
    assert any("x is written as text" in note for note in report.notes)


@pytest.mark.parametrize("extension", READERS)
def test_postgresqls_unbounded_numeric_is_a_number(launch, folder, postgresql, extension):
    query = "select sum(n) as x from (values (1, 1.5), (2, 7)) as t (k, n) group by k order by k"
    launch(
        {"input.db.url": postgresql.url, "input.sql": query, "output.filename": f"o.{extension}"}
    )
    assert READERS[extension](folder / f"o.{extension}") == [1.5, 7]


def test_a_new_table_in_postgresql_gets_numbers(launch, folder, postgresql):
    (folder / "in.csv").write_text("id\n19\n20\n")
    job = {"input.filename": "in.csv", "garglers": "map", "map.sql.x": "id / 2"}
    launch({**job, "output.db.url": postgresql.url, "output.table": "t"})
    assert postgresql.query("select x from t order by x") == [(Decimal("9.5"),), (10,)]
