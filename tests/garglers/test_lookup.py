from datetime import UTC, date, datetime
from decimal import Decimal
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from donkey import ConfigError, DataError, LookupGargler
from donkey.joining import key_index
from tests.support.keyed import Frame, rows_of

JOB = {
    "input.filename": "staff.csv",
    "output.filename": "out.csv",
    "garglers": "lookup",
    "lookup.input.filename": "teams.csv",
    "lookup.on": "team=code",
    "lookup.take": "TEAM_NAME=name",
}


@pytest.fixture(autouse=True)
def files(folder):
    Path("staff.csv").write_text("NAME,TEAM\nAnn,2\nBo,\nCy,9\nDi,1\n")
    Path("teams.csv").write_text("CODE,NAME,FLOOR\n1,Sales,3\n,None,0\n2,Tools,4\n,Nobody,0\n")


def looked_up(mine, theirs, on=("K",), **options):
    step = LookupGargler(input=Frame(pl.DataFrame(theirs), 3), on=on, missing="null", **options)
    return rows_of(slurper=Frame(pl.DataFrame(mine), 4), gargler=step)


@pytest.mark.parametrize(("missing", "cy"), [("null", "Cy,9,\n"), ("drop", "")])
def test_a_missing_key_and_a_null_key(launch, missing, cy):
    launch(JOB | {"lookup.missing": missing})
    expected = f"NAME,TEAM,TEAM_NAME\nAnn,2,Tools\nBo,,\n{cy}Di,1,Sales\n"
    assert Path("out.csv").read_text() == expected


def test_a_missing_key_is_a_bad_row(launch):
    with pytest.raises(DataError, match=r'staff.csv, line 4, column TEAM: "9" is not in teams.csv'):
        launch(JOB)


def test_a_key_twice_names_both_lines(launch):
    Path("teams.csv").write_text('CODE,NAME\n1,"a\nb"\n2,c\n3,d\n2,c\n')
    with pytest.raises(
        DataError, match=r'line 6: the key "2" comes twice; first at teams.csv, line 4'
    ):
        launch(JOB)


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"lookup.take": "name"}, "there is already a column NAME"),
        ({"lookup.take": "floor,FLOOR"}, "there is already a column FLOOR"),
        ({"lookup.on": "TEAM=COED"}, r"in teams.csv, there is no column COED\s+Did you mean CODE"),
        ({"lookup.on": ""}, "lookup.on is empty"),
    ],
)
def test_wrong_keys(launch, keys, message):
    with pytest.raises(ConfigError, match=message):
        launch(JOB | keys)


def test_untyped_keys_compare_as_text():
    assert looked_up({"K": ["007", "7"]}, {"K": ["7"], "V": [1]}) == [("007", None), ("7", 1)]


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("007", 7),
        ("1.5", Decimal("1.50")),
        (Decimal("1.5"), Decimal("1.500")),
        (Decimal("0.1"), 0.1),
        (2, 2.0),
        (2, Decimal("2.00")),
        (0.0, -0.0),
        ("2024-01-31", date(2024, 1, 31)),
        (date(2024, 1, 31), datetime(2024, 1, 31)),
        ("2024-03-01T12:00:00+05:30", datetime(2024, 3, 1, 6, 30, tzinfo=UTC)),
    ],
)
def test_keys_compare_by_type_and_stay_as_they_are(one, other):
    for mine, theirs in [(one, other), (other, one)]:
        found = looked_up({"K": [mine]}, {"K": [theirs]}, take=("THEIRS=K",))
        assert [type(value) for value in found[0]] == [type(mine), type(theirs)]
        assert found == [(mine, theirs)]


def test_a_key_that_is_no_value_of_the_type_is_a_bad_row():
    with pytest.raises(DataError, match=r'row 2, column K: "12,50"'):
        looked_up({"K": ["1", "12,50"]}, {"K": [1], "V": [1]})


def test_a_properties_file(launch):
    Path("teams.properties").write_text("# teams\n1=Sales\n2: Tools\n9 = Caf\\u00e9\n")
    keys = {"lookup.input.filename": "teams.properties", "lookup.on": "TEAM=KEY"}
    launch(JOB | keys | {"lookup.take": "VALUE"})
    assert "Cy,9,Café\n" in Path("out.csv").read_text()


def test_no_rows_to_look_in(launch):
    Path("teams.csv").write_text("CODE,NAME\n")
    assert launch(JOB | {"lookup.missing": "drop"}).written == 1


KEYS = st.tuples(st.sampled_from(["", "a", "a\0", "ab", "b", "é" * 20]), st.integers(0, 3))


@pytest.mark.parametrize("hardship", ["none", "hashes collide"])
@given(theirs=st.dictionaries(KEYS, st.none() | st.text()), mine=st.lists(KEYS))
def test_it_finds_what_a_dict_finds(hardship, theirs, mine):
    schema = {"A": pl.String, "B": pl.Int64}
    table = pl.DataFrame(
        [(*k, v) for k, v in theirs.items()], schema | {"V": pl.String}, orient="row"
    )
    with pytest.MonkeyPatch.context() as patch:
        if hardship == "hashes collide":
            patch.setattr(key_index, "hash_keys", lambda keys: np.zeros(len(keys), np.uint64))
        found = looked_up(pl.DataFrame(mine, schema, orient="row"), table, ("A", "B"))
    assert found == [(*key, theirs.get(key)) for key in mine]
