import decimal
import math
from decimal import Decimal

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from donkey.types.rounding import ROUNDINGS
from tests.support.converting import complaint, outcomes

WIDE = decimal.Context(prec=200)
NUMERALS = st.from_regex(r"[-+]?[0-9]{0,22}(\.[0-9]{0,4}0{0,3})?([eE][-+]?[0-9])?", fullmatch=True)
JUNK = st.text("0123456789+-.eE ", max_size=6)
CELLS = st.lists(NUMERALS | JUNK, min_size=1, max_size=30)


def expected(text, scale, low, high, rounding=None):
    if not text.strip():
        return None
    try:
        number = Decimal(text)
        near = number.quantize(Decimal(1).scaleb(-scale), rounding, WIDE)
    except decimal.InvalidOperation:
        return "bad"
    return near if (rounding or near == number) and low <= near <= high else "bad"


@given(CELLS, st.sampled_from([(pl.Int64(), 63), (pl.Int32(), 31), (pl.Int8(), 7)]))
def test_integers_agree_with_decimal(texts, kind):
    dtype, bits = kind
    assert outcomes(texts, dtype) == [expected(t, 0, -(2**bits), 2**bits - 1) for t in texts]


@given(CELLS, st.sampled_from([(4, 2), (2, 2), (10, 0), (20, 3), (38, 20)]), st.data())
def test_decimals_agree_with_decimal(texts, digits, data):
    precision, scale = digits
    round = data.draw(st.sampled_from([None, None, *ROUNDINGS]))
    most = Decimal("9" * precision).scaleb(-scale, WIDE)
    assert outcomes(texts, pl.Decimal(*digits), round=round) == [
        expected(text, scale, most.copy_negate(), most, ROUNDINGS.get(round)) for text in texts
    ]


@given(st.lists(st.floats(allow_nan=False), min_size=1), st.sampled_from(["{!r}", "{:.17g}"]))
def test_a_printed_double_comes_back(numbers, format):
    assert outcomes([format.format(number) for number in numbers], "double") == numbers


@given(
    st.lists(st.integers(-(10**16) + 1, 10**16 - 1) | st.integers(2**53, 2**53 + 99), min_size=1)
)
def test_a_whole_number_is_a_double_only_if_it_stays_itself(numbers):
    wanted = [float(n) if float(n) == n else "bad" for n in numbers]
    assert outcomes([str(n) for n in numbers], "double") == wanted
    assert outcomes(numbers, "double") == wanted


@given(st.lists(st.decimals(-(10**9), 10**9, places=2), min_size=1), st.data())
def test_marks(numbers, data):
    point, gap = data.draw(st.sampled_from([".,", ",.", ", ", ".'"]))
    texts = [f"{n:,}".translate({ord("."): point, ord(","): gap}) for n in numbers]
    assert outcomes(texts, "decimal(12,2)", decimal=point, thousands=gap) == numbers


@pytest.mark.parametrize(
    ("text", "to", "spelling", "value"),
    [
        ("12.0", "long", {}, 12),
        (" 1e3 ", "long", {}, 1000),
        ("−5", "long", {}, -5),
        ("9007199254740993", "long", {}, 9007199254740993),
        ("", "long", {}, None),
        ("2.5", "long", {"round": "half_even"}, 2),
        ("2.5", "long", {"round": "true"}, 3),
        ("1" * 28 + ".12", "decimal(30,2)", {}, Decimal("1" * 28 + ".12")),
        ("12,50", "decimal(10,2)", {"decimal": ","}, Decimal("12.50")),
        ("12,50", "double", {"decimal": ","}, 12.5),
        ("1.250", "long", {"decimal": ",", "thousands": "."}, 1250),
        ("1\u202f250,5", "double", {"decimal": ",", "thousands": " "}, 1250.5),
        ("12,34,567", "long", {"thousands": ","}, 1234567),
        ("$1,200", "long", {"format": "accounting"}, 1200),
        ("(12.50)", "double", {"format": "accounting"}, -12.5),
        ("12.50-", "double", {"format": "accounting"}, -12.5),
        ("$ (1,000.00)", "long", {"format": "accounting"}, -1000),
        ("-$3", "long", {"format": "accounting"}, -3),
        ("1.200,50 €", "double", {"format": "accounting", "decimal": ","}, 1200.5),
        ("0.1", "double", {}, 0.1),
        ("0.1", pl.Float32(), {}, pytest.approx(0.1)),
        ("-Infinity", "double", {}, -math.inf),
        ("0e999999", "decimal(3,1)", {}, 0),
        ("9007199254740993", "double", {"round": "half_even"}, 2.0**53),
    ],
)
def test_spellings(text, to, spelling, value):
    assert outcomes([text, None], to, **spelling) == [value, None]


