"""Shorthands for tests of conversion."""

import polars as pl

from donkey.core.convert import convert
from donkey.core.schema import Column, Spelling
from donkey.core.types import typed


def converted(values, to, json=False, **spelling):
    """The Series and the faults. `to` is a type's name or a Polars type."""
    values = pl.Series(values)
    source = Column("x", values.dtype, json=json, spelling=Spelling(**spelling))
    return convert(values, source, typed(source, to) if isinstance(to, str) else Column("x", to))


def outcomes(values, to, **options):
    """Each value as it arrives, or "bad"."""
    series, faults = converted(values, to, **options)
    assert all(series[at] is None for at in faults)
    return ["bad" if at in faults else value for at, value in enumerate(series.to_list())]


def complaint(value, to, **options):
    fault = converted([value], to, **options).faults[0]
    return f"{fault.reason}\n{fault.hint}"
