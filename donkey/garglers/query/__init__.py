"""The `query` step: a `select` on embedded DuckDB.

Text reaches DuckDB as text, so whatever passes through is unchanged. The statement is rewritten to
read it as a number or a date where its use calls for one, and to go round what DuckDB rounds.
"""

from donkey.core.errors import needing

with needing("query"):
    from donkey.garglers.query.gargler import QueryGargler

__all__ = ["QueryGargler"]
