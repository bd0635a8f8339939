import polars as pl
import pytest

from donkey.types.lists import build_lists

NUMBERS = pl.Series([1, None, 3])
ITEMS = [
    *(NUMBERS.cast(t) for t in (pl.Int8, pl.Int128, pl.Decimal(38, 2), pl.Time, pl.String)),
    NUMBERS.cast(pl.Datetime("us", "Europe/Paris")),
    NUMBERS.cast(pl.String).cast(pl.Enum(["3", "1"])),
    NUMBERS.cast(pl.UInt128).to_frame("n").to_struct(),
    pl.Series([None] * 3),
    pl.Series([{"a": 1}, None, {"a": None}]),
    pl.Series([[1], None, []]),
    pl.Series([[1], None, []], dtype=pl.List(pl.Int128)),
]


@pytest.mark.parametrize("items", ITEMS, ids=lambda items: str(items.dtype))
@pytest.mark.parametrize("lengths", [[2, 0, None, 1], [None, 4, 1], [1], [0], [None], []], ids=str)
def test_lists_keep_their_items_though_sliced_and_in_chunks(items, lengths):
    items = pl.concat([items, items]).slice(1, sum(filter(None, lengths)))
    lists = build_lists(items, pl.Series(lengths, dtype=pl.UInt32))
    each = iter(items.to_list())
    assert lists.dtype == pl.List(items.dtype)
    assert lists.to_list() == [
        None if n is None else [next(each) for _ in range(n)] for n in lengths
    ]
