"""sqlglot's tree becomes a typed Term. Whatever is not named here is refused."""

import operator
import re
from dataclasses import replace
from datetime import UTC, datetime
from typing import Any

import polars as pl
from sqlglot import exp

from donkey.core.errors import ColumnError, ConfigError, did_you_mean
from donkey.core.schema import Column, Schema, Spelling, drop_name
from donkey.expressions import arithmetic, casts, dates, logic, strings
from donkey.expressions.functions import call_function, find_function
from donkey.expressions.json import pick_json
from donkey.expressions.parser import Node, sql_text
from donkey.expressions.terms import Kind, Term, literal
from donkey.types.json_values import unquote_json
from donkey.types.names import TIMESTAMP, with_type

COMPARISONS: dict[type, logic.Comparison] = {
    exp.EQ: operator.eq,
    exp.NEQ: operator.ne,
    exp.LT: operator.lt,
    exp.LTE: operator.le,
    exp.GT: operator.gt,
    exp.GTE: operator.ge,
}
SIGNS: dict[type, str] = {exp.Add: "+", exp.Sub: "-", exp.Mul: "*", exp.Div: "/", exp.Mod: "%"}
TRIMS = {"LEADING": "ltrim", "TRAILING": "rtrim"}
SQL_TYPES = {
    "smallint": "long",
    "tinyint": "long",
    "char": "string",
    "varbinary": "binary",
    "timestamptz": "timestamp",
    "timestampntz": "datetime",
}


