"""Rows from Java properties files."""

import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import polars as pl

from donkey.config.properties import entries
from donkey.core.batch import Batch, Fault, positions
from donkey.core.origin import located
from donkey.core.paths import display
from donkey.core.roles import Source
from donkey.core.schema import Schema
from donkey.files.decoding import codec, utf8_chunks
from donkey.files.reading import open_input
from donkey.formats.lines import (
    BLOCK_BYTES,
    MOST_RECORD_BYTES,
    Block,
    blocks_of_lines,
    with_line_feeds,
)
from donkey.slurpers.base import FileInput

SCHEMA = Schema.of_text(["KEY", "VALUE"])
BLANKS = " \t\f"
# A key, its separator and a value, with nothing to unescape and nothing that may be a mistake.
PLAIN = rf"""^[{BLANKS}]*[^\s\x1c-\x1f=:#!\\]+[{BLANKS}]*[=:][{BLANKS}]*(?:$|[^\s"'#\\][^#\\]*$)"""
# Of the backslashes that end a line, only an odd one out joins it to the next.
WHOLE_ENTRIES = re.compile(rb"(?s:.*)(?<!\\)(?:\\\\)*+\n")


@dataclass(frozen=True, kw_only=True)
class PropertiesSlurper(FileInput):
    """Reads a `.properties` file as the columns KEY and VALUE, a row for each entry."""

    encoding: str = "UTF-8"
    """How the file's bytes spell its text."""

    def __post_init__(self) -> None:
        super().__post_init__()
        codec(self.encoding, f"{self.prefix}.encoding")

    @contextmanager
    def read(self) -> Iterator[Source]:
        paths = self.files()
        yield Source(SCHEMA, (batch for path in paths for batch in self._batches(path)))

    def _batches(self, path: Path) -> Iterator[Callable[[], Batch]]:
        with open_input(path, self.progress) as stream:
            chunks = _in_whole_entries(utf8_chunks(stream, self.encoding, BLOCK_BYTES))
            for block in blocks_of_lines(chunks, display(path), self.prefix):
                yield partial(_batch, block)


@dataclass(frozen=True)
class EntryOrigin:
    source: str
    lines: pl.Series
    typed: pl.Series
    unit: str = "line"

    def locate(self, ids: pl.Series) -> tuple[pl.Series, pl.Series]:
        return located(self.source, self.lines, ids)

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


def _batch(block: Block) -> Batch:
    """Plain lines are taken apart all at once, and the others one by one."""
    lines, typed = block.split(), pl.col("typed")
    is_plain = lines.str.contains(PLAIN) & ~lines.str.ends_with("\\").shift(fill_value=False)
    numbers = block.locate(positions(block.count))[1]
    table = pl.DataFrame({"line": numbers, "typed": lines})
    end = typed.str.find("[=:]")
    rows = (
        table.filter(is_plain)
        .with_columns(end=end)
        .select(
            "line",
            "typed",
            KEY=typed.str.head(pl.col("end")).str.strip_chars(BLANKS),
            VALUE=typed.str.slice(pl.col("end") + 1).str.strip_chars_start(BLANKS),
        )
    )
    others = table.filter(~is_plain)
    places, texts = others["line"].to_list(), others["typed"].to_list()
    stated = [(places[entry.line - 1], entry) for entry in entries("\n".join(texts) + "\n")]
    facts = [(line, e.source.removesuffix("\n"), e.key, e.value) for line, e in stated]
    rows = rows.merge_sorted(pl.DataFrame(facts, rows.schema, orient="row"), "line")
    faults = {
        rows["line"].search_sorted(line): Fault(fault.args[0], hint=fault.args[1])
        for line, entry in stated
        if (fault := entry.fault())
    }
    origin = EntryOrigin(block.source, rows["line"], rows["typed"])
    return Batch(rows.select("KEY", "VALUE"), positions(len(rows)), origin).reject(faults)
