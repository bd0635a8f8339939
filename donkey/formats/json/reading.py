"""Records into batches. Every record has its say in the schema, so the rows wait in a spool.

Each block is parsed with the types learnt so far. It is parsed again only if a later block changes
the type of one of its columns, and that column's values don't tell how they were spelt.
"""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import partial, reduce
from json import JSONDecodeError

import polars as pl

from donkey.core import pool
from donkey.core.batch import Batch, Fault, positions
from donkey.core.errors import DataError, quote_value
from donkey.core.schema import Schema
from donkey.files.spooling import ObjectSpool, Span
from donkey.formats.json.document import syntax_error
from donkey.formats.json.shapes import Shape
from donkey.formats.json.typed import measure_rows, read_typed, sample_shape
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

    def learn(self, blocks: Iterable[Block]) -> None:
        # A row limit must not read ahead, into faults that lie beyond it.
        each = pool.map_in_order if self._most_rows is None else map
        for parsed, shape, span in each(self._parse_and_spool, self._tasks(blocks)):
            self._spans.append(span)
            self.rows += len(parsed.ids) + len(parsed.faults)
            if parsed.faults and not self.first_error:
                line, fault = next(iter(parsed.faults.items()))
                self.first_error = parsed.block.error(line, fault.reason)
            merged = self._merge(self._shape, shape)
            if merged.is_map:
                raise _too_many_keys(parsed.block, self._shape)
            self._shape = merged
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

    def _tasks(self, blocks: Iterable[Block]) -> Iterator[tuple[Block, Shape]]:
        """Each block with what is known by then. Those of few, wide records are joined."""
        held = None
        for block in blocks:
            held = held.join(block) if held else block
            # Each column of each block costs about as much as a thousand cells.
            is_short = held.count < 2 * len(self._shape.fields) and len(held.data) < LONGEST_JOINED
            if not is_short or self._most_rows is not None:
                yield held, self._shape
                held = None
        if held:
            yield held, self._shape

    def _merge(self, known: Shape, new: Shape) -> Shape:
        merged = known.merge(new)
        for key, shape in merged.fields.items():
            if shape.kinds == Kind.NUMBER and not shape.digits.fits_long and self._is_text(key):
                # In a mix, numbers stay as they are spelt.
                merged = merged.with_field(key, replace(shape, kinds=Kind.NUMBER | Kind.STRING))
        return merged

    def _measure(self, span: Span) -> Shape:
        return Shape.of(_records(self._spool.get(span).block)[0])

    def _parse_and_spool(self, work: tuple[Block, Shape]) -> tuple[Parsed, Shape, Span]:
        parsed, shape = self._parse(*work)
        return parsed, shape, self._spool.put(parsed)

    def _parse(self, block: Block, known: Shape) -> tuple[Parsed, Shape]:
        """The block's rows, and their shape."""
        ids, texts = _filled_lines(block)
        guess = self._guess_shape(texts, known)
        if _fits_a_batch(block, guess):
            rows = read_typed(texts, block.data, guess)
            if rows is not None and (shape := measure_rows(rows, texts, guess)):
                return Parsed(block, ids, {}, rows), shape
        records, faults = _records(block)
        shape = Shape.of(records)
        merged = self._merge(known, shape)
        if not _fits_a_batch(block, merged):
            return Parsed(block, records.rows(), faults), shape
        return _as_columns(block, records, faults, merged.schema()), shape

    def _guess_shape(self, texts: pl.Series, known: Shape) -> Shape:
        """One odd value gives a column a type that pyarrow lacks, but most blocks have none."""
        if not known.fields:
            return self._merge(known, sample_shape(texts) or known)
        odd = [key for key, s in known.fields.items() if s.dtype is None or s.dtype.is_decimal()]
        if odd and (sample := sample_shape(texts)):
            for key in odd:
                if (usual := sample.fields.get(key, Shape())).dtype in SPELT_ONE_WAY:
                    known = known.with_field(key, replace(usual, stated=known.fields[key].stated))
        return known

    def _batch(self, schema: Schema, block: Block, parsed: Parsed | None) -> Batch:
        if not parsed or (held := _in_final_types(parsed, schema)) is None:
            ids, texts = _filled_lines(block)
            if (rows := read_typed(texts, block.data, self._shape)) is not None:
                parsed = Parsed(block, ids, {}, rows)
            else:
                parsed = _as_columns(block, *_records(block), schema)
            held = _filled_columns(parsed)
        count = len(parsed.ids)
        columns = {
            c.name: held[c.name] if c.name in held else nulls(c.dtype, count) for c in schema
        }
        batch = Batch(pl.DataFrame(columns), parsed.ids, block)
        if parsed.faults:
            batch.record(pl.Series(list(parsed.faults)), list(parsed.faults.values()))
        batch.ledger.skipped = block.count - count - len(parsed.faults)
        return batch


def _fits_a_batch(block: Block, shape: Shape) -> bool:
    return block.count * shape.width() <= MOST_CELLS


def _filled_lines(block: Block) -> tuple[pl.Series, pl.Series]:
    """The positions and the texts of the lines that are not blank."""
    texts = block.split()
    if texts.str.ends_with("}").all():
        return positions(len(texts)), texts
    filled = texts.str.contains(NOT_BLANK)
    return filled.arg_true().cast(pl.Int64), texts.filter(filled)


def _records(block: Block) -> tuple[Values, dict[int, Fault]]:
    texts = block.split()
    values, errors = parse_texts(texts.set(~texts.str.contains(NOT_BLANK), None), finite=False)
    reasons = {line: _reason(error, texts[line]) for line, error in errors.items()}
    records = values.only(Kind.OBJECT)
    for line in () if records is values else values.by_row.keys() - records.by_row.keys():
        reasons[line] = (
            f"{quote_value(texts[line].strip())} is not an object, which a record must be"
        )
    return records, {line: Fault(reasons[line]) for line in sorted(reasons)}


def _as_columns(block: Block, records: Values, faults: dict[int, Fault], schema: Schema) -> Parsed:
    ids = records.rows().cast(pl.Int64)
    rows = pl.DataFrame(
        {
            c.name: records.fields[c.name].column(None if c.json else c.dtype)
            for c in schema
            if c.name in records.fields
        }
    )
    rows = rows.gather(ids) if rows.height > len(ids) else rows
    return Parsed(block, ids, faults, rows, frozenset(c.name for c in schema if c.json))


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
        values = Values(dict(enumerate(held[c.name].to_list())), len(parsed.ids))
        held[c.name] = values.column(None if c.json else c.dtype)
    return held


def _reason(error: BadJson, text: str) -> str:
    syntax = error.__context__
    return (
        syntax_error(syntax, text) if isinstance(syntax, JSONDecodeError) else f"the record {error}"
    )


def _too_many_keys(block: Block, known: Shape) -> DataError:
    first_lines = (
        next(iter(values.by_row))
        for key, values in _records(block)[0].fields.items()
        if key not in known.fields
    )
    line = list(first_lines)[MOST_COLUMNS - len(known.fields)]
    return block.error(line, f"the records have more than {MOST_COLUMNS:,} different keys")
