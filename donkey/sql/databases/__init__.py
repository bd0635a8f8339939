"""Connecting to each database, and reading from it. `bulk` has the writing."""
