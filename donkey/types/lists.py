"""Building columns from parts: lists from their items, and a whole from values at positions."""

import polars as pl


def build_lists(items: pl.Series, lengths: pl.Series) -> pl.Series:
    """Lists of these lengths, filled from `items` in order. A null length gives a null.

    >>> build_lists(pl.Series([1, 2, 3]), pl.Series([2, 0, None, 1])).to_list()
    [[1, 2], [], None, [3]]
    """
    import pyarrow as pa

    if "Int128" in repr(items.dtype):  # Arrow has no such integers, at any depth.
        return _group_into_lists(items, lengths)
    offsets = pl.concat([pl.Series([0]), lengths.fill_null(0).cast(pl.Int64).cum_sum()])
    lists = pa.LargeListArray.from_arrays(
        offsets.to_arrow(),
        items.to_arrow(compat_level=pl.CompatLevel.newest()),
        mask=lengths.is_null().to_arrow() if lengths.has_nulls() else None,
    )
    return pl.Series(lists).cast(pl.List(items.dtype))


def _group_into_lists(items: pl.Series, lengths: pl.Series) -> pl.Series:
    rows = pl.DataFrame({"list": owners(lengths), "item": items})
    groups = rows.group_by("list", maintain_order=True).agg("item")
    lists = place_values(groups["item"], groups["list"], len(lengths))
    return pl.Series([[]], dtype=lists.dtype).zip_with((lengths == 0).fill_null(False), lists)


def owners(lengths: pl.Series) -> pl.Series:
    """For each item, the position of its list."""
    each = pl.int_range(len(lengths), dtype=pl.UInt32, eager=True).to_numpy()
    return pl.Series(each.repeat(lengths.fill_null(0).to_numpy()))


def place_values(values: pl.Series, at: pl.Series, length: int) -> pl.Series:
    """A column with these values at these rising positions, and nulls between them.

    >>> place_values(pl.Series(["a", "b"]), pl.Series([0, 2]), 4).to_list()
    ['a', None, 'b', None]
    """
    return values if len(values) == length else _place(values, at, length)


def place_parts(parts: list[tuple[pl.Series, pl.Series]], length: int) -> pl.Series:
    """As `place_values`, for several pairs of values and their positions."""
    if len(parts) == 1:
        return place_values(*parts[0], length)
    values, at = (pl.concat(list(each)) for each in zip(*parts, strict=True))
    return _place(values, at, length)


def _place(values: pl.Series, at: pl.Series, length: int) -> pl.Series:
    import numpy as np

    # A wide table needs this for each column, and each call of Polars' `scatter` costs far more.
    sources = np.full(length, np.nan)
    sources[at.to_numpy()] = np.arange(len(at))
    return values[pl.Series(sources, nan_to_null=True).cast(pl.UInt32)]
