"""The columns of a fixed-width file, where blank margins down the whole file leave no doubt."""

import re
from collections.abc import Generator, Mapping
from contextlib import closing, suppress
from itertools import pairwise, takewhile

import numpy as np
import polars as pl

from donkey.core.errors import DataError
from donkey.core.stream import slurp
from donkey.guessing.draft import Key, Line
from donkey.guessing.survey import job_of
from donkey.sniffing.cells import holds_data
from donkey.sniffing.header import unique_names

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
RULE = re.compile(r"[-=+| ]+")

Span = tuple[int, int]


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
        if keys := _table(values):
            return keys
        if "input.skip_lines" not in values and (title := _title_lines(values)):
            keys = _table({**values, "input.skip_lines": str(title)})
            if Key("input.header", "true") in keys:
                line = f"The header is on line {title + 1}."
                return [*keys, line, Key("input.skip_lines", str(title))]
    return []


def _lines(values: Mapping[str, str]) -> Generator[pl.Series, None, None]:
    keys = {key: values[key] for key in PASSED_ON if key in values}
    with slurp(job_of(WHOLE_LINES | keys).slurper) as stream:
        for batch in stream:
            yield batch.rows.to_series()


def _title_lines(values: Mapping[str, str]) -> int:
    """How many lines stand above the first that is set out in columns."""
    with closing(_lines(values)) as batches:
        head = next(batches, pl.Series()).head(MOST_TITLE_LINES + 1).to_list()
    title = list(takewhile(lambda line: "  " not in (line or "").strip(), head))
    return len(title) if len(title) < len(head) else 0


def _table(values: Mapping[str, str]) -> list[Line]:
    top, margins = "", Margins()
    with closing(_lines(values)) as batches:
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
    has_header = not (headless or holds_data(_cells(top, spans)))
    spans = _named_spans(spans, top, below) if has_header else spans
    # One space that no line widens may as well stand between two words of one value.
    apart = all(margins.padded[end - 1 : start].any() for (_, end), (start, _) in pairwise(spans))
    whole = not any("  " in cell for line in (top, below) for cell in _cells(line, spans))
    if not (len(spans) > 1 and below and apart and whole):
        return []
    names = unique_names(_cells(top, spans) if has_header else [None] * len(spans))
    edges = [0, *(start for start, _ in spans[1:]), spans[-1][1]]
    widths = [end - start for start, end in pairwise(edges)]
    return [
        "Each column has a fixed width.",
        *(Key(f"input.width.{n}", str(width)) for n, width in zip(names, widths, strict=True)),
        Key("input.header", str(has_header).lower()),
    ]


def _cells(line: str, spans: list[Span]) -> list[str]:
    return [line[start:end].strip() for start, end in spans]


def _named_spans(spans: list[Span], top: str, below: str) -> list[Span]:
    """A span with no name, or with only the next word of a name, belongs to the one before it."""
    joined: list[Span] = []
    for start, end in spans:
        next_word = top[start - 2 : start - 1].strip() and not below[start:end].strip()
        if joined and (next_word or not top[start:end].strip()):
            start = joined.pop()[0]
        joined.append((start, end))
    return joined
