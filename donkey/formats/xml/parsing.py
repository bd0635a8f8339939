"""Records by way of expat, which takes any well-formed XML and opens nothing itself."""

import math
import re
from collections.abc import Callable
from dataclasses import dataclass, field
from pyexpat import ErrorString, ExpatError, ParserCreate, errors
from typing import NoReturn

import polars as pl

from donkey.core.errors import DataError
from donkey.core.json_values import MOST_DEPTH
from donkey.formats.shapes import MOST_COLUMNS
from donkey.formats.xml.tree import SPACE, Found, Node, Piece

LARGEST_RECORD = 64 << 20
PIECE_BYTES = 2 << 20
ENDED_EARLY = (errors.XML_ERROR_NO_ELEMENTS, errors.XML_ERROR_UNCLOSED_TOKEN)
APART = "\x1f"
NIL = ("http://www.w3.org/2001/XMLSchema-instance", "nil")
ENTITY_IN_ATTRIBUTE = re.compile(rb"""<[^<>!?]*=\s*(?:"[^"<]*|'[^'<]*)&(?!#)([^;&<\s]+);""")


class Enough(Exception):
    """The row limit is reached."""


class TooLarge(DataError):
    """What was taken for a record may be the element that holds them all."""


@dataclass
class Shape:
    """What the records of all the files have shown."""

    record: Node = field(default_factory=lambda: Node(0))
    paths: int = 1
    changes: int = 0
    elements: set[str] = field(default_factory=set)
    """The names of the records' own elements."""
    passed: set[str] = field(default_factory=set)
    """The names of the elements that hold records, or are passed over."""
    always: set[int] | None = None
    """The numbers of the nodes that every record has."""

    def inner_records(self) -> str | None:
        """The first element inside the records that is repeated, and has members of its own."""
        nodes = [self.record]
        for node in nodes:
            if node.repeated and (node.children or node.attributes):
                return node.name
            nodes += node.children.values()
        return None

    def note(self, piece: Piece) -> None:
        records = len(piece.lines)
        found = {n for n, each in piece.found.items() if each.parents.n_unique() >= records}
        self.always = found if self.always is None else self.always & found


class _Tally:
    """A node's occurrences in the piece being read."""

    __slots__ = ("attributes", "children", "node", "parents", "texts")

    def __init__(self, node: Node) -> None:
        self.node = node
        self.parents: list[int] = []
        self.texts: list[str | None] = []
        self.attributes: dict[str, _Tally | None] = {}
        self.children: dict[str, _Tally] = {}


