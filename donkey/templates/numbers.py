"""Untyped text where a template takes it for a number."""

import polars as pl

from donkey.core.schema import Column
from donkey.templates.escaping import Cells
from donkey.templates.tokens import Token
from donkey.types.number_grammar import NumberFormat


def respelt(column: Column, texts: pl.Series) -> pl.Series | None:
    """If the job spells numbers its own way: each with a point and no grouping, or null."""
    spelling = column.spelling
    usual = spelling.decimal == "." and not spelling.thousands and spelling.format != "accounting"
    if usual or not column.untyped:
        return None
    return NumberFormat(column.name, spelling).normalize(texts)


def bare_values(token: Token, cells: Cells) -> pl.Series:
    """The values of a token that stands without quotes."""
    values = cells.values(token)
    numbers = respelt(token.column, values)
    if numbers is None:
        return values
    prefix = token.column.spelling.prefix
    reason = f"is not a number as {prefix}.decimal and {prefix}.thousands spell one"
    cells.refusals.add(numbers.is_null() & values.str.contains("[0-9]"), values, reason)
    return numbers.fill_null(values).alias(values.name)
