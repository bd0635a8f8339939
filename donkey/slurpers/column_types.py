"""Gives a Slurper's columns their spellings and types."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import polars as pl

from donkey.core.roles import Step
from donkey.core.schema import Column, Schema, Spelling, folded
from donkey.slurpers.shaping import snake
from donkey.types import converting
from donkey.types.names import typed
from donkey.types.number_grammar import check_marks
from donkey.types.rounding import rounding_of
from donkey.types.zones import zone_of

if TYPE_CHECKING:
    from donkey.slurpers.base import Input


@dataclass(frozen=True)
class Types:
    types: Mapping[str, str]
    formats: Mapping[str, str]
    roundings: Mapping[str, str]
    spelling: Spelling

    def bind(self, schema: Schema) -> Step:
        check_marks(self.spelling)
        zone_of(self.spelling.timezone, f"{self.spelling.prefix}.timezone")
        prefix = self.spelling.prefix
        if schema.is_unknown:
            schema = schema.with_columns(map(schema.require, self.types))
        types = schema.by_column(self.types, f"{prefix}.type")
        formats = schema.by_column(self.formats, f"{prefix}.format")
        roundings = schema.by_column(self.roundings, f"{prefix}.round")

        def with_spelling(column: Column) -> Column:
            name = column.name
            spelling = replace(self.spelling, format=formats.get(name), round=roundings.get(name))
            rounding_of(spelling, self._key("round", name))
            return replace(column, spelling=spelling)

        schema = schema.with_columns(map(with_spelling, schema))
        targets = [
            typed(column, types[column.name], self._key("type", column.name))
            for column in schema
            if column.name in types
        ]
        return converting(schema, targets, unquote=True)

    def _key(self, option: str, column: str) -> str:
        return f"{self.spelling.prefix}.{option}.{column}"


def stated_for(name: str, option: Mapping[str, str], keys: "Input") -> str | None:
    """The option's value for a column by the source's name, for a Slurper that picks types."""
    name = snake(name) if keys.names == "snake" else name
    alike = (value for key, value in option.items() if folded(key) == folded(name))
    return option.get(name) or next(alike, None)


def is_typed_as_text(name: str, keys: "Input") -> bool:
    """If so, its numbers must not pass through a double, which would make `10` into `10.0`."""
    stated = stated_for(name, keys.type, keys)
    key = f"{keys.prefix}.type.{name}"
    return stated is not None and typed(Column(name), stated, key).dtype == pl.String
