"""Gives a Slurper's columns their spellings and types."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

from donkey.core.roles import Step
from donkey.core.schema import Schema, Spelling


@dataclass(frozen=True)
class Types:
    types: Mapping[str, str]
    formats: Mapping[str, str]
    roundings: Mapping[str, str]
    spelling: Spelling

    def bind(self, schema: Schema) -> Step:
        spelt = schema.with_columns(replace(column, spelling=self.spelling) for column in schema)
        return Step(spelt, lambda batch: batch, pure=True, needs=lambda wanted: wanted)
