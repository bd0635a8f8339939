"""Finding a file's delimiter and header in its first bytes."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

import numpy as np

from donkey.core.batch import BadRow
from donkey.core.errors import DataError, quote_value
from donkey.formats.csv.dialect import (
    USUAL_DELIMITERS,
    CsvKeys,
    Dialect,
    delimiter_of,
    one_column_hint,
    quote_fault,
    spelt_delimiter,
)
from donkey.formats.csv.grammar import Kind, grammar_of
from donkey.formats.csv.scanning import CR, Records, split_records
from donkey.formats.table_text import BLOCK_BYTES, LINE
from donkey.sniffing import header
from donkey.sniffing.cells import SAMPLE_ROWS, Cells, extent, filled_cells, holds_data, is_prose
from donkey.sniffing.repeats import Repeats
from donkey.sniffing.title import HeaderRow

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
    text_in_quotes: tuple[str, ...] = ()
    """The spellings of null that are text when quoted."""
    repeats: Repeats = field(default_factory=Repeats)
    header_line: int = field(default=1, compare=False)
    """The line of the header or, where there is none, of the first row."""
    titled: bool = field(default=False, compare=False)
    """Whether a title was found above the header."""
    units: BadRow | None = field(default=None, compare=False)
    """The row under the header, if it may belong to it. It is not among the rows."""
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
    header: HeaderRow

    @property
    def top(self) -> _Row:
        return self.rows[self.header.rival or self.header.at]

    @property
    def body(self) -> list[Cells]:
        below = [row for row in self.rows if row.start > self.top.start]
        return [row.cells for row in below if extent(row.cells)]

    @property
    def is_of_numbers(self) -> bool:
        """Whether its commas may all be decimal marks."""
        return all(_are_numbers(row.cells) for row in self.rows)

    def merit(self) -> tuple[bool, bool, int, float]:
        """Rows that fit count most, and then skipping no line."""
        width, body = len(self.top.cells), self.body
        least = extent(self.top.cells)
        regular_rows = sum(len(row) >= least and extent(row) <= width for row in body)
        fit = regular_rows / len(body) if body else float(self.top is self.rows[0])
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
    first = stated or usual
    if not (reading := _read(head, start, keys, first, whole=whole)):
        return None
    others = (
        found
        for mark in USUAL_DELIMITERS
        if mark not in (first, keys.quote, keys.escape) and mark.encode() in head
        if (found := _read(head, start, keys, mark, whole=whole))
    )
    if not stated:
        reading = _best([reading, *others], keys, source)
    elif len(reading.top.cells) == 1 and len(keys.columns) != 1 and not reading.is_of_numbers:
        _check_stated(stated, others, keys, source)
    return _layout(head, start, reading, keys, source)


def _layout(head: bytes, start: int, reading: _Reading, keys: CsvKeys, source: str) -> Layout:
    rows, at = reading.rows, reading.header.at
    top, cells = rows[at], [row.cells for row in rows]

    def line_of(place: int) -> int:
        return (keys.skip_lines or 0) + len(LINE.findall(head, 0, rows[place].start)) + 1

    header.check_width(top.cells, source)
    if keys.has_header and not reading.header.rival:
        _check_header(head[top.start : top.end], top, f"{source}, line {line_of(at)}", keys)
    try:
        heading = header.read_header(cells, reading.header, keys, source, line_of)
    except DataError as error:
        if len(top.cells) == 1 < len(reading.top.cells):
            error.add_hint(one_column_hint(reading.dialect.delimiter, keys))
        raise
    size, units = rows[heading.body - 1].end if keys.has_header else start, None
    if heading.units:
        place, fault = heading.units
        size = rows[place].end
        text = head[rows[place].start : size].rstrip(b"\r\n").decode()
        units = BadRow(0, source, "line", line_of(place), text, fault)
    body = [row for row in cells[heading.body :] if extent(row) and row != top.cells]
    lengths = Counter(map(len, body))
    if len(body) > SAMPLE_ROWS // 2 and len(head) > rows[-1].end:
        records = split_records(head[size : size + BLOCK_BYTES], reading.dialect, last=False)
        widths, counts = np.unique(records.widths[~records.empty], return_counts=True)
        lengths = Counter(dict(zip(widths.tolist(), counts.tolist(), strict=True))) or lengths
        body += _widest_row(records, heading.cells)
    width, padding = _width_and_padding(heading.cells, body, lengths, keys)
    return Layout(
        keys.dialect(reading.dialect.delimiter, spaced=_is_spaced(head, reading)),
        tuple(header.name_columns(heading.cells[:width], keys, source)),
        padding,
        repeats=heading.repeats,
        header_line=line_of(at),
        titled=any(map(extent, cells[:at])),
        units=units,
        size=size,
    )


def _widest_row(records: Records, top: Cells) -> list[Cells]:
    """The row that fills the most of the unnamed columns at the header's end, if any does."""
    if not (unnamed := len(top) - extent(top)):
        return []
    delimiter, ends = records.dialect.delimiter, records.bounds[1:] - 1
    ends -= records.text[ends - 1] == CR
    is_padded = np.ones(len(ends), np.bool_)
    for back in range(1, unnamed + 1):
        is_padded &= records.text.take(ends - back, mode="clip") == ord(delimiter)
    grammar, bounds = grammar_of(records.dialect), records.bounds
    others = np.flatnonzero(~is_padded & (records.widths == len(top)))[:SAMPLE_ROWS]
    texts = (records.text[bounds[at] : bounds[at + 1]].tobytes() for at in others)
    rows = ([(cell or b"").decode() for cell in grammar.cells(text)] for text in texts)
    return [*sorted(rows, key=extent)[-1:]]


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
        if used >= (SAMPLE_ROWS if end < SAMPLE_BYTES else FEWEST_SAMPLE_ROWS):
            break
        if len(cells) > header.MOST_COLUMNS or (rows and begin > rows[-1].end + LONGEST_GAP):
            break
    if not rows:
        return None
    return _Reading(grammar.dialect, rows, header.locate_header([row.cells for row in rows], keys))


