"""Rows from Java properties files."""

import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial

import polars as pl

from donkey.config.properties import entries
from donkey.core.batch import Batch, Fault, positions
from donkey.core.origin import locate_positions
from donkey.core.paths import display
from donkey.core.roles import Source
from donkey.core.schema import Schema
from donkey.files.decoding import codec, utf8_chunks
from donkey.files.reading import InputFile, open_input
from donkey.formats.lines import (
    BLOCK_BYTES,
    MOST_RECORD_BYTES,
    Block,
    blocks_of_lines,
    with_line_feeds,
)
from donkey.slurpers.base import FileInput

SCHEMA = Schema.of_text(["KEY", "VALUE"])
# Of the backslashes that end a line, only an odd one out joins it to the next.
WHOLE_ENTRIES = re.compile(rb"(?s:.*)(?<!\\)(?:\\\\)*+\n")


@dataclass(frozen=True, kw_only=True)
class PropertiesSlurper(FileInput):
    """Reads a `.properties` file as the columns KEY and VALUE, a row for each entry."""

    encoding: str = "UTF-8"
    """The file's encoding, such as `latin-1`."""

    def __post_init__(self) -> None:
        super().__post_init__()
        codec(self.encoding, f"{self.prefix}.encoding")

    @contextmanager
    def read(self) -> Iterator[Source]:
        paths = self.files()
        yield Source(SCHEMA, (batch for path in paths for batch in self._batches(path)))

    def _batches(self, path: InputFile) -> Iterator[Callable[[], Batch]]:
        with open_input(path, self.progress) as stream:
            chunks = _in_whole_entries(utf8_chunks(stream, self.encoding, BLOCK_BYTES))
            for block in blocks_of_lines(chunks, display(path), self.prefix):
                yield partial(_parse_block, block)


@dataclass(frozen=True)
class EntryOrigin:
    source: str
    lines: pl.Series
    typed: pl.Series
    unit: str = "line"

    def locate(self, ids: pl.Series) -> tuple[pl.Series, pl.Series]:
        return locate_positions(self.source, self.lines, ids)

    def texts(self, ids: pl.Series) -> list[str]:
        return self.typed.gather(ids).to_list()


def _in_whole_entries(chunks: Iterator[bytes]) -> Iterator[bytes]:
    """Chunks whose last whole line does not go on in the next."""
    held = b""
    for chunk in chunks:
        text = held + with_line_feeds(chunk)
        found = WHOLE_ENTRIES.match(text, len(held.rstrip(b"\\")))
        end = found.end() if found else 0
        yield text[:end]
        if len(held := text[end:]) > MOST_RECORD_BYTES:
            yield held.replace(b"\n", b" ")  # To be refused as the one long line that it is.
    yield held + b"\n" if held else b""


def _parse_block(block: Block) -> Batch:
    found = list(entries("\n".join(block.split()) + "\n"))
    rows = pl.DataFrame(
        [[e.key for e in found], [e.value for e in found]], SCHEMA.dtypes, orient="col"
    )
    lines = block.locate(pl.Series([entry.line - 1 for entry in found], dtype=pl.Int64))[1]
    typed = pl.Series([entry.source.removesuffix("\n") for entry in found], dtype=pl.String)
    faults = {
        at: Fault(fault.args[0], hint=" ".join(fault.args[1:]))
        for at, entry in enumerate(found)
        if (fault := entry.fault())
    }
    origin = EntryOrigin(str(block.source), lines, typed)
    return Batch(rows, positions(len(rows)), origin).reject(faults)
