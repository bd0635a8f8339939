"""CSV as people write it, one record at a time: for a file's first rows, and for odd records."""

import re
from collections.abc import Iterator
from enum import Enum, auto
from functools import cache, cached_property
from itertools import islice

from donkey.formats.csv.dialect import Dialect
from donkey.formats.table_text import LINE, start_of_line
from donkey.sniffing.header import MOST_COLUMNS

LINE_END = rb"(?:\r\n?|\n)"
LONGEST_BROKEN_CELL = 1 << 16


class Kind(Enum):
    RECORD = auto()
    COMMENT = auto()
    BROKEN = auto()


@cache
def grammar_of(dialect: Dialect) -> "Grammar":
    return Grammar(dialect)


class Grammar:
    """Its methods take text that ends with a line end."""

    def __init__(self, dialect: Dialect) -> None:
        self.dialect = dialect
        self._comment = dialect.comment.encode()
        self._mark = dialect.quote.encode()
        self._delimiter = delimiter = re.escape(dialect.delimiter.encode())
        self._first = first = re.escape(dialect.delimiter.encode()[:1])
        self._escape = escape = re.escape(dialect.escape.encode())
        self._quote = quote = re.escape(self._mark)

        pad = b"" if dialect.delimiter.startswith(" ") else b" *+"
        escaped = [escape + rb"(?:\r\n|.)"] if escape else []
        in_bare = [rb"[^%b%b\r\n]++" % (first, escape), b"(?!%b)%b" % (delimiter, first)]
        in_bare += escaped if dialect.escape_anywhere or not escape else [escape]
        bare, opened = _any_of(*in_bare), b"(?!)"
        if quote:
            bare = b"(?!%b%b)%b" % (pad, quote, bare)
            opened = quote + _any_of(b"[^%b%b]++" % (quote, escape), quote * 2, *escaped)
        cell = b"(?>%b%b%b%b|%b)" % (pad, opened, quote, pad, bare)
        self._leading_cells = _any_of(cell + delimiter)
        self._record = _compile(cell + _any_of(delimiter + cell) + LINE_END)
        self._unfinished = rb"(?:%b%b|%b)\Z" % (pad, opened, bare)
        self._cells = _compile(
            b"(?:%b(%b%b)%b|(%b))(?:%b|%b)" % (pad, opened, quote, pad, bare, delimiter, LINE_END)
        )

    def next_record(self, text: bytes, start: int, *, last: bool) -> tuple[Kind, int] | None:
        """What starts here and where it ends, or None if that depends on text yet to come."""
        if start == len(text):
            return None
        if self._comment and text.startswith(self._comment, start):
            return Kind.COMMENT, _end(LINE, text, start)
        if record := self._record.match(text, start):
            return Kind.RECORD, record.end()
        cell = _end(_compile(self._leading_cells), text, start)
        if not last and _compile(self._unfinished).match(text, cell):
            return None
        end = _end(LINE, text, cell)
        if self._mark and text[cell:end].replace(b"\\" + self._mark, b"").count(self._mark) % 2:
            # The cell may go on. If a later line closes it, the lines between are no rows.
            if not last and len(text) < end + LONGEST_BROKEN_CELL:
                return None
            if rest := self._rest_of_cell.match(text, end, end + LONGEST_BROKEN_CELL):
                end = _end(LINE, text, rest.end())
        return Kind.BROKEN, end

    def records(self, text: bytes, start: int, *, last: bool) -> Iterator[tuple[Kind, int, int]]:
        while found := self.next_record(text, start, last=last):
            yield found[0], start, found[1]
            start = found[1]

    def cells(self, record: bytes) -> list[bytes | None]:
        """A record's values, up to one too many. An empty cell without quotes is None."""
        mark = self._mark
        if len(record) <= MOST_COLUMNS:
            found = self._cells.findall(record)
        else:
            found = [c.groups(b"") for c in islice(self._cells.finditer(record), MOST_COLUMNS + 1)]
        if self.dialect.spaced:
            found[1:] = [(quoted, bare.lstrip(b" ")) for quoted, bare in found[1:]]
        if self._escape and self.dialect.escape.encode() in record:
            in_quotes, outside = self._unescaping
            return [
                in_quotes.sub(_last_group, quoted[1:-1])
                if quoted
                else outside.sub(_last_group, bare) or None
                for quoted, bare in found
            ]
        return [
            quoted[1:-1].replace(mark * 2, mark) if quoted else bare or None
            for quoted, bare in found
        ]

    def marked_cells(self, record: bytes) -> list[tuple[bytes, bool]]:
        """A record's cells as they are spelt, each with whether it stood in quotes."""
        return [
            (quoted[1:-1] or bare, bool(quoted)) for quoted, bare in self._cells.findall(record)
        ]

    def end_of_regular(self, text: bytes, start: int) -> int:
        """The end of the run of records that Polars would read rightly as they stand."""
        if not self.dialect.is_bytewise or self.dialect.spaced:
            return start
        end = _end(self._regular, text, start)
        # Go back to a line's start that lies outside quotes, which is a record's.
        quotes = 0
        while True:
            line = start_of_line(text, start, end)
            quotes += text.count(self._mark, line, end) if self._mark else 0
            if line == start or not quotes % 2:
                return line
            end = line - 1

    @cached_property
    def _regular(self) -> re.Pattern[bytes]:
        """Up to the first byte that may be odd."""
        quote, escape, delimiter = self._quote or b'"', self._escape, self._delimiter
        plain = b"[^%b%b%b]*+" % (quote, escape, re.escape(self._comment[:1]))
        body = b"[^%b%b]*+" % (quote, escape)
        body += _any_of(quote * 2 + body)
        quoted = rb"(?<![^%b\r\n])%b%b%b(?=[%b\r\n])" % (delimiter, quote, body, quote, delimiter)
        return _compile(plain + (_any_of(quoted + plain) if self._quote else b""))

    @cached_property
    def _rest_of_cell(self) -> re.Pattern[bytes]:
        quote, first = self._quote, self._first
        stray = rb"(?<![%b\r\n])%b(?![%b\r\n])" % (first, quote, first)
        closing = rb"(?<!%b)%b(?=[%b\r\n])" % (first, quote, first)
        return _compile(_any_of(b"[^%b]++" % quote, stray) + closing)

    @cached_property
    def _unescaping(self) -> tuple[re.Pattern[bytes], re.Pattern[bytes]]:
        """Before any other character, as in `\\N` or a path, the escape is itself."""
        quote, escape = self._quote, self._escape
        anywhere = self.dialect.escape_anywhere
        separators = self._first + rb"\r\n" if anywhere else b""
        escaped = b"%b([%b%b%b])" % (escape, quote, escape, separators)
        outside = escaped if anywhere else b"(?!)"
        return _compile(b"%b|%b(%b)" % (escaped, quote, quote)), _compile(outside)


def _any_of(*patterns: bytes) -> bytes:
    """Any number of them, never given back. The group is atomic for Python before 3.11.5."""
    return b"(?>%b)*+" % b"|".join(patterns)


@cache
def _compile(pattern: bytes) -> re.Pattern[bytes]:
    return re.compile(pattern, re.DOTALL)


def _end(pattern: re.Pattern[bytes], text: bytes, start: int) -> int:
    found = pattern.match(text, start)
    assert found
    return found.end()


def _last_group(found: re.Match[bytes]) -> bytes:
    return found[found.lastindex or 0]
