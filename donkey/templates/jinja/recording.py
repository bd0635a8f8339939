"""A sandbox whose templates give records of raw values, instead of text."""

from collections.abc import Iterable, Sequence
from typing import Any

from jinja2 import StrictUndefined, nodes
from jinja2.compiler import CodeGenerator, Frame
from jinja2.sandbox import ImmutableSandboxedEnvironment

from donkey.templates.jinja.filters import FILTERS, as_raw_text
from donkey.templates.tokens import Token

Record = tuple[str, tuple[Any, ...]]
"""The key of a stretch of the template, and a value for each of its slots."""
Stretch = Sequence[str | Token | int]
"""Text, columns that are written as they are, and slots, which are known by number."""


class Recorded(str):
    """What a macro gives. As a value it is raw text; written directly, it is its records."""

    records: list[Record]


class _Generator(CodeGenerator):
    def visit_Output(self, node: nodes.Output, frame: Frame) -> None:
        """An outline has left one child, which is a record."""
        self.writeline(f"{frame.buffer}.append(" if frame.buffer else "yield (", node)
        self.visit(node.nodes[0], frame)
        self.write(")")

    def visit_ExprStmt(self, node: nodes.ExprStmt, frame: Frame) -> None:
        """An outline puts this for a macro that is written directly."""
        self.writeline(f"{frame.buffer}.extend(" if frame.buffer else "yield from (", node)
        self.visit(node.node, frame)
        self.write(".records)")

    def visit_Concat(self, node: nodes.Concat, frame: Frame) -> None:
        self.write("environment.concat_values(")
        self.visit(nodes.List(node.nodes), frame)
        self.write(")")

    def visit_Getitem(self, node: nodes.Getitem, frame: Frame) -> None:
        if not isinstance(node.arg, nodes.Slice):
            super().visit_Getitem(node, frame)
            return
        bounds = (node.arg.start, node.arg.stop, node.arg.step)
        self.write("environment.sliced(*")
        self.visit(nodes.List([node.node, *(b or nodes.Const(None) for b in bounds)]), frame)
        self.write(")")


class Sandbox(ImmutableSandboxedEnvironment):
    code_generator_class = _Generator

    def __init__(self) -> None:
        super().__init__(undefined=StrictUndefined, optimized=False)
        self.filters = dict(FILTERS)
        self.stretches: dict[str, Stretch] = {}

    def concat(self, records: Iterable[Record]) -> Recorded:  # type: ignore[override]
        """Jinja2 calls this at the end of a macro or of a `set` block."""
        records = list(records)
        text = Recorded(
            "".join(
                as_raw_text(values[part] if isinstance(part, int) else part)
                for key, values in records
                for part in self.stretches[key]
            )
        )
        text.records = records
        return text

    @staticmethod
    def concat_values(values: list[Any]) -> str:
        return "".join(map(as_raw_text, values))

    @staticmethod
    def sliced(value: Any, start: Any, stop: Any, step: Any) -> Any:
        return None if value is None else value[start:stop:step]
