"""Rows from JSON Lines."""

import re
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass
from functools import partial
from itertools import chain
from typing import BinaryIO, ClassVar

from donkey.core.batch import Batch
from donkey.core.errors import DataError
from donkey.core.paths import display
from donkey.core.roles import Source
from donkey.core.schema import NO_RECORDS, Schema
from donkey.files.decoding import Undecodable, codec, utf8_chunks
from donkey.files.spooling import ObjectSpool
from donkey.formats.json.document import Document
from donkey.formats.json.parsing import Parser
from donkey.formats.json.passes import TwoPasses
from donkey.formats.json.survey import Index, Survey
from donkey.formats.json.tokens import NUMBER, STRING
from donkey.formats.lines import BLOCK_BYTES, Block, blocks_of_lines
from donkey.slurpers.base import FileInput
from donkey.slurpers.stated import is_typed_as_text

NOT_ONE_TO_A_LINE = re.compile(rb"\s*(?:\[\s*\{|\{[ \t]*[\r\n])")


@dataclass(frozen=True, kw_only=True)
class JsonlSlurper(FileInput):
    """Reads a JSON object from each line. Every key is a column, and numbers keep every digit."""

    record: str | None = None
    """The member that holds the records, such as `result.items`; `.` if each object is one."""
    encoding: str = "utf-8"
    """The file's encoding, such as `utf-16`."""

    merges_files: ClassVar[bool] = True

    def __post_init__(self) -> None:
        super().__post_init__()
        codec(self.encoding, f"{self.prefix}.encoding")

    @contextmanager
    def read(self) -> Iterator[Source]:
        survey = Survey(self.max_rows)
        surveyed = []
        with ExitStack() as cleanup:
            indexes = cleanup.enter_context(closing(ObjectSpool[Index | None]()))
            for path in self.files():
                passes = TwoPasses(path, self._cut, self.progress, cleanup)
                surveyed.append(passes)
                with closing(passes.first()) as blocks:
                    for index in survey.take(blocks):
                        indexes.put(index)
                indexes.put(None)
                if survey.enough:
                    break
            if not survey.shape.fields:
                yield self._without_records(survey)
                return
            for name, shape in survey.shape.fields.items():
                is_number = shape.kinds & NUMBER and not shape.digits.fits_long
                if is_number and is_typed_as_text(name, self):
                    shape.kinds |= STRING  # In a mix, numbers stay as they are spelt.
            schema = survey.shape.schema()
            parser = Parser(schema, strict=self.max_rows is None)
            batches = _batches(surveyed, iter(indexes), parser, survey.shape.width())
            yield Source(schema, batches, parser.narrow)

    def blocks(self, head: bytes, chunks: Iterator[bytes], source: str) -> Iterator[Block]:
        """The records, one to a line. `head` is the first of the chunks."""
        if not self.record and self.is_one_to_a_line(head):
            return blocks_of_lines(chunks, source, self.prefix)
        return Document(chunks, source, self.prefix, self.report.note, self._block_bytes).blocks(
            self.record
        )

    def is_one_to_a_line(self, head: bytes) -> bool:
        return not NOT_ONE_TO_A_LINE.match(head)

    @property
    def _block_bytes(self) -> int:
        """Large blocks spread the cost of each column's calls, but a few rows need only one."""
        return BLOCK_BYTES * (2 if self.max_rows is None else 1)

    def _cut(self, stream: BinaryIO, source: str) -> Iterator[Block]:
        chunks = utf8_chunks(stream, self.encoding, self._block_bytes)
        head = b""
        try:
            while (not head or head.isspace()) and (chunk := next(chunks, None)) is not None:
                head += chunk
        except Undecodable as fault:
            raise fault.at(source, 1, self.prefix) from None
        if not head or head.isspace():
            raise DataError(f"{source} is empty")
        return self.blocks(head, chain([head], chunks), source)

    def _without_records(self, survey: Survey) -> Source:
        if survey.first_bad:
            raise survey.first_bad
        if survey.rows:
            raise DataError(f"{display(self.filename)}: its records have no keys")
        return Source(Schema([], {NO_RECORDS: True}), ())


def _batches(
    files: list[TwoPasses], indexes: Iterator[Index | None], parser: Parser, width: int
) -> Iterator[Callable[[], Batch]]:
    """A None ends each file's indexes."""
    for passes in files:
        with closing(passes.second()) as blocks:
            for index, block in zip(iter(indexes.__next__, None), blocks, strict=False):
                for piece in block.pieces(width):
                    yield partial(parser.batch, piece, index if piece is block else None)
