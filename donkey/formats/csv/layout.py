"""Finding a file's delimiter and header in its first bytes."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field

from donkey.core.errors import DataError, shown
from donkey.formats import header, signs
from donkey.formats.csv.dialect import USUAL_DELIMITERS, CsvKeys, Dialect, delimiter_of
from donkey.formats.csv.faults import broken_quotes, one_column_hint
from donkey.formats.csv.grammar import LINE, Kind, grammar_of
from donkey.formats.signs import Cells, extent

SAMPLE_BYTES = 1 << 16
FEWEST_SAMPLE_ROWS = 8
LONGEST_GAP = 1 << 12
"""So many bytes of empty rows end the sample: a saved sheet may hold a million of them."""
NUMBER_WITH_COMMA = re.compile(r"-?[\d.]+(,\d+)?")
STATED_DELIMITER = re.compile(rb'("?)sep=([^\w\r\n"])\1[,;\t ]*(?:\r\n?|\n)', re.IGNORECASE)


@dataclass(frozen=True)
class Layout:
    """What was found out about a file. Files of equal layouts can be parsed as one."""

    dialect: Dialect
    names: tuple[str, ...]
    padding: int = 0
    """How many empty cells end each row, as when a delimiter ends each line."""
    header_line: int = field(default=1, compare=False)
    """The line of the header or, where there is none, of the first row."""
    titled: bool = field(default=False, compare=False)
    """Whether a title was found above the header."""
    like_a_row: bool = field(default=False, compare=False)
    """Whether the header looks like the rows below it."""
    size: int = field(default=0, compare=False)
    """How many bytes stand before the rows."""


@dataclass(frozen=True)
class _Row:
    cells: Cells
    start: int
    end: int
    broken: bool


@dataclass(frozen=True)
class _Reading:
    """The first rows as one delimiter would have them."""

    dialect: Dialect
    rows: Sequence[_Row]
    header: header.Header

    @property
    def top(self) -> _Row:
        return self.rows[self.header.rival or self.header.at]

    @property
    def body(self) -> list[Cells]:
        below = [row for row in self.rows if row.start > self.top.start]
        return [row.cells for row in below if extent(row.cells)]

    def merit(self) -> tuple[bool, bool, int, float]:
        """Rows that fit count most, and then skipping no line."""
        width, body = len(self.top.cells), self.body
        least = extent(self.top.cells)
        fitting = sum(len(row) >= least and extent(row) <= width for row in body)
        fit = fitting / len(body) if body else float(self.top is self.rows[0])
        return fit == 1, fit > 0.5, -self.top.start, fit


def find_layout(
    head: bytes, keys: CsvKeys, source: str, *, usual: str = ",", whole: bool = True
) -> Layout | None:
    """The layout of a file whose lines after `skip_lines` start with `head`.

    None if it holds no row, or if it is not the `whole` file and more is needed.
    `usual` is the delimiter that the file's name or the decimal mark suggests.
    """
    stated, start = delimiter_of(keys.delimiter, keys.prefix), 0
    if line := STATED_DELIMITER.match(head):
        stated, start = stated or line[2].decode(), line.end()
    others = [d for d in USUAL_DELIMITERS if d != usual and d not in (keys.quote, keys.escape)]
    delimiters = [stated] if stated else [usual, *(d for d in others if d.encode() in head)]
    readings = [r for d in delimiters if (r := _read(head, start, keys, d, whole=whole))]
    if not readings or readings[0].dialect.delimiter != delimiters[0]:
        return None
    reading = _best(readings, keys, source)
    top = reading.rows[reading.header.at]

    def line_of(row: _Row) -> int:
        return (keys.skip_lines or 0) + len(LINE.findall(head, 0, row.start)) + 1

    if reading.header.rival:
        error = header.in_doubt(source, line_of(top), line_of(reading.top), keys.prefix)
        if len(top.cells) == 1 < len(reading.top.cells):
            error.add_hint(one_column_hint(reading.dialect.delimiter, keys))
        raise error
    header.check_width(top.cells, source)
    if keys.header:
        _check_header(head[top.start : top.end], top, f"{source}, line {line_of(top)}", keys)
    body = reading.body if keys.header else [top.cells, *reading.body]
    width, padding = _width_and_padding(top.cells, body, keys)
    return Layout(
        keys.dialect(reading.dialect.delimiter, spaced=_is_spaced(head, reading)),
        tuple(keys.column_names(top.cells[:width], source)),
        padding,
        line_of(top),
        titled=any(extent(row.cells) for row in reading.rows[: reading.header.at]),
        like_a_row=keys.header
        and keys.skip_lines is None
        and signs.is_like_the_rows(top.cells, body),
        size=top.end if keys.header else start,
    )


def _read(
    head: bytes, start: int, keys: CsvKeys, delimiter: str, *, whole: bool
) -> _Reading | None:
    grammar = grammar_of(keys.dialect(delimiter))
    rows: list[_Row] = []
    used = 0
    for kind, begin, end in grammar.records(head, start, last=whole):
        if kind is Kind.COMMENT:
            continue
        record = head[begin:end]
        cells = grammar.cells(record) if kind is Kind.RECORD else [record]
        texts = [None if cell is None else cell.decode() for cell in cells]
        is_used = bool(extent(texts)) or len(cells) > header.MOST_COLUMNS
        if is_used or (rows and extent(rows[-1].cells)):
            rows.append(_Row(texts, begin, end, kind is Kind.BROKEN))
        used += is_used
        if used >= (header.SAMPLE_ROWS if end < SAMPLE_BYTES else FEWEST_SAMPLE_ROWS):
            break
        if len(cells) > header.MOST_COLUMNS or (rows and begin > rows[-1].end + LONGEST_GAP):
            break
    if not rows:
        return None
    may_have_title = keys.header and keys.skip_lines is None
    found = header.find_header([row.cells for row in rows]) if may_have_title else None
    return _Reading(grammar.dialect, rows, found or header.Header(0))


def _best(readings: Sequence[_Reading], keys: CsvKeys, source: str) -> _Reading:
    """The first reading is the usual one, which stands unless another makes a table."""
    usual = readings[0]
    suggested = usual.dialect.delimiter != ","
    if suggested and not keys.header and all(_are_numbers(row.cells) for row in usual.rows):
        return usual
    tables = [r for r in readings if len(r.top.cells) > 1]
    tables = [r for r in tables if r is usual or keys.header or r.merit()[1]]
    if len(tables) < 2:
        return tables[0] if tables else usual
    merits = [reading.merit() for reading in tables]
    best = [r for r, merit in zip(tables, merits, strict=True) if merit == max(merits)]
    if len(best) == 1 or (best[0] is usual and suggested):
        return best[0]
    for reading in best:
        if all(_outweighs(reading, other) for other in best if other is not reading):
            return reading
    one, other = (shown(reading.dialect.delimiter) for reading in best[:2])
    raise DataError(
        f"{source}: the delimiter may be {one} or {other}", f"Set {keys.prefix}.delimiter"
    )


def _are_numbers(cells: Cells) -> bool:
    return all(map(NUMBER_WITH_COMMA.fullmatch, signs.filled(cells)))


def _outweighs(one: _Reading, other: _Reading) -> bool:
    """Of two delimiters that fit alike, whether the first is plainly the one."""
    mine, theirs = one.dialect.delimiter, other.dialect.delimiter
    if "\t" in (mine, theirs):
        return mine == "\t"  # Nobody types a tab into a name and into each row.
    if len(one.top.cells) <= len(other.top.cells):
        return False
    if mine == ",":
        return not _has_commas_as_text(other)
    return theirs == "," and _has_commas_as_text(one)


def _has_commas_as_text(reading: _Reading) -> bool:
    """Whether its commas read as punctuation in a name, or as decimal marks."""
    texts = (text for row in reading.body for text in signs.filled(row))
    in_a_name = any(", " in name for name in signs.filled(reading.top.cells))
    return in_a_name or any("," in text and _are_numbers([text]) for text in texts)


def _check_header(text: bytes, row: _Row, place: str, keys: CsvKeys) -> None:
    if b"\0" in text:
        raise DataError(
            f"{place}: the header holds a NUL byte, so this is not {keys.encoding} text",
            f"If it is text, set {keys.prefix}.encoding to its own, such as utf-16-le.",
        )
    if row.broken:
        fault = broken_quotes(text.decode(), keys)
        raise DataError(f"{place}: {fault.reason}", fault.hint)


def _width_and_padding(top: Cells, body: Sequence[Cells], keys: CsvKeys) -> tuple[int, int]:
    """Columns at the end that have neither a name nor a value are only padding."""
    lengths = Counter(map(len, body))
    usual = max(lengths, key=lambda length: (lengths[length], length == len(top)), default=len(top))
    used = max((extent(row) for row in body if len(row) == usual), default=0)
    if keys.header:
        width = max(extent(top), min(used, len(top)))
        width = len(keys.columns) if width < len(keys.columns) <= len(top) else width
    else:
        width = len(keys.columns) or len(top)
    # Where only the rows are padded, all must be: one long row may hold a stray delimiter.
    padded = (keys.header and usual <= len(top)) or (len(lengths) == 1 and len(body) > 1)
    if padded and used <= width <= usual:
        return width, usual - width
    return width, len(top) - width if keys.header else 0


def _is_spaced(head: bytes, reading: _Reading) -> bool:
    """Whether a space follows each delimiter, in the header and in most rows.

    A quoted cell may do without it.
    """
    delimiter = reading.dialect.delimiter.encode()
    mark = reading.dialect.quote.encode() or b'"'
    quote = re.escape(mark)

    def bare(row: _Row) -> bytes:
        text = re.sub(b"%b[^%b]*%b" % (quote, quote, quote), mark, head[row.start : row.end])
        return text.rstrip(b"\r\n").rstrip(delimiter).replace(delimiter + mark, b"")

    rows = [bare(row) for row in reading.rows[reading.header.at :] if extent(row.cells) > 1]
    spaced = [row.count(delimiter + b" ") == row.count(delimiter) for row in rows]
    return bool(rows) and delimiter in rows[0] and spaced[0] and sum(spaced) * 2 > len(rows)
