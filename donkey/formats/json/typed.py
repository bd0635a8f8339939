"""The fast way through JSON objects whose types are known: pyarrow parses them into columns.

It refuses another kind of value, a new or repeated key and broken syntax. What it lets pass is
checked here: two objects in one text, a number that a double changes, and a key that is left out.
Members that it has no type for are cut out first, and only those go to the exact parser.
"""

from collections.abc import Iterator
from dataclasses import replace
from functools import lru_cache
from operator import attrgetter, countOf
from typing import Any, NamedTuple, cast

import msgspec
import polars as pl

from donkey.core.schema import drop_name, fields_in
from donkey.formats.json.shapes import Shape
from donkey.formats.json.values import ESCAPED_COLON, Kind, Values, parse_texts
from donkey.formats.lines import line_ends_in, split_lines
from donkey.types.names import DOUBLE_DIGITS
from donkey.types.number_grammar import EXPONENT
from donkey.types.numbers import find_inexact_doubles

SAMPLE_BYTES = 1 << 15
ARROW_BLOCK_BYTES = 1 << 19
LONG_OR_TINY_NUMBER = rf"[0-9.]{{16,}}{EXPONENT}?|[0-9.]+[eE]-[0-9]{{3,}}"
"""Any other number has at most 15 digits and is in a double's range, or pyarrow refuses it."""


class Records(NamedTuple):
    """Some members as columns, and the others as values."""

    columns: pl.DataFrame
    values: Values
    shape: Shape


def sample_shape(texts: pl.Series) -> Shape | None:
    """The shape of the first texts. None if they are all there is: that is not worth pyarrow."""
    count = (texts.str.len_bytes().fill_null(0).cum_sum() < SAMPLE_BYTES).arg_true().len() + 1
    return Shape.of(parse_texts(texts.head(count))[0]) if count < len(texts) else None


def read_records(texts: pl.Series, lines: bytes, guess: Shape) -> Records | None:
    """A record for each text, or None unless all are sound and pyarrow's members are as guessed."""
    typed = {key: shape for key, shape in guess.fields.items() if _suits_pyarrow(key, shape)}
    others = tuple(key for key in guess.fields if key not in typed)
    values = Values({}, 0)
    if typed and others:
        if not (parts := _split_members(texts, lines, tuple(typed), others)):
            return None
        values, errors = parse_texts(split_lines(parts[1]))
        if errors:
            return None
        texts, lines = split_lines(parts[0]), parts[0]
    rows = read_typed(texts, lines, replace(guess, fields=typed))
    if rows is None or (fields := _measure_columns(rows, lines, guess)) is None:
        return None
    fields |= Shape.of(values).fields
    in_order = {key: fields[key] for key in guess.fields if key in fields}
    return Records(rows, values, Shape(Kind.OBJECT, len(rows), fields=in_order))


def read_typed(texts: pl.Series, lines: bytes, shape: Shape) -> pl.DataFrame | None:
    """A row for each text, or None unless the shape's types hold them all exactly.

    `lines` is the same texts, with line ends between them.
    """
    is_suited = shape.fields and all(map(_suits_pyarrow, shape.fields, shape.fields.values()))
    if not (is_suited and _hold_whole_objects(texts)):
        return None
    rows = _parse(lines, shape, cast(int, texts.str.len_bytes().max()))
    if rows is None or rows.height != len(texts) or not _are_doubles_exact(rows, texts):
        return None
    return rows


def select_members(lines: bytes, keys: tuple[str, ...]) -> bytes:
    """Each object with only these members, on a line. Empty if msgspec can't pick them."""
    return msgspec.json.Encoder().encode_lines(_pick_members(lines, keys) or [])


def _split_members(texts: pl.Series, lines: bytes, *groups: tuple[str, ...]) -> list[bytes] | None:
    """For each group of keys, the lines with only its members. None if any member is lost."""
    if not _hold_whole_objects(texts) or texts.str.contains(ESCAPED_COLON).any():
        return None
    parts = [select_members(lines, keys) for keys in groups]
    if any(line_ends_in(part) != len(texts) for part in parts):
        return None
    # msgspec passes over a new key and a repeated one, and so loses a colon.
    return parts if sum(part.count(b":") for part in parts) == lines.count(b":") else None


def _measure_columns(rows: pl.DataFrame, lines: bytes, known: Shape) -> dict[str, Shape] | None:
    """pyarrow reads a key that is left out as a null, so msgspec tells the two apart."""
    fields = {column.name: Shape.of_column(drop_name(column)) for column in rows}
    absent = known.absent_keys()
    keys = tuple(key for key, s in fields.items() if s.count < len(rows) and key not in absent)
    if (objects := _pick_members(lines, keys) if keys else []) is None:
        return None
    for at, key in enumerate(keys):
        left_out = countOf(map(attrgetter(f"member_{at}"), objects), msgspec.UNSET)
        fields[key] = replace(fields[key], stated=len(rows) - left_out)
    return fields


def _pick_members(lines: bytes, keys: tuple[str, ...]) -> list[Any] | None:
    """Each line's members of these keys, as they are spelt, in `member_0` and so on."""
    try:
        return _build_decoder(keys).decode_lines(lines)
    except (msgspec.DecodeError, RecursionError, ValueError):  # The last, for a quote in a key.
        return None


@lru_cache(8)
def _build_decoder(keys: tuple[str, ...]) -> msgspec.json.Decoder[Any]:
    names = {f"member_{at}": key for at, key in enumerate(keys)}
    fields: list[Any] = [(name, msgspec.Raw, msgspec.UNSET) for name in names]
    return msgspec.json.Decoder(msgspec.defstruct("Members", fields, rename=names, gc=False))


def _suits_pyarrow(key: str, shape: Shape) -> bool:
    """It would take the string "1.5" for a decimal, and hands over a name only up to a NUL."""
    return all(
        inner.dtype is not None and not inner.dtype.is_decimal() and "\0" not in path[-1]
        for path, inner in shape.walk((key,))
    )


def _hold_whole_objects(texts: pl.Series) -> bool:
    """No JSON has `}{` inside it, so no object goes on from one text in braces to the next."""

    def are_braced(texts: pl.Series) -> bool:
        return texts.str.starts_with("{").all() and texts.str.ends_with("}").all()

    return bool(len(texts)) and (are_braced(texts) or are_braced(texts.str.strip_chars(" \t\r\n")))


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
