"""Fixed-width text: checking the widths, and reading one file block by block."""

import re
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import accumulate, islice

import polars as pl

from donkey.core.batch import BadRow, Batch, Fault, positions
from donkey.core.errors import ConfigError, DataError, quote_value
from donkey.core.report import Note
from donkey.core.schema import cell, fold_name
from donkey.formats.lines import Block, line_ends_in, with_line_feeds
from donkey.formats.table_text import LINE, TableText, batch_of_bad_row, whole_lines
from donkey.sniffing import header
from donkey.sniffing.cells import SAMPLE_ROWS, Cells, filled_cells
from donkey.sniffing.footer import NOTE
from donkey.sniffing.keys import RowKeys
from donkey.sniffing.repeats import Repeats, reordered_header_error
from donkey.sniffing.title import MOST_TITLE_ROWS, HeaderRow

MOST_WIDTH = 1_000_000
BLANK = b" \t\r\n\x1a"
FORM_FEED = "\f"
RULE = re.compile(r"[-=+| ]+")
CUT_OFF = Fault("the last line is short, and has no line end", hint="Is the file cut off?")


def check_widths(widths: Mapping[str, int], prefix: str) -> None:
    if not widths:
        raise ConfigError(
            f"{prefix}.width.COLUMN is missing", "State each column's width, from left to right."
        )
    for name, width in widths.items():
        if width < 1:
            raise ConfigError(f"{prefix}.width.{name} must be 1 or more")
    if sum(widths.values()) > MOST_WIDTH:
        raise ConfigError(f"{prefix}.width: the limit for a line is {MOST_WIDTH:,} characters")


@dataclass(frozen=True)
class Fields:
    """Where each column stands in a line."""

    widths: Mapping[str, int]

    @property
    def spans(self) -> list[tuple[int, int]]:
        """Each one's start and width."""
        widths = self.widths.values()
        return list(zip(accumulate(widths, initial=0), widths, strict=False))

    @property
    def total(self) -> int:
        return sum(self.widths.values())

    def cells(self, line: str) -> list[str]:
        return [line[start : start + width] for start, width in self.spans]

    def rows(self, text: bytes) -> Iterator[Cells]:
        """For the detector, to which a sentence that runs across the columns is one cell."""
        for found in LINE.finditer(text):
            line = found[0].decode().rstrip()
            cuts_a_word = any(line[at - 1 : at + 1].isalpha() for at, _ in self.spans[1:])
            is_words = line[:1].isalpha() and line.count(" ") > 1 and "  " not in line
            is_note = (is_words and (cuts_a_word or not line[-1].isdigit())) or NOTE.match(line)
            yield [line] if is_note else self.cells(line)

    def are_named_in(self, line: str) -> bool:
        return all(
            fold_name(text.replace("_", " ")) == fold_name(name[:width].replace("_", " "))
            for text, (name, width) in zip(self.cells(line), self.widths.items(), strict=True)
        )


