"""One term read as another type. Text becomes a number or a date where its use calls for one."""

from collections.abc import Callable
from dataclasses import replace
from decimal import Decimal
from typing import Any

import polars as pl

from donkey.core.batch import Fault
from donkey.core.errors import ConfigError
from donkey.core.schema import Column
from donkey.expressions.exact import Exact, pick, scale_of
from donkey.expressions.terms import (
    NUMBERS,
    Kind,
    Scope,
    Term,
    constant,
    derive_term,
    literal,
)
from donkey.types import Conversion, Converted
from donkey.types.date_formats import ENDS_IN_ZONE, usual_format
from donkey.types.names import DATETIME, MOST_DIGITS, TIMESTAMP, type_name
from donkey.types.number_grammar import FIXED_POINT
from donkey.types.numbers import NumberReader
from donkey.types.reader import Inexact, null_unless
from donkey.types.text import as_text

ANY_SCALE = Column("", untyped=True, numeric=True)
"""The type of numbers whose places differ from row to row, which only text can hold."""
LONG_COLUMN = Column("", pl.Int64())
TEXT_OR_NULL = {Kind.TEXT, Kind.NULL}
ROUND_HINT = "To round it, use round(…, places)."


class _DigitsReader(NumberReader):
    """A number as its column spells it becomes plain digits, with all its places."""

    def plain(self, texts: pl.Series) -> pl.Series:
        fits = texts.str.contains(f"^{FIXED_POINT}$")
        return null_unless(texts, fits & (texts.str.len_bytes() <= MOST_DIGITS))

    def read(self, text: str) -> Any:
        try:
            return super().read(text)
        except Inexact as error:
            if not error.hint and usual_format(text.strip()):
                error.hint = f"To count with it as a date, set {self.key('type')}=date"
            raise

    def fit(self, number: Decimal) -> str:
        places = max(-int(number.as_tuple().exponent), 0)
        if max(number.adjusted() + 1, 0) + places > MOST_DIGITS:
            raise Inexact(f"has more than {MOST_DIGITS} digits", "Cast it to double.")
        return f"{number:f}"


def describe_term(term: Term) -> str:
    kind = f"a {type_name(term.column)}" if term.kind is Kind.OTHER else term.kind.value
    return f"{term.column.name} ({kind})" if term.column.name else kind


def expect(term: Term, kinds: set[Kind], wanted: str) -> None:
    if term.kind not in kinds | TEXT_OR_NULL:
        raise ConfigError(f"{describe_term(term)} stands where {wanted} must")


def decimals(places: int | None) -> Column:
    if places is None or places > MOST_DIGITS:
        return ANY_SCALE
    return Column("", pl.Decimal(MOST_DIGITS, places))


def places_of(term: Term) -> int | None:
    """The scale of an exact number, where all rows have the same."""
    return None if term.column.untyped else getattr(term.column.dtype, "scale", 0)


def series(term: Term) -> Term:
    """The term, giving a Series of its column's type."""
    if not term.exact:
        return term
    dtype, places = term.column.dtype, places_of(term)

    def evaluate(scope: Scope) -> pl.Series:
        number: Exact = scope(term)
        if places is None:
            return number.text()
        if dtype.is_decimal():
            return number.widen(scale_of(places))[0].decimals(places)
        longs = number.digits.cast(dtype, strict=False)
        if longs.null_count() > number.digits.null_count():
            lost = longs.is_null() & number.digits.is_not_null()
            scope.refuse(lost, "overflow: the result does not fit a long", "Use decimal(38,0).")
        return longs

    return derive_term(term.column, evaluate, term)


def convert_term(term: Term, target: Column | pl.DataType, lenient: bool = False) -> Term:
    """By Donkey's exact conversions. If `lenient`, what can't be converted is null."""
    target = target if isinstance(target, Column) else Column("", target)
    key = (target.dtype, target.json, lenient)
    if key not in term.readings:
        source = series(term)
        spelling = replace(term.column.spelling, format=None)
        column = replace(target, name=term.column.name, spelling=spelling)
        term.readings[key] = _read(source, column, Conversion(source.column, column), lenient)
    return term.readings[key]


def exact(term: Term) -> Term:
    expect(term, {Kind.EXACT}, "a number")
    if term.exact:
        return term
    if Exact not in term.readings:
        term.readings[Exact] = _exact(term)
    return term.readings[Exact]


