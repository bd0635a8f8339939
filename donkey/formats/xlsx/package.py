"""What calamine does not tell or can't do, from the XML in an xlsx file.

It holds a sheet whole, so it is given a copy in which each long sheet is cut into short ones.
"""

import re
import zipfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import IO, BinaryIO
from uuid import uuid4
from xml.etree import ElementTree

import polars as pl

from donkey.core.pool import map_in_order
from donkey.formats.xlsx.repair import copy_part

SEARCHED_BYTES = 2 << 20
WORKBOOK, RELATIONS = "xl/workbook.xml", "xl/_rels/workbook.xml.rels"
LINKS = "http://schemas.openxmlformats.org/officeDocument/2006/relationships"
MAKER = "docProps/app.xml"
BY_EXCEL = re.compile(rb"Application>Microsoft[^<]*Excel")
NS = r"(?:[a-z0-9]+:)?"
FORMULA = rf"<{NS}f(?: [^>]*)?(?:/>|>[^<]*</{NS}f>)\s*"
NO_VALUE = rf"{FORMULA}(?:<{NS}v ?/>|<{NS}v></{NS}v>)?\s*</{NS}c>"
LONG_NUMBER = rf"(?:{FORMULA})?<{NS}v>-?[0-9]{{16,}}<"
ZERO = rf"{FORMULA}<{NS}v>0<"
NOT_ZERO = rf"{FORMULA}<{NS}v>(?:[^0<]|0[^<])"
MAY_BE_MISREAD = r"[<:]f[ />]|v>-?[0-9]{16}"
NEGATIVE = rf"(?:{FORMULA})?<{NS}v>-[^<]+<"
ROW_END = re.compile(rf"(?s:.*)</({NS})row>".encode())
CHUNK_BYTES = 1 << 18
SLICE_BYTES = 4 << 20
ROW_START = re.compile(rf"\s*<{NS}row[\s>]".encode())
ROW_NUMBER = re.compile(rb"""[^>]*?\sr\s*=\s*["']([0-9]+)""")


@dataclass(frozen=True)
class StoredCell:
    """A cell as the file has it. `value` is None for a formula that was never calculated."""

    place: tuple[int, int] | None
    value: str | None


class Package:
    def __init__(self, stream: BinaryIO) -> None:
        self.zip = zipfile.ZipFile(stream)
        targets = {
            link.get("Id"): link.get("Target", "")
            for link in ElementTree.fromstring(self.zip.read(RELATIONS))
        }
        self.parts: dict[str, str] = {}
        """The part that holds each sheet."""
        book = ElementTree.fromstring(self.zip.read(WORKBOOK))
        self._asks_for_recalculation = any(
            asked.get("fullCalcOnLoad") in ("1", "true") for asked in book.iterfind("{*}calcPr")
        )
        for sheet in book.iterfind(".//{*}sheet"):
            target = next(targets[v] for key, v in sheet.items() if key.endswith("}id"))
            part = target[1:] if target.startswith("/") else f"xl/{target}"
            self.parts[sheet.get("name", "")] = part

    @classmethod
    def of(cls, stream: BinaryIO) -> "Package | None":
        """None for a workbook of another kind."""
        is_xlsx = zipfile.is_zipfile(stream) and WORKBOOK in zipfile.ZipFile(stream).namelist()
        return cls(stream) if is_xlsx else None

    def find_misread_cells(self, slices: Sequence[str]) -> Iterator[StoredCell]:
        """Formulas that were never calculated, and integers too long for a double.

        XlsxWriter, and so pandas, saves 0 for every formula, and asks for them to be calculated.
        """
        zeros: list[str] | None = [] if self._asks_for_recalculation else None
        searched = map_in_order(
            lambda rows: (rows, rows.str.contains(MAY_BE_MISREAD).item()), self._texts(slices)
        )
        for rows in (rows for rows, is_suspect in searched if is_suspect):
            for cell in _cells(rows, f"{NO_VALUE}|{LONG_NUMBER}"):
                value = re.search(rf"<{NS}v>([^<]+)<", cell)
                gives_empty_text = 't="str"' in cell and re.search(rf"<{NS}v[ />]", cell)
                if value or not gives_empty_text:
                    yield StoredCell(_place(cell), value[1] if value else None)
            if zeros is not None and rows.str.contains_any(["</f>", ":f>"]).item():
                zeros += _cells(rows, ZERO)
                zeros = None if rows.str.contains(NOT_ZERO).item() else zeros
        yield from (StoredCell(_place(cell), None) for cell in zeros or ())

    def find_negatives(self, slices: Sequence[str]) -> set[tuple[int, int] | None]:
        return {_place(cell) for rows in self._texts(slices) for cell in _cells(rows, NEGATIVE)}

    def _texts(self, slices: Sequence[str]) -> Iterator[pl.Series]:
        for name in slices:
            for rows, _ in self.read_runs_of_rows(self.parts[name], SEARCHED_BYTES):
                yield pl.Series([rows]).cast(pl.String)

    def read_runs_of_rows(self, part: str, size: int) -> Iterator[tuple[bytes, bytes | None]]:
        """Runs of whole rows, with their namespace's prefix; and last, the rest."""
        held: list[bytes] = []
        with self.zip.open(part) as stream:
            while chunk := stream.read(size):
                if found := ROW_END.match(chunk):
                    yield b"".join([*held, found[0]]), found[1]
                    held, chunk = [], chunk[found.end() :]
                held.append(chunk)
        yield b"".join(held), None


