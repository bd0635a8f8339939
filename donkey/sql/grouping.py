"""Gathering rows into statements, wherever the borders of their batches fall."""

from bisect import bisect_right
from collections.abc import Iterator

import numpy as np
import polars as pl

from donkey.sql.dialects.base import Dialect, Statement

SERVER_BATCH_BYTES = 4_000_000


class Grouper:
    """Takes rows with these columns, and gives the texts to write.

    - `text`: the row's values, followed by the statement's `between`.
    - `key`, if no key may come twice in a statement.
    - `whole`, if some texts are whole statements, which pass as they are.
    """

    def __init__(self, statement: Statement, dialect: Dialect) -> None:
        self._statement, self._dialect = statement, dialect
        self._bytes = 0
        self._waiting = pl.DataFrame(schema={"text": pl.String})

    def add(self, rows: pl.DataFrame) -> pl.Series:
        """The statements that are complete. The last one waits for further rows."""
        rows = pl.concat([self._waiting, rows]) if self._waiting.height else rows
        ends = list(self._ends(rows))[:-1]
        self._waiting = rows.slice(ends[-1] if ends else 0)
        return self._statements(rows, ends)

    def rest(self) -> pl.Series:
        return self._statements(self._waiting, list(self._ends(self._waiting)))

    def _ends(self, rows: pl.DataFrame) -> Iterator[int]:
        """The position after the last row of each statement."""
        most_rows, most_bytes = self._dialect.most_rows, self._dialect.most_statement_bytes
        sizes = np.append(0, np.cumsum(rows["text"].str.len_bytes().to_numpy(), dtype=int)).data
        clashes, earlier = _clashes(rows)
        start = 0
        while start < rows.height:
            fitting = bisect_right(sizes, sizes[start] + most_bytes) - 1
            end = max(min(fitting, start + most_rows), start + 1)
            for at in range(bisect_right(clashes, start), bisect_right(clashes, end - 1)):
                if earlier[at] >= start:
                    end = clashes[at]
                    break
            yield (start := end)

    def _statements(self, rows: pl.DataFrame, ends: list[int]) -> pl.Series:
        if not ends:
            return pl.Series(dtype=pl.String)
        statement, texts = self._statement, rows["text"].head(ends[-1]).rechunk()
        firsts, lasts = pl.Series([0, *ends[:-1]]), pl.Series(ends) - 1
        breaks = self._breaks(texts, lasts)
        if "whole" in rows.columns:
            whole = rows["whole"].gather(firsts)
            firsts, lasts = firsts.filter(~whole), lasts.filter(~whole)
        last_rows = texts.gather(lasts).str.strip_suffix(statement.between)
        texts.scatter(lasts, last_rows + f"{statement.tail};\n")
        texts.scatter(breaks, texts.gather(breaks) + self._dialect.end_of_batch)
        return texts.scatter(firsts, statement.head + texts.gather(firsts))

    def _breaks(self, texts: pl.Series, lasts: pl.Series) -> pl.Series:
        """The rows after which the client should send what it has to the server."""
        if not self._dialect.end_of_batch:
            return lasts.clear()
        sizes = texts.str.len_bytes().cast(pl.Int64).cum_sum().gather(lasts) + self._bytes
        batches = sizes // SERVER_BATCH_BYTES
        earlier = batches.shift(fill_value=self._bytes // SERVER_BATCH_BYTES)
        self._bytes = sizes[-1]
        return lasts.filter(batches > earlier)


def _clashes(rows: pl.DataFrame) -> tuple[list[int], list[int]]:
    """The rows that can't share a statement with an earlier one, and the latest such for each."""
    at = pl.int_range(pl.len())
    if "whole" in rows.columns:
        earlier: pl.Expr = pl.when(pl.col("whole") != pl.col("whole").shift()).then(at - 1)
    elif "key" in rows.columns and rows["key"].n_unique() < rows.height:
        earlier = pl.col("at").shift().over("key")
    else:
        return [], []
    found = rows.with_columns(at=at).select("at", earlier=earlier).drop_nulls()
    return found["at"].to_list(), found["earlier"].to_list()
