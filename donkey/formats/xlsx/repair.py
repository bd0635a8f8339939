"""A copy of a workbook that calamine would refuse or misread as it stands."""

import re
import shutil
import struct
import zipfile
from contextlib import ExitStack
from html import unescape
from tempfile import TemporaryFile
from typing import BinaryIO, cast

MOST_BYTES = 4 << 30
"""Of one part of the file, unpacked."""
STYLES = "xl/styles.xml"
TIME_OFFSET = 10
"""Where a zip entry's own header has its time and date."""
FORMAT_CODE = re.compile(rb"""\bformatCode\s*=\s*(?:"([^"]*)"|'([^']*)')""")
LITERAL = re.compile(r'"[^"]*"|[\\_*].|\[(?![hms]+\])[^\]]*\]|(?:(?<=[:s\]])s|^s|\])[.,]0+')
DIGIT = re.compile(r"[0#?]|general")
DATE_LETTER = re.compile(r"[dmyhs]")
DATE_FIELDS = re.compile(r"yy|dd|hh|[hm]\]?:[ms]|d[-/. ]m|m[-/. ]d")


def repair_workbook(stream: BinaryIO, cleanup: ExitStack) -> BinaryIO:
    """The stream itself, unless it needs a copy.

    calamine refuses a zip whose entries and directory state different times, and takes a unit
    in a number format, as in `0.0 kWh`, for the letters of a date.
    """
    if not zipfile.is_zipfile(stream):
        return stream
    archive = zipfile.ZipFile(stream)
    if any(part.file_size > MOST_BYTES for part in archive.infolist()):
        raise ValueError(f"a part of it unpacks to more than the limit of {MOST_BYTES >> 30} GB")
    styles = archive.read(STYLES) if STYLES in archive.namelist() else b""
    plain_styles = FORMAT_CODE.sub(_without_unit, styles)
    if plain_styles == styles and all(_times_agree(part, stream) for part in archive.infolist()):
        return stream
    file = cleanup.enter_context(TemporaryFile())  # noqa: SIM115
    with zipfile.ZipFile(file, "w") as copy:
        for name in dict.fromkeys(archive.namelist()):
            if name == STYLES:
                copy.writestr(name, plain_styles)
            else:
                copy_part(archive, copy, name)
    return cast(BinaryIO, file)


def copy_part(archive: zipfile.ZipFile, copy: zipfile.ZipFile, name: str) -> None:
    with archive.open(name) as part, copy.open(name, "w", force_zip64=True) as same:
        shutil.copyfileobj(part, same)


def is_number_with_unit(code: str) -> bool:
    """Whether a format shows a number, though it has letters that stand for parts of a date.

    >>> [is_number_with_unit(code) for code in ("0.0 kWh", "USD #,##0", "mm:ss.0", "d/m/yy 00:00")]
    [True, True, False, False]
    """
    code = LITERAL.sub(lambda found: "]" * found[0].startswith("]"), code.lower()).split(";")[0]
    if not (DIGIT.search(code) and DATE_LETTER.search(code)):
        return False
    return bool(DIGIT.match(code)) or not DATE_FIELDS.search(code)


def _without_unit(attribute: re.Match[bytes]) -> bytes:
    code = unescape((attribute[1] or attribute[2] or b"").decode())
    return b'formatCode="0"' if is_number_with_unit(code) else attribute[0]


def _times_agree(part: zipfile.ZipInfo, stream: BinaryIO) -> bool:
    year, month, day, hour, minute, second = part.date_time
    time, date = hour << 11 | minute << 5 | second // 2, (year - 1980) << 9 | month << 5 | day
    stream.seek(part.header_offset + TIME_OFFSET)
    return stream.read(4) == struct.pack("<HH", time, date)
