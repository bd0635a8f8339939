"""Workbooks: calamine reads their cells, and Polars writes them."""
