"""A sandbox whose templates give records of raw values, instead of text."""

from collections.abc import Iterable, Sequence
from typing import Any

from jinja2 import StrictUndefined, nodes
from jinja2.compiler import CodeGenerator, Frame
from jinja2.runtime import Context
from jinja2.sandbox import ImmutableSandboxedEnvironment

from donkey.templates.jinja.filters import FILTERS, as_raw_text
from donkey.templates.jinja.operators import OPERATORS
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


class Sandbox(ImmutableSandboxedEnvironment):
    code_generator_class = _Generator

    def __init__(self) -> None:
        super().__init__(undefined=StrictUndefined, optimized=False)
        self.filters = FILTERS | OPERATORS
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

    # Null has every attribute, item and method, and each gives null: `TAGS.split(";")[0]`.

    def getattr(self, obj: Any, attribute: str) -> Any:
        return None if obj is None else super().getattr(obj, attribute)

    def getitem(self, obj: Any, argument: Any) -> Any:
        return None if obj is None else super().getitem(obj, argument)

    def call(self, context: Context, obj: Any, /, *args: Any, **kwargs: Any) -> Any:
        return None if obj is None else super().call(context, obj, *args, **kwargs)
