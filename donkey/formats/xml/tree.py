"""The shape that records have shown so far, and their values held apart from any shape."""

from dataclasses import dataclass, field

import polars as pl

FILLED = "[^ \t\r\n]"
"""A pattern for text that is more than spaces."""
TEXT = "text"
"""The member that holds the text of an element which has other members too."""
FROM_XML = "from_xml"
"""The key in `Schema.notes` of rows whose lists and structs are such because one record's was."""


@dataclass(eq=False)
class Node:
    """An element or an attribute, at one path below the record."""

    number: int
    name: str = ""
    prefix: str = ""
    attributes: dict[tuple[str, str], "Node"] = field(default_factory=dict)
    children: dict[tuple[str, str], "Node"] = field(default_factory=dict)
    repeated: bool = False
    has_text: bool = False
    sometimes_absent: bool = False


@dataclass
class Shape:
    """What the records of all the files have shown."""

    nodes: list[Node] = field(default_factory=lambda: [Node(0)])
    """By their numbers."""
    elements: set[str] = field(default_factory=set)
    """The names of the records' own elements."""
    passed: set[str] = field(default_factory=set)
    """The names of the elements that hold records, or are passed over."""

    @property
    def record(self) -> Node:
        return self.nodes[0]

    def inner_records(self) -> str | None:
        """The first element inside the records that is repeated, and has members of its own."""
        nodes = [self.record]
        for node in nodes:
            if node.repeated and (node.children or node.attributes):
                return node.name
            nodes += node.children.values()
        return None


@dataclass(frozen=True)
class Piece:
    """A run of records. It can be given columns later, when the whole shape is known."""

    lines: pl.Series
    elements: pl.Series
    """The name of each record's own element."""
    parents: pl.Series
    """For each time that a node occurs, which occurrence of its parent holds it."""
    texts: pl.Series
    spans: dict[int, tuple[int, int]]
    """Where in those two each node's occurrences start, and how many they are, by its number."""

    def parents_of(self, node: Node) -> pl.Series:
        return self.parents.slice(*self.spans.get(node.number, (0, 0)))

    def texts_of(self, node: Node) -> pl.Series:
        return self.texts.slice(*self.spans.get(node.number, (0, 0)))