class FixedFile:
    """Yields batches of the columns `names`. Those not `wanted` are null."""

    def __init__(
        self,
        text: TableText,
        fields: Fields,
        keys: RowKeys,
        names: Sequence[str],
        wanted: Collection[str],
    ) -> None:
        self._text, self._fields, self._keys = text, fields, keys
        self._names, self._wanted = names, wanted
        self._header_lines: list[str] = []
        """Those that are skipped wherever they come again."""
        self._any_case = False
        self._header_words: list[str] = []

    def batches(self, note: Note) -> Iterator[Callable[[], Batch]]:
        text = self._text
        while not (text.ended or whole_lines(text.held).strip()):
            text.read_more()
        if not text.held and text.line == 1:
            raise DataError(f"{text.source} is empty")
        if self._keys.has_header:
            yield from self._bad_rows(self._read_header(note))
        head = text.head()
        while not text.ended:
            yield from self._take(whole_lines(text.held))
            text.read_more()
        size = len(text.held)
        footer = text.cut_footer(self._fields.rows, head, BLANK)
        if text.lacks_last_line_end and len(text.held) == size:
            footer = self._cut_short_line(head)
        yield from self._take(text.held)
        yield from self._bad_rows(footer)

    def _bad_rows(self, rows: list[BadRow]) -> Iterator[Callable[[], Batch]]:
        return (partial(batch_of_bad_row, row, self._names) for row in rows)

    def _take(self, lines: bytes) -> Iterator[Callable[[], Batch]]:
        data = with_line_feeds(lines)
        block = Block(self._text.source, data, line_ends_in(data), self._text.line)
        self._text.take(len(lines), block.count)
        if block.count:
            yield from (partial(self._batch, piece) for piece in block.pieces(len(self._names)))

    def _read_header(self, note: Note) -> list[BadRow]:
        """Pass over any header. Returns the first row, if it may as well be a part of one."""
        text, keys = self._text, self._keys
        start = len(whole_lines(text.held[: -len(text.held.lstrip()) or None]))
        found = list(islice(LINE.finditer(whole_lines(text.held), start), SAMPLE_ROWS))
        lines = [line[0].decode().rstrip("\r\n") for line in found]
        first_line = text.line + len(LINE.findall(text.held, 0, start))
        tried = lines[: MOST_TITLE_ROWS if keys.skip_lines is None else 1]
        named = (at for at, line in enumerate(tried) if self._fields.are_named_in(line))
        at = next(named, 0 if keys.header and lines else None)
        rows: list[Cells] = [self._fields.cells(line) for line in lines]
        if at is None:
            body, doubt = 0, self._find_other_header(rows, first_line)
        else:
            if at:
                note(header.title_note(text.source, first_line + at - 1))
            rule = "".join(lines[at + 1 : at + 2])
            rules = [at + 1] * bool(RULE.fullmatch(rule) and len(rule) >= len(lines[at].rstrip()))
            rows = [[] if place in rules else row for place, row in enumerate(rows)]
            top = header.read_header(
                rows, HeaderRow(at), keys, text.source, first_line.__add__, is_sure=True
            )
            body, doubt = max(top.body, at + 1 + len(rules)), top.units
            if top.repeats.rows:
                self._any_case = top.repeats.any_case
                again = [n for n in range(body) if rows[n] in top.repeats]
                self._header_lines = [lines[n].rstrip() for n in (*again, *rules)]
                self._header_words = lines[at].split() if top.repeats.names else []
        body = doubt[0] + 1 if doubt else body
        if body:
            text.take(found[body - 1].end(), first_line + body - text.line)
        if not doubt:
            return []
        return [BadRow(0, text.source, "line", first_line + doubt[0], lines[doubt[0]], doubt[1])]

    def _find_other_header(self, rows: list[Cells], line: int) -> tuple[int, Fault] | None:
        """A first row that reads as a header, though it does not spell the columns' names."""
        if not rows or self._keys.subheader == "keep":
            return None
        names, prefix = list(self._fields.widths), self._keys.prefix
        if not header.may_be_other_header(rows[0], list(filter(filled_cells, rows[1:])), names):
            return None
        return 0, Fault(
            "the row looks like a header, but its names are not the columns' names",
            hint=f"If line {line} is the header, set {prefix}.header=true; if it is a row, false",
        )

    def _cut_short_line(self, head: bytes) -> list[BadRow]:
        """Editors drop the spaces that end lines, so only one among full lines is doubted."""
        text, total = self._text, self._fields.total
        above = whole_lines(text.held[:-1])
        last = text.held[len(above) : -1]
        others = (above or head.removesuffix(text.held)).splitlines()
        if not (others and last.strip(BLANK)) or len(last.decode()) >= total:
            return []
        if any(len(line.decode()) < total for line in others):
            return []
        text.held = above
        line = text.line + len(above.splitlines())
        return [BadRow(0, text.source, "line", line, last.decode(), CUT_OFF)]

    def _batch(self, block: Block) -> Batch:
        lines, line, trim = block.split().alias("line"), pl.col("line"), self._keys.trim
        values, cells = [], []
        for name, span in zip(self._names, self._fields.spans, strict=True):
            value = line.str.slice(*span) if name in self._wanted else pl.lit(None, pl.String)
            values.append((value.str.strip_chars(" ") if trim else value).alias(name))
            bare = cell(name) if trim else cell(name).str.strip_chars(" ")
            cells.append(pl.when(bare != "").then(cell(name)).alias(name))
        # In two steps, since Polars would work out twice a value that an expression holds twice.
        rows = lines.to_frame("line").with_columns(values).select(cells)
        batch = Batch(rows, positions(block.count), block)
        texts = lines.str.strip_chars_end(" \t\x1a")
        skipped = texts == "" if self._keys.empty_rows == "skip" else texts.is_null()
        for repeat in self._header_lines:
            flags = "(?i)" if self._any_case else ""
            skipped |= texts.str.contains(f"{flags}^{FORM_FEED}?{pl.escape_regex(repeat)}$")
        self._refuse_reordered_header(block, texts)
        batch = batch.reject(self._too_long(texts, skipped))
        if skipped.any():
            batch = batch.filter(~skipped.gather(batch.ids))
            batch.ledger.skipped = int(skipped.sum())
        return batch

    def _refuse_reordered_header(self, block: Block, texts: pl.Series) -> None:
        """Its columns have other widths, so the lines are compared word by word."""
        repeats = Repeats(names=tuple(map(str.lower, self._header_words)))
        words = "|".join(map(pl.escape_regex, self._header_words))
        for at in texts.str.contains(rf"(?i)^\s*(?:(?:{words})\s*)+$").arg_true() if words else ():
            if repeats.is_reordered(texts[at].split()):
                place = f"{self._text.source}, line {block.lines + at}"
                raise reordered_header_error(place, self._keys.prefix)

    def _too_long(self, texts: pl.Series, skipped: pl.Series) -> dict[int, Fault]:
        total, prefix = self._fields.total, self._keys.prefix
        return {
            at: Fault(
                f"{quote_value(texts[at][total:])} is beyond the last column,"
                f" which ends at {total}",
                hint=f"Check {prefix}.width.COLUMN and {prefix}.encoding.",
            )
            for at in ((texts.str.len_chars() > total) & ~skipped).arg_true()
        }
