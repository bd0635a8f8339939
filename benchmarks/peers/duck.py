"""Hand-written DuckDB queries."""

import duckdb


def run(sql: str) -> None:
    duckdb.execute(f"set enable_progress_bar = false; {sql}")
