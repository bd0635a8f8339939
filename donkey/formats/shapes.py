"""Limits on how many different names the records of a nested format may use."""

MOST_COLUMNS = 10_000
MOST_FIELDS = 1_000
"""An inner object with more keys than this is a map from data to data, and stays JSON."""
