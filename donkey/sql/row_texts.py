"""Each row as its share of a generated script."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import polars as pl

from donkey.core.schema import Column, values_in
from donkey.formats.pieces import Pieces, join_pieces
from donkey.sql.dialects.base import Statement, Table
from donkey.sql.literals import Literals

MARK = "\0"
"""Stands for a value in a statement's text. No name can hold it."""


@dataclass(frozen=True)
class RowTexts:
    table: Table
    columns: Sequence[Column]
    statement: Statement
    change: str | None = None
    keyed: bool = False

    def of(self, rows: pl.DataFrame, literals: Literals) -> pl.DataFrame:
        """The columns that a `Grouper` takes."""
        if self.change:
            return self._changes(rows, literals, rows[self.change])
        values = {c.name: literals.of(c, values_in(rows, c.name)) for c in self.columns}
        texts = pl.DataFrame({"text": self._listed(values, literals, rows.height)})
        if not self.keyed:
            return texts
        keys = (join_pieces(values[key], rows.height) for key in self.table.keys)
        loose = join_pieces((piece for key in keys for piece in (_loosely(key), MARK)), rows.height)
        return texts.with_columns(key=loose.hash())

    def _listed(self, values: dict[str, Pieces], literals: Literals, height: int) -> pl.Series:
        layout = literals.dialect.comma.join(MARK * len(values)).join(self.statement.row)
        return _filled(layout + self.statement.between, list(values.values()), height)

    def _changes(self, rows: pl.DataFrame, literals: Literals, changes: pl.Series) -> pl.DataFrame:
        table, dialect, height = self.table, literals.dialect, rows.height
        inserts, deletes = changes == "insert", changes == "delete"
        values: dict[str, Pieces] = {}
        for column in self.columns:
            cells = values_in(rows, column.name)
            if column.name not in table.keys:
                # A value that is not written must not make its row a bad one.
                written = ~deletes if column.name in table.updated else inserts
                cells = pl.select(pl.when(written).then(cells).alias(cells.name)).to_series()
            values[column.name] = literals.of(column, cells)
        conditions: list[Pieces] = [
            [("= " + join_pieces(values[key], height)).replace("= null", "is null")]
            for key in table.keys
        ]
        marks = [MARK] * len(conditions)
        end = ";\n"
        delete = _filled(dialect.delete(table, marks) + end, conditions, height)
        update = pl.repeat("", height, eager=True)
        if table.updated:
            layout = dialect.update(table, [MARK] * len(table.updated), marks) + end
            update = _filled(layout, [values[name] for name in table.updated] + conditions, height)
        insert = self._listed(values, literals, height)
        text = insert.zip_with(inserts, delete.zip_with(deletes, update))
        return pl.DataFrame({"text": text, "whole": ~inserts})


def _filled(layout: str, values: Sequence[Pieces], height: int) -> pl.Series:
    left = iter(values)
    parts = re.split(f"({MARK})", layout)
    return join_pieces(
        (p for part in parts for p in (next(left) if part == MARK else [part])), height
    )


def _loosely(literals: pl.Series) -> pl.Series:
    """Alike for keys that the table's type may make one: `1`, `01` and `1.0`, or `a` and `A `.

    Taking two keys for one only ends a statement early.
    """
    bare = literals.str.strip_chars("'N ")
    number = (bare.cast(pl.Float64, strict=False) + 0.0).cast(pl.String)
    is_short = bare.str.len_bytes() <= 15
    exact = bare.str.strip_chars_start("0+").str.to_lowercase()
    return number.zip_with(number.is_not_null() & is_short, exact)
