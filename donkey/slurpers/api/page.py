"""One reply of an API, and what it says about the pages that follow.

APIs have no standard for that, so members are known by their usual names, in any style:
`has_more`, `hasMore` and `HasMore` are one.
"""

import json
import re
from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property

from donkey.formats.json.document import WHOLE_DOCUMENT, Envelope

LINK_HEADER = "the Link header"
LINK = re.compile(r'<(?P<url>[^>]*)>(?P<parameters>(?:\s*;(?:[^,;"]|"[^"]*")*)*)')
RELATION = re.compile(r';\s*rel\s*=\s*(?:"([^"]*)"|([^\s;]*))', re.IGNORECASE)
HEADER_PREFIX = re.compile(r"x-(?:wp-|ms-|pagination-)?")
MORE = re.compile(r"(has|is)?(more|next|truncated)(pages?|results|records|items|data)?(available)?")
LAST = re.compile(r"(is)?last(page)?|done|endofstream")
VAGUE_FLAG = re.compile(r"(done|truncated)$", re.IGNORECASE)
WORDS = {"true": True, "yes": True, "false": False, "no": False}
DIGITS = {"1": True, "0": False}
POINTER = re.compile(
    r"(odata)?next(?!sync)(\w*(page|ur[il]|link|href|token|cursor|offset|id|key|marker|after))?"
    r"|next(page)?(number|start|skip|index|batch)|resumptiontoken"
    r"|(end|after|page|pagination)?cursor|(after|continuation|page|pagination)(token|url)"
    r"|after|continuation|scrollid|lastevaluatedkey"
)
TOTAL_ROWS = re.compile(
    r"total(count|results|records|items|rows|entries|elements|size|hits)?|(odata)?count"
    r"|numfound|numbermatched|nbhits|contentrange"
)
TOTAL_PAGES = re.compile(r"totalpages?|(nb|num)?pages|pagecount|lastpage")
ABOUT_PAGES = re.compile(
    r"meta(data)?|pag(e|es|ing|ination)(info)?|info|response(metadata)?|links|cursors?"
)
"""In any other object, a total may be one of money."""
# Members in which a reply of status 200 admits that it failed.
ERRORS = ("error", "errors")
SUCCESSES = ("ok", "success")

Value = str | bool | None
"""A number is its text, which keeps every digit."""


@dataclass(frozen=True)
class Page:
    name: str
    number: int
    url: str
    """Where it came from, after any redirects."""
    rows: int
    envelope: Envelope
    headers: Mapping[str, str]
    ignored: Collection[str]

    @cached_property
    def members(self) -> dict[str, Value]:
        """The envelope's, by their paths, and the headers that APIs use in their place."""
        members: dict[str, Value] = {
            name: value for name, value in self.headers.items() if HEADER_PREFIX.match(name)
        }
        if "content-range" in self.headers:
            members["content-range"] = self.headers["content-range"].rpartition("/")[2]
        for path, text in self.envelope.members.items():
            members.update(_parse_member(path, text))
        return members

    @cached_property
    def link(self) -> str | None:
        """The next page, by the Link header."""
        for link in LINK.finditer(self.headers.get("link", "")):
            relation = RELATION.search(link["parameters"])
            if relation and "next" in (relation[1] or relation[2] or "").lower().split():
                return link["url"]
        return None

    @cached_property
    def _named(self) -> list[tuple[str, list[str], Value]]:
        """Each member that is not ignored, with the words of its path in one style."""
        return [
            (path, [_plain(word) for word in path.replace("@odata.", "odata").split(".")], value)
            for path, value in self.members.items()
            if path not in self.ignored
        ]

    def flags(self) -> dict[str, bool]:
        """The members that answer whether there is more, and their answers."""
        found = {}
        for path, (*_, name), value in self._named:
            # In `next` or `last_page`, 1 is a page's number.
            spellings = DIGITS | WORDS if name.startswith(("has", "is", "more")) else WORDS
            answer = spellings.get(str(value).lower())
            if answer is not None and (MORE.fullmatch(name) or LAST.fullmatch(name)):
                found[path] = answer == bool(MORE.fullmatch(name))
        return found

    def pointers(self) -> dict[str, bool]:
        """The members for a next page's URL or cursor, and whether each holds one."""
        found = {LINK_HEADER: True} if self.link else {}
        for path, words, value in self._named:
            is_token = words[-1] == "offset" and not str(value or 0).isdigit()
            if is_token or POINTER.fullmatch(words[-1]) or {"next", "nextpage"} & {*words}:
                found[path] = value not in (None, False, "", "0", "-1", "false")
        return found

    def next_pointers(self) -> dict[str, bool]:
        """Only those that leave no doubt: a plain `cursor` may be the page's own."""
        pointers = self.pointers().items()
        return {n: held for n, held in pointers if "next" in n.lower() or n == LINK_HEADER}

    def totals(self, kind: re.Pattern[str]) -> dict[str, int]:
        """The members that count all rows, or all pages."""
        record = self.envelope.record
        return {
            path: int(value)
            for path, (*_, name), value in self._named
            if kind.fullmatch(name)
            and isinstance(value, str)
            and re.fullmatch("[0-9]{1,18}", value)
            and (record != WHOLE_DOCUMENT or path in self.headers)
            and self._is_about_records(path)
        }

    def denies_more(self) -> bool:
        """Only a flag that leaves no doubt may end the reading."""
        flags = self.flags()
        is_said = any(self._is_about_records(f) and not VAGUE_FLAG.search(f) for f in flags)
        return is_said and not any(flags.values())

    def _is_about_records(self, path: str) -> bool:
        """Whether it stands beside them, or in an object such as `meta` that does."""
        parents = path.replace("@odata.", "").split(".")[:-1]
        while parents and ABOUT_PAGES.fullmatch(_plain(parents[-1])):
            parents.pop()
        return self.envelope.record.split(".")[: len(parents)] == parents

    def failure(self) -> str | None:
        """The member in which it admits to an error."""
        for path, (first, *rest), value in self._named:
            is_error = first in ERRORS and value not in (None, False, "", "0")
            if is_error or (first in SUCCESSES and not rest and value is False):
                return path
        return None


def _plain(word: str) -> str:
    return re.sub(r"[\W_]", "", HEADER_PREFIX.sub("", word, count=1).lower())


def _parse_member(path: str, text: bytes) -> Iterator[tuple[str, Value]]:
    value = json.loads(text, parse_int=str, parse_float=str, parse_constant=str)
    if not isinstance(value, list):
        yield path, value
        return
    # An array only tells whether it is empty, unless it is one of links: [{"rel": …, "href": …}].
    yield path, True if value else None
    for link in value:
        with suppress(AttributeError):
            relation, url = link.get("rel", link.get("relation")), link.get("href", link.get("url"))
            if isinstance(relation, str) and isinstance(url, str):
                yield f"{path}.{relation}", url
