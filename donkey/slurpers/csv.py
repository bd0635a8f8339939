"""Rows from CSV files."""

from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain, count

from donkey.core.batch import Batch
from donkey.core.roles import Names, Source
from donkey.core.schema import Schema
from donkey.files.reading import open_input
from donkey.formats.csv.dialect import CsvKeys, usual_delimiter
from donkey.formats.csv.layout import Layout
from donkey.formats.csv.merging import blocks_of
from donkey.formats.csv.parsing import Parser
from donkey.formats.csv.reading import CsvFile
from donkey.formats.header import likely_total, skipped_title
from donkey.formats.matching import matched
from donkey.slurpers.base import FileInput

MOST_NOTES = 3


@dataclass(frozen=True, kw_only=True)
class CsvSlurper(CsvKeys, FileInput):
    """Reads CSV and its kin, strictly. Every cell is text until it is typed."""

    def __post_init__(self) -> None:
        super().__post_init__()
        self.check_csv_keys()

    def layout(self) -> Layout:
        """The dialect, the header's line and the names that are found in the first file."""
        with self._opened() as (first, _):
            return first.layout

    @contextmanager
    def read(self) -> Iterator[Source]:
        with self._opened() as (first, others):
            names = first.layout.names
            wanted: set[str] = set(names)

            def batches() -> Iterator[Callable[[], Batch]]:
                layout = parser = None
                for block in blocks_of(chain([first], others)):
                    if parser is None or block.layout != layout:
                        layout = block.layout
                        parser = Parser(layout, self, names, Names(wanted))
                    yield partial(parser.parse, block)

            schema = Schema(Schema.of_text(names), {"delimiter": first.layout.dialect.delimiter})
            yield Source(schema, batches(), wanted.intersection_update)

    @contextmanager
    def _opened(self) -> Iterator[tuple[CsvFile, Iterator[CsvFile]]]:
        files = self._files()
        try:
            yield next(files), files
        finally:
            with suppress(ValueError):  # The feeder may still be in it.
                files.close()

    def _files(self) -> Generator[CsvFile, None, None]:
        """Each file in turn, with its columns named as the first one's."""
        first = file = None
        noted = count()

        def note(texts: Iterable[str]) -> None:
            for text in texts:
                self.run.note(text if next(noted) < MOST_NOTES else "further files are alike")

        for path in self.files():
            with open_input(path, self.run) as stream:
                file = CsvFile(stream, path, self, usual_delimiter(path, self.decimal), like=file)
                first, layout = first or file, file.layout
                if layout.names != first.layout.names:
                    names = matched(layout.names, first.layout.names, file.source, first.source)
                    file.layout = replace(layout, names=tuple(names))
                note(self._about_the_header(file))
                yield file
                if not self.skip_footer and file.ends_in_total():
                    note([likely_total(file.source, self.prefix)])

    def _about_the_header(self, file: CsvFile) -> Iterator[str]:
        line = file.layout.header_line
        if file.layout.titled:
            yield skipped_title(file.source, line - 1)
        if file.layout.like_a_row:
            yield (
                f"{file.source}: line {line} is taken for the header, but looks like a row"
                f" ({self.prefix}.header=false keeps it)"
            )
