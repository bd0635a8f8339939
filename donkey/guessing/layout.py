"""The `input.` keys that say how the file is laid out.

Columns have a fixed width where blank margins down the whole file leave no doubt.
"""

import re
from collections import deque
from collections.abc import Generator, Iterator, Mapping
from contextlib import ExitStack, closing, suppress
from itertools import pairwise, takewhile
from pathlib import Path

import numpy as np
import polars as pl

from donkey.config.keys import literal
from donkey.core.errors import ConfigError, DataError
from donkey.core.paths import STANDARD_STREAM, display
from donkey.core.stream import slurp
from donkey.files.names import FORMATS, extension
from donkey.files.reading import open_input
from donkey.formats.csv.dialect import spelt_delimiter
from donkey.formats.csv.layout import Layout
from donkey.formats.fixed_width import RULE
from donkey.guessing.draft import Key, Line, active_keys
from donkey.guessing.survey import build_job, survey_input
from donkey.places.place import is_api
from donkey.slurpers.base import FileInput
from donkey.slurpers.csv import CsvSlurper
from donkey.sniffing.cells import holds_data
from donkey.sniffing.footer import MOST_FOOTER_LINES, NOTE
from donkey.sniffing.header import unique_names

RARE_DELIMITERS = "\x1f\x01^~¦:"
LONGEST_LINE = 2_000
MOST_TITLE_LINES = 10
PASSED_ON = ("input.filename", "input.encoding", "input.skip_lines", "input.skip_footer")
WHOLE_LINES = {
    "input.width.line": str(LONGEST_LINE),
    "input.header": "false",
    "input.skip_footer": "0",
    "input.trim": "false",
    "input.empty_rows": "keep",
    "output.filename": "-",
}

Span = tuple[int, int]


def filename_key(file: str) -> Key:
    if is_api(file):
        return Key("input.url", file)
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
    slurper = build_job(values).slurper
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
    lines = list(_unusual_mark_keys(values, layout))
    if lines:
        layout = _read_layout({**values, **active_keys(lines)})
    # Each file of a glob is looked at anew, and they may differ.
    if "input.delimiter" not in active_keys(lines):
        lines.append(_delimiter_key(layout.dialect.delimiter, offered=several))
    if len(layout.names) == 1 and may_be_fixed and " " in layout.names[0]:
        lines.append("It is read as one column. If it has several, state input.width.COLUMN.")
    return [*lines, *_header_keys(values, layout, offered=several)]


def largest_sheet(values: Mapping[str, str], error: DataError) -> str | None:
    """If the error is that a workbook has several sheets, the one with the most cells."""
    if "input.sheet=" not in str(error) or "input.sheet" in values:
        return None
    from donkey.formats.xlsx.workbook import Workbook

    slurper = build_job(values).slurper
    assert isinstance(slurper, FileInput)
    with open_input(slurper.files()[0], seekable=True) as stream, ExitStack() as cleanup:
        book = Workbook(stream, "", cleanup)
        sizes = {sheet.name: sum(map(len, sheet.rows())) for sheet in book.filled_sheets()}
    return max(sizes, key=lambda name: (book.is_visible[name], sizes[name]))


def _read_layout(values: Mapping[str, str]) -> Layout:
    slurper = build_job(values).slurper
    assert isinstance(slurper, CsvSlurper)
    return slurper.layout()


def _delimiter_key(mark: str, *, offered: bool = False) -> Key:
    return Key("input.delimiter", spelt_delimiter(mark), offered)


def _unusual_mark_keys(values: Mapping[str, str], layout: Layout) -> Iterator[Line]:
    """A delimiter or a quote that the reader does not look for, if the header shows one."""
    names = layout.names
    if len(names) == 1 and "input.delimiter" not in values:
        for mark in (mark for mark in RARE_DELIMITERS if mark in names[0].strip(mark)):
            with suppress(DataError):
                survey = survey_input({**values, "input.delimiter": mark})
                if survey.rows and not survey.bad and len(survey.schema) > 1:
                    names = tuple(survey.schema.names)
                    yield _delimiter_key(mark)
                    break
    if "input.quote" not in values and all(re.fullmatch("'.*'", name) for name in names):
        yield Key("input.quote", "'")


def _header_keys(values: Mapping[str, str], layout: Layout, *, offered: bool) -> Iterator[Line]:
    line = layout.header_line
    if values.get("input.header", "").lower() == "false":
        return
    yield f"The header is on line {line}."
    if layout.titled:
        yield Key("input.skip_lines", str(line - 1), offered)


