"""JSON does not say which branch of a union a value took, so a batch remembers its Avro bytes.

A cell that reaches the Avro Spitter unchanged is written as those bytes.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from itertools import product
from typing import Any, NamedTuple

import polars as pl

from donkey.core.batch import Batch, positions
from donkey.core.origin import Renumbered, WrappedOrigin
from donkey.core.schema import Column
from donkey.formats.avro.types import Type
from donkey.formats.avro.writing import varint

Encodings = Mapping[str, tuple[Type, pl.Series]]
"""For each `json` column, its Avro type and the bytes of each row's value."""


class _Original(NamedTuple):
    type: Type
    texts: pl.Series
    encoded: pl.Series


@dataclass(frozen=True)
class _OriginWithBytes(WrappedOrigin):
    """The origin is the part of a batch that every step passes on."""

    ids: pl.Series
    columns: Mapping[str, _Original]


def remember_bytes(batch: Batch, encodings: Encodings) -> Batch:
    if not encodings:
        return batch
    columns = {
        name: _Original(type_, batch.rows[name], encoded)
        for name, (type_, encoded) in encodings.items()
    }
    return replace(batch, origin=_OriginWithBytes(batch.origin, batch.ids, columns))


def recall_bytes(batch: Batch, column: Column, type_: Type) -> pl.Series:
    """A column's values as the bytes of this type, with null where they have changed since.

    The input's bytes come before those of a `schema` step, which saw only the JSON.
    """
    texts, name = batch.rows[column.name], original_name(column)
    recalled = pl.Series(dtype=pl.Binary).clear(len(batch))
    origin, ids = batch.origin, batch.ids
    while isinstance(origin, WrappedOrigin):
        if isinstance(origin, Renumbered):
            ids = origin.ids.gather(ids)
        elif isinstance(origin, _OriginWithBytes) and (known := origin.columns.get(name)):
            at = positions(len(ids))
            if not ids.equals(origin.ids):
                at = origin.ids.search_sorted(ids).clip(upper_bound=len(origin.ids) - 1)
            encoded = _renumber_branches(known.encoded.gather(at), known.type, type_)
            is_unchanged = (known.texts.gather(at) == texts).fill_null(False)
            recalled = encoded.zip_with(is_unchanged & encoded.is_not_null(), recalled)
        origin = origin.origin
    return recalled


def original_name(column: Column) -> str:
    """That of a `json` column in the Avro input, though a step may have renamed it since."""
    return column.read_as.name if column.json and column.read_as else column.name


def _renumber_branches(encoded: pl.Series, had: Type, wanted: Type) -> pl.Series:
    """The bytes of one type as those of another, with null where that lacks the value's branch."""
    own, theirs = _list_branches(had), _list_branches(wanted)
    if own == theirs[: len(own)]:
        return encoded
    renumbered = encoded.clear(len(encoded))
    for (old, layout), (new, other) in product(own, theirs):
        if layout == other:
            moved = pl.Series([new]) + encoded.bin.slice(len(old))
            renumbered = moved.zip_with(encoded.bin.starts_with(old).fill_null(False), renumbered)
    return renumbered


def _list_branches(type_: Type) -> list[tuple[bytes, Any]]:
    """The bytes that each branch's values start with, and its layout."""
    if type_.kind != "union":
        return [(b"", _layout(type_, []))]
    return [(varint(number), _layout(branch, [])) for number, branch in enumerate(type_.inner)]


def _layout(type_: Type, named: list[Type]) -> Any:
    """All that gives a type's bytes their meaning."""
    if type_ in named:
        return type_.name
    if type_.name:
        named.append(type_)
    facts = [type_.stated.get(key) for key in ("symbols", "size", "precision", "scale")]
    fields = [(each.name, _layout(each.type, named)) for each in type_.fields]
    return type_.kind, type_.label, facts, fields, [_layout(each, named) for each in type_.inner]
