"""Exact conversion of any column to any other: each value arrives unchanged, or is a fault.

>>> import polars as pl
>>> from donkey.core.schema import Column
>>> to_long = Conversion(Column("n", untyped=True), Column("n", pl.Int64()))
>>> values, faults = to_long(pl.Series(["12.0", "2.75", None]))
>>> values.to_list(), {at: fault.reason for at, fault in faults.items()}
([12, None, None], {1: '"2.75" is not a whole number'})
"""

from donkey.types.conversion import Conversion, conversion_step, convert, convert_batch
from donkey.types.reader import Converted

__all__ = ["Conversion", "Converted", "conversion_step", "convert", "convert_batch"]
