"""Workbooks, to and from CSV."""

import zipfile
from pathlib import Path

import polars as pl
import xlsxwriter

from benchmarks.cases.formats import same_rows, typed
from benchmarks.data import employees_csv, made
from benchmarks.race import Peer, Race, Track, case

PEERS = "benchmarks.peers.workbooks"
SHEET_ROWS = 1_000_000
SHEET, STRINGS = "xl/worksheets/sheet1.xml", "xl/sharedStrings.xml"
MAIN = 'xmlns="http://schemas.openxmlformats.org/spreadsheetml/2006/main"'
DAYS_BEFORE_1970 = 25_569


@case("formats/xlsx-in", most_rows=SHEET_ROWS)
def xlsx_in(track: Track) -> Race:
    source = made(
        f"employees-shared-{track.rows}.xlsx", lambda path: _save(typed(track.rows), path)
    )
    call = [f"{PEERS}:to_csv", source, "theirs.csv"]
    keys = {"input.filename": source, "output.filename": "ours.csv"}
    return Race([Peer("fastexcel", same_rows(track, "csv", pl.scan_csv), call=call)], keys)


@case("formats/xlsx-out", most_rows=SHEET_ROWS)
def xlsx_out(track: Track) -> Race:
    source = employees_csv(track.rows)
    same = same_rows(track, "xlsx", lambda path: pl.read_excel(path).lazy())
    peer = Peer("jetxl", same, call=[f"{PEERS}:from_csv", source, "theirs.xlsx"])
    return Race([peer], {"input.filename": source, "output.filename": "ours.xlsx"})


def _save(table: pl.LazyFrame, path: Path) -> None:
    """As Excel saves it, with shared strings. XlsxWriter, which is slow, gives only the rest."""
    rows, empty = table.collect(), path.with_suffix(".empty")
    with xlsxwriter.Workbook(empty) as book:
        book.add_worksheet().write(0, 0, "x", book.add_format({"num_format": "yyyy-mm-dd"}))
    strings = pl.concat([pl.Series(rows.columns), *rows.select(pl.col(pl.String))])
    strings = strings.drop_nulls().unique(maintain_order=True)

    def rows_xml(frame: pl.DataFrame, first: int) -> pl.DataFrame:
        number, cells = pl.int_range(pl.len()) + first, []
        for letter, (name, dtype) in zip("ABCDEFGH", frame.schema.items(), strict=True):
            value, kind = pl.col(name), ""
            if dtype == pl.String:
                value, kind = (
                    value.replace_strict(strings, range(len(strings)), default=None),
                    ' t="s"',
                )
            elif dtype == pl.Date:
                value, kind = value.to_physical() + DAYS_BEFORE_1970, ' s="1"'
            cells.append(pl.format(f'<c r="{letter}{{}}"{kind}><v>{{}}</v></c>', number, value))
        start = pl.format('<row r="{}" spans="1:8">', number)
        return frame.select(pl.concat_str(start, *cells, pl.lit("</row>"), ignore_nulls=True))

    def joined(texts: pl.DataFrame) -> str:
        return texts.to_series().str.join().item()

    header = pl.DataFrame({name: [name] for name in rows.columns})
    items = strings.to_frame("text").select(pl.format("<si><t>{}</t></si>", "text"))
    parts = {
        SHEET: f'<worksheet {MAIN}><dimension ref="A1:H{len(rows) + 1}"/><sheetData>'
        f"{joined(rows_xml(header, 1))}{joined(rows_xml(rows, 2))}</sheetData></worksheet>",
        STRINGS: f'<sst {MAIN} uniqueCount="{len(strings)}">{joined(items)}</sst>',
    }
    with (
        zipfile.ZipFile(empty) as model,
        zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as saved,
    ):
        for name in model.namelist():
            saved.writestr(name, parts.get(name) or model.read(name))
