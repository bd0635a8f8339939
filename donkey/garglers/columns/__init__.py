"""The `columns` step: keeps, adds and drops columns, and members inside JSON columns."""

from donkey.garglers.columns.gargler import ColumnsGargler

__all__ = ["ColumnsGargler"]
