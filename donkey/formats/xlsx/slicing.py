"""A copy of a workbook with each sheet cut into short ones, since calamine holds a sheet whole."""

import re
import shutil
import zipfile
from collections.abc import Callable, Iterable, Iterator
from typing import IO
from uuid import uuid4

from donkey.formats.xlsx.package import NS, RELATIONS, WORKBOOK, Package
from donkey.formats.xlsx.parts import LINKS

CHUNK_BYTES = 1 << 18
SLICE_BYTES = 4 << 20
ROW_START = re.compile(rf"\s*<{NS}row[\s>]".encode())
ROW_NUMBER = re.compile(rb"""[^>]*?\sr\s*=\s*["']([0-9]+)""")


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
    with zipfile.ZipFile(file, "w") as copy:
        for name, part in package.parts.items():
            if not is_wanted(name) or part not in package.zip.namelist():
                continue
            slices = _slices(package.runs_of_rows(part, CHUNK_BYTES), most_rows)
            copy.writestr(part, next(slices))
            names[name] = [name]
            for text in slices:
                names[name].append(uuid4().hex)
                copy.writestr(f"xl/worksheets/{names[name][-1]}.xml", text)
        listed = _listing(package, names)
        for part in package.zip.namelist():
            if part in listed:
                copy.writestr(part, listed[part])
            elif part.endswith((".xml", ".rels")) and part not in package.parts.values():
                with (
                    package.zip.open(part) as stream,
                    copy.open(part, "w", force_zip64=True) as same,
                ):
                    shutil.copyfileobj(stream, same)
    return names


def _slices(runs: Iterable[tuple[bytes, bytes | None]], most_rows: int | None) -> Iterator[bytes]:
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


def _listing(package: Package, names: dict[str, list[str]]) -> dict[str, bytes]:
    """The two parts that list the sheets, with the further slices after their own."""
    further = [name.encode() for own in names.values() for name in own[1:]]
    book, links = package.zip.read(WORKBOOK), package.zip.read(RELATIONS)
    sheet = b'<sheet xmlns:r="%s" name="%%s" sheetId="0" r:id="%%s"/>' % LINKS.encode()
    link = (
        b'<Relationship Id="%%s" Type="%s/worksheet" Target="worksheets/%%s.xml"/>' % LINKS.encode()
    )
    return {
        WORKBOOK: _added(book, "sheets", (sheet % (name, name) for name in further)),
        RELATIONS: _added(links, "Relationships", (link % (name, name) for name in further)),
    }


def _added(xml: bytes, parent: str, children: Iterable[bytes]) -> bytes:
    return re.sub(rf"(?=</[^<>]*\b{parent}\s*>)".encode(), b"".join(children), xml)
