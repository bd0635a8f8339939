from datetime import date, timedelta
from decimal import Decimal

import polars as pl
import pytest

from donkey import Batch, Column, ConfigError
from donkey.types import Conversion, convert_batch
from donkey.types.text import as_text
from tests.support.converting import complaint, converted, outcomes


def test_booleans():
    assert outcomes(["false", " TRUE", "y", "0", "", "2"], "boolean") == [
        False,
        True,
        True,
        False,
        None,
        "bad",
    ]
    assert outcomes(["Ja", "nEin", "true"], "boolean", format="ja/nein") == [True, False, "bad"]
    assert outcomes(["x", ""], "boolean", format="x/") == [True, False]


def test_binary():
    assert outcomes(["\\x00ff", "é", "\\xzz", ""], "binary") == [
        b"\0\xff",
        "é".encode(),
        "bad",
        b"",
    ]
    assert outcomes(["AP8=", "!"], "binary", format="base64") == [b"\0\xff", "bad"]
    assert outcomes(["00FF", "0x00", "0"], "binary", format="hex") == [b"\0\xff", b"\0", "bad"]
    assert outcomes([b"a", b"\xff"], "string", format="utf8") == ["a", "bad"]


def test_durations():
    day = timedelta(hours=26)
    assert outcomes(["P1DT2H", "-26:00:00", "P1M", "P"], "duration") == [day, -day, "bad", "bad"]


def test_json_is_checked_and_kept_as_it_is():
    good = ['{"a": 1.10}', "null", "1e999", "[" + "9" * 50 + "]"]
    assert outcomes([*good, "{", "NaN", "[1,]"], "json") == [*good, "bad", "bad", "bad"]
    assert "nested more than 64" in complaint("[" * 100_000 + "]" * 100_000, "json")


def test_symbols():
    assert outcomes(["red", "blue"], pl.Enum(["red"])) == ["red", "bad"]
    assert outcomes(pl.Series(["1", "x"], dtype=pl.Categorical), "long") == [1, "bad"]


def test_lists_and_structs_are_converted_part_by_part():
    lists = [["1", None], None, [], ["2", "2.5"], ["3"]]
    assert outcomes(lists, pl.List(pl.Int8)) == [[1, None], None, [], "bad", [3]]
    assert outcomes([[], None], pl.List(pl.Int8)) == [[], None]
    assert outcomes([[1, 2], [1], None], pl.Array(pl.Int8, 2)) == [[1, 2], "bad", None]
    order = pl.Struct({"days": pl.List(pl.Date), "new": pl.Int64})
    orders = [{"days": ["2024-01-31"], "old": None}, None, {"days": ["x"]}, {"old": 1}]
    assert outcomes(orders, order) == [
        {"days": [date(2024, 1, 31)], "new": None},
        None,
        "bad",
        "bad",
    ]
    assert converted(orders, order).faults[2].column == "x.days"
    maps = pl.Series([{"1": "2"}, {"1": "2", "01": "3"}], dtype=pl.Map(pl.String, pl.String))
    assert outcomes(maps, pl.Map(pl.Int64, pl.Int64)) == [{1: 2}, "bad"]


def test_json_becomes_any_type_with_its_digits():
    record = pl.Struct({"n": pl.Decimal(20, 9), "tags": pl.List(pl.String)})
    texts = ['{"n":1234567890.123456789,"tags":["a\\"",1]}', "null", "[]", '{"other":1}']
    first = {"n": Decimal("1234567890.123456789"), "tags": ['a"', "1"]}
    assert outcomes(texts, record, json=True) == [first, None, "bad", "bad"]
    texts = ["1.5", '"2,5"', "null", "{}"]
    assert outcomes(texts, "double", json=True, decimal=",") == [1.5, 2.5, None, "bad"]
    assert outcomes(['"a"'], "string", json=True) == ['"a"']


def test_types_with_no_way_between_them_are_refused_before_any_row():
    with pytest.raises(ConfigError, match=r"a long can't be a list\(long\)"):
        Conversion(Column("x", pl.Int64()), Column("x", pl.List(pl.Int64)))


