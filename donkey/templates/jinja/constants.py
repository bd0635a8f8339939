"""Which expressions give the author's own text, and so may be more than a value."""

from collections import defaultdict

from jinja2 import nodes


def constant_variables(tree: nodes.Template) -> dict[str, list[str]]:
    """The variables that are only ever set to constant text, with the texts that each may hold."""
    given: dict[int, list[str | None]] = {}
    for node in tree.find_all((nodes.Assign, nodes.For)):
        if isinstance(node, nodes.Assign):
            given[id(node.target)] = _texts(node.node)
        elif isinstance(node.iter, nodes.List | nodes.Tuple):
            given[id(node.target)] = [text for item in node.iter.items for text in _texts(item)]
    texts = defaultdict(list)
    for name in tree.find_all(nodes.Name):
        if name.ctx != "load":
            texts[name.name] += given.get(id(name), [None])
    return {
        name: list(dict.fromkeys(map(str, found)))
        for name, found in texts.items()
        if None not in found
    }


def as_choice(variable: nodes.Name, texts: list[str]) -> nodes.Expr:
    """The variable as a choice among its constants."""
    choice: nodes.Expr = nodes.Filter(variable, "string", [], [], None, None)
    for text in texts:
        test = nodes.Compare(variable, [nodes.Operand("eq", nodes.Const(text))])
        choice = nodes.CondExpr(test, nodes.Const(text), choice, lineno=variable.lineno)
    return choice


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


def _texts(node: nodes.Expr | None) -> list[str | None]:
    """None stands for anything but constant text."""
    match node:
        case nodes.Const(value=str(text)):
            return [text]
        case nodes.CondExpr():
            return _texts(node.expr1) + _texts(node.expr2)
    return [None]
