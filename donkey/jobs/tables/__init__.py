"""A job of several tables: which they are, the keys of each, their order, subsets and masks."""
