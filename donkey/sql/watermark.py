"""Reading only the rows from a watermark on.

The database is given a condition that lets through at least those rows, and can use an index.
What comes is then compared exactly, as the watermark's type, however the source spells it.
"""

from dataclasses import dataclass, replace
from datetime import timedelta

import polars as pl

from donkey.core.batch import Batch, Fault
from donkey.core.errors import ConfigError
from donkey.core.schema import Column
from donkey.sql.results import Bound
from donkey.types import convert
from donkey.types.names import with_type

# No zone is further than this from UTC, so a text's own date is not either.
ANY_OFFSET = timedelta(days=1)


@dataclass(frozen=True, kw_only=True)
class Since:
    """A watermark in one column."""

    column: str
    """Read only rows that are above `since.value` in this column. Null makes a bad row.
    `incremental.column` sets the `since` keys for you."""
    value: str | None = None
    """The watermark. Without one, all rows are taken."""
    type: str = "string"
    """The type to compare the column as."""
    inclusive: bool = False
    """Also read the rows that equal the watermark."""


class Watermark:
    def __init__(self, since: Since, column: Column) -> None:
        self._since, self._column = since, column
        self._value: pl.Series | None = None
        self.bound: Bound | None = None
        if since.value is None:
            return
        text, wanted = Column(column.name), with_type(column, since.type)
        watermark = _convert_watermark(pl.Series([since.value]), text, wanted)
        if column.dtype.is_temporal() and wanted.dtype.is_temporal() and column.dtype != pl.Date:
            watermark = _convert_watermark(watermark, wanted, column)
        self._value = watermark
        if (lowest := self._find_bound(watermark)) is not None:
            self.bound = Bound(column.name, lowest)

    def _find_bound(self, watermark: pl.Series) -> pl.Series | None:
        """A value that the database can compare the column with, if there is one."""
        column, dtype = self._column, watermark.dtype
        if column.spelling.format:
            return None
        if dtype in (pl.Date, pl.Datetime) and column.dtype in (pl.String, pl.Date):
            return (watermark.cast(pl.Date) - ANY_OFFSET).cast(pl.String)
        if dtype.is_numeric() and column.dtype == pl.String and not column.untyped:
            return None
        if dtype.is_decimal() and column.dtype.is_integer():
            whole = watermark.floor().cast(column.dtype, strict=False)
            return None if whole.has_nulls() else whole
        return watermark

    def filter_rows(self, batch: Batch, faults: dict[int, Fault]) -> Batch:
        """The rows from the watermark on. Earlier ones, and their faults, don't count."""
        name, watermark = self._column.name, self._value
        values = batch.rows[name]
        null = Fault("it is null, so an incremental load would never take this row", name)
        faults = dict.fromkeys(values.is_null().arg_true(), null) | faults
        if watermark is None:
            return batch.reject(faults)
        source = replace(self._column, dtype=values.dtype)
        values, found = convert(values, source, Column(name, watermark.dtype))
        if watermark.dtype == pl.String:
            # The order of text is the database's own.
            is_new = (values != watermark) | self._since.inclusive
        else:
            is_new = values >= watermark if self._since.inclusive else values > watermark
        is_new = is_new.fill_null(True)
        faults = {at: fault for at, fault in (found | faults).items() if is_new[at]}
        batch.reject(faults)
        return batch.filter(is_new.scatter(list(faults), False))


def _convert_watermark(watermark: pl.Series, source: Column, target: Column) -> pl.Series:
    values, faults = convert(watermark, source, target)
    if faults:
        raise ConfigError(f"incremental.column: the watermark {faults[0].reason}")
    return values
