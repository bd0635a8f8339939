"""Rows from CSV files."""

from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain, count
from typing import ClassVar

from donkey.core.batch import BadRow, Batch
from donkey.core.paths import display
from donkey.core.roles import Names, Source
from donkey.core.schema import Schema
from donkey.core.services import Progress
from donkey.files.reading import InputFile, open_input
from donkey.formats.csv.dialect import CsvKeys, usual_delimiter
from donkey.formats.csv.layout import Layout
from donkey.formats.csv.parsing import Block, Parser, parse_with_nulls
from donkey.formats.csv.reading import CsvFile, blocks_of
from donkey.formats.glob_columns import GlobColumns
from donkey.formats.table_text import TableText, batch_of_bad_row
from donkey.slurpers.base import FileInput
from donkey.sniffing.header import title_note

MOST_NOTES = 3


@dataclass(frozen=True, kw_only=True)
class CsvSlurper(CsvKeys, FileInput):
    """Reads CSV, TSV and other delimited text. Every cell is text until you give it a type."""

    reads_nulls: ClassVar[bool] = True

    def __post_init__(self) -> None:
        super().__post_init__()
        self.check_csv_keys()

    def layout(self) -> Layout:
        """The dialect, the header's line and the names that are found in the first file."""
        with self._open_files(self.files(), self.glob_columns()) as (first, _):
            return first.layout

    @contextmanager
    def read(self) -> Iterator[Source]:
        paths, columns = self.files(), self.glob_columns()
        if self.union and len(paths) > 1:
            for _ in self._read_headers(paths, columns, None):
                pass  # The last header may bring a new column.
        notes = columns.notes
        with self._open_files(paths, columns) as (first, others):
            names = columns.names
            wanted: set[str] = set(names)

            def batches() -> Iterator[Callable[[], Batch]]:
                layout = parser = None
                for block in blocks_of(chain([first], others)):
                    if isinstance(block, BadRow):
                        yield partial(batch_of_bad_row, block, names)
                        continue
                    if parser is None or block.layout != layout:
                        layout = block.layout
                        parser = Parser(layout, self, names, Names(wanted))
                    yield partial(self._parse, parser, block)

            notes["delimiter"] = first.layout.dialect.delimiter
            schema = Schema(Schema.of_text(names), notes)
            is_small = len(paths) == 1 and first.text.ended
            yield Source(schema, batches(), wanted.intersection_update, is_small=is_small)

    def _parse(self, parser: Parser, block: Block) -> Batch:
        return parse_with_nulls(parser, block, self.null) if self.null else parser.parse(block)

    @contextmanager
    def _open_files(
        self, paths: Sequence[InputFile], columns: GlobColumns
    ) -> Iterator[tuple[CsvFile, Iterator[CsvFile]]]:
        files = self._read_headers(paths, columns, self.progress)
        try:
            yield next(files), files
        finally:
            with suppress(ValueError):  # The feeder may still be in it.
                files.close()

    def _read_headers(
        self, paths: Sequence[InputFile], columns: GlobColumns, progress: Progress | None
    ) -> Generator[CsvFile, None, None]:
        """Each file in turn, with its columns named as the first one's."""
        file = None
        noted = count()
        in_quotes: tuple[str, ...] = ()
        for path in paths:
            with open_input(path, progress) as stream:
                text = TableText(stream, display(path), self, self.encoding)
                file = CsvFile(text, self, usual_delimiter(path, self.decimal), like=file)
                layout = file.layout
                if (names := tuple(columns.add(layout.names, file.source))) != layout.names:
                    file.layout = replace(layout, names=names)
                if self.null:
                    in_quotes = file.text_in_quotes(self.null, in_quotes)
                    if in_quotes != layout.text_in_quotes:
                        file.layout = replace(file.layout, text_in_quotes=in_quotes)
                if layout.titled:
                    note = title_note(file.source, layout.header_line - 1)
                    self.report.note(
                        note if next(noted) < MOST_NOTES else "further files are alike"
                    )
                yield file
