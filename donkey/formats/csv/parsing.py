"""From a block of proved records to a batch of rows."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property
from itertools import islice
from typing import ClassVar

import numpy as np
import polars as pl
from numpy.typing import NDArray

from donkey.core.batch import Batch, Fault
from donkey.core.roles import Names
from donkey.core.schema import cell, drop_name
from donkey.formats.csv.bits import Offsets
from donkey.formats.csv.dialect import (
    BYTE_ORDER_MARK,
    CsvKeys,
    Dialect,
    overflow_fault,
    quote_fault,
    width_fault,
)
from donkey.formats.csv.grammar import Kind, grammar_of
from donkey.formats.csv.layout import LONGEST_GAP, Layout
from donkey.formats.csv.scanning import CR, LF, Records, lines_before, split_records
from donkey.sniffing.cells import SAMPLE_ROWS, is_value
from donkey.sniffing.repeats import Repeats, reordered_header_error

Flags = NDArray[np.bool_]


@dataclass(frozen=True)
class FileSpan:
    """The stretch of a block that one file gave."""

    source: str
    line: int
    start: int = 0


@dataclass(frozen=True)
class Block:
    """Whole records, of one file or of several."""

    text: bytes
    records: Records
    layout: Layout
    spans: Sequence[FileSpan]

    def find_repeated_headers(self, prefix: str) -> Flags:
        """One whose names are in another order is an error."""
        repeats, grammar = self.layout.repeats, grammar_of(self.layout.dialect)
        found = np.zeros(len(self.records.starts), np.bool_)
        for places in self._find_similar():
            ids, origin = pl.Series(self.records.starts[places]), self.origin()
            texts, is_repeat = origin.texts(ids), {}
            for text in dict.fromkeys(texts):
                cells = grammar.cells(text.removeprefix(BYTE_ORDER_MARK).encode() + b"\n")
                row = [(cell or b"").decode() for cell in cells]
                if repeats.is_reordered(row):
                    sources, lines = origin.locate(ids.slice(texts.index(text), 1))
                    raise reordered_header_error(f"{sources[0]}, line {lines[0]}", prefix)
                is_repeat[text] = row in repeats
            found[places] = [is_repeat[text] for text in texts]
        return found

    def _find_similar(self) -> Iterator[Offsets]:
        """For each row of the header, the records of its length that have only its letters."""
        data = np.frombuffer(self.text, np.uint8)
        classes = _byte_classes(self.layout.dialect, any_case=self.layout.repeats.any_case)

        def next_classes(at: Offsets) -> NDArray[np.uint8]:
            """Moves `at` past the bytes of no class."""
            seen = classes.take(data.take(at, mode="clip"))
            behind = np.flatnonzero(seen == 0)
            for _ in range(LONGEST_GAP):
                if not behind.size:
                    break
                at[behind] += 1
                seen[behind] = classes.take(data.take(at[behind], mode="clip"))
                behind = behind[seen[behind] == 0]
            return seen

        starts = self.records.starts.copy()
        firsts = next_classes(starts)
        for initials, letters in _spell_headers(self.layout.repeats, classes.tobytes()):
            left = np.flatnonzero(_flag_bytes(initials).take(firsts))
            at = starts[left]
            for is_allowed in [_flag_bytes(letters)] * (len(letters) - 1) + [_flag_bytes(b"\n")]:
                if not left.size:
                    break
                at += 1
                same = is_allowed.take(next_classes(at))
                left, at = left[same], at[same]
            if left.size:
                yield left

    @cached_property
    def borders(self) -> Offsets:
        """Where each record of any kind starts, and where the last ends."""
        records = self.records
        borders = np.append(records.starts, [*records.broken, *records.comments, records.size])
        return np.sort(borders, kind="stable") if records.broken or records.comments else borders

    def origin(self) -> "BlockOrigin":
        is_a_line_each = self.records.lines == len(self.borders) - 1
        return BlockOrigin(self.text, self.borders, self.spans, is_a_line_each)


@dataclass(frozen=True)
class BlockOrigin:
    """A row's id is where its record starts in `text`. Steps that spool rows store this too."""

    text: bytes
    borders: Offsets
    spans: Sequence[FileSpan]
    is_a_line_each: bool
    unit: ClassVar[str] = "line"

    def locate(self, ids: pl.Series) -> tuple[pl.Series, pl.Series]:
        first, *others = self.spans
        if not others and self.is_a_line_each and ids.equals(pl.Series(self.borders[:-1])):
            # A line for each row, as a diff or a line column asks of nearly every block.
            lines = pl.int_range(first.line, first.line + len(ids), eager=True)
            return pl.Series([first.source]).new_from_index(0, len(ids)), lines
        offsets = ids.to_numpy().astype(np.int64)
        starts = np.array([span.start for span in self.spans])
        at = np.searchsorted(starts, offsets, "right") - 1
        before = lines_before(self.text, np.concatenate((starts, offsets)))
        first_lines = np.array([span.line for span in self.spans]) - before[: len(starts)]
        sources = pl.Series([span.source for span in self.spans])
        return sources.gather(at), pl.Series(first_lines[at] + before[len(starts) :])

    def texts(self, ids: pl.Series) -> list[str]:
        starts = ids.to_numpy()
        ends = self.borders[np.searchsorted(self.borders, starts, "right")]
        spans = zip(starts.tolist(), ends.tolist(), strict=True)
        return [self.text[start:end].rstrip(b"\r\n").decode() for start, end in spans]


