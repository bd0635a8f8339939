"""The one type to which terms are brought, to be compared or to be chosen from."""

import re
from collections.abc import Sequence
from dataclasses import replace

import polars as pl

from donkey.core.errors import ConfigError
from donkey.core.schema import Column, Spelling
from donkey.expressions import casts
from donkey.expressions.terms import NUMBERS, Kind, Term
from donkey.types import number_grammar
from donkey.types.names import DATETIME, TIMESTAMP, common_moment, is_timestamp

NUMBER = re.compile(number_grammar.NUMBER)
ISO_DATE = re.compile(r"\d{4}-\d\d-\d\d(?:[T ]\d\d:\d\d(?::[\d.]+)?(?P<zone> ?(?:Z|[-+][\d:]+))?)?")
TIME = re.compile(r"\d\d?:\d\d(?::[\d.]+)?")
# Ordered as text, these would give a wrong answer without a word.
LIKE_DATE_OR_NUMBER = re.compile(r"[-+$€£]?\d+(?:[-/., ]\d+)+.*|\d+[- ]\w+[- ]\d+|\w+ \d+,? \d{4}")


def coerce_for_comparison(terms: Sequence[Term], ordered: bool) -> list[Term]:
    """`ordered` is whether they are compared for more than being equal."""
    if {term.kind for term in terms} <= casts.TEXT_OR_NULL:
        terms = _coerce_by_literals(terms, ordered)
    kinds = {term.kind for term in terms} - {Kind.NULL}
    if kinds == {Kind.TEXT, Kind.MOMENT}:
        terms = [_parse_moment(term) if _spells(term, ISO_DATE) else term for term in terms]
        if not any(is_timestamp(term.column.dtype) for term in terms):
            terms = [casts.clock(term) if term.kind is Kind.TEXT else term for term in terms]
    coerced = _to_common_type(terms)
    if coerced[0].column.dtype.is_nested():
        raise ConfigError(
            f"{casts.describe_term(coerced[0])} can't be compared", "Flatten it first."
        )
    return coerced


def coerce_branches(terms: Sequence[Term]) -> tuple[list[Term], Column]:
    """The branches of a choice, and the type of what is chosen."""
    texts = [term for term in terms if term.kind is Kind.TEXT]
    if texts and {term.kind for term in terms} <= NUMBERS | casts.TEXT_OR_NULL:
        # Text stays text, so that coalesce(ZIP, 0) keeps the zeros of 00742.
        plain = all(_is_plain(term.column.spelling) for term in texts)
        if plain and not all(_spells(term, NUMBER) for term in texts):
            terms = [casts.text(term) for term in terms]
    coerced = _to_common_type(terms)
    return coerced, common_column(coerced)


def common_column(coerced: Sequence[Term]) -> Column:
    first = coerced[0]
    if first.exact:
        if all(term.column.dtype == pl.Int64 for term in coerced):
            return casts.LONG_COLUMN
        places = [casts.places_of(term) for term in coerced]
        return casts.decimals(None if None in places else max(p or 0 for p in places))
    columns = [term.column for term in coerced if not term.constant] or [first.column]
    spelling = columns[0].spelling
    if any(column.spelling != spelling for column in columns):
        spelling = replace(spelling, format=None, round=None)
    name = columns[0].name if len(columns) == 1 else ""
    untyped = any(column.untyped for column in columns) or any(
        _spells(term, NUMBER) or _spells(term, ISO_DATE) for term in coerced if not name
    )
    numeric = all(
        term.column.spells_numbers
        or (term.constant and term.value is None)
        or _spells(term, NUMBER)
        for term in coerced
    ) and any(column.spells_numbers for column in columns)
    return Column(name, first.column.dtype, untyped, spelling=spelling, numeric=numeric)


def _to_common_type(terms: Sequence[Term]) -> list[Term]:
    typed = [term for term in terms if term.kind not in casts.TEXT_OR_NULL]
    kinds = {term.kind for term in typed}
    if not typed:
        return [casts.text(term) for term in terms]
    if kinds <= NUMBERS:
        terms = [casts.number(t.value) if _spells(t, NUMBER) else t for t in terms]
        return [(casts.double if Kind.FLOAT in kinds else casts.exact)(term) for term in terms]
    dtypes = [term.column.dtype for term in typed]
    dtype = common_moment(dtypes) if kinds == {Kind.MOMENT} else dtypes[0]
    for term in typed:
        if kinds != {Kind.MOMENT} and term.column.dtype.base_type() != dtype.base_type():
            raise ConfigError(
                f"{casts.describe_term(typed[0])} does not go with {casts.describe_term(term)}",
                "Cast one of them.",
            )
    return [casts.convert_term(term, dtype) for term in terms]


def _coerce_by_literals(terms: Sequence[Term], ordered: bool) -> Sequence[Term]:
    """Untyped text is a date or a number if the literals that it is compared with spell one."""
    texts = [term for term in terms if term.kind is Kind.TEXT]
    literals = [term for term in texts if term.constant]
    columns = [term for term in texts if not term.constant]
    if not columns or not all(term.column.untyped for term in columns):
        return terms
    if literals and all(_spells(term, ISO_DATE) for term in literals):
        return [_parse_moment(term) if term in literals else term for term in terms]
    if not ordered:
        return terms
    if literals and all(_spells(term, NUMBER) for term in literals):
        return [casts.exact(term) if term in literals else term for term in terms]
    if literals and all(_spells(term, TIME) for term in literals):
        return [casts.convert_term(term, pl.Time()) for term in terms]
    if len(columns) > 1:
        names = " and ".join(term.column.name or "an expression" for term in columns)
        first = columns[0].column
        raise ConfigError(
            f"{names} are untyped, so they could be ordered as numbers, as dates or as text",
            f"Set {first.spelling.prefix}.type.{first.name or 'COLUMN'}, "
            "or cast one to decimal, date or string.",
        )
    if doubtful := [term.value for term in literals if _spells(term, LIKE_DATE_OR_NUMBER)]:
        raise ConfigError(
            f"'{doubtful[0]}' would be ordered as text",
            "Write a date as '2024-01-31' and a number as 1234.5, or cast the column to string.",
        )
    return terms


def _parse_moment(literal: Term) -> Term:
    found = ISO_DATE.fullmatch(literal.value)
    return casts.convert_term(literal, TIMESTAMP if found and found["zone"] else DATETIME)


def _spells(term: Term, pattern: re.Pattern[str]) -> bool:
    return term.constant and term.kind is Kind.TEXT and bool(pattern.fullmatch(term.value or ""))


def _is_plain(spelling: Spelling) -> bool:
    return spelling.decimal == "." and spelling.format != "accounting"
