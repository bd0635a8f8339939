"""Which columns a Jinja2 template reads."""

import re
from copy import deepcopy

from jinja2 import meta, nodes
from jinja2.sandbox import SandboxedEnvironment
from jinja2.visitor import NodeTransformer

from donkey.core.errors import ColumnError, ConfigError, did_you_mean
from donkey.core.schema import Column, Schema
from donkey.templates.jinja.constants import constant_variables
from donkey.templates.jinja.sandbox import Sandbox

ROW = "row"
UNSUPPORTED: dict[type[nodes.Node], str] = {
    nodes.Extends: "extends",
    nodes.Include: "include",
    nodes.Import: "import",
    nodes.FromImport: "import",
    nodes.Block: "block",
    nodes.CallBlock: "call",
    nodes.EvalContextModifier: "autoescape",
    nodes.ScopedEvalContextModifier: "autoescape",
}


class Variables(NodeTransformer):
    """Checks every name in a template, and turns `row["unit price"]` into a variable."""

    def __init__(self, tree: nodes.Template, schema: Schema, sandbox: Sandbox, key: str) -> None:
        self._schema, self._key = schema, key
        self._check_features(tree, sandbox)
        self.columns: dict[str, Column] = {}
        """By the name of the variable."""
        self.assigned = {name.name for name in tree.find_all(nodes.Name) if name.ctx != "load"}
        self.assigned |= {macro.name for macro in tree.find_all(nodes.Macro)}
        self._has_row = ROW not in self.assigned and not schema.find(ROW, key)
        self.visit(tree)
        self.whole_row = False
        """Whether `row` is used in some other way, such as in a loop over its items."""
        exact_names, not_columns = set(schema.names), {*self.assigned, *sandbox.globals}
        for name in sorted(_find_undeclared(tree, sandbox) - set(self.columns)):
            if name == ROW and self._has_row:
                self.whole_row = True
            elif name in exact_names or name not in not_columns:
                self.columns[name] = self._column_named(name)
            elif name in self.assigned and (column := schema.find(name, key)):
                self.columns[name] = column
        self._check_sums(tree)
        self.constants = {
            name: texts
            for name, texts in constant_variables(tree).items()
            if name not in self.columns
        }

    def visit_Getitem(self, node: nodes.Getitem) -> nodes.Node:
        name = node.arg.value if isinstance(node.arg, nodes.Const) else None
        return self._cell(node.node, name) or self.generic_visit(node)

    def visit_Getattr(self, node: nodes.Getattr) -> nodes.Node:
        name = None if node.attr in ("items", "keys", "values", "get") else node.attr
        return self._cell(node.node, name) or self.generic_visit(node)

    def visit_Call(self, node: nodes.Call) -> nodes.Node:
        """`row.get("name")` finds its column in any letter case too."""
        match node:
            case nodes.Call(
                node=nodes.Getattr(node=nodes.Name(name="row"), attr="get"),
                args=[nodes.Const(value=str(name)) as constant, *_],
            ) if self._has_row and (column := self._schema.find(name, self._key)):
                constant.value = column.name
        return self.generic_visit(node)

    def _column_named(self, name: str) -> Column:
        if column := self._schema.find(name, self._key):
            return column
        for other in self._schema.names:
            words = re.findall(r"\w+", other.lower())
            if not other.isidentifier() and name.lower() in (*words, "_".join(words)):
                raise ColumnError(f"{self._key}: there is no column {name}", hint_for(other))
        return self._schema.require(name, self._key)

    def _cell(self, owner: nodes.Expr, name: object) -> nodes.Name | None:
        is_row = self._has_row and isinstance(owner, nodes.Name) and owner.name == ROW
        if not (is_row and isinstance(name, str)):
            return None
        column = self._schema.require(name, self._key)
        variable = f"_column_{column.name.encode().hex()}"
        self.columns[variable] = column
        return nodes.Name(variable, "load", lineno=owner.lineno)

    def _check_sums(self, tree: nodes.Template) -> None:
        """What would make every row a bad one is refused before the first."""
        for node in tree.find_all((nodes.Mul, nodes.Add, nodes.Sub, nodes.Div, nodes.FloorDiv)):
            sides = [node.left, node.right]
            texts = [column for column in map(self._untyped_column, sides) if column]
            joins = isinstance(node, nodes.Add) and len(texts) == 1
            if texts and (any(map(_is_number, sides)) or not joins):
                name = texts[0].name
                raise ColumnError(
                    f"{self._key}, line {node.lineno}: {name} is text, and is used as a number",
                    f"Add |int or |decimal to it, or set input.type.{name}. To join text, use ~",
                )

    def _untyped_column(self, node: nodes.Expr) -> Column | None:
        name = node.name if isinstance(node, nodes.Name) else ""
        column = None if name in self.assigned else self.columns.get(name)
        return column if column and column.untyped else None

    def _check_features(self, tree: nodes.Template, sandbox: Sandbox) -> None:
        for node in tree.find_all(nodes.Node):
            place = f"{self._key}, line {node.lineno}"
            if type(node) in UNSUPPORTED or getattr(node, "recursive", False):
                word = UNSUPPORTED.get(type(node), "recursive")
                raise ConfigError(f"{place}: {word} can't be used here", "A macro can.")
            if isinstance(node, nodes.Filter | nodes.Test):
                is_filter = isinstance(node, nodes.Filter)
                known = sandbox.filters if is_filter else sandbox.tests
                if node.name not in known:
                    raise ConfigError(
                        f"{place}: there is no {'filter' if is_filter else 'test'} {node.name}",
                        did_you_mean(node.name, list(filter(str.isidentifier, known))),
                    )


def hint_for(name: str) -> str:
    """How to write a column whose name can't be a variable's."""
    return f"Write the column {name} as {ROW}[{name!r}]"


def _is_number(node: nodes.Node) -> bool:
    return isinstance(node, nodes.Const) and type(node.value) in (int, float)


def _find_undeclared(tree: nodes.Template, sandbox: Sandbox) -> set[str]:
    """Asked of a sandbox with no globals, so that a column may be named `range`."""
    plain = SandboxedEnvironment(optimized=False)
    plain.globals, plain.filters = {}, sandbox.filters
    # The search folds constants in the tree that it is given.
    return meta.find_undeclared_variables(deepcopy(tree, {id(sandbox): plain}))
