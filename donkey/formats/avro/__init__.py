"""Avro: its schemas, fitting values to them, and its files."""
