"""Rows from XML files."""

import math
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from donkey.core.batch import Batch
from donkey.core.errors import ColumnError, ConfigError, DataError, did_you_mean
from donkey.core.paths import display
from donkey.core.roles import Source
from donkey.core.schema import MOST_LISTED_COLUMNS
from donkey.files.decoding import Undecodable, codec, utf8_chunks
from donkey.files.reading import open_input
from donkey.files.spooling import ObjectSpool
from donkey.formats.xml.columns import rows_of, schema_of
from donkey.formats.xml.document import Document, TooLarge
from donkey.formats.xml.prolog import stated_encoding
from donkey.formats.xml.tree import Piece, Shape
from donkey.slurpers.base import FileInput

BLOCK_BYTES = 1 << 20


@dataclass(frozen=True, kw_only=True)
class XmlSlurper(FileInput):
    """Reads XML: a row for each record element, and a column for each child and attribute."""

    merges_files = True

    record: str | None = None
    """The records' element, at any depth, as `item` or `channel/item`. Default: root's children."""
    encoding: str | None = None
    """Default: the one that the file states, else UTF-8."""

    def __post_init__(self) -> None:
        super().__post_init__()
        codec(self.encoding or "utf-8", f"{self.prefix}.encoding")

    @contextmanager
    def read(self) -> Iterator[Source]:
        # The last record may bring a new column, so the values wait on disk until it is read.
        with closing(ObjectSpool[tuple[str, Piece]]()) as spool:
            shape, most = Shape(), math.inf if self.max_rows is None else max(self.max_rows, 1)
            counts: list[int] = []
            for path in self.files():
                if sum(counts) < most:
                    counts.append(self._parse(path, shape, most - sum(counts), spool))
            each_once = sum(counts) < most and max(counts) <= len(shape.elements)
            if each_once and (hint := self._record_hint(shape)):
                self.run.note(hint)
            if self.record and not shape.elements and len(shape.passed) > 1:
                raise ColumnError(
                    f"{self.prefix}.record: {display(self.filename)} has no element {self.record}",
                    did_you_mean(self.record, shape.passed)
                    or f"It has: {', '.join(sorted(shape.passed)[:MOST_LISTED_COLUMNS])}",
                )
            yield Source(schema_of(shape), (partial(_batch, *kept, shape) for kept in spool))

    def _parse(
        self, path: Path, shape: Shape, most: float, spool: ObjectSpool[tuple[str, Piece]]
    ) -> int:
        name = display(path)
        document = Document(name, self.record, shape, most)
        with open_input(path, self.run) as stream:
            stated = self.encoding or stated_encoding(stream.peek(200))  # type: ignore[attr-defined]
            try:
                for piece in document.pieces(utf8_chunks(stream, codec(stated, name), BLOCK_BYTES)):
                    spool.put((name, piece))
            except ConfigError as error:
                raise DataError(error.args[0], f"Set {self.prefix}.encoding.") from None
            except TooLarge as error:
                raise DataError(error.args[0], self._record_hint(shape)) from None
            except Undecodable as error:
                raise error.at(name, document.line, self.prefix) from None
        return document.records

    def _record_hint(self, shape: Shape) -> str:
        """For a file whose root's children may only be wrappers around the records."""
        inner = None if self.record else shape.inner_records()
        return f"For a row for each {inner}, set {self.prefix}.record={inner}" if inner else ""


def _batch(source: str, piece: Piece, shape: Shape) -> Batch:
    return Batch.of(rows_of(piece, shape), source, piece.lines, "line")
