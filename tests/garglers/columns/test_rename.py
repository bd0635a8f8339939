from pathlib import Path

import pytest

from donkey import ConfigError


@pytest.fixture
def renamed(launch):
    Path("in.csv").write_text("A,B,C\n01,2,3\n")

    def renamed(**keys):
        job = {"input.filename": "in.csv", "garglers": "columns", "output.filename": "out.csv"}
        launch(job | {f"columns.{key.replace('_', '.')}": value for key, value in keys.items()})
        return Path("out.csv").read_text()

    return renamed


def test_a_column_keeps_its_place_and_two_may_swap(renamed):
    assert renamed(rename_b="new name") == "A,new name,C\n01,2,3\n"
    assert renamed(rename_A="B", rename_B="A") == "B,A,C\n01,2,3\n"


def test_other_keys_use_the_old_name(renamed):
    assert renamed(keep="C,A", type_A="long", rename_A="B") == "C,B\n3,1\n"


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"rename_A": "b"}, "already a column b"),
        ({"rename_A": "X", "rename_B": "X"}, "already a column X"),
        ({"rename_Z": "X"}, "columns.rename.Z: there is no column Z"),
        ({"rename_A": ""}, "is empty"),
    ],
)
def test_wrong_names(renamed, keys, message):
    with pytest.raises(ConfigError, match=message):
        renamed(**keys)
