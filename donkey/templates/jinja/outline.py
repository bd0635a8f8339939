"""Rewriting a template so that it gives records, while following its quotes through each branch."""

from collections.abc import Iterator, Sequence
from itertools import groupby

from jinja2 import nodes

from donkey.core.errors import ConfigError
from donkey.core.schema import Column
from donkey.templates.escaping import Escape
from donkey.templates.jinja.constants import as_choice, as_expression, without_fallback
from donkey.templates.jinja.recording import Stretch
from donkey.templates.jinja.variables import Variables
from donkey.templates.tokens import Token, masked

Path = list[str | Token]
"""One way through some statements. A list of them takes each branch at least once."""
ROW_START = "\x01"
QUOTES = ("'", '"')
ANY_VALUE = Token(Column("value"))


class Outline:
    def __init__(self, variables: Variables, escape: Escape) -> None:
        self._variables, self._escape = variables, escape
        self._macros: dict[str, bool] = {}
        """Whether each closes the quotes that it opens."""
        self._captured = False
        self.stretches: dict[str, Stretch] = {}
        self.labels: dict[str, list[str]] = {}
        """What a message calls each slot of a stretch."""
        self.outside_quotes: set[str] = set()
        """The stretches that start there."""

    def of_row(self, body: list[nodes.Node]) -> list[nodes.Node]:
        """Its first record has the key `ROW_START`, and a line end follows it."""
        start, end = nodes.Output([]), nodes.Output([nodes.TemplateData("\n")])
        rewritten, paths = self._block([start, *body, end], [])
        for path in paths:
            self._escape.layout(path)
        return rewritten

    def _block(
        self, body: Sequence[nodes.Node], before: Path
    ) -> tuple[list[nodes.Node], list[Path]]:
        rewritten: list[nodes.Node] = []
        paths: list[Path] = [[]]
        waiting = _with_outputs_merged(body)
        while waiting:
            node, here = waiting.pop(0), before + paths[0]
            if isinstance(node, nodes.FilterBlock):
                waiting[:0] = _as_assignment(node)
                continue
            if isinstance(node, nodes.If) and self._state(here) in QUOTES:
                node = self._as_value(node) or node
            first, *others = self._statement(node, here, waiting)
            rewritten.append(node)
            paths = [*(path + first for path in paths), *(paths[0] + other for other in others)]
        return rewritten, paths

    def _as_value(self, node: nodes.If) -> nodes.Output | None:
        """Within quotes, each `if` would double the shapes of text. A value adds none."""
        choice = as_expression(node, self._is_text)
        return nodes.Output([choice]) if choice else None

    def _is_text(self, node: nodes.Node) -> bool:
        token = self._token(node) if isinstance(node, nodes.Name) else None
        return token is not None and token.column.untyped

    def _statement(self, node: nodes.Node, before: Path, waiting: list[nodes.Node]) -> list[Path]:
        match node:
            case nodes.Output():
                return [self._output(node, before, waiting)]
            case nodes.If():
                paths = [p for arm in (node, *node.elif_) for p in self._body(arm, "body", before)]
                return self._agreeing(node, before, paths + self._body(node, "else_", before))
            case nodes.For():
                node.iter = nodes.Or(node.iter, nodes.Const(()))  # Null has no items.
                paths = self._body(node, "body", before) + self._body(node, "else_", before)
                return self._agreeing(node, before, [*paths, []])
            case nodes.With() | nodes.Scope():
                return self._body(node, "body", before)
            case nodes.Macro() | nodes.AssignBlock():
                self._capture(node)
        return [[]]

    def _body(self, node: nodes.Node, field: str, before: Path) -> list[Path]:
        body, paths = self._block(getattr(node, field), before)
        setattr(node, field, body)
        return paths

    def _capture(self, node: nodes.Macro | nodes.AssignBlock) -> None:
        """A body whose output is kept for later."""
        name = getattr(node, "name", "")
        self._macros[name] = True
        outer, self._captured = self._captured, True
        paths = self._body(node, "body", [])
        self._captured = outer
        self._macros[name] = self._state(paths[0]) == self._state([])

    def _agreeing(self, node: nodes.Node, before: Path, paths: list[Path]) -> list[Path]:
        if len(states := {self._state(before + path) for path in paths}) > 1:
            raise self._error(
                node,
                f"{max(states)} is left open on one way through this"
                f" {type(node).__name__.lower()}, and not on another",
                "Open and close each quote in the same branch.",
            )
        return paths

    def _output(self, node: nodes.Output, before: Path, waiting: list[nodes.Node]) -> Path:
        """Make the node give one record. What follows a macro or a choice is put back to wait."""
        stretch: list[str | Token | int] = []
        slots: list[nodes.Expr] = []
        path: Path = []
        for at, child in enumerate(node.nodes):
            part: str | Token | int
            if isinstance(child, nodes.TemplateData):
                part = child.data
            elif token := self._token(child):
                part = token
            elif statement := self._as_statement(child, self._state(before + path)):
                rest = nodes.Output(node.nodes[at + 1 :], lineno=child.lineno)
                waiting[:0] = [statement, rest]
                break
            else:
                self._refuse_safe(child)
                part = len(slots)
                slots.append(child)
            stretch.append(part)
            path.append(ANY_VALUE if isinstance(part, int) else part)
        key = chr(ord(ROW_START) + len(self.stretches))
        self.stretches[key], self.labels[key] = stretch, [self._label(slot) for slot in slots]
        if not self._state(before):
            self.outside_quotes.add(key)
        node.nodes = [nodes.Tuple([nodes.Const(key), nodes.Tuple(slots, "load")], "load")]
        return path

    def _token(self, child: nodes.Expr) -> Token | None:
        """A column that is written as it is never has to become Python values."""
        name = child.name if isinstance(child, nodes.Name) else ""
        column = self._variables.columns.get(name)
        plain = not self._captured and name not in self._variables.assigned
        return Token(column) if column and plain else None

    def _as_statement(self, child: nodes.Expr, state: str) -> nodes.Node | None:
        """For what may give the author's own text, as `"," if not loop.last` or a macro does."""
        line, escape = child.lineno, self._escape
        if escape.text_needs_quotes:
            child = without_fallback(child)
        match child:
            case nodes.Const(value=str(text)) if state == escape.state_of_code:
                return nodes.Output([nodes.TemplateData(text)], lineno=line)
            case nodes.Name(name=name) if name in self._variables.constants:
                if escape.text_needs_quotes and not state:
                    return as_choice(child, self._variables.constants[name])
            case nodes.CondExpr(test=test, expr1=first, expr2=second):
                arms = [nodes.Output([arm]) for arm in (first, second) if arm]
                optional = not second and state == escape.state_of_code
                if optional or any(self._as_statement(arm.nodes[0], state) for arm in arms):
                    return nodes.If(test, arms[:1], [], arms[1:], lineno=line)
            case nodes.Call(node=nodes.Name(name=name)) if name in self._macros and not state:
                if not self._macros[name]:
                    raise self._error(child, f"the macro {name} leaves a quote open")
                return nodes.ExprStmt(child, lineno=line)
            case nodes.Filter(name="trim", args=[], node=nodes.Call() as call):
                # Only the template's own spaces can be meant.
                return self._as_statement(call, state) if escape.text_needs_quotes else None
        return None

    def _refuse_safe(self, child: nodes.Expr) -> None:
        if (
            isinstance(child, nodes.Filter)
            and child.name == "safe"
            and type(self._escape) is not Escape
        ):
            prefix = self._escape.key.rpartition(".")[0]
            hint = f"To write every value as it is, set {prefix}.escape=none"
            raise self._error(child, "a value can't be marked safe", hint)

    def _label(self, slot: nodes.Expr) -> str:
        names = [n.name for n in (slot, *slot.find_all(nodes.Name)) if isinstance(n, nodes.Name)]
        columns = (self._variables.columns[n].name for n in names if n in self._variables.columns)
        return next(columns, names[0] if names else "{{ … }}")

    def _state(self, path: Path) -> str:
        return self._escape.state(self._escape.header + masked(path, self._escape.key))

    def _error(self, node: nodes.Node, message: str, hint: str = "") -> ConfigError:
        return ConfigError(f"{self._escape.key}, line {node.lineno}: {message}", hint)


def _with_outputs_merged(body: Sequence[nodes.Node]) -> list[nodes.Node]:
    merged: list[nodes.Node] = []
    for are_outputs, run in groupby(body, lambda node: isinstance(node, nodes.Output)):
        if are_outputs:
            merged.append(
                nodes.Output([child for node in run for child in node.iter_child_nodes()])
            )
        else:
            merged += run
    return merged


def _as_assignment(block: nodes.FilterBlock) -> Iterator[nodes.Node]:
    """What a `filter` block gives is a value like any other."""
    yield nodes.AssignBlock(nodes.Name("_filtered", "store"), block.filter, block.body)
    yield nodes.Output([nodes.Name("_filtered", "load")])
