"""From the records' shape to columns, and from a Piece to rows."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import count

import numpy as np
import polars as pl

from donkey.core.schema import NO_RECORDS, SOMETIMES_ABSENT, Column, Schema
from donkey.formats.xml.tree import FILLED, FROM_XML, TEXT, Node, Piece, Shape
from donkey.types.lists import listed, spread


def schema_of(shape: Shape) -> Schema:
    if not shape.elements:
        return Schema([], {NO_RECORDS: True})
    # A record with only what every record has shows which columns are sometimes absent.
    first, text = pl.Series([0], dtype=pl.UInt32), pl.Series(["?"])
    spans = dict.fromkeys(_in_every_record(shape.record), (0, 1))
    row = rows_of(Piece(first, text, first, text, spans), shape)
    columns = (
        Column(name, dtype, untyped=dtype == pl.String) for name, dtype in row.schema.items()
    )
    absent = frozenset(
        name for name, value in row.row(0, named=True).items() if value in (None, [])
    )
    return Schema(columns, {SOMETIMES_ABSENT: absent, FROM_XML: True})


def _in_every_record(node: Node) -> Iterator[int]:
    if not node.sometimes_absent:
        yield node.number
        for below in (*node.attributes.values(), *node.children.values()):
            yield from _in_every_record(below)


def rows_of(piece: Piece, shape: Shape) -> pl.DataFrame:
    members = _members(shape.record, piece)
    if len(shape.elements) > 1 or not members.values:
        members.add(piece.elements, "element")
    return pl.DataFrame(members.values)


@dataclass
class _Members:
    """An element's values, each under a name of its own."""

    reserved: set[str]
    """Child elements have the first claim to their names."""
    values: dict[str, pl.Series] = field(default_factory=dict)

    def add(self, values: pl.Series, name: str, prefix: str = "", *, child: bool = False) -> None:
        taken = self.values.keys() | (() if child else self.reserved)
        if name in taken and prefix:
            name = f"{prefix}_{name}"
        numbered = (f"{name}_{number}" for number in count(2))
        self.values[next(n for n in numbered if n not in taken) if name in taken else name] = values


def _members(node: Node, piece: Piece) -> _Members:
    """Columns with a row for each time that the node occurs."""
    texts = piece.texts_of(node)
    length = len(texts)
    members = _Members({child.name for child in node.children.values()})
    for attribute in node.attributes.values():
        values = spread(piece.texts_of(attribute), piece.parents_of(attribute), length)
        members.add(values, attribute.name, attribute.prefix or "attribute")
    for child in node.children.values():
        parents = piece.parents_of(child)
        if child.repeated:
            lengths = pl.Series(np.bincount(parents.to_numpy(), minlength=length))
            members.add(listed(_value(child, piece), lengths), child.name, child.prefix, child=True)
        elif child.has_text and child.attributes and not child.children:
            # The text keeps the element's name, so an attribute never changes a column's type.
            *attributes, (_, text) = _members(child, piece).values.items()
            members.add(spread(text, parents, length), child.name, child.prefix, child=True)
            for name, values in attributes:
                members.add(spread(values, parents, length), f"{child.name}_{name}")
        else:
            values = spread(_value(child, piece), parents, length)
            members.add(values, child.name, child.prefix, child=True)
    if node.has_text:
        blank = ~texts.str.contains(FILLED)
        members.add(texts.set(blank, None) if node.children else texts, TEXT)
    return members


def _value(node: Node, piece: Piece) -> pl.Series:
    texts = piece.texts_of(node)
    if not (node.attributes or node.children):
        return texts
    filled = texts.str.contains(FILLED).fill_null(False)
    for below in (*node.attributes.values(), *node.children.values()):
        filled.scatter(piece.parents_of(below), True)
    records = pl.DataFrame(_members(node, piece).values).to_struct()
    return spread(records.filter(filled), filled.arg_true(), len(filled))
