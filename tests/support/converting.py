"""Shorthands for tests of conversion."""

from unittest.mock import patch

import polars as pl

from donkey.core.schema import Column, Spelling
from donkey.types import Converted, convert, reader
from donkey.types.names import with_type


def both_ways(work):
    """The Series and the faults, which must be the same one by one and by whole columns."""
    with patch.object(reader, "FEW", 100):
        values, faults = work()
    with patch.object(reader, "FEW", 0):
        quick_values, quick_faults = work()
    assert (quick_values.dtype, quick_faults) == (values.dtype, faults)
    assert repr(quick_values.to_physical().to_list()) == repr(values.to_physical().to_list())
    return Converted(values, faults)


def converted(values, to, json=False, **spelling):
    """`to` is a type's name or a Polars type."""
    values = pl.Series(values)
    source = Column("x", values.dtype, json=json, spelling=Spelling(**spelling))
    target = with_type(source, to) if isinstance(to, str) else Column("x", to)
    return both_ways(lambda: convert(values, source, target))


def outcomes(values, to, **options):
    """Each value as it arrives, or "bad"."""
    series, faults = converted(values, to, **options)
    assert all(series[at] is None for at in faults)
    return ["bad" if at in faults else value for at, value in enumerate(series.to_list())]


def complaint(value, to, **options):
    fault = converted([value], to, **options).faults[0]
    return f"{fault.reason}\n{fault.hint}"
