"""What the job states of a column, for a Slurper that would else pick the column's type itself."""

from collections.abc import Mapping

import polars as pl

from donkey.core.schema import Column, folded
from donkey.slurpers.base import Input
from donkey.slurpers.shaping import snake
from donkey.types.names import typed


def stated_for(name: str, option: Mapping[str, str], keys: Input) -> str | None:
    """The option's value for a column, given the name that the source has for it."""
    name = snake(name) if keys.names == "snake" else name
    alike = (value for key, value in option.items() if folded(key) == folded(name))
    return option.get(name) or next(alike, None)


def is_typed_as_text(name: str, keys: Input) -> bool:
    """If so, its numbers must not pass through a double, which would make `10` into `10.0`."""
    stated = stated_for(name, keys.type, keys)
    key = f"{keys.prefix}.type.{name}"
    return stated is not None and typed(Column(name), stated, key).dtype == pl.String
