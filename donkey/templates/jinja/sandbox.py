"""The sandbox in which templates run."""

from typing import Any

from jinja2 import StrictUndefined
from jinja2.runtime import Context
from jinja2.sandbox import ImmutableSandboxedEnvironment

from donkey.templates.jinja.filters import FILTERS, as_raw_text
from donkey.templates.jinja.operators import OPERATORS


class Sandbox(ImmutableSandboxedEnvironment):
    def __init__(self) -> None:
        super().__init__(undefined=StrictUndefined, optimized=False, finalize=as_raw_text)
        self.filters = FILTERS | OPERATORS

    # Null has every attribute, item and method, and each gives null: `TAGS.split(";")[0]`.

    def getattr(self, obj: Any, attribute: str) -> Any:
        return None if obj is None else super().getattr(obj, attribute)

    def getitem(self, obj: Any, argument: Any) -> Any:
        return None if obj is None else super().getitem(obj, argument)

    def call(self, context: Context, obj: Any, /, *args: Any, **kwargs: Any) -> Any:
        return None if obj is None else super().call(context, obj, *args, **kwargs)
