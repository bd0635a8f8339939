"""From the tree of elements to columns, and from their values to rows."""

from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np
import polars as pl

from donkey.core.schema import NO_RECORDS, SOMETIMES_ABSENT, Column, Schema, number_names
from donkey.formats.xml.tree import FROM_XML, NOT_BLANK, TEXT, Node, Occurrences, Records, Tree
from donkey.types.lists import build_lists, place_values


def build_schema(tree: Tree) -> Schema:
    if not tree.record_names:
        return Schema([], {NO_RECORDS: True})
    # A record with only what every record has shows which columns are sometimes absent.
    once = Occurrences(np.arange(1), pl.Series(["?"]))
    by_node = dict.fromkeys(_in_every_record(tree.record), once)
    row = build_rows(Records("", pl.Series([0]), once.texts, by_node), tree)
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
        for member in node.members:
            yield from _in_every_record(member)


def build_rows(records: Records, tree: Tree) -> pl.DataFrame:
    members = _build_members(tree.record, records)
    if len(tree.record_names) > 1 or not members.values:
        members.add(records.names, "element")
    return pl.DataFrame(members.values)


@dataclass
class _Members:
    """An element's values, each under a name of its own."""

    reserved: set[str]
    """Child elements have the first claim to their names."""
    values: dict[str, pl.Series] = field(default_factory=dict)

    def add(self, values: pl.Series, name: str, prefix: str = "", *, child: bool = False) -> None:
        def is_free(name: str) -> bool:
            return name not in self.values and (child or name not in self.reserved)

        if prefix and not is_free(name):
            name = f"{prefix}_{name}"
        self.values[next(filter(is_free, number_names(name)))] = values


def _build_members(node: Node, records: Records) -> _Members:
    """Columns with a row for each time that the node occurs."""
    texts = records.of(node).texts
    length = len(texts)
    members = _Members({child.name for child in node.children.values()})
    for attribute in node.attributes.values():
        found = records.of(attribute)
        values = place_values(found.texts, pl.Series(found.parents), length)
        members.add(values, attribute.name, attribute.prefix or "attribute")
    nulls = place_values(texts.clear(), pl.Series(dtype=pl.UInt32), length)
    for child in node.children.values():
        if not (child.number in records.by_node or child.repeated or child.members):
            # Of thousands of kinds of element, a batch lacks most.
            members.add(nulls, child.name, child.prefix, child=True)
            continue
        parents = pl.Series(records.of(child).parents)
        if child.repeated:
            lengths = pl.Series(np.bincount(parents.to_numpy(), minlength=length))
            lists = build_lists(_build_values(child, records), lengths)
            members.add(lists, child.name, child.prefix, child=True)
        elif child.has_text and child.attributes and not child.children:
            # The text keeps the element's name, so an attribute never changes a column's type.
            *attributes, (_, text) = _build_members(child, records).values.items()
            members.add(place_values(text, parents, length), child.name, child.prefix, child=True)
            for name, values in attributes:
                members.add(place_values(values, parents, length), f"{child.name}_{name}")
        else:
            values = place_values(_build_values(child, records), parents, length)
            members.add(values, child.name, child.prefix, child=True)
    if node.has_text:
        blank = ~texts.str.contains(NOT_BLANK)
        members.add(texts.set(blank, None) if node.children else texts, TEXT)
    return members


def _build_values(node: Node, records: Records) -> pl.Series:
    texts = records.of(node).texts
    if not node.members:
        return texts
    filled = texts.str.contains(NOT_BLANK).fill_null(False)
    for member in node.members:
        filled.scatter(records.of(member).parents, True)
    structs = pl.DataFrame(_build_members(node, records).values).to_struct()
    return place_values(structs.filter(filled), filled.arg_true(), len(filled))
