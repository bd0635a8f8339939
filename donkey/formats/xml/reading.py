"""One document through expat, in flat memory. Nothing else is ever opened or fetched."""

import codecs
import re
from array import array
from collections.abc import Iterable, Iterator
from pyexpat import ErrorString, ExpatError, ParserCreate, errors
from typing import NamedTuple, NoReturn

import numpy as np
import polars as pl

from donkey.core.errors import DataError
from donkey.formats.xml.tree import NOT_BLANK, Node, Occurrences, Records, Tree
from donkey.types.json_values import MOST_COLUMNS, MOST_DEPTH

LARGEST_RECORD = 64 << 20
SEPARATOR = "\x1f"
NIL = ("http://www.w3.org/2001/XMLSchema-instance", "nil")
DECLARATION = re.compile(rb"\A<\?xml\s[^<>]*\?>")
ENCODING = re.compile(rb"""<\?xml[^>]*?\sencoding\s*=\s*["']([\w.-]+)""")
ENDED_EARLY = (
    errors.XML_ERROR_NO_ELEMENTS,
    errors.XML_ERROR_UNCLOSED_TOKEN,
    errors.XML_ERROR_UNCLOSED_CDATA_SECTION,
)


def read_declared_encoding(start: bytes) -> str:
    if start.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return "utf-16"
    declared = ENCODING.match(start)
    return declared[1].decode() if declared else "utf-8"


class RecordTooLargeError(DataError):
    """What was taken for a record may be the element that holds them all."""


class _EnoughRecordsError(Exception):
    """The only way to stop expat."""


class Name(NamedTuple):
    namespace: str
    name: str
    prefix: str = ""

    @classmethod
    def of(cls, tag: str) -> "Name":
        return cls(*tag.split(SEPARATOR)) if SEPARATOR in tag else cls("", tag)

    def matches(self, step: str) -> bool:
        return step.casefold() in (
            "*",
            self.name.casefold(),
            f"{self.prefix}:{self.name}".casefold(),
        )


class Log:
    """A node's occurrences in the records at hand. The handlers do little else but append."""

    def __init__(self, node: Node, parent: "Log | None") -> None:
        self.node, self.parent = node, parent
        self.depth: int = parent.depth + 1 if parent else 0
        self.children: dict[str, Log] = {}
        self.attributes: dict[str, Log | None] = {}
        self.clear()

    def clear(self) -> None:
        self.parents = array("I")
        """Which occurrence of its parent holds each, from 1."""
        self.starts, self.ends = array("I"), array("I")
        """Where an element's text lies among the pieces of text."""
        self.values: list[str] = []
        """An attribute's."""


