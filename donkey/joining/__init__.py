"""Matching rows with those of a second source by key, for `lookup` and `diff`."""
