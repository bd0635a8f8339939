"""A spelling of null in quotes, which is text in a file that does not quote all of its text."""

import re
from collections.abc import Sequence
from itertools import islice

import numpy as np
import polars as pl

from donkey.core.batch import Batch
from donkey.core.schema import cell
from donkey.formats.csv.blocks import Block
from donkey.formats.csv.dialect import Dialect
from donkey.formats.csv.grammar import Kind, grammar_of
from donkey.formats.header import SAMPLE_ROWS
from donkey.formats.signs import is_value


def nulls_that_quotes_undo(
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


def with_nulls(batch: Batch, block: Block, spellings: Sequence[str]) -> Batch:
    """The block's rows, with null for each cell that spells it."""
    rows = batch.rows.with_columns(
        pl.when(~cell(name).is_in(spellings)).then(cell(name)) for name in batch.rows.columns
    )
    for name, places in _quoted(batch, block).items():
        texts = batch.rows.get_column(name).gather(places)
        rows = rows.with_columns(rows.get_column(name).clone().scatter(places, texts))
    return batch.with_rows(rows)


def _quoted(batch: Batch, block: Block) -> dict[str, list[int]]:
    """By column, the positions of the rows where quotes make a spelling text."""
    layout = block.layout
    quote, texts = layout.dialect.quote.encode(), [t.encode() for t in layout.text_in_quotes]
    if not (batch and texts and quote in block.text):
        return {}
    offsets = [
        match.start()
        for text in texts
        for match in re.finditer(re.escape(quote + text + quote), block.text)
    ]
    places = np.unique(np.searchsorted(batch.ids.to_numpy(), offsets, "right").clip(1) - 1)
    grammar = grammar_of(layout.dialect)
    found: dict[str, list[int]] = {}
    for place, record in zip(places.tolist(), block.texts(batch.ids.gather(places)), strict=True):
        cells = grammar.marked_cells(record.encode() + b"\n")
        for name, (text, is_quoted) in zip(layout.names, cells, strict=False):
            if is_quoted and text in texts:
                found.setdefault(name, []).append(place)
    return found


def _needs_quotes(text: str, dialect: Dialect) -> bool:
    """Some writers quote any cell that holds a space."""
    return text.split() != [text] or dialect.delimiter in text or dialect.quote in text
