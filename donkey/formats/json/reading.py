"""Records into batches. Every record has its say in the schema, so the rows wait in a spool.

Each block is parsed with the types learnt so far. It is parsed again only if a later block changes
the type of one of its columns, and that column's values don't tell how they were spelt.
"""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cache, partial, reduce
from json import JSONDecodeError

import polars as pl

from donkey.core import pool
from donkey.core.batch import Batch, Fault, positions
from donkey.core.errors import DataError, quote_value
from donkey.core.schema import Schema
from donkey.files.spooling import ObjectSpool, Span
from donkey.formats.json.document import describe_syntax_error
from donkey.formats.json.shapes import Shape
from donkey.formats.json.typed import Records, read_records, sample_shape
from donkey.formats.json.values import (
    NEGATIVE_ZERO,
    SPELT_ONE_WAY,
    Kind,
    Values,
    nulls,
    parse_texts,
)
from donkey.formats.lines import MOST_CELLS, Block
from donkey.types.json_values import MOST_COLUMNS, BadJson

LONGEST_JOINED = 8 << 20
NOT_BLANK = r"[^ \t\r]"

Reading = tuple[Records, pl.Series, dict[int, Fault]]
"""A block's records, the positions of their lines, and the faults of other lines."""


@dataclass(frozen=True)
class Parsed:
    block: Block
    ids: pl.Series
    """The lines that hold records."""
    faults: dict[int, Fault]
    rows: pl.DataFrame | None = None
    """None if they would be too many for one batch."""
    json_columns: frozenset[str] = frozenset()


class RecordReader:
    """`learn` from all the blocks, of any sources; then take the `schema` and the `batches`."""

    def __init__(
        self, spool: ObjectSpool[Parsed], most_rows: int | None, is_text: Callable[[str], bool]
    ) -> None:
        """`is_text` tells the keys whose numbers must stay as they are spelt."""
        self.rows = 0
        """Good and bad."""
        self.first_error: DataError | None = None
        self._spool, self._most_rows, self._is_text = spool, most_rows, is_text
        self._spans: list[Span] = []
        self._shape = Shape()
        self._latest = Shape()
        """That of the last block alone."""

    def learn(self, blocks: Iterable[Block]) -> None:
        # A row limit must not read ahead, into faults that lie beyond it.
        each = pool.map_in_order if self._most_rows is None else map
        for parsed, shape, span in each(self._parse_and_spool, self._join_short(blocks)):
            self._spans.append(span)
            self.rows += len(parsed.ids) + len(parsed.faults)
            if parsed.faults and not self.first_error:
                line, fault = next(iter(parsed.faults.items()))
                self.first_error = parsed.block.error(line, fault.reason)
            merged = self._merge(self._shape, shape)
            if merged.is_map:
                raise _too_many_keys_error(parsed.block, self._shape)
            self._shape, self._latest = merged, shape
            if self._most_rows is not None and self.rows >= self._most_rows:
                break
        digits = [shape.digits for _, shape in self._shape.walk()]
        if not all(each.counted or each.fits_double for each in digits):
            # What were doubles need a decimal after all, whose size only their spelling tells.
            self._shape = reduce(
                self._merge, pool.map_in_order(self._measure, self._spans), Shape()
            )

    def schema(self) -> Schema:
        return self._shape.schema()

    def batches(self) -> Iterator[Callable[[], Batch]]:
        schema, width = self.schema(), self._shape.width()
        for parsed in map(self._spool.get, self._spans):
            for piece in parsed.block.pieces(width):
                yield partial(self._batch, schema, piece, parsed if piece is parsed.block else None)

    def _join_short(self, blocks: Iterable[Block]) -> Iterator[Block]:
        """Blocks of few, wide records are joined."""
        held = None
        for block in blocks:
            held = held.join(block) if held else block
            # Each column of each block costs about as much as a thousand cells.
            is_short = held.count < 2 * len(self._shape.fields) and len(held.data) < LONGEST_JOINED
            if not is_short or self._most_rows is not None:
                yield held
                held = None
        if held:
            yield held

    def _merge(self, known: Shape, new: Shape) -> Shape:
        merged = known.merge(new)
        for key, shape in merged.fields.items():
            if shape.kinds == Kind.NUMBER and not shape.digits.fits_long and self._is_text(key):
                # In a mix, numbers stay as they are spelt.
                merged = merged.with_fields({key: replace(shape, kinds=Kind.NUMBER | Kind.STRING)})
        return merged

    def _measure(self, span: Span) -> Shape:
        return self._read_again(self._spool.get(span).block)[0].shape

    def _read_again(self, block: Block) -> Reading:
        return _read_block(block, lambda _: [self._shape])

    def _parse_and_spool(self, block: Block) -> tuple[Parsed, Shape, Span]:
        known = self._shape  # What is known by now decides the speed, and never the result.
        records, ids, faults = _read_block(block, partial(self._guess_shapes, known))
        parsed, merged = Parsed(block, ids, faults), self._merge(known, records.shape)
        if _fits_a_batch(block, merged):
            parsed = _with_columns(parsed, records, merged.schema())
        return parsed, records.shape, self._spool.put(parsed)

    def _guess_shapes(self, known: Shape, texts: pl.Series) -> Iterator[Shape]:
        if not known.fields:
            yield self._merge(known, sample_shape(texts) or known)
            return
        # One odd value gives a column a type that pyarrow lacks, but most blocks have none.
        usual = {
            key: replace(latest, stated=shape.stated)
            for key, shape in known.fields.items()
            if shape.dtype is None or shape.dtype.is_decimal()
            if (latest := self._latest.fields.get(key, Shape())).dtype in SPELT_ONE_WAY
        }
        if usual:
            yield known.with_fields(usual)
        yield known

    def _batch(self, schema: Schema, block: Block, parsed: Parsed | None) -> Batch:
        if not parsed or (held := _in_final_types(parsed, schema)) is None:
            # A block that had to be cut is mostly nulls, on which only pyarrow would spend time.
            records, ids, faults = self._read_again(block) if parsed else _read_exactly(block)
            parsed = _with_columns(Parsed(block, ids, faults), records, schema)
            held = _filled_columns(parsed)
        count = len(parsed.ids)
        absent = cache(partial(nulls, count=count))
        columns = {c.name: held[c.name] if c.name in held else absent(c.dtype) for c in schema}
        batch = Batch(pl.DataFrame(columns), parsed.ids, block)
        if parsed.faults:
            batch.record(pl.Series(list(parsed.faults)), list(parsed.faults.values()))
        batch.ledger.skipped = block.count - count - len(parsed.faults)
        return batch


