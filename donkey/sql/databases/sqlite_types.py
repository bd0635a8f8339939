"""What SQLite's declared types mean. It takes any name, and goes by the letters in it."""

import re
from dataclasses import replace

import polars as pl

from donkey.core.schema import Column
from donkey.sql.dialects.sqlite import FLOAT_DIGITS
from donkey.sql.stored import StoredColumn
from donkey.types.names import DATETIME, MOST_DIGITS, TIMESTAMP

DECIMAL = re.compile(
    r"(?:decimal|numeric|dec|num|number|money|smallmoney|currency)"
    r"\s*(?:\(\s*(\d+)\s*(?:,\s*(\d+)\s*)?\))?"
)
# In SQLite's own order.
AFFINITIES: dict[str, pl.DataType] = {
    "int": pl.Int64(),
    "char|clob|text": pl.String(),
    "blob": pl.Binary(),
    "real|floa|doub": pl.Float64(),
    "^bool": pl.Boolean(),
    "^date$": pl.Date(),
    "^datetime|^timestamp": DATETIME,
    "^time": pl.Time(),
}
NOT_A_NUMBER = {r"^[^\d]*$|[^\d\s.eE+-]": "is not a number, as it must be"}
TAKEN_FOR_A_NUMBER = {
    r"^\s*(\+[\d.]+|-?0\d[\d.]*|-0|-?\d*\.\d*\d|-?\d+\.|-?\d{19,}|[+-]?[\d.]+[eE][+-]?\d+)\s*$"
    r"|^\s+-?\d+\s*$|^-?\d+\s+$": "would be turned into a number"
}


def dtype_of(declared: str) -> pl.DataType | None:
    declared = declared.lower()
    if (found := DECIMAL.fullmatch(declared)) and found[1]:
        precision, scale = int(found[1]), int(found[2] or 0)
        return pl.Decimal(precision, scale) if scale <= precision <= MOST_DIGITS else None
    return next((dtype for name, dtype in AFFINITIES.items() if re.search(name, declared)), None)


def stored_column(name: str, declared: str, required: bool) -> StoredColumn:
    dtype = dtype_of(declared)
    plain = StoredColumn(Column(name, dtype) if dtype else None, declared.lower(), required)
    text = Column(name, untyped=True)
    if dtype == DATETIME:
        return replace(plain, otherwise=Column(name, TIMESTAMP))
    if dtype == pl.Float64:
        return replace(plain, refused={"^NaN$": "would become null"})
    if isinstance(dtype, pl.Decimal):
        return replace(plain, float_digits=dtype.precision > FLOAT_DIGITS)
    if DECIMAL.fullmatch(plain.declared):
        return replace(plain, column=text, numeric=True, float_digits=True, refused=NOT_A_NUMBER)
    if dtype is None and plain.declared not in ("", "any"):
        return replace(plain, column=text, refused=TAKEN_FOR_A_NUMBER)
    return plain
