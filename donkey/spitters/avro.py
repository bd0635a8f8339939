"""Rows into an Avro file."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import pairwise
from pathlib import Path
from typing import Literal

import numpy as np
import polars as pl

from donkey.core import pool
from donkey.core.batch import Batch, Fault
from donkey.core.errors import ColumnError, ConfigError
from donkey.core.schema import Column, Schema, drop_name
from donkey.files.names import split_name
from donkey.formats.avro.coercion import Coercer, member, missing_column_error
from donkey.formats.avro.container import LARGEST_RECORD, Block, Container
from donkey.formats.avro.deriving import derive_schema
from donkey.formats.avro.original_bytes import recall_bytes
from donkey.formats.avro.schemas import BadSchema, load_schema
from donkey.formats.avro.types import NOTE, AvroSchema, Field
from donkey.formats.avro.values import Cells, Members, faults_at
from donkey.formats.avro.writing import BytesForm
from donkey.formats.pieces import concatenate_cells
from donkey.formats.xml.tree import FROM_XML
from donkey.spitters.base import FileOutput, FileWriter
from donkey.types import Converted
from donkey.types.lists import place_parts

BLOCK_BYTES = 256 << 10
SPELLINGS = {"none": "null", "zstd": "zstandard"}


@dataclass(frozen=True, kw_only=True)
class AvroSpitter(FileOutput):
    """Writes an Avro file. A value that its field's type can't hold exactly is a bad row."""

    binary = True
    usual_extension = "avro"

    schema: Path | None = None
    """The `.avsc` schema to use. Default: the `schema` step's, or one made from the columns."""
    nested: tuple[Path, ...] = ()
    """The `.avsc` files of the types that the schema names. Default: the `schema` step's."""
    codec: Literal[
        "null", "deflate", "snappy", "zstandard", "bzip2", "xz", "lz4", "none", "zstd"
    ] = "null"
    """How the blocks are compressed."""

    @property
    def keeps_mixed(self) -> bool:
        """A stated schema may have a union for such a column."""
        return self.schema is not None

    @property
    def declares_types(self) -> bool:
        return self.schema is None

    def open(self, schema: Schema) -> "AvroWriter":
        key, codec = f"{self.prefix}.schema", SPELLINGS.get(self.codec, self.codec)
        avro = self._avro_schema(schema, key)
        if not (self.schema or self.nested):
            # JSON that no schema gives a type is written as the text that it is.
            pairs = zip(schema, avro.columns, strict=True)
            texts: list[Column | None] = [replace(own, json=held.json) for own, held in pairs]
            return AvroWriter(self, Container.new(avro, codec), texts, from_xml=False)
        columns = Members({c.name: Cells(pl.Series(), c) for c in schema}, {})
        sources: list[Column | None] = []
        for field in avro.fields:
            cells = member(columns, field, avro.fields)
            if cells is None and field.required and not schema.is_unknown:
                raise missing_column_error(key, field, schema.names)
            sources.append(cells.column if isinstance(cells, Cells) else None)
        if not (any(sources) or schema.is_unknown):
            raise ColumnError(f"{key}: no field is named after a column, so all would be empty")
        if unused := [column.name for column in schema if column not in sources]:
            self.report.note(f"{key} has no field for {', '.join(unused)}")
        return AvroWriter(self, Container.new(avro, codec), sources, FROM_XML in schema.notes)

    def _avro_schema(self, schema: Schema, key: str) -> AvroSchema:
        earlier: AvroSchema | None = schema.notes.get(NOTE)
        files = earlier.files if earlier else ()
        base, nested = self.schema or next(iter(files), None), self.nested or files[1:]
        if self.nested and not base:
            raise ConfigError(f"{self.prefix}.nested needs {key}, which names those types")
        if base and (self.schema or self.nested):
            return load_schema(base, nested, key, f"{self.prefix}.nested")
        try:
            return derive_schema(schema, split_name(self.path)[0].strip("-") or "Row")
        except BadSchema as error:
            raise ColumnError(f"the columns have no Avro schema: {error.args[0]}") from None


class AvroWriter(FileWriter):
    def __init__(
        self, keys: AvroSpitter, container: Container, sources: list[Column | None], from_xml: bool
    ) -> None:
        self._container, self._from_xml = container, from_xml
        self._fields = list(zip(container.schema.fields, sources, strict=True))
        self._coercer = Coercer(BytesForm())
        self.needs = frozenset(column.name for column in sources if column)
        # Coercing no rows finds what is wrong with the columns' types and spellings.
        self._encode_records(
            Batch.of(pl.DataFrame(schema={c.name: c.dtype for c in sources if c}), "")
        )
        for field, _ in self._fields:
            if field.default is not None:
                self._coercer.default(field)
        super().__init__(keys.stage())
        self.stream.write(container.header())

    def encode(self, batch: Batch) -> Batch:
        records, faults = self._encode_records(batch)
        too_large = Fault(f"the record is larger than {LARGEST_RECORD >> 20} MB")
        faults |= dict.fromkeys((records.bin.size() > LARGEST_RECORD).arg_true(), too_large)
        return batch.with_rows(records.to_frame("record")).reject(faults)

    def append(self, encoded: Batch) -> None:
        blocks, frame = _cut_blocks(encoded.rows.to_series()), self._container.frame
        plain = self._container.codec == "null"
        self.stream.writelines(map(frame, blocks) if plain else pool.map_in_order(frame, blocks))

    def _encode_records(self, batch: Batch) -> Converted:
        fields = {
            field.name: self._encode_field(batch, field, column) for field, column in self._fields
        }
        return self._coercer.record(fields, len(batch))

    def _encode_field(self, batch: Batch, field: Field, column: Column | None) -> Converted:
        if column is None:
            return self._coercer.field(None, field, len(batch))
        cells = Cells(drop_name(batch.rows[column.name]), column, self._from_xml)
        if not column.json:
            return self._coercer.field(cells, field, len(batch))
        known = recall_bytes(batch, column, field.type)
        left = known.is_null().arg_true()
        values, faults = self._coercer.field(cells.take(left), field, len(left))
        parts = [(known.drop_nulls(), known.is_not_null().arg_true()), (values, left)]
        return Converted(place_parts(parts, len(batch)), faults_at(faults, left))


def _cut_blocks(records: pl.Series) -> Iterator[Block]:
    data, ends = concatenate_cells(records), records.bin.size().to_numpy().cumsum(dtype=np.int64)
    borders = [0, *(np.flatnonzero(np.diff(ends // BLOCK_BYTES)) + 1).tolist(), len(records)]
    for first, last in pairwise(borders):
        yield Block(last - first, data[ends[first - 1] if first else 0 : ends[last - 1]].tobytes())