class Parser:
    """Parses the blocks of one layout into the columns `names`. Null if it lacks or skips one."""

    def __init__(self, layout: Layout, keys: CsvKeys, names: Sequence[str], wanted: Names) -> None:
        self._keys = keys
        self._width = len(layout.names)
        # Polars sees only numbered columns, so no user's name can mean anything to it.
        self._numbers = [str(at) for at in range(self._width + layout.padding)]
        self._schema = pl.Schema(dict.fromkeys(self._numbers, pl.String()))
        number_of = dict(zip(layout.names, self._numbers, strict=False))
        own = layout.names
        parsed = wanted.intersection(own) or {own[0]}
        null = pl.lit(None, pl.String)
        values = (self._value(number_of[name]) if name in parsed else null for name in names)
        self._columns = list(map(pl.Expr.alias, values, names))
        self._overflow = "\0".join(["", max(names, key=len)])
        if padding := self._numbers[self._width :]:
            filled = pl.any_horizontal(pl.col(padding).str.strip_chars() != "")
            self._columns.append(filled.fill_null(False).alias(self._overflow))

    def parse(self, block: Block) -> Batch:
        records = block.records
        repeats = block.find_repeated_headers(self._keys.prefix)
        regular = self._check_widths(records) & ~repeats
        blank = records.empty if self._keys.empty_rows == "keep" else np.zeros_like(regular)
        rows = self._rows(records, regular, blank)
        ids = records.starts if regular.all() else records.starts[regular | blank]
        if rows.height != len(ids):
            raise RuntimeError(f"Polars made {rows.height} rows of {len(ids)} records")
        batch = Batch(rows, pl.Series(ids), block.origin())
        batch.ledger.skipped = int(np.count_nonzero(records.empty & ~blank | repeats))
        self._record_faults(batch, block, ~(regular | records.empty | repeats))
        if block.layout.padding:
            overflowing = rows.drop_in_place(self._overflow).arg_true()
            return batch.reject(dict.fromkeys(overflowing, overflow_fault(self._keys)))
        return batch

    def _value(self, number: str) -> pl.Expr:
        value = pl.col(number)
        if not self._keys.trim:
            return value
        trimmed = value.str.strip_chars()
        return pl.when((trimmed != "") | (value == "")).then(trimmed)

    def _check_widths(self, records: Records) -> Flags:
        regular: Flags = records.widths == len(self._numbers)
        if len(self._numbers) > self._width:
            # A row may do without the padding, unless it ends as a short, padded row would.
            last = records.bounds[1:] - 2
            last -= records.text[last] == CR
            ends_in_value = ~np.isin(records.text[last], (ord(records.dialect.delimiter), ord(" ")))
            regular |= (records.widths == self._width) & ends_in_value
            regular |= (records.widths > self._width) & (records.widths < len(self._numbers))
        return regular & ~records.empty

    def _rows(self, records: Records, regular: Flags, blank: Flags) -> pl.DataFrame:
        delimiter = records.dialect.delimiter
        null_row = (delimiter * (len(self._numbers) - 1) + "\n").encode()
        text, bounds = records.text.data, records.bounds
        # Polars would take a first cell for a byte-order mark or zlib data, and a first row
        # for the measure of the others. So it is given a line to skip and a row to drop.
        pieces: list[bytes | memoryview] = [b"-\n", null_row]
        start = 0
        if not regular.all():
            gaps = np.flatnonzero(np.diff(regular, prepend=True, append=True)).reshape(-1, 2)
            kept = np.diff(np.concatenate(([0], np.cumsum(blank)))[gaps])[:, 0]
            for (begin, end), count in zip(bounds[gaps].tolist(), kept.tolist(), strict=True):
                pieces += (text[start:begin], null_row * count)
                start = end
        pieces.append(text[start : bounds[-1]])
        rows = pl.scan_csv(
            b"".join(pieces),
            has_header=False,
            skip_lines=1,
            schema=self._schema,
            separator=delimiter,
            quote_char=records.dialect.quote or None,
        )
        return rows.select(self._columns).collect().slice(1)

    def _record_faults(self, batch: Batch, block: Block, misfits: Flags) -> None:
        records, keys = block.records, self._keys
        if records.broken:
            ids = pl.Series(records.broken)
            batch.record(ids, [quote_fault(text, keys) for text in batch.origin.texts(ids)])
        if misfits.any():
            ids = pl.Series(records.starts[misfits])
            widths, delimiter = records.widths[misfits].tolist(), block.layout.dialect.delimiter
            found: list[Fault] = [
                width_fault(text, line, width, len(self._numbers), keys, delimiter)
                for text, line, width in zip(
                    batch.origin.texts(ids), batch.origin.locate(ids)[1], widths, strict=True
                )
            ]
            batch.record(ids, found)


