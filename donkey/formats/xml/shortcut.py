"""Records of a shape already seen, taken by one regular expression instead of tag by tag.

It stops at the first record that holds anything new or unusual, which the Parser then reads.
The expression proves the tags well-formed; where the text between them is in doubt, it says so.
"""

import html
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
import polars as pl
from numpy.typing import NDArray

from donkey.core.convert.reader import only
from donkey.formats.xml.tree import SPACE, Found, Node, Piece

S = f"[{SPACE}]"
TEXT = r"[^<]*+|<!\[CDATA\[[^\]]*(?:\](?!\]>)[^\]]*)*\]\]>"
COMMENTS = f"(?:<!--[^-]*(?:-[^-]+)*-->{S}*+)*"
QUOTED = "\"[^\"<]*\"|'[^'<]*'"
CDATA_START, CDATA_END = "<![CDATA[", "]]>"
BORDER = "\0"
ENTITIES = {"&amp;": "&", "&lt;": "<", "&gt;": ">", "&quot;": '"', "&apos;": "'"}
REFERENCE = re.compile(rf"{'|'.join(ENTITIES)}|&#(x?)([0-9a-fA-F]+);")
DECLARED_ENTITY = re.compile(rb"&(?!amp;|lt;|gt;|quot;|apos;|#)")
DOUBTFUL = (b"&#", b"]]>", "\ufffe".encode(), "\uffff".encode())

Captures = list[list[bytes]]


@dataclass
class _Groups:
    """Where a pattern captures one node."""

    node: Node
    present: int
    text: int | None = None
    attributes: dict[Node, int] = field(default_factory=dict)
    children: list["_Groups"] = field(default_factory=list)
    each: "_Pattern | None" = None
    """For a repeated node, `present` holds a whole run, which this takes apart."""


@dataclass(frozen=True)
class _Setting:
    scope: Mapping[str, str]
    """The prefixes in force, with their namespaces."""
    gap: str
    """What may stand between the children of an element."""
    record: Node
    declared: Mapping[str, str]
    """The prefixes that each record must declare for the scope to be so."""


class _Pattern:
    """Matches one element, or else `otherwise`. These are its first and its last group."""

    def __init__(self, node: Node, tag: str, setting: _Setting, otherwise: str) -> None:
        self._setting, self._scope, self._gap = setting, setting.scope, setting.gap
        self._count = 1
        element, self.groups = self._element(node, tag, capture=True)
        self._regex = re.compile(f"(<{element})|({otherwise})".encode(), re.DOTALL)

    def split(self, text: bytes) -> Captures:
        """What lies between the matches, and then each group's captures."""
        parts, width = self._regex.split(text), self._regex.groups + 1
        return [parts[group::width] for group in range(width)]

    def _element(self, node: Node, tag: str, *, capture: bool) -> tuple[str, _Groups]:
        name = re.escape(tag)
        mark, present = self._once("", capture)
        groups = _Groups(node, present)
        attributes = []
        for attribute in node.attributes.values():
            if written := self._tag(attribute, default=False):
                value, groups.attributes[attribute] = self._once(QUOTED, capture)
                attributes.append(f"{re.escape(written)}={value}")
        required = ""
        for prefix, uri in self._setting.declared.items() if node is self._setting.record else ():
            quoted = "|".join(re.escape(q + html.escape(uri) + q) for q in "\"'")
            value, group = self._once(quoted, capture)
            attributes.append(f"xmlns{re.escape(f':{prefix}' if prefix else '')}={value}")
            required += f"(?({group})|(?!))"
        if node.children:
            content = _any_of(f"{self._gap}<", self._children(groups, capture)) + self._gap
        else:
            content, groups.text = self._once(TEXT if node.has_text else f"{S}*+", capture)
        start = f"{name}{mark}{_any_of(f'{S}++', attributes)}{required}{S}*+"
        return f"{start}(?:>{content}</{name}>|/>)", groups

    def _children(self, parent: _Groups, capture: bool) -> list[str]:
        patterns = []
        for child in parent.node.children.values():
            if not (tag := self._tag(child, default=True)):
                continue
            pattern, groups = self._element(child, tag, capture=capture and not child.repeated)
            if child.repeated and capture:
                pattern, groups.present = self._once(f"{pattern}(?:{S}*+<{pattern})*", capture)
                groups.each = _Pattern(child, tag, self._setting, BORDER)
            patterns.append(pattern)
            parent.children.append(groups)
        return patterns

    def _once(self, pattern: str, capture: bool) -> tuple[str, int]:
        """A group that fails rather than capture twice, and its number."""
        if not capture:
            return f"(?:{pattern})", 0
        self._count += 1
        return f"(?({self._count})(?!))({pattern})", self._count

    def _tag(self, node: Node, *, default: bool) -> str | None:
        """How the node is written here. Only elements take the `default` namespace."""
        if node.namespace == (self._scope.get("", "") if default else ""):
            return node.name
        prefixes = [p for p, namespace in self._scope.items() if p and namespace == node.namespace]
        return f"{prefixes[0]}:{node.name}" if prefixes else None


