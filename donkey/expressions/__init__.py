"""SQL expressions: sqlglot parses them, we check and type the tree, and Polars evaluates it.

>>> raised = Expression("SALARY * 1.1", Schema.of_text(["salary"]), "map.sql.PAY")
>>> values, faults = raised(Batch.of(pl.DataFrame({"salary": ["100.50", "n/a"]}), "staff"))
>>> values.to_list(), faults[1].reason
(['110.550', None], '"n/a" is not a number')
"""

import polars as pl

from donkey.core.batch import Batch
from donkey.core.errors import naming_key
from donkey.core.schema import Schema
from donkey.core.services import Clock
from donkey.expressions import casts
from donkey.expressions.compiler import Compiler
from donkey.expressions.identifiers import ROW_NUMBER
from donkey.expressions.parser import parse_expression
from donkey.expressions.terms import NUMBERS, Kind, Scope
from donkey.types import Converted


class Expression:
    """An expression bound to its input. `key` is the one that states it, for messages."""

    def __init__(
        self,
        text: str,
        schema: Schema,
        key: str,
        clock: Clock | None = None,
        *,
        condition: bool = False,
    ) -> None:
        compiler = Compiler(schema, (clock or Clock()).now())
        with naming_key(key, nesting_hint="Split it over two map steps."):
            tree = parse_expression(text)
            term = compiler.whole_value(tree)
            if condition:
                term = casts.boolean(compiler.term(tree) if term.column.json else term)
            self._term = casts.text(term) if term.kind is Kind.NULL else casts.series(term)
        self._key, self._rows_seen = key, 0
        self.column = self._term.column
        """The type of the result."""
        self.is_number = term.kind in NUMBERS
        self.needs = frozenset(compiler.columns)

    def __call__(self, batch: Batch) -> Converted:
        """A value for each row. Several threads may call it, unless it has `row_number()`."""
        first = self._rows_seen + 1
        self._rows_seen += len(batch)

        def column(name: str) -> pl.Series:
            if name == ROW_NUMBER:
                return pl.int_range(first, first + len(batch), eager=True)
            return batch.rows.get_column(name)

        scope = Scope(column, len(batch), self._key)
        values: pl.Series = scope.broadcast(scope(self._term))
        return Converted(values, scope.faults)
