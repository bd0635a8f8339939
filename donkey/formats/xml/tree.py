"""The shape that records have shown so far, and their values held apart from any shape."""

from dataclasses import dataclass, field

import polars as pl

SPACE = " \t\r\n"
TEXT = "text"
"""The member that holds the text of an element which has other members too."""
FROM_XML = "from_xml"
"""The key in `Schema.notes` of rows whose lists and structs are such because one record's was."""


@dataclass(eq=False)
class Node:
    """An element or an attribute, at one path below the record."""

    number: int
    namespace: str = ""
    name: str = ""
    prefix: str = ""
    attributes: dict[tuple[str, str], "Node"] = field(default_factory=dict)
    children: dict[tuple[str, str], "Node"] = field(default_factory=dict)
    repeated: bool = False
    has_text: bool = False


@dataclass(frozen=True)
class Found:
    """Each time that one node occurs in a run of records."""

    parents: pl.Series
    """Which occurrence of its parent holds it."""
    texts: pl.Series


@dataclass(frozen=True)
class Piece:
    """A run of records. It can be given columns later, when the whole shape is known."""

    lines: pl.Series
    elements: pl.Series
    """The name of each record's own element."""
    found: dict[int, Found]
    """By the nodes' numbers."""