class Document:
    def __init__(self, source: str, record: str | None, tree: Tree, most: float) -> None:
        """`record` is the end of the records' path. What lies beyond `most` of them can't fail."""
        self.count = 0
        self._source, self._tree, self._most = source, tree, most
        self._steps = record.strip("/").split("/") if record else ["*", "*"]
        self._logs = {tree.record: Log(tree.record, None)}
        self._record = self._logs[tree.record]
        self._open: Log | None = None
        """The innermost open element of a record."""
        self._around: list[str] = []
        """The open elements outside the records."""
        self._record_names: dict[tuple[str, ...], str | None] = {}
        self._texts: list[str] = []
        self._lines: list[int] = []
        self._names: list[str] = []
        self._ready: list[Records] = []
        self._held_bytes = 0
        self._has_outer_dtd = False

        self._expat = expat = ParserCreate("utf-8", SEPARATOR)
        expat.namespace_prefixes = expat.buffer_text = True
        expat.StartElementHandler, expat.EndElementHandler = self._start, self._end
        expat.CharacterDataHandler = self._texts.append
        expat.StartDoctypeDeclHandler = self._note_dtd
        expat.ExternalEntityRefHandler = self._refuse_entity

    @property
    def line(self) -> int:
        return self._expat.CurrentLineNumber

    def read(self, chunks: Iterable[bytes]) -> Iterator[Records]:
        fed = 0
        try:
            for chunk in _declare_standalone(iter(chunks)):
                self._parse(chunk, last=False)
                fed += len(chunk)
                self._held_bytes += len(chunk)
                if self._open is None:
                    self._flush()
                if max(self._held_bytes, fed - self._expat.CurrentByteIndex) > LARGEST_RECORD:
                    self._refuse_size()
                yield from self._ready
                self._ready.clear()
            self._parse(b"", last=True)
        except _EnoughRecordsError:
            pass
        self._flush()
        yield from self._ready

    def _parse(self, chunk: bytes, *, last: bool) -> None:
        try:
            self._expat.Parse(chunk, last)
        except ExpatError as error:
            reason = ErrorString(error.code)
            if reason in ENDED_EARLY:
                self._fail(f"it is cut off: {reason}")
            if reason == errors.XML_ERROR_UNDEFINED_ENTITY and self._has_outer_dtd:
                self._fail("an entity lies outside the file, and is never fetched")
            self._fail(f"it is not well-formed XML: {reason}")

    def _start(self, tag: str, attributes: dict[str, str]) -> None:
        if parent := self._open:
            log = parent.children.get(tag) or self._add_child(parent, tag)
            log.parents.append(len(parent.parents))
        elif name := self._record_name(tag):
            log = self._record
            log.parents.append(len(log.parents) + 1)
            self._lines.append(self._expat.CurrentLineNumber)
            self._names.append(name)
        else:
            self._check_depth(len(self._around) + 1)
            self._around.append(tag)
            return
        self._open = log
        log.starts.append(len(self._texts))
        if attributes:
            for key, value in attributes.items():
                if attribute := log.attributes.get(key) or self._add_attribute(log, key):
                    attribute.parents.append(len(log.parents))
                    attribute.values.append(value)

    def _end(self, _: str) -> None:
        if not (log := self._open):
            self._around.pop()
            return
        log.ends.append(len(self._texts))
        self._open = log.parent
        if log is self._record:
            self.count += 1
            if self.count >= self._most:
                raise _EnoughRecordsError
            if self._held_bytes:
                self._flush()

    def _record_name(self, tag: str) -> str | None:
        path = (*self._around, tag)
        if path not in self._record_names:
            names = [Name.of(each) for each in path[-len(self._steps) :]]
            fits = len(names) == len(self._steps) and all(map(Name.matches, names, self._steps))
            self._record_names[path] = names[-1].name if fits else None
            if not fits and len(self._tree.other_names) < MOST_COLUMNS:
                self._tree.other_names.add(names[-1].name)
        return self._record_names[path]

    def _add_child(self, parent: Log, tag: str) -> Log:
        self._check_depth(parent.depth + 1)
        log = parent.children[tag] = self._log_for(parent, parent.node.children, Name.of(tag))
        return log

    def _add_attribute(self, owner: Log, key: str) -> Log | None:
        name = Name.of(key)
        if name[:2] != NIL:
            owner.attributes[key] = self._log_for(owner, owner.node.attributes, name)
        return owner.attributes.get(key)

    def _log_for(self, parent: Log, siblings: dict[tuple[str, str], Node], name: Name) -> Log:
        nodes = self._tree.nodes
        if name[:2] not in siblings:
            if len(nodes) > MOST_COLUMNS:
                self._fail(f"records hold more than {MOST_COLUMNS:,} kinds of element")
            nodes.append(Node(len(nodes), parent.node, name.name, name.prefix))
            siblings[name[:2]] = nodes[-1]
        node = siblings[name[:2]]
        return self._logs.setdefault(node, Log(node, parent))

    def _flush(self) -> None:
        """Between two records: turn the logs into columns, and start them anew."""
        logs = [log for log in self._logs.values() if log.parents]
        if logs:
            by_node = _collect_occurrences(logs, self._texts)
            lines, names = pl.Series(self._lines), pl.Series(self._names)
            self._ready.append(Records(self._source, lines, names, by_node))
            self._tree.learn(self._ready[-1])
        for log in logs:
            log.clear()
        self._texts.clear()  # In place, since expat appends to it.
        self._lines, self._names, self._record_names, self._held_bytes = [], [], {}, 0

    def _note_dtd(self, _: str, place: str | None, *__: object) -> None:
        self._has_outer_dtd = bool(place)

    def _refuse_entity(self, _: object, __: object, place: str | None, ___: object) -> NoReturn:
        self._fail(f"the entity {place} lies outside the file, and is never fetched")

    def _check_depth(self, depth: int) -> None:
        if depth > MOST_DEPTH:
            self._fail(f"elements are nested more than {MOST_DEPTH} deep")

    def _refuse_size(self) -> NoReturn:
        line = self._lines[-1] if self._open else self.line
        for log in self._logs.values():  # What it repeats may be the real records.
            log.node.repeated |= len(set(log.parents)) < len(log.parents)
        raise RecordTooLargeError(
            f"{self._source}, line {line}: a record is larger than {LARGEST_RECORD >> 20} MB"
        )

    def _fail(self, reason: str) -> NoReturn:
        raise DataError(f"{self._source}, line {self.line}: {reason}") from None


