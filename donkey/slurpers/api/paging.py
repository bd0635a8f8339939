"""The ways in which APIs lead from one page to the next."""

import re
from dataclasses import dataclass
from typing import Protocol
from urllib.parse import parse_qsl, quote, unquote_plus, urlencode, urlsplit

from donkey.core.errors import ConfigError, did_you_mean
from donkey.files.http import resolve_link
from donkey.slurpers.api.page import TOTAL_PAGES, Page

LIKE_A_LINK = re.compile(r"^[/.]|^file:|://|\?|\.json$", re.IGNORECASE)


class Paging(Protocol):
    def first(self, url: str) -> str:
        return url

    def after(self, page: Page, url: str) -> str | None:
        """The next page's URL, if there is one. `url` is the one that was asked for `page`."""


class LinkHeader(Paging):
    def after(self, page: Page, url: str) -> str | None:
        return page.link and resolve_link(page.url, page.link, page.name)


@dataclass(frozen=True)
class NextUrl(Paging):
    member: str
    key: str
    """Where the job's paging keys start, for messages."""

    def after(self, page: Page, url: str) -> str | None:
        if not (link := _read_pointer(page, self.member, self.key)):
            return None
        if not LIKE_A_LINK.search(link):
            raise ConfigError(
                f"{page.name}: its {self.member} holds no URL",
                f"If that is a cursor, set {self.key}.cursor to the parameter that takes it.",
            )
        return resolve_link(page.url, link, page.name)


@dataclass(frozen=True)
class Cursor(Paging):
    member: str
    parameter: str
    key: str

    def after(self, page: Page, url: str) -> str | None:
        cursor = _read_pointer(page, self.member, self.key)
        # Some APIs end with an empty page that returns its own cursor again.
        if not cursor or (not page.rows and cursor == parse_parameters(url).get(self.parameter)):
            return None
        return with_parameters(url, {self.parameter: cursor})


@dataclass(frozen=True)
class PageNumber(Paging):
    parameter: str

    def first(self, url: str) -> str:
        return _start_count(url, self.parameter, 1)

    def after(self, page: Page, url: str) -> str | None:
        if page.number == max(page.counts(TOTAL_PAGES).values(), default=None):
            return None
        return _advance_count(page, url, self.parameter, 1)


@dataclass(frozen=True)
class Offset(Paging):
    parameter: str

    def first(self, url: str) -> str:
        return _start_count(url, self.parameter, 0)

    def after(self, page: Page, url: str) -> str | None:
        return _advance_count(page, url, self.parameter, page.rows)


def parse_parameters(url: str) -> dict[str, str]:
    return dict(parse_qsl(urlsplit(url).query, keep_blank_values=True))


def with_parameters(url: str, values: dict[str, str]) -> str:
    """The other parameters keep their spelling, which a signature may depend on.

    >>> with_parameters("http://h/p?a=1,2&page=1&a=%7e", {"page": "2 b"})
    'http://h/p?a=1,2&a=%7e&page=2%20b'
    """
    if not values:
        return url
    parts = urlsplit(url)
    pairs = filter(None, parts.query.split("&"))
    kept = [pair for pair in pairs if unquote_plus(pair.partition("=")[0]) not in values]
    return parts._replace(query="&".join([*kept, urlencode(values, quote_via=quote)])).geturl()


def _read_pointer(page: Page, member: str, key: str) -> str | None:
    """The member's URL or cursor. A last page may lack it, so a misspelt name is looked for."""
    value = page.members.get(member, page.members.get(member.lower()))
    if value is True:
        raise ConfigError(f"{page.name}: its {member} holds neither a URL nor a cursor")
    if value is None and member not in page.members:
        filled = [name for name, held in page.members.items() if held]
        inside = [name for name in filled if name.startswith(f"{member}.")]
        word = member.rpartition(".")[2]
        similar = [name for name in filled if did_you_mean(word, name.split(".")[-1:], 0.8)]
        if hint := did_you_mean(member, inside + (similar if page.number == 1 else []), 0):
            raise ConfigError(f"{page.name} has no text in {member}, which {key}.next names", hint)
    return None if page.denies_more() else value or None


def _start_count(url: str, parameter: str, start: int) -> str:
    """The user's own value of the parameter comes first, as for pages that count from 0."""
    stated = parse_parameters(url).get(parameter, str(start))
    if not (stated.isascii() and stated.isdigit()):
        raise ConfigError(f"the parameter {parameter} is counted up, so it must be a whole number")
    return with_parameters(url, {parameter: stated})


def _advance_count(page: Page, url: str, parameter: str, step: int) -> str | None:
    """A page that says it is the last is believed: many servers refuse one past the end."""
    pointers = page.next_pointers()
    is_last = page.denies_more() or (pointers and not any(pointers.values()))
    if not page.rows or (is_last and not any(page.flags().values())):
        return None
    return with_parameters(url, {parameter: str(int(parse_parameters(url)[parameter]) + step)})
