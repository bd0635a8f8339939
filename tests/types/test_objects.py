from datetime import UTC, date, datetime, time, timedelta, timezone
from decimal import Decimal
from enum import Enum
from uuid import UUID

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from donkey.core.schema import Column
from donkey.types.objects import infer_series, series_of

NOON = datetime(2024, 3, 1, 12)
INDIA = timezone(timedelta(hours=5, minutes=30))


@pytest.mark.parametrize(
    ("values", "dtype"),
    [
        ([None, "a", ""], pl.String),
        ([9007199254740993, None], pl.Int64),
        ([1, 2**64, -(10**37)], pl.Decimal(38, 0)),
        ([1, 2.75, float("inf")], pl.Float64),
        ([Decimal("1.5"), 2, Decimal("1E+3"), Decimal("0.001")], pl.Decimal(38, 3)),
        ([Decimal("123456789012345678901234567890.12"), None], pl.Decimal(38, 2)),
        ([True, None], pl.Boolean),
        ([b"\x00\xff"], pl.Binary),
        ([date(1, 1, 1), date(9999, 12, 31)], pl.Date),
        ([NOON, datetime.min, datetime.max], pl.Datetime("us")),
        ([NOON.replace(tzinfo=INDIA), NOON.replace(tzinfo=UTC)], pl.Datetime("us", "UTC")),
        ([time(1, 2, 3, 4)], pl.Time),
        ([timedelta(days=-3, microseconds=1)], pl.Duration("us")),
        ([[1, None], [], None, [2.5]], pl.List(pl.Float64)),
        ([[[1], []], [None]], pl.List(pl.List(pl.Int64))),
        (
            [{"a": [{"b": Decimal("1.25")}, None]}, None, {"a": None}],
            pl.Struct({"a": pl.List(pl.Struct({"b": pl.Decimal(38, 2)}))}),
        ),
    ],
)
def test_values_come_back_unchanged(values, dtype):
    held = infer_series("X", values)
    assert (held.column.dtype, held.series.dtype, held.faults) == (dtype, dtype, {})
    assert held.series.to_list() == values
    assert series_of([None], held.column).series.dtype == dtype


@pytest.mark.parametrize(
    ("values", "reason"),
    [
        ([1, True], "the bool"),
        ([True, 1], "is not true or false"),
        (["a", 1], "is not text"),
        ([1, "1"], "is not a number"),
        ([0.5, 2**53 + 1], "would lose digits"),
        ([1, 10**5000], "does not fit decimal(38,0)"),
        ([Decimal(1), Decimal("NaN")], "does not fit"),
        ([NOON, NOON.replace(tzinfo=UTC)], "has a time zone"),
        ([NOON.replace(tzinfo=UTC), NOON], "has no time zone"),
        ([NOON.date(), NOON], "is not a date"),
        ([time(1), time(1, tzinfo=UTC)], "has a time zone"),
        (["a", "\ud800"], "lone surrogate"),
        ([None, {1}], "the set"),
        ([{"a": 1}, {1: 1}], "can't be a key"),
    ],
)
def test_a_value_that_does_not_fit_the_others_is_a_fault(values, reason):
    held = infer_series("X", values, "a hint")
    assert held.series.to_list()[1] is None
    assert list(held.faults) == [1]
    assert reason in held.faults[1].reason
    assert (held.faults[1].column, held.faults[1].hint) == ("X", "a hint")


@pytest.mark.parametrize(
    ("dtype", "good", "bad"),
    [
        (pl.Int64(), 12.0, 2.75),
        (pl.Int64(), -(2**63), 2**63),
        (pl.UInt8(), 255, -1),
        (pl.Float32(), 0.5, 0.1),
        (pl.Decimal(4, 2), Decimal("1.990"), Decimal("1.999")),
        (pl.Decimal(4, 2), Decimal("99.99"), Decimal("100")),
        (pl.Datetime("ms"), NOON, NOON.replace(microsecond=1)),
        (pl.Datetime("ns"), NOON, datetime.max),
        (pl.Datetime("us", "Asia/Tokyo"), NOON.replace(tzinfo=UTC), NOON),
        (pl.Struct({"a": pl.Int64}), {"a": 1}, {"a": 1, "b": 2}),
        (pl.List(pl.Int64), [1], [1, 2.75]),
        (pl.Array(pl.Int64, 2), [1, 2], [1]),
        (pl.Enum(["a"]), "a", "b"),
    ],
)
def test_a_given_type_is_held_to(dtype, good, bad):
    held = series_of([good, bad], Column("X", dtype))
    assert (held.series.to_list(), held.series.dtype) == ([good, None], dtype)
    assert list(held.faults) == [1]


