"""The `input.` keys that say how the file is laid out."""

import re
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, suppress
from itertools import count
from pathlib import Path

from donkey.core.errors import ColumnError, ConfigError, DataError
from donkey.core.paths import STANDARD_STREAM, display
from donkey.files.names import extension
from donkey.files.reading import open_input
from donkey.formats.csv.dialect import spelt_delimiter
from donkey.formats.csv.layout import Layout
from donkey.guessing.draft import Key, Line, literal, stated
from donkey.guessing.edges import width_keys
from donkey.guessing.survey import job_of, surveyed
from donkey.launch.picking import FORMATS
from donkey.slurpers.base import FileInput
from donkey.slurpers.csv import CsvSlurper

RARE_DELIMITERS = "\x1f\x01^~¦:"


def filename_key(file: str) -> Key:
    path = Path(file)
    if path == STANDARD_STREAM or (path.exists() and not path.is_file() and not path.is_dir()):
        raise ConfigError(
            f"{display(path)} can be read only once, and the job must read it again",
            "Save it to a file, and name that.",
        )
    return Key(
        "input.filename", literal(f"./{file}" if file[:1] == "~" and path.exists() else file)
    )


def layout_keys(values: Mapping[str, str]) -> list[Line]:
    """For text in rows, its dialect or its widths. Other formats say for themselves."""
    slurper = job_of(values).slurper
    if not isinstance(slurper, CsvSlurper):
        return []
    may_be_fixed = "input.delimiter" not in values and extension(slurper.filename) not in FORMATS
    try:
        layout = slurper.layout()
    except DataError:
        if may_be_fixed and (widths := width_keys(values)):
            return widths
        raise
    unsplit = len(layout.names) == 1 or any("  " in name for name in layout.names)
    if unsplit and may_be_fixed and (widths := width_keys(values)):
        return widths
    several = len(slurper.files()) > 1
    lines = list(_unusual_marks(values, layout))
    if lines:
        layout = _layout({**values, **stated(lines)})
    # Each file of a glob is looked at anew, and they may differ.
    if "input.delimiter" not in stated(lines):
        lines.append(_delimiter(layout.dialect.delimiter, offered=several))
    if len(layout.names) == 1 and may_be_fixed and " " in layout.names[0]:
        lines.append("It is read as one column. If it has several, state input.width.COLUMN.")
    return [*lines, *_header(values, layout, offered=several)]


def largest_sheet(values: Mapping[str, str], error: DataError) -> str | None:
    """If the error is that a workbook has several sheets, the one with the most cells."""
    if "input.sheet=" not in str(error) or "input.sheet" in values:
        return None
    from donkey.formats.xlsx.workbook import Workbook

    slurper = job_of(values).slurper
    assert isinstance(slurper, FileInput)
    sizes: dict[str, int] = {}
    with (
        open_input(slurper.files()[0], slurper.progress, seekable=True) as stream,
        suppress(ColumnError),
    ):
        for number in count(1):
            with ExitStack() as cleanup:
                book = Workbook(stream, "", str(number), None, cleanup)
                sheet = book.sheet("", slurper.report.note)
                sizes[sheet.name] = sum(map(len, sheet.rows()))
    # The error lists those that are not hidden.
    return max((n for n in sizes if n in error.args[0]), key=sizes.__getitem__, default=None)


def _layout(values: Mapping[str, str]) -> Layout:
    slurper = job_of(values).slurper
    assert isinstance(slurper, CsvSlurper)
    return slurper.layout()


def _delimiter(mark: str, *, offered: bool = False) -> Key:
    return Key("input.delimiter", spelt_delimiter(mark), offered)


def _unusual_marks(values: Mapping[str, str], layout: Layout) -> Iterator[Line]:
    """A delimiter or a quote that the reader does not look for, if the header shows one."""
    names = layout.names
    if len(names) == 1 and "input.delimiter" not in values:
        for mark in (mark for mark in RARE_DELIMITERS if mark in names[0].strip(mark)):
            with suppress(DataError):
                survey = surveyed({**values, "input.delimiter": mark})
                if survey.rows and not survey.bad and len(survey.schema) > 1:
                    names = tuple(survey.schema.names)
                    yield _delimiter(mark)
                    break
    if "input.quote" not in values and all(re.fullmatch("'.*'", name) for name in names):
        yield Key("input.quote", "'")


def _header(values: Mapping[str, str], layout: Layout, *, offered: bool) -> Iterator[Line]:
    line = layout.header_line
    if values.get("input.header", "").lower() == "false":
        return
    yield f"The header is on line {line}."
    if layout.titled:
        yield Key("input.skip_lines", str(line - 1), offered)
