"""Gives a Slurper's columns their spellings and types."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

from donkey.core.convert import converting
from donkey.core.convert.rounding import rounding_of
from donkey.core.convert.spelling import check_marks, zone_of
from donkey.core.errors import ConfigError
from donkey.core.roles import Step
from donkey.core.schema import Column, Schema, Spelling
from donkey.core.types import typed


@dataclass(frozen=True)
class Types:
    types: Mapping[str, str]
    formats: Mapping[str, str]
    roundings: Mapping[str, str]
    spelling: Spelling

    def bind(self, schema: Schema) -> Step:
        check_marks(self.spelling)
        zone_of(self.spelling.timezone, f"{self.spelling.prefix}.timezone")
        if schema.is_unknown:
            schema = schema.with_columns(map(schema.require, self.types))
        types = self._by_column(schema, "type", self.types)
        formats = self._by_column(schema, "format", self.formats)
        roundings = self._by_column(schema, "round", self.roundings)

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

    def _by_column(self, schema: Schema, option: str, stated: Mapping[str, str]) -> dict[str, str]:
        """An option's values, by the exact names of their columns."""
        keys: dict[str, str] = {}
        for name in stated:
            key = self._key(option, name)
            column = schema.require(name, key).name
            if (twin := keys.setdefault(column, name)) != name:
                raise ConfigError(f"both {self._key(option, twin)} and {key} name {column}")
        return {column: stated[name] for column, name in keys.items()}

    def _key(self, option: str, column: str) -> str:
        return f"{self.spelling.prefix}.{option}.{column}"