def number(digits: str) -> Term:
    """A long, or a decimal with the places that are written."""
    value = exact(literal(digits, pl.String())).evaluate(Scope.of_constants())
    places = value.scale[0]
    is_long = not places and value.digits[0] < 2**63
    return constant(value, LONG_COLUMN if is_long else decimals(places))


def double(term: Term) -> Term:
    """Arithmetic with a double is approximate, so any number may become the nearest one."""
    expect(term, NUMBERS, "a number")
    if term.kind is Kind.FLOAT:
        return derive_term(pl.Float64(), lambda scope: scope(term).cast(pl.Float64), term)
    number = exact(term)
    return derive_term(pl.Float64(), lambda scope: scope(number).text().cast(pl.Float64), number)


def whole(term: Term) -> Term:
    expect(term, NUMBERS, "a whole number")
    return convert_term(term, LONG_COLUMN)


def boolean(term: Term) -> Term:
    expect(term, {Kind.BOOLEAN}, "a condition")
    return term if term.kind is Kind.BOOLEAN else convert_term(term, pl.Boolean())


def text(term: Term) -> Term:
    """Any value, as Donkey writes it."""
    term = series(term)
    if term.column.dtype == pl.String:
        return term
    column = Column(term.column.name, untyped=term.kind is not Kind.TEXT)
    return derive_term(column, lambda scope: as_text(scope(term)), term)


def clock(term: Term) -> Term:
    """A date or a zoneless datetime. An instant gives the clock of its column's time zone."""
    expect(term, {Kind.MOMENT}, "a date")
    dtype = term.column.dtype
    if isinstance(dtype, pl.Datetime):
        return convert_term(term, pl.Datetime(dtype.time_unit))
    if term.kind is not Kind.TEXT:
        return convert_term(term, pl.Date())
    if clock not in term.readings:
        column = replace(term.column, dtype=DATETIME, untyped=False)
        term.readings[clock] = _read(text(term), column, _Clocks(text(term).column))
    return term.readings[clock]


class _Clocks:
    """Text may spell a date, a datetime or an instant."""

    def __init__(self, source: Column) -> None:
        instant = replace(source, dtype=TIMESTAMP, untyped=False)
        self.zoneless = Conversion(source, Column("", DATETIME))
        self.instants = Conversion(source, instant)
        self.local = Conversion(instant, Column("", DATETIME))

    def __call__(self, texts: pl.Series) -> Converted:
        zoned = texts.str.len_bytes() > len("2024-01-31")
        if zoned.any():
            zoned = texts.str.contains(ENDS_IN_ZONE)
        values, faults = self.zoneless(pick(zoned, None, texts) if zoned.any() else texts)
        if zoned.any():
            instants, more = self.instants(pick(zoned, texts, None))
            clocks, most = self.local(instants)
            values, faults = pick(zoned, clocks, values), faults | more | most
        for at, fault in faults.items():
            faults[at] = replace(fault, reason=fault.reason.replace("not a datetime", "not a date"))
        return Converted(values, faults)


def _exact(term: Term) -> Term:
    if term.kind is Kind.NULL:
        return constant(Exact.of(pl.Series([None], dtype=pl.Int64)), LONG_COLUMN)
    if term.kind is Kind.EXACT:
        column = LONG_COLUMN if term.column.dtype.is_integer() else decimals(places_of(term))
        return derive_term(column, lambda scope: Exact.of(scope(term)), term, exact=True)
    reader = _DigitsReader(term.column.name, pl.String(), term.column.spelling)
    digits = _read(text(term), ANY_SCALE, reader)
    return derive_term(ANY_SCALE, lambda scope: Exact.parse(scope(digits)), digits, exact=True)


def _read(
    term: Term, column: Column, read: Callable[[pl.Series], Converted], lenient: bool = False
) -> Term:
    if term.constant:
        values, faults = read(term.evaluate(Scope.of_constants()))
        if faults and not lenient:
            dated = column.dtype.is_temporal()
            raise ConfigError(faults[0].reason, "Write it as '2024-01-31 09:30'." if dated else "")
        return constant(values, column)
    hint = ROUND_HINT if column.dtype.is_numeric() else ""

    def evaluate(scope: Scope) -> pl.Series:
        values, faults = read(scope.broadcast(scope.live(scope(term))))
        if not term.column.name:  # The hints would name the keys of a column.
            faults = {at: Fault(f"{scope.key}: {f.reason}", hint=hint) for at, f in faults.items()}
        if not lenient:
            scope.note(faults)
        return values

    return Term(column, evaluate)
