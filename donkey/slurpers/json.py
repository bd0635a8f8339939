"""Rows from a JSON document."""

import re
from abc import abstractmethod
from collections.abc import Generator, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from itertools import chain
from typing import BinaryIO, ClassVar

from donkey.core.errors import DataError
from donkey.core.paths import display
from donkey.core.roles import Source
from donkey.core.schema import NO_RECORDS, Schema
from donkey.files.decoding import Undecodable, codec, utf8_chunks
from donkey.files.reading import open_input
from donkey.files.spooling import ObjectSpool
from donkey.formats.json.document import Document, Envelope
from donkey.formats.json.reading import Parsed, RecordReader
from donkey.formats.lines import BLOCK_BYTES, Block, blocks_of_lines
from donkey.slurpers.base import FileInput, Input

OBJECT_ON_EACH_LINE = re.compile(rb"\s*\{[^\r\n]*\}[ \t]*[\r\n]\s*\{")


@dataclass(frozen=True, kw_only=True)
class JsonInput(Input):
    """Reads the records of JSON texts, wherever those come from."""

    record: str | None = None
    """The path to the array of records, such as `result.items`, or `.` if each object is a
    record."""
    allow_empty: bool = False
    """Read an empty file as no rows. `tables` sets it for a folder's JSON Lines."""
    encoding: str = "utf-8"
    """The text's encoding, such as `utf-16`."""

    quotes_text: ClassVar[bool] = True

    def __post_init__(self) -> None:
        super().__post_init__()
        codec(self.encoding, f"{self.prefix}.encoding")

    @contextmanager
    def read(self) -> Iterator[Source]:
        with closing(ObjectSpool[Parsed]()) as spool:
            reader = RecordReader(spool, self.max_rows, self.is_typed_as_text)
            with closing(self._all_blocks()) as blocks:
                reader.learn(blocks)
            if schema := reader.schema():
                yield Source(schema, reader.batches())
            elif reader.rows:
                no_keys = DataError(f"{self._name()}: its records have no keys")
                raise reader.first_error or no_keys
            else:
                yield Source(Schema([], {NO_RECORDS: True}), ())

    def blocks(
        self, stream: BinaryIO, source: str, record: str | None, envelope: Envelope | None = None
    ) -> Iterator[Block]:
        """The records of one file or page, one to a line."""
        chunks = utf8_chunks(stream, self.encoding, BLOCK_BYTES)
        head = b""
        try:
            while (not head or head.isspace()) and (chunk := next(chunks, None)) is not None:
                head += chunk
        except Undecodable as fault:
            raise fault.at(source, 1, self.prefix) from None
        if not head or head.isspace():
            if self.allow_empty:
                return iter(())
            raise DataError(f"{source} is empty")
        chunks = chain([head], chunks)
        if not record and self.is_one_to_a_line(head):
            return blocks_of_lines(chunks, source, self.prefix)
        document = Document(chunks, source, self.prefix, self.report.note, envelope)
        return document.blocks(record, BLOCK_BYTES)

    def is_one_to_a_line(self, head: bytes) -> bool:
        return bool(OBJECT_ON_EACH_LINE.match(head))

    @abstractmethod
    def _name(self) -> str: ...

    @abstractmethod
    def _all_blocks(self) -> Generator[Block, None, None]: ...


@dataclass(frozen=True, kw_only=True)
class JsonSlurper(JsonInput, FileInput):
    """Reads a JSON array of objects, which may be inside an object such as `{"data": […]}`."""

    merges_files: ClassVar[bool] = True

    def _name(self) -> str:
        return display(self.filename)

    def _all_blocks(self) -> Generator[Block, None, None]:
        for path in self.files():
            with open_input(path, self.progress) as stream:
                yield from self.blocks(stream, display(path), self.record)
