"""Rows from Avro files."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial

from donkey.core.batch import Batch
from donkey.core.errors import DataError
from donkey.core.paths import display
from donkey.core.roles import Source
from donkey.core.schema import Column, Schema
from donkey.files.reading import InputFile, open_input
from donkey.formats.avro.container import Block, Container, corruption
from donkey.formats.avro.original_bytes import remember_bytes
from donkey.formats.avro.reading import Decoder
from donkey.formats.avro.types import AvroSchema
from donkey.slurpers.base import FileInput
from donkey.types.names import type_name

BATCH_BYTES = 1 << 20
BATCH_RECORDS = 100_000


@dataclass(frozen=True, kw_only=True)
class AvroSlurper(FileInput):
    """Reads Avro files, in any codec. The file's own schema gives the columns their types."""

    @contextmanager
    def read(self) -> Iterator[Source]:
        first, *others = self.files()
        with open_input(first, self.progress) as stream:
            container = Container.read(stream, display(first))
            schema = container.schema
            documents = [_checked(path, schema, first).document for path in others]
            notes = schema.notes if all(d == schema.document for d in documents) else {}
            decoder = Decoder(schema)

            def batches() -> Iterator[Callable[[], Batch]]:
                names = [column.name for column in schema.columns]
                blocks = container.blocks(stream, display(first))
                yield from _batches(blocks, decoder, display(first), names)
                for path in others:
                    with open_input(path, self.progress) as later:
                        own = Container.read(later, display(path))
                        reader = decoder if notes else Decoder(own.schema)
                        blocks = own.blocks(later, display(path))
                        yield from _batches(blocks, reader, display(path), names)

            yield Source(Schema(schema.columns, notes), batches())


def _checked(path: InputFile, first: AvroSchema, first_path: InputFile) -> AvroSchema:
    """A later file's schema, which must give the same columns, in any order."""
    with open_input(path) as stream:
        schema = Container.read(stream, display(path)).schema
    for column in set(schema.columns) ^ set(first.columns):
        has, lacks = (path, first_path) if column in schema.columns else (first_path, path)
        raise DataError(f"{display(has)} has {_described(column)}, and {display(lacks)} does not")
    return schema


def _described(column: Column) -> str:
    return f"a column {column.name} of type {type_name(column)}"


def _batches(
    blocks: Iterator[Block], decoder: Decoder, source: str, names: list[str]
) -> Iterator[Callable[[], Batch]]:
    def batch(some: list[Block], first: int) -> Batch:
        with corruption(source):
            rows, encodings = decoder.rows(some)
        return remember_bytes(Batch.of(rows[names], source, first, "record"), encodings)

    held: list[Block] = []
    size, records, first = 0, 0, 1
    for block in blocks:
        held.append(block)
        size, records = size + len(block.data), records + block.records
        if size >= BATCH_BYTES or records >= BATCH_RECORDS:
            yield partial(batch, held, first)
            held, size, records, first = [], 0, 0, first + records
    if held:
        yield partial(batch, held, first)
