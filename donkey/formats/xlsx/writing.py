"""Rows as the XML of a workbook. A value that a cell would change goes in as text."""

from collections.abc import Iterable, Sequence
from datetime import date
from html import escape

import polars as pl

from donkey.core.schema import Column, cell
from donkey.formats.xlsx.package import LINKS
from donkey.types.text import is_json_number, text_of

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
SHEET = "worksheets/sheet{}.xml"
SHEET_END = "</sheetData></worksheet>"
DECLARATION = '<?xml version="1.0" encoding="UTF-8" standalone="yes"?>\n'
SCHEMAS = "http://schemas.openxmlformats.org"
MAIN = f"{SCHEMAS}/spreadsheetml/2006/main"
MEDIA = "application/vnd.openxmlformats"
NUMBER_FORMATS = {164: "yyyy-mm-dd", 165: "yyyy-mm-dd hh:mm:ss", 166: "hh:mm:ss"}
"""In the order of the styles above."""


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
    elif dtype.is_numeric() or column.spells_numbers:
        digits = text.str.replace(".", "", literal=True).str.strip_chars("-0").str.len_bytes()
        small = values.cast(pl.Float64, strict=False).abs() < 10.0**SHOWN_DIGITS
        fits, number, style = is_json_number(text) & small & (digits <= SHOWN_DIGITS), text, 0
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


def sheet_start(widths: Iterable[int]) -> str:
    columns = "".join(
        f'<col min="{at}" max="{at}" width="{width}" customWidth="1"/>'
        for at, width in enumerate(widths, 1)
    )
    columns = columns and f"<cols>{columns}</cols>"
    return f'{DECLARATION}<worksheet xmlns="{MAIN}">{columns}<sheetData>'


def fixed_parts(sheets: Sequence[str]) -> dict[str, str]:
    """All but the sheets themselves."""
    linked = {SHEET.format(at): "worksheet" for at in range(1, len(sheets) + 1)}
    linked["styles.xml"] = "styles"
    kinds = {"workbook.xml": "sheet.main", **linked}
    listed = "".join(
        f'<sheet name="{escape(sheet)}" sheetId="{at}" r:id="rId{at}"/>'
        for at, sheet in enumerate(sheets, 1)
    )
    overrides = "".join(
        f'<Override PartName="/xl/{part}"'
        f' ContentType="{MEDIA}-officedocument.spreadsheetml.{kind}+xml"/>'
        for part, kind in kinds.items()
    )
    parts = {
        "[Content_Types].xml": f'<Types xmlns="{SCHEMAS}/package/2006/content-types">'
        f'<Default Extension="rels" ContentType="{MEDIA}-package.relationships+xml"/>'
        f'<Default Extension="xml" ContentType="application/xml"/>{overrides}</Types>',
        "_rels/.rels": _links({"xl/workbook.xml": "officeDocument"}),
        "xl/_rels/workbook.xml.rels": _links(linked),
        "xl/workbook.xml": f'<workbook xmlns="{MAIN}" xmlns:r="{LINKS}">'
        f"<sheets>{listed}</sheets></workbook>",
        "xl/styles.xml": _styles(),
    }
    return {name: DECLARATION + text for name, text in parts.items()}


def _links(kinds: dict[str, str]) -> str:
    links = "".join(
        f'<Relationship Id="rId{at}" Type="{LINKS}/{kind}" Target="{target}"/>'
        for at, (target, kind) in enumerate(kinds.items(), 1)
    )
    return f'<Relationships xmlns="{SCHEMAS}/package/2006/relationships">{links}</Relationships>'


def _styles() -> str:
    formats = "".join(
        f'<numFmt numFmtId="{number}" formatCode="{code}"/>'
        for number, code in NUMBER_FORMATS.items()
    )
    plain = 'fontId="0" fillId="0" borderId="0"'
    styles = "".join(
        f'<xf numFmtId="{number}" {plain} xfId="0" applyNumberFormat="1"/>'
        for number in (0, *NUMBER_FORMATS)
    )
    return (
        f'<styleSheet xmlns="{MAIN}"><numFmts>{formats}</numFmts>'
        '<fonts><font><sz val="11"/><name val="Calibri"/></font></fonts>'
        '<fills><fill><patternFill patternType="none"/></fill>'
        '<fill><patternFill patternType="gray125"/></fill></fills>'
        "<borders><border><left/><right/><top/><bottom/><diagonal/></border></borders>"
        f'<cellStyleXfs><xf numFmtId="0" {plain}/></cellStyleXfs><cellXfs>{styles}</cellXfs>'
        '<cellStyles><cellStyle name="Normal" xfId="0" builtinId="0"/></cellStyles></styleSheet>'
    )
