"""Proving a block well-formed with bit masks, which also gives its records and their widths.

Polars parses fast but forgives too much. It is only ever given records that were proved here.
Odd ones are first rewritten in the regular form.
"""

import re
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from donkey.formats.csv import bits
from donkey.formats.csv.bits import Bits, Bytes, Offsets
from donkey.formats.csv.dialect import Dialect
from donkey.formats.csv.grammar import Kind, grammar_of
from donkey.formats.table_text import whole_lines

TAB, LF, CR, SPACE = b"\t\n\r "


@dataclass(frozen=True)
class Records:
    """The whole records at the start of a block, in a form that Polars reads rightly."""

    text: Bytes
    dialect: Dialect
    """That of `text`."""
    bounds: Offsets
    """Where each record starts in `text`, and where the last ends."""
    widths: Offsets
    empty: NDArray[np.bool_]
    starts: Offsets
    """Where each record starts in the block as it was read."""
    size: int
    """How many of the block's bytes they cover."""
    lines: int
    broken: tuple[int, ...] = ()
    """Where the records start whose quotes make no sense. `text` lacks them."""
    comments: tuple[int, ...] = ()


def scan(block: bytes, dialect: Dialect) -> Records | None:
    """The block's records, or None if a quote stands anywhere but around a cell or doubled."""
    data = np.frombuffer(block, np.uint8)
    delimiters, feeds = bits.find(data, ord(dialect.delimiter), LF)
    returns = bits.find(data, CR)[0] if CR in block else None
    line_ends = _line_ends(feeds, returns)
    ends, breaks = line_ends, feeds if returns is None else feeds | returns

    quotes = inside = None
    if dialect.quote and ord(dialect.quote) in block:
        (quotes,) = bits.find(data, ord(dialect.quote))
        inside = bits.between(quotes)
        delimiters, ends = delimiters & ~inside, ends & ~inside
    bounds = np.concatenate(([0], bits.positions(ends) + 1))
    size = int(bounds[-1])
    lines = int(bits.count_before(line_ends, bounds[-1:])[0])

    if dialect.spaced:
        gaps = bits.find(data, SPACE)[0]
        first_gaps = gaps & bits.after(delimiters)
        if (gaps & bits.after(first_gaps)).any():
            return None
        closed = scan(bits.without(data, first_gaps).tobytes(), replace(dialect, spaced=False))
        return closed and replace(closed, starts=bounds[:-1], size=size)
    if quotes is not None and inside is not None:
        borders = delimiters | breaks | quotes
        bits.add(borders, len(data))
        may_open = bits.after(borders)
        bits.add(may_open, 0)
        if (quotes & ~(inside & may_open | ~inside & bits.before(borders))).any():
            return None
    if returns is not None and (lone_returns := ends & returns).any():
        data = data.copy()
        data[bits.positions(lone_returns)] = LF
    widths = np.diff(bits.count_before(delimiters, bounds)) + 1
    empty = _empty(data, bounds, ord(dialect.delimiter), delimiters | breaks)
    return Records(data, dialect, bounds, widths, empty, bounds[:-1], size, lines)


def lines_before(block: bytes, offsets: Offsets) -> Offsets:
    """How many physical lines end before each offset."""
    return bits.count_before(
        _line_ends(*bits.find(np.frombuffer(block, np.uint8), LF, CR)), offsets
    )


def _line_ends(feeds: Bits, returns: Bits | None) -> Bits:
    return feeds if returns is None else feeds | returns & ~bits.before(feeds)


def _empty(data: Bytes, bounds: Offsets, delimiter: int, marks: Bits) -> NDArray[np.bool_]:
    """Which records hold nothing but delimiters and white space."""
    first = data[bounds[:-1]]
    suspects: NDArray[np.bool_] = (first <= SPACE) | (first == delimiter)
    if not suspects.any():
        return suspects
    spaces, tabs = bits.find(data, SPACE, TAB)
    empty: NDArray[np.bool_] = np.diff(bits.count_before(~(marks | spaces | tabs), bounds)) == 0
    return empty


def split_records(block: bytes, dialect: Dialect, *, last: bool) -> Records:
    """The whole records at the start of a block. The `last` of a file ends with a line end."""
    records = scan(block, dialect) if _may_be_regular(block, dialect) else None
    if records and (records.size == len(block) or not last):
        return records
    return _rewrite_odd_records(whole_lines(block), dialect, last=last)


def _may_be_regular(block: bytes, dialect: Dialect) -> bool:
    if not dialect.is_bytewise or (dialect.escape and dialect.escape.encode() in block):
        return False
    mark = dialect.comment.encode()
    return not (mark and re.search(rb"%b(?<![^\r\n]%b)" % ((re.escape(mark),) * 2), block))


def _rewrite_odd_records(block: bytes, dialect: Dialect, *, last: bool) -> Records:
    grammar = grammar_of(dialect)
    regular = Dialect(dialect.delimiter if dialect.is_bytewise else "\x1f", dialect.quote or '"')
    delimiter, quote = regular.delimiter.encode(), regular.quote.encode()
    pieces: list[bytes] = []
    origins: list[int] = []
    left_out: dict[Kind, list[int]] = {Kind.BROKEN: [], Kind.COMMENT: []}
    start = 0
    while True:
        if (end := grammar.end_of_regular(block, start)) > start:
            pieces.append(block[start:end])
            origins.append(start)
        start = end
        if not (found := grammar.next_record(block, start, last=last)):
            break
        kind, end = found
        if kind is Kind.RECORD:
            record = block[start:end]
            cells = [
                b"" if cell is None else quote + cell.replace(quote, quote * 2) + quote
                for cell in grammar.cells(record)
            ]
            is_empty = not record.replace(dialect.delimiter.encode(), b"").strip(b" \t\r\n")
            pieces.append(b" \n" if is_empty else delimiter.join(cells) + b"\n")
            origins.append(start)
        else:
            left_out[kind].append(start)
        start = end

    records = scan(b"".join(pieces), regular)
    assert records
    piece_starts = np.cumsum([0, *map(len, pieces)])[:-1]
    piece = np.searchsorted(piece_starts, records.starts, "right") - 1
    return replace(
        records,
        starts=records.starts + (np.array(origins, np.int64) - piece_starts)[piece],
        size=start,
        lines=int(lines_before(block, np.array([start]))[0]),
        broken=tuple(left_out[Kind.BROKEN]),
        comments=tuple(left_out[Kind.COMMENT]),
    )
