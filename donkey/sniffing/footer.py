"""A total and closing notes under a table. Neither can be proved, so each is a bad row."""

import re
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence, Sized
from dataclasses import dataclass
from itertools import dropwhile, islice, takewhile
from typing import TypeVar

from donkey.core.batch import Fault
from donkey.core.errors import DataError
from donkey.sniffing import cells
from donkey.sniffing.cells import Cells, extent, filled_cells
from donkey.sniffing.keys import RowKeys
from donkey.types.reader import TOTAL

Chunk = TypeVar("Chunk", bound=Sized)

MOST_FOOTER_LINES = 50
MOST_HELD = 64 << 20
"""Bytes or rows that are held back for a footer."""
TOTAL_OF = re.compile(
    r"(.+ (sub)?totals?|(grand )?totals? (\(.*\)|(for|of|in|all) .+|amount|sum|sales|revenue|costs?"
    r"|income|expenses|value|due|paid|balance|count|rows|records|items|orders|transactions)):?",
    re.IGNORECASE,
)
TOTAL_FIRST = re.compile(r"(grand )?totals? .+", re.IGNORECASE)
BESIDE_A_TOTAL = re.compile(r"\d+ \w+|all", re.IGNORECASE)
NOTE = re.compile(
    r"((data )?sources?|(foot)?notes?|n\.?b\.?|quelle|fuente|disclaimer) ?\d* ?:|(foot)?notes$"
    r"|(report |last )?(generated|exported|printed|updated)( on| at| by|:| \d)"
    r"|\W*end of (report|file|data|list)|page \d+ of|\(?\d+ (row|record)\(?s?\b"
    r"|(data )?as (of|at) ?[:\d]|©|copyright .*\d{4}|\*+ \w|\*+\w+ \w|# ",
    re.IGNORECASE,
)
FOOTNOTE = re.compile(r"[(\[]?\d[.)\]] \w")
LONG_SENTENCE = re.compile(r"(\S+ ){4,}[a-z]{3,}\.")


@dataclass(frozen=True)
class FilledRow:
    cells: Cells
    apart: bool = False
    """Whether an empty row stands right above it."""
    lines: int = 1
    """What it counts for in `skip_footer`."""

    @property
    def texts(self) -> list[str]:
        return filled_cells(self.cells)


@dataclass(frozen=True, kw_only=True)
class FooterFault(Fault):
    lines: int
    """The `skip_footer` that drops the whole footer."""
    is_total: bool


def hold_back_footer(
    chunks: Iterable[Chunk], rows_in: Callable[[Chunk], Iterable[object]], keys: RowKeys
) -> Iterator[tuple[Sequence[Chunk], bool]]:
    """The chunks one by one, and then, marked as the last, those that any footer lies in.

    `rows_in` returns something for each row that is not empty. If reading fails, all that was
    read comes first.
    """
    # The row above a footer tells whether an empty row sets it off.
    needed = keys.skip_footer if keys.skip_footer is not None else MOST_FOOTER_LINES + 2
    held: deque[Chunk] = deque()
    counts: deque[int] = deque()  # The rows of each that is held, but the first.
    size = 0
    try:
        for chunk in chunks:
            if held:
                counts.append(sum(1 for _ in islice(rows_in(chunk), needed + 1)))
            held.append(chunk)
            size += len(chunk)
            while counts and ((is_free := sum(counts) > needed) or size > MOST_HELD):
                if keys.skip_footer and not is_free:
                    raise DataError(
                        f"{keys.prefix}.skip_footer: the limit for a footer is {MOST_HELD >> 20} MB"
                    )
                counts.popleft()
                size -= len(held[0])
                yield [held.popleft()], False
    except Exception:
        yield list(held), False
        raise
    yield list(held), True


def filled_rows(rows: Iterable[Cells]) -> Iterator[FilledRow]:
    apart = False
    for row in rows:
        if extent(row):
            yield FilledRow(row, apart)
        apart = not extent(row)


