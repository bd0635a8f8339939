"""Gives a Slurper's columns their spellings and types."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

from donkey.core.convert import converting
from donkey.core.convert.spelling import check_marks, rounding_of, zone_of
from donkey.core.roles import Step
from donkey.core.schema import Schema, Spelling
from donkey.core.types import typed


@dataclass(frozen=True)
class Types:
    types: Mapping[str, str]
    formats: Mapping[str, str]
    roundings: Mapping[str, str]
    spelling: Spelling

    def bind(self, schema: Schema) -> Step:
        prefix = self.spelling.prefix
        check_marks(self.spelling)
        zone_of(self.spelling.timezone, f"{prefix}.timezone")
        types, formats, roundings = (
            {schema.require(name, f"{prefix}.{option}.{name}").name: v for name, v in keys.items()}
            for option, keys in (
                ("type", self.types),
                ("format", self.formats),
                ("round", self.roundings),
            )
        )
        spelt = schema.with_columns(
            replace(
                c,
                spelling=replace(
                    self.spelling, format=formats.get(c.name), round=roundings.get(c.name)
                ),
            )
            for c in schema
        )
        for column in spelt:
            rounding_of(column.spelling, f"{prefix}.round.{column.name}")
        targets = [
            typed(c, types[c.name], f"{prefix}.type.{c.name}") for c in spelt if c.name in types
        ]
        return converting(spelt, targets)