def _check_stated(stated: str, others: Iterable[_Reading], keys: CsvKeys, source: str) -> None:
    """Refuse a delimiter that leaves one column, where another makes a table."""
    for other in others:
        top, mark = other.top.cells, other.dialect.delimiter
        is_table = len(top) > 1 and other.body and other.merit()[1] and not other.header.rival
        if is_table and not _may_be_lines_of_text(other, keys):
            raise DataError(
                f"{source}: the delimiter {quote_value(stated)} gives one column,"
                f" but {quote_value(mark)} gives {len(top)}",
                f"Set {keys.prefix}.delimiter={spelt_delimiter(mark)}",
                f"If the file has one column, name it in {keys.prefix}.columns",
            )


def _may_be_lines_of_text(reading: _Reading, keys: CsvKeys) -> bool:
    """Whether the job asks for bare lines, or the commas are punctuation, as in `Last, First`."""
    if not (keys.has_header or reading.dialect.quote):
        return True
    if reading.dialect.delimiter != "," or not is_prose(reading.top.cells):
        return False
    spaced_values = (is_prose(row) and holds_data(row) for row in reading.body)
    return not (keys.has_header and all(spaced_values))


def _best(readings: Sequence[_Reading], keys: CsvKeys, source: str) -> _Reading:
    """The first reading is the usual one, which stands unless another makes a table."""
    usual = readings[0]
    suggested = usual.dialect.delimiter != ","
    if suggested and not keys.has_header and usual.is_of_numbers:
        return usual
    tables = [r for r in readings if len(r.top.cells) > 1]
    tables = [r for r in tables if r is usual or keys.has_header or r.merit()[1]]
    if len(tables) < 2:
        return tables[0] if tables else usual
    merits = [reading.merit() for reading in tables]
    best = [r for r, merit in zip(tables, merits, strict=True) if merit == max(merits)]
    if len(best) == 1 or (best[0] is usual and suggested):
        return best[0]
    for reading in best:
        if all(_outweighs(reading, other) for other in best if other is not reading):
            return reading
    one, other = (quote_value(reading.dialect.delimiter) for reading in best[:2])
    raise DataError(
        f"{source}: the delimiter may be {one} or {other}", f"Set {keys.prefix}.delimiter"
    )


def _are_numbers(cells: Cells) -> bool:
    return all(map(NUMBER_WITH_COMMA.fullmatch, filled_cells(cells)))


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
    texts = (text for row in reading.body for text in filled_cells(row))
    in_a_name = any(", " in name for name in filled_cells(reading.top.cells))
    return in_a_name or any("," in text and _are_numbers([text]) for text in texts)


def _check_header(text: bytes, row: _Row, place: str, keys: CsvKeys) -> None:
    if b"\0" in text:
        raise DataError(
            f"{place}: the header holds a NUL byte, so this is not {keys.encoding} text",
            f"If it is text, set {keys.prefix}.encoding to its own, such as utf-16-le.",
        )
    if row.broken:
        fault = quote_fault(text.decode(), keys)
        raise DataError(f"{place}: {fault.reason}", fault.hint)


def _width_and_padding(
    top: Cells, body: Sequence[Cells], lengths: Counter[int], keys: CsvKeys
) -> tuple[int, int]:
    """Columns at the end that have neither a name nor a value are only padding."""
    usual = max(lengths, key=lambda length: (lengths[length], length == len(top)), default=len(top))
    used = max((extent(row) for row in body if len(row) == usual), default=0)
    if keys.has_header:
        width = max(extent(top), min(used, len(top)))
        width = len(keys.columns) if width < len(keys.columns) <= len(top) else width
    else:
        width = len(keys.columns) or len(top)
    # Where only the rows are padded, most must be: one long row may hold a stray delimiter.
    are_most = lengths[usual] > max(lengths.total() / 2, 1)
    padded = (keys.has_header and usual <= len(top)) or are_most
    if padded and used <= width <= usual:
        return width, usual - width
    return width, len(top) - width if keys.has_header else 0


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

    def has_spaces(row: bytes) -> bool:
        return row.count(delimiter + b" ") == row.count(delimiter)

    rows = (bare(row) for row in reading.rows[reading.header.at :] if extent(row.cells) > 1)
    top = next(rows, b"")
    if delimiter not in top or not has_spaces(top):
        return False
    spaced = [True, *map(has_spaces, rows)]
    return sum(spaced) * 2 > len(spaced)
