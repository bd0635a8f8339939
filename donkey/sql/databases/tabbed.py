"""The text of PostgreSQL's COPY and MySQL's LOAD DATA: tabs between cells, backslashes within."""

import io
from collections.abc import Sequence

import polars as pl

from donkey.sql.databases.cells import delimited

PLAIN = ["\\", "\t", "\n", "\r"]
ESCAPED = ["\\\\", "\\t", "\\n", "\\r"]
# A server also escapes these when it writes.
RARE = {"\\b": "\b", "\\f": "\f", "\\v": "\v"}
NULL = "\\N"


def text_of(rows: pl.DataFrame) -> bytes:
    import numpy as np  # Reading does without it.

    data = _written(rows)
    octets = np.frombuffer(data, np.uint8)
    marks = np.count_nonzero(octets <= ord("\r")) + np.count_nonzero(octets == ord("\\"))
    # Each cell ends in one mark, and each null holds one. Any more are in the values.
    if marks == rows.height * rows.width + sum(cells.null_count() for cells in rows):
        return data
    return _written(rows.with_columns(pl.col(pl.String).str.replace_many(PLAIN, ESCAPED)))


def parsed(lines: bytearray, dtypes: Sequence[pl.DataType]) -> list[pl.Series]:
    # A first line of our own keeps Polars from taking the data's start for a mark of some kind.
    first = "\t".join([NULL] * len(dtypes)).encode() + b"\n"
    read = delimited(first + lines, dtypes, separator="\t", null_values=NULL)
    columns = [cells.slice(1) for cells in read]
    if b"\\" not in lines or lines.count(b"\\") == sum(cells.null_count() for cells in columns):
        return columns
    escapes = dict(zip(ESCAPED, PLAIN, strict=True)) | RARE
    return [c.str.replace_many(escapes) if c.dtype == pl.String else c for c in columns]


def _written(rows: pl.DataFrame) -> bytes:
    text = io.BytesIO()
    rows.write_csv(text, include_header=False, separator="\t", null_value=NULL, quote_style="never")
    return text.getvalue()
