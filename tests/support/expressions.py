"""Evaluating an expression on a few rows."""

import polars as pl

from donkey.core.batch import Batch
from donkey.core.schema import Column, Schema, Spelling
from donkey.expressions import Expression
from tests.support.converting import both_ways


def evaluated(sql, spelling=None, **columns):
    """Each row's value, or its Fault. A list of text is an untyped column."""
    rows = pl.DataFrame(columns or {"_": [0]}).cast({pl.Null: pl.String})
    schema = Schema(
        Column(name, dtype, untyped=dtype == pl.String, spelling=spelling or Spelling())
        for name, dtype in rows.schema.items()
    )
    expression = Expression(sql, schema, "key")
    values, faults = both_ways(lambda: expression(Batch.of(rows, "rows")))
    assert (values.dtype, len(values)) == (expression.column.dtype, rows.height)
    return [faults.get(at, value) for at, value in enumerate(values.to_list())]
