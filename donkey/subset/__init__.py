"""Which rows of a database belong to a subset."""
