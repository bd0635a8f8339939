"""The rows of a result as MySQL sends them, decoded many at a time.

Each row is a packet: three bytes of length, one that counts the packets, and then the cells. Each
cell is its length, and then its text.
"""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from struct import Struct
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray
from pymysql import err

from donkey.sql.databases.cells import delimited
from donkey.sql.databases.mysql_catalog import BIT, column_of
from donkey.sql.queries import Cells

Octets = NDArray[np.uint8]
Places = NDArray[np.intp]

HEADER = 4
CONTINUED = 0xFFFFFF
"""A packet of this length goes on in the next."""
NULL, END, ERROR = 0xFB, 0xFE, 0xFF
LONGER_LENGTHS = {0xFC: 2, 0xFD: 3, 0xFE: 8}
"""A cell's first byte is its length, or says how many bytes give that."""
SHORTEST_HUGE_ROW = 9
ROW_MARK, CELL_MARK, RETURN, FILLER = b"\x1e\x1f\r0"
_header_and_first_byte = Struct("<IB").unpack_from


def find_rows(data: bytearray, at: int) -> tuple[Places, int, bool]:
    """Where each whole packet from `at` on starts, where they end, and whether the result does."""
    chained, at = _chain(np.frombuffer(data, np.uint8), at)
    starts, ended = [], False
    while at + HEADER < len(data):
        header, first = _header_and_first_byte(data, at)
        length = header & CONTINUED
        end = at + HEADER + length
        if length == CONTINUED:
            end = _joined(data, end)
        if end > len(data):
            break
        if first == ERROR:
            err.raise_mysql_exception(bytes(data[at + HEADER : end]))
        if ended := first == END and length < SHORTEST_HUGE_ROW:
            break
        starts.append(at)
        at = end
    return np.concatenate([chained, np.array(starts, np.intp)]), at, ended


def _chain(octets: Octets, at: int) -> tuple[Places, int]:
    """Guess where short packets start, and keep the guesses while each leads to the next.

    A packet that another follows is a row, since nothing follows the result's end or an error.
    """
    if octets[at + 2 : at + 3].any():
        # A long row would be searched again with each piece of it that arrives.
        return np.empty(0, np.intp), at
    starts = np.flatnonzero(octets[at + 2 : -1] == 0) + at
    ends = starts + HEADER + octets[starts] + octets[starts + 1].astype(np.intp) * 256
    within = ends + HEADER <= len(octets)
    starts, ends = starts[within], ends[within]
    counted = octets[ends + 3] == octets[starts + 3] + 1
    starts, ends = starts[counted], ends[counted]
    reached = np.zeros(len(octets) - at + 1, bool)
    reached[0] = reached[ends - at] = True
    likely = reached[starts - at]
    starts, ends = starts[likely], np.concatenate([[at], ends[likely]])
    proven = np.append(starts == ends[:-1], False).argmin()
    return starts[:proven], int(ends[proven])


def _joined(data: bytearray, end: int) -> int:
    """Once all packets of a long row have come, cut out the headers within it. Gives its end."""
    headers, length = [], CONTINUED
    while length == CONTINUED:
        headers.append(end)
        length = int.from_bytes(data[end : end + HEADER - 1], "little")
        end += HEADER + length
    if end > len(data):
        return end
    for header in reversed(headers):
        del data[header : header + HEADER]
    return end - HEADER * len(headers)


def parsed(data: bytearray, starts: Places, fields: Sequence[Any]) -> Cells:
    """The columns of whole packets. `fields` is PyMySQL's description of them."""
    spans = list(_spans(np.frombuffer(data, np.uint8), starts, len(fields)))
    return _as_delimited(data, starts, spans, fields) or _sliced(data, spans, fields), {}


Span = tuple[Places, Places, NDArray[np.bool_]]
"""Where each cell of a column starts, how long it is, and whether it is null."""


def _spans(octets: Octets, starts: Places, width: int) -> Iterator[Span]:
    at = starts + HEADER
    for _ in range(width):
        first = octets[at]
        at = at + 1
        lengths = np.where(first < NULL, first, 0).astype(np.intp)
        for mark, count in LONGER_LENGTHS.items() if first.max() > NULL else ():
            longer = np.flatnonzero(first == mark)
            lengths[longer] = octets[at[longer, None] + np.arange(count)] @ 256 ** np.arange(count)
            at[longer] += count
        yield at, lengths, first == NULL
        at = at + lengths


def _as_delimited(
    data: bytearray, starts: Places, spans: Sequence[Span], fields: Sequence[Any]
) -> list[pl.Series] | None:
    """Where each length is one byte, a mark in its place makes text that Polars reads at once."""
    dtypes = [column_of(field).dtype for field in fields]
    has_bytes = pl.Binary in dtypes or any(field.type_code == BIT for field in fields)
    if has_bytes or any(lengths.max() >= NULL for _, lengths, _ in spans):
        return None
    text = data + bytes([ROW_MARK])
    octets = np.frombuffer(text, np.uint8)
    for place, mark in enumerate((ROW_MARK, FILLER, FILLER, FILLER)):
        octets[starts + place] = mark
    for at, _, _ in spans:
        octets[at - 1] = CELL_MARK
    marks = np.count_nonzero(octets == CELL_MARK) + np.count_nonzero(octets == ROW_MARK)
    if marks != len(starts) * (len(spans) + 1) + 1 or RETURN in text:
        return None
    with suppress(pl.exceptions.ComputeError):
        options = {"separator": chr(CELL_MARK), "eol_char": chr(ROW_MARK)}
        _, *columns = delimited(octets[1:].tobytes(), [pl.String(), *dtypes], **options)
        return [
            cells.set(pl.Series(nulls), None) if nulls.any() else cells
            for cells, (_, _, nulls) in zip(columns, spans, strict=True)
        ]
    return None


def _sliced(data: bytearray, spans: Sequence[Span], fields: Sequence[Any]) -> list[pl.Series]:
    # Each row gets a view of the same bytes, where a literal would be copied for each column.
    whole = pl.Series([bytes(data)]).new_from_index(0, len(spans[0][0]))
    columns = []
    for (at, lengths, nulls), field in zip(spans, fields, strict=True):
        cells: pl.Expr = pl.when("held").then(
            pl.col("data").bin.slice(pl.col("at"), pl.col("length"))
        )
        if field.type_code == BIT:
            cells = cells.bin.encode("hex").str.to_integer(base=16, dtype=pl.UInt64)
        elif (dtype := column_of(field).dtype) != pl.Binary:
            cells = cells.cast(pl.String).cast(dtype if dtype == pl.Float64 else pl.String)
        places = pl.DataFrame({"data": whole, "at": at, "length": lengths, "held": ~nulls})
        columns.append(places.select(cells).to_series())
    return columns