class Compiler:
    def __init__(self, schema: Schema, now: datetime) -> None:
        self.schema = schema
        self.columns: dict[str, Term] = {}
        # A literal is spelt the standard way, but means a time in the input's zone.
        self.spelling = Spelling(timezone=next((c.spelling.timezone for c in schema), "UTC"))
        self.now = literal(now.astimezone(UTC), TIMESTAMP, self.spelling)

    def column(self, node: exp.Column) -> Term:
        name = ".".join(part.name for part in node.parts)
        try:
            column = self.schema.require(name)
        except ColumnError as error:
            if node.this.args.get("quoted") or not did_you_mean(name, self.schema.names):
                error.add_hint(f"If it is text, put it in single quotes: '{name}'")
            raise
        if column.name not in self.columns:
            self.columns[column.name] = Term(column, lambda s: drop_name(s.column(column.name)))
        return self.columns[column.name]

    def whole_value(self, node: Node) -> Term:
        """As `term`, but JSON stays JSON."""
        match node:
            case exp.Column() if isinstance(node.this, exp.Identifier):
                return self.column(node)
            case exp.JSONExtract() | exp.JSONExtractScalar():
                document, step = self.whole_value(node.this), self.term(node.expression)
                return pick_json(document, step, as_text=isinstance(node, exp.JSONExtractScalar))
            case exp.Paren():
                return self.whole_value(node.this)
        return self.term(node)

    def term(self, node: Any) -> Term:
        if type(node) in COMPARISONS:
            return logic.compare(COMPARISONS[type(node)], *self._sides(node))
        if type(node) in SIGNS:
            return self._calculate(SIGNS[type(node)], node)
        return self._leaf(node) or self._condition(node) or self._value(node) or _refuse(node)

    def _leaf(self, node: Node) -> Term | None:
        match node:
            case exp.Column(this=exp.Identifier()) | exp.JSONExtract() | exp.JSONExtractScalar():
                term = self.whole_value(node)
                return _unwrap_json(term) if term.column.json else term
            case exp.Literal() if node.is_string:
                return literal(node.this, pl.String(), self.spelling)
            case exp.Literal():
                return casts.number(node.this)
            case exp.Boolean():
                return literal(node.this, pl.Boolean())
            case exp.Null():
                return logic.NULL
            case exp.CurrentTimestamp() | exp.CurrentDate() if not node.this:
                return dates.date(self.now) if isinstance(node, exp.CurrentDate) else self.now
            case exp.Anonymous() if node.name.lower() == "now" and not node.expressions:
                return self.now
        return None

    def _condition(self, node: Node) -> Term | None:
        match node:
            case exp.And() | exp.Or():
                join = logic.all_of if isinstance(node, exp.And) else logic.any_of
                return join([self.term(part) for part in node.flatten(unnest=False)])
            case exp.Not():
                return logic.not_(self.term(node.this))
            case exp.Is() if isinstance(node.expression, exp.Null | exp.Boolean):
                term, truth = self.term(node.this), node.expression.this
                found = logic.is_null(term) if truth is None else logic.is_truly(term, truth)
                return _negate_if_stated(node, found)
            case exp.NullSafeEQ():
                return logic.same(*self._sides(node))
            case exp.NullSafeNEQ():
                return logic.not_(logic.same(*self._sides(node)))
            case exp.Between() if not node.args.get("symmetric"):
                term, low, high = self._arguments(node, "this", "low", "high")
                ends = ((operator.ge, low), (operator.le, high))
                return logic.all_of([logic.compare(how, term, end) for how, end in ends])
            case exp.In() if node.expressions:
                return logic.among(self.term(node.this), self._terms(node.expressions))
            case exp.Like() | exp.ILike():
                return self._like(node)
            case exp.Escape() if isinstance(node.this, exp.Like | exp.ILike):
                return self._like(node.this, self.term(node.expression))
            case exp.RegexpLike():
                return strings.regexp_like(*self._sides(node))
        return None

    def _value(self, node: Node) -> Term | None:
        match node:
            case exp.Paren():
                return self.term(node.this)
            case exp.Neg():
                return arithmetic.negate(self.term(node.this))
            case exp.IntDiv():
                return arithmetic.whole_quotient(*self._sides(node))
            case exp.DPipe():
                return strings.join(*self._terms(list(node.flatten(unnest=False))))
            case exp.Case():
                return self._case(node)
            case exp.If():
                return logic.if_(*self._arguments(node, "this", "true", "false"))
            case exp.Cast():
                return self._cast(node)
            case exp.Interval():
                return dates.duration(self._spans(node))
            case exp.Extract():
                return dates.part(node.name, self.term(node.expression))
            case exp.AtTimeZone():
                return dates.at_time_zone(*self._arguments(node, "this", "zone"))
            case exp.Window() if sql_text(node).lower() == "row_number() over ()":
                return self.term(node.this)
            case exp.Trim():
                name = TRIMS.get(node.args.get("position") or "", "trim")
                return call_function(name, self._arguments(node, "this", "expression"))
            case exp.Substring():
                return call_function("substring", self._arguments(node, "this", "start", "length"))
            case exp.StrPosition():
                return call_function("strpos", self._arguments(node, "this", "substr"))
            case exp.Anonymous():
                find_function(node.name.lower())
                return call_function(node.name.lower(), self._terms(node.expressions))
        return None

    def _calculate(self, sign: str, node: Node) -> Term:
        first, second = node.this, node.expression
        literals = isinstance(first, exp.Sub) and second.is_int and first.this.is_int
        if literals and re.fullmatch(r"\d{4}-\d\d-\d\d", day := sql_text(node).replace(" ", "")):
            raise ConfigError(f"{day} is a subtraction", f"A date goes in single quotes: '{day}'")
        if sign == "+" and isinstance(first, exp.Interval):
            first, second = second, first
        direction = -1 if sign == "-" else 1
        if sign in "+-" and isinstance(second, exp.Interval):
            return dates.shift(self.term(first), self._spans(second), direction)
        if sign == "+" and any(_is_text_without_digits(side) for side in (first, second)):
            raise ConfigError("+ adds numbers, not text", "Join text with ||, or with concat(…).")
        left, right = self.term(first), self.term(second)
        if sign not in "+-" or Kind.MOMENT not in (left.kind, right.kind):
            return arithmetic.calculate(sign, left, right)
        if sign == "-" and {left.kind, right.kind} <= {Kind.MOMENT, Kind.TEXT}:
            return dates.difference(left, right)
        if sign == "+" and right.kind is Kind.MOMENT:
            left, right = right, left
        return dates.shift(left, dates.parse_spans(right, "day"), direction)

    def _case(self, node: exp.Case) -> Term:
        conditions = self._terms([branch.this for branch in node.args["ifs"]])
        if node.this:
            subject = self.term(node.this)
            conditions = [logic.compare(operator.eq, subject, value) for value in conditions]
        results = [branch.args["true"] for branch in node.args["ifs"]]
        otherwise = node.args.get("default") or exp.Null()
        return logic.case(conditions, self._terms([*results, otherwise]))

    def _cast(self, node: exp.Cast) -> Term:
        if any(value for key, value in node.args.items() if key not in ("this", "to", "safe")):
            _refuse(node)
        term, lenient = self.term(node.this), isinstance(node, exp.TryCast)
        name = node.to.sql().lower()
        if sized := re.fullmatch(r"(?:varchar|text)\((\d+)\)", name):
            return strings.at_most(term, int(sized[1]), lenient)
        if name.startswith("char("):
            raise ConfigError(f"{name} would cut or pad the text", "Use varchar, left or rpad.")
        if name == "decimal" and not lenient:
            return casts.exact(casts.text(term) if term.kind is Kind.FLOAT else term)
        return casts.convert_term(term, with_type(Column(""), SQL_TYPES.get(name, name)), lenient)

    def _like(self, node: Node, escape: Term | None = None) -> Term:
        term, pattern = self._sides(node)
        found = strings.like(isinstance(node, exp.ILike), term, pattern, escape)
        return _negate_if_stated(node, found)

    def _spans(self, node: exp.Interval) -> list[dates.Span]:
        if node.unit and not isinstance(node.unit, exp.Var):
            _refuse(node)
        return dates.parse_spans(self.term(node.this), node.unit.name if node.unit else "")

    def _sides(self, node: Node) -> tuple[Term, Term]:
        return self.term(node.this), self.term(node.expression)

    def _terms(self, nodes: list[Any]) -> list[Term]:
        return [self.term(node) for node in nodes]

    def _arguments(self, node: Node, *names: str) -> list[Term]:
        if any(isinstance(part, Node) for key, part in node.args.items() if key not in names):
            _refuse(node)
        return self._terms([node.args[name] for name in names if node.args.get(name)])


def _unwrap_json(term: Term) -> Term:
    """A JSON string's text, and any other JSON as it is written."""
    column = replace(term.column, json=False, untyped=True)
    return Term(column, lambda scope: unquote_json(scope(term)))


def _is_text_without_digits(node: Node) -> bool:
    return node.is_string and not re.search(r"\d", node.name)


def _negate_if_stated(node: Node, term: Term) -> Term:
    return logic.not_(term) if node.args.get("negate") else term


def _refuse(node: Node) -> Term:
    if node.find(exp.Select, exp.Subquery):
        raise ConfigError("an expression can't hold a subquery", "A lookup step joins other rows.")
    hint = "The query step has windows." if isinstance(node, exp.Window) else ""
    raise ConfigError(f"{sql_text(node)} is not supported in an expression", hint)
