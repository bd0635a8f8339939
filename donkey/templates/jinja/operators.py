"""Jinja2's operators, changed where Python would take text for a number, or trip over null."""

import operator
import re
from collections.abc import Callable
from datetime import date, time
from decimal import Decimal
from functools import partial
from typing import Any

from jinja2 import nodes
from jinja2.visitor import NodeTransformer

from donkey.core.errors import quote_value
from donkey.templates.jinja.filters import Blank, as_raw_text, number_in, percent_format

Operator = Callable[[Any, Any], Any]

NUMBERS = (int, float, Decimal)
SUMS: dict[str, Operator] = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": operator.truediv,
    "//": operator.floordiv,
    "%": operator.mod,
    "**": operator.pow,
}
ORDERS: dict[str, Operator] = {
    "gt": operator.gt,
    "gteq": operator.ge,
    "lt": operator.lt,
    "lteq": operator.le,
}


class WithOperators(NodeTransformer):
    """Turns each operator into a call of its filter in `OPERATORS`."""

    def generic_visit(self, node: nodes.Node, *args: Any, **kwargs: Any) -> nodes.Node:
        match node := super().generic_visit(node):
            case nodes.For():
                node.iter = nodes.Or(node.iter, nodes.Const(()))  # Null has no items.
            case nodes.Add() if _is_text(node.left) or _is_text(node.right):
                return call_operator("~", node.left, node.right)
            case nodes.BinExpr() if node.operator in SUMS:
                return call_operator(node.operator, node.left, node.right)
            case nodes.Neg() if not isinstance(node.node, nodes.Const):
                return call_operator("-", nodes.Const(0, lineno=node.lineno), node.node)
            case nodes.Concat():
                return call_operator("~", *node.nodes)
            case nodes.Compare():
                return _comparisons(node.expr, *node.ops)
            case nodes.Getitem(arg=nodes.Slice(start=start, stop=stop, step=step)):
                bounds = (bound or nodes.Const(None) for bound in (start, stop, step))
                return call_operator("[:]", node.node, *bounds)
            case nodes.Call(node=nodes.Getattr(attr="format")):
                node.args = [call_operator("{}", argument) for argument in node.args]
                for keyword in node.kwargs:
                    keyword.value = call_operator("{}", keyword.value)
        return node


def call_operator(name: str, first: nodes.Expr, *others: nodes.Expr) -> nodes.Expr:
    return nodes.Filter(first, f" {name}", list(others), [], None, None, lineno=first.lineno)


def _is_text(node: nodes.Expr) -> bool:
    if isinstance(node, nodes.Filter):
        return node.name == " ~"
    return isinstance(node, nodes.Const) and isinstance(node.value, str)


def _comparisons(left: nodes.Expr, first: nodes.Operand, *others: nodes.Operand) -> nodes.Expr:
    test = call_operator(first.op, left, first.expr)
    return nodes.And(test, _comparisons(first.expr, *others)) if others else test


def _calculate(sign: str, left: Any, right: Any) -> Any:
    if isinstance(left, str) or isinstance(right, str):
        return _with_text(sign, left, right)
    if left is None or right is None:
        return None
    return SUMS[sign](*_align_numbers(left, right))


def _with_text(sign: str, left: Any, right: Any) -> Any:
    text, other = (left, right) if isinstance(left, str) else (right, left)
    if sign == "%" and text is left and "%" in text:
        return percent_format(text, *(right if isinstance(right, tuple) else [right]))
    if sign == "+" and other is None:
        return text
    if sign == "+" and isinstance(other, str):
        if number_in(left) is None or number_in(right) is None:
            return left + right
    elif sign == "*" and isinstance(other, int) and not re.search(r"\d", text):
        return text * other
    raise _not_a_number(text)


def _equal(left: Any, right: Any) -> Any:
    if type(left) is not type(right):
        left, right = _make_comparable(left, right)
    return left == right


def _order(order: Operator, left: Any, right: Any) -> Any:
    """As in SQL, null is neither more nor less than anything."""
    if left is None or right is None:
        return False
    left, right = _make_comparable(left, right)
    if isinstance(left, str) != isinstance(right, str):
        raise TypeError(f"{quote_value(left)} can't be compared with {quote_value(right)}")
    result = order(left, right)
    if isinstance(left, str):
        numbers = number_in(left), number_in(right)
        if None not in numbers and order(*numbers) != result:
            raise _not_a_number(left)
    return result


def _within(item: Any, whole: Any) -> bool:
    if whole is None or (item is None and isinstance(whole, str)):
        return False
    if item in whole:
        return True
    others = whole if isinstance(whole, list | tuple | dict) else ()
    return any(_equal(item, other) for other in others if type(other) is not type(item))


def _make_comparable(left: Any, right: Any) -> tuple[Any, Any]:
    if isinstance(left, str) == isinstance(right, str):
        return _align_numbers(left, right)
    if isinstance(left, str):
        return _read_like(right, left), right
    return left, _read_like(left, right)


def _read_like(value: Any, text: str) -> Any:
    """Text that is compared with a typed value. Python would call the two unequal, always."""
    if isinstance(value, date | time) and text:
        return value.fromisoformat(text)
    if isinstance(value, bool):
        return {"true": True, "false": False}.get(text.lower(), text)
    if isinstance(value, NUMBERS) and (number := number_in(text)) is not None:
        return float(number) if isinstance(value, float) else number
    return text


def _align_numbers(left: Any, right: Any) -> tuple[Any, Any]:
    """Beside a decimal, a float such as `1.2` means what it spells."""
    if {type(left), type(right)} == {Decimal, float}:
        return Decimal(str(left)), Decimal(str(right))
    return left, right


def _not_a_number(text: str) -> TypeError:
    return TypeError(
        f"{quote_value(text)} is text, and is used as a number:"
        " add |int or |decimal, or join with ~"
    )


_OPERATORS: dict[str, Callable[..., Any]] = {
    **{sign: partial(_calculate, sign) for sign in SUMS},
    **{name: partial(_order, order) for name, order in ORDERS.items()},
    "eq": _equal,
    "ne": lambda left, right: not _equal(left, right),
    "in": _within,
    "notin": lambda item, whole: not _within(item, whole),
    "~": lambda *values: "".join(map(as_raw_text, values)),
    "[:]": lambda value, *bounds: None if value is None else value[slice(*bounds)],
    "append": list.append,
    "{}": lambda value: Blank() if value is None else value,
}
OPERATORS = {f" {name}": function for name, function in _OPERATORS.items()}
"""The space keeps them apart from the filters that a template can name."""