def _declare_standalone(chunks: Iterator[bytes]) -> Iterator[bytes]:
    """Unless told that no outer DTD counts, expat drops an attribute's unknown entity unsaid."""
    first = next(chunks, b"")
    declared = DECLARATION.match(first)
    own = declared[0] if declared else b""
    line_breaks = re.sub(rb"[^\r\n]", b"", own)
    yield b'<?xml version="1.0" standalone="yes"%s?>%s' % (line_breaks, first[len(own) :])
    yield from chunks


def _collect_occurrences(logs: list[Log], texts: list[str]) -> dict[int, Occurrences]:
    """An element has all the text inside it, unless only spaces stand between its children."""
    pieces = pl.Series(texts, dtype=pl.String)
    not_blank_before = np.append(0, pieces.str.contains(NOT_BLANK).to_numpy().cumsum())
    in_children: dict[Log | None, np.ndarray] = {}
    has_children: dict[Log | None, np.ndarray] = {}
    by_node = {}
    for log in sorted(logs, key=lambda log: -log.node.number):
        parents = np.array(log.parents, np.int64) - 1
        if log.values:
            by_node[log.node.number] = Occurrences(parents, pl.Series(log.values))
            continue
        starts, ends = np.array(log.starts, np.int64), np.array(log.ends, np.int64)
        not_blank = not_blank_before[ends] - not_blank_before[starts]
        if log in has_children:
            ends = np.where(has_children[log] & (not_blank == in_children[log]), starts, ends)
        by_node[log.node.number] = Occurrences(parents, _join_pieces(pieces, texts, starts, ends))
        if log.parent:
            length = len(log.parent.parents)
            sums, any_ = np.bincount(parents, not_blank, length), np.bincount(parents, None, length)
            in_children[log.parent] = in_children.get(log.parent, 0) + sums
            has_children[log.parent] = has_children.get(log.parent, False) | (any_ > 0)
    return dict(reversed(by_node.items()))


def _join_pieces(
    pieces: pl.Series, texts: list[str], starts: np.ndarray, ends: np.ndarray
) -> pl.Series:
    joined = pieces.gather(pl.Series(starts).set(pl.Series(ends == starts), None))
    if len(several := np.flatnonzero(ends > starts + 1)):
        spans = zip(starts[several].tolist(), ends[several].tolist(), strict=True)
        joined = joined.scatter(several, ["".join(texts[start:end]) for start, end in spans])
    return joined
