"""One reply of an API, and what it says about the pages that follow.

APIs have no standard for that, so members are known by their usual names, in any style:
`has_more`, `hasMore` and `HasMore` are one. A sign of more pages may be vague, since it only fails
the job. A sign of the end must be sure, since it stops the reading.
"""

import json
import re
from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property, lru_cache
from urllib.parse import parse_qsl, urljoin, urlsplit

from donkey.formats.json.document import WHOLE_DOCUMENT, Envelope

LINK_HEADER = "the Link header"
LINK = re.compile(r'<(?P<url>[^>]*)>(?P<parameters>(?:\s*;(?:[^,;"]|"[^"]*")*)*)')
RELATION = re.compile(r';\s*rel\s*=\s*(?:"([^"]*)"|([^\s;]*))', re.IGNORECASE)
HEADER_PREFIX = r"x-(?:wp-|ms-|pagination-)?"
MORE = re.compile(r"(has|is)?(more|next)(pages?|results|records|items|data)?(available)?")
LAST = re.compile(r"(is)?last(page)?|endofstream")
MAYBE_MORE = re.compile(r"(has|is)?(more|truncated|incomplete|partial)\w*|exceeded\w*limit")
MAYBE_LAST = re.compile(r"(is)?(done|complete)")
WORDS = {"true": True, "yes": True, "false": False, "no": False}
DIGITS = {"1": True, "0": False}
POINTER = re.compile(
    r"(?!has|is)\w*next(?!sync)(\w*(page|ur[il]|link|href|token|cursor|offset|id|key|marker|after"
    r"|number|start|skip|index|batch|results|range))?"
    r"|(?!prev|before|start|first|sync)\w*(cursor|continuation|continue|marker|locator)(token)?"
    r"|(after|page|pagination|skip|scroll|resumption)token|(after|continuation|pagination)url"
    r"|(starting|search|cb)?after|scrollid|bookmark"
)
POINTER_OBJECTS = {"next", "nextpage", "lastevaluatedkey"}
NO_POINTER = (None, False, "", "0", "-1", "false", "null")
NOT_ONWARD = re.compile(
    r"(self|first|prev|current|canonical|content|request)\w*|href|ur[il]|link|id"
)
TOTAL_ROWS = re.compile(
    r"(hydra|records)?total(numberof|filtered)?"
    r"(count|results|records|items|rows|entries|elements|size|hits|docs|available|matches)?"
    r"|(odata|item|record|pagination)?count|(num)?found|numresults|numbermatched|nbhits|contentrange"
)
TOTAL_PAGES = re.compile(r"totalpages?|(nb|num)?pages|pagecount")
LAST_PAGE = re.compile(r"(last|max)page")
"""Unlike a count of the pages, it may start at 0."""
ROWS_LEFT = re.compile(r"remaining(item|record)?(s|count)?")
PAGE_SIZE = re.compile(r"limit|top|take|pagesize|(items|results)?perpage|maxresults")
ABOUT_PAGES = re.compile(
    r"meta(data)?|pag(e|es|ing|ination)(info|context)?|(result)?info|response(metadata)?|links"
    r"|cursors?|results|attr"
)
"""In any other object, a total may be one of money."""
# Members in which a reply of status 200 admits that it failed.
ERRORS = ("error", "errors", "errormessage")
FAILED_STATUSES = ("error", "fail")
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
        """The envelope's, by their paths, and the headers, which some APIs use in their place."""
        members: dict[str, Value] = dict(self.headers)
        if "content-range" in self.headers:
            members["content-range"] = self.headers["content-range"].rpartition("/")[2]
        with suppress(KeyError, ValueError, AttributeError):
            for name, value in json.loads(self.headers["x-pagination"], parse_int=str).items():
                members[f"x-pagination.{name}"] = value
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
    def _normalized_members(self) -> list[tuple[str, list[str], Value]]:
        """Each member that is not ignored, with the words of its path in one style."""
        return [
            (path, _normalize_path(path), value)
            for path, value in self.members.items()
            if path not in self.ignored
        ]

    def flags(self) -> dict[str, bool]:
        """The members that answer whether there is more, and their answers."""
        found = {}
        is_envelope = self.envelope.record != WHOLE_DOCUMENT  # A record may itself be `done`.
        for path, (*_, name), value in self._normalized_members:
            # In `next` or `last_page`, 1 is a page's number.
            spellings = DIGITS | WORDS if name.startswith(("has", "is", "more")) else WORDS
            if (answer := spellings.get(str(value).lower())) is None:
                continue
            if MORE.fullmatch(name) or (is_envelope and MAYBE_MORE.fullmatch(name)):
                found[path] = answer
            elif LAST.fullmatch(name) or (is_envelope and MAYBE_LAST.fullmatch(name)):
                found[path] = not answer
        return found | dict.fromkeys((m for m, n in self.counts(ROWS_LEFT).items() if n), True)

    def pointers(self) -> dict[str, bool]:
        """The members for a next page's URL or cursor, and whether each holds one."""
        found = {LINK_HEADER: True} if self.link else {}
        for path, words, value in self._normalized_members:
            is_token = words[-1] == "offset" and not str(value or 0).isdigit()
            if is_token or POINTER.fullmatch(words[-1]) or POINTER_OBJECTS & {*words}:
                found[path] = value not in NO_POINTER
        return found

    def next_pointers(self) -> dict[str, bool]:
        """Only those that leave no doubt: a plain `cursor` may be the page's own."""
        return {
            path: is_filled
            for path, is_filled in self.pointers().items()
            if path == LINK_HEADER
            or ("next" in path.lower() and (is_filled or self._is_about_records(path)))
        }

    def counts(self, *kinds: re.Pattern[str]) -> dict[str, int]:
        """The members of these names that hold a whole number."""
        record = self.envelope.record
        own_total = f"total{_normalize_path(record)[-1]}"  # As in `total_orders`.
        return {
            path: int(value)
            for path, (*_, name), value in self._normalized_members
            if any(kind.fullmatch("total" if name == own_total else name) for kind in kinds)
            and isinstance(value, str)
            and re.fullmatch("[0-9]{1,18}", value)
            and (record != WHOLE_DOCUMENT or path in self.headers)
            and self._is_about_records(path)
        }

    def denies_more(self) -> bool:
        """Only a flag that leaves no doubt may end the reading."""
        names = (_normalize_path(path)[-1] for path in self.flags() if self._is_about_records(path))
        is_said = any(MORE.fullmatch(name) or LAST.fullmatch(name) for name in names)
        return is_said and not any(self.flags().values())

    def tells_of_paging(self) -> bool:
        """Whether it has a member of a usual name by which more pages would show."""
        totals = [path for path in self.counts(TOTAL_ROWS) if _normalize_path(path)[-1] != "count"]
        return bool(totals or self.flags() or self.pointers() or self.counts(TOTAL_PAGES))

    def links_to_other_pages(self) -> list[str]:
        """The members, of any name, that hold its own URL with another query."""
        own = urlsplit(self.url)
        links, known = {}, {own.query}
        for path, words, value in self._normalized_members:
            with suppress(ValueError):
                link = urlsplit(urljoin(self.url, str(value)))
                if link.path.rstrip("/") != own.path.rstrip("/") or not parse_qsl(link.query):
                    continue
                if NOT_ONWARD.fullmatch(words[-1]):
                    known.add(link.query)
                else:
                    links[path] = link.query
        return [path for path, query in links.items() if query not in known]

    def sizes_reached(self) -> list[str]:
        """The members and parameters that state a page's size, if it has just that many rows."""
        asked = parse_qsl(urlsplit(self.url).query)
        sizes = {n: size for n, size in asked if PAGE_SIZE.fullmatch(_normalize_path(n)[-1])}
        sizes |= {path: str(size) for path, size in self.counts(PAGE_SIZE).items()}
        return [n for n, size in sizes.items() if size == str(self.rows) and n not in self.ignored]

    def _is_about_records(self, path: str) -> bool:
        """Whether it stands beside them, or in an object such as `meta` that does."""
        parents = _normalize_path(path)[:-1]
        while parents and ABOUT_PAGES.fullmatch(parents[-1]):
            parents.pop()
        return _normalize_path(self.envelope.record)[: len(parents)] == parents

    def failure(self) -> str | None:
        """The member in which it admits to an error."""
        for path, (first, *rest), value in self._normalized_members:
            if path in self.headers:
                continue
            is_error = first in ERRORS and value not in (None, False, "", "0")
            is_error |= first in SUCCESSES and not rest and value is False
            if is_error or (path == "status" and value in FAILED_STATUSES):
                return path
        return None


@lru_cache(maxsize=1024)  # Each page has the same members.
def _normalize_path(path: str) -> list[str]:
    """
    >>> [_normalize_path(path) for path in ("meta.Has_More", "@odata.count", "hits.total.value")]
    [['meta', 'hasmore'], ['odatacount'], ['hits', 'total']]
    """
    names = path.replace("@odata.", "odata").replace("total.value", "total").split(".")
    return [re.sub(rf"^{HEADER_PREFIX}|[\W_]", "", name.lower()) for name in names]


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
