"""Comparisons, conditions and choices, with SQL's nulls."""

import operator
from collections.abc import Callable, Sequence
from functools import reduce
from typing import Any

import polars as pl

from donkey.expressions import casts
from donkey.expressions.coercion import coerce_branches, coerce_for_comparison, common_column
from donkey.expressions.exact import Exact, pick, scale_of
from donkey.expressions.terms import BOOLEAN, Kind, Scope, Term, derive_term, literal
from donkey.types.number_grammar import NumberFormat

Comparison = Callable[[Any, Any], Any]
NULL = literal(None, pl.Null())
SPARSE = 0.6
"""Up to this share of the rows, it pays to take them out and work on them alone."""
SHORT_LIST = 8


def compare(how: Comparison, left: Term, right: Term) -> Term:
    one, other = coerce_for_comparison([left, right], ordered=how not in (operator.eq, operator.ne))
    term = derive_term(BOOLEAN, lambda scope: _compare(how, scope(one), scope(other)), one, other)
    column = left.column
    if one.exact and other.constant and other.value and not left.constant:
        plain = NumberFormat(column.name, column.spelling).takes_plain
        if left.kind is Kind.TEXT and column.dtype == pl.String and plain:
            return _compare_as_doubles_first(how, left, other.value, term)
    return term


def same(left: Term, right: Term) -> Term:
    """`is not distinct from`."""
    equal, nulls = compare(operator.eq, left, right), all_of([is_null(left), is_null(right)])
    return derive_term(BOOLEAN, lambda s: s(equal).fill_null(False) | s(nulls), equal, nulls)


def among(term: Term, options: Sequence[Term]) -> Term:
    if not all(option.constant for option in options):
        return any_of([compare(operator.eq, term, option) for option in options])
    operand, *listed = coerce_for_comparison([term, *options], ordered=False)
    if len(listed) <= SHORT_LIST:

        def evaluate(scope: Scope) -> Any:
            equal = (_compare(operator.eq, scope(operand), scope(option)) for option in listed)
            return reduce(operator.or_, equal)

        return derive_term(BOOLEAN, evaluate, operand)
    keys = pl.concat([_key(Scope.of_constants()(option)) for option in listed])
    found = derive_term(
        BOOLEAN, lambda s: _key(s(operand)).is_in(keys.drop_nulls().implode()), operand
    )
    return any_of([found, NULL]) if keys.has_nulls() else found


def is_null(term: Term) -> Term:
    return derive_term(BOOLEAN, lambda scope: _nulls(scope(term)), term)


def is_truly(term: Term, truth: bool) -> Term:
    term = casts.boolean(term)
    return derive_term(BOOLEAN, lambda scope: scope(term).eq_missing(truth), term)


def not_(term: Term) -> Term:
    term = casts.boolean(term)
    return derive_term(BOOLEAN, lambda scope: ~scope(term), term)


def all_of(terms: Sequence[Term]) -> Term:
    return _combine(terms, operator.and_, decisive=False)


def any_of(terms: Sequence[Term]) -> Term:
    return _combine(terms, operator.or_, decisive=True)


def case(conditions: Sequence[Term], branches: Sequence[Term]) -> Term:
    """There is one more branch than there are conditions: the `else`."""
    conditions = [casts.boolean(condition) for condition in conditions]
    branches, column = coerce_branches(branches)

    def evaluate(scope: Scope) -> Any:
        taken = []
        for condition, branch in zip(conditions, branches, strict=False):
            holds = scope(condition).fill_null(False)
            taken.append((holds, scope.where(holds)(branch)))
            scope = scope.where(~holds)
        result = scope(branches[-1])
        for holds, values in reversed(taken):
            result = _pick(holds, values, result)
        return result

    return _derive_choice(column, evaluate, [*branches, *conditions])


def if_(condition: Term, then: Term, otherwise: Term = NULL) -> Term:
    return case([condition], [then, otherwise])


def coalesce(first: Term, *others: Term) -> Term:
    terms, _ = coerce_branches([first, *others])
    return case([not_(is_null(term)) for term in terms[:-1]], terms)


