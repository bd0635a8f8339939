"""Gives a Slurper's columns their spellings and types."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

from donkey.core.roles import Step
from donkey.core.schema import Column, Schema, Spelling
from donkey.types import converting
from donkey.types.names import typed
from donkey.types.number_grammar import check_marks
from donkey.types.rounding import rounding_of
from donkey.types.zones import zone_of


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

        def spelt(column: Column) -> Column:
            name = column.name
            spelling = replace(self.spelling, format=formats.get(name), round=roundings.get(name))
            rounding_of(spelling, self._key("round", name))
            return replace(column, spelling=spelling)

        schema = schema.with_columns(map(spelt, schema))
        targets = [
            typed(column, types[column.name], self._key("type", column.name))
            for column in schema
            if column.name in types
        ]
        return converting(schema, targets, unquote=True)

    def _key(self, option: str, column: str) -> str:
        return f"{self.spelling.prefix}.{option}.{column}"