class Shortcut:
    def __init__(
        self,
        record: Node,
        tag: str,
        scope: Mapping[str, str],
        declared: Mapping[str, str],
        comments: bool,
    ) -> None:
        self._name = tag.rpartition(":")[2]
        scope = {"xml": "http://www.w3.org/XML/1998/namespace", **scope, **declared}
        setting = _Setting(scope, f"{S}*+{COMMENTS * comments}", record, declared)
        self._pattern = _Pattern(record, tag, setting, f"[^{SPACE}].*")

    def match(self, text: bytes) -> "Run | None":
        """The records at the start of the text."""
        if declared := DECLARED_ENTITY.search(text):
            text = text[: declared.start()]
        captures = self._pattern.split(text)
        gaps, records, *_, others = captures
        count = len(records) - bool(others and others[-1])
        if not count:
            return None
        for values in captures:
            del values[count:]
        sizes = np.fromiter(map(len, records), np.int64, count)
        ends = (np.fromiter(map(len, gaps), np.int64, count) + sizes).cumsum()
        run = Run(text[: ends[-1]], self._name, ends - sizes)
        return run if run.gather(self._pattern.groups, captures) else None


class Run:
    """Records that a Shortcut matched, and where in the text each starts."""

    def __init__(self, text: bytes, element: str, starts: NDArray[np.int64]) -> None:
        self.text, self.records = text, len(starts)
        self._element, self._starts = element, starts
        self._found: dict[Node, Found] = {}
        codes = np.frombuffer(text, np.uint8)
        controls = np.flatnonzero(codes < ord(" "))
        self._controls = codes[controls]
        self._breaks = controls[self._controls == ord("\n")]

    def gather(self, groups: _Groups, captures: Captures) -> bool:
        """False if the inside of a repeated element held something new after all."""
        return self._gather(groups, captures, pl.int_range(self.records, eager=True))

    def unproved(self) -> bytes:
        """What the Parser must see: all, if XML may forbid some of it; else only the line ends."""
        spaces = len(self._breaks) + np.count_nonzero(self._controls == ord("\t"))
        # The search for one byte is by far the quicker.
        doubts = (mark[1] in self.text and mark in self.text for mark in DOUBTFUL)
        return (
            self.text if spaces < len(self._controls) or any(doubts) else b"\n" * len(self._breaks)
        )

    def piece(self, line: int) -> Piece:
        """Ask once the text is proved well-formed. `line` is the one on which it starts."""
        escaped = b"&" in self.text or b"!" in self.text
        found = {
            node.number: Found(each.parents, _unescaped(each.texts) if escaped else each.texts)
            for node, each in self._found.items()
        }
        lines = pl.Series(self._breaks.searchsorted(self._starts) + line)
        return Piece(lines, pl.repeat(self._element, self.records, eager=True), found)

    def _gather(self, groups: _Groups, captures: Captures, parents: pl.Series) -> bool:
        """`parents` says, for each match, which occurrence of the node's parent lies in it."""
        marks = captures[groups.present]
        everywhere = None not in marks
        present = pl.Series([True]) if everywhere else _series(marks).is_not_null()
        parents = parents.cast(pl.UInt32)
        if groups.each:
            runs = groups.each.split(
                BORDER.encode().join([b"<" + run if run else b"" for run in marks])
            )
            holders = _series(runs[-1]).is_not_null().cum_sum()
            below = parents.gather(holders)
            return not b"".join(runs[0]).strip() and self._gather(groups.each.groups, runs, below)
        own = pl.int_range(len(marks), eager=True) if everywhere else present.cum_sum() - 1
        texts = _series(captures[groups.text]) if groups.text else _series([]).clear(len(marks))
        if groups.text and b"" in captures[groups.text]:
            texts = only(texts, texts != "")
        self._found[groups.node] = Found(parents.filter(present), texts.filter(present))
        for attribute, group in groups.attributes.items():
            quoted = pl.Series(captures[group], dtype=pl.Binary)
            values = quoted.drop_nulls().bin.slice(1).bin.head(-1).cast(pl.String)
            self._found[attribute] = Found(
                own.filter(quoted.is_not_null()).cast(pl.UInt32),
                values.str.replace_all("[\t\n]", " "),
            )
        return all(self._gather(child, captures, own) for child in groups.children)


def _any_of(before: str, choices: list[str]) -> str:
    return f"(?:{before}(?:{'|'.join(choices)}))*" if choices else ""


def _series(texts: Sequence[bytes]) -> pl.Series:
    return pl.Series(texts, dtype=pl.Binary).cast(pl.String)


def _unescaped(texts: pl.Series) -> pl.Series:
    if not texts.str.contains("[&<]").any():
        return texts
    odd = texts.str.contains("&#|<").arg_true()
    plain = texts.str.replace_many(list(ENTITIES), list(ENTITIES.values()))
    if odd.is_empty():
        return plain
    return plain.scatter(
        odd, pl.Series([_one_unescaped(text) for text in texts.gather(odd)], dtype=pl.String)
    )


def _one_unescaped(text: str) -> str | None:
    if text.startswith(CDATA_START):
        return text[len(CDATA_START) : -len(CDATA_END)] or None
    return REFERENCE.sub(
        lambda found: ENTITIES.get(found[0]) or chr(int(found[2], 16 if found[1] else 10)), text
    )
