"""Operators and functions on numbers. They are exact, unless a double takes part."""

import operator
from collections.abc import Callable
from functools import partial, reduce
from typing import Any

import numpy as np
import polars as pl

from donkey.core.errors import ConfigError
from donkey.core.schema import Column
from donkey.expressions import casts
from donkey.expressions.exact import Exact, Rounding, pick
from donkey.expressions.terms import Kind, Scope, Term, derive_term, literal, polars_term
from donkey.types.names import LARGEST_EXACT_DOUBLE, MOST_DIGITS

Outcome = tuple[Exact, pl.Series]
OPERATORS: dict[str, tuple[Callable[[Exact, Exact], Outcome], Callable[[Any, Any], Any]]] = {
    "+": (Exact.plus, operator.add),
    "-": (Exact.minus, operator.sub),
    "*": (Exact.times, operator.mul),
    "/": (Exact.divide, lambda one, other: _in_numpy(np.divide, one, other)),
    "%": (Exact.modulo, lambda one, other: _in_numpy(np.fmod, one, other)),
}
ZERO = literal(0, pl.Int64())
OVERFLOW_HINT = "Round its parts, or cast one to double."


def calculate(sign: str, left: Term, right: Term) -> Term:
    exactly, roughly = OPERATORS[sign]
    if Kind.FLOAT in (left.kind, right.kind):
        return _in_doubles(sign, roughly, casts.double(left), casts.double(right))
    one, other = casts.exact(left), casts.exact(right)

    def evaluate(scope: Scope) -> Exact:
        a, b = scope(one), scope(other)
        if sign in "/%":
            scope.refuse((b.digits == 0) & a.digits.is_not_null(), "division by zero")
        return _refuse_overflow(scope, exactly(a, b), sign)

    return derive_term(_result_type(sign, one, other), evaluate, one, other, exact=True)


def whole_quotient(left: Term, right: Term) -> Term:
    """`//` or `div`. The remainder goes first, since a quotient's last digit is rounded."""
    evenly = calculate("-", left, calculate("%", left, right))
    return round_number("round", calculate("/", evenly, right))


def power(base: Term, exponent: Term) -> Term:
    """Exact for a small whole exponent that is a constant, and otherwise a double."""
    stated = str(exponent.value) if exponent.constant and exponent.kind is Kind.EXACT else ""
    if base.kind is Kind.FLOAT or not stated.isdigit() or not 0 < int(stated) <= MOST_DIGITS:
        return approximate(np.power, base, exponent)
    return reduce(partial(calculate, "*"), [base] * int(stated), literal(1, pl.Int64()))


def approximate(function: np.ufunc, *terms: Term) -> Term:
    """A function whose result can only be a double."""
    doubles = [casts.double(term) for term in terms]

    def evaluate(scope: Scope) -> Any:
        arguments = [scope(term) for term in doubles]
        result = _in_numpy(function, *arguments)
        finite = reduce(operator.and_, (values.is_finite() for values in arguments))
        scope.refuse(
            ~result.is_finite() & finite, "a power, root or logarithm has no finite result"
        )
        return result

    return derive_term(pl.Float64(), evaluate, *doubles)


def negate(term: Term) -> Term:
    return _change_sign(term, lambda values: values * pl.Series([-1], dtype=values.dtype))


def absolute(term: Term) -> Term:
    return _change_sign(term, pl.Series.abs)


def sign(term: Term) -> Term:
    number = casts.double(term) if term.kind is Kind.FLOAT else casts.exact(term)

    def evaluate(scope: Scope) -> Any:
        values = scope(number).digits if number.exact else scope(number)
        return values.sign().cast(pl.Int64, strict=False)

    return derive_term(pl.Int64(), evaluate, number)


def round_number(how: Rounding, term: Term, digits: Term = ZERO) -> Term:
    places = casts.whole(digits).value if digits.constant else None
    if places is None or abs(places) > MOST_DIGITS:
        raise ConfigError(f"the places of {how} must be a constant, at most {MOST_DIGITS}")
    if term.kind is Kind.FLOAT:
        return polars_term(
            pl.Float64(), lambda x: _round_double(x, places, how), casts.double(term)
        )
    number = casts.exact(term)
    if number.column == casts.LONG_COLUMN and places >= 0:
        return number
    return derive_term(
        number.column if number.column == casts.LONG_COLUMN else casts.decimals(max(places, 0)),
        lambda scope: _refuse_overflow(scope, scope(number).round_to(places, how), how),
        number,
        exact=True,
    )


def _round_double(values: pl.Expr, places: int, how: Rounding) -> pl.Expr:
    # From the digits that a double prints as: 2.675 * 100 is 267.49999999999994.
    parts = values.cast(pl.String).str.split_exact("e", 1)
    exponent = parts.struct[1].cast(pl.Int32).fill_null(0) + places
    scaled = pl.format("{}e{}", parts.struct[0], exponent).cast(pl.Float64, strict=False)
    whole = {
        "round": scaled.round(mode="half_away_from_zero"),
        "trunc": scaled.abs().floor() * scaled.sign(),
        "floor": scaled.floor(),
        "ceil": scaled.ceil(),
    }[how]
    back = pl.format(f"{{}}e{-places}", whole.cast(pl.Int64, strict=False)).cast(pl.Float64)
    return pl.when(scaled.abs() < LARGEST_EXACT_DOUBLE).then(back).otherwise(values)


def _change_sign(term: Term, change: Callable[[pl.Series], pl.Series]) -> Term:
    if term.kind is Kind.FLOAT:
        return derive_term(term.column.dtype, lambda scope: change(scope(term)), term)
    number = casts.exact(term)

    def evaluate(scope: Scope) -> Exact:
        return Exact(change(scope(number).digits), scope(number).scale)

    return derive_term(number.column, evaluate, number, exact=True)


def _result_type(sign: str, one: Term, other: Term) -> Column:
    mine, theirs = casts.places_of(one), casts.places_of(other)
    if sign == "/" or mine is None or theirs is None:
        return casts.ANY_SCALE
    if one.column.dtype == other.column.dtype == pl.Int64:
        return casts.LONG_COLUMN
    return casts.decimals(mine + theirs if sign == "*" else max(mine, theirs))


def _refuse_overflow(scope: Scope, outcome: Outcome, name: str) -> Exact:
    number, over = outcome
    if not over.any():
        return number
    reason = f"overflow: the result of {name} has more than {MOST_DIGITS} digits"
    scope.refuse(over, reason, OVERFLOW_HINT)
    return Exact(pick(over, None, number.digits), number.scale)


def _in_doubles(sign: str, work: Callable[[Any, Any], Any], one: Term, other: Term) -> Term:
    def evaluate(scope: Scope) -> Any:
        a, b = scope(one), scope(other)
        if sign in "/%":
            scope.refuse((b == 0) & a.is_not_null(), "division by zero")
        result = work(a, b)
        over = ~result.is_finite() & a.is_finite() & b.is_finite()
        scope.refuse(over, f"overflow: the result of {sign} is too large for a double")
        return result

    return derive_term(pl.Float64(), evaluate, one, other)


def _in_numpy(function: np.ufunc, *arguments: pl.Series) -> pl.Series:
    """Polars divides by a constant through its inverse, which is off in the last digit."""
    with np.errstate(all="ignore"):
        result = pl.Series(function(*(values.to_numpy() for values in arguments)))
    return pick(reduce(operator.or_, map(pl.Series.is_null, arguments)), None, result)
