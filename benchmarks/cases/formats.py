"""xlsx and fixed width, each to and from CSV."""

from collections.abc import Callable
from pathlib import Path

import openpyxl
import polars as pl
from python_calamine import CalamineWorkbook

from benchmarks.data import employees_csv, made
from benchmarks.race import Peer, Race, Track, case, duckdb_peer, same_bytes

TYPES = {"ID": "long", "HIRED": "date", "SALARY": "double", "DEPARTMENT": "long"}
DTYPES = {"ID": pl.Int64, "HIRED": pl.Date, "SALARY": pl.Float64, "DEPARTMENT": pl.Int64}
TYPE_KEYS = {f"input.type.{name}": kind for name, kind in TYPES.items()}
WIDTHS = {"ID": 9, "NAME": 20, "EMAIL": 26, "CITY": 14, "HIRED": 10, "SALARY": 10}
SHEET_ROWS = 1_000_000


def typed(rows: int) -> pl.LazyFrame:
    return pl.scan_csv(employees_csv(rows), schema_overrides=DTYPES)


def same_rows(
    track: Track, suffix: str, scan: Callable[[Path], pl.LazyFrame]
) -> Callable[[], bool]:
    def digest(name: str) -> object:
        rows = scan(track.folder / f"{name}.{suffix}").with_row_index()
        sums = rows.select(pl.len(), (pl.struct(pl.all()).hash() % 2**32).sum())
        return rows.collect_schema(), sums.collect(engine="streaming").row(0)

    return lambda: digest("ours") == digest("theirs")


def to_csv(track: Track, source: Path) -> Race:
    sql = f"copy (from '{source}') to 'theirs.csv'"
    keys = {"input.filename": source, "output.filename": "ours.csv"}
    return Race([duckdb_peer(sql, same_rows(track, "csv", pl.scan_csv))], keys)


def from_csv(track: Track, suffix: str, scan: Callable[[Path], pl.LazyFrame]) -> Race:
    source = employees_csv(track.rows)
    sql = f"copy (from '{source}') to 'theirs.{suffix}'"
    keys = {"input.filename": source, **TYPE_KEYS, "output.filename": f"ours.{suffix}"}
    return Race([duckdb_peer(sql, same_rows(track, suffix, scan))], keys)


@case("formats/fixed-out")
def fixed_out(track: Track) -> Race:
    source = employees_csv(track.rows)
    line = " || ".join(f"rpad({name}, {width}, ' ')" for name, width in WIDTHS.items())
    sql = (
        f"copy (select {line} from read_csv('{source}', all_varchar = true))"
        " to 'theirs.txt' (header false, quote '', delimiter '|')"
    )
    widths = {f"output.width.{name}": width for name, width in WIDTHS.items()}
    same = same_bytes(track.folder / "ours.txt", track.folder / "theirs.txt")
    keys = {"input.filename": source, "output.filename": "ours.txt", **widths}
    return Race([duckdb_peer(sql, same)], keys)


@case("formats/fixed-in")
def fixed_in(track: Track) -> Race:
    cells = (pl.col(name).str.pad_end(width) for name, width in WIDTHS.items())
    lines = pl.scan_csv(employees_csv(track.rows), infer_schema=False).select(pl.concat_str(cells))
    source = made(
        f"employees-{track.rows}.txt",
        lambda path: lines.sink_csv(path, include_header=False, quote_style="never"),
    )
    columns, start = [], 1
    for name, width in WIDTHS.items():
        columns.append(f'trim(substr(line, {start}, {width})) as "{name}"')
        start += width
    sql = (
        f"copy (select {', '.join(columns)} from read_csv('{source}', header = false,"
        " delim = '|', quote = '', columns = {line: text})) to 'theirs.csv'"
    )
    widths = {f"input.width.{name}": width for name, width in WIDTHS.items()}
    keys = {"input.filename": source, **widths, "output.filename": "ours.csv"}
    return Race([duckdb_peer(sql, same_rows(track, "csv", pl.scan_csv))], keys)


@case("formats/xlsx-in", most_rows=SHEET_ROWS)
def xlsx_in(track: Track) -> Race:
    def save(path: Path) -> None:
        rows, book = typed(track.rows).collect(), openpyxl.Workbook(write_only=True)
        sheet = book.create_sheet()
        sheet.append(rows.columns)
        for row in rows.iter_rows():
            sheet.append(row)
        book.save(path)

    def scan(path: Path) -> pl.LazyFrame:
        # openpyxl gives a date as midnight.
        return pl.scan_csv(path).with_columns(pl.col("HIRED").str.head(10))

    source = made(f"employees-{track.rows}.xlsx", save)
    call = ["benchmarks.peers.workbooks:to_csv", source, "theirs.csv"]
    keys = {"input.filename": source, "output.filename": "ours.csv"}
    return Race([Peer("openpyxl", same_rows(track, "csv", scan), call=call)], keys)


@case("formats/xlsx-out", most_rows=SHEET_ROWS)
def xlsx_out(track: Track) -> Race:
    def cells(name: str) -> object:
        book = CalamineWorkbook.from_path(track.folder / name)
        return book.get_sheet_by_index(0, load_merged_cells=False).to_python()

    source = employees_csv(track.rows)
    call = ["benchmarks.peers.workbooks:from_csv", source, "theirs.xlsx"]
    peer = Peer("openpyxl", lambda: cells("ours.xlsx") == cells("theirs.xlsx"), call=call)
    return Race([peer], {"input.filename": source, "output.filename": "ours.xlsx"})
