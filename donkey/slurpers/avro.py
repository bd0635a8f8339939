"""Rows from Avro files."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial

from donkey.core.batch import Batch
from donkey.core.errors import DataError
from donkey.core.paths import display
from donkey.core.roles import Source
from donkey.core.schema import Column, Schema
from donkey.files.reading import InputFile, open_input
from donkey.formats.avro.container import Block, Container, naming_corruption
from donkey.formats.avro.original_bytes import remember_bytes
from donkey.formats.avro.reading import Decoder
from donkey.formats.avro.types import AvroSchema
from donkey.formats.glob_columns import GlobColumns, fill_columns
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
            later_schemas = {display(path): _read_schema(path) for path in others}
            is_uniform = all(own.document == schema.document for own in later_schemas.values())
            known = self.glob_columns()
            columns = _unite_columns({display(first): schema} | later_schemas, known)
            whole = Schema(columns, schema.notes if is_uniform else known.notes)
            decoder = Decoder(schema)

            def batches() -> Iterator[Callable[[], Batch]]:
                blocks = container.blocks(stream, display(first))
                yield from _batches(blocks, decoder, display(first), whole, known)
                for path in others:
                    with open_input(path, self.progress) as later:
                        own = Container.read(later, display(path))
                        reader = decoder if is_uniform else Decoder(own.schema)
                        blocks = own.blocks(later, display(path))
                        yield from _batches(blocks, reader, display(path), whole, known)

            yield Source(whole, batches())


def _read_schema(path: InputFile) -> AvroSchema:
    with open_input(path) as stream:
        return Container.read(stream, display(path)).schema


def _unite_columns(schemas: dict[str, AvroSchema], known: GlobColumns) -> list[Column]:
    """A column must have one type in all the files that have it."""
    found: dict[str, tuple[Column, str]] = {}
    for source, schema in schemas.items():
        names = known.add([column.name for column in schema.columns], source)
        for name, own in zip(names, schema.columns, strict=True):
            column, first = found.setdefault(name, (replace(own, name=name), source))
            if column != replace(own, name=name):
                raise DataError(f"{first} has {_describe_column(column)}, and {source} does not")
    # A step may rename a `json` column, and only its old name tells the Spitter its union.
    return [replace(c, read_as=c) if c.json else c for c, _ in found.values()]


def _describe_column(column: Column) -> str:
    return f"a column {column.name} of type {type_name(column)}"


def _batches(
    blocks: Iterator[Block], decoder: Decoder, source: str, schema: Schema, known: GlobColumns
) -> Iterator[Callable[[], Batch]]:
    def batch(some: list[Block], first: int) -> Batch:
        with naming_corruption(source):
            rows, encodings = decoder.rows(some)
        names = dict(zip(rows.columns, known.respell(rows.columns), strict=True))
        rows = fill_columns({names[own.name]: own for own in rows}, schema, rows.height)
        encodings = {names[name]: encoding for name, encoding in encodings.items()}
        return remember_bytes(Batch.of(rows, source, first, "record"), encodings)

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
