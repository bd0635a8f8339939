"""The text of PostgreSQL's COPY and MySQL's LOAD DATA: tabs between cells, backslashes within."""

import io
from collections.abc import Sequence

import polars as pl

PLAIN = ["\\", "\t", "\n", "\r"]
ESCAPED = ["\\\\", "\\t", "\\n", "\\r"]
# A server also escapes these when it writes.
RARE = {"\\b": "\b", "\\f": "\f", "\\v": "\v"}
NULL = "\\N"


def text_of(rows: pl.DataFrame) -> bytes:
    data = _written(rows)
    marks = len(data) - len(data.translate(None, "".join(PLAIN).encode()))
    # Each cell ends in one mark, and each null holds one. Any more are in the values.
    if marks == rows.height * rows.width + sum(cells.null_count() for cells in rows):
        return data
    return _written(rows.with_columns(pl.col(pl.String).str.replace_many(PLAIN, ESCAPED)))


def parsed(data: bytearray, names: Sequence[str]) -> pl.DataFrame:
    """Columns of text, from whole lines."""
    # A first line of our own keeps Polars from taking the data's start for a mark of some kind.
    first = b"\t".join([b"_"] * len(names)) + b"\n"
    rows = pl.read_csv(
        first + data,
        has_header=False,
        separator="\t",
        quote_char=None,
        schema=dict.fromkeys(names, pl.String),
        null_values=NULL,
        empty_string_is_null=False,
    ).slice(1)
    if data.count(b"\\") == sum(cells.null_count() for cells in rows):
        return rows
    return rows.select(pl.all().str.replace_many([*ESCAPED, *RARE], [*PLAIN, *RARE.values()]))


def _written(rows: pl.DataFrame) -> bytes:
    text = io.BytesIO()
    rows.write_csv(text, include_header=False, separator="\t", null_value=NULL, quote_style="never")
    return text.getvalue()
