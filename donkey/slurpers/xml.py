"""Rows from XML files."""

import math
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from functools import partial

from donkey.core.batch import Batch
from donkey.core.errors import ColumnError, ConfigError, DataError, did_you_mean, list_some
from donkey.core.paths import display
from donkey.core.roles import Source
from donkey.files.decoding import Undecodable, codec, utf8_chunks
from donkey.files.reading import InputFile, open_input
from donkey.files.spooling import ObjectSpool
from donkey.formats.lines import MOST_CELLS
from donkey.formats.xml.columns import build_rows, build_schema
from donkey.formats.xml.reading import Document, RecordTooLargeError, read_declared_encoding
from donkey.formats.xml.tree import Records, Tree
from donkey.slurpers.base import FileInput

BLOCK_BYTES = 1 << 20


@dataclass(frozen=True, kw_only=True)
class XmlSlurper(FileInput):
    """Reads XML: a row for each record element, and a column for each child and attribute."""

    merges_files = True

    record: str | None = None
    """The element of each record, such as `item` or `channel/item`. Default: the root's
    children."""
    encoding: str | None = None
    """The file's encoding. Default: the one that it declares, else UTF-8."""

    def __post_init__(self) -> None:
        super().__post_init__()
        codec(self.encoding or "utf-8", f"{self.prefix}.encoding")

    @contextmanager
    def read(self) -> Iterator[Source]:
        # The last record may bring a new column, so the values wait on disk until it is read.
        with closing(ObjectSpool[Records]()) as spool:
            tree, most = Tree(), math.inf if self.max_rows is None else max(self.max_rows, 1)
            counts: list[int] = []
            for path in self.files():
                if sum(counts) < most:
                    counts.append(self._parse(path, tree, most - sum(counts), spool))
            if self.record:
                self._check_record_found(tree, self.record)
            elif sum(counts) < most:
                self._check_for_wrappers(tree, counts)
            yield Source(build_schema(tree), _batches(spool, tree))

    def _parse(self, path: InputFile, tree: Tree, most: float, spool: ObjectSpool[Records]) -> int:
        name = display(path)
        document = Document(name, self.record, tree, most)
        with open_input(path, self.progress) as stream:
            stated = self.encoding or read_declared_encoding(stream.peek(200))  # type: ignore[attr-defined]
            try:
                for records in document.read(utf8_chunks(stream, codec(stated, name), BLOCK_BYTES)):
                    spool.put(records)
            except ConfigError as error:
                raise DataError(error.args[0], f"Set {self.prefix}.encoding.") from None
            except RecordTooLargeError as error:
                hint = "" if self.record else self._record_hint(tree.find_inner_records())
                raise DataError(error.args[0], hint) from None
            except Undecodable as error:
                raise error.at(name, document.line, self.prefix) from None
        return document.count

    def _check_record_found(self, tree: Tree, record: str) -> None:
        if not tree.record_names and len(tree.other_names) > 1:
            raise ColumnError(
                f"{self.prefix}.record: {display(self.filename)} has no element {record}",
                did_you_mean(record, tree.other_names)
                or f"It has: {list_some(sorted(tree.other_names))}",
            )

    def _check_for_wrappers(self, tree: Tree, counts: list[int]) -> None:
        """The root's children may only be wrappers around the records."""
        if wrapped := tree.find_wrapped_records(len(counts)):
            wrapper, element = wrapped
            raise DataError(
                f"{display(self.filename)}: the records seem to be the {element} inside {wrapper}",
                self._record_hint(element),
                f"For a row for each child of the root, set {self.prefix}.record=*/*",
            )
        if max(counts) <= len(tree.record_names) and (inner := tree.find_inner_records()):
            self.report.note(self._record_hint(inner))

    def _record_hint(self, inner: str | None) -> str:
        return f"For a row for each {inner}, set {self.prefix}.record={inner}" if inner else ""


def _batches(spool: Iterable[Records], tree: Tree) -> Iterator[Callable[[], Batch]]:
    def batch(records: Records, start: int) -> Batch:
        some = records.slice(start, length, tree) if len(records) > length else records
        return Batch.of(build_rows(some, tree), some.source, some.lines, "line")

    # Each row has a cell for every kind of element, however few it holds.
    length = MOST_CELLS // len(tree.nodes)
    for records in spool:
        yield from (partial(batch, records, start) for start in range(0, len(records), length))