@cache
def _byte_classes(dialect: Dialect, *, any_case: bool) -> NDArray[np.uint8]:
    """The same for bytes that may stand for each other, and 0 for those that only part cells."""
    classes = np.frombuffer(bytes(range(256)).lower(), np.uint8).copy()
    classes[CR] = LF
    if any_case:
        classes[0x80:] = 0x80
    classes[list(f" \t{dialect.delimiter}{dialect.quote}{dialect.escape}".encode())] = 0
    return classes


def _spell_headers(repeats: Repeats, classes: bytes) -> Iterator[tuple[bytes, bytes]]:
    """For each row, the classes of the bytes that may come first, and of all its bytes."""
    mark = BYTE_ORDER_MARK.encode().translate(classes)
    for row in repeats.rows:
        names = [name.encode().translate(classes).replace(b"\0", b"") for name in row]
        letters = b"".join(names)
        # Digits would rule out few records.
        yield letters[:1] + b"".join(name[:1] for name in names if not name[:1].isdigit()), letters
        yield mark[:1], mark + letters


def _flag_bytes(some: bytes) -> Flags:
    return np.bincount(np.frombuffer(some, np.uint8), minlength=256) > 0


def find_text_in_quotes(
    spellings: Sequence[str], dialect: Dialect, header: bytes, rows: bytes
) -> tuple[str, ...]:
    """Those that are text when quoted, to judge by a file's header and its first rows."""
    quote = dialect.quote.encode()
    plain = tuple(text for text in spellings if quote and not _needs_quotes(text, dialect))
    if not plain or quote not in header + rows:
        return plain
    grammar = grammar_of(dialect)
    cells = [
        (text.decode().strip(), is_quoted)
        for kind, start, end in islice(grammar.records(rows, 0, last=True), SAMPLE_ROWS)
        if kind is Kind.RECORD
        for text, is_quoted in grammar.marked_cells(rows[start:end])
    ]
    others = (text for text, is_quoted in cells if is_quoted and text not in plain)
    sparing = not header.startswith(quote) and all(_needs_quotes(t, dialect) for t in others)
    bare = (text for text, is_quoted in cells if text and not is_quoted)
    return plain if sparing or any(t in plain or not is_value(t) for t in bare) else ()


def parse_with_nulls(parser: Parser, block: Block, spellings: Sequence[str]) -> Batch:
    """The block's rows, with null for each cell that spells it."""
    batch = parser.parse(block)
    names = batch.rows.columns
    nulls = [cell(name).is_in(spellings) for name in names]
    if masked := _mask_quoted_nulls(block):
        # Polars does not tell which cells stood in quotes, but those are the ones that differ.
        others = map(drop_name, parser.parse(masked).rows.get_columns())
        nulls = [
            null & (cell(name) == pl.lit(other))
            for name, null, other in zip(names, nulls, others, strict=True)
        ]
    values = (pl.when(~null).then(cell(name)) for name, null in zip(names, nulls, strict=True))
    return batch.with_rows(batch.rows.select(values))


def _mask_quoted_nulls(block: Block) -> Block | None:
    """The same records, with other text for each spelling that quotes undo, if it has any."""
    text, dialect = block.text, block.layout.dialect
    quote = dialect.quote.encode()
    if quote not in text:
        return None
    for spelling in map(str.encode, block.layout.text_in_quotes):
        other = (b"1" if spelling.startswith(b"0") else b"0") * len(spelling)
        text = text.replace(quote + spelling + quote, quote + other + quote)
    if text == block.text:
        return None
    return replace(
        block, text=text, records=split_records(text, dialect, last=block.records.size == len(text))
    )


def _needs_quotes(text: str, dialect: Dialect) -> bool:
    """Some writers quote any cell that holds a space."""
    if dialect.escape and text.endswith(dialect.escape):
        return True
    return text.split() != [text] or dialect.delimiter in text or dialect.quote in text
