"""What stands before the root, and what expat says of text that follows it. It opens nothing."""

import codecs
import re
from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from html import escape
from pyexpat import ErrorString, ExpatError, ParserCreate, XMLParserType, errors
from typing import NoReturn

ENDED_EARLY = (
    errors.XML_ERROR_NO_ELEMENTS,
    errors.XML_ERROR_UNCLOSED_TOKEN,
    errors.XML_ERROR_UNCLOSED_CDATA_SECTION,
)
PREDEFINED = {"&amp;": "&", "&lt;": "<", "&gt;": ">", "&quot;": '"', "&apos;": "'"}
ON_ONE_LINE = {code: f"&#{code};" for code in b"\t\n\r"}
UNREAD = rb"<!--.*?(?:-->|\Z)|<!\[CDATA\[.*?(?:\]\]>|\Z)|<\?.*?(?:\?>|\Z)"
ENTITY = re.compile(rb"%s|(&[^#;&<\s]+;)" % UNREAD, re.DOTALL)
DECLARED = re.compile(rb"""<\?xml[^>]*?\sencoding\s*=\s*["']([\w.-]+)""")


def stated_encoding(start: bytes) -> str:
    if start.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return "utf-16"
    declared = DECLARED.match(start)
    return declared[1].decode() if declared else "utf-8"


@dataclass
class Flaw(Exception):
    """What ends the reading, and at which byte of a block."""

    at: int
    reason: str


class CutOff(Flaw):
    """All is right so far, but the document is not whole."""


@dataclass(frozen=True)
class Rule:
    """What the DTD says of an attribute."""

    default: str | None = None
    is_tokens: bool = False
    """Whether runs of spaces in its value count as one, and those at its ends as none."""


class Prolog:
    def __init__(self, start: bytes, *, last: bool) -> None:
        """Read the start of a document. `text` stays None until that reaches the root."""
        self.text: bytes | None = None
        self.rules: dict[str, dict[str, Rule]] = defaultdict(dict)
        """By the names of the element and the attribute, as they are written."""
        self.has_markup = False
        """Whether an entity may hold elements."""
        self._entities: dict[str, tuple[str, str]] = {}
        expat = _expat()

        def reach_root(*_: object) -> NoReturn:
            self.text = start[: expat.CurrentByteIndex]
            raise StopIteration

        def note_entity(_: str, __: int, value: str | None, *___: object) -> None:
            self.has_markup |= "<" in (value or "")

        def note_rule(element: str, name: str, kind: str, default: str | None, _: int) -> None:
            self.rules[element].setdefault(name, Rule(default, kind != "CDATA"))

        expat.StartElementHandler = reach_root
        expat.EntityDeclHandler = note_entity
        expat.AttlistDeclHandler = note_rule
        with suppress(StopIteration):
            _parse(expat, b"", start, last)

    def prove(self, above: bytes, text: bytes, *, last: bool = False) -> None:
        """Raise a Flaw unless the text is well-formed after the tags `above`."""
        before = (self.text or b"") + above
        # Since 2.6, expat puts off all that follows a long token, unless told that no more comes.
        try:
            _parse(_expat(namespaces=True), before, text, True)
        except CutOff:
            if last:
                raise

    def meaning(self, reference: str, *, in_attribute: bool = False) -> str:
        """Of one that is proved."""
        if reference.startswith("&#"):
            digits = reference[2:-1]
            return chr(int(digits[1:], 16) if digits[0] == "x" else int(digits.lstrip("0")))
        if reference in PREDEFINED:
            return PREDEFINED[reference]
        text, _ = self._entity(reference)
        if not in_attribute or not re.search("[\t\n\r]", text):
            return text
        values: dict[str, str] = {}
        expat = _expat()
        expat.StartElementHandler = lambda _, found: values.update(found)
        with suppress(Flaw):  # One with markup stands in no attribute.
            _parse(expat, self.text or b"", f'<_ _="{reference}"/>'.encode(), True)
        return values.get("_", text)

    def expanded(self, text: bytes) -> bytes:
        """Proved text, with the entities that hold elements written out. No line moves."""

        def written_out(found: re.Match[bytes]) -> bytes:
            with suppress(Flaw):  # It is found again among the block's references.
                if found[1] and "<" in (xml := self._entity(found[1].decode())[1]):
                    return xml.encode()
            return found[0]

        return ENTITY.sub(written_out, text)

    def learn(self, references: Iterable[str]) -> None:
        """Read many entities at once, since each reading takes in the whole DTD."""
        if new := [reference for reference in references if reference not in self._entities]:
            with suppress(Flaw):  # It is found again when its entity is asked for.
                self._read(new)

    def _entity(self, reference: str) -> tuple[str, str]:
        """Its text, and all of it as XML on one line."""
        if reference not in self._entities:
            self._read([reference])
        return self._entities[reference]

    def _read(self, references: list[str]) -> None:
        texts: list[str] = []
        xml: list[str] = []
        unread, depth = iter(references), 0

        def start(name: str, values: dict[str, str]) -> None:
            nonlocal depth
            if (depth := depth + 1) > 2:
                pairs = "".join(f' {key}="{escape(value)}"' for key, value in values.items())
                xml.append(f"<{name}{pairs}>")

        def end(name: str) -> None:
            nonlocal depth
            if (depth := depth - 1) > 1:
                xml.append(f"</{name}>")
            elif depth:
                self._entities[next(unread)] = "".join(texts), "".join(xml).translate(ON_ONE_LINE)
                del texts[:], xml[:]

        def add_text(text: str) -> None:
            texts.append(text)
            xml.append(escape(text))

        expat = _expat()
        expat.StartElementHandler, expat.EndElementHandler = start, end
        expat.CharacterDataHandler = add_text
        each = "".join(f"<_>{reference}</_>" for reference in references)
        _parse(expat, self.text or b"", f"<_>{each}</_>".encode(), True)


def _expat(*, namespaces: bool = False) -> XMLParserType:
    expat = ParserCreate("utf-8", "\x1f" if namespaces else None)
    expat.buffer_text = True
    return expat


def _parse(expat: XMLParserType, before: bytes, text: bytes, last: bool) -> None:
    """A Flaw counts its bytes from the start of `text`."""

    def refuse(entity: str | None) -> NoReturn:
        reason = f"the entity {entity} lies outside the file, and is never fetched"
        raise Flaw(expat.CurrentByteIndex - len(before), reason)

    expat.ExternalEntityRefHandler = lambda _, __, place, ___: refuse(place)
    expat.SkippedEntityHandler = lambda name, _: refuse(f"&{name};")
    try:
        expat.Parse(before + text, last)
    except ExpatError as error:
        reason, at = ErrorString(error.code), max(expat.ErrorByteIndex - len(before), 0)
        if reason in ENDED_EARLY:
            raise CutOff(at, f"it is cut off: {reason}") from None
        raise Flaw(at, f"it is not well-formed XML: {reason}") from None
    finally:  # They refer to the parser, whose buffers would else wait for the collector.
        expat.ExternalEntityRefHandler = expat.SkippedEntityHandler = None
