"""Which columns a Jinja2 template reads."""

from jinja2 import meta, nodes
from jinja2.defaults import DEFAULT_NAMESPACE
from jinja2.sandbox import SandboxedEnvironment
from jinja2.visitor import NodeTransformer

from donkey.core.errors import ConfigError, did_you_mean
from donkey.core.schema import Column, Schema
from donkey.templates.jinja.recording import Sandbox

ROW = "row"
UNSUPPORTED = {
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
        for name in sorted(_undeclared(tree, sandbox) - set(self.columns)):
            if name == ROW and self._has_row:
                self.whole_row = True
            elif name in schema.names or name not in (*self.assigned, *DEFAULT_NAMESPACE):
                self.columns[name] = schema.require(name, key)
            elif name in self.assigned and (column := schema.find(name, key)):
                self.columns[name] = column

    def visit_Getitem(self, node: nodes.Getitem) -> nodes.Node:
        name = node.arg.value if isinstance(node.arg, nodes.Const) else None
        return self._cell(node.node, name) or self.generic_visit(node)

    def visit_Getattr(self, node: nodes.Getattr) -> nodes.Node:
        name = None if node.attr in ("items", "keys", "values", "get") else node.attr
        return self._cell(node.node, name) or self.generic_visit(node)

    def _cell(self, owner: nodes.Expr, name: object) -> nodes.Name | None:
        is_row = self._has_row and isinstance(owner, nodes.Name) and owner.name == ROW
        if not (is_row and isinstance(name, str)):
            return None
        column = self._schema.require(name, self._key)
        variable = f"_column_{self._schema.names.index(column.name)}"
        self.columns[variable] = column
        return nodes.Name(variable, "load", lineno=owner.lineno)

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
                        did_you_mean(node.name, known),
                    )


def _undeclared(tree: nodes.Template, sandbox: Sandbox) -> set[str]:
    """Asked of a sandbox with no globals, so that a column may be named `range`."""
    plain = SandboxedEnvironment(optimized=False)
    plain.globals, plain.filters = {}, sandbox.filters
    return meta.find_undeclared_variables(tree.set_environment(plain))  # type: ignore[arg-type]
