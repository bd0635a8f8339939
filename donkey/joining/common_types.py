"""Comparing a column of the job's rows with one of another source, in a type that fits both."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import polars as pl

from donkey.core.batch import Batch, Fault, faultless
from donkey.core.errors import ColumnError
from donkey.core.schema import Column
from donkey.types import Conversion
from donkey.types.names import CALENDAR, MOST_DIGITS, common_moment, common_unit, type_name

TEXTS = (pl.String, pl.Categorical, pl.Enum, pl.Null)


@dataclass(frozen=True)
class Comparison:
    """The way from each side to the common type, under the name of the job's column."""

    mine: Conversion
    theirs: Conversion

    @classmethod
    def of(cls, mine: Column, theirs: Column, key: str, *, as_text: bool = False) -> "Comparison":
        if not (shared := Column("") if as_text else common_type(mine, theirs)):
            raise ColumnError(
                f"{key}: column {mine.name}, a {type_name(mine)}, can't be compared with "
                f"{theirs.name}, a {type_name(theirs)}",
                "Give them the same type.",
            )
        untyped = mine.untyped and shared.dtype == pl.String and not shared.json
        common = replace(mine, dtype=shared.dtype, json=shared.json, untyped=untyped)
        return cls(Conversion(mine, common), Conversion(theirs, common))


def convert_columns(
    batch: Batch, conversions: Sequence[Conversion]
) -> tuple[Batch, list[pl.Series]]:
    """The rows that can be converted, as they were, and their converted values."""
    results = [convert(_source_values(batch, convert)) for convert in conversions]
    faults: dict[int, Fault] = {}
    for result in reversed(results):
        faults |= result.faults
    if not faults:
        return batch, [result.values for result in results]
    good = faultless(len(batch), faults)
    return batch.reject(faults), [result.values.filter(good) for result in results]


def _source_values(batch: Batch, conversion: Conversion) -> pl.Series:
    values = batch.rows.get_column(conversion.source.name)
    if values.dtype == pl.Float32 and conversion.target.dtype == pl.Float64:
        # A float that shows as 1.1 equals 1.1, and not 1.100000023841858.
        return values.cast(pl.String).cast(pl.Float64)
    return values


def common_type(mine: Column, theirs: Column) -> Column | None:
    a, b = mine.dtype, theirs.dtype
    if a in TEXTS and b in TEXTS:
        return Column("", json=mine.json or theirs.json)
    if a in TEXTS or b in TEXTS:
        text, typed = (mine, theirs) if a in TEXTS else (theirs, mine)
        return text if text.json and typed.dtype.is_nested() else typed
    if a == b or (a.is_nested() and b.is_nested()):
        return theirs if a == b else Column("", json=True)
    if a.is_numeric() and b.is_numeric():
        return Column("", _common_number(a, b))
    if a in CALENDAR and b in CALENDAR:
        return Column("", common_moment([a, b]))
    if all(dtype.is_numeric() or dtype == pl.Boolean for dtype in (a, b)):
        return theirs
    return (
        Column("", pl.Duration(common_unit([a, b])))
        if a == pl.Duration and b == pl.Duration
        else None
    )


def _common_number(*dtypes: pl.DataType) -> pl.DataType:
    if any(dtype.is_float() for dtype in dtypes):
        return pl.Float64()
    scales = [dtype.scale for dtype in dtypes if isinstance(dtype, pl.Decimal)]
    if scales or any(dtype in (pl.UInt64, pl.Int128, pl.UInt128) for dtype in dtypes):
        return pl.Decimal(MOST_DIGITS, max(scales, default=0))
    return pl.Int64()
