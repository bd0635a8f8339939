import csv
from pathlib import Path

import polars as pl
import pytest

from donkey import ConfigError, DataError
from donkey.garglers import check

JOB = {"input.filename": "people.csv", "garglers": "check", "output.filename": "out.csv"}
RULES = {"check.required": "name", "check.unique": "id", "check.rule.adult": "age >= 18"}


@pytest.fixture(autouse=True)
def people(folder):
    Path("people.csv").write_text(
        "ID,NAME,AGE\n1,Ann,30\n2,,9\n1,Cy,40\n3,Di,\n,Ed,20\n,Flo,20\n4,Gus,old\n2,Hal,50\n"
    )


def rejects():
    with next(Path().glob("*.rejects.csv")).open() as file:
        return [(int(row["line"]), row["reason"], row["row"]) for row in csv.DictReader(file)]


def test_each_bad_row_is_named_and_counted_by_rule(launch):
    report = launch(JOB | RULES | {"rejects.max": "9"})
    assert pl.read_csv("out.csv")["NAME"].to_list() == ["Ann", "Di", "Ed", "Flo", "Hal"]
    assert rejects() == [
        (
            3,
            "column NAME: it has no value, which check.required asks for;"
            ' it breaks check.rule.adult: AGE is "9"',
            "2,,9",
        ),
        (4, 'column ID: "1" breaks check.unique: it came first at people.csv, line 2', "1,Cy,40"),
        (8, 'column AGE: "old" is not a number, in check.rule.adult', "4,Gus,old"),
    ]
    assert (report.read, report.written, report.rejected, report.filtered) == (8, 5, 3, 0)
    assert "bad rows by rule of check: required NAME 1, adult 2, unique 1" in report.summary()


@pytest.mark.parametrize("searched", [0, 100])
def test_a_repeat_fails_the_job_and_names_both_lines(launch, monkeypatch, searched):
    monkeypatch.setattr(check, "ROWS_SEARCHED_EARLY", searched)
    with pytest.raises(DataError, match=r"people.csv, line 4, column ID: .* people.csv, line 2"):
        launch(JOB | {"check.unique": "ID"})
    assert not Path("out.csv").exists()


def test_a_key_of_several_columns_and_of_any_type(launch):
    Path("people.csv").write_text("A,B\n1,x\n01,y\n01,x\n")
    assert launch(JOB | {"check.unique": "A,B"}).written == 3
    with pytest.raises(DataError, match='line 4, column A, B: "1", "x" breaks'):
        launch(JOB | {"check.unique": "A,B", "input.type.A": "long"})


def test_repeats_across_batches(launch):
    ids = pl.int_range(90_000, eager=True) % 89_990
    pl.DataFrame({"ID": ids, "AGE": 1}).write_csv("people.csv")
    report = launch(JOB | {"check.unique": "ID", "rejects.max": "10"})
    assert (report.written, report.filtered, report.added) == (89_990, 0, 0)
    assert [(line, reason.split()[-1]) for line, reason, _ in rejects()] == [
        (89_992 + n, str(2 + n)) for n in range(10)
    ]
    with pytest.raises(DataError, match=r"line 89992, .* line 2\n"):
        launch(JOB | {"check.unique": "ID"})


def test_a_later_diff_does_not_delete_a_rejected_row(launch):
    Path("old.csv").write_text("ID,NAME,AGE\n1,Ann,30\n2,Bo,9\n")
    Path("people.csv").write_text("ID,NAME,AGE\n1,Ann,30\n2,Bo,9\n")
    keys = {"garglers": "check,diff", "diff.keys": "ID", "diff.input.filename": "old.csv"}
    assert launch(JOB | RULES | keys | {"rejects.max": "1"}).written == 0


@pytest.mark.parametrize(
    ("keys", "message"),
    [({}, "has no rule"), ({"check.unique": "IDD"}, "check.unique: there is no column IDD")],
)
def test_wrong_keys(launch, keys, message):
    with pytest.raises(ConfigError, match=message):
        launch(JOB | keys)
