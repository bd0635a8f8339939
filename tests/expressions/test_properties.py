"""Random expressions, against Python's Decimal and against SQLite."""

import decimal
import operator
import sqlite3
from contextlib import closing
from decimal import Decimal

import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from donkey import Fault
from tests.support.expressions import evaluated

ROOMY = decimal.Context(prec=200, rounding=decimal.ROUND_HALF_UP)


@st.composite
def numbers(draw):
    size = 10 ** draw(st.sampled_from([1, 3, 9, 19, 36]))
    places = draw(st.sampled_from([0, 0, 1, 2, 2, 7, 20, 35]))
    return Decimal(draw(st.integers(1 - size, size - 1))).scaleb(-places, ROOMY)


pairs = st.lists(st.tuples(numbers(), numbers()), min_size=1, max_size=8)


def on(sql, rows):
    a, b = ([f"{number:f}" for number in column] for column in zip(*rows, strict=True))
    return zip(rows, evaluated(sql, A=a, B=b), strict=True)


def places(number):
    return max(-number.as_tuple().exponent, 0)


def fits(number, scale):
    return scale <= 38 and number.copy_abs().scaleb(scale, ROOMY) < 10**38


@pytest.mark.parametrize(
    ("sign", "work"),
    [("+", ROOMY.add), ("-", ROOMY.subtract), ("*", ROOMY.multiply), ("%", ROOMY.remainder)],
)
@given(pairs)
def test_arithmetic_is_exact_or_a_bad_row(sign, work, rows):
    for (a, b), result in on(f"A {sign} B", rows):
        if sign == "%" and not b:
            assert "division by zero" in result.reason
            continue
        expected = work(a, b)
        parts = [expected] if sign == "*" else [expected, a, b]
        if all(fits(part, places(expected)) for part in parts):
            assert (Decimal(result), places(Decimal(result))) == (expected, places(expected))
        else:
            assert "overflow" in result.reason


@given(pairs)
@settings(max_examples=150)
def test_division_keeps_18_digits(rows):
    for (a, b), result in on("A / B", rows):
        if not b:
            assert "division by zero" in result.reason
            continue
        exact = ROOMY.divide(a, b)
        whole = exact.adjusted() + 1 if exact else 0
        scale = max(min(max(18 - whole, places(a) + 4), 38 - whole, 38), 0)
        expected = ROOMY.quantize(exact, Decimal(1).scaleb(-scale))
        if fits(expected, scale) and (expected or not a):
            assert Decimal(result) == expected
        else:
            assert "overflow" in result.reason


@pytest.mark.parametrize(
    ("name", "rounding"),
    [("round", "HALF_UP"), ("trunc", "DOWN"), ("floor", "FLOOR"), ("ceil", "CEILING")],
)
@given(pairs, st.integers(-5, 2))
def test_rounding(name, rounding, rows, scale):
    for (a, _), result in on(f"{name}(A, {scale})", rows):
        assert result == a.quantize(Decimal(1).scaleb(-scale), f"ROUND_{rounding}", ROOMY)


@given(pairs, st.sampled_from([("<", operator.lt), (">=", operator.ge), ("=", operator.eq)]))
def test_comparisons(rows, comparison):
    sign, holds = comparison
    bound = rows[0][0]
    rows.append((ROOMY.add(bound, Decimal(1).scaleb(-places(bound) - 1)), bound))
    for (a, b), result in on(f"A {sign} cast(B as decimal)", rows):
        assert result == holds(a, b)
    for (a, _), result in on(f"A {sign} {bound:f}", rows):
        assert result == holds(a, bound)


@given(pairs, st.sampled_from(["A * B + A", "A / B", "2.5 / B", "least(A * 1, B) - 0.5"]))
def test_a_row_does_not_depend_on_its_neighbours(rows, sql):
    assert list(on(sql, rows)) == [found for row in rows for found in on(sql, [row])]


def shapes(*forms):
    """`{i}`, `{t}` and `{b}` stand for an integer, a text and a condition."""

    def filled(form):
        start, *rest = form.split("{")
        holes = [KINDS[part[0]].map(lambda sql, part=part: sql + part[2:]) for part in rest]
        return st.tuples(*holes).map(lambda parts: start + "".join(parts))

    return st.deferred(lambda: st.one_of(*map(filled, forms)))


words = st.text("aB%_é.\\\n ", max_size=4)
KINDS = {
    "i": shapes(
        *("I", "J", "2", "0", "-3", "I", "J", "cast(null as int)", "({i} + {i} * J)", "(I - {i})"),
        *("(I + {i} % 3)", "abs({i})", "length({t})", "instr({t}, {t})", "coalesce({i}, {i})"),
        *("nullif({i}, {i})", "case when {b} then {i} else {i} end", "case {i} when 2 then 1 end"),
    ),
    "t": shapes(
        *("S", "T", "'a'", "''", "'%a_'", "S", "T", "({t} || {t})", "trim({t})", "ltrim({t}, T)"),
        *("substr({t}, {i}, abs(J))", "substr({t}, 2)", "replace({t}, {t}, coalesce(T, 'x'))"),
        *("coalesce({t}, {t})", "iif({b}, {t}, {t})"),
    ),
    "b": shapes(
        *("I < J", "S = T", "{i} >= {i}", "{t} <> {t}", "{t} like {t}", "{t} is null"),
        *("{i} between {i} and {i}", "{i} in (0, 2, null)", "{i} not in (J, 2)", "not {b}"),
        *("{b} and {b}", "({b} or {b})", "{b} or {b}", "{i} is distinct from {i}"),
    ),
}
small = st.none() | st.integers(-4, 4)
rows = st.lists(st.tuples(small, small, st.none() | words, st.none() | words), min_size=1)


@given(st.one_of(*KINDS.values()), rows)
@settings(max_examples=200)
def test_sqlite_agrees(sql, rows):
    with closing(sqlite3.connect(":memory:")) as db:
        db.executescript("pragma case_sensitive_like = true; create table r (I, J, S, T)")
        db.executemany("insert into r values (?, ?, ?, ?)", rows)
        standard = sql.replace("is distinct from", "is not")
        expected = [value for (value,) in db.execute(f"select {standard} from r")]
    types = {"I": pl.Int64, "J": pl.Int64, "S": pl.String, "T": pl.String}
    found = evaluated(sql, **pl.DataFrame(rows, types, orient="row").to_dict())
    assert not any(isinstance(value, Fault) for value in found)
    assert found == expected


@given(st.lists(st.tuples(st.booleans(), st.sampled_from(["1", "2.50", "9", "x", None]))))
def test_only_undecided_rows_can_be_bad_however_few_they_are(rows):
    rows = [(False, "x"), (True, "9"), *rows]
    found = evaluated(
        "K and (N * 1 = 1 or N between 2 and 3)", K=[k for k, _ in rows], N=[n for _, n in rows]
    )
    outcomes = {"1": True, "2.50": True, "9": False, None: None, "x": '"x" is not a number'}
    assert [getattr(each, "reason", each) for each in found] == [k and outcomes[n] for k, n in rows]
