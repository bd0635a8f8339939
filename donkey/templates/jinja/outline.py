"""Rewriting a template so that it records raw values, while following its quotes in each branch.

Each run of text and `{{ }}` becomes a statement that appends a record to a list. A macro or a `set`
block stays as it is, and gives raw text. A macro also gets a twin that records, for the places
where it is written directly.
"""

import re
from collections.abc import Callable, Iterator, Sequence
from copy import deepcopy
from dataclasses import replace
from itertools import groupby, repeat
from typing import Any

from jinja2 import nodes

from donkey.core.errors import ConfigError
from donkey.core.schema import Column
from donkey.templates.escaping import Escape
from donkey.templates.jinja.constants import as_choice, as_expression, without_fallback
from donkey.templates.jinja.operators import call_operator
from donkey.templates.jinja.variables import Variables
from donkey.templates.tokens import HOLE, Token, mask_tokens, unmask_tokens

Record = tuple[str, tuple[Any, ...]]
"""The key of a stretch of the template, and a value for each of its slots."""
Stretch = Sequence[str | Token | int]
"""Text, columns that are written as they are, and slots, which are known by number."""
Paths = list[str]
"""The masked text since all quotes were last closed, for some ways through the branches."""

RECORDS = "_records"
"""The variable that holds the list."""
ROW_START = "\x01"
QUOTES = ("'", '"')
ANY_VALUE = Token(Column("value"))
MOST_PATHS = 32
"""The ways beyond these are checked when a row takes them."""
MOST_TRIED_SEPARATORS = 8


