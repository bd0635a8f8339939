"""The fast way through JSON objects whose types are known: pyarrow parses them into columns.

It refuses another kind of value, a new or repeated key and broken syntax. What it lets pass is
checked here: two objects in one text, a number that a double changes, and a key that is left out.
"""

import json
from collections.abc import Iterator
from dataclasses import replace
from typing import Any, cast

import polars as pl

from donkey.core.schema import SOMETIMES_ABSENT, drop_name, fields_in
from donkey.formats.json.shapes import Shape, find_inexact_doubles
from donkey.formats.json.values import Kind, parse_texts
from donkey.types.names import DOUBLE_DIGITS

SAMPLE_BYTES = 1 << 15
ARROW_BLOCK_BYTES = 1 << 17
LONG_OR_TINY_NUMBER = r"[0-9.]{16,}(?:[eE][-+]?[0-9]+)?|[0-9.]+[eE]-[0-9]{3,}"
"""Any other number has at most 15 digits and is in a double's range, or pyarrow refuses it."""


def sample_shape(texts: pl.Series) -> Shape | None:
    """The shape of the first texts. None if they are all there is: that is not worth pyarrow."""
    count = (texts.str.len_bytes().fill_null(0).cum_sum() < SAMPLE_BYTES).arg_true().len() + 1
    return Shape.of(parse_texts(texts.head(count))[0]) if count < len(texts) else None


def read_typed(texts: pl.Series, lines: bytes, shape: Shape) -> pl.DataFrame | None:
    """A row for each text, or None unless the shape's types hold them all exactly.

    `lines` is the same texts, with line ends between them.
    """
    if not len(texts) or not _suits_pyarrow(shape):
        return None
    # No JSON has `}{` inside it, so each of such texts holds whole objects, and at least one.
    if not _are_braced(texts) and not _are_braced(texts.str.strip_chars(" \t\r\n")):
        return None
    rows = _parse(lines, shape, cast(int, texts.str.len_bytes().max()))
    if rows is None or rows.height != len(texts) or not _are_doubles_exact(rows, texts):
        return None
    return rows


def measure_rows(rows: pl.DataFrame, texts: pl.Series, known: Shape) -> Shape | None:
    """Of the rows that `read_typed` gave. None if a key may be left out for the first time."""
    absent = known.schema().notes[SOMETIMES_ABSENT]
    fields = {column.name: Shape.of_column(drop_name(column)) for column in rows}
    nulls = {key: len(rows) - s.count for key, s in fields.items() if key not in absent}
    if keys := {key for key, count in nulls.items() if count}:
        # The search below would also find a namesake further in, or the end of a key with a quote.
        paths = [path for path, _ in known.walk() if path]
        if any('"' in path[-1] or (len(path) > 1 and path[-1] in keys) for path in paths):
            return None
        spelt = {json.dumps(key, ensure_ascii=ascii) for key in keys for ascii in (True, False)}
        stated_null = rf"(?:{'|'.join(map(pl.escape_regex, spelt))})\s*:\s*null"
        if texts.str.count_matches(stated_null).sum() != sum(nulls.values()):
            return None
    fields |= {key: replace(fields[key], stated=len(rows)) for key in nulls}
    return Shape(Kind.OBJECT, len(rows), fields=fields)


def _suits_pyarrow(shape: Shape) -> bool:
    """It would take the string "1.5" for a decimal, and hands over a name only up to a NUL."""
    parts = [(path, inner.dtype) for path, inner in shape.walk() if path]
    return bool(parts) and all(
        dtype is not None and not dtype.is_decimal() and "\0" not in path[-1]
        for path, dtype in parts
    )


def _are_braced(texts: pl.Series) -> bool:
    return texts.str.starts_with("{").all() and texts.str.ends_with("}").all()


def _parse(lines: bytes, shape: Shape, longest_line: int) -> pl.DataFrame | None:
    import pyarrow as pa
    import pyarrow.json

    scalars = {pl.Int64: pa.int64(), pl.Float64: pa.float64(), pl.Boolean: pa.bool_()}

    def arrow_type(shape: Shape) -> Any:
        if shape.fields:
            return pa.struct({key: arrow_type(inner) for key, inner in shape.fields.items()})
        if shape.item:
            return pa.list_(arrow_type(shape.item))
        return next((to for of, to in scalars.items() if shape.dtype == of), pa.string())

    # So little that the work stays in the processor's cache.
    block_size = min(max(ARROW_BLOCK_BYTES, 128 * longest_line), len(lines) + 1)
    schema = pa.schema({key: arrow_type(inner) for key, inner in shape.fields.items()})
    try:
        table = pyarrow.json.read_json(
            pa.BufferReader(lines),
            pyarrow.json.ReadOptions(use_threads=False, block_size=block_size),
            pyarrow.json.ParseOptions(schema, unexpected_field_behavior="error"),
        )
    except pa.ArrowException:
        return None
    return pl.DataFrame(table.combine_chunks().to_reader())


def _are_doubles_exact(rows: pl.DataFrame, texts: pl.Series) -> bool:
    columns = [each for column in rows for each in _doubles_in(column)]
    if not columns:
        return True
    doubles = pl.concat(columns)
    if not doubles.is_finite().all():
        return False
    # Two quick searches mostly show that no number has enough digits to be changed.
    whole_digits = len(str(int(cast(float, doubles.abs().max() or 0))))
    if whole_digits <= DOUBLE_DIGITS and not any(
        texts.str.contains(pattern).any()
        for pattern in (rf"\.[0-9]{{{DOUBLE_DIGITS + 1 - whole_digits}}}", "[0-9][eE]-")
    ):
        return True
    found = texts.str.extract_all(LONG_OR_TINY_NUMBER).explode(empty_as_null=False)
    # Most of those that would change stand in strings, or are longs.
    changed = find_inexact_doubles(found).cast(pl.Float64)
    return not len(changed) or not doubles.abs().is_in(changed.implode()).any()


def _doubles_in(column: pl.Series) -> Iterator[pl.Series]:
    if (dtype := column.dtype) == pl.Float64:
        yield drop_name(column)
    elif dtype == pl.List:
        yield from _doubles_in(drop_name(column).explode())
    elif dtype == pl.Struct:
        for inner in fields_in(column):
            yield from _doubles_in(inner)
