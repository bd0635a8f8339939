"""Values in HTML and XML."""

import html
import re
from collections.abc import Iterator
from functools import partial

import polars as pl

from donkey.formats.pieces import Pieces, escape_characters
from donkey.templates.escaping import Cells, Escape, Place, holes
from donkey.templates.tokens import HOLE, Parts

IN_TEXT = {"&": "&amp;", "<": "&lt;", ">": "&gt;", '"': "&quot;", "'": "&#39;", "\r": "&#13;"}
IN_ATTRIBUTE = {**IN_TEXT, "\n": "&#10;", "\t": "&#9;"}
IN_COMMENT = {**IN_TEXT, "-": "&#45;"}
IN_PARAMETER = {mark: f"%{ord(mark):02X}" for mark in [*map(chr, range(33)), *"\"#%&'+;<>"]}

TAG = rf"""(?P<tag></?[\w:{HOLE}](?:=\s*"[^"]*"?|=\s*'[^']*'?|[^>])*+(?P<tag_end>>)?)"""
COMMENT = r"(?P<comment><!--.*?(?:(?P<comment_end>--!?>)|\Z))"
DECLARATION = r"(?P<code><[!?][^>]*(?P<code_end>>)?)"
CDATA = r"(?P<cdata><!\[CDATA\[.*?(?:(?P<cdata_end>\]\]>)|\Z))"
SCRIPT = r"(?P<script><(?P<name>script|style)[\s/>].*?(?:(?P<script_end></(?P=name)\s*>)|\Z))"
ATTRIBUTE = re.compile(r"""([^\s=/<>"']*)\s*=\s*("[^"]*"?|'[^']*'?)""")
CODE_ATTRIBUTE = re.compile("on.*|style|srcdoc", re.IGNORECASE)
URL_ATTRIBUTE = re.compile("(xlink:)?href|src|(form)?action|data|poster|background", re.IGNORECASE)
URL_PARAMETER = re.compile(r"\?[^#]*=[^&#]*\Z")
"""Matches the start of a URL that ends within a parameter's value."""
RUNS_CODE = r"(?i)^(javascript:|vbscript:|data:)"
IMAGE_DATA = r"(?i)^data:image/(png|gif|jpeg|webp|avif)[;,]"
IGNORED_IN_URLS = r"[\x00-\x20]"
OPENINGS = {"tag": "<", "comment": "<!--", "code": "<!", "cdata": "<![CDATA[", "script": "<script>"}


class XmlEscape(Escape):
    title = "XML"
    state_of_code = OPENINGS["tag"]
    markup = re.compile(f"{COMMENT}|{CDATA}|{DECLARATION}|{TAG}|{HOLE}", re.DOTALL)
    impossible = r"[\x00-\x08\x0b\x0c\x0e-\x1f\x{fffe}\x{ffff}]"

    @property
    def separators(self) -> str:
        return " >\n"

    def state(self, text: str) -> str:
        for found in self.markup.finditer(text):
            if (kind := found.lastgroup) and not found[f"{kind}_end"]:
                quoted = ATTRIBUTE.findall(found[0]) if kind == "tag" else ()
                unclosed = (f"{n}={v[0]}" for n, v in quoted if len(v) < 2 or v[0] != v[-1])
                return next(unclosed, OPENINGS[kind])
        return ""

    def places(self, text: str) -> Iterator[Place]:
        for found in self.markup.finditer(text):
            if HOLE not in found[0]:
                continue
            match found.lastgroup:
                case None:
                    yield Place(*found.span(), partial(self._escape, IN_TEXT))
                case "comment":
                    yield from self._each(text, found.span(), IN_COMMENT)
                case "cdata":
                    yield Place(found.start() + len("<![CDATA["), found.end() - 3, self._cdata)
                case "tag":
                    yield from self._in_tag(found)
                case _:
                    raise self.unsafe("in a script, a style or a declaration")

    def _in_tag(self, tag: re.Match[str]) -> Iterator[Place]:
        if HOLE in ATTRIBUTE.sub(r"\1", tag[0]):
            raise self.unsafe("in a tag, outside quotes", "Put the attribute's value in quotes.")
        for attribute in ATTRIBUTE.finditer(tag.string, *tag.span()):
            if HOLE in attribute[2]:
                yield from self._in_attribute(attribute)

    def _in_attribute(self, attribute: re.Match[str]) -> Iterator[Place]:
        return self._each(attribute.string, attribute.span(2), IN_ATTRIBUTE)

    def _each(self, text: str, span: tuple[int, int], escapes: dict[str, str]) -> Iterator[Place]:
        return (Place(at, at + 1, partial(self._escape, escapes)) for at in holes(text, *span))

    def _check_text(self, parts: Parts, cells: Cells) -> pl.Series:
        text = cells.text(parts)
        reason = f"holds a control character that {self.title} can't"
        cells.refusals.add(text.str.contains(self.impossible), text, reason)
        return text.fill_null("")

    def _escape(self, escapes: dict[str, str], parts: Parts, cells: Cells) -> Pieces:
        return [escape_characters(self._check_text(parts, cells), escapes)]

    def _cdata(self, parts: Parts, cells: Cells) -> Pieces:
        text = self._check_text(parts, cells)
        return [text.str.replace_many({"]]>": "]]]]><![CDATA[>", "\r": "]]>&#13;<![CDATA["})]


class HtmlEscape(XmlEscape):
    title = "HTML"
    markup = re.compile(f"{COMMENT}|{SCRIPT}|{DECLARATION}|{TAG}|{HOLE}", re.DOTALL | re.IGNORECASE)
    impossible = r"\x00"

    def _in_attribute(self, attribute: re.Match[str]) -> Iterator[Place]:
        name = attribute[1]
        if CODE_ATTRIBUTE.fullmatch(name):
            raise self.unsafe(f"in {name}, which is code", "Put it in a data- attribute.")
        if URL_ATTRIBUTE.fullmatch(name):
            return iter([Place(attribute.start(2) + 1, attribute.end(2) - 1, self._url)])
        return super()._in_attribute(attribute)

    def _url(self, parts: Parts, cells: Cells) -> Pieces:
        url = cells.text([html.unescape(p) if isinstance(p, str) else p for p in parts])
        as_read = url.str.replace_all(IGNORED_IN_URLS, "")
        runs = as_read.str.contains(RUNS_CODE) & ~as_read.str.contains(IMAGE_DATA)
        cells.refusals.add(runs, url, "is a link that would run code")
        pieces: Pieces = []
        before = ""
        for part in parts:
            if isinstance(part, str):
                pieces.append(part)
                before += html.unescape(part)
            elif URL_PARAMETER.search(before):
                pieces.append(_percent_encode(cells.text([part]).fill_null("")))
            else:
                pieces += self._escape(IN_ATTRIBUTE, [part], cells)
        return pieces


def _percent_encode(texts: pl.Series) -> pl.Series:
    """An escape such as `%20` stays, so that what `urlencode` gave is not encoded twice."""
    encoded = escape_characters(texts, IN_PARAMETER)
    return encoded.str.replace_all("%25([0-9A-Fa-f]{2})", "%${1}")
