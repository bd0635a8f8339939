"""Cutting any block into records: odd ones are first rewritten in the regular form."""

import re
from dataclasses import replace

import numpy as np

from donkey.formats.csv.dialect import Dialect
from donkey.formats.csv.grammar import Kind, grammar_of, start_of_line
from donkey.formats.csv.scanning import Records, lines_before, scan


def cut(block: bytes, dialect: Dialect, *, last: bool) -> Records:
    """The whole records at the start of a block. The `last` of a file ends with a line end."""
    records = scan(block, dialect) if _may_be_regular(block, dialect) else None
    if records and (records.size == len(block) or not last):
        return records
    return _mended(whole_lines(block), dialect, last=last)


def whole_lines(text: bytes) -> bytes:
    return text[: start_of_line(text, 0, len(text))]


def _may_be_regular(block: bytes, dialect: Dialect) -> bool:
    if not dialect.is_bytewise or (dialect.escape and dialect.escape.encode() in block):
        return False
    mark = dialect.comment.encode()
    return not (mark and re.search(rb"%b(?<![^\r\n]%b)" % ((re.escape(mark),) * 2), block))


def _mended(block: bytes, dialect: Dialect, *, last: bool) -> Records:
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
