"""Values as text in a format that the user states, such as `%d/%m/%Y` or `Y/N`."""

import re

import polars as pl

from donkey.core.errors import ConfigError, shown
from donkey.core.schema import Column, cell
from donkey.core.types import type_name


def formatted(column: Column, format: str, key: str) -> pl.Expr:
    values = cell(column.name)
    if column.dtype == pl.Boolean and format.count("/") == 1:
        yes, no = format.split("/")
        return pl.when(values).then(pl.lit(yes)).when(~values).then(pl.lit(no))
    if column.dtype.is_temporal():
        return values.dt.to_string(re.sub("%N", "%9f", format))
    raise ConfigError(f"{key}: {shown(format)} is no format for a {type_name(column)}")