def has_sure_early_dates(stream: BinaryIO) -> bool:
    """Whether its days before March 1900 are read as they were meant.

    Excel counts a 29 February 1900. LibreOffice and others don't, so their numbers for the days
    before it are one higher. An ods file spells its dates out.
    """
    if not zipfile.is_zipfile(stream):
        return False
    parts = zipfile.ZipFile(stream)
    if MAKER not in parts.namelist():
        return "content.xml" in parts.namelist()
    with parts.open(MAKER) as maker:
        return bool(BY_EXCEL.search(maker.read(SEARCHED_BYTES)))


def letters(column: int) -> str:
    """
    >>> letters(0), letters(26)
    ('A', 'AA')
    """
    return (letters(column // 26 - 1) if column >= 26 else "") + chr(ord("A") + column % 26)


def _cells(rows: pl.Series, inside: str) -> list[str]:
    return list(rows.str.extract_all(rf"<{NS}c(?: [^>]*[^/>])?>\s*(?:{inside})").item())


def _place(cell: str) -> tuple[int, int] | None:
    """The row, from 1, and the column, from 0. A cell need not state them."""
    if not (found := re.search(r' r="([A-Z]+)([0-9]+)"', cell.partition(">")[0])):
        return None
    column = sum((ord(c) - ord("A") + 1) * 26**at for at, c in enumerate(reversed(found[1])))
    return int(found[2]), column - 1


def is_long(package: Package) -> bool:
    sheets = set(package.parts.values())
    return any(p.file_size > SLICE_BYTES for p in package.zip.infolist() if p.filename in sheets)


def write_slices(
    package: Package, file: IO[bytes], is_wanted: Callable[[str], bool], most_rows: int | None
) -> dict[str, list[str]]:
    """The names of each sheet's slices, of which the first has the sheet's own.

    Rows keep their numbers. A sheet stops soon after `most_rows` rows that hold values.
    """
    names: dict[str, list[str]] = {}
    present, sheets = set(package.zip.namelist()), set(package.parts.values())
    with zipfile.ZipFile(file, "w") as copy:
        for name, part in package.parts.items():
            if not is_wanted(name) or part not in present:
                continue
            slices = _cut_slices(package.read_runs_of_rows(part, CHUNK_BYTES), most_rows)
            copy.writestr(part, next(slices))
            names[name] = [name]
            for text in slices:
                names[name].append(uuid4().hex)
                copy.writestr(f"xl/worksheets/{names[name][-1]}.xml", text)
        listed = _list_slices(package, names)
        for part in package.zip.namelist():
            if part in listed:
                copy.writestr(part, listed[part])
            elif part.endswith((".xml", ".rels")) and part not in sheets:
                copy_part(package.zip, copy, part)
    return names


def _cut_slices(
    runs: Iterable[tuple[bytes, bytes | None]], most_rows: int | None
) -> Iterator[bytes]:
    held: list[bytes] = []
    prefix: bytes | None = None
    may_cut, number = True, 0
    for run, own_prefix in runs:
        is_enough = most_rows is not None and most_rows <= 0
        is_full = is_enough or sum(map(len, held)) >= SLICE_BYTES
        if is_full and may_cut and prefix is not None and ROW_START.match(run):
            text = b"".join([*held, b"</%ssheetData></%sworksheet>" % (prefix, prefix)])
            yield text
            if is_enough:
                return
            # An empty row gives its number to rows that state none.
            number = _last_row(text, prefix, number)
            start = b'<%sworksheet><%ssheetData><%srow r="%d"></%srow>'
            held = [start % (prefix, prefix, prefix, number, prefix)]
        held.append(run)
        prefix = own_prefix
        # In a comment or a CDATA section, what looks like the end of a row may be none.
        may_cut = may_cut and not (b"!" in run and b"<!" in run)
        if most_rows is not None:
            most_rows -= sum(b"v>" in row or b"is>" in row for row in run.split(b"row>"))
    yield b"".join(held)


def _last_row(text: bytes, prefix: bytes, above: int) -> int:
    end, unnumbered = len(text), 0
    while (end := text.rfind(b"<%srow" % prefix, 0, end)) >= 0:
        if stated := ROW_NUMBER.match(text, end):
            return int(stated[1]) + unnumbered
        unnumbered += 1
    return above + unnumbered


def _list_slices(package: Package, names: dict[str, list[str]]) -> dict[str, bytes]:
    """The two parts that list the sheets, with the further slices after their own."""
    further = [name.encode() for own in names.values() for name in own[1:]]
    book, links = package.zip.read(WORKBOOK), package.zip.read(RELATIONS)
    sheet = b'<sheet xmlns:r="%s" name="%%s" sheetId="0" r:id="%%s"/>' % LINKS.encode()
    link = (
        b'<Relationship Id="%%s" Type="%s/worksheet" Target="worksheets/%%s.xml"/>' % LINKS.encode()
    )
    return {
        WORKBOOK: _append_children(book, "sheets", (sheet % (name, name) for name in further)),
        RELATIONS: _append_children(
            links, "Relationships", (link % (name, name) for name in further)
        ),
    }


def _append_children(xml: bytes, parent: str, children: Iterable[bytes]) -> bytes:
    return re.sub(rf"(?=</[^<>]*\b{parent}\s*>)".encode(), b"".join(children), xml)
