from datetime import UTC, date, datetime
from decimal import Decimal

import pytest

from donkey import ConfigError, DataError
from tests.support.parts import Recorder


@pytest.fixture
def read(launch, folder):
    def read(text, **keys):
        (folder / "in.csv").write_text(text)
        keys = {f"input.{key.replace('__', '.')}": value for key, value in keys.items()}
        launch({"input.filename": "in.csv", **keys}, spitter=(recorder := Recorder()))
        return [tuple(row.values()) for row in recorder.rows]

    return read


def test_text_stays_text_until_it_is_typed(read):
    assert read("a,b,c,d\n00742,NA,null,1e5\n") == [("00742", "NA", "null", "1e5")]


def test_keys_say_how_cells_are_spelt(read):
    rows = read(
        "Pay;Day;At;Ok\n1.200,505;31.01.2024;2024-03-01 12:00;J\n;0000-00-00;;N\n",
        type__pay="decimal(10,2)",
        round__PAY="half_up",
        decimal=",",
        thousands=".",
        type__day="date",
        format__day="%d.%m.%Y",
        null="0000-00-00",
        type__at="timestamp",
        timezone="Europe/Paris",
        type__ok="boolean",
        format__ok="J/N",
    )
    assert rows == [
        (Decimal("1200.51"), date(2024, 1, 31), datetime(2024, 3, 1, 11, tzinfo=UTC), True),
        (None, None, None, False),
    ]


def test_a_bad_value_is_named_with_its_line_and_its_cure(read):
    with pytest.raises(DataError) as raised:
        read('ID,SALARY\n1,10\n2,"12,50"\n', type__salary="double")
    assert str(raised.value).splitlines()[:2] == [
        'in.csv, line 3, column SALARY: "12,50" is not a number',
        "  If the comma is a decimal mark, set input.decimal=,",
    ]


@pytest.mark.parametrize(
    ("keys", "said"),
    [
        ({"type__prise": "long"}, "Did you mean price"),
        ({"type__price": "dubble"}, "Did you mean double"),
        ({"type__price": "decimal"}, r"decimal\(10,2\) holds"),
        ({"type__price": "decimal(39,2)"}, "1 to 38"),
        ({"type__price": "long", "type__PRICE": "double"}, "both"),
        ({"type__price": "long", "format__price": "%d"}, "input.format.price"),
        ({"round__price": "2"}, "half_up"),
        ({"timezone": "Europe/Pariss"}, "Europe/Paris"),
        ({"thousands": "."}, "input.decimal=,"),
        ({"decimal": "comma"}, "input.decimal"),
    ],
)
def test_wrong_keys_are_refused_before_any_row(read, keys, said):
    with pytest.raises(ConfigError, match=said):
        read("id,price\n", **keys)


@pytest.mark.parametrize("kind", ["long", "double", "date", "boolean", "duration"])
def test_a_padded_null_is_told_to_trim(read, kind):
    keys = {"type__a": kind, "null": "NA"}
    with pytest.raises(DataError, match=r"despite its spaces, set input\.trim=true"):
        read("a,b\n NA ,x\n", **keys)
    assert read("a,b\n NA ,x\n", trim=True, **keys) == [(None, "x")]


def test_a_padded_mark_is_told_both_keys(read):
    with pytest.raises(DataError, match=r"input\.null=NA and input\.trim=true"):
        read("a,b\n NA ,x\n", type__a="long")


def test_a_format_with_no_trim_is_told_of_the_map_step(read):
    with pytest.raises(DataError, match="in a map step, after nullif and trim"):
        read('{"a":" NA "}\n', slurper="jsonl", type__a="long", null="NA")
