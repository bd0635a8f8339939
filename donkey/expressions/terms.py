"""A typed part of an expression, and the rows that it is worked out on."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from enum import Enum
from functools import cached_property
from typing import Any

import polars as pl

from donkey.core.batch import Fault
from donkey.core.errors import ConfigError
from donkey.core.schema import Column, Spelling
from donkey.expressions.exact import Exact, pick
from donkey.types.reader import relocate_faults


class Kind(Enum):
    NULL = "null"
    BOOLEAN = "true or false"
    TEXT = "text"
    EXACT = "a number"
    FLOAT = "a double"
    MOMENT = "a date"
    OTHER = "a value of another type"


NUMBERS = {Kind.EXACT, Kind.FLOAT}
BOOLEAN, LONG = pl.Boolean(), pl.Int64()


@dataclass(frozen=True, eq=False)
class Term:
    column: Column
    """Its type. The name is that of the input column whose value it is, or else empty."""
    evaluate: Callable[["Scope"], Any]
    """A Series with a value for each row or one for all; or, if `exact`, an Exact."""
    exact: bool = False
    constant: bool = False
    readings: dict[Any, "Term"] = field(default_factory=dict)
    """This term as other types, so that a column which is used twice is converted once."""

    @cached_property
    def kind(self) -> Kind:
        dtype = self.column.dtype
        if self.exact or dtype.is_integer() or dtype.is_decimal():
            return Kind.EXACT
        if dtype.is_float():
            return Kind.FLOAT
        if dtype in (pl.String, pl.Categorical, pl.Enum):
            return Kind.TEXT
        if dtype in (pl.Date, pl.Datetime):
            return Kind.MOMENT
        return {pl.Null: Kind.NULL, pl.Boolean: Kind.BOOLEAN}.get(dtype.base_type(), Kind.OTHER)

    @property
    def value(self) -> Any:
        """A constant's one value. An exact number comes as its text."""
        values = self.evaluate(Scope.of_constants())
        return (values.text() if self.exact else values)[0]


@dataclass(frozen=True)
class Scope:
    """A batch's rows. Only those that are `active`, as in the branch taken, can be bad."""

    column: Callable[[str], pl.Series]
    height: int
    key: str
    faults: dict[int, Fault] = field(default_factory=dict)
    active: pl.Series | None = None
    known: dict[Term, Any] = field(default_factory=dict)
    recall: Callable[[Term], Any] = lambda _: None
    """What a scope of more rows knows of a term, for these rows."""

    @classmethod
    def of_constants(cls) -> "Scope":
        return cls(pl.DataFrame().get_column, 1, "")

    def __call__(self, term: Term) -> Any:
        values = self._recall(term)
        self.known[term] = term.evaluate(self) if values is None else values
        return self.known[term]

    def _recall(self, term: Term) -> Any:
        return self.known[term] if term in self.known else self.recall(term)

    def where(self, mask: pl.Series) -> "Scope":
        mask = self.broadcast(mask.fill_null(False))
        active = mask if self.active is None else self.active & mask
        return replace(self, active=active, known=dict(self.known))

    def only(self, mask: pl.Series, term: Term) -> Any:
        """The term for just the rows where the mask is true, which it must be for some."""
        inner = Scope(
            lambda name: self.column(name).filter(mask),
            int(mask.sum()),
            self.key,
            active=None if self.active is None else self.active.filter(mask),
            recall=lambda term: _filter(self._recall(term), mask),
        )
        values = inner(term)
        if inner.faults:
            self.note(relocate_faults(inner.faults, mask.arg_true()))
        return values

    def broadcast(self, values: pl.Series) -> pl.Series:
        """A value for each row."""
        return values if len(values) == self.height else values.new_from_index(0, self.height)

    def live(self, values: pl.Series) -> pl.Series:
        """Null in the rows that are not active, so that no care is spent on them."""
        return values if self.active is None else pick(self.active, values, None)

    def note(self, faults: Mapping[int, Fault]) -> None:
        for at, fault in faults.items():
            self.faults.setdefault(at, fault)

    def refuse(self, bad: pl.Series, reason: str, hint: str = "") -> None:
        if bad.any():
            fault = Fault(f"{self.key}: {reason}", hint=hint)
            self.note(dict.fromkeys(self.broadcast(self.live(bad)).arg_true(), fault))


def _filter(values: pl.Series | Exact | None, mask: pl.Series) -> pl.Series | Exact | None:
    is_single = isinstance(values, pl.Series) and len(values) != len(mask)
    return values if values is None or is_single else values.filter(mask)


def constant(values: pl.Series | Exact, column: Column) -> Term:
    return Term(column, lambda _: values, isinstance(values, Exact), constant=True)


def literal(value: Any, dtype: pl.DataType, spelling: Spelling = Spelling()) -> Term:  # noqa: B008
    return constant(pl.Series([value], dtype=dtype), Column("", dtype, spelling=spelling))


def derive_term(
    column: Column | pl.DataType,
    evaluate: Callable[[Scope], Any],
    *parts: Term,
    exact: bool = False,
) -> Term:
    """A term made from others. If they are constants, so is it, unless it would be a bad row."""
    column = column if isinstance(column, Column) else Column("", column)
    if all(part.constant for part in parts):
        values = evaluate(scope := Scope.of_constants())
        if not scope.faults:
            return constant(values, column)
    return Term(column, evaluate, exact)


def polars_term(column: Column | pl.DataType, build: Callable[..., pl.Expr], *parts: Term) -> Term:
    """A term that is a Polars expression of others, none of which is an Exact."""
    # Polars has quicker ways for a literal, but does not always spread a first argument.
    varying = {str(at): part for at, part in enumerate(parts) if not (at and part.constant)}
    arguments = [
        pl.col(str(at))
        if str(at) in varying
        else pl.lit(part.evaluate(Scope.of_constants())).first()
        for at, part in enumerate(parts)
    ]
    expression = build(*arguments).alias("")

    def evaluate(scope: Scope) -> pl.Series:
        columns = {name: scope.broadcast(scope(part)) for name, part in varying.items()}
        return pl.DataFrame(columns).select(expression).to_series()

    return derive_term(column, evaluate, *parts)


def refuse_where(term: Term, bad: Term, reason: str, hint: str = "") -> Term:
    """The term, but a bad row and a null where `bad` is true."""

    def evaluate(scope: Scope) -> pl.Series:
        scope.refuse(mask := scope(bad), reason, hint)
        return pick(mask, None, scope(term)) if mask.any() else scope(term)

    return derive_term(term.column, evaluate, term, bad)


def constant_text(term: Term, what: str) -> str:
    """An argument that must be the same for every row."""
    if not term.constant or term.value is None:
        raise ConfigError(f"{what} must be a constant")
    return str(term.value)
