"""JSON does not say which branch of a union a value took, so a batch remembers its Avro bytes.

A cell that reaches the Avro Spitter unchanged is written as those bytes.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import polars as pl

from donkey.core.batch import Batch, positions
from donkey.core.origin import Renumbered, WrappedOrigin
from donkey.formats.avro.types import Type
from donkey.formats.avro.writing import varint
from donkey.types.reader import null_unless

Encodings = Mapping[str, tuple[Type, pl.Series]]
"""For each `json` column, its Avro type and the bytes of each row's value."""


class _Remembered(NamedTuple):
    type: Type
    texts: pl.Series
    encoded: pl.Series


@dataclass(frozen=True)
class _Remembering(WrappedOrigin):
    """The origin is the part of a batch that every step passes on."""

    ids: pl.Series
    columns: Mapping[str, _Remembered]


def remember_bytes(batch: Batch, encodings: Encodings) -> Batch:
    if not encodings:
        return batch
    columns = {
        name: _Remembered(type_, batch.rows[name], encoded)
        for name, (type_, encoded) in encodings.items()
    }
    return replace(batch, origin=_Remembering(batch.origin, batch.ids, columns))


def recall_bytes(batch: Batch, name: str, type_: Type) -> pl.Series | None:
    """A column's values as the bytes of this type, with null where they have changed since."""
    origin, ids = batch.origin, batch.ids
    while isinstance(origin, Renumbered):
        ids = origin.ids.gather(ids)
        origin = origin.origin
    if not isinstance(origin, _Remembering) or not (known := origin.columns.get(name)):
        return None
    if (start := _start(known.type, type_)) is None:
        return None
    at = positions(len(ids))
    if not ids.equals(origin.ids):
        at = origin.ids.search_sorted(ids).clip(upper_bound=len(origin.ids) - 1)
    unchanged = (known.texts.gather(at) == batch.rows[name]).fill_null(False)
    return null_unless(pl.Series([start]) + known.encoded.gather(at), unchanged)


def _start(had: Type, wanted: Type) -> bytes | None:
    """What makes the bytes of one type those of another, which may have gained branches."""
    own, theirs = ([_layout(t, []) for t in _branches(each)] for each in (had, wanted))
    if own != theirs[: len(own)] or had.kind == "union" != wanted.kind:
        return None
    return b"" if had.kind == wanted.kind else varint(0)


def _branches(type_: Type) -> list[Type]:
    return type_.inner if type_.kind == "union" else [type_]


def _layout(type_: Type, named: list[Type]) -> Any:
    """All that gives a type's bytes their meaning."""
    if type_ in named:
        return type_.name
    if type_.name:
        named.append(type_)
    facts = [type_.stated.get(key) for key in ("symbols", "size", "precision", "scale")]
    fields = [(each.name, _layout(each.type, named)) for each in type_.fields]
    return type_.kind, type_.label, facts, fields, [_layout(each, named) for each in type_.inner]
