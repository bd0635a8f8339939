from contextlib import closing
from decimal import Decimal

import polars as pl

from donkey.files.spooling import ObjectSpool


def test_a_frame_comes_back_with_its_types():
    frame = pl.DataFrame(
        [
            pl.Series("^text$", ["a", None]),
            pl.Series("wide", [2**100, None], pl.Int128),
            pl.Series("price", [Decimal("1.50"), None], pl.Decimal(5, 2)),
            pl.Series("choice", ["b", None], pl.Enum(["a", "b"])),
            pl.Series("pair", [[1, 2], None], pl.Array(pl.Int8, 2)),
            pl.Series("record", [{"a": ["x"]}, None]),
            pl.Series("nothing", [None, None]),
            pl.Series("at", [1, None]).cast(pl.Datetime("ns", "UTC")),
        ]
    )
    with closing(ObjectSpool()) as spool:
        spool.put("first")
        (back,) = spool.get(spool.put([frame]))
    assert back.schema == frame.schema
    assert back.equals(frame)
