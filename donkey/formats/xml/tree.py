"""The elements that records have shown so far, and their values, which have no columns yet."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

NOT_BLANK = "[^ \t\r\n]"
TEXT = "text"
"""The member that holds the text of an element which has other members too."""
FROM_XML = "from_xml"
"""The key in `Schema.notes` of rows whose lists and structs are such because one record's was."""


@dataclass(eq=False)
class Node:
    """An element or an attribute, at one path below the record."""

    number: int
    parent: "Node | None" = None
    name: str = ""
    prefix: str = ""
    attributes: dict[tuple[str, str], "Node"] = field(default_factory=dict)
    children: dict[tuple[str, str], "Node"] = field(default_factory=dict)
    count: int = 0
    repeated: bool = False
    has_text: bool = False
    sometimes_absent: bool = False
    found_in: set[str] = field(default_factory=set)
    """For a member of the record itself, the names of the records that had it."""

    @property
    def members(self) -> list["Node"]:
        return [*self.attributes.values(), *self.children.values()]

    def descendants(self) -> Iterator["Node"]:
        """Itself and the elements inside it, outermost first."""
        nodes = [self]
        for node in nodes:
            yield node
            nodes += node.children.values()


class Occurrences(NamedTuple):
    """Each time that a node occurs, in the document's order."""

    parents: NDArray[np.int64]
    """Which occurrence of its parent holds it."""
    texts: pl.Series


@dataclass(frozen=True)
class Records:
    """A run of records. It is given columns later, when the whole tree is known."""

    source: str
    lines: pl.Series
    names: pl.Series
    """The name of each record's own element."""
    by_node: dict[int, Occurrences]
    """By the nodes' numbers, which rise from parent to child."""

    def __len__(self) -> int:
        return len(self.lines)

    def of(self, node: Node) -> Occurrences:
        return self.by_node.get(node.number) or Occurrences(np.arange(0), self.names.clear())

    def slice(self, start: int, length: int, tree: "Tree") -> "Records":
        ranges: dict[Node | None, tuple[int, int]] = {None: (start, start + length)}
        by_node = {}
        for number, (parents, texts) in self.by_node.items():
            node = tree.nodes[number]
            around = ranges[node.parent]
            first, end = ranges[node] = tuple(parents.searchsorted(around).tolist())
            if first < end:
                by_node[number] = Occurrences(parents[first:end] - around[0], texts[first:end])
        lines, names = self.lines.slice(start, length), self.names.slice(start, length)
        return Records(self.source, lines, names, by_node)


@dataclass
class Tree:
    """What the records of all the files have shown."""

    nodes: list[Node] = field(default_factory=lambda: [Node(0)])
    record_names: Counter[str] = field(default_factory=Counter)
    other_names: set[str] = field(default_factory=set)
    """Those of the elements that hold records, or are passed over."""

    @property
    def record(self) -> Node:
        return self.nodes[0]

    def learn(self, records: Records) -> None:
        names = records.names.unique().to_list()
        for node in self.nodes:
            if node.number not in records.by_node:
                node.sometimes_absent = True
                continue
            parents, texts = records.of(node)
            holders = int(np.count_nonzero(np.diff(parents))) + 1
            is_late = bool(self.record_names) and not node.count
            node.sometimes_absent |= is_late or holders < len(records)
            node.repeated |= holders < len(parents)
            node.has_text = node.has_text or texts.str.contains(NOT_BLANK).any()
            node.count += len(parents)
            if node.parent is self.record:
                node.found_in.update(records.names[parents] if len(names) > 1 else names)
        self.record_names.update(dict(records.names.value_counts().iter_rows()))

    def find_inner_records(self) -> str | None:
        """The first element inside the records that is repeated, and has members of its own."""
        nodes = self.record.descendants()
        return next((node.name for node in nodes if node.repeated and node.members), None)

    def find_wrapped_records(self, files: int) -> tuple[str, str] | None:
        """Among records of several names, one that only wraps a list, and that list's element.

        It occurs once in a file. It holds nothing else, or the list is longer than the table.
        """
        for name, count in self.record_names.items() if len(self.record_names) > 1 else ():
            if count > files:
                continue
            members = [node for node in self.record.members if name in node.found_in]
            for member in (node for node in members if len(node.found_in) == 1):
                for node in member.descendants():
                    is_long = node.members and node.count > self.record_names.total()
                    if node.repeated and (len(members) == 1 or is_long):
                        return name, node.name
        return None
