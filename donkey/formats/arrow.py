"""Between Arrow's types, in which Parquet is read and written, and Donkey's columns."""

from collections.abc import Callable
from typing import Any

import polars as pl
import pyarrow as pa

from donkey.core.schema import Column
from donkey.types.names import MOST_DIGITS
from donkey.types.text import as_uuid


class _Exported:
    """Given pyarrow's own array, Polars would import pyarrow.compute, which is slow to load."""

    def __init__(self, values: Any) -> None:
        self.__arrow_c_array__ = values.__arrow_c_array__


def import_array(values: Any, name: str = "") -> pl.Series:
    return pl.Series(name, _Exported(values))


def column_of(field: Any) -> Column:
    dtype = series_of(field.name, pa.nulls(0, field.type)).dtype
    return Column(field.name, dtype, json=isinstance(field.type, pa.JsonType))


def series_of(name: str, values: Any) -> pl.Series:
    """An Arrow array in a type that every part knows. A UUID becomes its usual text."""
    kind, wanted = values.type, _plain_type(values.type)
    if pa.types.is_dictionary(kind) and len(values.dictionary):
        return series_of(name, values.dictionary)[import_array(values.indices).cast(pl.UInt32)]
    series = import_array(values if wanted == kind else values.cast(wanted), name)
    return as_uuid(series) if isinstance(kind, pa.UuidType) else series


def array_of(values: pl.Series, column: Column) -> Any:
    array = values.to_arrow(compat_level=pl.CompatLevel.oldest())
    if column.json:
        return pa.ExtensionArray.from_storage(pa.json_(), array.cast(pa.string()))
    return array


def _plain_type(kind: Any) -> Any:
    is_a = pa.types
    if isinstance(kind, pa.BaseExtensionType):
        return _plain_type(kind.storage_type)
    if is_a.is_dictionary(kind):
        return _plain_type(kind.value_type)
    if is_a.is_timestamp(kind) and kind.tz:
        return pa.timestamp(kind.unit, "UTC")
    if is_a.is_decimal256(kind):
        wide = kind.precision > MOST_DIGITS
        return pa.large_string() if wide else pa.decimal128(kind.precision, kind.scale)
    if is_a.is_float16(kind):
        return pa.float32()
    if is_a.is_struct(kind):
        return pa.struct([_plain_field(field) for field in kind])
    if is_a.is_map(kind):
        return pa.map_(_plain_field(kind.key_field), _plain_field(kind.item_field))
    if is_a.is_list(kind) or is_a.is_large_list(kind) or is_a.is_fixed_size_list(kind):
        listed: Callable[[Any], Any] = pa.list_ if is_a.is_list(kind) else pa.large_list
        return listed(_plain_field(kind.value_field))
    return kind


def _plain_field(field: Any) -> Any:
    return field.with_type(_plain_type(field.type))
