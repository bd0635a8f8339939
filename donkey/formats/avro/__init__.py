"""Avro: its schemas, coercing values to them, and its files."""
