"""Workbooks in and out of Polars, by the fastest libraries for each."""

import polars as pl


def to_csv(source: str, target: str) -> None:
    pl.read_excel(source, engine="calamine").write_csv(target)


def from_csv(source: str, target: str) -> None:
    import jetxl

    jetxl.write_sheet_arrow(pl.read_csv(source, infer_schema=False).to_arrow(), target)
