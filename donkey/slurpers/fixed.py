"""Rows from fixed-width text."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import accumulate, chain
from pathlib import Path

import polars as pl

from donkey.core.batch import BadRow, Batch, Fault, positions
from donkey.core.errors import ConfigError, DataError, shown
from donkey.core.paths import display
from donkey.core.roles import Source
from donkey.core.schema import Schema, cell, folded
from donkey.files.decoding import codec, utf8_chunks
from donkey.files.reading import open_input
from donkey.formats import strays
from donkey.formats.csv.lines import start_of_footer
from donkey.formats.header import SAMPLE_ROWS, RowKeys, skipped_title
from donkey.formats.lines import BLOCK_BYTES, Block, blocks_of_lines
from donkey.formats.signs import Cells, are_names, filled, names_values, usual_names
from donkey.formats.titles import MOST_TITLE_ROWS
from donkey.formats.widths import check_widths
from donkey.slurpers.base import FileInput

BLANK = b" \t\n"
CUT_OFF = Fault("the last line is short, and has no line end", hint="Is the file cut off?")


@dataclass(frozen=True, kw_only=True)
class FixedSlurper(RowKeys, FileInput):
    """Reads lines in which each column has a fixed number of characters."""

    width: Mapping[str, int] = field(default_factory=dict)
    """The column's width in characters. The columns stand in the order stated."""
    header: bool | None = None
    """Whether the first row names the columns. Default: only if it spells their names."""
    trim: bool = True
    """Drop the spaces around each value."""
    encoding: str = "utf-8"
    """The file's encoding, such as `cp1252`."""

    def __post_init__(self) -> None:
        super().__post_init__()
        self.check_row_keys()
        check_widths(self.width, self.prefix)
        codec(self.encoding, f"{self.prefix}.encoding")
        if self.columns and len(self.columns) != len(self.width):
            raise ConfigError(f"{self.prefix}.columns must have a name for each width")

    @contextmanager
    def read(self) -> Iterator[Source]:
        paths, names = self.files(), list(self.columns or self.width)
        wanted = set(names)

        def batches() -> Iterator[Callable[[], Batch]]:
            for path in paths:
                above = None
                for block in self._blocks(path):
                    if isinstance(block, BadRow):
                        yield partial(strays.batch_of, block, names)
                        continue
                    cut_off = above is not None and self._is_cut_off(block, above)
                    for piece in block.pieces(len(names)):
                        yield partial(self._batch, piece, names, wanted, cut_off)
                    above = block

        yield Source(Schema.of_text(names), batches(), wanted.intersection_update)

    @property
    def _spans(self) -> list[tuple[int, int]]:
        widths = self.width.values()
        return list(zip(accumulate(widths, initial=0), widths, strict=False))

    def _blocks(self, path: Path) -> Iterator[Block | BadRow]:
        with open_input(path, self.progress) as stream:
            chunks = utf8_chunks(stream, self.encoding, BLOCK_BYTES)
            blocks = blocks_of_lines(chunks, display(path), self.prefix)
            if (first := next(blocks, None)) is None:
                raise DataError(f"{display(path)} is empty")
            yield from self._above_footer(self._below_header(chain([first], blocks)))

    def _below_header(self, blocks: Iterator[Block]) -> Iterator[Block | BadRow]:
        skip, looking = self.skip_lines or 0, self.has_header
        for block in blocks:
            skipped = min(skip, block.count)
            block, skip = block.after(skipped), skip - skipped
            if looking and block.data.strip():
                lines, looking = self._header_lines(block), False
                block = block.after(lines)
                if self.subheader != "keep" and (lines or self.header is None):
                    yield from self._below_subheader(block, under_header=bool(lines))
                    continue
            yield block

    def _below_subheader(self, block: Block, *, under_header: bool) -> Iterator[Block | BadRow]:
        """Without a first row of units or of names, which is a bad row unless a key drops it."""
        rows, dropped = self._cells(block.data), under_header and self.has_subheader
        if rows and (dropped or self._is_no_row(rows, under_header=under_header)):
            block = block.after(block.data.count(b"\n", 0, -len(block.data.lstrip(BLANK))))
            assert isinstance(block.lines, int)
            fault = strays.subheader_fault if under_header else strays.header_fault
            if not dropped:
                yield _first_line(block, fault(block.lines, self.prefix))
            block = block.after(1)
        yield block

    def _is_no_row(self, rows: list[Cells], *, under_header: bool) -> bool:
        """Whether the first holds units or, where no header was found, names of its own."""
        first, *below = rows
        if not under_header and self._is_named_alike(first) and names_values(first, below):
            return True
        return strays.is_subheader(list(self.width), first, below)

    def _is_named_alike(self, row: Cells) -> bool:
        """Whether it has a word in each column, and half are usual names or the job's own."""
        texts, own = filled(row), set(map(folded, self.width))
        known = sum(folded(text) in own or usual_names([text]) for text in texts)
        return len(texts) == len(row) <= known * 2 and are_names(row)

    def _cells(self, data: bytes) -> list[Cells]:
        """Those of the first lines that are not blank."""
        lines = [line.decode() for line in data.split(b"\n", SAMPLE_ROWS)[:SAMPLE_ROWS]]
        spans = self._spans
        return [[line[at : at + n] for at, n in spans] for line in lines if line.strip(" \t")]

    def _header_lines(self, block: Block) -> int:
        """How many of the first lines are the header, with its title and the rule under it."""
        lines = block.split().head(MOST_TITLE_ROWS).to_list()
        first = next((at for at, line in enumerate(lines) if line.strip()), 0)
        tried = lines if self.skip_lines is None else lines[: first + 1]
        at = next((at for at, line in enumerate(tried) if self._spells_names(line)), None)
        if at is None and not self.header:
            return 0
        at = first if at is None else at
        if at > first:
            self.report.note(skipped_title(block.source, at))
        rule = "".join(lines[at + 1 : at + 2])
        header = "".join(lines[at : at + 1]).rstrip()
        return at + 1 + (set(rule) <= set("-=+| ") and len(rule) >= max(len(header), 1))

    def _spells_names(self, line: str) -> bool:
        return all(
            folded(line[start : start + width].replace("_", " "))
            == folded(name[:width].replace("_", " "))
            for name, (start, width) in zip(self.width, self._spans, strict=True)
        )

    def _above_footer(self, blocks: Iterator[Block | BadRow]) -> Iterator[Block | BadRow]:
        """A likely total is held back as a footer is, and is a bad row if no other follows."""
        held, first = None, b""
        for block in blocks:
            if isinstance(block, Block):
                if held and held.data:
                    data, count = held.data + block.data, held.count + block.count
                    block = replace(held, data=data, count=count)
                first = first or block.data
                end, held = self._start_of_footer(block.data, first), None
                if end < len(block.data):
                    count = block.data.count(b"\n", 0, end)
                    block, held = (
                        replace(block, data=block.data[:end], count=count),
                        block.after(count),
                    )
                if not block.count:
                    continue
            yield block
        if held and self.skip_footer is None:
            yield _first_line(held, strays.total_fault(self.prefix))

    def _start_of_footer(self, data: bytes, first: bytes) -> int:
        if self.skip_footer is not None:
            return start_of_footer(data, self.skip_footer, BLANK)
        start = start_of_footer(data, 1, BLANK)
        last = next(iter(self._cells(data[start:])), [])
        above = self._cells(first)[:-1] if strays.has_total_label(last) else []
        return start if strays.is_total(last, above) else len(data)

    def _batch(self, block: Block, names: list[str], wanted: set[str], cut_off: bool) -> Batch:
        lines, text = block.split().alias("line"), pl.col("line")
        values, cells = [], []
        for name, span in zip(names, self._spans, strict=True):
            value = text.str.slice(*span) if name in wanted else pl.lit(None, pl.String)
            values.append((value.str.strip_chars(" ") if self.trim else value).alias(name))
            bare = cell(name) if self.trim else cell(name).str.strip_chars(" ")
            cells.append(pl.when(bare != "").then(cell(name)).alias(name))
        # In two steps, since Polars would work out twice a value that an expression holds twice.
        rows = lines.to_frame("line").with_columns(values).select(cells)
        batch = Batch(rows, positions(block.count), block)
        texts = lines.str.strip_chars_end(" \t\x1a")
        batch = batch.reject({0: CUT_OFF} if cut_off else self._too_long(texts))
        if self.empty_rows == "skip" and not (used := texts != "").all():
            batch = batch.filter(used.gather(batch.ids))
            batch.ledger.skipped = block.count - len(batch) - len(batch.ledger.bad)
        return batch

    def _too_long(self, texts: pl.Series) -> dict[int, Fault]:
        total, prefix = sum(self.width.values()), self.prefix
        return {
            at: Fault(
                f"{shown(texts[at][total:])} stands beyond the last column, which ends at {total}",
                hint=f"Check {prefix}.width.COLUMN and {prefix}.encoding.",
            )
            for at in (texts.str.len_chars() > total).arg_true()
        }

    def _is_cut_off(self, block: Block, above: Block) -> bool:
        """Editors drop the spaces that end lines, so only one among full lines is doubted."""
        if block.data.endswith(b"\n") or not block.data.strip(b" \t\x1a"):
            return False
        total = sum(self.width.values())
        return len(block.data.decode()) < total and (above.split().str.len_chars() >= total).all()


def _first_line(block: Block, fault: Fault) -> BadRow:
    assert isinstance(block.lines, int)
    return BadRow(
        0, block.source, "line", block.lines, block.data.split(b"\n", 1)[0].decode(), fault
    )