def find_footer(
    last: Iterable[FilledRow], first: Callable[[], Iterable[FilledRow]], keys: RowKeys
) -> list[FooterFault]:
    """A fault for each row of the footer, from its top.

    `last` has the table's rows from the end upwards, and `first` from the top. Both are drawn
    only as far as needed.

    >>> rows = list(filled_rows([["nut", "5"], ["Total", "5"], ["Source: our stock", None]]))
    >>> [fault.is_total for fault in find_footer(reversed(rows), rows.copy, RowKeys())]
    [True, False]
    """
    tail = list(islice(takewhile(_may_be_in_footer, last), MOST_FOOTER_LINES))[::-1]
    if not tail:
        return []
    table = list(islice(first(), cells.SAMPLE_ROWS))
    # In a short file, the first rows end with the footer.
    while table and _may_be_in_footer(table[-1]) and not cells.are_values(table[-1].texts):
        table.pop()
    footer = list(dropwhile(lambda row: not (_is_total(row, table) or _is_note(row, table)), tail))
    lines = sum(row.lines for row in footer)
    return [_footer_fault(lines, keys.prefix, is_total=_is_total(row, table)) for row in footer]


def _may_be_in_footer(row: FilledRow) -> bool:
    """Whether it is one piece of text, a label with its value, or a word such as `Total`."""
    label, *rest = row.texts
    if not rest or (label.endswith(":") and len(rest) == 1):
        return True
    if NOTE.fullmatch(label) or (cells.is_prose(row.cells) and NOTE.match(label)):
        return True
    has_label = any(p.fullmatch(label) for p in (TOTAL, TOTAL_OF, TOTAL_FIRST))
    beside = (cells.VALUE, cells.PLACEHOLDER, cells.UNIT, BESIDE_A_TOTAL)
    return has_label and all(any(p.fullmatch(text) for p in beside) for text in rest)


def _is_total(row: FilledRow, table: Sequence[FilledRow]) -> bool:
    """Its sum is no test: a total may be rounded, or be that of other rows."""
    label, *rest = row.texts
    above = _column_of(label, row, table)
    if not table or label in above:  # One category among others.
        return False
    is_no_name = label.endswith(":") or not above or cells.are_values(above)
    if TOTAL.fullmatch(label):
        return bool(rest) or is_no_name or ":" in label
    if TOTAL_OF.fullmatch(label):
        return bool(rest) and not any(map(TOTAL_OF.fullmatch, above))
    # `Total Recall` is a name, and `Total widgets` with cells left empty is not.
    has_gaps = len(rest) + 1 < min(len(other.texts) for other in table)
    is_common_noun = label.split()[-1].islower() or label.lower().endswith("s")
    is_first = bool(rest and TOTAL_FIRST.fullmatch(label))
    return is_first and (is_no_name or (has_gaps and is_common_noun))


def _is_note(row: FilledRow, table: Sequence[FilledRow]) -> bool:
    """Text alone in a row may be a row that lacks its other values, so it takes one more sign."""
    text = row.texts[0]
    above = _column_of(text, row, table)
    # Other columns hold remarks of the table's own.
    if not table or (above and not filled_cells(row.cells[:1])):
        return False
    if NOTE.match(text):
        return not any(map(NOTE.match, above))
    are_short = all(other.count(" ") < 4 for other in above)
    if LONG_SENTENCE.fullmatch(text) and are_short:
        return True
    is_sentence = bool(text.count(" ") > 1 or FOOTNOTE.match(text) or cells.is_labelled(row.cells))
    is_set_off = row.apart and not any(other.apart for other in table[1:])
    return is_sentence and not cells.is_value(text) and (is_set_off or cells.are_values(above))


def _column_of(text: str, row: FilledRow, table: Sequence[FilledRow]) -> list[str]:
    """The table's texts in the column where `row` has this one."""
    pairs = cells.columns(row.cells, [other.cells for other in table])
    return next(texts for own, texts in pairs if own == text)


def _footer_fault(lines: int, prefix: str, *, is_total: bool) -> FooterFault:
    what = "a total" if is_total else "a note"
    if lines == 1:
        reason = f"the last row looks like {what}"
        hint = f"If it is {what}, set {prefix}.skip_footer=1; if it is a row, set it to 0"
    else:
        reason = f"the row looks like {what} under the table"
        hint = f"To drop the footer, set {prefix}.skip_footer={lines}; if it is rows, set it to 0"
    return FooterFault(reason, hint=hint, lines=lines, is_total=is_total)
