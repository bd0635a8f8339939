"""Avro's binary encoding, a column at a time: each value becomes a cell of bytes."""

from functools import cache

import numpy as np
import polars as pl
from numpy.typing import NDArray

from donkey.formats.avro.forms import Form
from donkey.formats.avro.scalars import to_stored
from donkey.formats.avro.types import Type
from donkey.formats.pieces import concatenate_cells

LOOKED_UP = 1 << 13
"""Numbers from 0 to below this take their bytes from a table."""
SEVEN = np.uint64(7)


class BytesForm(Form):
    def dtype(self, type_: Type) -> pl.DataType:
        return pl.Binary()

    def scalar(self, values: pl.Series, type_: Type) -> pl.Series:
        values = _short_decimals(values, type_) if _is_short(type_) else to_stored(values, type_)
        match type_.kind:
            case "string" | "bytes":
                return _prefix_lengths(values.cast(pl.Binary))
            case "fixed":
                return values
            case "boolean":
                return pl.Series([b"\0", b"\1"]).gather(values.cast(pl.UInt32))
            case "float" | "double":
                numbers = values.fill_null(0).to_numpy()
                numbers, width = numbers.astype(numbers.dtype.newbyteorder("<")), numbers.itemsize
                return _copy_nulls(values, _cut(numbers, np.arange(len(values)) * width, width))
        return varints(values)

    def record(self, fields: dict[str, pl.Series], length: int) -> pl.Series:
        parts = list(fields.values()) or [pl.repeat(b"", length, eager=True)]
        while len(parts) > 1:  # In pairs, so that each byte is copied few times.
            pairs = [left + right for left, right in zip(parts[::2], parts[1::2], strict=False)]
            parts = pairs + parts[2 * len(pairs) :]
        return parts[0]

    def array(self, lengths: pl.Series, items: pl.Series) -> pl.Series:
        items, counts = items.fill_null(b""), lengths.fill_null(0).to_numpy()
        borders = _borders(items.bin.size().to_numpy())[_borders(counts)]
        body = _cut(np.asarray(concatenate_cells(items)), borders[:-1], np.diff(borders))
        end = pl.Series([b"", b"\0"]).gather((lengths > 0).cast(pl.UInt32))
        return varints(lengths) + body + end

    def map(self, lengths: pl.Series, keys: pl.Series, values: pl.Series) -> pl.Series:
        return self.array(lengths, _prefix_lengths(keys.cast(pl.Binary)) + values)

    def branch(self, values: pl.Series, number: int) -> pl.Series:
        return pl.Series([varint(number)]) + values

    def with_nulls(self, values: pl.Series, type_: Type) -> pl.Series:
        kinds = [branch.kind for branch in type_.inner]
        return values.fill_null(varint(kinds.index("null")) if kinds else b"")


def varint(number: int) -> bytes:
    """One number that is not negative.

    >>> varint(1), varint(64)
    (b'\\x02', b'\\x80\\x01')
    """
    rest, septets = number << 1, bytearray()
    while rest > 127:
        septets.append(rest & 127 | 128)
        rest >>= 7
    return bytes([*septets, rest])


def varints(numbers: pl.Series) -> pl.Series:
    signed = numbers.fill_null(0).cast(pl.Int64).to_numpy()
    if not len(signed) or 0 <= signed.min() <= signed.max() < LOOKED_UP:
        return _varint_table().gather(numbers.cast(pl.UInt32))
    return _copy_nulls(numbers, _compute_varints(signed))


@cache
def _varint_table() -> pl.Series:
    return _compute_varints(np.arange(LOOKED_UP))


def _compute_varints(signed: NDArray[np.int64]) -> pl.Series:
    rest = ((signed << 1) ^ (signed >> 63)).view(np.uint64)
    width = max(-(-int(rest.max()).bit_length() // 7), 1)
    septets, sizes = np.empty((len(rest), width), np.uint8), np.ones(len(rest), np.uint8)
    for place in range(width):
        more = (rest > 127).view(np.uint8)
        septets[:, place] = rest.astype(np.uint8) & 127 | more << 7
        sizes += more
        rest = rest >> SEVEN
    return _cut(septets, np.arange(len(rest)) * width, sizes)


def _is_short(type_: Type) -> bool:
    return type_.logical == "decimal" and type_.kind == "bytes" and type_.digits[0] <= 18


def _short_decimals(values: pl.Series, type_: Type) -> pl.Series:
    """As `to_stored` returns them, for the decimals that a long can hold."""
    numbers = values.to_physical().fill_null(0).cast(pl.Int64).to_numpy()
    sizes = np.searchsorted(128 << 8 * np.arange(7), numbers ^ (numbers >> 63), "right") + 1
    return _copy_nulls(
        values, _cut(numbers.astype(">i8"), np.arange(len(sizes)) * 8 + 8 - sizes, sizes)
    )


def _prefix_lengths(cells: pl.Series) -> pl.Series:
    return varints(cells.bin.size()) + cells


def _borders(sizes: NDArray[np.integer]) -> NDArray[np.int64]:
    return np.concatenate([[0], sizes.cumsum(dtype=np.int64)])


def _cut(
    data: NDArray[np.generic], starts: NDArray[np.integer], sizes: NDArray[np.integer] | int
) -> pl.Series:
    if not len(starts):
        return pl.Series(dtype=pl.Binary)
    whole = pl.Series([data.tobytes()]).new_from_index(0, len(starts))
    lengths = sizes if isinstance(sizes, int) else pl.lit(pl.Series(sizes))
    return pl.select(pl.lit(whole).bin.slice(pl.lit(pl.Series(starts)), lengths)).to_series()


def _copy_nulls(values: pl.Series, cells: pl.Series) -> pl.Series:
    """The cells, with null where the values have it."""
    return cells.zip_with(values.is_not_null(), cells.clear(1)) if values.has_nulls() else cells