def _fits_a_batch(block: Block, shape: Shape) -> bool:
    return block.count * shape.width() <= MOST_CELLS


def _read_block(block: Block, guess_shapes: Callable[[pl.Series], Iterable[Shape]]) -> Reading:
    texts, ids = block.split(), positions(block.count)
    if not texts.str.ends_with("}").all():
        ids = ids.filter(texts.str.contains(NOT_BLANK))
        texts = texts.gather(ids)
    for guess in guess_shapes(texts):
        if _fits_a_batch(block, guess) and (records := read_records(texts, block.data, guess)):
            return records, ids, {}
    return _read_exactly(block)


def _read_exactly(block: Block) -> Reading:
    texts = block.split()
    values, errors = parse_texts(texts.set(~texts.str.contains(NOT_BLANK), None), finite=False)
    reasons = {line: _describe_error(error, texts[line]) for line, error in errors.items()}
    objects = values.only(Kind.OBJECT)
    for line in () if objects is values else values.by_row.keys() - objects.by_row.keys():
        text = quote_value(texts[line].strip())
        reasons[line] = f"{text} is not an object, which a record must be"
    faults = {line: Fault(reasons[line]) for line in sorted(reasons)}
    records = Records(pl.DataFrame(), objects, Shape.of(objects))
    return records, objects.rows().cast(pl.Int64), faults


def _with_columns(parsed: Parsed, records: Records, schema: Schema) -> Parsed:
    members = records.values.fields
    columns = [column for column in schema if column.name in members]
    rows = pl.DataFrame(
        {c.name: members[c.name].column(None if c.json else c.dtype) for c in columns}
    )
    rows = rows.gather(parsed.ids) if rows.height > len(parsed.ids) else rows
    rows = pl.DataFrame(records.columns.to_dict() | rows.to_dict())
    return replace(parsed, rows=rows, json_columns=frozenset(c.name for c in columns if c.json))


def _filled_columns(parsed: Parsed) -> dict[str, pl.Series]:
    columns = () if parsed.rows is None else parsed.rows
    return {column.name: column for column in columns if column.null_count() < len(column)}


def _in_final_types(parsed: Parsed, schema: Schema) -> dict[str, pl.Series] | None:
    """The columns that have values, or None if only the text can give them in those types."""
    held, was_json = _filled_columns(parsed), parsed.json_columns
    stale = [
        c
        for c in schema
        if c.name in held and (held[c.name].dtype, c.name in was_json) != (c.dtype, c.json)
    ]
    if (
        parsed.rows is None
        or any(c.name in was_json or held[c.name].dtype not in SPELT_ONE_WAY for c in stale)
        or (stale and parsed.block.split().str.contains(NEGATIVE_ZERO).any())
    ):
        return None
    for c in stale:
        values = Values.of(held[c.name].to_list())
        held[c.name] = values.column(None if c.json else c.dtype)
    return held


def _describe_error(error: BadJson, text: str) -> str:
    if isinstance(error.__context__, JSONDecodeError):
        return describe_syntax_error(error.__context__, text)
    return f"the record {error}"


def _too_many_keys_error(block: Block, known: Shape) -> DataError:
    first_lines = (
        next(iter(values.by_row))
        for key, values in _read_exactly(block)[0].values.fields.items()
        if key not in known.fields
    )
    line = list(first_lines)[MOST_COLUMNS - len(known.fields)]
    return block.error(line, f"the records have more than {MOST_COLUMNS:,} different keys")
