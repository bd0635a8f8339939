"""The text of PostgreSQL's COPY and MySQL's LOAD DATA: tabs between cells, backslashes within."""

import io
import re
from collections.abc import Sequence
from contextlib import suppress

import polars as pl

from donkey.core.batch import Fault
from donkey.core.schema import Column
from donkey.sql.results import Cells, decode_texts

PLAIN = ["\\", "\t", "\n", "\r"]
ESCAPED = ["\\\\", "\\t", "\\n", "\\r"]
# A server also escapes the last three when it writes.
UNESCAPED = dict(zip(ESCAPED, PLAIN, strict=True)) | {"\\b": "\b", "\\f": "\f", "\\v": "\v"}
NULL = "\\N"
READ_AT_ONCE = (pl.Int64, pl.Float64, pl.Decimal, pl.Date)
"""A server spells these in the one way that Polars reads exactly, but for such as `infinity`."""
FIRST_DAY = -719_162  # 0001-01-01


class FormattedRows(pl.DataFrame):
    """Rows that carry their text, made on the pool so that the database never waits for it.

    A frame that is made from this one, such as a slice, has no `text`.
    """

    text: bytes | None = None

    @classmethod
    def of(cls, rows: pl.DataFrame) -> "FormattedRows":
        formatted = cls(rows.get_columns())
        formatted.text = format_rows(rows)
        return formatted


def format_rows(rows: pl.DataFrame) -> bytes:
    import numpy as np  # Reading does without it.

    if isinstance(rows, FormattedRows) and rows.text is not None:
        return rows.text
    data = _write(rows)
    octets = np.frombuffer(data, np.uint8)
    marks = np.count_nonzero(octets <= ord("\r")) + np.count_nonzero(octets == ord("\\"))
    # Each cell ends in one mark, and each null holds one. Any more are in the values.
    if marks == rows.height * rows.width + sum(cells.null_count() for cells in rows):
        return data
    return _write(rows.with_columns(pl.col(pl.String).str.replace_many(PLAIN, ESCAPED)))


def _write(rows: pl.DataFrame) -> bytes:
    text = io.BytesIO()
    rows.write_csv(text, include_header=False, separator="\t", null_value=NULL, quote_style="never")
    return text.getvalue()


def parse_rows(lines: bytes | bytearray, columns: Sequence[Column]) -> Cells:
    """Where a value is not of its column's type, all but the floats are left as text."""
    with suppress(pl.exceptions.ComputeError):
        read = _read(lines, columns, READ_AT_ONCE)
        if not any((c.to_physical() < FIRST_DAY).any() for c in read if c.dtype == pl.Date):
            return read, {}
    with suppress(pl.exceptions.ComputeError):
        return _read(lines, columns, [pl.Float64]), {}
    return _read_bytes(bytes(lines), columns)


def _read(
    lines: bytes | bytearray, columns: Sequence[Column], typed: Sequence[type[pl.DataType]]
) -> list[pl.Series]:
    # A first line of our own keeps Polars from taking the data's start for a mark of some kind.
    first = "\t".join([NULL] * len(columns)).encode() + b"\n"
    rows = pl.read_csv(
        first + lines,
        has_header=False,
        schema={
            str(at): c.dtype if c.dtype in typed else pl.String for at, c in enumerate(columns)
        },
        separator="\t",
        null_values=NULL,
        quote_char=None,
        empty_string_is_null=False,
    )
    read = rows.slice(1).get_columns()
    if b"\\" not in lines or lines.count(b"\\") == sum(cells.null_count() for cells in read):
        return read
    return [c.str.replace_many(UNESCAPED) if c.dtype == pl.String else c for c in read]


def _read_bytes(lines: bytes, columns: Sequence[Column]) -> Cells:
    """For lines with text that is not UTF-8."""

    def unescape(cell: bytes) -> bytes | None:
        if cell == NULL.encode():
            return None
        return re.sub(rb"\\.", lambda found: UNESCAPED[found[0].decode()].encode(), cell)

    rows = [map(unescape, line.split(b"\t")) for line in lines.split(b"\n")[:-1]]
    read = []
    faults: dict[int, Fault] = {}
    for column, cells in zip(columns, zip(*rows, strict=True), strict=True):
        texts, found = decode_texts(pl.Series(cells, dtype=pl.Binary), column.name)
        read.append(texts.cast(pl.Float64) if column.dtype == pl.Float64 else texts)
        faults = found | faults
    return read, faults
