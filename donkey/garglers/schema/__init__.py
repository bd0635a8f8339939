"""Mapping records by an Avro schema: select, rename, transform and clean."""

from donkey.garglers.schema.gargler import SchemaGargler

__all__ = ["SchemaGargler"]
