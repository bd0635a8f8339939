"""From the column of all the items of some lists to the column of those lists."""

import polars as pl

from donkey.core.batch import positions


def listed(items: pl.Series, lengths: pl.Series) -> pl.Series:
    """Lists of these lengths, filled from `items` in order. A null length gives a null.

    >>> listed(pl.Series([1, 2, 3]), pl.Series([2, 0, None, 1])).to_list()
    [[1, 2], [], None, [3]]
    """
    filled = lengths > 0
    owners = lengths.fill_null(0).cum_sum().search_sorted(positions(len(items)), "right")
    runs = pl.DataFrame({"item": items, "owner": owners.set_sorted()})
    lists = runs.group_by("owner", maintain_order=True).agg("item")["item"]
    return pl.concat([items.clear().implode(), lists]).gather(filled.cum_sum() * filled)
