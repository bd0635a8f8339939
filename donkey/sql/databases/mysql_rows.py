"""The types of MySQL's columns, and the form in which the server is asked to send their values.

A driver's time goes by the cell, so the server joins each row into a line of `copy_text`.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import polars as pl

from donkey.core.schema import Column
from donkey.sql.copy_text import ESCAPED, NULL, PLAIN, parse_rows
from donkey.sql.dialects.mysql import DIALECT
from donkey.sql.results import Cells, decode_texts
from donkey.types.names import DATETIME, MOST_DIGITS, TIMESTAMP

# By the number that a result gives its column's type.
DTYPES: dict[int, pl.DataType] = {
    **dict.fromkeys((1, 2, 3, 8, 9, 13), pl.Int64()),
    4: pl.Float32(),
    5: pl.Float64(),
    6: pl.String(),
    7: TIMESTAMP,
    10: pl.Date(),
    11: pl.Time(),
    12: DATETIME,
    16: pl.UInt64(),
}
TINY, LONGLONG, JSON, DECIMALS = 1, 8, 245, (0, 246)
MOST_ESCAPED_BYTES = 1 << 18
"""The declared length of a `text`. A server's time to escape a value grows with its square."""
CLOCK_IN_UTC = (
    "if(unix_timestamp({0}) > 0,"
    " timestamp '1970-01-01 00:00:00' + interval unix_timestamp({0}) second, {0})"
)


def probe_column(field: Sequence[Any]) -> str:
    """SQL that tells what the driver's description of a column of `q` does not."""
    name, number = field[:2]
    cell = f"q.{DIALECT.quote(name)}"
    return f"coalesce({cell}, -1)" if number in (LONGLONG, *DECIMALS) else f"charset({cell})"


def column_of(field: Sequence[Any], probe: Sequence[Any], charset: str) -> Column:
    """From the driver's descriptions of a column and of its probe."""
    name, number, _, length, _, scale = field[:6]
    if number in DECIMALS:
        precision = min(length, probe[3] - 1) - bool(scale)
        if scale <= precision <= MOST_DIGITS:
            return Column(name, pl.Decimal(precision, scale))
        return Column(name, untyped=True, numeric=True)
    if number == TINY and length == 1:
        return Column(name, pl.Boolean())
    if number == LONGLONG and probe[1] in DECIMALS:
        return Column(name, pl.UInt64())
    if number in DTYPES:
        return Column(name, DTYPES[number])
    if number != JSON and charset == "binary":
        return Column(name, pl.Binary())
    return Column(name, json=number == JSON)


@dataclass(frozen=True)
class RowFormat:
    """All is sent as bytes, which no character set or converter of the connection changes."""

    charsets: Mapping[str, str]
    long_columns: frozenset[str]
    """Those whose values might be too long to escape, or for a line that the server allows."""
    is_zoned: bool
    """Whether the session's zone is other than UTC."""

    def format_line(self, columns: Sequence[Column]) -> str:
        """SQL for the line of these columns, with its end. It is null if a value is too long."""
        cells = (f"ifnull({self._escape_cell(column)}, {_in_hex(NULL)})" for column in columns)
        line = f"cast(concat(concat_ws(x'09', {', '.join(cells)}), x'0a') as binary)"
        long = (DIALECT.quote(c.name) for c in columns if c.name in self.long_columns)
        is_long = " or ".join(f"octet_length({name}) > {MOST_ESCAPED_BYTES}" for name in long)
        return f"if({is_long}, null, {line})" if is_long else line

    def format_cells(self, columns: Sequence[Column]) -> str:
        """SQL for each long column, and then for a line of the others."""
        cells = [self._format_cell(c) for c in columns if c.name in self.long_columns]
        short = [column for column in columns if column.name not in self.long_columns]
        return ", ".join([*cells, self.format_line(short)] if short else cells)

    def parse_cells(self, cells: Sequence[Sequence[Any]], columns: Sequence[Column]) -> Cells:
        """`cells` has the values of each cell of `format_cells`."""
        short = [column for column in columns if column.name not in self.long_columns]
        split, faults = parse_rows(b"".join(cells[-1]), short) if short else ([], {})
        parsed = dict(zip((column.name for column in short), split, strict=True))
        for column, fetched in zip((c for c in columns if c not in short), cells, strict=False):
            parsed[column.name] = values = pl.Series(fetched, dtype=pl.Binary)
            if column.dtype == pl.String:
                parsed[column.name], found = decode_texts(values, column.name)
                faults = found | faults
        return [parsed[column.name] for column in columns], faults

    def _escape_cell(self, column: Column) -> str:
        cell = self._format_cell(column)
        if column.dtype == pl.Binary:
            # In MariaDB's Oracle mode, `concat` passes over a null.
            digits = f"concat({_in_hex(ESCAPED[0] + 'x')}, lower(hex({cell})))"
            return f"if({cell} is null, null, {digits})"
        if column.dtype == pl.String:
            for plain, escaped in zip(PLAIN, ESCAPED, strict=True):
                cell = f"replace({cell}, {_in_hex(plain)}, {_in_hex(escaped)})"
        return cell

    def _format_cell(self, column: Column) -> str:
        name = DIALECT.quote(column.name)
        if column.dtype == pl.Binary:
            return name
        if column.dtype == pl.String:
            return _as_utf8(name, self.charsets[column.name])
        if column.dtype == pl.Float32:
            name = f"{name} + 0e0"  # A float is sent with only 6 digits, and a double with all.
        elif column.dtype == pl.UInt64:
            name = f"cast({name} as unsigned)"  # It may be a `bit`.
        elif column.dtype == TIMESTAMP and self.is_zoned:
            # The session keeps its zone, on which the query's meaning may depend.
            name = CLOCK_IN_UTC.format(name)
        return f"concat({name})"


def _in_hex(text: str) -> str:
    """A literal that means the same in every SQL mode."""
    return f"x'{text.encode().hex()}'"


def _as_utf8(cell: str, charset: str) -> str:
    """Bytes that mean nothing in their character set stay as they are, and don't become `?`."""
    converted = f"convert({cell} using utf8mb4)"
    if not charset.startswith(("utf8", "binary")):
        back = f"cast(convert({converted} using {charset}) as binary)"
        raw = f"cast(concat({cell}) as binary)"  # Without `concat`, a `uuid` gives its 16 bytes.
        return f"if({back} = {raw}, cast({converted} as binary), {raw})"
    return f"cast({converted} as binary)"
