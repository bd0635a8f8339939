"""The author's own text: when an expression gives it, and when it may pass for a value."""

import re
from collections import defaultdict
from collections.abc import Callable

from jinja2 import nodes

from donkey.templates.jinja.operators import call_operator

MOST_NESTED_CHOICES = 20
HARMLESS = re.compile(r"[\w ,.:;|/+=#%()-]*")
"""Text that means the same in the template's quotes and as a value, whatever the escaping."""


def constant_variables(tree: nodes.Template) -> dict[str, list[str]]:
    """The variables that are only ever set to constant text, with the texts that each may hold."""
    given: dict[int, list[str | None]] = {}
    for assignment in tree.find_all(nodes.Assign):
        given[id(assignment.target)] = _texts(assignment.node)
    for loop in tree.find_all(nodes.For):
        if isinstance(loop.iter, nodes.List | nodes.Tuple):
            given[id(loop.target)] = [text for item in loop.iter.items for text in _texts(item)]
    texts: dict[str, list[str | None]] = defaultdict(list)
    for name in tree.find_all(nodes.Name):
        if name.ctx != "load":
            texts[name.name] += given.get(id(name), [None])
    return {
        name: list(dict.fromkeys(map(str, found)))
        for name, found in texts.items()
        if found and None not in found
    }


def as_choice(variable: nodes.Name, texts: list[str]) -> nodes.If:
    """The variable as a choice among its constants. If it is unset, that is still an error."""
    first, *others = (
        nodes.If(
            call_operator("eq", variable, nodes.Const(text)),
            [nodes.Output([nodes.TemplateData(text)])],
            [],
            [],
            lineno=variable.lineno,
        )
        for text in texts
    )
    first.elif_ = others
    return first


def without_fallback(node: nodes.Expr) -> nodes.Expr:
    """`A or "b"` and `A|default("b")` as choices. Any other expression is given back."""
    match node:
        case nodes.Or(left=value, right=fallback):
            return nodes.CondExpr(value, value, without_fallback(fallback), lineno=node.lineno)
        case nodes.Filter(name="default" | "d", node=nodes.Expr() as value, args=[fallback, *rest]):
            missing = nodes.Filter(value, "default", [nodes.Const(None), *rest], [], None, None)
            missing.kwargs = node.kwargs
            test = nodes.Test(missing, "none", [], [], None, None)
            return nodes.CondExpr(test, fallback, value, lineno=node.lineno)
    return node


def as_expression(node: nodes.If, is_text: Callable[[nodes.Node], bool]) -> nodes.Expr | None:
    """An `if` as one value, where its branches hold only harmless words and columns of text."""
    if len(node.elif_) > MOST_NESTED_CHOICES:
        return None
    choice = _concatenate(node.else_, is_text)
    for arm in reversed([node, *node.elif_]):
        text = _concatenate(arm.body, is_text)
        if not (text and choice):
            return None
        choice = nodes.CondExpr(arm.test, text, choice, lineno=arm.lineno)
    return choice


def _concatenate(
    body: list[nodes.Node], is_text: Callable[[nodes.Node], bool]
) -> nodes.Expr | None:
    if not all(isinstance(node, nodes.Output) for node in body):
        return None
    parts: list[nodes.Expr] = []
    for child in (child for output in body for child in output.iter_child_nodes()):
        if isinstance(child, nodes.TemplateData) and HARMLESS.fullmatch(child.data):
            parts.append(nodes.Const(child.data))
        elif isinstance(child, nodes.Expr) and is_text(child):
            parts.append(child)
        else:
            return None
    if not parts:
        return nodes.Const("")
    # A column that is all of its branch may be all of its quotes, where null stays null.
    alone = len(parts) == 1 and isinstance(parts[0], nodes.Name)
    return None if alone else call_operator("~", *parts)


def _texts(node: nodes.Node | None) -> list[str | None]:
    """None stands for anything but constant text."""
    match node:
        case nodes.Const(value=str(text)):
            return [text]
        case nodes.CondExpr():
            return _texts(node.expr1) + _texts(node.expr2)
    return [None]