class Margins:
    """Where any line has a character, and where any has two spaces with more after them."""

    def __init__(self) -> None:
        self.filled = np.zeros(LONGEST_LINE, bool)
        self.padded = np.zeros(LONGEST_LINE, bool)

    def add(self, lines: pl.Series) -> None:
        if lines.is_empty():
            return
        lines = lines.str.strip_chars_end()
        width = int(lines.str.len_chars().max())  # type: ignore[arg-type]
        text: str = lines.str.pad_end(width + 1, "\n").str.join().item()
        encoding, unit = ("ascii", np.uint8) if text.isascii() else ("utf-32-le", np.uint32)
        grid = np.frombuffer(text.encode(encoding), unit).reshape(-1, width + 1)
        spaces = grid == ord(" ")
        self.filled[:width] |= (~spaces & (grid != ord("\n"))).any(axis=0)[:-1]
        self.padded[:width] |= (spaces[:, :-1] & spaces[:, 1:]).any(axis=0)

    def picture(self) -> str:
        """One line that stands for them all."""
        return "".join("x" if filled else " " for filled in self.filled).rstrip()


def width_keys(values: Mapping[str, str]) -> list[Line]:
    """A width for each column, or nothing if the file is no such table."""
    with suppress(DataError):
        if keys := _find_widths_under_title(values):
            return keys
        # The reader finds the notes again, once it has the widths.
        if "input.skip_footer" not in values and (notes := _count_note_lines(values)):
            return _find_widths_under_title({**values, "input.skip_footer": str(notes)})
    return []


def _find_widths_under_title(values: Mapping[str, str]) -> list[Line]:
    if keys := _find_widths(values):
        return keys
    if "input.skip_lines" not in values and (title := _count_title_lines(values)):
        keys = _find_widths({**values, "input.skip_lines": str(title)})
        if Key("input.header", "true") in keys:
            line = f"The header is on line {title + 1}."
            return [*keys, line, Key("input.skip_lines", str(title))]
    return []


def _count_note_lines(values: Mapping[str, str]) -> int:
    """The last lines from one that opens a note on, if none is set out in columns."""
    last: deque[str] = deque(maxlen=MOST_FOOTER_LINES)
    for lines in _read_lines(values):
        last.extend(lines.drop_nulls().tail(MOST_FOOTER_LINES))
    loose = takewhile(lambda line: "  " not in line.strip(), reversed(last))
    return max((count for count, line in enumerate(loose, 1) if NOTE.match(line)), default=0)


def _read_lines(values: Mapping[str, str]) -> Generator[pl.Series, None, None]:
    keys = {key: values[key] for key in PASSED_ON if key in values}
    with slurp(build_job(WHOLE_LINES | keys).slurper) as stream:
        for batch in stream:
            yield batch.rows.to_series()


def _count_title_lines(values: Mapping[str, str]) -> int:
    """How many lines stand above the first that is set out in columns."""
    with closing(_read_lines(values)) as batches:
        head = next(batches, pl.Series()).head(MOST_TITLE_LINES + 1).to_list()
    title = list(takewhile(lambda line: "  " not in (line or "").strip(), head))
    return len(title) if len(title) < len(head) else 0


def _find_widths(values: Mapping[str, str]) -> list[Line]:
    top, margins = "", Margins()
    with closing(_read_lines(values)) as batches:
        for lines in (lines.drop_nulls() for lines in batches):
            if not top and len(lines):
                top, lines = lines[0], lines.slice(1)
                if " " not in top.strip():
                    return []
                lines = lines.slice(1) if len(lines) and RULE.fullmatch(lines[0]) else lines
            margins.add(lines)
    below = margins.picture()
    margins.add(pl.Series([top]))
    spans = [found.span() for found in re.finditer("x+", margins.picture())]
    headless = values.get("input.header", "").lower() == "false"
    has_header = not (headless or holds_data(_cut_cells(top, spans)))
    spans = _join_unnamed_spans(spans, top, below) if has_header else spans
    # One space that no line widens may as well stand between two words of one value.
    apart = all(margins.padded[end - 1 : start].any() for (_, end), (start, _) in pairwise(spans))
    whole = not any("  " in cell for line in (top, below) for cell in _cut_cells(line, spans))
    if not (len(spans) > 1 and below and apart and whole):
        return []
    names = unique_names(_cut_cells(top, spans) if has_header else [None] * len(spans))
    edges = [0, *(start for start, _ in spans[1:]), spans[-1][1]]
    widths = [end - start for start, end in pairwise(edges)]
    return [
        "Each column has a fixed width.",
        *(Key(f"input.width.{n}", str(width)) for n, width in zip(names, widths, strict=True)),
        Key("input.header", str(has_header).lower()),
    ]


def _cut_cells(line: str, spans: list[Span]) -> list[str]:
    return [line[start:end].strip() for start, end in spans]


def _join_unnamed_spans(spans: list[Span], top: str, below: str) -> list[Span]:
    """A span with no name, or with only the next word of a name, belongs to the one before it."""
    joined: list[Span] = []
    for start, end in spans:
        next_word = top[start - 2 : start - 1].strip() and not below[start:end].strip()
        if joined and (next_word or not top[start:end].strip()):
            start = joined.pop()[0]
        joined.append((start, end))
    return joined