@pytest.mark.parametrize(
    ("text", "to", "spelling", "said"),
    [
        ("2.75", "long", {}, "input.round.x=half_up"),
        ("1.999", "decimal(10,2)", {}, "input.round.x=half_up"),
        ("1.250", "long", {}, "input.decimal=, and input.thousands=."),
        ("12,50", "decimal(10,2)", {}, "set input.decimal=,"),
        ("12,50", "double", {"thousands": ","}, "set input.decimal=,"),
        ("12,50", "double", {"format": "accounting"}, "set input.decimal=,"),
        ("12.50", "double", {"decimal": ","}, "set input.decimal=."),
        ("12.50", "double", {"decimal": ",", "thousands": "."}, "is not a number"),
        ("0,250", "long", {"thousands": ","}, "is not a number"),
        ("1,250,000", "long", {}, "input.thousands=,"),
        ("1.250,5", "double", {}, "input.decimal=, and input.thousands=."),
        ("$5", "long", {}, "input.format.x=accounting"),
        ("(-5)", "long", {"format": "accounting"}, "is not a number"),
        ("NA", "long", {"prefix": "old.input"}, "old.input.null=NA"),
        ("1_000", "long", {}, "is not a number"),
        ("١", "long", {}, "is not a number"),
        ("NaN", "decimal(5,2)", {}, "is not a number"),
        (str(2**63), "long", {}, "out of range"),
        ("-1", pl.UInt8(), {}, "out of range"),
        ("99.995", "decimal(4,2)", {"round": "half_up"}, "out of range"),
        ("1e999999999", "long", {}, "out of range"),
        ("1e" + "9" * 30, "long", {}, "exponent"),
        ("9" * 10_000, "double", {}, "out of range"),
        ("9007199254740993", "double", {}, "no exact double"),
        ("1e999", "double", {"round": "half_up"}, "out of range"),
        ("1e-999", "double", {}, "no exact double"),
        ("16777217", pl.Float32(), {}, "no exact float32"),
        ("2049", pl.Float16(), {}, "no exact float16"),
        ("1e39", pl.Float32(), {}, "out of range"),
    ],
)
def test_bad_numbers_name_the_key_that_mends_them(text, to, spelling, said):
    assert said in complaint(text, to, **spelling)


def test_between_numbers():
    assert outcomes([12.0, 2.75, math.nan, 1e19, None], "long") == [12, "bad", "bad", "bad", None]
    assert outcomes([2.0**62], "long") == [2**62]
    assert outcomes([2**63 - 1], "double") == ["bad"]
    assert outcomes([2.75], "long", round="down", decimal=",") == [2]
    assert outcomes([127, 128], pl.Int8()) == [127, "bad"]
    assert outcomes([0.1, 0.125], "decimal(3,2)") == [Decimal("0.10"), "bad"]
    assert outcomes([0.1, 0.123456789], pl.Float32()) == [pytest.approx(0.1), "bad"]
    cents = [Decimal("1.50"), Decimal("1.55"), Decimal("100.00")]
    assert outcomes(cents, "decimal(3,1)") == [Decimal("1.5"), "bad", "bad"]
    assert outcomes(cents, "long") == ["bad", "bad", 100]
    assert outcomes([Decimal("0.1"), Decimal("1234567890.123456789")], "double") == [0.1, "bad"]
    assert outcomes([0, 1, 2], "boolean") == [False, True, "bad"]
    assert outcomes([True, False], "long") == [1, 0]