def test_nulls_alone_are_untyped_text():
    assert infer_series("X", [None, None]).column == Column("X", untyped=True)


def test_nested_values_of_no_one_shape_are_json():
    held = infer_series("X", [{"a": Decimal("1.10")}, {"b": [1, "é", None]}, None])
    assert held.column.json
    assert held.series.to_list() == ['{"a":1.10}', '{"b":[1,"é",null]}', None]


def test_a_value_that_holds_itself_is_a_fault():
    loop = []
    loop.append(loop)
    assert "nested too deeply" in infer_series("X", [loop]).faults[0].reason


def test_stand_ins_for_built_in_values():
    colour = Enum("Colour", {"RED": "red"})
    assert infer_series("X", [colour.RED, UUID(int=0)]).series.to_list() == [
        "red",
        str(UUID(int=0)),
    ]
    assert infer_series("X", [np.int32(1), np.float64(0.5)]).series.to_list() == [1, 0.5]
    assert infer_series("X", [(1, 2)]).series.to_list() == [[1, 2]]


@given(st.lists(st.none() | st.integers() | st.decimals(allow_nan=False) | st.booleans()))
def test_each_number_is_kept_or_named(values):
    held = infer_series("X", values)
    for at, (value, kept) in enumerate(zip(values, held.series.to_list(), strict=True)):
        assert kept is None if at in held.faults else kept == value
        assert at in held.faults or isinstance(kept, bool) == isinstance(value, bool)


SCALARS = st.none() | st.booleans() | st.integers(-(2**65), 2**65) | st.floats() | st.text("aé")
MOMENTS = st.none() | st.datetimes(timezones=st.none() | st.just(timezone(timedelta(hours=-5))))
NUMBERS = st.none() | st.integers(2**53 - 2, 2**53 + 2) | st.floats() | st.decimals(places=2)
RECORDS = st.none() | st.dictionaries(st.sampled_from("aabbc"), st.none() | st.integers(0, 9))


@pytest.mark.parametrize(
    ("values", "dtype"),
    [
        (NUMBERS, pl.Float64()),
        (NUMBERS, pl.Decimal(20, 2)),
        (MOMENTS, pl.Datetime("us")),
        (MOMENTS, pl.Datetime("us", "UTC")),
        (st.none() | st.lists(SCALARS, max_size=2), pl.List(pl.Int64)),
        (RECORDS, pl.Struct({"a": pl.Int64, "b": pl.Float64})),
        (st.none() | st.lists(RECORDS, max_size=2), pl.List(pl.Struct({"a": pl.Int64}))),
    ],
)
@given(data=st.data())
def test_a_whole_column_is_held_as_its_single_values_are(values, dtype, data):
    given = data.draw(st.lists(values, min_size=1, max_size=3))
    quickly = series_of(given, Column("x", dtype))
    # A value that fits nothing sends the others down the careful path.
    carefully = series_of([*given, object()], Column("x", dtype))
    del carefully.faults[len(given)]
    assert quickly.faults == carefully.faults
    assert quickly.series.equals(carefully.series[:-1], check_dtypes=True)


def test_an_empty_key_keeps_its_name_beside_a_misfit():
    column = Column("A", pl.List(pl.Struct({"": pl.Int64})))
    _, series, faults = series_of([[{"": 1}], [{"": "x"}]], column)
    assert (series.to_list(), list(faults)) == ([[{"": 1}], None], [1])
