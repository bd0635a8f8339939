"""Rows as a sheet's XML. A value that a cell would change goes in as text."""

from datetime import date

import polars as pl

from donkey.core.schema import Column, cell
from donkey.types.text import text_of

SHOWN_DIGITS = 15
DATE_STYLE, DATETIME_STYLE, TIME_STYLE = 1, 2, 3
DAYS_BEFORE_1970 = 25_569
DAY_MILLISECONDS = 86_400_000
# Spreadsheets disagree on the days before this, since Excel has a 29 February 1900.
FIRST_DAY, LAST_DAY = date(1900, 3, 1), date(9999, 12, 31)
NOT_IN_XML = [*range(9), 11, 12, *range(14, 32), 0xFFFE, 0xFFFF]
ESCAPES = {"&": "&amp;", "<": "&lt;", ">": "&gt;", "\r": "&#13;"} | {
    chr(code): f"_x{code:04X}_" for code in NOT_IN_XML
}
LIKE_AN_ESCAPE = "_(x[0-9A-Fa-f]{4})"
OPEN, CLOSE = '<t xml:space="preserve">', "</t>"
RUN_BREAK = f"{CLOSE}</r><r>{OPEN}"


def rows_xml(rows: pl.DataFrame, columns: tuple[Column, ...]) -> pl.DataFrame:
    # A query costs as much as its frame is wide, so each column is probed alone.
    cells = (_cell(c, rows[c.name].to_frame()).fill_null("<c/>") for c in columns)
    return rows.select(pl.concat_str(pl.lit("<row>"), *cells, pl.lit("</row>")))


def _cell(column: Column, rows: pl.DataFrame) -> pl.Expr:
    values, text, dtype = cell(column.name), text_of(column), column.dtype
    if dtype == pl.Boolean:
        return _between('<c t="b"><v>', values.cast(pl.Int8), "</v></c>")
    if dtype.is_float():
        fits, number, style = values.is_finite(), text, 0
    elif dtype.is_numeric():
        digits = text.str.replace(".", "", literal=True).str.strip_chars("-0").str.len_bytes()
        small = values.cast(pl.Float64).abs() < 10.0**SHOWN_DIGITS
        fits, number, style = small & (digits <= SHOWN_DIGITS), text, 0
    elif dtype == pl.Date:
        fits = values.is_between(FIRST_DAY, LAST_DAY)
        number, style = values.cast(pl.Int64) + DAYS_BEFORE_1970, DATE_STYLE
    elif isinstance(dtype, pl.Datetime) and not dtype.time_zone:
        fits = _whole_milliseconds(values) & values.dt.date().is_between(FIRST_DAY, LAST_DAY)
        number = values.dt.epoch("ms") / DAY_MILLISECONDS + DAYS_BEFORE_1970
        style = DATETIME_STYLE
    elif dtype == pl.Time:
        fits, style = _whole_milliseconds(values), TIME_STYLE
        number = values.to_physical() // 1_000_000 / DAY_MILLISECONDS
    else:
        return _text_cell(text, rows)
    as_number = _between(f'<c s="{style}"><v>' if style else "<c><v>", number, "</v></c>")
    if rows.select(fits.all()).item():
        return as_number
    return pl.when(fits).then(as_number).otherwise(_text_cell(text, rows))


def _text_cell(text: pl.Expr, rows: pl.DataFrame) -> pl.Expr:
    escaped = text.str.replace_many(ESCAPES)
    if not rows.select(text.str.contains(LIKE_AN_ESCAPE).any()).item():
        return _between(f'<c t="inlineStr"><is>{OPEN}', escaped, f"{CLOSE}</is></c>")
    # Text that looks like an escape is split into runs, which every reader joins as they are.
    runs = text.str.replace_many({"_x": f"_{RUN_BREAK}x", **ESCAPES})
    return _between(f'<c t="inlineStr"><is><r>{OPEN}', runs, f"{CLOSE}</r></is></c>")


def _whole_milliseconds(values: pl.Expr) -> pl.Expr:
    return values.dt.nanosecond() % 1_000_000 == 0


def _between(before: str, value: pl.Expr, after: str) -> pl.Expr:
    return pl.concat_str(pl.lit(before), value, pl.lit(after))
