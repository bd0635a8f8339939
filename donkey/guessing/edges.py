"""The columns of a fixed-width file, where blank margins down the whole file leave no doubt."""

import re
from collections.abc import Mapping
from itertools import pairwise

import numpy as np
import polars as pl

from donkey.core.stream import slurp
from donkey.formats.header import VALUE, YEAR, named
from donkey.guessing.draft import Key, Line
from donkey.guessing.survey import job_of

LONGEST_LINE = 2_000
PASSED_ON = ("filename", "encoding", "skip_lines", "skip_footer")
RULE = re.compile(r"[-=+| ]+")

Span = tuple[int, int]


def width_keys(values: Mapping[str, str]) -> list[Line]:
    """A width for each column, or nothing if the file is no such table."""
    keys = {f"input.{key}": values[f"input.{key}"] for key in PASSED_ON if f"input.{key}" in values}
    keys |= {"input.width.line": str(LONGEST_LINE), "input.header": "false", "input.trim": "false"}
    top, filled, padded = "", np.zeros(LONGEST_LINE, bool), np.zeros(LONGEST_LINE, bool)
    with slurp(job_of({**keys, "output.filename": "-"}).slurper) as stream:
        for batch in stream:
            lines = batch.rows.to_series().drop_nulls()
            if not top:
                top, lines = lines[0], lines.slice(1)
                if not re.search(r"\S +\S", top):
                    return []
                lines = lines.slice(1) if len(lines) and RULE.fullmatch(lines[0]) else lines
            _mark(lines, filled, padded)
    below = filled.copy()
    _mark(pl.Series([top]), filled, padded)
    spans = [m.span() for m in re.finditer(b"\x01+", filled.tobytes())]
    cells = [top[start:end].strip() for start, end in spans]
    has_header = values.get("input.header", "").lower() != "false" and not any(
        VALUE.fullmatch(cell) and not YEAR.fullmatch(cell) for cell in cells
    )
    if has_header:
        spans = _named_spans(spans, top, [bool(below[start:end].any()) for start, end in spans])
    cells = [top[start:end].strip() for start, end in spans]
    # One space that no line widens may as well stand between two words of one value.
    clear = all(padded[max(end - 1, 0) : start].any() for (_, end), (start, _) in pairwise(spans))
    if len(spans) < 2 or not below.any() or not clear or any("  " in cell for cell in cells):
        return []
    names = named(cells if has_header else [None] * len(cells))
    edges = [0, *(start for start, _ in spans[1:]), spans[-1][1]]
    widths = [end - start for start, end in pairwise(edges)]
    return [
        "Each column has a fixed width.",
        Key("input.header", str(has_header).lower()),
        *(Key(f"input.width.{n}", str(width)) for n, width in zip(names, widths, strict=True)),
    ]


def _mark(lines: pl.Series, filled: "np.ndarray", padded: "np.ndarray") -> None:
    """Note where any line has a character, and where any starts two spaces with more after them."""
    if lines.is_empty():
        return
    lines = lines.str.strip_chars_end()
    width = int(lines.str.len_chars().max()) + 1  # type: ignore[arg-type]
    text: str = lines.str.pad_end(width, "\n").str.join().item()
    encoding, unit = ("ascii", np.uint8) if text.isascii() else ("utf-32-le", np.uint32)
    grid = np.frombuffer(text.encode(encoding), unit).reshape(-1, width)
    spaces = grid == ord(" ")
    filled[: width - 1] |= (~spaces & (grid != ord("\n"))).any(axis=0)[:-1]
    padded[: width - 1] |= (spaces[:, :-1] & spaces[:, 1:]).any(axis=0)


def _named_spans(spans: list[Span], top: str, used: list[bool]) -> list[Span]:
    """A span with no name, or with only the next word of a name, belongs to the one before it."""
    joined: list[Span] = []
    for (start, end), has_values in zip(spans, used, strict=True):
        name = top[start:end].strip()
        if joined and (not name or (not has_values and top[start - 2 : start - 1].strip())):
            start = joined.pop()[0]
        joined.append((start, end))
    return joined