def nullif(term: Term, other: Term) -> Term:
    return if_(compare(operator.eq, term, other), NULL, term)


def extreme(beats: Comparison, first: Term, *others: Term) -> Term:
    """`least` or `greatest`, which pass over nulls."""
    given = [first, *others]
    terms = coerce_for_comparison(given, ordered=True)
    if {term.column.dtype for term in given} <= {pl.Date(), pl.String(), pl.Null()} and (
        terms[0].kind is Kind.MOMENT and not any(_has_time(term) for term in given)
    ):
        terms = [casts.convert_term(term, pl.Date()) for term in given]

    def evaluate(scope: Scope) -> Any:
        best = scope(terms[0])
        for values in map(scope, terms[1:]):
            best = _pick(_compare(beats, values, best) | _nulls(best), values, best)
        return best

    return _derive_choice(common_column(terms), evaluate, terms)


def _has_time(term: Term) -> bool:
    return term.constant and ":" in str(term.value)


def _derive_choice(column: Any, evaluate: Callable[[Scope], Any], parts: Sequence[Term]) -> Term:
    term = derive_term(column, evaluate, *parts, exact=parts[0].exact)
    if not term.exact or not (places := casts.places_of(term)):
        return term

    def evaluate_widened(scope: Scope) -> Exact:
        number, over = scope(term).widen(scale_of(places))
        scope.refuse(over, "overflow: the result has too many digits")
        return number  # type: ignore[no-any-return]

    return derive_term(column, evaluate_widened, term, exact=True)


def _combine(terms: Sequence[Term], join: Comparison, decisive: bool) -> Term:
    """From left to right: once a row is decided, what follows can't make it bad."""
    terms = [casts.boolean(term) for term in terms]

    def evaluate(scope: Scope) -> Any:
        result = scope(terms[0])
        for term in terms[1:]:
            result = join(result, _where(scope, result.ne_missing(decisive), term))
        return result

    return derive_term(BOOLEAN, evaluate, *terms)


def _where(scope: Scope, needed: pl.Series, condition: Term) -> Any:
    """A condition's truth where it is needed, and anything elsewhere."""
    needed = scope.broadcast(needed)
    if (count := needed.sum()) == 0:
        return needed
    if count > len(needed) * SPARSE:
        return scope.where(needed)(condition)
    return needed.clone().scatter(needed.arg_true(), scope.only(needed, condition))


def _compare_as_doubles_first(how: Comparison, texts: Term, digits: str, exactly: Term) -> Term:
    """Doubles keep the order of numbers, so only a tie or an odd spelling needs the digits."""
    bound, text, near = float(digits), pl.col("text"), pl.col("near")
    is_clear = (near.is_finite() & ((near != bound) | (text == digits))).fill_null(False)
    columns = how(near, bound), (text.is_not_null() & ~is_clear).alias("unsure")

    def evaluate(scope: Scope) -> Any:
        values = scope(texts).alias("text")
        doubles = values.cast(pl.Float64, strict=False).alias("near")
        holds, unsure = pl.DataFrame([values, doubles]).select_seq(columns)
        return pick(unsure, _where(scope, unsure, exactly), holds) if unsure.any() else holds

    return Term(exactly.column, evaluate)


def _compare(how: Comparison, one: Any, other: Any) -> Any:
    if isinstance(one, Exact):
        one, other, _ = one.align(other)
        return how(one.digits, other.digits)
    return how(one, other)


def _pick(where: pl.Series, then: Any, otherwise: Any) -> Any:
    if not isinstance(then, Exact):
        return pick(where, then, otherwise)
    uniform = len(then.scale) == 1 and then.scale.equals(otherwise.scale)
    scale = then.scale if uniform else pick(where, then.scale, otherwise.scale)
    return Exact(pick(where, then.digits, otherwise.digits), scale)


def _nulls(values: Any) -> Any:
    return (values.digits if isinstance(values, Exact) else values).is_null()


def _key(values: Any) -> Any:
    """What is the same for equal values."""
    return values.trim_zeros(scale_of(0)).text() if isinstance(values, Exact) else values
