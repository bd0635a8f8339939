"""The rows of a generated script: the text of each, and the statements that gather them."""

import re
from bisect import bisect_right
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import polars as pl

from donkey.core.schema import Column, values_in
from donkey.formats.pieces import Pieces, concatenate_cells, join_pieces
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


class Group(NamedTuple):
    """The rows of one statement, or a run of whole statements."""

    first_row: int
    text: memoryview
    is_whole: bool


class Grouper:
    """Takes rows with these columns, and returns statements in UTF-8.

    - `text`: the row's values, followed by the statement's `between`.
    - `key`, if no key may come twice in a statement. A row with a null key stands alone.
    - `whole`, if some texts are whole statements, which pass as they are.
    """

    def __init__(self, statement: Statement, dialect: Dialect) -> None:
        self._statement, self._dialect = statement, dialect
        self._unsent_bytes = 0
        self.has_statements = False
        """Whether `add` has returned any. If not, `rest` has all the rows."""
        self._waiting = pl.DataFrame(schema={"text": pl.String})

    def add(self, rows: pl.DataFrame) -> bytes:
        """The statements that are complete. The last one waits for further rows."""
        rows = pl.concat([self._waiting, rows]) if self._waiting.height else rows
        groups = list(self._group_rows(rows))
        self._waiting = rows.slice(groups.pop().first_row if groups else 0)
        self.has_statements |= bool(groups)
        return self._join(self._statement, groups)

    def rest(self, statement: Statement | None = None) -> bytes:
        """The last statement, which may be of another form than those before it."""
        return self._join(statement or self._statement, self._group_rows(self._waiting))

    def _group_rows(self, rows: pl.DataFrame) -> Iterator[Group]:
        most_rows, most_bytes = self._dialect.most_rows, self._dialect.most_statement_bytes
        text = concatenate_cells(rows["text"])
        offsets = np.append(0, np.cumsum(rows["text"].str.len_bytes().to_numpy(), dtype=int)).data
        whole = rows["whole"].to_list() if "whole" in rows.columns else None
        clashes, earlier = _find_clashes(rows)
        start = 0
        while start < rows.height:
            end_by_size = bisect_right(offsets, offsets[start] + most_bytes) - 1
            end = max(min(end_by_size, start + most_rows), start + 1)
            for at in range(bisect_right(clashes, start), bisect_right(clashes, end - 1)):
                if earlier[at] >= start:
                    end = clashes[at]
                    break
            yield Group(start, text[offsets[start] : offsets[end]], bool(whole and whole[start]))
            start = end

    def _join(self, statement: Statement, groups: Iterable[Group]) -> bytes:
        head, tail = statement.head.encode(), f"{statement.tail};\n".encode()
        parts: list[bytes | memoryview] = []
        for _, text, is_whole in groups:
            parts += [text] if is_whole else [head, text[: -len(statement.between)], tail]
            self._unsent_bytes += len(text)
            if self._unsent_bytes >= SERVER_BATCH_BYTES:
                parts.append(self._dialect.end_of_batch.encode())
                self._unsent_bytes %= SERVER_BATCH_BYTES
        return b"".join(parts)


def _find_clashes(rows: pl.DataFrame) -> tuple[list[int], list[int]]:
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
