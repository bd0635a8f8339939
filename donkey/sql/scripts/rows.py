"""The rows of a generated script: the text of each, and the statements that gather them."""

import re
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from donkey.core.schema import Column, values_in
from donkey.formats.pieces import Pieces, join_pieces
from donkey.sql.dialects.base import Dialect
from donkey.sql.dialects.kinds import kind_of
from donkey.sql.dialects.tables import Statement, Table
from donkey.sql.literals import Literals
from donkey.types.number_grammar import CANONICAL_INTEGER
from donkey.types.text import as_text

SERVER_BATCH_BYTES = 4_000_000
# Keys that no type or collation makes equal unless their letters and digits are: a whole number,
# a date, a UUID, and words of ASCII that hold no date or span of time and are not a boolean.
PLAIN_KEY = (
    rf"(?i-u)^({CANONICAL_INTEGER}|"
    r"\d{4}-\d\d-\d\d|[\da-f]{8}(-[\da-f]{4}){3}-[\da-f]{12}"
    r"|[a-z][a-z\d_@.-]*|[a-z][a-z\s',.-]*)$"
)
AMBIGUOUS_KEY = (
    r"(?i)^(t|f|y|n|true|false|yes|no|on|off|pt?[\d.]+[a-z].*"
    r"|(jan|feb|ma[ry]|apr|ju[nl]|aug|sep|oct|nov|dec)[a-z]*[.-]?\d[\d.-]*)\s*$"
)
MARK = "\0"
"""Stands for a value in a statement's text. No name can hold it."""


@dataclass(frozen=True)
class RowTexts:
    table: Table
    columns: Sequence[Column]
    statement: Statement
    change: str | None = None
    keyed: bool = False
    """Whether no key may come twice in a statement."""

    def render(self, rows: pl.DataFrame, literals: Literals) -> pl.DataFrame:
        """The columns that a `Grouper` takes."""
        if self.change:
            return self._render_changes(rows, literals, rows[self.change])
        values = {c.name: literals.of(c, values_in(rows, c.name)) for c in self.columns}
        texts = pl.DataFrame({"text": self._render_values(values, literals, rows.height)})
        if not self.keyed:
            return texts
        keys = [c for c in self.columns if c.name in self.table.keys]
        parts = [_fold_key(key, values_in(rows, key.name)) for key in keys]
        return texts.with_columns(key=pl.concat_str(map(pl.lit, parts), separator=MARK))

    def _render_values(
        self, values: dict[str, Pieces], literals: Literals, height: int
    ) -> pl.Series:
        layout = literals.dialect.comma.join(MARK * len(values)).join(self.statement.row)
        return _fill_marks(layout + self.statement.between, list(values.values()), height)

    def _render_changes(
        self, rows: pl.DataFrame, literals: Literals, changes: pl.Series
    ) -> pl.DataFrame:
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
        keys = {column.name: column for column in self.columns}
        conditions = [
            render_condition(keys[key], values_in(rows, key), literals) for key in table.keys
        ]
        marks = [MARK] * len(conditions)
        end = ";\n"
        delete = _fill_marks(dialect.delete(table, marks) + end, conditions, height)
        update = pl.repeat("", height, eager=True)
        if table.updated:
            layout = dialect.update(table, [MARK] * len(table.updated), marks) + end
            update = _fill_marks(
                layout, [values[name] for name in table.updated] + conditions, height
            )
        insert = self._render_values(values, literals, height)
        text = insert.zip_with(inserts, delete.zip_with(deletes, update))
        return pl.DataFrame({"text": text, "whole": ~inserts})


def render_condition(key: Column, values: pl.Series, literals: Literals) -> Pieces:
    """What follows a key's name in a `where`."""
    if literals.dialect.compares_text_as_numbers and values.dtype.is_integer():
        key, values = Column(key.name), as_text(values)
    return [
        ("= " + join_pieces(literals.of(key, values), len(values))).replace("= null", "is null")
    ]


def _fill_marks(layout: str, values: Sequence[Pieces], height: int) -> pl.Series:
    left = iter(values)
    parts = re.split(f"({MARK})", layout)
    return join_pieces(
        (p for part in parts for p in (next(left) if part == MARK else [part])), height
    )


def _fold_key(column: Column, values: pl.Series) -> pl.Series:
    """Alike for keys that the table may take for one, and null where only it can tell."""
    text = as_text(values)
    if kind_of(column) == "double":
        return text.replace("-0.0", "0.0")
    if kind_of(column) not in ("text", "json"):
        return text
    plain = text.str.contains(PLAIN_KEY) & ~text.str.contains(AMBIGUOUS_KEY)
    # Some collations pass over punctuation, or compare runs of digits as numbers.
    folded = text.str.to_lowercase().str.replace_all(r"[\W_]|(\D|^)0+", "${1}")
    return pl.select(pl.when(plain).then(folded)).to_series()


class Grouper:
    """Takes rows with these columns, and returns the texts to write.

    - `text`: the row's values, followed by the statement's `between`.
    - `key`, if no key may come twice in a statement. A row with a null key stands alone.
    - `whole`, if some texts are whole statements, which pass as they are.
    """

    def __init__(self, statement: Statement, dialect: Dialect) -> None:
        self._statement, self._dialect = statement, dialect
        self._bytes = 0
        self.has_given = False
        """Whether `add` has given a statement. If not, `rest` has all the rows."""
        self._waiting = pl.DataFrame(schema={"text": pl.String})

    def add(self, rows: pl.DataFrame) -> pl.Series:
        """The statements that are complete. The last one waits for further rows."""
        rows = pl.concat([self._waiting, rows]) if self._waiting.height else rows
        ends = list(self._ends(rows))[:-1]
        self._waiting = rows.slice(ends[-1] if ends else 0)
        self.has_given |= bool(ends)
        return self._statements(self._statement, rows, ends)

    def rest(self, statement: Statement | None = None) -> pl.Series:
        """The last statement, which may be of another form than those before it."""
        ends = list(self._ends(self._waiting))
        return self._statements(statement or self._statement, self._waiting, ends)

    def _ends(self, rows: pl.DataFrame) -> Iterator[int]:
        """The position after the last row of each statement."""
        most_rows, most_bytes = self._dialect.most_rows, self._dialect.most_statement_bytes
        sizes = np.append(0, np.cumsum(rows["text"].str.len_bytes().to_numpy(), dtype=int)).data
        clashes, earlier = _clashes(rows)
        start = 0
        while start < rows.height:
            end_by_size = bisect_right(sizes, sizes[start] + most_bytes) - 1
            end = max(min(end_by_size, start + most_rows), start + 1)
            for at in range(bisect_right(clashes, start), bisect_right(clashes, end - 1)):
                if earlier[at] >= start:
                    end = clashes[at]
                    break
            yield (start := end)

    def _statements(self, statement: Statement, rows: pl.DataFrame, ends: list[int]) -> pl.Series:
        if not ends:
            return pl.Series(dtype=pl.String)
        texts = rows["text"].head(ends[-1]).rechunk()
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
    elif "key" in rows.columns and (rows["key"].has_nulls() or not rows["key"].is_unique().all()):
        alone = pl.col("key").is_null()
        earlier = pl.when(alone | alone.shift()).then(at - 1)
        earlier = earlier.otherwise(pl.col("at").shift().over("key"))
    else:
        return [], []
    found = rows.with_columns(at=at).select("at", earlier=earlier).drop_nulls()
    return found["at"].to_list(), found["earlier"].to_list()