class Outline:
    def __init__(self, variables: Variables, escape: Escape) -> None:
        self._variables = variables
        # A header that leaves nothing open has no bearing on the rows.
        self._escape = escape if escape.state(escape.header) else replace(escape, header="")
        self._separator = re.compile(f"[{re.escape(escape.separators)}]")
        self._macros: dict[str, bool] = {}
        """Whether each closes the quotes that it opens."""
        self._in_macro = False
        self.stretches: dict[str, Stretch] = {}
        self.labels: dict[str, list[str]] = {}
        """What a message calls each slot of a stretch."""
        self.outside_quotes: set[str] = set()
        """The stretches that start there."""

    def of_row(self, body: list[nodes.Node]) -> list[nodes.Node]:
        """Its first record has the key `ROW_START`, and a line end follows it."""
        start, end = nodes.Output([]), nodes.Output([nodes.TemplateData("\n")])
        rewritten, paths = self._block([start, *body, end], [""])
        for path in paths:
            self._check(path)
        return rewritten

    def _block(self, body: Sequence[nodes.Node], paths: Paths) -> tuple[list[nodes.Node], Paths]:
        rewritten: list[nodes.Node] = []
        waiting = _merge_outputs(body)
        while waiting:
            node = waiting.pop(0)
            paths = list(dict.fromkeys(map(self._drop_closed_text, paths)))[:MOST_PATHS]
            if isinstance(node, nodes.If) and self._state(paths[0]) in QUOTES:
                node = self._as_value(node) or node
            match node:
                case nodes.FilterBlock():
                    waiting[:0] = _as_assignment(node)
                    continue
                case nodes.Output():
                    node, text = self._output(node, paths[0], waiting)
                    paths = [path + text for path in paths]
                case nodes.If():
                    arms = [self._body(arm, "body", paths) for arm in (node, *node.elif_)]
                    paths = self._merge(node, [*arms, self._body(node, "else_", paths)])
                case nodes.For():
                    arms = [self._body(node, field, paths) for field in ("body", "else_")]
                    paths = self._merge(node, [*arms, paths])
                case nodes.With() | nodes.Scope():
                    paths = self._body(node, "body", paths)
                case nodes.Macro():
                    rewritten.append(self._recording_twin(node))
            rewritten.append(node)
        return rewritten, paths

    def _drop_closed_text(self, path: str) -> str:
        """Check and forget what has no bearing on the rest, so that the time stays linear."""
        ends = [] if self._escape.header else [m.end() for m in self._separator.finditer(path)]
        for end in ends[: -MOST_TRIED_SEPARATORS - 1 : -1]:
            if not self._state(path[:end]):
                if not self._in_macro:  # It may only ever be used as a value.
                    self._check(path[:end])
                return path[end:]
        return path

    def _check(self, path: str) -> None:
        self._escape.layout(unmask_tokens(path, repeat(ANY_VALUE)))

    def _as_value(self, node: nodes.If) -> nodes.Output | None:
        """Within quotes, each `if` would double the shapes of text. A value adds none."""
        choice = as_expression(node, self._is_text)
        return nodes.Output([choice]) if choice else None

    def _is_text(self, node: nodes.Node) -> bool:
        token = self._token(node) if isinstance(node, nodes.Name) else None
        return token is not None and token.column.untyped

    def _body(self, node: nodes.Node, field: str, paths: Paths) -> Paths:
        body, paths = self._block(getattr(node, field), paths)
        setattr(node, field, body)
        return paths

    def _recording_twin(self, macro: nodes.Macro) -> nodes.Macro:
        twin = deepcopy(macro, {id(macro.environment): macro.environment})
        twin.name, self._macros[macro.name] = RECORDS + macro.name, True
        outer, self._in_macro = self._in_macro, True
        paths = self._body(twin, "body", [""])
        self._in_macro = outer
        self._macros[macro.name] = self._state(paths[0]) == self._state("")
        return twin

    def _merge(self, node: nodes.Node, arms: list[Paths]) -> Paths:
        """The ways through each branch, which must all leave the same quotes open."""
        firsts = [paths[0] for paths in arms]
        if len(states := set(map(self._state, firsts))) > 1:
            raise self._error(
                node,
                f"{max(states)} is left open on one way through this"
                f" {type(node).__name__.lower()}, and not on another",
                "Open and close each quote in the same branch.",
            )
        return [*firsts, *(path for paths in arms for path in paths[1:])]

    def _output(
        self, node: nodes.Output, before: str, waiting: list[nodes.Node]
    ) -> tuple[nodes.Node, str]:
        """The statement that records the node, and its masked text.

        What follows a macro or a choice is put back to wait.
        """
        stretch: list[str | Token | int] = []
        slots: list[nodes.Expr] = []
        texts: list[str] = []
        path, seen = before, 0

        def state() -> str:
            nonlocal path, seen
            path, seen = self._drop_closed_text(path + "".join(texts[seen:])), len(texts)
            return self._state(path)

        for at, child in enumerate(node.nodes):
            part: str | Token | int
            if isinstance(child, nodes.TemplateData):
                part = child.data
            elif token := self._token(child):
                part = token
            elif statement := self._as_statement(child, state):
                rest = nodes.Output(node.nodes[at + 1 :], lineno=child.lineno)
                waiting[:0] = [statement, rest]
                break
            else:
                self._refuse_safe(child)
                part = len(slots)
                slots.append(child)
            stretch.append(part)
            texts.append(mask_tokens([part], self._escape.key) if isinstance(part, str) else HOLE)
        key = chr(ord(ROW_START) + len(self.stretches))
        self.stretches[key], self.labels[key] = stretch, [self._label(slot) for slot in slots]
        if not self._state(before):
            self.outside_quotes.add(key)
        record = nodes.Tuple([nodes.Const(key), nodes.Tuple(slots, "load")], "load")
        append = call_operator("append", nodes.Name(RECORDS, "load"), record)
        return nodes.ExprStmt(append), "".join(texts)

    def _token(self, child: nodes.Expr) -> Token | None:
        """A column that is written as it is never has to become Python values."""
        name = child.name if isinstance(child, nodes.Name) else ""
        column = self._variables.columns.get(name)
        return Token(column) if column and name not in self._variables.assigned else None

    def _as_statement(self, child: nodes.Expr, state: Callable[[], str]) -> nodes.Node | None:
        """For what may give the author's own text, as `"," if not loop.last` or a macro does."""
        line, escape = child.lineno, self._escape
        if escape.text_needs_quotes:
            child = without_fallback(child)
        match child:
            case nodes.Const(value=str(text)) if state() == escape.state_of_code:
                return nodes.Output([nodes.TemplateData(text)], lineno=line)
            case nodes.Name(name=name) if name in self._variables.constants:
                if escape.text_needs_quotes and not state():
                    return as_choice(child, self._variables.constants[name])
            case nodes.CondExpr(test=test, expr1=first, expr2=second):
                arms = [nodes.Output([arm]) for arm in (first, second) if arm]
                optional = not second and state() == escape.state_of_code
                if optional or any(self._as_statement(arm.nodes[0], state) for arm in arms):
                    return nodes.If(test, arms[:1], [], arms[1:], lineno=line)
            case nodes.Call(node=nodes.Name(name=name)) if name in self._macros and not state():
                if not self._macros[name]:
                    raise self._error(child, f"the macro {name} leaves a quote open")
                twin = nodes.Name(RECORDS + name, "load")
                call = nodes.Call(twin, child.args, child.kwargs, child.dyn_args, child.dyn_kwargs)
                return nodes.ExprStmt(call, lineno=line)
            case nodes.Filter(name="trim", args=[], node=nodes.Call() as inner):
                # Only the template's own spaces can be meant.
                return self._as_statement(inner, state) if escape.text_needs_quotes else None
        return None

    def _refuse_safe(self, child: nodes.Expr) -> None:
        is_safe = isinstance(child, nodes.Filter) and child.name == "safe"
        if is_safe and type(self._escape) is not Escape:
            hint = f"To write every value as it is, set {self._escape.prefix}.escape=none"
            raise self._error(child, "a value can't be marked safe", hint)

    def _label(self, slot: nodes.Expr) -> str:
        names = [n.name for n in (slot, *slot.find_all(nodes.Name)) if isinstance(n, nodes.Name)]
        columns = (self._variables.columns[n].name for n in names if n in self._variables.columns)
        return next(columns, names[0] if names else "{{ … }}")

    def _state(self, path: str) -> str:
        return self._escape.state(self._escape.header + path)

    def _error(self, node: nodes.Node, message: str, hint: str = "") -> ConfigError:
        return ConfigError(f"{self._escape.key}, line {node.lineno}: {message}", hint)


def _merge_outputs(body: Sequence[nodes.Node]) -> list[nodes.Node]:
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
