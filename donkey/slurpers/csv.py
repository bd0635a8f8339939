"""Rows from CSV files."""

from collections.abc import Callable, Generator, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain, count
from typing import ClassVar

from donkey.core.batch import BadRow, Batch
from donkey.core.roles import Names, Source
from donkey.core.schema import Schema
from donkey.files.reading import open_input
from donkey.formats import strays
from donkey.formats.csv.blocks import Block
from donkey.formats.csv.dialect import CsvKeys, usual_delimiter
from donkey.formats.csv.layout import Layout
from donkey.formats.csv.merging import blocks_of
from donkey.formats.csv.nulls import with_nulls
from donkey.formats.csv.parsing import Parser
from donkey.formats.csv.reading import CsvFile
from donkey.formats.header import skipped_title
from donkey.formats.matching import matched
from donkey.slurpers.base import FileInput

MOST_NOTES = 3


@dataclass(frozen=True, kw_only=True)
class CsvSlurper(CsvKeys, FileInput):
    """Reads CSV and its kin, strictly. Every cell is text until it is typed."""

    reads_nulls: ClassVar[bool] = True

    def __post_init__(self) -> None:
        super().__post_init__()
        self.check_csv_keys()

    def layout(self) -> Layout:
        """The dialect, the header's line and the names that are found in the first file."""
        with self._opened([], []) as (first, _):
            return first.layout

    @contextmanager
    def read(self) -> Iterator[Source]:
        subheaders: list[BadRow] = []
        totals: list[BadRow] = []
        with self._opened(subheaders, totals) as (first, others):
            names = first.layout.names
            wanted: set[str] = set(names)

            def batches() -> Iterator[Callable[[], Batch]]:
                layout = parser = None
                for block in blocks_of(chain([first], others)):
                    while subheaders:
                        yield partial(strays.batch_of, subheaders.pop(0), names)
                    if parser is None or block.layout != layout:
                        layout = block.layout
                        parser = Parser(layout, self, names, Names(wanted))
                    yield partial(self._batch, parser, block)
                yield from (partial(strays.batch_of, row, names) for row in subheaders + totals)

            schema = Schema(Schema.of_text(names), {"delimiter": first.layout.dialect.delimiter})
            yield Source(schema, batches(), wanted.intersection_update)

    def _batch(self, parser: Parser, block: Block) -> Batch:
        batch = parser.parse(block)
        return with_nulls(batch, block, self.null) if self.null else batch

    @contextmanager
    def _opened(
        self, subheaders: list[BadRow], totals: list[BadRow]
    ) -> Iterator[tuple[CsvFile, Iterator[CsvFile]]]:
        files = self._files(subheaders, totals)
        try:
            yield next(files), files
        finally:
            with suppress(ValueError):  # The feeder may still be in it.
                files.close()

    def _files(
        self, subheaders: list[BadRow], totals: list[BadRow]
    ) -> Generator[CsvFile, None, None]:
        """Each file in turn, with its columns named as the first one's. Its strays are listed."""
        first = file = None
        noted = count()
        for path in self.files():
            with open_input(path, self.run) as stream:
                file = CsvFile(stream, path, self, usual_delimiter(path, self.decimal), like=file)
                first, layout = first or file, file.layout
                if layout.names != first.layout.names:
                    names = matched(layout.names, first.layout.names, file.source, first.source)
                    file.layout = replace(layout, names=tuple(names))
                if self.null:
                    file.layout = replace(
                        file.layout, text_in_quotes=file.text_in_quotes(self.null)
                    )
                if layout.titled:
                    note = skipped_title(file.source, layout.header_line - 1)
                    self.run.note(note if next(noted) < MOST_NOTES else "further files are alike")
                subheaders += filter(None, [layout.stray])
                yield file
                totals += filter(None, [file.total()])
