"""Building columns from parts: lists from their items, and a whole from values at positions."""

import polars as pl


def listed(items: pl.Series, lengths: pl.Series) -> pl.Series:
    """Lists of these lengths, filled from `items` in order. A null length gives a null.

    >>> listed(pl.Series([1, 2, 3]), pl.Series([2, 0, None, 1])).to_list()
    [[1, 2], [], None, [3]]
    """
    import nanoarrow as na
    import numpy as np

    if "Int128" in repr(items.dtype):  # Arrow has no such integers, at any depth.
        places = listed(pl.int_range(len(items), eager=True), lengths)
        return places.list.eval(pl.lit(items).gather(pl.element()))
    present = None
    if lengths.has_nulls():
        present = np.packbits(lengths.is_not_null().to_numpy(), bitorder="little")
        lengths = lengths.fill_null(0)
    counts = lengths.to_numpy()
    offsets = np.concatenate(([0], counts.cumsum(dtype=np.int64)))
    assert offsets[-1] == len(items), "Polars takes the offsets on trust"
    assert counts.min(initial=0) == 0
    (inner,) = na.c_array_stream(items.rechunk())
    lists = na.c_array_from_buffers(
        na.large_list(inner.schema),
        len(lengths),
        [present, offsets],
        children=[inner],
        validation_level="none",
    )
    return pl.Series(lists)


def owners(lengths: pl.Series) -> pl.Series:
    """For each item, the position of its list."""
    each = pl.int_range(len(lengths), dtype=pl.UInt32, eager=True).to_numpy()
    return pl.Series(each.repeat(lengths.fill_null(0).to_numpy()))


def spread(values: pl.Series, at: pl.Series, length: int) -> pl.Series:
    """A column with these values at these rising positions, and nulls between them.

    >>> spread(pl.Series(["a", "b"]), pl.Series([0, 2]), 4).to_list()
    ['a', None, 'b', None]
    """
    return values if len(values) == length else _placed(values, at, length)


def merged(parts: list[tuple[pl.Series, pl.Series]], length: int) -> pl.Series:
    """As `spread`, for several pairs of values and their positions."""
    if len(parts) == 1:
        return spread(*parts[0], length)
    values, at = (pl.concat(list(each)) for each in zip(*parts, strict=True))
    return _placed(values, at, length)


def _placed(values: pl.Series, at: pl.Series, length: int) -> pl.Series:
    sources = pl.Series(dtype=pl.UInt32).clear(length)
    return values.gather(sources.scatter(at, pl.int_range(len(at), dtype=pl.UInt32, eager=True)))
