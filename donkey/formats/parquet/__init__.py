"""Parquet, through pyarrow."""