def test_a_row_is_rejected_once_for_its_first_fault():
    batch = Batch.of(pl.DataFrame({"a": ["1", "x", "3"], "b": ["y", "z", "4"]}), "file")
    kept = convert_batch(batch, [Conversion(Column(n), Column(n, pl.Int64())) for n in "ab"])
    assert kept.rows.rows() == [(3, 4)]
    assert [(row.line, row.fault.column) for row in kept.ledger.bad_in_order()] == [
        (1, "b"),
        (2, "a"),
    ]


ONE_OF_EACH = [
    *(pl.Series([1, 0, 100, None]).cast(t) for t in (pl.Int8, pl.UInt64, pl.Int128, pl.Float16)),
    *(pl.Series([1, 0, 100, None]).cast(t) for t in (pl.Float32, pl.Float64, pl.Decimal(9, 2))),
    *(pl.Series([1, 0, 10**6, None]).cast(t) for t in (pl.Date, pl.Time, pl.Duration("ns"))),
    pl.Series([1, 0, 10**14, None]).cast(pl.Datetime("ms")),
    pl.Series([1, 0, 10**18, None]).cast(pl.Datetime("ns", "Asia/Tokyo")),
    *(pl.Series(["1", "x", "", None]).cast(t) for t in (pl.String, pl.Binary, pl.Categorical)),
    pl.Series(["1", "x", "x", None], dtype=pl.Enum(["1", "x"])),
    pl.Series([True, False, True, None]),
    pl.Series([None] * 4),
    pl.Series([[1], [], [None], None]),
    pl.Series([[1], [2], [None], None], dtype=pl.Array(pl.Int8, 1)),
    pl.Series([{"a": 1}, {"a": None}, {"a": 2}, None]),
]


@pytest.mark.parametrize("values", ONE_OF_EACH, ids=lambda values: str(values.dtype))
@pytest.mark.parametrize("round", [None, "half_up"])
def test_any_type_to_any_gives_a_value_or_a_fault(values, round):
    for dtype in (other.dtype for other in ONE_OF_EACH):
        try:
            result, faults = converted(values, dtype, round=round, timezone="Europe/Paris")
        except ConfigError:
            assert dtype.is_nested()
            continue
        assert result.dtype == dtype
        for at, text in enumerate(as_text(values)):
            assert not text or result.is_null()[at] == (at in faults), dtype


def test_a_decimal_is_a_boolean_only_if_it_is_one_or_zero():
    numbers = pl.Series(["1.00", "0.00", "0.50"]).cast(pl.Decimal(3, 2))
    values, faults = Conversion(Column("a", numbers.dtype), Column("a", pl.Boolean()))(numbers)
    assert (values.to_list(), list(faults)) == ([True, False, None], [2])


@pytest.mark.parametrize("rows", [1, 500])
@pytest.mark.parametrize(
    ("text", "keys", "expected"),
    [
        ('"{""a"":1,""a"":2}"', {"input.type.A": "json"}, '{"a":1,"a":2}'),
        ("SÜSS", {"input.type.A": "boolean", "input.format.A": "süß/sauer"}, "true"),
    ],
)
def test_a_value_is_read_alike_among_few_rows_and_many(folder, launch, rows, text, keys, expected):
    (folder / "in.csv").write_text("ID,A\n" + f"1,{text}\n" * rows)
    launch({"input.filename": "in.csv", "output.filename": "out.csv"} | keys)
    assert pl.read_csv(folder / "out.csv", infer_schema=False)["A"].to_list() == [expected] * rows


def test_a_column_with_an_empty_name_outlives_a_conversion(folder, launch):
    (folder / "in.jsonl").write_text('{"":"a","B":"2"}\n')
    launch({"input.filename": "in.jsonl", "input.type.B": "long", "output.filename": "out.jsonl"})
    assert (folder / "out.jsonl").read_text() == '{"":"a","B":2}\n'