class Parser:
    """Is fed one document's text, and hands its records to `keep` in pieces."""

    def __init__(
        self, source: str, record: str | None, shape: Shape, keep: Callable[[Piece], None]
    ) -> None:
        self.source, self.shape = source, shape
        self.records = 0
        self.most = math.inf
        """With this many records in, `feed` raises Enough."""
        self.last_tag = ""
        """The latest record's tag, as it is written."""
        self.scope: list[tuple[str, str]] = []
        """The prefixes in force, with their namespaces."""
        self.last_declared: dict[str, str] = {}
        """The prefixes that the latest record declared in its own tag."""
        self._declared: dict[str, str] = {}
        self._wanted = record.strip("/").split("/") if record else None
        self._keep = keep
        self._outer: list[str] = []
        self._last_outer: list[str] | None = None
        self._open: list[tuple[_Tally, int, list[str]]] = []
        self._chunks: list[str] = []
        self._taken = 0
        self._tallies: dict[Node, _Tally] = {}
        self._lines: list[int] = []
        self._elements: list[str] = []
        self._fed = self._record_start = self._piece_start = 0
        self._in_cdata = self._attribute_rules = self._unread_dtd = False
        self._entities = {"amp", "lt", "gt", "quot", "apos"}
        self._expat = expat = ParserCreate("utf-8", APART)
        expat.namespace_prefixes = expat.buffer_text = True
        expat.StartNamespaceDeclHandler = self._declare
        expat.EndNamespaceDeclHandler = lambda _: self.scope.pop()
        expat.StartCdataSectionHandler = lambda: setattr(self, "_in_cdata", True)
        expat.EndCdataSectionHandler = lambda: setattr(self, "_in_cdata", False)
        expat.AttlistDeclHandler = lambda *_: setattr(self, "_attribute_rules", True)
        expat.EntityDeclHandler = lambda name, *_: self._entities.add(name)
        expat.NotStandaloneHandler = self._note_unread_dtd
        expat.ExternalEntityRefHandler = lambda _, __, place, ___: self._refuse_entity(place)
        expat.SkippedEntityHandler = lambda name, _: self._refuse_entity(f"&{name};")
        self._listen_outside()

    @property
    def line(self) -> int:
        return self._expat.CurrentLineNumber

    @property
    def between_records(self) -> bool:
        """Whether a tag like the latest record's would now start a record that is as written."""
        return (
            not (self._open or self._in_cdata or self._attribute_rules)
            and bool(self._outer)
            and self._outer == self._last_outer
            and self._expat.CurrentByteIndex == self._fed
        )

    def feed(self, text: bytes, *, last: bool = False) -> None:
        self._parse(text, last)
        # Where a DTD went unread, expat drops an attribute's unknown entity without a word.
        for name in ENTITY_IN_ATTRIBUTE.findall(text) if self._unread_dtd else ():
            if name.decode() not in self._entities:
                self._refuse_entity(f"&{name.decode()};")
        start = self._record_start if self._open else self._expat.CurrentByteIndex
        if self._fed - start > LARGEST_RECORD:
            self._refuse(f"a record is larger than {LARGEST_RECORD >> 20} MB", TooLarge)

    def check(self, text: bytes, records: int) -> None:
        """Only prove well-formed some whole records that were read another way."""
        self._expat.StartElementHandler = self._expat.EndElementHandler = None
        self._parse(text, False)
        self._declared = {}
        self._listen_outside()
        self.records += records

    def flush(self) -> None:
        """Hand on the records that are complete."""
        if not self._lines:
            return
        found = {
            node.number: Found(
                pl.Series(tally.parents, dtype=pl.UInt32), pl.Series(tally.texts, dtype=pl.String)
            )
            for node, tally in self._tallies.items()
        }
        self._keep(Piece(pl.Series(self._lines), pl.Series(self._elements), found))
        self._lines, self._elements, self._tallies = [], [], {}

    def _parse(self, data: bytes, last: bool) -> None:
        self._fed += len(data)
        try:
            self._expat.Parse(data, last)
        except ExpatError as error:
            reason = ErrorString(error.code)
            state = "is cut off" if reason in ENDED_EARLY else "is not well-formed XML"
            raise DataError(f"{self.source}, line {error.lineno}: it {state}: {reason}") from None

    def _listen_outside(self) -> None:
        self._expat.StartElementHandler = self._start_outside
        self._expat.EndElementHandler = lambda _: self._outer.pop()
        self._expat.CharacterDataHandler = None

    def _start_outside(self, tag: str, attributes: dict[str, str]) -> None:
        _, name, prefix = _parts(tag)
        self._outer.append(tag)
        declared, self._declared = self._declared, {}
        if not self._at_record():
            if len(self._outer) > MOST_DEPTH:
                self._refuse(f"elements are nested more than {MOST_DEPTH} deep")
            if len(self.shape.passed) < MOST_COLUMNS:
                self.shape.passed.add(name)
            return
        self._outer.pop()
        self._last_outer = self._outer.copy()
        self.last_tag = f"{prefix}:{name}" if prefix else name
        self.last_declared = declared
        self._record_start = self._expat.CurrentByteIndex
        if not self._lines:
            self._piece_start = self._record_start
        self._lines.append(self.line)
        self._elements.append(name)
        self.shape.elements.add(name)
        self._chunks.clear()
        self._taken = 0
        self._expat.StartElementHandler = self._start
        self._expat.EndElementHandler = self._end
        self._expat.CharacterDataHandler = self._chunks.append
        self._enter(self._tally(self.shape.record), len(self._lines) - 1, attributes)

    def _at_record(self) -> bool:
        if self._wanted is None:
            return len(self._outer) == 2
        path = [_parts(tag) for tag in self._outer[-len(self._wanted) :]]
        return len(path) == len(self._wanted) and all(
            step.casefold() in (name.casefold(), f"{prefix}:{name}".casefold())
            for step, (_, name, prefix) in zip(self._wanted, path, strict=True)
        )

    def _start(self, tag: str, attributes: dict[str, str]) -> None:
        parent, _, own_text = self._open[-1]
        own_text += self._chunks[self._taken :]
        self._taken = len(self._chunks)
        if (tally := parent.children.get(tag)) is None:
            if len(self._open) > MOST_DEPTH:
                self._refuse(f"elements are nested more than {MOST_DEPTH} deep")
            tally = parent.children[tag] = self._below(parent.node.children, tag)
        holder = len(parent.parents) - 1
        if tally.parents and tally.parents[-1] == holder and not tally.node.repeated:
            tally.node.repeated = True
            self.shape.changes += 1
        self._enter(tally, holder, attributes)

    def _enter(self, tally: _Tally, holder: int, attributes: dict[str, str]) -> None:
        for tag, value in attributes.items():
            if tag not in tally.attributes:
                wanted = _parts(tag)[:2] != NIL
                tally.attributes[tag] = self._below(tally.node.attributes, tag) if wanted else None
            if attribute := tally.attributes[tag]:
                attribute.parents.append(len(tally.parents))
                attribute.texts.append(value)
        tally.parents.append(holder)
        self._open.append((tally, self._taken, []))

    def _end(self, _: str) -> None:
        tally, first, own_text = self._open.pop()
        chunks, node = self._chunks, tally.node
        text = "".join(chunks[first:])
        if node.children and not "".join(own_text + chunks[self._taken :]).strip(SPACE):
            text = ""
        elif text and not node.has_text and text.strip(SPACE):
            node.has_text = True
            self.shape.changes += 1
        tally.texts.append(text or None)
        self._taken = len(chunks)
        if not self._open:
            self.records += 1
            self._listen_outside()
            if self.records >= self.most:
                raise Enough
            if self._expat.CurrentByteIndex - self._piece_start > PIECE_BYTES:
                self.flush()

    def _below(self, nodes: dict[tuple[str, str], Node], tag: str) -> _Tally:
        namespace, name, prefix = _parts(tag)
        if (namespace, name) not in nodes:
            if self.shape.paths > MOST_COLUMNS:
                self._refuse(f"records hold more than {MOST_COLUMNS:,} kinds of element")
            nodes[namespace, name] = Node(self.shape.paths, namespace, name, prefix)
            self.shape.paths += 1
            self.shape.changes += 1
        return self._tally(nodes[namespace, name])

    def _tally(self, node: Node) -> _Tally:
        if node not in self._tallies:
            self._tallies[node] = _Tally(node)
        return self._tallies[node]

    def _declare(self, prefix: str | None, namespace: str | None) -> None:
        self.scope.append((prefix or "", namespace or ""))
        if not self._open:
            self._declared[prefix or ""] = namespace or ""

    def _note_unread_dtd(self) -> int:
        self._unread_dtd = True
        return 1

    def _refuse_entity(self, entity: str | None) -> NoReturn:
        self._refuse(f"the entity {entity} lies outside the file, and is never fetched")

    def _refuse(self, reason: str, error: type[DataError] = DataError) -> NoReturn:
        raise error(f"{self.source}, line {self.line}: {reason}")


def _parts(tag: str) -> tuple[str, str, str]:
    """The namespace, name and prefix in a tag as expat gives it."""
    namespace, name, *prefix = tag.split(APART) if APART in tag else ("", tag)
    return namespace, name, "".join(prefix)
