"""The employees in other shapes of CSV. Each has their columns, so one job fits all."""

from collections.abc import Callable, Iterator
from pathlib import Path

import polars as pl

from benchmarks.data import csv_of, employee_files, employees, employees_csv, made

WIDE_COLUMNS = 500
SMALL_FILES = 10_000
LATIN = "abcdefghijklmnopqrstuvwxyz"
OTHER_SCRIPTS = "абвгдежзиклмн東京大阪名古屋札幌福岡神戸"


def crlf(rows: int) -> Path:
    return csv_of(f"crlf-{rows}.csv", employees(rows), line_terminator="\r\n")


def quoted(rows: int) -> Path:
    """Every cell that is not null has quotes."""
    return csv_of(f"quoted-{rows}.csv", employees(rows), quote_style="non_numeric")


def line_breaks(rows: int) -> Path:
    notes = pl.col("NOTE").str.replace_all(" ", "\n")
    return csv_of(f"line-breaks-{rows}.csv", _changed(rows, notes))


def wide(rows: int) -> Path:
    """500 columns, and a fortieth of the rows."""
    more = [pl.col("DEPARTMENT").shift(n).alias(f"C{n}") for n in range(WIDE_COLUMNS - 8)]
    return csv_of(f"wide-{rows}.csv", _changed(max(rows // 40, 10), *more))


def long_text(rows: int) -> Path:
    """Notes of about 2,000 characters, and a twentieth of the rows."""
    sentence = pl.format("{} of {} wrote to {}. ", "NAME", "CITY", "EMAIL")
    notes = pl.concat_str(sentence.shift(n, fill_value="") for n in range(36)).alias("NOTE")
    return csv_of(f"long-text-{rows}.csv", _changed(max(rows // 20, 10), notes))


def mostly_null(rows: int) -> Path:
    """24 more columns, of which nine cells in ten are empty."""
    number = pl.col("ID").cast(pl.Int64)
    more = [pl.when(number % 10 == n % 10).then("DEPARTMENT").alias(f"C{n}") for n in range(24)]
    return csv_of(f"mostly-null-{rows}.csv", _changed(rows, *more))


def non_latin(rows: int) -> Path:
    letters = dict(zip(LATIN, OTHER_SCRIPTS, strict=True))
    texts = pl.col("NAME", "EMAIL", "CITY", "NOTE").str.replace_many(letters)
    return csv_of(f"non-latin-{rows}.csv", _changed(rows, texts))


def small_files(rows: int) -> Path:
    """A glob of 10,000 files."""
    return employee_files(rows, max(rows // SMALL_FILES, 1)) / "*.csv"


def short_rows(rows: int) -> Path:
    """One row in 1,000 lacks its last cells."""
    return _edited("short-rows", rows, lambda line: line.rsplit(b"@", 1)[0] + b"\n")


def inch_marks(rows: int) -> Path:
    """One row in 1,000 has a quote in the middle of a cell."""
    return _edited("inch-marks", rows, lambda line: line.replace(b"@", b'"@'))


def _changed(rows: int, *columns: pl.Expr) -> Iterator[pl.DataFrame]:
    return (frame.with_columns(columns) for frame in employees(rows))


def _edited(name: str, rows: int, edit: Callable[[bytes], bytes]) -> Path:
    def write(path: Path) -> None:
        with employees_csv(rows).open("rb") as clean, path.open("wb") as edited:
            edited.writelines(edit(x) if n % 1000 == 5 else x for n, x in enumerate(clean))

    return made(f"{name}-{rows}.csv", write)


SHAPES: dict[str, Callable[[int], Path]] = {
    "plain": employees_csv,
    "crlf": crlf,
    "quoted": quoted,
    "line-breaks": line_breaks,
    "wide": wide,
    "long-text": long_text,
    "mostly-null": mostly_null,
    "non-latin": non_latin,
    "small-files": small_files,
    "inch-marks": inch_marks,
}
"""Those that hold no bad row."""
