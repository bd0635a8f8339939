"""Avro by Polars' own reader and writer, which hold all the rows and take no stated schema."""

import polars as pl


def flat(source: str, target: str) -> None:
    pl.scan_csv(source, infer_schema=False).select(
        id=pl.col("ID").cast(pl.Int64),
        name="NAME",
        email="EMAIL",
        in_leeds=pl.col("CITY") == "Leeds",
        hired=pl.col("HIRED").str.to_date("%Y-%m-%d").cast(pl.String) + " 00:00:00",
        salary=pl.col("SALARY").cast(pl.Float64),
        department=pl.col("DEPARTMENT").cast(pl.Float64).floor().cast(pl.Int32),
        note="NOTE",
    ).collect().write_avro(target, name="Employee")


def to_csv(source: str, target: str) -> None:
    pl.read_avro(source).write_csv(target)
