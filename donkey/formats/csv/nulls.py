"""A spelling of null in quotes, which is text in a file that does not quote all of its text."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import islice

import polars as pl

from donkey.core.batch import Batch
from donkey.core.schema import cell, unnamed
from donkey.formats.csv.blocks import Block
from donkey.formats.csv.dialect import Dialect
from donkey.formats.csv.grammar import Kind, grammar_of
from donkey.formats.csv.mending import cut
from donkey.formats.csv.parsing import Parser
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


def parsed_with_nulls(parser: Parser, block: Block, spellings: Sequence[str]) -> Batch:
    """The block's rows, with null for each cell that spells it."""
    batch = parser.parse(block)
    names = batch.rows.columns
    nulls = [cell(name).is_in(spellings) for name in names]
    if masked := _masked(block):
        # Polars does not tell which cells stood in quotes, but those are the ones that differ.
        others = map(unnamed, parser.parse(masked).rows.get_columns())
        nulls = [
            null & (cell(name) == pl.lit(other))
            for name, null, other in zip(names, nulls, others, strict=True)
        ]
    values = (pl.when(~null).then(cell(name)) for name, null in zip(names, nulls, strict=True))
    return batch.with_rows(batch.rows.select(values))


def _masked(block: Block) -> Block | None:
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
        block, text=text, records=cut(text, dialect, last=block.records.size == len(text))
    )


def _needs_quotes(text: str, dialect: Dialect) -> bool:
    """Some writers quote any cell that holds a space."""
    if dialect.escape and text.endswith(dialect.escape):
        return True
    return text.split() != [text] or dialect.delimiter in text or dialect.quote in text
